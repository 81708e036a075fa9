"""The reward terms. To add one: a function here, and its weight under `task.rewards` in `conf/config.yaml`.

A term takes the task, just after a step, and the parameters that stand beside its weight. It returns [robots].
Settings are checked against this file, so it must not import torch; tensors' own methods are enough.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from blind.sim.config import STEP_S

if TYPE_CHECKING:
    from torch import Tensor

    from blind.task.walking import Task

Term = TypeVar("Term", bound=Callable)
TERMS: dict[str, Callable[..., Tensor]] = {}


def term(function: Term) -> Term:
    TERMS[function.__name__] = function
    return function


def squares(x: Tensor) -> Tensor:
    return (x * x).sum(-1)


def norm(x: Tensor) -> Tensor:
    """Euclidean, over the last axis."""
    return squares(x).sqrt()


def _spacing(pair: Tensor, low_m: float, high_m: float) -> Tensor:
    """1 while the planar distance between a pair of points is in the band, and 0.5 far outside it."""
    distance = norm(pair[:, 0, :2] - pair[:, 1, :2])
    return ((-100 * (low_m - distance).clamp(0, 0.5)).exp() + (-100 * (distance - high_m).clamp(0, 0.5)).exp()) / 2


@term
def reference_pose(t: Task) -> Tensor:
    distance = norm(t.state.joint_position - t.phase.reference)
    return (-2 * distance).exp() - 0.2 * distance.clamp(max=0.5)


@term
def foot_clearance(t: Task, height_m: float, tolerance_m: float) -> Tensor:
    return (((t.feet.rise_m - height_m).abs() < tolerance_m) & ~t.phase.stance).float().sum(1)


@term
def contact_schedule(t: Task) -> Tensor:
    return (t.feet.contact == t.phase.stance).float().mean(1) * 1.3 - 0.3


@term
def air_time(t: Task, max_s: float) -> Tensor:
    return t.feet.touchdown_air_s.clamp(max=max_s).sum(1)


@term
def foot_slip(t: Task) -> Tensor:
    return (norm(t.state.foot_velocity[..., :2]).sqrt() * t.feet.contact).sum(1)


@term
def foot_spacing(t: Task, low_m: float, high_m: float) -> Tensor:
    return _spacing(t.state.foot_position, low_m, high_m)


@term
def knee_spacing(t: Task, low_m: float, high_m: float) -> Tensor:
    return _spacing(t.state.knee_position, low_m, high_m)


@term
def foot_force(t: Task, free_n: float, max_excess_n: float) -> Tensor:
    return (norm(t.state.foot_force) - free_n).clamp(0, max_excess_n).sum(1)


@term
def linear_tracking(t: Task, sharpness: float) -> Tensor:
    return (-sharpness * t.velocity_error.square()).exp()


@term
def yaw_tracking(t: Task, sharpness: float) -> Tensor:
    return (-sharpness * t.yaw_rate_error.square()).exp()


@term
def sharp_tracking(t: Task) -> Tensor:
    linear, yaw = t.velocity_error, t.yaw_rate_error
    return ((-10 * linear).exp() + (-10 * yaw).exp()) / 2 - 0.2 * (linear + yaw)


@term
def steady_base(t: Task) -> Tensor:
    return ((-10 * t.body.velocity[:, 2].square()).exp() + (-5 * norm(t.body.angular_velocity[:, :2])).exp()) / 2


@term
def forward_speed(t: Task) -> Tensor:
    command = t.command[:, 0]
    share = t.body.velocity[:, 0] / command
    value = (1.2 * (share <= 1.2)).masked_fill(share < 0.5, -1.0).masked_fill(share < 0, -2.0)
    return value * (command.abs() > 0.1)


@term
def hip_alignment(t: Task) -> Tensor:
    pose = t.state.joint_position
    splay = norm(pose[:, 0:2]) + norm(pose[:, 6:8])  # hip roll and yaw
    return (-100 * (splay - 0.1).clamp(min=0)).exp() - 0.01 * norm(pose)


@term
def upright(t: Task) -> Tensor:
    gravity_xy = t.body.axes[:, 2, :2]
    return ((-10 * t.body.euler[:, :2].abs().sum(1)).exp() + (-20 * norm(gravity_xy)).exp()) / 2


@term
def base_height(t: Task, target_m: float) -> Tensor:
    stance = t.phase.stance.float()
    ground = (t.state.foot_position[..., 2] * stance).sum(1) / stance.sum(1) - 0.05
    return (-100 * (t.state.position[:, 2] - ground - target_m).abs()).exp()


@term
def base_acceleration(t: Task) -> Tensor:
    linear, angular = t.state.velocity - t.last_velocity, t.state.angular_velocity - t.last_angular_velocity
    return (-3 * (squares(linear) + squares(angular)).sqrt()).exp()


@term
def action_smoothness(t: Task) -> Tensor:
    change = t.action - t.last_action
    return squares(change) + squares(change - t.last_action + t.second_last_action) + 0.05 * t.action.abs().sum(1)


@term
def torque(t: Task) -> Tensor:
    return squares(t.state.torque)


@term
def joint_velocity(t: Task) -> Tensor:
    return squares(t.state.joint_velocity)


@term
def joint_acceleration(t: Task) -> Tensor:
    return squares(t.state.joint_velocity - t.last_joint_velocity) / STEP_S**2


@term
def torso_contact(t: Task) -> Tensor:
    return (norm(t.state.base_force) > 0.1).float()
