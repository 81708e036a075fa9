"""The part of `gymapi` that the worker uses. Its defaults are as unhelpful as Isaac Gym's.

`DOUBLE_FAULT=KIND:N` makes the Nth `simulate` fail: KIND is `crash` or `hang`.
"""

from __future__ import annotations

import copy
import ctypes
import math
import os
import signal
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch

from . import _world
from .gymtorch import Acquired, Descriptor

SIM_FLEX, SIM_PHYSX = range(2)
UP_AXIS_Y, UP_AXIS_Z = range(2)
CC_NEVER, CC_LAST_SUBSTEP, CC_ALL_SUBSTEPS = range(3)
DOMAIN_ACTOR, DOMAIN_ENV, DOMAIN_SIM = range(3)
DOF_MODE_NONE, DOF_MODE_POS, DOF_MODE_VEL, DOF_MODE_EFFORT = range(4)

_DOF = np.dtype(
    [("driveMode", "i4")]
    + [
        (name, "f4")
        for name in ("lower", "upper", "velocity", "effort", "stiffness", "damping", "friction", "armature")
    ]
)


def _rule(kept: Any, rule: str) -> None:
    if not kept:
        raise RuntimeError(rule)


class _Struct:
    """Has the annotated fields and takes no others, like a C++ struct."""

    def __init__(self, **values: Any) -> None:
        for name in self.__annotations__:
            setattr(self, name, values.get(name, copy.deepcopy(getattr(self, name))))

    def __setattr__(self, name: str, value: Any) -> None:
        _rule(name in self.__annotations__, f"{type(self).__name__} has no field {name}")
        super().__setattr__(name, value)


