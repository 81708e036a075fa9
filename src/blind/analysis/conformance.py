"""What every simulator must do, as small experiments whose answers are known without it.

Each check takes a `Bench` and returns figures. Most happen in the air, where the answers are exact.
"""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import torch
from torch import Tensor

from blind.analysis.evaluation import Policy, play
from blind.sim import robot
from blind.sim.base import Simulator, make_simulator
from blind.sim.config import GRAVITY, JOINTS, REGIONS, STEP_S, SimConfig, Spheres
from blind.task.config import Hazards, TaskConfig, steps
from blind.task.walking import Task

ROBOTS = 4
SPHERES = Spheres(count=2, mass_kg=3.0, radius_m=0.05)
AIR_M, STANDING_M = 10.0, 0.886  # heights of the base
ANKLE, HIP_ROLLS = JOINTS.index("left_ankle_pitch"), [JOINTS.index(f"{side}_hip_roll") for side in ("left", "right")]
# From the base: the middle of each shin, and of the chest.
TARGETS = dict(zip(REGIONS, ((0.09, 0.117, -0.67), (0.09, -0.117, -0.67), (0.14, 0.0, 0.1)), strict=True))


@dataclass(frozen=True)
class Figure:
    name: str
    measured: float
    low: float
    high: float

    @property
    def passed(self) -> bool:
        return self.low <= self.measured <= self.high  # never, if it is NaN

    def __str__(self) -> str:
        upper = {self.low: "", math.inf: " or more"}.get(self.high, f" to {self.high:.4g}")
        return f"{self.name} {self.measured:.4g} (expected {self.low:.4g}{upper})"


def within(name: str, values: Tensor, low: float, high: float = math.inf) -> Figure:
    """The worst of the values."""
    values = values.flatten().double()
    return Figure(name, values[torch.maximum(low - values, values - high).argmax()].item(), low, high)


def near(name: str, values: Tensor, expected: float, tolerance: float) -> Figure:
    return within(name, values, expected - tolerance, expected + tolerance)


class Bench:
    """A few robots that differ in mass and friction. One bench serves all checks: a simulator can be slow to start."""

    def __init__(self, sim: Simulator) -> None:
        self.sim, self.state = sim, sim.state
        self.everyone = torch.ones(sim.num_robots, dtype=torch.bool, device=sim.device)
        self.state.friction.copy_(self.spread(0.04, 0.1))  # low enough to slide without tipping
        self.state.base_mass.copy_(sim.nominal_base_mass + self.spread(-5, 5))
        nominal = float(sim.model.body(robot.BASE).subtreemass[0])
        self.mass = nominal + self.state.base_mass - sim.nominal_base_mass

    def spread(self, low: float, high: float) -> Tensor:
        return torch.linspace(low, high, self.sim.num_robots, device=self.sim.device)

    def vector(self, *values: float) -> Tensor:
        return self.state.position.new_tensor(values).expand(self.sim.num_robots, -1)

    def start(self, height_m: float, kp: float = 1000.0) -> None:
        """At rest, holding the zero pose."""
        self.sim.reset(self.everyone, height_m, torch.zeros_like(self.state.joint_position))
        self.state.kp[:], self.state.kd[:], self.state.torque_limit[:] = kp, 10.0, self.sim.effort

    def run(self, seconds: float, *fields: str) -> list[Tensor]:
        """Returns each field after every step, [steps, robots, ...]."""
        history = []
        for _ in range(steps(seconds)):
            self.sim.step()
            history.append([getattr(self.state, field).clone() for field in fields])
        return [torch.stack(values) for values in zip(*history, strict=True)]

    def throw(self, slot: int, offset: tuple[float, ...], velocity: tuple[float, ...]) -> None:
        """From `offset`, relative to the base."""
        which = torch.zeros_like(self.state.projectile_active, dtype=torch.bool)
        which[:, slot] = True
        self.sim.launch(which, self.state.position + self.vector(*offset), self.vector(*velocity))


def make_bench(config: SimConfig, device: str) -> Bench:
    return Bench(make_simulator(config, ROBOTS, SPHERES, device))


