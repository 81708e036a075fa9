"""One thread count for torch and Numba, which share an OpenMP pool so that they do not spin against each other."""

import numba
import torch


def use_threads(count: int) -> None:
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)  # second, because Numba resizes the pool when it starts
