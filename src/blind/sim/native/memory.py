"""Where the kernel keeps things. Each name here is a tuple of row numbers, which Numba folds into constants.

`work` is one robot's memory: its column of the state table, then scratch for each link and ground point.
`model` (floats) and `tree` (integers) describe the robot, and are the same for all.
"""

from collections import namedtuple
from typing import Any

import numpy as np

from blind.sim import layout
from blind.sim.config import GRAVITY, JOINTS, MAX_PROJECTILES, PHYSICS_STEP_S

DT, G = map(np.float32, (PHYSICS_STEP_S, GRAVITY))
LINKS = len(JOINTS) + 1  # the base, then the link that each joint moves
MAX_POINTS = layout.FIELDS["memory"][0]  # each ground point keeps its last normal force there
MAX_SHAPES, MAX_PAIRS = 16, 16


def _record(name: str, **sizes: int) -> Any:
    """The offset of each field, and `size`, their total."""
    rows, total = layout.first_rows({field: (size,) for field, size in sizes.items()})
    return _constants(name, **rows, size=total)


def _constants(name: str, **values: int) -> Any:
    return namedtuple(name, values)(**values)


STATE = _constants("STATE", **layout.ROW, size=layout.ROBOT_ROWS)
BALL = _constants("BALL", **layout.PROJECTILE_ROW, size=layout.PROJECTILE_ROWS)

# Scratch. Vectors are in world axes, and positions and moments are about the base's origin, so nothing is
# transformed between links. A spatial vector is 3 angular then 3 linear rows.
LINK = _record(
    "LINK",
    rotation=9,
    origin=3,
    velocity=6,
    axis=6,  # the joint's motion per unit speed
    drift=6,  # the acceleration that velocities alone cause across the joint
    angular_inertia=6,  # the articulated inertia is [[angular, coupling], [coupling', linear]]
    coupling=9,
    linear_inertia=6,
    bias=6,  # the force needed for no acceleration
    response=6,  # the joint's acceleration is `free - response . (the parent's acceleration + drift)`
    free=1,
    acceleration=6,
)
TOUCH = _record("TOUCH", position=3, force=3, drag=1, damping=1)
WORK = _record(
    "WORK",
    state=STATE.size + MAX_PROJECTILES * BALL.size,
    links=LINKS * LINK.size,
    touches=MAX_POINTS * TOUCH.size,
    region_force=3,
)

# The model.
BODY = _record("BODY", mass=1, centre=3, inertia=6, origin=3, axis=3, low=1, high=1, armature=1)
POINT = _record("POINT", position=3, radius=1)
# Every shape is a box grown by a radius: a sphere has no half sizes and a capsule one, along z.
SHAPE = _record("SHAPE", position=3, axes=9, half=3, radius=1, spring=2)
MODEL = _record(
    "MODEL",
    bodies=LINKS * BODY.size,
    points=MAX_POINTS * POINT.size,
    shapes=MAX_SHAPES * SHAPE.size,
    pair_springs=MAX_PAIRS * 2,
    ball_mass=1,
    ball_radius=1,
    reach=1,  # no projectile further than this from the base's origin can touch the robot
)
TREE = _record(
    "TREE",
    parent=LINKS,
    region=LINKS,
    feet=2,
    knees=2,
    points=1,
    point_link=MAX_POINTS,
    solids=1,  # the first shapes, which meet projectiles
    shape_link=MAX_SHAPES,
    pairs=1,
    pair_shapes=MAX_PAIRS * 2,
    balls=1,
)
