"""Settings of the task. The values are in `conf/config.yaml`."""

import inspect
import math
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from blind.schema import Count, Fraction, NonNegative, NonNegativeRange, Number, Positive, Range, settings
from blind.sim.config import GRAVITY, JOINTS, LEG_JOINTS, MAX_PROJECTILES, STEP_S, Spheres
from blind.task.blink_kinds import KINDS
from blind.task.rewards import TERMS

Seconds = Annotated[Number, Field(ge=STEP_S, le=3600)]
Frames = Annotated[Count, Field(le=100)]
PerLegJoint = Annotated[tuple[NonNegative, ...], Field(min_length=len(LEG_JOINTS), max_length=len(LEG_JOINTS))]
TRIGGERS = ("background", "impact", "start_s")  # the fields of a Mode that start it


def steps(seconds: float) -> int:
    return round(seconds / STEP_S)


@settings
class Control:
    kp: PerLegJoint
    kd: PerLegJoint
    effort_share: Annotated[Positive, Field(le=10)]
    action_scale: Positive
    action_clip: Positive
    action_lag: Fraction
    action_noise: Fraction

    def __post_init__(self) -> None:
        if max(self.kp) > 10_000 or max(self.kd) > 1000:
            raise ValueError("kp should be at most 10000, and kd at most 1000")


@settings
class Randomisation:
    foot_friction: NonNegativeRange
    ground_friction: Annotated[NonNegative, Field(le=10)]
    added_mass_kg: Range
    push_interval_s: Seconds
    push_speed: Annotated[NonNegative, Field(le=20)]
    push_spin: Annotated[NonNegative, Field(le=20)]

    def __post_init__(self) -> None:
        if self.foot_friction[1] > 10:
            raise ValueError("foot_friction should lie within [0, 10]")
        if self.added_mass_kg[0] < -25 or self.added_mass_kg[1] > 100:
            raise ValueError("added_mass_kg should lie within [-25, 100]: the base weighs 30 kg")


@settings
class Episode:
    length_s: Seconds
    start_height_m: Annotated[Number, Field(ge=0.88, le=10)]  # any lower, and the feet start in the ground
    start_joint_rad: Annotated[NonNegative, Field(le=0.44)]
    fall_height_m: Annotated[NonNegative, Field(le=0.85)]  # the base stands at 0.89 m
    fall_tilt_rad: Positive


@settings
class Commands:
    interval_s: Seconds
    vx: Range
    vy: Range
    heading: Range
    dead_zone: NonNegative
    heading_gain: NonNegative
    max_yaw_rate: NonNegative


@settings
class Gait:
    period_s: Seconds
    double_support: Fraction
    swing_rad: PerLegJoint


@settings
class Scales:
    command_velocity: Positive
    joint_velocity: Positive
    radar_position: Positive
    radar_velocity: Positive
    linear_velocity: Positive
    base_mass: Positive


@settings
class Noise:
    joint_position: NonNegative
    joint_velocity: NonNegative
    angular_velocity: NonNegative
    euler: NonNegative
    radar_position: NonNegative
    radar_velocity: NonNegative


@settings
class Observation:
    actor_frames: Frames
    critic_frames: Frames
    clip: Positive
    radar_range_m: NonNegative
    zero_radar_weights: bool
    scale: Scales
    noise: Noise


