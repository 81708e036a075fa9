"""What is recorded of each evaluated episode."""

import numpy as np
import pandas as pd
import torch

from blind.sim.base import assign
from blind.sim.config import JOINTS, REGIONS, STEP_S
from blind.task.batch import Memory, columns
from blind.task.config import steps
from blind.task.rewards import norm
from blind.task.walking import Outcome, Task

SWING_STEPS = steps(0.05)  # any shorter, and a foot's flight is a bounce
AFTER_HIT_STEPS = steps(0.3)
SUMS = (
    *("steps", "fell", "broken", "return", "tracking_error", "base_height_m", "single_support", "distance_m"),
    *("footfalls", "strides", "stride_m", "hit_steps", "speed_after_hit", "other_steps", "speed_otherwise", "hits"),
)


class Recorder:
    """Follows each robot's first episode, and ignores whatever it does after."""

    def __init__(self, task: Task) -> None:
        self._task, memory = task, Memory(task.num_robots, task.device)
        self.running = torch.ones(task.num_robots, dtype=torch.bool, device=task.device)
        self._sums = memory.take(len(SUMS))
        self._waypoint, self._in_air = memory.take(2), memory.take(2)
        self._footprint, self._has_footprint = memory.take(2, 2), memory.take(2)
        # For the last hit and each kind's last blink: the step when it was seen (0 for never), and what it struck.
        widths = {"hit": len(REGIONS)} | {name: blink.struck.shape[1] for name, blink in task.blinks.items()}
        self._last = {name: (memory.take(), memory.take(width)) for name, width in widths.items()}

    def record(self, outcome: Outcome) -> None:
        task, state = self._task, self._task.state
        struck = {"hit": outcome.impact_n > 0} | {name: blink.struck for name, blink in task.blinks.items()}
        for name, (when, what) in self._last.items():
            seen = struck[name].any(1) & self.running
            assign(when, seen, task.age)
            assign(what, seen, struck[name].float())

        # The path is sampled once a gait cycle, so that swaying on the spot covers no distance.
        sampled = outcome.done | (task.age % steps(task.config.gait.period_s) == 0)
        distance = norm(state.position[:, :2] - self._waypoint) * sampled
        assign(self._waypoint, sampled, state.position[:, :2])

        contact = task.feet.contact > 0
        footfall = contact & (self._in_air >= SWING_STEPS)
        stride = footfall * self._has_footprint
        stride_m = norm(state.foot_position[..., :2] - self._footprint) * stride
        assign(self._footprint, footfall, state.foot_position[..., :2])
        self._has_footprint.masked_fill_(footfall, 1.0)
        self._in_air.add_(1).masked_fill_(contact, 0.0)

        wanted = norm(task.command[:, :2])
        speed = (task.body.velocity[:, :2] * task.command[:, :2]).sum(1) / wanted.clamp(min=1e-6)
        hit_at = self._last["hit"][0]
        shaken = (hit_at > 0) & (task.age - hit_at < AFTER_HIT_STEPS)
        after_hit, otherwise = shaken & (wanted > 0), ~shaken & (wanted > 0)

        values = columns(
            *(self.running, outcome.fell, outcome.broken, outcome.reward, task.velocity_error, state.position[:, 2]),
            *(contact.sum(1) == 1, distance, footfall.sum(1), stride.sum(1), stride_m.sum(1)),
            *(after_hit, speed * after_hit, otherwise, speed * otherwise, struck["hit"].sum(1)),
        )
        values[:, SUMS.index("broken") + 1 :].masked_fill_(outcome.broken[:, None], 0.0)
        self._sums.add_(values.masked_fill_(~self.running[:, None], 0.0))
        self.running &= ~outcome.done

    def table(self) -> pd.DataFrame:
        sums = pd.DataFrame(self._sums.cpu().double().numpy(), columns=list(SUMS))
        survival_s = sums.steps * STEP_S
        table = pd.DataFrame(
            {
                "episode": sums.index,
                "fell": sums.fell.astype(int),
                "survival_s": survival_s,
                "return": sums["return"],
                "tracking_error": sums.tracking_error / sums.steps,
                "distance_m": sums.distance_m,
                "base_height_m": sums.base_height_m / sums.steps,
                "single_support": sums.single_support / sums.steps,
                "cadence_hz": sums.footfalls / survival_s,
                "stride_m": sums.stride_m / sums.strides,
                "speed_after_hit": sums.speed_after_hit / sums.hit_steps,
                "speed_otherwise": sums.speed_otherwise / sums.other_steps,
                "hits": sums.hits.astype(int),
                "non_finite": sums.broken.astype(int),
            }
        )
        for name, (when, what) in self._last.items():
            step = when.cpu().numpy()
            table[f"since_{name}_s"] = np.where(step > 0, (sums.steps - step) * STEP_S, np.nan)
            if what.shape[1] > 1:
                labels = np.array(REGIONS if name == "hit" else JOINTS)
                table[f"last_{name}"] = ["+".join(labels[row]) for row in what.cpu().numpy() > 0]
        return table