def free_fall(bench: Bench) -> list[Figure]:
    """Of the robot, and of a projectile, which the ground does not stop."""
    bench.start(AIR_M)
    bench.throw(0, (1.0, 0.0, 0.3 - AIR_M), (0.0, 0.0, 0.0))
    (impact,) = bench.run(0.3, "impact_force")
    drop = GRAVITY * 0.3**2 / 2
    return [
        near("drop m", AIR_M - bench.state.position[:, 2], drop, 0.005),
        near("speed m/s", -bench.state.velocity[:, 2], GRAVITY * 0.3, 0.02),
        near("projectile's drop m", 0.3 - bench.state.projectile_position[:, 0, 2], drop, 0.005),
        within("impact N", impact, 0, 0),
    ]


def _forward_kinematics(bench: Bench, index: int) -> dict[str, Tensor]:
    """What MuJoCo makes of one robot's coordinates."""
    model, state = copy.copy(bench.sim.model), bench.state
    model.body(robot.BASE).mass[0] = state.base_mass[index].item()
    data = mujoco.MjData(model)
    pose = torch.cat([state.position[index], state.orientation[index], state.joint_position[index]])
    data.qpos[: len(pose)] = pose.cpu()
    mujoco.mj_kinematics(model, data)
    bodies = torch.from_numpy(model.body_rootid == model.body(robot.BASE).id)
    mass = torch.from_numpy(model.body_mass)[bodies]
    return {
        "foot_position": torch.tensor([data.body(name).xpos.tolist() for name in robot.FEET]),
        "knee_position": torch.tensor([data.body(name).xpos.tolist() for name in robot.KNEES]),
        "centre_of_mass": mass @ torch.from_numpy(data.xipos)[bodies] / mass.sum(),
    }


def kinematics(bench: Bench) -> list[Figure]:
    """A tumbling robot's feet, knees and centre of mass fit its pose, and its velocities fit its motion."""
    state = bench.state
    bench.start(AIR_M)
    state.orientation[:] = tilt = bench.vector(0.8, 0.2, -0.4, 0.4)
    state.joint_position[:] = state.target[:] = torch.linspace(0.3, -0.2, len(JOINTS), device=bench.sim.device)
    bench.sim.push(bench.everyone, bench.vector(1.0, -0.5), bench.vector(2.0, -3.0, 1.0))
    fields = ("position", "velocity", "foot_position", "foot_velocity", "orientation", "angular_velocity")
    base, base_velocity, feet, foot_velocity, orientation, spin = bench.run(0.1, *fields)

    def slip(position: Tensor, velocity: Tensor) -> Tensor:
        return ((position[-1] - position[0]) - torch.trapezoid(velocity, dx=STEP_S, dim=0)) / (0.1 - STEP_S)

    # q' = (0, w) q / 2, with w in world axes.
    w, xyz = orientation[..., :1], orientation[..., 1:]
    turning = torch.cat([-(spin * xyz).sum(-1, keepdim=True), w * spin + spin.cross(xyz, dim=-1)], -1) / 2
    errors = [
        getattr(state, field)[index].cpu() - expected
        for index in range(bench.sim.num_robots)
        for field, expected in _forward_kinematics(bench, index).items()
    ]
    velocity_errors = torch.cat([slip(base, base_velocity)[:, None], slip(feet, foot_velocity)], 1)
    return [
        within("position error m", torch.vstack(errors).norm(dim=1), 0, 0.002),
        within("velocity error m/s", velocity_errors.norm(dim=2), 0, 0.04),
        within("spin error rad/s", 2 * slip(orientation, turning).norm(dim=1), 0, 0.05),
        within("first step's turn rad", 2 * (orientation[0] * tilt).sum(1).abs().clamp(max=1).acos(), 0.03, 0.045),
        within("change of push m/s", (base_velocity[0, :, :2] - bench.vector(1.0, -0.5)).norm(dim=1), 0, 0.1),
    ]


def standing_weight(bench: Bench) -> list[Figure]:
    """The feet carry each robot's own mass."""
    bench.start(STANDING_M, kp=3000.0)
    feet, base = bench.run(0.5, "foot_force", "base_force")
    return [
        near("force on the feet / weight", feet[-20:, ..., 2].sum(2).mean(0) / (bench.mass * GRAVITY), 1, 0.03),
        within("sag m", STANDING_M - bench.state.position[:, 2], -0.002, 0.015),
        within("force on the base N", base.norm(dim=2), 0, 0),
    ]


