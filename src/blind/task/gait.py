"""The gait clock, and what the feet remember."""

import math

import torch
from torch import Tensor

from blind.sim.base import State
from blind.sim.config import STEP_S
from blind.task.batch import Memory, columns
from blind.task.config import Gait


class Phase:
    """With s = sin(2 pi t / period): the left foot stands for s >= 0, the right for s < 0, and both near s = 0."""

    def __init__(self, gait: Gait, swing_rad: Tensor, clock: Tensor) -> None:
        angle = clock * (2 * math.pi * STEP_S / gait.period_s)
        sin = angle.sin()
        both = sin.abs() < gait.double_support
        self.sin_cos = columns(sin, angle.cos())
        self.stance = columns((sin >= 0) | both, (sin < 0) | both)  # [robots, feet]
        swing = sin * ~both
        self.reference = columns((swing_rad * swing.clamp(max=0)).T, (swing_rad * swing.clamp(min=0)).T)


class Feet:
    """All [robots, feet]."""

    def __init__(self, memory: Memory) -> None:
        self.contact = memory.take(2)  # 1 or 0
        self.rise_m = memory.take(2)  # since the last contact
        self.touchdown_air_s = memory.take(2)  # the air time that ended in this step, else 0
        self._air_s, self._height_m = memory.take(2), memory.take(2)

    def update(self, state: State, stance: Tensor, contact_force_n: float, first_step: Tensor) -> None:
        contact = state.foot_force[..., 2] > contact_force_n
        height = state.foot_position[..., 2]
        in_air_before = (self.contact == 0) & ~first_step[:, None]
        self.rise_m.copy_(self.rise_m * in_air_before + (height - self._height_m) * ~first_step[:, None])
        down = contact | stance | (self.contact > 0)
        self.touchdown_air_s.copy_(torch.where(down & (self._air_s > 0), self._air_s + STEP_S, 0.0))
        self._air_s.add_(STEP_S).masked_fill_(down, 0.0)
        self._height_m.copy_(height)
        self.contact.copy_(contact)
