"""What a run is: everything that decides its weights, and the name that follows from it."""

import dataclasses
import re
from typing import Any, Literal

from blind.experiment.settings import adapter
from blind.fingerprint import PACKAGE, source_hash, value_hash
from blind.learning.config import PpoConfig, Schedule
from blind.schema import settings
from blind.sim.config import SimConfig
from blind.task.config import Hazards, TaskConfig


def training_code() -> str:
    return source_hash(PACKAGE / "sim", PACKAGE / "task", PACKAGE / "learning")


def evaluation_code() -> str:
    measuring = (PACKAGE / "analysis" / name for name in ("evaluation.py", "measures.py"))
    return source_hash(PACKAGE / "sim", PACKAGE / "task", *measuring)


def _label(name: str) -> str:
    return f"-{re.sub(r'[^A-Za-z0-9_]+', '_', name)[:60]}"


@settings
class RunSpec:
    """The device and thread count are left out on purpose: they change rounding, not the experiment."""

    stage: Literal[1, 2, 3]
    blink: str
    intensity: float
    recipe: str = "paper"
    seed: int
    parent: str | None  # a run's name, with @iteration if it was unfinished
    lineage: str | None  # the parent's design
    code: str
    num_envs: int
    sim: SimConfig
    schedule: Schedule
    hazards: Hazards
    task: TaskConfig
    ppo: PpoConfig

    @property
    def name(self) -> str:
        branch = _label(self.blink) if self.stage == 3 else ""
        intensity = f"-x{self.intensity:g}" if self.intensity != 1 else ""
        recipe = _label(self.recipe) if self.recipe != "paper" else ""
        return f"stage{self.stage}{branch}{intensity}{recipe}-seed{self.seed}-{value_hash(self)}"

    @property
    def design(self) -> str:
        """The same for runs that differ in their seed alone, ancestors included."""
        ignored = ("seed", "parent")
        return value_hash(
            [getattr(self, field.name) for field in dataclasses.fields(self) if field.name not in ignored]
        )


def plain(value: Any) -> dict[str, Any]:
    """A settings dataclass as JSON's types."""
    return adapter(type(value)).dump_python(value, mode="json")
