"""Short hashes of source code and of settings."""

import functools
import hashlib
from pathlib import Path

import pydantic_core

PACKAGE = Path(__file__).parent


@functools.cache
def source_hash(*places: Path) -> str:
    """Of these Python and MJCF files and those under these folders, wherever installed and whatever their line ends."""
    paths = [path for place in places for path in (place, *sorted(place.rglob("*"))) if path.suffix in (".py", ".xml")]
    return value_hash([(path.relative_to(PACKAGE).as_posix(), path.read_text("utf-8")) for path in paths])


def value_hash(value: object) -> str:
    """Of dataclasses and plain data. The order of a dict counts."""
    return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()[:10]
