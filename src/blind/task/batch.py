"""Per-robot memory and random draws. Both keep robots as the fast axis, like the simulator's state."""

import math
import zlib

import numpy as np
import torch
from torch import Tensor


class Memory:
    """Everything that a robot carries from step to step within an episode, in one table that a reset zeroes."""

    ROWS = 512

    def __init__(self, num_robots: int, device: torch.device) -> None:
        self._all = torch.zeros(self.ROWS, num_robots, device=device)
        self.table = self._all[:0]

    def take(self, *shape: int) -> Tensor:
        """A new field, [robots, *shape]. Update it in place."""
        first, count = len(self.table), math.prod(shape)
        field = self._all.narrow(0, first, count)
        self.table = self._all[: first + count]
        return field.T.unflatten(1, shape) if shape else field[0]

    def clear(self, which: Tensor) -> None:
        self.table.masked_fill_(which, 0.0)


class Dice:
    """One named stream of random numbers.

    Every draw is for all robots, used or not. The stream then does not depend on what happens, so every policy and
    simulator meets the same commands, noise, projectiles and background blinks.
    """

    def __init__(self, seed: tuple[int, ...], name: str, num_robots: int, device: torch.device) -> None:
        mixed = np.random.SeedSequence([*seed, zlib.crc32(name.encode())]).generate_state(1)[0]
        self.generator = torch.Generator(device).manual_seed(int(mixed))
        self._num_robots, self._device = num_robots, device

    def _empty(self, *width: int) -> Tensor:
        return torch.empty(*width, self._num_robots, device=self._device)

    def uniform(self, low: float, high: float, *width: int) -> Tensor:
        """[robots] or [robots, width]"""
        return self._empty(*width).uniform_(low, high, generator=self.generator).t()

    def normal(self, width: int) -> Tensor:
        return self._empty(width).normal_(generator=self.generator).t()


def columns(*parts: Tensor) -> Tensor:
    """Join [robots] and [robots, k] tensors side by side, keeping robots as the fast axis."""
    return torch.cat([part.T if part.ndim == 2 else part[None] for part in parts]).T
