"""The rows of the state table: one float32 array [rows, robots] that holds all a simulator reads and writes.

Vectors are in world axes (x forward, z up), in SI units. Robots are the fast axis, which suits SIMD lanes,
coalesced GPU reads and torch's reductions alike.
"""

import math

from blind.sim.config import JOINTS, REGIONS

Shapes = dict[str, tuple[int, ...]]

FIELDS: Shapes = {
    # State.
    "position": (3,),  # of the base's origin
    "orientation": (4,),  # wxyz
    "velocity": (3,),  # of the base's origin
    "angular_velocity": (3,),
    "joint_position": (len(JOINTS),),
    "joint_velocity": (len(JOINTS),),
    # Inputs. Each physics step: torque = clip(kp (target - q) - kd q', +-torque_limit).
    "target": (len(JOINTS),),
    "kp": (len(JOINTS),),
    "kd": (len(JOINTS),),
    "torque_limit": (len(JOINTS),),
    "friction": (),  # between this robot and the ground
    "base_mass": (),
    "moved": (),  # 1 if the robot was reset or pushed since the last step
    # Outputs. Kinematics are those of the new state; torque and forces are from the last physics step.
    "torque": (len(JOINTS),),
    "centre_of_mass": (3,),
    "foot_position": (2, 3),
    "foot_velocity": (2, 3),
    "knee_position": (2, 3),
    "foot_force": (2, 3),  # from the ground alone
    "base_force": (3,),  # from the ground and projectiles
    # A simulator's own memory between steps. A reset clears it.
    "memory": (40,),
}

# These rows follow, once for each projectile slot.
PROJECTILE_FIELDS: Shapes = {
    "projectile_position": (3,),
    "projectile_velocity": (3,),
    "projectile_active": (),  # 1 or 0; an inactive projectile touches nothing, and its other rows mean nothing
    "impact_force": (len(REGIONS),),  # output: the peak over the step's physics steps
}


def first_rows(fields: Shapes) -> tuple[dict[str, int], int]:
    """Each field's first row, and the number of rows in all."""
    rows, total = {}, 0
    for name, shape in fields.items():
        rows[name] = total
        total += math.prod(shape)
    return rows, total


ROW, ROBOT_ROWS = first_rows(FIELDS)
PROJECTILE_ROW, PROJECTILE_ROWS = first_rows(PROJECTILE_FIELDS)
