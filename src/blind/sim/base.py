"""The simulator interface."""

import abc
import importlib
import math
from typing import Self

import torch
from torch import Tensor

from blind.sim import layout, robot
from blind.sim.config import JOINTS, SimConfig, Spheres

BACK_ENDS = {
    "native": "blind.sim.native.simulator:Native",
    "mujoco": "blind.sim.referee:Mujoco",
    "isaacgym": "blind.sim.isaac.simulator:IsaacGym",
}
PADDING = 16  # the table's columns are a multiple of this, so that SIMD lanes never run past its end


class State:
    """Named views into the table of `blind.sim.layout`: [robots, ...], or [robots, slots, ...] for projectiles."""

    def __init__(self, table: Tensor, num_robots: int) -> None:
        columns = table[:, :num_robots].T
        slots = columns[:, layout.ROBOT_ROWS :].unflatten(1, (-1, layout.PROJECTILE_ROWS))
        for source, fields, rows in (
            (columns, layout.FIELDS, layout.ROW),
            (slots, layout.PROJECTILE_FIELDS, layout.PROJECTILE_ROW),
        ):
            for name, shape in fields.items():
                view = source.narrow(-1, rows[name], math.prod(shape))
                setattr(self, name, view.unflatten(-1, shape) if shape else view.squeeze(-1))

    def __getattr__(self, name: str) -> Tensor:
        raise AttributeError(f"no state field {name!r}; there are {', '.join(vars(self))}")


def readable(which: Tensor) -> bool:
    """Looking at a tensor's values is free on the CPU, and would make a GPU wait."""
    return which.is_cpu


def maybe(which: Tensor) -> bool:
    """False only if it is known that none is chosen."""
    return not readable(which) or bool(which.any())


def assign(field: Tensor, which: Tensor, value: Tensor) -> None:
    """`field[which] = value[which]`, without the host synchronisation that indexing by a mask costs on a GPU."""
    if maybe(which):
        torch.where(which.view(*which.shape, *[1] * (field.ndim - which.ndim)), value, field, out=field)


class Simulator(abc.ABC):
    """A batch of robots, each alone in its world. Write inputs into `state`, call `step`, read outputs from `state`."""

    def __init__(self, config: SimConfig, num_robots: int, spheres: Spheres | None, device: str) -> None:
        self.config, self.num_robots, self.spheres, self.device = config, num_robots, spheres, torch.device(device)
        self.model = robot.build_spec(spheres).compile()
        self.effort = torch.tensor(self.model.actuator_forcerange[:, 1], dtype=torch.float32, device=device)
        self.nominal_base_mass = float(self.model.body(robot.BASE).mass[0])
        rows = layout.ROBOT_ROWS + layout.PROJECTILE_ROWS * (spheres.count if spheres else 0)
        self.table = torch.zeros(rows, math.ceil(num_robots / PADDING) * PADDING, device=device)
        self.state = State(self.table, num_robots)
        everything = State(self.table, self.table.shape[1])
        everything.position[:, 2] = everything.orientation[:, 0] = everything.friction[:] = everything.moved[:] = 1.0
        everything.base_mass[:] = self.nominal_base_mass
        everything.torque_limit[:] = self.effort
        self._kept = torch.zeros(rows, 1, dtype=torch.bool, device=device)  # the rows that a reset leaves
        self._kept[layout.ROW["target"] + len(JOINTS) : layout.ROW["moved"]] = True

    @abc.abstractmethod
    def step(self) -> None:
        """Advance every robot by one policy step. A robot whose physics breaks down gets a state that is not finite."""

    def reset(self, which: Tensor, height_m: float, joint_position: Tensor) -> None:
        """Stand the chosen robots over the origin, upright and at rest, with no projectiles and zeroed outputs."""
        self.table[:, : self.num_robots].masked_fill_(which & ~self._kept, 0.0)
        self.state.position[:, 2].masked_fill_(which, height_m)
        self.state.orientation[:, 0].masked_fill_(which, 1.0)
        self.state.moved.masked_fill_(which, 1.0)
        assign(self.state.joint_position, which, joint_position)

    def push(self, which: Tensor, planar_velocity: Tensor, angular_velocity: Tensor) -> None:
        assign(self.state.velocity[:, :2], which, planar_velocity)
        assign(self.state.angular_velocity, which, angular_velocity)
        self.state.moved.masked_fill_(which, 1.0)

    def launch(self, which: Tensor, position: Tensor, velocity: Tensor) -> None:
        """Start the projectiles in the slots `which` [robots, slots], from `position` [robots, 3]."""
        assign(self.state.projectile_position, which, position[:, None])
        assign(self.state.projectile_velocity, which, velocity[:, None])
        self.state.projectile_active.masked_fill_(which, 1.0)

    def retire(self, which: Tensor) -> None:
        self.state.projectile_active.masked_fill_(which, 0.0)

    def close(self) -> None:  # noqa: B027 - only some simulators hold anything
        """Release what the simulator holds outside this process's memory."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def make_simulator(
    config: SimConfig, num_robots: int, spheres: Spheres | None = None, device: str = "cpu"
) -> Simulator:
    """The back end that `config` names. It uses as many CPU threads as torch does."""
    module, name = BACK_ENDS[config.name].split(":")
    return getattr(importlib.import_module(module), name)(config, num_robots, spheres, device)
