"""One episode, recorded for watching."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from blind.analysis.config import Trial
from blind.analysis.evaluation import Policy, make_task, play
from blind.sim.config import STEP_S
from blind.task.projectiles import radar
from blind.task.walking import Task


@dataclass
class Moment:
    time_s: float
    pose: np.ndarray  # the robot's qpos
    projectiles: np.ndarray  # [active, 3]
    target: np.ndarray | None  # the projectile that the radar reports, in the world
    blinks: dict[str, list[int]]  # the active kinds, and the joints that each has struck
    command: np.ndarray  # vx, vy, yaw rate
    hit: bool
    fell: bool


class Replay:
    """It is simulated only as far as it has been looked at, so that a viewer can start at once."""

    def __init__(self, title: str, policy: Policy, trial: Trial) -> None:
        task = make_task(trial, "cpu")
        self.title, self.spheres = title, task.sim.spheres
        self._coming = _moments(task, policy)
        self._past = [next(self._coming)]

    def at(self, time_s: float) -> Moment:
        """The first and last moments stand for all before and after."""
        while self._past[-1].time_s < time_s and (moment := next(self._coming, None)):
            self._past.append(moment)
        return self._past[max(round(min(time_s, self._past[-1].time_s) / STEP_S) - 1, 0)]


@torch.no_grad()
def _moments(task: Task, policy: Policy) -> Iterator[Moment]:
    with task:
        state = task.state
        for outcome in play(task, policy):
            blinks = {
                name: blink.struck[0].nonzero()[:, 0].tolist() for name, blink in task.blinks.items() if blink.active[0]
            }
            offset, _, detected = radar(task.sim, task.body, task.config.observation.radar_range_m)
            target = state.position[0] + task.body.axes[0] @ offset[0]
            moment = Moment(
                time_s=task.age.item() * STEP_S,
                pose=np.hstack(
                    [state.position[0].numpy(), state.orientation[0].numpy(), state.joint_position[0].numpy()]
                ),
                projectiles=state.projectile_position[0][state.projectile_active[0] > 0].numpy(),
                target=target.numpy() if detected[0] and "radar" not in blinks else None,
                blinks=blinks,
                command=task.command[0].numpy().copy(),
                hit=bool(outcome.impact_n.any()),
                fell=bool(outcome.fell[0]),
            )
            yield moment
            if moment.fell:
                break
