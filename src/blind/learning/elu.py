"""A linear layer and its ELU in float32 on the CPU, with the bias and ELU fused into one pass each way.

torch's own ELU calls expm1, which is slow enough to show beside the matrix products.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

F = np.float32
BLOCK = 64  # rows; a fixed size keeps sums in one order at any thread count


@numba.njit(parallel=True, fastmath={"contract"}, cache=True)
def _forward(x: np.ndarray, bias: np.ndarray) -> None:
    for row in numba.prange(len(x)):
        for i in range(len(bias)):
            value = x[row, i] + bias[i]
            # expm1(32 u) from a series in u, then five doublings. Below -17 it is -1 in float32.
            u = (F(-17) if value < F(-17) else value) * F(1 / 32)
            e = u * (F(1) + u * (F(1 / 2) + u * (F(1 / 6) + u * (F(1 / 24) + u * F(1 / 120)))))
            for _ in range(5):
                e = e * (e + F(2))
            x[row, i] = value if value > 0 else e


@numba.njit(parallel=True, fastmath={"contract"}, cache=True)
def _backward(gradient: np.ndarray, y: np.ndarray, out: np.ndarray, sums: np.ndarray) -> None:
    for block in numba.prange(len(sums)):
        first = block * BLOCK
        for row in range(first, min(len(y), first + BLOCK)):
            for i in range(y.shape[1]):
                value = gradient[row, i] * (F(1) if y[row, i] > 0 else y[row, i] + F(1))
                out[row, i] = value
                sums[block, i] += value


class LinearElu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        y = x @ weight.T
        _forward(y.numpy(), bias.detach().numpy())
        ctx.save_for_backward(x, weight, y)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:  # type: ignore[override]
        x, weight, y = ctx.saved_tensors
        inner, sums = torch.empty_like(y), torch.zeros(-(-len(y) // BLOCK), y.shape[1])
        _backward(gradient.contiguous().numpy(), y.detach().numpy(), inner.numpy(), sums.numpy())
        return inner @ weight if ctx.needs_input_grad[0] else None, inner.T @ x, sums.sum(0)
