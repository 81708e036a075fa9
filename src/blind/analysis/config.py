"""Settings of an evaluation. The values are in `conf/config.yaml` and `conf/eval/`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from blind.fingerprint import value_hash
from blind.schema import Count, NonNegative, Positive, Seed, settings
from blind.sim.config import SimConfig
from blind.task.config import Hazards, Seconds, TaskConfig

# Faults that last the rest of the episode, and the kind of blink that each one is.
FAULTS = {"locked": "locked", "weakened": "weakened", "unpowered": "actuator"}


@settings
class EvalConfig:
    conditions: Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
    episodes: Count
    seconds: Seconds
    intensity: NonNegative
    seed: Seed
    fault_start_s: Seconds
    speeds: Annotated[tuple[Positive, ...], Field(min_length=1)]


@settings
class Trial:
    """One condition's episodes: all that decides them but the policy. Equal trials are the same seeded episodes."""

    condition: str
    intensity: float  # of the condition's background blinks; 1 if it has none
    episodes: Count
    seed: Seed
    sim: SimConfig
    task: TaskConfig
    hazards: Hazards
    code: str

    @property
    def id(self) -> str:
        return value_hash(self)
