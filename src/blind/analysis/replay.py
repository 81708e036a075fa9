"""One episode, recorded for watching."""

from dataclasses import dataclass

import numpy as np

from blind.analysis.config import Trial
from blind.analysis.evaluation import Policy, make_task, play
from blind.sim.config import STEP_S, Spheres
from blind.task.projectiles import radar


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


@dataclass
class Replay:
    title: str
    spheres: Spheres | None
    moments: list[Moment]

    def at(self, time_s: float) -> Moment:
        """The first and last moments stand for all before and after."""
        return self.moments[min(max(round(time_s / STEP_S) - 1, 0), len(self.moments) - 1)]


def record(title: str, policy: Policy, trial: Trial) -> Replay:
    moments = []
    with make_task(trial, "cpu") as task:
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
            moments.append(moment)
            if moment.fell:
                break
        return Replay(title, task.sim.spheres, moments)
