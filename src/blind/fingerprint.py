"""Short hashes of source code and of settings."""

import functools
import hashlib
from pathlib import Path

import pydantic_core

PACKAGE = Path(__file__).parent


@functools.cache
def source_hash(*folders: Path) -> str:
    """Of the Python and MJCF files under the folders, wherever they are installed and whatever their line ends."""
    files = [(folder, path) for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".xml")]
    return value_hash([(path.relative_to(folder).as_posix(), path.read_text("utf-8")) for folder, path in files])


def value_hash(value: object) -> str:
    """Of dataclasses and plain data. The order of a dict counts."""
    return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()[:10]
