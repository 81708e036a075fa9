"""Settings of the simulators, and the facts about the robot that settings are checked against."""

import os
import shutil
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from blind.errors import BlindError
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
    name: Literal["native", "mujoco", "isaacgym"]
    # Where Isaac Gym is installed says nothing of a run, so it is neither hashed nor stored.
    python: Annotated[str | None, Field(exclude=True)] = None

    def interpreter(self) -> Path:
        """`python`, found as a shell would find it. Links are kept, because a virtual environment's is one."""
        if not self.python:
            raise BlindError("sim=isaacgym needs sim.python=PATH, the Python 3.8 that can import isaacgym")
        found = shutil.which(os.path.expanduser(self.python))  # noqa: PTH111 - a Path would drop a leading ./
        if not found:
            raise BlindError(f"sim.python={self.python}: is not an executable file; name Isaac Gym's ENV/bin/python")
        return Path(found).absolute()

    def check_installed(self) -> None:
        """Refuse at once a simulator that cannot start on this machine."""
        if self.name == "isaacgym":
            self.interpreter()


@settings
class Spheres:
    """The projectiles that each robot's world holds."""

    count: Count
    mass_kg: Positive
    radius_m: Positive
