"""rsl-rl's rollout storage, keeping each frame once instead of once per stack that it appears in."""

import itertools
import math
from collections.abc import Iterator

import torch
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor


class Tape:
    """One observation group: each environment's frames in order, from which any step's stack can be gathered."""

    def __init__(self, example: Tensor, frames: int, steps: int, dtype: torch.dtype) -> None:
        self._frames, length = frames, frames + steps - 1
        # Row 0 stays zero, and stands for every frame from before a reset.
        self._rows = example.new_zeros(1 + len(example) * length, example.shape[1] // frames, dtype=dtype)
        self._tape = self._rows[1:].unflatten(0, (len(example), length))
        self._age = torch.arange(frames - 1, -1, -1, device=example.device)

    def record(self, step: int, stack: Tensor) -> None:
        new, end = self._frames if step == 0 else 1, step + self._frames
        self._tape[:, end - new : end] = stack.unflatten(1, (self._frames, -1))[:, -new:]

    def stacks(self, step: Tensor, env: Tensor, since_reset: Tensor) -> Tensor:
        newest = env * self._tape.shape[1] + step + self._frames
        rows = (newest[:, None] - self._age) * (self._age <= since_reset[:, None])
        return self._rows.index_select(0, rows.flatten()).view(len(step), -1)


class Slice(RolloutStorage.Batch):
    share: float  # of its minibatch
    last: bool


class FrameStorage(RolloutStorage):
    """Yields each minibatch in slices of at most `slice_rows`; `current` is the one last yielded."""

    current: Slice
    slices: int  # yielded so far in this update

    def __init__(
        self, obs: TensorDict, frames: dict[str, int], steps: int, actions: int, dtype: torch.dtype, slice_rows: int
    ) -> None:
        super().__init__("rl", len(obs), steps, obs.select(), [actions], str(obs["actor"].device))
        self._tapes = {group: Tape(obs[group], frames[group], steps, dtype) for group in frames}
        self._slice_rows = slice_rows

    def add_transition(self, transition: RolloutStorage.Transition) -> None:
        for group, tape in self._tapes.items():
            tape.record(self.step, transition.observations[group])
        transition.observations = transition.observations.select()
        super().add_transition(transition)

    def _since_reset(self) -> Tensor:
        """[steps x envs]. Large before the rollout's first reset, as the first stack already holds its zeros."""
        step = torch.arange(self.num_transitions_per_env, device=self.device)[:, None]
        began = torch.where(self.dones[..., 0].roll(1, 0).bool() & (step > 0), step, -(2**20))
        return (step - began.cummax(0).values).flatten()

    def mini_batch_generator(self, num_mini_batches: int, num_epochs: int = 8) -> Iterator[Slice]:  # type: ignore[override]
        size, since_reset = self.num_envs * self.num_transitions_per_env, self._since_reset()
        order = torch.randperm(size, device=self.device)  # the stock draw, so the stock minibatches
        self.slices = 0
        bounds = [i * size // num_mini_batches for i in range(num_mini_batches + 1)]
        for _, (start, stop) in itertools.product(range(num_epochs), itertools.pairwise(bounds)):
            slices = order[start:stop].tensor_split(math.ceil((stop - start) / self._slice_rows))
            for rows in slices:
                self.current = self._slice(rows, since_reset[rows])
                self.current.share, self.current.last = len(rows) / (stop - start), rows is slices[-1]
                self.slices += 1
                yield self.current

    def _slice(self, rows: Tensor, since_reset: Tensor) -> Slice:
        def pick(tensor: Tensor) -> Tensor:
            return tensor.flatten(0, 1).index_select(0, rows)

        step, env = rows // self.num_envs, rows % self.num_envs
        stacks = {group: tape.stacks(step, env, since_reset) for group, tape in self._tapes.items()}
        return Slice(
            observations=TensorDict(stacks, [len(rows)]),
            actions=pick(self.actions),
            values=pick(self.values),
            advantages=pick(self.advantages),
            returns=pick(self.returns),
            old_actions_log_prob=pick(self.actions_log_prob),
            old_distribution_params=tuple(map(pick, self.distribution_params)),
        )
