"""Settings of the simulators, and the facts about the robot that settings are checked against."""

from typing import Literal

from blind.schema import Count, Positive, settings

PHYSICS_STEP_S = 0.001
PHYSICS_STEPS = 10  # in one policy step
STEP_S = PHYSICS_STEP_S * PHYSICS_STEPS
GRAVITY = 9.81

LEG_JOINTS = ("hip_roll", "hip_yaw", "hip_pitch", "knee", "ankle_pitch", "ankle_roll")
JOINTS = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in LEG_JOINTS)
REGIONS = ("left_leg", "right_leg", "upper_body")
MAX_PROJECTILES = 16  # in the air at once, per robot


@settings
class SimConfig:
    name: Literal["native", "mujoco"]


@settings
class Spheres:
    """The projectiles that each robot's world holds."""

    count: Count
    mass_kg: Positive
    radius_m: Positive
