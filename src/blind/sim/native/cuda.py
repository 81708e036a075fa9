"""The kernel on CUDA, a robot to a thread, on torch's own memory and stream."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numba import cuda

from blind.sim.native.algebra import Memory
from blind.sim.native.kernel import policy_step
from blind.sim.native.memory import WORK

BLOCK = 32  # a few thousand robots are few threads for a GPU, so small blocks spread them over all of it
WORK_ROWS = WORK.size


def step(table: Memory, model: Memory, tree: Memory) -> None:
    robot = cuda.grid(1)
    if robot < table.shape[1]:
        work = cuda.local.array(WORK_ROWS, np.float32)
        for row in range(table.shape[0]):
            work[row] = table[row, robot]
        policy_step(work, model, tree)
        for row in range(table.shape[0]):
            table[row, robot] = work[row]


_step = cuda.jit(step)


def launcher(table: torch.Tensor, model: np.ndarray, tree: np.ndarray) -> Callable[[], object]:
    cuda.select_device(table.device.index or 0)
    tensors = table, torch.from_numpy(model).to(table.device), torch.from_numpy(tree).to(table.device)
    arrays = [cuda.as_cuda_array(tensor, sync=False) for tensor in tensors]  # views, which keep the tensors alive
    blocks = math.ceil(table.shape[1] / BLOCK)

    def launch() -> None:
        _step[blocks, BLOCK, cuda.external_stream(torch.cuda.current_stream(table.device).cuda_stream)](*arrays)

    return launch
