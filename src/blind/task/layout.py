"""The layout of one frame of observations. Sizes, slots and the exported description all come from here."""

from collections.abc import Iterable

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
HAZARDS = RADAR | {"motor_fault": len(JOINTS)}  # what `ppo.critic_sees_hazards` adds to the critic's frame

# A field's mirror image: whether its halves, the left's and the right's, change places; and each slot's sign.
# The right leg's axes make every joint's image its opposite number, negated.
LEGS, VECTOR, SPIN = (True, (-1,) * len(JOINTS)), (False, (1, -1, 1)), (False, (-1, 1, -1))
IMAGES: dict[str, tuple[bool, tuple[int, ...]]] = {
    "phase": (False, (-1, -1)),  # half a period later
    "command_velocity": (False, (1, -1)),
    "command_yaw_rate": (False, (-1,)),
    "last_push": (False, (1, -1, -1, 1, -1)),
    "motor_fault": (True, (1,) * len(JOINTS)),
    **dict.fromkeys(("joint_position", "joint_velocity", "last_action", "pose_error"), LEGS),
    **dict.fromkeys(("linear_velocity", "radar_position", "radar_velocity"), VECTOR),
    **dict.fromkeys(("angular_velocity", "euler"), SPIN),
    **dict.fromkeys(("stance", "foot_contact"), (True, (1, 1))),
    **dict.fromkeys(("radar_detected", "foot_friction", "base_mass"), (False, (1,))),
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


def mirror(fields: Iterable[str]) -> tuple[list[int], list[float]]:
    """For these fields side by side: the slot that each slot's image comes from, and its sign."""
    index: list[int] = []
    signs: list[float] = []
    for swapped, sign in map(IMAGES.__getitem__, fields):
        index += [len(signs) + (i + swapped * len(sign) // 2) % len(sign) for i in range(len(sign))]
        signs += map(float, sign)
    return index, signs


ACTOR_SLOTS = slots(ACTOR)
RADAR_SLOTS = slice(ACTOR_SLOTS["radar_position"].start, ACTOR_SLOTS["radar_detected"].stop)
