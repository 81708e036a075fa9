"""The base's motion, as the robot itself would measure it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from blind.sim.base import State
from blind.task.batch import columns


@dataclass
class Body:
    axes: Tensor  # [robots, 3, 3]: base to world
    velocity: Tensor  # base frame
    angular_velocity: Tensor  # base frame
    euler: Tensor  # roll, pitch, yaw

    @classmethod
    def of(cls, state: State) -> "Body":
        w, x, y, z = (state.orientation * 2**0.5).unbind(1)
        xx, yy, zz, xy, xz, yz, wx, wy, wz = x * x, y * y, z * z, x * y, x * z, y * z, w * x, w * y, w * z
        axes = columns(
            *(1 - yy - zz, xy - wz, xz + wy), *(xy + wz, 1 - xx - zz, yz - wx), *(xz - wy, yz + wx, 1 - xx - yy)
        ).unflatten(1, (3, 3))
        roll, yaw = torch.atan2(axes[:, 2, 1], axes[:, 2, 2]), torch.atan2(axes[:, 1, 0], axes[:, 0, 0])
        euler = columns(roll, (-axes[:, 2, 0]).clamp(-1, 1).asin(), yaw)
        return cls(axes, into(axes, state.velocity), into(axes, state.angular_velocity), euler)


def into(axes: Tensor, world: Tensor) -> Tensor:
    """World vectors [robots, 3] in the base frame."""
    return (axes[:, 0] * world[:, :1]).addcmul_(axes[:, 1], world[:, 1:2]).addcmul_(axes[:, 2], world[:, 2:])
