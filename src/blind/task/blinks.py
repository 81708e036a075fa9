"""When blinks start and end. `blink_kinds` says what they do."""

import torch
from torch import Tensor

from blind.sim.base import assign
from blind.sim.config import JOINTS, LEG_JOINTS
from blind.task.batch import Dice, Memory
from blind.task.blink_kinds import KINDS
from blind.task.config import Mode, steps


class Blink:
    """One mode's timers. From the background alone, it is on for a share D / (1/p + D) of the time."""

    def __init__(self, name: str, mode: Mode, memory: Memory, dice: Dice) -> None:
        self.mode, self.kind, self._dice = mode, KINDS[name], dice
        width = len(JOINTS) if self.kind.per_joint else 1
        self.steps_left = memory.take()
        self._chosen = memory.take(width)
        self.angle_at_start = memory.take(len(JOINTS)) if self.kind.motors else torch.empty(0)
        self._delay = memory.take() if mode.start_spread_s else None

    @property
    def active(self) -> Tensor:
        return self.steps_left > 0

    @property
    def struck(self) -> Tensor:
        """[robots, joints], or [robots, 1] for a mode of the whole robot."""
        return self._chosen * self.steps_left[:, None] > 0

    @property
    def share_left(self) -> Tensor:
        """Like `struck`, and falling from 1 to 0 as the blink runs out."""
        return self._chosen * (self.steps_left[:, None] / self.mode.duration_steps)

    def update(self, impact_n: Tensor, clock: Tensor, joint_position: Tensor) -> None:
        """`impact_n` [robots, regions] is the force of the impacts that began in this step, else zero."""
        mode = self.mode
        starts = (self.steps_left == 0) & (self._dice.uniform(0, 1) < mode.probability * mode.background)
        if self._delay is not None:
            assign(self._delay, clock == 1, self._dice.uniform(0, steps(mode.start_spread_s)).floor())
            clock = clock - self._delay
        if mode.start_s is not None:
            starts |= clock == steps(mode.start_s)
        force = (impact_n[:, :2] if self.kind.per_joint else impact_n[:, 2:]) * mode.impact
        hardest = force.amax(1)
        starts |= hardest > 0
        duration = mode.duration_steps + (hardest * (mode.steps_per_kn / 1000)).round()
        self.steps_left.copy_(duration.where(starts, (self.steps_left - 1).clamp(min=0)))
        assign(self._chosen, starts, self._choose(force > 0))
        if self.kind.motors:
            assign(self.angle_at_start, starts, joint_position)

    def _choose(self, hit: Tensor) -> Tensor:
        """Random joints: of the leg that was hit, if one was."""
        if not self.kind.per_joint:
            return torch.ones_like(self._chosen)
        if self.mode.joint:
            chosen = torch.zeros_like(self._chosen)
            chosen[:, JOINTS.index(self.mode.joint)] = 1.0
            return chosen
        score = self._dice.uniform(0, 1, len(JOINTS)).unflatten(1, (2, len(LEG_JOINTS))) + hit[..., None]
        score = score.flatten(1)
        # topk is slower than max over so short an axis.
        best = score.topk(self.mode.joints, 1) if self.mode.joints > 1 else score.max(1, keepdim=True)
        return torch.zeros_like(self._chosen).scatter_(1, best.indices, 1.0)
