"""The schema of `conf/config.yaml`, and its errors as one line each."""

import dataclasses
import difflib
import functools
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from blind.analysis.config import EvalConfig
from blind.errors import BlindError
from blind.learning.config import PpoConfig, Schedule
from blind.schema import Count, NonNegative, Seed, settings
from blind.sim.config import SimConfig
from blind.task.config import Modes, Projectiles, TaskConfig

T = TypeVar("T")


def _device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", value):
        raise ValueError("should be auto, cpu, cuda or cuda:N")
    return value


def _folder_name(value: str) -> str:
    if value.startswith(".") or re.search(r"[/\\%\x00-\x1f]", value) or not 0 < len(value.encode()) <= 200:
        raise ValueError("should be a folder's name: up to 200 bytes, with no slash, % or leading dot")
    return value


Text = Annotated[str, Field(min_length=1)]
Device = Annotated[str, AfterValidator(_device)]
Threads = Annotated[Count, Field(le=1024)] | Literal["auto"]


@settings
class Stage(Schedule):
    projectiles: bool

    @property
    def schedule(self) -> Schedule:
        return Schedule(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Schedule)})


@settings
class InProcess:
    name: Literal["none"]


@settings
class Local:
    name: Literal["local"]
    jobs: Threads


@settings
class Slurm:
    name: Literal["slurm"]
    partition: Text | None
    account: Text | None
    gpus: Annotated[int, Field(ge=0, le=1)]  # a job uses one at most
    cpus: Annotated[Count, Field(le=1024)]
    memory_gb: Count
    time_min: Count


@settings
class Wandb:
    mode: Literal["offline", "online", "disabled"]
    project: Text


@settings
class Settings:
    stage: Stage
    blink: Modes
    stage2_blink: str
    intensity: NonNegative
    seed: Seed
    num_envs: Count
    parent: Text | None
    sim: SimConfig
    projectiles: Projectiles
    task: TaskConfig
    ppo: PpoConfig
    eval: EvalConfig
    root: Text
    device: Device
    threads: Threads
    save_interval_s: NonNegative
    dry_run: bool
    sweep_name: Annotated[str, AfterValidator(_folder_name)] | None
    cluster: Annotated[InProcess | Local | Slurm, Field(discriminator="name")]
    wandb: Wandb

    def __post_init__(self) -> None:
        if self.ppo.minibatches > self.num_envs * self.ppo.steps_per_iteration:
            raise ValueError("ppo.minibatches should be at most num_envs x ppo.steps_per_iteration")


def choices(wrong: object, valid: Iterable[str]) -> str:
    valid = list(valid)
    close = difflib.get_close_matches(str(wrong), valid, 1)
    return (f"did you mean {close[0]}? " if close else "") + f"choose from {', '.join(valid)}"


adapter: Callable[[Any], TypeAdapter] = functools.cache(TypeAdapter)


def validate(schema: type[T], data: Any, prefix: str = "", also: Iterable[str] = ()) -> T:
    """`also` names top-level keys that are valid without being in the schema."""
    try:
        return adapter(schema).validate_python(data)
    except ValidationError as invalid:
        errors = invalid.errors()
    # A mistyped key is the cause of any other error that comes with it.
    error = next((e for e in errors if e["type"] == "unexpected_keyword_argument"), errors[0])
    path, parent, node = [prefix] if prefix else [], data, data
    for part in error["loc"]:  # which also names the branches of unions
        if isinstance(node, dict) and (part in node or (error["type"] == "missing" and part == error["loc"][-1])):
            path, parent, node = [*path, str(part)], node, node.get(part)
    key, message = ".".join(path), error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if error["type"] == "unexpected_keyword_argument":
        unknown = {e["loc"][-1] for e in errors if e["type"] == error["type"]}
        valid = [*(str(name) for name in parent if name not in unknown), *(also if parent is data else ())]
        raise BlindError(f"unknown key {key}: {choices(path[-1], valid)}")
    if error["type"] == "missing":
        raise BlindError(f"{key} is missing" if node is None else f"{key}={node}: has too few values")
    if error["type"] == "dataclass_type":
        message = f"is a section; set its keys, as in {key}.KEY=VALUE"
    message = message[0].lower() + message[1:]
    raise BlindError(f"{key}: {message}".removeprefix(": ") if isinstance(node, dict) else f"{key}={node}: {message}")
