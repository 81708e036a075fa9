"""The kernel on CPU threads, with a robot in each SIMD lane."""

from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
import torch

from blind.fingerprint import source_hash
from blind.sim.native.kernel import policy_step
from blind.sim.native.lanes import WIDTH, rows
from blind.sim.native.memory import WORK
from blind.threads import use_threads


def _compile(source: str) -> Callable:
    # Numba's cache notices edits to this file only, but its key includes the closure: so `source` goes in there.
    @numba.njit(parallel=True, cache=True)
    def step(table: np.ndarray, model: np.ndarray, tree: np.ndarray, scratch: np.ndarray) -> str:
        blocks, threads = table.shape[1] // WIDTH, len(scratch)
        for thread in numba.prange(threads):
            work = scratch[thread]
            for block in range(blocks * np.intp(thread) // threads, blocks * (np.intp(thread) + 1) // threads):
                first = np.uintp(block * WIDTH)  # unsigned indices need no wrap-around check, and so vectorise
                for row in range(len(table)):
                    for lane in range(WIDTH):
                        work[row, lane] = table[row, first + np.uintp(lane)]
                policy_step(rows(work), rows(model), tree)
                for row in range(len(table)):
                    for lane in range(WIDTH):
                        table[row, first + np.uintp(lane)] = work[row, lane]
        return source

    return step


_step = _compile(source_hash(Path(__file__).parents[1]))


def launcher(table: torch.Tensor, model: np.ndarray, tree: np.ndarray) -> Callable[[], object]:
    threads = torch.get_num_threads()
    use_threads(threads)
    scratch = torch.zeros(threads, WORK.size, WIDTH).numpy()  # torch aligns to cache lines
    columns = table.numpy()
    return lambda: _step(columns, model, tree, scratch)
