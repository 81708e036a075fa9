"""What each kind of blink does. To add one: an entry in KINDS, and its line under `blink:` in `conf/config.yaml`.

Settings are checked against this file, so it must not import torch.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blind.sim.base import State
    from blind.task.blinks import Blink

LOCK_STIFFNESS, LOCK_TORQUE = 4000.0, 2000.0  # N m / rad, N m: a jammed gear, stable under explicit PD too


@dataclass(frozen=True)
class Kind:
    per_joint: bool = True  # strikes joints, and a hit on a leg triggers it; else the whole robot, and the upper body
    zeroes: tuple[str, ...] = ()  # fields of the actor's frame
    motors: Callable[[State, Blink], None] | None = None  # edits this step's targets, gains and limits


def _limp(state: State, blink: Blink) -> None:
    state.kp.masked_fill_(blink.struck, 0.0)
    state.kd.masked_fill_(blink.struck, 0.0)


def _weakened(state: State, blink: Blink) -> None:
    share = 1.0 - (1.0 - blink.mode.strength) * blink.struck
    for field in (state.kp, state.kd, state.torque_limit):
        field.mul_(share)


def _locked(state: State, blink: Blink) -> None:
    state.target.copy_(blink.angle_at_start.where(blink.struck, state.target))
    state.kp.masked_fill_(blink.struck, LOCK_STIFFNESS)
    state.torque_limit.masked_fill_(blink.struck, LOCK_TORQUE)


KINDS = {
    "sensor": Kind(zeroes=("joint_velocity",)),
    "actuator": Kind(motors=_limp),
    "radar": Kind(per_joint=False, zeroes=("radar_position", "radar_velocity", "radar_detected")),
    "weakened": Kind(motors=_weakened),
    "locked": Kind(motors=_locked),
}
