"""Writing files so that a crash or a full disk leaves the old one whole."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which then takes the place of `path` in one step."""
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def tidy(*paths: Path) -> None:
    """Remove what killed writers of these files left half done. Only for whoever holds the files' lock."""
    for path in paths:
        for partial in path.parent.glob(f".{path.stem}.*.partial{path.suffix}"):
            partial.unlink()
