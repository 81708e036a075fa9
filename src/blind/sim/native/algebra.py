"""Vectors as tuples of three Reals and matrices as tuples of three rows, which the compiler keeps in registers."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from blind.sim.native.lanes import where

Real = Any  # float32, or lanes of them
Memory = Any  # Reals, indexed by row
Vec = tuple[Real, Real, Real]
Mat = tuple[Vec, Vec, Vec]

ZERO, HALF, ONE, TINY = map(np.float32, (0, 0.5, 1, 1e-12))
# Taylor coefficients. For half a joint angle, |x| < pi / 2, the error is at float32's rounding.
S3, S5, S7, S9, S11 = (np.float32((-1) ** k / math.factorial(2 * k + 1)) for k in range(1, 6))
C2, C4, C6, C8, C10 = (np.float32((-1) ** k / math.factorial(2 * k)) for k in range(1, 6))

inline = register_jitable(forceinline=True)


@inline
def larger(a: Real, b: Real) -> Real:
    return where(a < b, b, a)


@inline
def clamp(x: Real, low: Real, high: Real) -> Real:
    return where(x < low, low, where(x > high, high, x))


@inline
def sinc_cos(square: Real) -> tuple[Real, Real]:
    """sin(x) / x and cos(x), from x squared."""
    sinc = ONE + square * (S3 + square * (S5 + square * (S7 + square * (S9 + square * S11))))
    return sinc, ONE + square * (C2 + square * (C4 + square * (C6 + square * (C8 + square * C10))))


@inline
def add(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def sub(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scale(a: Vec, s: Real) -> Vec:
    return a[0] * s, a[1] * s, a[2] * s


@inline
def dot(a: Vec, b: Vec) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def norm(a: Vec) -> Real:
    """Never quite zero, so that it can divide."""
    return math.sqrt(dot(a, a) + TINY)


@inline
def apply(m: Mat, v: Vec) -> Vec:
    return dot(m[0], v), dot(m[1], v), dot(m[2], v)


@inline
def transpose(m: Mat) -> Mat:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@inline
def times_transpose(a: Mat, b: Mat) -> Mat:
    """a b'"""
    return apply(b, a[0]), apply(b, a[1]), apply(b, a[2])


@inline
def mat_add(a: Mat, b: Mat) -> Mat:
    return add(a[0], b[0]), add(a[1], b[1]), add(a[2], b[2])


@inline
def mat_sub(a: Mat, b: Mat) -> Mat:
    return sub(a[0], b[0]), sub(a[1], b[1]), sub(a[2], b[2])


@inline
def outer(a: Vec, b: Vec) -> Mat:
    return scale(b, a[0]), scale(b, a[1]), scale(b, a[2])


@inline
def sym_of(m: Mat) -> Mat:
    """A matrix known to be symmetric, from its upper triangle, so that the lower one is never computed."""
    return m[0], (m[0][1], m[1][1], m[1][2]), (m[0][2], m[1][2], m[2][2])


@inline
def inverse(m: Mat) -> Mat:
    """Of a symmetric matrix."""
    first = cross(m[1], m[2])
    factor = ONE / dot(m[0], first)
    return scale(first, factor), scale(cross(m[2], m[0]), factor), scale(cross(m[0], m[1]), factor)


@inline
def rotation(w: Real, v: Vec) -> Mat:
    """Of the unit quaternion (w, v)."""
    x, y, z = v
    x2, y2, z2 = x + x, y + y, z + z
    return (
        (ONE - y * y2 - z * z2, x * y2 - w * z2, x * z2 + w * y2),
        (x * y2 + w * z2, ONE - x * x2 - z * z2, y * z2 - w * x2),
        (x * z2 - w * y2, y * z2 + w * x2, ONE - x * x2 - y * y2),
    )


@inline
def turn(v: Vec) -> tuple[Real, Vec]:
    """The unit quaternion of a rotation vector."""
    half = scale(v, HALF)
    sinc, cos = sinc_cos(dot(half, half))
    return cos, scale(half, sinc)


@inline
def vec(memory: Memory, row: int) -> Vec:
    return memory[row], memory[row + 1], memory[row + 2]


@inline
def put(memory: Memory, row: int, v: Vec) -> None:
    memory[row], memory[row + 1], memory[row + 2] = v


@inline
def accumulate(memory: Memory, row: int, v: Vec) -> None:
    put(memory, row, add(vec(memory, row), v))


@inline
def clear(memory: Memory, row: int, count: int) -> None:
    for i in range(count):
        memory[row + i] = ZERO


@inline
def mat(memory: Memory, row: int) -> Mat:
    return vec(memory, row), vec(memory, row + 3), vec(memory, row + 6)


@inline
def put_mat(memory: Memory, row: int, m: Mat) -> None:
    put(memory, row, m[0])
    put(memory, row + 3, m[1])
    put(memory, row + 6, m[2])


@inline
def sym(memory: Memory, row: int) -> Mat:
    """A symmetric matrix stored as xx, yy, zz, xy, xz, yz."""
    xx, yy, zz = vec(memory, row)
    xy, xz, yz = vec(memory, row + 3)
    return (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)


@inline
def put_sym(memory: Memory, row: int, m: Mat) -> None:
    put(memory, row, (m[0][0], m[1][1], m[2][2]))
    put(memory, row + 3, (m[0][1], m[0][2], m[1][2]))
