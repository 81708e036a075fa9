"""The task as the learner sees it, with the statistics of each iteration."""

import math
from typing import Any

import torch
from torch import Tensor

from blind.errors import Diverged
from blind.sim.config import REGIONS, STEP_S
from blind.task.batch import columns
from blind.task.graphs import Graphed
from blind.task.layout import ACTOR, RADAR_SLOTS, mirror
from blind.task.walking import Task

RARE = 1e-4  # of robot steps


def check_rare(broken: float, robot_steps: float) -> None:
    if broken > max(1.0, RARE * robot_steps):
        raise Diverged(
            f"the physics stopped being finite {broken:.0f} times in {robot_steps:.0f} robot steps; "
            "check the gains, masses and projectiles"
        )


class Training:
    """Implements `blind.learning.trainer.Environment`."""

    def __init__(self, task: Task) -> None:
        self.task = task
        observation = task.config.observation
        self.frames = {"actor": observation.actor_frames, "critic": observation.critic_frames}
        # Radar is all zero in stage 1, so these weights would reach stage 2 as the noise that they started as.
        silent = torch.zeros(task.senses.actor.frames.shape[1:], dtype=torch.bool)
        silent[:, RADAR_SLOTS] = observation.zero_radar_weights
        self.silent_inputs = silent.flatten()
        self.mirrors = {
            "actor": mirror(ACTOR),
            "critic": mirror(task.senses.critic_layout),
            "action": mirror(["last_action"]),
        }
        self._return = task.memory.take()
        self._per_second = [*(f"reward_{name}" for name in task.config.rewards), *(f"hits_{name}" for name in REGIONS)]
        self._shares = [f"share_{name}" for name in task.blinks]
        self._names = ["episodes", "return", "length", "falls", "broken", "steps", *self._per_second, *self._shares]
        self._sums = torch.zeros(len(self._names), dtype=torch.float64, device=task.device)
        task.start(staggered=True)
        # The other simulators step outside torch's stream.
        capturable = task.device.type == "cuda" and task.sim.config.name == "native"
        self._graphed = Graphed(task, self._step) if capturable else None

    def observations(self) -> dict[str, Tensor]:
        return {"actor": self.task.senses.actor.frames.flatten(1), "critic": self.task.senses.critic.frames.flatten(1)}

    def step(self, action: Tensor) -> tuple[dict[str, Tensor], Tensor, Tensor, Tensor]:
        return (self._graphed or self._step)(action)

    def _step(self, action: Tensor) -> tuple[dict[str, Tensor], Tensor, Tensor, Tensor]:
        task = self.task
        outcome = task.advance(action)
        self._return.add_(outcome.reward)
        whole = outcome.done & (task.age == task.clock)  # not one of the first, shortened episodes
        self._sums += columns(
            *(whole, self._return * whole, task.age * whole, outcome.fell & whole, outcome.broken),
            *(torch.ones_like(task.age), outcome.terms, outcome.impact_n > 0),
            *(blink.active for blink in task.blinks.values()),
        ).sum(0)
        return task.observe(outcome), outcome.reward, outcome.done, outcome.timed_out

    def metrics(self) -> dict[str, float]:
        """Since the last call. Episode means are NaN if none ended; rewards and hits are per robot and second."""
        sums = dict(zip(self._names, self._sums.tolist(), strict=True))
        self._sums.zero_()
        check_rare(sums["broken"], sums["steps"])
        if terms := [name for name in self._per_second if not math.isfinite(sums[name])]:
            raise Diverged(f"{', '.join(terms)} stopped being finite")
        episodes = sums["episodes"] or float("nan")
        return {
            "return": sums["return"] / episodes,
            "episode_length": sums["length"] / episodes,
            "fall_rate": sums["falls"] / episodes,
            "episodes": sums["episodes"],
            "non_finite_resets": sums["broken"],
            **{name: sums[name] / (sums["steps"] * STEP_S) for name in self._per_second},
            **{name: sums[name] / sums["steps"] for name in self._shares},
        }

    def _tensors(self) -> list[Tensor]:
        task = self.task
        return [
            task.sim.table,
            task.memory.table,
            task.foot_friction,
            task.senses.actor.frames,
            task.senses.critic.frames,
        ]

    def state_dict(self) -> dict[str, Any]:
        dice = {name: dice.generator.get_state() for name, dice in self.task.dice.items()}
        return {"tensors": [tensor.clone() for tensor in self._tensors()], "dice": dice}

    def load_state_dict(self, state: dict[str, Any], generators: bool) -> None:
        for tensor, saved in zip(self._tensors(), state["tensors"], strict=True):
            tensor.copy_(saved)
        self.task.state.moved.fill_(1.0)
        if generators:
            for name, dice in self.task.dice.items():
                dice.generator.set_state(state["dice"][name])
