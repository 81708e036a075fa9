"""One stage's training, an iteration at a time. What to save and when to stop is the caller's business."""

import math
from typing import Any, Protocol

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

from blind.errors import Diverged
from blind.learning.config import PpoConfig, Schedule
from blind.learning.networks import choose_dtype
from blind.learning.ppo import SlicedPPO
from blind.learning.symmetry import Mirror

STD = "distribution.std_param"


class Environment(Protocol):
    """Observations are `actor` and `critic`: stacks of frames, oldest first, with zeros before an episode's first."""

    frames: dict[str, int]
    silent_inputs: Tensor  # the actor's inputs whose weights start at zero
    mirrors: dict[str, Mirror]  # of an `action`, and of one frame of `actor` and of `critic`

    def observations(self) -> dict[str, Tensor]: ...

    def step(self, action: Tensor) -> tuple[dict[str, Tensor], Tensor, Tensor, Tensor]:
        """Observations, reward, done, timed out."""

    def metrics(self) -> dict[str, float]: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any], generators: bool) -> None: ...


def _batch(obs: dict[str, Tensor]) -> TensorDict:
    return TensorDict(obs, [len(obs["actor"])])


class Trainer:
    def __init__(self, env: Environment, config: PpoConfig, schedule: Schedule, seed: tuple[int, ...]) -> None:
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))  # rsl-rl draws from torch's own
        obs = _batch(env.observations())
        self.env, self.device = env, obs["actor"].device
        self.dtype = choose_dtype(config.precision, str(self.device))
        self.ppo = SlicedPPO(obs, env.frames, env.mirrors, config, schedule, self.dtype)
        dense = self.ppo.actor.mlp.dense()
        dense["mlp.0.weight"][:, env.silent_inputs] = 0.0
        self.ppo.actor.mlp.load_dense(dense)
        self._steps, self._fall_cost = config.steps_per_iteration, config.fall_cost

    def iterate(self) -> dict[str, float]:
        ppo = self.ppo
        with torch.inference_mode():
            obs = _batch(self.env.observations())
            for _ in range(self._steps):
                new, reward, done, timed_out = self.env.step(ppo.act(obs))
                obs = _batch(new)
                reward = reward - self._fall_cost * (done & ~timed_out)
                ppo.process_env_step(obs, reward, done, {"time_outs": timed_out})
            metrics = self.env.metrics()
            ppo.compute_returns(obs)
        losses, _ = ppo.update()
        for name, loss in losses.items():
            if not math.isfinite(loss):
                raise Diverged(f"the {name} loss is {loss}")
        return metrics | {
            "learning_rate": ppo.optimizer.rate,
            "action_std": ppo.actor.get_parameter(STD).mean().item(),
            "kl": ppo.optimizer.last_kl,
            **{f"loss_{name}": loss for name, loss in losses.items()},
        }

    def weights(self) -> dict[str, Any]:
        return {"actor": self.ppo.actor.dense(), "critic": self.ppo.critic.dense()}

    def inherit(self, weights: dict[str, Any]) -> None:
        """Start from an earlier stage's networks, keeping this stage's action std, rate and fresh optimiser."""
        self.ppo.actor.mlp.load_dense(weights["actor"])
        self.ppo.critic.mlp.load_dense(weights["critic"])

    def state_dict(self) -> dict[str, Any]:
        """All that the rest of the stage depends on."""
        generator = torch.cuda.get_rng_state(self.device) if self.device.type == "cuda" else torch.get_rng_state()
        return self.weights() | {
            "parameters": [self.ppo.actor.state_dict(), self.ppo.critic.state_dict()],  # as trained, with no rounding
            "optimizer": self.ppo.optimizer.adam.state_dict(),
            "environment": self.env.state_dict(),
            "generator": generator,
            "device": self.device.type,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.ppo.actor.load_state_dict(state["parameters"][0])
        self.ppo.critic.load_state_dict(state["parameters"][1])
        self.ppo.optimizer.adam.load_state_dict(state["optimizer"])
        same_device = state["device"] == self.device.type  # the CPU's generators and CUDA's share no state
        self.env.load_state_dict(state["environment"], generators=same_device)
        if same_device and self.device.type == "cuda":
            torch.cuda.set_rng_state(state["generator"], self.device)
        elif same_device:
            torch.set_rng_state(state["generator"])
