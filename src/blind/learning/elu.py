"""A layer's bias and ELU. On the CPU they are one pass each way, since torch's own show beside the matrix products.

A layer of a symmetric network has two parts, even and odd. Its units are their sum and their difference, over root 2.
"""

import math
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import overload, register_jitable
from torch import Tensor

F, U = np.float32, np.uint32
ROOT_HALF = F(math.sqrt(0.5))
BLOCK = 64  # rows; a fixed size keeps sums in one order at any thread count
kernel = numba.njit(parallel=True, fastmath={"contract"}, cache=True)
inline = register_jitable(fastmath={"contract"})


def _read(value: Any) -> Any:
    """As float32. NumPy has no bfloat16, so that comes as uint16: the upper half of a float32."""


def _write(row: np.ndarray, i: int, value: Any) -> None:
    """Rounding to the nearest, and ties to even."""


@overload(_read)
def _(value):  # type: ignore[no-untyped-def]
    return (lambda value: value) if value == numba.float32 else (lambda value: U(U(value) << 16).view(F))


@overload(_write)
def _(row, i, value):  # type: ignore[no-untyped-def]
    def whole(row, i, value):  # type: ignore[no-untyped-def]
        row[i] = value

    def half(row, i, value):  # type: ignore[no-untyped-def]
        bits = F(value).view(U)
        row[i] = U(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16

    return whole if row.dtype == numba.float32 else half


@inline
def _elu(x: Any) -> Any:
    # With x = n ln 2 + r, expm1(x) = 2^n expm1(r) + (2^n - 1). Below -17 it is -1 in float32.
    low = F(-17) if x < F(-17) else x
    shifted = F(low * F(1 / math.log(2)) + F(1.5 * 2**23 + 127))  # leaves n + 127 in the lowest bits
    r = low - (shifted - F(1.5 * 2**23 + 127)) * F(math.log(2))
    series = r * (F(1) + r * (F(1 / 2) + r * (F(1 / 6) + r * (F(1 / 24) + r * (F(1 / 120) + r * F(1 / 720))))))
    power = U(shifted.view(U) << 23).view(F)
    return x if x > F(0) else power * series + (power - F(1))


@inline
def _slope(y: Any) -> Any:
    return F(1) if y > F(0) else y + F(1)


@inline
def _turn(a: Any, b: Any) -> tuple[Any, Any]:
    """From parts to units, and back."""
    return (a + b) * ROOT_HALF, (a - b) * ROOT_HALF


@kernel
def _forward(bias: np.ndarray, x: np.ndarray) -> None:
    for row in numba.prange(len(x)):
        values = x[row]
        for i in range(len(bias)):
            _write(values, i, _elu(_read(values[i]) + bias[i]))


@kernel
def _backward(sums: np.ndarray, y: np.ndarray, gradient: np.ndarray) -> None:
    for block in numba.prange(len(sums)):
        for row in range(block * BLOCK, min(len(y), block * BLOCK + BLOCK)):
            values, total = gradient[row], sums[block]
            for i in range(len(total)):
                inner = _read(values[i]) * _slope(_read(y[row, i]))
                _write(values, i, inner)
                total[i] += inner


@kernel
def _forward_parts(bias: np.ndarray, x_even: np.ndarray, x_odd: np.ndarray) -> None:
    for row in numba.prange(len(x_even)):
        even, odd = x_even[row], x_odd[row]
        for i in range(len(bias)):
            a, b = _turn(_read(even[i]) + bias[i], _read(odd[i]))
            a, b = _turn(_elu(a), _elu(b))
            _write(even, i, a)
            _write(odd, i, b)


@kernel
def _backward_parts(sums: np.ndarray, y_even: np.ndarray, y_odd: np.ndarray, *gradients: np.ndarray) -> None:
    gradient_even, gradient_odd = gradients
    for block in numba.prange(len(sums)):
        for row in range(block * BLOCK, min(len(y_even), block * BLOCK + BLOCK)):
            even, odd, total = gradient_even[row], gradient_odd[row], sums[block]
            for i in range(len(total)):
                y_a, y_b = _turn(_read(y_even[row, i]), _read(y_odd[row, i]))
                a, b = _turn(_read(even[i]), _read(odd[i]))
                a, b = _turn(a * _slope(y_a), b * _slope(y_b))
                _write(even, i, a)
                _write(odd, i, b)
                total[i] += a


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [(x.view(torch.uint16) if x.dtype == torch.bfloat16 else x.detach()).numpy() for x in tensors]


class Fused(torch.autograd.Function):
    """In place both ways: in a network, the products and their gradients have no other reader."""

    @staticmethod
    def forward(ctx: Any, bias: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
        (_forward, _forward_parts)[len(parts) - 1](*_arrays(bias, *parts))
        ctx.mark_dirty(*parts)
        ctx.save_for_backward(*parts)
        return parts

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        rows, width = gradients[0].shape
        sums, gradients = torch.zeros(math.ceil(rows / BLOCK), width), tuple(part.contiguous() for part in gradients)
        (_backward, _backward_parts)[len(gradients) - 1](*_arrays(sums, *ctx.saved_tensors, *gradients))
        return sums.sum(0), *gradients


def unfused(bias: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
    first = parts[0] + bias.to(parts[0].dtype)
    if len(parts) == 1:
        return (torch.nn.functional.elu_(first),)
    return _turn(*map(torch.nn.functional.elu_, _turn(first, parts[1])))


def bias_elu(bias: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
    """Of [rows, units] products, which it may overwrite."""
    return (Fused.apply if bias.is_cpu else unfused)(bias, *parts)
