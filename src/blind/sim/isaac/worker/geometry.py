"""How far the robot's shapes are from a point and from the ground. Isaac Gym does not say what a body touched."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .scene import Scene

# The columns of a root's or a body's state.
POSITION, QUATERNION, VELOCITY, SPIN = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 13)


def cross(one: Tensor, other: Tensor) -> Tensor:
    one, other = torch.broadcast_tensors(one, other)
    return torch.cross(one, other, dim=-1)


def rotate(state: Tensor, vector: Tensor, inverse: bool = False) -> Tensor:
    """From a body's axes to the world's, or back. Quaternions are xyzw."""
    axis, w = state[..., QUATERNION].split((3, 1), -1)
    twice = 2 * cross(axis, vector)
    return vector + (-w if inverse else w) * twice + cross(axis, twice)


class Shapes:
    """Each is a box with rounded edges. Methods take body states, [n, bodies, 13], and return [n, shapes]."""

    def __init__(self, shapes: list[dict[str, Any]], scene: Scene) -> None:
        self.body = scene.tensor([scene.body_names.index(shape["body"]) for shape in shapes])
        self._centre, self._axes, self._half, self._radius = (
            scene.tensor([shape[key] for shape in shapes]) for key in ("centre", "axes", "half", "radius")
        )
        self._up = scene.tensor([0.0, 0.0, 1.0])

    def distances(self, bodies: Tensor, point: Tensor) -> Tensor:
        """To `point`, [n, 3]."""
        state = bodies[:, self.body]
        offset = rotate(state, point[:, None] - state[..., POSITION], inverse=True) - self._centre
        return (self._in_own_axes(offset).abs() - self._half).clamp(min=0).norm(dim=-1) - self._radius

    def heights(self, bodies: Tensor) -> Tensor:
        """Of each shape's lowest point."""
        state = bodies[:, self.body]
        up = rotate(state, self._up, inverse=True)
        return state[..., 2] + (up * self._centre - self._in_own_axes(up).abs() * self._half).sum(-1) - self._radius

    def _in_own_axes(self, vector: Tensor) -> Tensor:
        return (vector[..., None] * self._axes).sum(-2)
