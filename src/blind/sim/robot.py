"""The one robot model: its MJCF, with projectiles added."""

from pathlib import Path

import mujoco

from blind.sim.config import REGIONS, Spheres

MJCF = Path(__file__).with_name("xbot.xml")
BASE = "base_link"
FEET = ("left_ankle_roll_link", "right_ankle_roll_link")
KNEES = ("left_knee_link", "right_knee_link")
# The topmost body of each region. A body belongs to the nearest of these above it.
REGION_ROOTS = dict(zip(REGIONS, ("left_leg_roll_link", "right_leg_roll_link", BASE), strict=True))


def projectile_name(slot: int) -> str:
    return f"projectile_{slot}"


def build_spec(spheres: Spheres | None = None) -> mujoco.MjSpec:
    """The robot and the ground, then one free sphere per projectile slot."""
    spec = mujoco.MjSpec.from_file(str(MJCF))
    if spheres:
        for slot in range(spheres.count):
            name = projectile_name(slot)
            body = spec.worldbody.add_body(name=name, pos=(0, 0, -10))
            body.add_freejoint()
            body.add_geom(
                spec.find_default("projectile"), name=name, size=(spheres.radius_m, 0, 0), mass=spheres.mass_kg
            )
    return spec


def region_of(model: mujoco.MjModel, body: int) -> int:
    """The index in REGIONS of one of the robot's bodies."""
    roots = [model.body(name).id for name in REGION_ROOTS.values()]
    while body not in roots:
        body = model.body_parentid[body]
    return roots.index(body)
