"""Hydra's `key=value` arguments, parsed once and applied to plain dicts."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from blind.errors import BlindError

MAX_JOBS = 20_000
DELETE = object()
# Paths and names are taken as typed: Hydra's grammar refuses accents, brackets and `=` in them.
TEXT_KEYS = {"root", "parent", "run", "versus", "out", "video", "sweep_name", "sim.python", "wandb.project"}
LIST_KEYS = {"parent", "run"}


@dataclass(frozen=True)
class Axis:
    """One argument. It is an axis of a sweep if it has several values."""

    key: str
    values: tuple[Any, ...]


def _text(key: str, value: str) -> tuple[str | None, ...]:
    if quoted := re.fullmatch(r"""(['"])((?:(?!\1).)*)\1""", value):
        return (quoted[2],)
    if key in LIST_KEYS and "," in value and not Path(value).exists():
        return tuple(one for part in value.split(",") for one in _text(key, part))
    return (None if value == "null" else value,)


def parse(argument: str, options: Callable[[str], list[str]] = lambda _: []) -> Axis:
    """`options` lists a config group's files, for `glob`."""
    key, equals, value = argument.partition("=")
    name = key.lstrip("+~")
    if key.startswith("~"):
        return Axis(name, (DELETE,))
    if not equals or not name:
        raise BlindError(f"{argument!r} should be key=value")
    if name in TEXT_KEYS and "${" not in value:
        if os.path.expanduser(value).startswith("~") and name != "sweep_name":  # noqa: PTH111 - Path's would raise
            raise BlindError(f"{argument}: there is no such user")
        return Axis(name, _text(name, value))
    try:
        override: Override = OverridesParser.create().parse_overrides([argument])[0]
        if not override.is_sweep_override():
            return Axis(name, (override.value(),))
        if isinstance(pattern := override.value(), Glob):
            values = tuple(pattern.filter(options(name)))
        else:
            values = tuple(map(Override._convert_value, islice(override.sweep_iterator(), MAX_JOBS + 1)))
    except (HydraException, ValueError) as error:
        raise BlindError(f"cannot read {argument}: {str(error).splitlines()[0]}") from None
    if not values:
        raise BlindError(f"{argument} has no values")
    return Axis(name, values)


def assigned(data: Any, key: str, value: Any, done: str = "") -> Any:
    """A copy of `data` with the dotted key set. Other branches are shared. The schema refuses unknown keys later."""
    if not key:
        if isinstance(data, dict) and isinstance(value, dict):
            return data | {name: assigned(data.get(name), "", inner) for name, inner in value.items()}
        return value
    first, _, rest = key.partition(".")
    if isinstance(data, list) and first.isdigit() and int(first) < len(data) and value is not DELETE:
        return [
            assigned(item, rest, value, f"{done}{first}.") if i == int(first) else item for i, item in enumerate(data)
        ]
    if not isinstance(data, dict) or (value is DELETE and first not in data):
        raise BlindError(f"unknown key {done}{key}")
    if value is DELETE and not rest:
        return {name: inner for name, inner in data.items() if name != first}
    return data | {first: assigned(data.get(first, {}), rest, value, f"{done}{first}.")}
