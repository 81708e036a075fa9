"""rsl-rl's PPO, fed each minibatch in slices that fit the cache.

The losses are the stock `update`'s. It takes each slice for a minibatch, so the three things that belong to a whole
minibatch (the adaptive rate, gradient clipping and the Adam step) wait in the optimiser until the last slice.
"""

import functools
import math
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from tensordict import TensorDict
from torch import Tensor, nn

from blind.errors import Diverged
from blind.learning.config import PpoConfig, Schedule
from blind.learning.models import Model
from blind.learning.networks import CACHE_ROWS
from blind.learning.storage import FrameStorage
from blind.learning.symmetry import Mirror

SLICE_ROWS = {"cpu": CACHE_ROWS, "cuda": 131_072}
MIN_RATE, RATE_FACTOR = 1e-5, 1.5  # rsl-rl's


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


def _collect(storage: FrameStorage, total: Tensor, parameter: Tensor) -> None:
    """Takes a slice's gradient away, so that the stock update finds nothing to clip."""
    assert parameter.grad is not None
    total.add_(parameter.grad, alpha=storage.current.share)
    parameter.grad = None


class Accumulator:
    """Stands in for the optimiser."""

    def __init__(
        self, actor: Model, critic: Model, storage: FrameStorage, config: PpoConfig, schedule: Schedule
    ) -> None:
        self._actor, self._critic, self._storage = actor, critic, storage
        self._max_norm, self._target_kl = config.max_gradient_norm, schedule.target_kl
        self._max_rate = schedule.max_learning_rate
        self._parameters = [*actor.parameters(), *critic.parameters()]
        self._sums = [torch.zeros_like(parameter) for parameter in self._parameters]
        for parameter, total in zip(self._parameters, self._sums, strict=True):
            parameter.register_post_accumulate_grad_hook(functools.partial(_collect, storage, total))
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
            self.adam.param_groups[0]["lr"] = max(MIN_RATE, self.rate / RATE_FACTOR)
        elif self._target_kl and 0 < kl < self._target_kl / 2:
            self.adam.param_groups[0]["lr"] = min(self._max_rate, self.rate * RATE_FACTOR)


class SlicedPPO(PPO):
    actor: Model
    critic: Model
    optimizer: Any

    def __init__(
        self,
        obs: TensorDict,
        frames: dict[str, int],
        mirrors: dict[str, Mirror],
        config: PpoConfig,
        schedule: Schedule,
        dtype: torch.dtype,
    ) -> None:
        device, actions = obs["actor"].device, len(mirrors["action"][0])
        actor, critic = (mirrors["actor"], mirrors["action"]), (mirrors["critic"], ([0], [1.0]))
        super().__init__(
            Model(
                obs,
                "actor",
                actions,
                config.actor_layers,
                dtype,
                actor if config.symmetric else None,
                schedule.action_std,
            ),
            Model(obs, "critic", 1, config.critic_layers, dtype, critic if config.symmetric else None),
            FrameStorage(obs, frames, config.steps_per_iteration, actions, dtype, SLICE_ROWS[device.type]),
            device=str(device),
            **stock_arguments(config, schedule) | {"schedule": "fixed"},
        )
        self.optimizer = Accumulator(self.actor, self.critic, self.storage, config, schedule)

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses, statistics = super().update()
        # The stock update adds a loss for each slice, and divides by the number of minibatches.
        slices = self.storage.slices / (self.num_learning_epochs * self.num_mini_batches)
        return {name: loss / slices for name, loss in losses.items()}, statistics