def _known_terms(rewards: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    for name, given in rewards.items():
        if name not in TERMS:
            raise ValueError(f"has no term {name!r}; choose from {', '.join(TERMS)}")
        wanted = ["weight", *list(inspect.signature(TERMS[name]).parameters)[1:]]
        if set(given) != set(wanted):
            raise ValueError(f"term {name} takes {', '.join(wanted)}, not {', '.join(given)}")
        if negative := [key for key, value in given.items() if value < 0 and key != "weight"]:
            raise ValueError(f"{name}.{negative[0]} should not be negative")
    if not rewards:
        raise ValueError("needs at least one term")
    return {name: dict(sorted(rewards[name].items())) for name in TERMS if name in rewards}


@settings
class TaskConfig:
    control: Control
    randomisation: Randomisation
    episode: Episode
    commands: Commands
    gait: Gait
    observation: Observation
    contact_force_n: NonNegative
    rewards: Annotated[dict[str, dict[str, Number]], AfterValidator(_known_terms)]


@settings
class Projectiles:
    mass_kg: Annotated[Number, Field(ge=0.01, le=100)]
    radius_m: Annotated[Number, Field(ge=0.02, le=0.5)]
    speed: Annotated[Positive, Field(le=20)]  # any faster, and a sphere can pass through a shin between physics steps
    interval_s: Seconds
    first_s: NonNegativeRange
    distance_m: Annotated[Number, Field(ge=1, le=100)]
    height_m: Range
    aim_m: Annotated[NonNegative, Field(le=0.7)]
    lifetime_s: Seconds
    impact_force_n: NonNegative

    def __post_init__(self) -> None:
        if self.height_m[0] < -0.7 or self.height_m[1] > 100:
            raise ValueError("height_m should lie within [-0.7, 100]: any lower is under the ground")
        if self.spheres.count > MAX_PROJECTILES:
            raise ValueError(f"interval_s is too short: over {MAX_PROJECTILES} projectiles would be in the air at once")

    @property
    def spheres(self) -> Spheres:
        """Enough slots for the longest flight: the steepest launch, from the greatest height."""
        rise = max(0.0, self.aim_m - self.height_m[0])
        upward = self.speed * rise / math.hypot(rise, self.distance_m - math.sqrt(2) * self.aim_m)
        height = 1.2 + max(0.0, self.height_m[1])  # the centre of mass stays under 1.2 m
        flight_s = min(self.lifetime_s, (upward + math.sqrt(upward**2 + 2 * GRAVITY * height)) / GRAVITY)
        count = math.ceil(steps(flight_s) / steps(self.interval_s))
        return Spheres(count=count, mass_kg=self.mass_kg, radius_m=self.radius_m)


@settings
class Mode:
    """One kind of blink, and what starts it."""

    probability: Fraction  # of starting, on each idle step
    duration_steps: Count
    background: bool = False
    impact: bool = False
    start_s: Seconds | None = None  # also start at this time in every episode
    start_spread_s: Annotated[NonNegative, Field(le=3600)] = 0.0  # or at random, up to this much later
    joint: Literal[JOINTS] | None = None  # type: ignore[valid-type]  # always this joint, not a random one
    joints: Annotated[Count, Field(le=len(LEG_JOINTS))] = 1  # how many at once
    steps_per_kn: NonNegative = 0.0  # added to the duration, per kN of the impact's force
    strength: Fraction = 0.0  # the share of its torque that a weakened joint keeps

    def __post_init__(self) -> None:
        if self.joint and self.joints > 1:
            raise ValueError("joint names one joint, so joints should be 1")


def _known_kinds(modes: object) -> object:
    if not isinstance(modes, dict):
        return modes
    if unknown := [name for name in modes if name not in KINDS]:
        raise ValueError(f"has no mode {unknown[0]!r}; choose from {', '.join(KINDS)}")
    return {name: modes[name] for name in KINDS if name in modes}


def _apt(modes: dict[str, Mode]) -> dict[str, Mode]:
    for name, mode in modes.items():
        if not KINDS[name].per_joint and (mode.joint or mode.joints > 1):
            raise ValueError(f"{name} strikes the whole robot, so it has no joint or joints")
        if mode.strength and name != "weakened":
            raise ValueError(f"{name} has no strength; that is for weakened")
    return modes


Modes = Annotated[dict[str, Mode], BeforeValidator(_known_kinds), AfterValidator(_apt)]


@settings
class Hazards:
    """What a stage trains under, or a condition tests under."""

    projectiles: Projectiles | None
    blinks: Modes