def sliding(bench: Bench) -> list[Figure]:
    """Coulomb's law, with each robot's own friction."""
    bench.start(STANDING_M, kp=3000.0)
    bench.run(0.1)
    bench.sim.push(bench.everyone, bench.vector(0.0, 1.0), bench.vector(0.0, 0.0, 0.0))
    centre = bench.run(0.45, "centre_of_mass")[0][..., 1]
    deceleration = (2 * centre[-21] - centre[-41] - centre[-1]) / (20 * STEP_S) ** 2
    return [near("deceleration / (friction x g)", deceleration / (bench.state.friction * GRAVITY), 1, 0.15)]


def pd_response(bench: Bench) -> list[Figure]:
    """A light joint closes on its target as 1 - exp(-t kp / kd), with each robot's own gains; and all get there."""
    state, kp = bench.state, bench.spread(10, 40)
    bench.start(AIR_M)
    state.target[:] = torch.linspace(0.1, -0.1, len(JOINTS), device=bench.sim.device)
    state.target[:, ANKLE], state.kp[:, ANKLE] = 0.4, kp
    angle = bench.run(0.6, "joint_position")[0]
    others = [joint for joint in range(len(JOINTS)) if joint != ANKLE]
    return [
        near("ankle's travel / exact", angle[-1, :, ANKLE] / (0.4 * (1 - (-0.6 * kp / 10).exp())), 1, 0.03),
        within("others' error rad", (angle[-30:].mean(0) - state.target)[:, others].abs(), 0, 0.01),
    ]


def limp_joint(bench: Bench) -> list[Figure]:
    """With no gains, a joint coasts away from its target. The same joint of the other robots does not."""
    state = bench.state
    bench.start(AIR_M)
    state.joint_velocity[:, ANKLE] = 1.0
    state.kp[::2, ANKLE] = state.kd[::2, ANKLE] = 0.0
    (torque,) = bench.run(0.2, "torque")
    return [
        within("torque N m", torque[:, ::2, ANKLE].abs(), 0, 0),
        near("travel rad", state.joint_position[::2, ANKLE], 0.2, 0.02),
        near("powered travel rad", state.joint_position[1::2, ANKLE], 0, 0.005),
    ]


def limits(bench: Bench) -> list[Figure]:
    """An ankle that is told to go far past its range pulls with its torque limit, and stops at the range's end."""
    state, limit = bench.state, bench.spread(2, 5)
    bench.start(AIR_M)
    state.target[:, ANKLE], state.torque_limit[:, ANKLE] = 3.0, limit
    speed, torque = bench.run(0.25, "joint_velocity", "torque")
    inertia = bench.sim.model.actuator(ANKLE).acc0.item() ** -1
    return [
        near("torque / limit", torque[..., ANKLE] / limit, 1, 0.001),
        near("acceleration x inertia / limit", speed[1, :, ANKLE] / (2 * STEP_S) * inertia / limit, 1, 0.1),
        near("angle rad", state.joint_position[:, ANKLE], bench.sim.model.jnt_range[1 + ANKLE, 1], 0.03),
    ]


def legs_collide(bench: Bench) -> list[Figure]:
    """Legs that are told to cross stop side by side, and their force is not taken for the ground's."""
    bench.start(AIR_M)
    bench.state.target[:, HIP_ROLLS] = bench.vector(-0.4, 0.4)
    bench.state.torque_limit[:, HIP_ROLLS] = 20.0
    feet, force = bench.run(0.4, "foot_position", "foot_force")
    return [
        within("least gap between the feet m", (feet[:, :, 0, 1] - feet[:, :, 1, 1]).amin(0), 0.04, 0.13),
        within("ground force N", force.norm(dim=3), 0, 0.01),
    ]


def hit(region: str, bench: Bench) -> list[Figure]:
    """It is reported for that region and slot alone, and the robot gains the momentum that the projectile loses."""
    x, y, z = TARGETS[region]
    bench.start(AIR_M)
    bench.throw(1, (x + 0.3, y, z), (-7.5, 0.0, 0.0))
    # Long enough for a struck leg to stop: while it swings, a 1 ms step misplaces a few percent of the momentum.
    impact, centre = bench.run(0.3, "impact_force", "centre_of_mass")
    peak, index = impact.amax(0), REGIONS.index(region)
    lost = SPHERES.mass_kg * (7.5 + bench.state.projectile_velocity[:, 1, 0])
    gained = bench.mass * (centre[-6, :, 0] - centre[-1, :, 0]) / (5 * STEP_S)
    elsewhere = peak.clone()
    elsewhere[:, 1, index] = 0.0
    return [
        within("peak N", peak[:, 1, index], 100),
        within("elsewhere N", elsewhere, 0, 0),
        within("impulse N s", lost, 5, 25),
        near("momentum gained / lost", gained / lost, 1, 0.03),
    ]


