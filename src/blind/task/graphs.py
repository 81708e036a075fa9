"""A training step as a CUDA graph: one launch, in place of hundreds that each take longer to start than to run."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from blind.task.walking import Task

Result = TypeVar("Result")


class Graphed(Generic[Result]):
    """A graph repeats its work on the same memory, and runs no Python.

    The histories alternate between two buffers, so there are two graphs. A result lasts until the step after the next.
    """

    def __init__(self, task: Task, step: Callable[[Tensor], Result]) -> None:
        self._task, self._step = task, step
        self._action = torch.zeros_like(task.action)
        self._graphs: list[tuple[torch.cuda.CUDAGraph, Result]] = []
        self._warm = False

    def __call__(self, action: Tensor) -> Result:
        self._action.copy_(action)
        if not self._warm:  # the first step compiles and loads kernels, which a graph cannot
            self._warm = True
            return self._step(self._action)
        if len(self._graphs) < 2:
            self._graphs.append(self._capture())
        else:
            self._graphs.reverse()
            self._task.senses.actor.swap()
            self._task.senses.critic.swap()
        graph, result = self._graphs[-1]
        graph.replay()
        return result

    def _capture(self) -> tuple[torch.cuda.CUDAGraph, Result]:
        graph = torch.cuda.CUDAGraph()
        for dice in self._task.dice.values():
            graph.register_generator_state(dice.generator)
        with torch.cuda.graph(graph, capture_error_mode="relaxed"):  # Numba may call the driver as it launches
            return graph, self._step(self._action)
