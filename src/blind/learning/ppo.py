"""rsl-rl's PPO, fed each minibatch in slices that fit the cache.

The losses are the stock `update`'s. It takes each slice for a minibatch, so the three things that belong to a whole
minibatch (the adaptive rate, gradient clipping and the Adam step) wait in the optimiser until the last slice.
"""

import math
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from tensordict import TensorDict
from torch import nn

from blind.errors import Diverged
from blind.learning.config import PpoConfig, Schedule
from blind.learning.networks import Model
from blind.learning.storage import FrameStorage

SLICE_ROWS = {"cpu": 2048, "cuda": 131_072}
RATE_RANGE, RATE_FACTOR = (1e-5, 1e-2), 1.5  # rsl-rl's


def stock_arguments(config: PpoConfig, schedule: Schedule) -> dict[str, Any]:
    """The settings, by rsl-rl's names."""
    return {
        "num_learning_epochs": config.epochs,
        "num_mini_batches": config.minibatches,
        "clip_param": config.clip,
        "gamma": config.gamma,
        "lam": config.lam,
        "value_loss_coef": config.value_loss_weight,
        "entropy_coef": config.entropy_weight,
        "max_grad_norm": config.max_gradient_norm,
        "learning_rate": schedule.learning_rate,
        "schedule": "adaptive" if schedule.target_kl else "fixed",
        "desired_kl": schedule.target_kl,
    }


class Accumulator:
    """Stands in for the optimiser."""

    def __init__(
        self, actor: Model, critic: Model, storage: FrameStorage, config: PpoConfig, schedule: Schedule
    ) -> None:
        self._actor, self._critic, self._storage = actor, critic, storage
        self._max_norm, self._target_kl = config.max_gradient_norm, schedule.target_kl
        self._parameters = [*actor.parameters(), *critic.parameters()]
        self._sums = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._kl = self._parameters[0].new_zeros(())
        self.adam = torch.optim.Adam(self._parameters, lr=schedule.learning_rate, fused=True)
        self.last_kl = 0.0

    @property
    def rate(self) -> float:
        return self.adam.param_groups[0]["lr"]

    def zero_grad(self) -> None:
        self.adam.zero_grad()

    @torch.no_grad()
    def step(self) -> None:
        part = self._storage.current
        torch._foreach_add_(self._sums, [parameter.grad for parameter in self._parameters], alpha=part.share)
        kl = self._actor.get_kl_divergence(part.old_distribution_params, self._actor.output_distribution_params)
        self._kl += part.share * kl.mean()
        if not part.last:
            return
        for parameter, total in zip(self._parameters, self._sums, strict=True):
            parameter.grad = total
        norms = [nn.utils.clip_grad_norm_(model.parameters(), self._max_norm) for model in (self._actor, self._critic)]
        self.last_kl, actor_norm, critic_norm = torch.stack([self._kl, *norms]).tolist()
        for name, norm in (("value", critic_norm), ("policy", actor_norm)):
            if not math.isfinite(norm):
                raise Diverged(f"the {name} loss's gradient is {norm}")
        self._adapt(self.last_kl)
        self.adam.step()
        torch._foreach_zero_([*self._sums, self._kl])

    def _adapt(self, kl: float) -> None:
        if self._target_kl and kl > 2 * self._target_kl:
            self.adam.param_groups[0]["lr"] = max(RATE_RANGE[0], self.rate / RATE_FACTOR)
        elif self._target_kl and 0 < kl < self._target_kl / 2:
            self.adam.param_groups[0]["lr"] = min(RATE_RANGE[1], self.rate * RATE_FACTOR)


class SlicedPPO(PPO):
    optimizer: Any

    def __init__(
        self,
        obs: TensorDict,
        frames: dict[str, int],
        actions: int,
        config: PpoConfig,
        schedule: Schedule,
        dtype: torch.dtype,
    ) -> None:
        device = obs["actor"].device
        super().__init__(
            Model(obs, "actor", actions, config.actor_layers, dtype, schedule.action_std),
            Model(obs, "critic", 1, config.critic_layers, dtype, None),
            FrameStorage(obs, frames, config.steps_per_iteration, actions, dtype, SLICE_ROWS[device.type]),
            device=str(device),
            **stock_arguments(config, schedule) | {"schedule": "fixed", "max_grad_norm": math.inf},
        )
        self.optimizer = Accumulator(self.actor, self.critic, self.storage, config, schedule)

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses, statistics = super().update()
        # The stock update adds a loss for each slice, and divides by the number of minibatches.
        slices = self.storage.slices / (self.num_learning_epochs * self.num_mini_batches)
        return {name: loss / slices for name, loss in losses.items()}, statistics