def projectile_reach(bench: Bench) -> list[Figure]:
    """A projectile first touches an arm at its rounded tip, a retired one touches nothing, and neither is ground."""
    bench.start(AIR_M)
    bench.throw(0, (0.0, 0.26, -0.45), (0.0, 0.0, 1.0))
    bench.throw(1, (0.0, 0.0, 0.7), (0.0, 0.0, -3.0))
    bench.sim.retire(bench.vector(0, 1) > 0)
    (impact,) = bench.run(0.16, "impact_force")
    flight_m = (impact[:, :, 0].amax(2).cumsum(0) == 0).sum(0) * STEP_S  # at 1 m/s
    bench.start(STANDING_M + 0.017)  # so that height alone cannot tell a hit on the toe from the ground
    bench.throw(0, (0.191, 0.117, -0.846), (-1.0, 0.0, 0.0))
    on_sole, ground = bench.run(0.02, "impact_force", "foot_force")
    return [
        near("flight to the arm m", flight_m, 0.45 - 0.25 - 0.045 - SPHERES.radius_m, 0.025),
        within("retired one's force N", impact[:, :, 1], 0, 0),
        within("force on a sole N", on_sole[:, :, 0, 0].amax(0), 10),
        within("ground force N", ground.norm(dim=3), 0, 0.01),
    ]


def reset_alone(bench: Bench) -> list[Figure]:
    """A reset robot begins again, while the others and their projectiles go on as they would have."""
    state, chosen = bench.state, torch.arange(bench.sim.num_robots, device=bench.sim.device) == 1

    def snapshot() -> Tensor:
        flying = state.projectile_position[:, 0] * state.projectile_active[:, :1]
        return torch.cat([state.position, state.orientation, state.joint_position, flying], 1)

    bench.start(AIR_M)
    bench.run(0.05)
    fresh, ends = snapshot(), []
    for which in (~bench.everyone, chosen):
        bench.start(AIR_M)
        state.target[:, HIP_ROLLS] = bench.vector(0.3, -0.3)
        bench.sim.push(bench.everyone, bench.vector(1.0, 0.0), bench.vector(0.0, 0.0, 2.0))
        bench.throw(0, (2.0, 0.0, 0.0), (0.0, 3.0, 0.0))
        bench.run(0.05)
        bench.sim.reset(which, AIR_M, torch.zeros_like(state.joint_position))
        bench.run(0.05)
        ends.append(snapshot())
    return [
        within("its error", (ends[1] - fresh)[chosen].abs(), 0, 0.001),
        within("change in the others", (ends[1] - ends[0])[~chosen].abs(), 0, 0.001),
    ]


CHECKS: dict[str, Callable[[Bench], list[Figure]]] = {
    "free fall": free_fall,
    "kinematics": kinematics,
    "standing weight": standing_weight,
    "sliding": sliding,
    "PD response": pd_response,
    "limp joint": limp_joint,
    "joint and torque limits": limits,
    "legs collide": legs_collide,
    **{f"hit on the {region.replace('_', ' ')}": functools.partial(hit, region) for region in REGIONS},
    "projectile's reach": projectile_reach,
    "reset of one robot": reset_alone,
}


def walking(policy: Policy, config: TaskConfig, sim: SimConfig, device: str) -> list[Figure]:
    """A trained policy, told to walk straight on at 0.4 m/s for 4 s, with its training's noise and randomisation."""
    replace = dataclasses.replace
    commands = replace(config.commands, vx=(0.4, 0.4), vy=(0.0, 0.0), heading=(0.0, 0.0))
    config = replace(config, commands=commands, episode=replace(config.episode, length_s=4.0))
    with Task(config, Hazards(projectiles=None, blinks={}), sim, 2 * ROBOTS, (0,), device) as task:
        history = [(outcome.fell, task.body.velocity[:, 0].clone()) for outcome in play(task, policy)]
    fell, speed = (torch.stack(values) for values in zip(*history, strict=True))
    return [
        within(f"falls of {task.num_robots} robots", fell.any(0).sum(), 0, 1),
        near("speed m/s", speed[steps(1.0) :].mean(), 0.4, 0.2),
    ]
