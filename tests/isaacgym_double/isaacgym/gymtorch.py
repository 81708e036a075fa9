"""Descriptors of tensors. Like Isaac Gym's, they point at memory and do not keep it alive."""

from __future__ import annotations

import ctypes

import numpy as np
import torch
from torch.multiprocessing.reductions import StorageWeakRef


class Descriptor:
    def __init__(self, tensor: torch.Tensor) -> None:
        self.dtype, self.size = tensor.dtype, tensor.numel()
        self._address, self._storage = tensor.data_ptr(), StorageWeakRef(tensor.untyped_storage())

    def read(self) -> np.ndarray:
        if self._storage.expired():
            raise RuntimeError("a tensor given to a setter was freed before the next simulate")
        element = {torch.float32: ctypes.c_float, torch.int32: ctypes.c_int32}[self.dtype]
        return np.array((element * self.size).from_address(self._address))


class Acquired(Descriptor):
    def __init__(self, array: np.ndarray) -> None:
        self.tensor = torch.from_numpy(array)
        super().__init__(self.tensor)


def wrap_tensor(descriptor: Acquired) -> torch.Tensor:
    return descriptor.tensor


def unwrap_tensor(tensor: torch.Tensor) -> Descriptor:
    if not tensor.is_contiguous():
        raise RuntimeError("the tensor must be contiguous")
    return Descriptor(tensor)
