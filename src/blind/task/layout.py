"""The layout of one frame of observations. Sizes, slots and the exported description all come from here."""

from blind.sim.config import JOINTS

# Each frame's fields in order, with their widths. Scales and noise are looked up in the settings by the same names.
SHARED = {
    "phase": 2,
    "command_velocity": 2,
    "command_yaw_rate": 1,
    "joint_position": len(JOINTS),
    "joint_velocity": len(JOINTS),
    "last_action": len(JOINTS),
}
RADAR = {"radar_position": 3, "radar_velocity": 3, "radar_detected": 1}
ACTOR = SHARED | {"angular_velocity": 3, "euler": 3} | RADAR
CRITIC = SHARED | {
    "pose_error": len(JOINTS),
    "linear_velocity": 3,
    "angular_velocity": 3,
    "euler": 3,
    "last_push": 5,
    "foot_friction": 1,
    "base_mass": 1,
    "stance": 2,
    "foot_contact": 2,
}


def slots(layout: dict[str, int]) -> dict[str, slice]:
    found, start = {}, 0
    for name, width in layout.items():
        found[name] = slice(start, start + width)
        start += width
    return found


def per_slot(layout: dict[str, int], values: object, default: float) -> list[float]:
    """Each slot's scale or noise."""
    return [getattr(values, name, default) for name, width in layout.items() for _ in range(width)]


ACTOR_SLOTS = slots(ACTOR)
RADAR_SLOTS = slice(ACTOR_SLOTS["radar_position"].start, ACTOR_SLOTS["radar_detected"].stop)