class Vec3(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Transform(NamedTuple):
    p: Vec3


class IndexRange(NamedTuple):
    start: int
    count: int


class PhysXParams(_Struct):
    use_gpu: bool = False
    num_threads: int = 4
    solver_type: int = 1
    num_position_iterations: int = 4
    num_velocity_iterations: int = 1
    contact_offset: float = 0.02
    rest_offset: float = 0.001
    bounce_threshold_velocity: float = 0.2
    max_depenetration_velocity: float = 100.0
    max_gpu_contact_pairs: int = 2**20
    default_buffer_size_multiplier: float = 2.0
    contact_collection: int = CC_ALL_SUBSTEPS


class SimParams(_Struct):
    dt: float = 1 / 60
    substeps: int = 2
    up_axis: int = UP_AXIS_Y
    gravity: Vec3 = Vec3(0.0, -9.8, 0.0)
    use_gpu_pipeline: bool = False
    physx: PhysXParams = PhysXParams()


class PlaneParams(_Struct):
    normal: Vec3 = Vec3(0.0, 1.0, 0.0)
    static_friction: float = 1.0
    dynamic_friction: float = 1.0
    restitution: float = 0.0


class AssetOptions(_Struct):
    default_dof_drive_mode: int = DOF_MODE_NONE
    replace_cylinder_with_capsule: bool = False
    use_physx_armature: bool = True
    enable_gyroscopic_forces: bool = True
    linear_damping: float = 0.0
    angular_damping: float = 0.5
    armature: float = 0.0
    max_linear_velocity: float = 1000.0
    max_angular_velocity: float = 64.0
    density: float = 1000.0


class RigidShapeProperties(_Struct):
    filter: int = 0
    friction: float = 1.0
    restitution: float = 0.0


class RigidBodyProperties(_Struct):
    mass: float = 0.0


def _asset(links: list[_world.Link], options: AssetOptions) -> SimpleNamespace:
    _rule(not options.linear_damping and not options.angular_damping, "bodies are damped, as if in a fluid")
    limits = [link.joint.find("limit") for link in links if link.joint is not None]
    dofs = np.zeros(len(limits), _DOF)
    dofs["driveMode"] = options.default_dof_drive_mode
    for name in ("lower", "upper", "velocity", "effort"):
        dofs[name] = [float(limit.get(name)) for limit in limits]
    return SimpleNamespace(links=links, dofs=dofs)


def _fault(step: int) -> None:
    kind, _, when = os.environ.get("DOUBLE_FAULT", "").partition(":")
    if when == str(step):
        print(f"PxgCudaDeviceMemoryAllocator: a {kind} on purpose")
        if kind == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        while True:
            ctypes.PyDLL(None).pause()  # holding the GIL, as a stuck extension would


class Gym:
    """Arguments are positional, because most of Isaac Gym's have no names."""

    _sim: SimpleNamespace | None = None

    def create_sim(self, compute_device: int, graphics_device: int, kind: int, params: SimParams, /) -> Any:
        _rule(Gym._sim is None, "a process has one simulation")
        _rule(kind == SIM_PHYSX and graphics_device == -1, "tensors need PhysX, and there is no display")
        _rule(params.up_axis == UP_AXIS_Z and params.substeps == 1, "the double has z up and one substep")
        _rule(params.physx.use_gpu or not params.use_gpu_pipeline, "the GPU pipeline needs PhysX on the GPU")
        print(f"{'GPU' if params.use_gpu_pipeline else 'CPU'} pipeline on device {compute_device}")
        Gym._sim = SimpleNamespace(params=copy.deepcopy(params), plane=None, envs=[], actors=[], worlds=None)
        return Gym._sim

    def add_ground(self, sim: Any, params: PlaneParams, /) -> None:
        sim.plane = copy.deepcopy(params)

    def load_asset(self, sim: Any, folder: str, name: str, options: AssetOptions, /) -> Any:
        return _asset(_world.read_urdf(str(Path(folder, name)), options.replace_cylinder_with_capsule), options)

    def create_sphere(self, sim: Any, radius: float, options: AssetOptions, /) -> Any:
        mass = options.density * 4 / 3 * math.pi * radius**3
        inertial = {"pos": "0 0 0", "diaginertia": _world.text([0.4 * mass * radius**2] * 3)}
        return _asset([_world.Link("sphere", mass, inertial, [{"type": "sphere", "size": str(radius)}])], options)

    def get_asset_rigid_body_names(self, asset: Any, /) -> list[str]:
        return [link.name for link in asset.links]

    def get_asset_dof_names(self, asset: Any, /) -> list[str]:
        return [link.joint.get("name") for link in asset.links if link.joint is not None]

    def get_asset_dof_properties(self, asset: Any, /) -> np.ndarray:
        return asset.dofs.copy()

    def get_asset_rigid_body_shape_indices(self, asset: Any, /) -> list[IndexRange]:
        counts = [len(link.shapes) for link in asset.links]
        return [IndexRange(sum(counts[:index]), count) for index, count in enumerate(counts)]

    def create_env(self, sim: Any, lower: Vec3, upper: Vec3, per_row: int, /) -> Any:
        _rule(lower == upper, "the double does not tile envs")
        sim.envs.append(SimpleNamespace(index=len(sim.envs), actors=[]))
        return sim.envs[-1]

    def create_actor(self, env: Any, asset: Any, pose: Transform, name: str, group: int, bits: int, /) -> int:
        sim = self._building()
        _rule(env is sim.envs[-1], "an env's actors are created before the next env")
        _rule(group >= 0 and all(a.group != group or a.env is env for a in sim.actors), "two envs would collide")
        actor = SimpleNamespace(env=env, handle=len(env.actors), index=len(sim.actors), group=group, position=pose.p)
        actor.links, actor.dofs = asset.links, asset.dofs.copy()
        actor.bodies = [RigidBodyProperties(mass=link.mass) for link in asset.links]
        actor.shapes = [RigidShapeProperties(filter=bits) for link in asset.links for _ in link.shapes]
        env.actors.append(actor)
        sim.actors.append(actor)
        return actor.handle

    def get_actor_index(self, env: Any, handle: int, domain: int, /) -> int:
        return env.actors[handle].index if domain == DOMAIN_SIM else handle

    def get_actor_rigid_shape_properties(self, env: Any, handle: int, /) -> list[RigidShapeProperties]:
        return copy.deepcopy(env.actors[handle].shapes)

    def get_actor_rigid_body_properties(self, env: Any, handle: int, /) -> list[RigidBodyProperties]:
        return copy.deepcopy(env.actors[handle].bodies)

    def set_actor_rigid_shape_properties(self, env: Any, handle: int, shapes: list[Any], /) -> bool:
        return all(shape.friction >= 0 for shape in shapes) and self._replace(env.actors[handle], "shapes", shapes)

    def set_actor_rigid_body_properties(self, env: Any, handle: int, bodies: list[Any], inertia: bool, /) -> bool:
        _rule(not inertia, "recomputing inertia would replace the model's")
        return self._replace(env.actors[handle], "bodies", bodies)

    def set_actor_dof_properties(self, env: Any, handle: int, dofs: np.ndarray, /) -> bool:
        return self._replace(env.actors[handle], "dofs", dofs)

    def _building(self) -> Any:
        _rule(Gym._sim.worlds is None, "the scene cannot change after prepare_sim")
        return Gym._sim

    def _replace(self, actor: Any, name: str, properties: Any) -> bool:
        self._building()
        _rule(len(properties) == len(getattr(actor, name)), f"the number of {name} cannot change")
        setattr(actor, name, copy.deepcopy(properties))
        return True

    def prepare_sim(self, sim: Any, /) -> bool:
        sim.worlds = [_world.World(env.actors, sim.params, sim.plane) for env in self._building().envs]
        sim.dofs = np.concatenate([actor.dofs for actor in sim.actors])
        bodies = sum(len(actor.links) for actor in sim.actors)
        shapes = {"roots": (len(sim.actors), 13), "dofs": (len(sim.dofs), 2), "bodies": (bodies, 13)}
        # Poisoned: a tensor holds nothing until it is refreshed.
        sim.tensors = {name: np.full(shape, np.nan, "f4") for name, shape in {**shapes, "forces": (bodies, 3)}.items()}
        sim.pending, sim.refreshed, sim.fetched, sim.steps = {}, set(), True, 0
        return True

    def acquire_actor_root_state_tensor(self, sim: Any, /) -> Acquired:
        return Acquired(sim.tensors["roots"])

    def acquire_dof_state_tensor(self, sim: Any, /) -> Acquired:
        return Acquired(sim.tensors["dofs"])

    def acquire_rigid_body_state_tensor(self, sim: Any, /) -> Acquired:
        return Acquired(sim.tensors["bodies"])

    def acquire_net_contact_force_tensor(self, sim: Any, /) -> Acquired:
        return Acquired(sim.tensors["forces"])

    def refresh_dof_state_tensor(self, sim: Any, /) -> None:
        columns = [(world.data.qpos[world.angles], world.data.qvel[world.speeds]) for world in sim.worlds]
        self._refresh(sim, "dofs", np.concatenate(columns, 1).T)

    def refresh_rigid_body_state_tensor(self, sim: Any, /) -> None:
        self._refresh(sim, "bodies", _world.body_states(sim.worlds))

    def refresh_net_contact_force_tensor(self, sim: Any, /) -> None:
        self._refresh(sim, "forces", sim.forces * (sim.params.physx.contact_collection != CC_NEVER))

    def _refresh(self, sim: Any, name: str, values: np.ndarray) -> None:
        _rule(sim.fetched, "the CPU pipeline needs fetch_results before a refresh")
        _rule(not sim.pending, "a refresh after a setter gives stale states until the next simulate")
        _rule(name not in sim.refreshed, "a tensor is refreshed once a step")
        sim.refreshed.add(name)
        sim.tensors[name][:] = values

    def set_actor_root_state_tensor_indexed(self, sim: Any, states: Any, actors: Any, count: int, /) -> bool:
        return self._record(sim, "roots", sim.tensors["roots"].size, states, actors, count)

    def set_dof_state_tensor_indexed(self, sim: Any, states: Any, actors: Any, count: int, /) -> bool:
        return self._record(sim, "dofs", sim.tensors["dofs"].size, states, actors, count)

    def set_dof_actuation_force_tensor(self, sim: Any, torques: Any, /) -> bool:
        return self._record(sim, "torques", len(sim.dofs), torques)

    def _record(self, sim: Any, name: str, size: int, values: Any, actors: Any = None, count: int = 0) -> bool:
        _rule(name not in sim.pending, "a setter's second call before simulate replaces its first")
        _rule(isinstance(values, Descriptor), "a tensor must be unwrapped")
        _rule(values.dtype == torch.float32 and values.size == size, "a setter takes the whole float32 tensor")
        _rule(not actors or (actors.dtype == torch.int32 and 0 < count <= actors.size), "actor indices are int32")
        sim.pending[name] = values, actors, count
        return True

    def _chosen(self, sim: Any, name: str) -> list[tuple[Any, np.ndarray]]:
        """Each actor that a setter named, with the setter's tensor as it is now."""
        if name not in sim.pending:
            return []
        values, actors, count = sim.pending[name]
        indices, states = actors.read()[:count], values.read().reshape(sim.tensors[name].shape)
        _rule(indices.min() >= 0 and indices.max() < len(sim.actors), "an actor index is out of range")
        return [(sim.actors[index], states) for index in indices]

    def simulate(self, sim: Any, /) -> None:
        sim.steps += 1
        _fault(sim.steps)
        _rule(sim.fetched, "the CPU pipeline needs fetch_results after each simulate")
        for actor, states in self._chosen(sim, "dofs"):
            _rule(len(actor.dofs), "an actor with no joints was named: indices count actors, not envs")
            world = sim.worlds[actor.env.index]
            own = states.reshape(len(sim.worlds), -1, 2)[actor.env.index]
            world.data.qpos[world.angles], world.data.qvel[world.speeds] = own.T
        for actor, states in self._chosen(sim, "roots"):
            sim.worlds[actor.env.index].set_root(actor.handle, states[actor.index])
        if sim.pending.keys() - {"torques"}:
            for world in sim.worlds:
                world.update()
        torques = sim.pending["torques"][0].read() if "torques" in sim.pending else np.zeros(len(sim.dofs))
        _rule(np.isfinite(torques).all(), "a torque is not finite")
        torques = torques.clip(-sim.dofs["effort"], sim.dofs["effort"]) * (sim.dofs["driveMode"] == DOF_MODE_EFFORT)
        rows = torques.reshape(len(sim.worlds), -1)
        sim.forces = np.concatenate([world.step(row) for world, row in zip(sim.worlds, rows)])
        sim.pending, sim.refreshed, sim.fetched = {}, set(), sim.params.use_gpu_pipeline

    def fetch_results(self, sim: Any, wait: bool, /) -> None:
        sim.fetched |= wait


def acquire_gym() -> Gym:
    return Gym()
