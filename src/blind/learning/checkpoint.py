"""Checkpoints: a `torch.save` archive with one more member, a JSON header, that can be checked without torch."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

from blind import files
from blind.errors import BlindError

FORMAT = 1
HEADER = "archive/blind.json"


def save(path: Path, header: dict[str, Any], state: dict[str, Any]) -> None:
    import torch

    buffer = io.BytesIO()  # torch reports a full disk as an opaque RuntimeError, so it does not do the writing
    torch.save(state, buffer)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps({"format": FORMAT, **header}))
    files.write(path, buffer.getvalue())


def _header(path: Path, content: bytes) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
            header = json.loads(archive.read(HEADER))
    except (zipfile.BadZipFile, EOFError):
        raise BlindError(f"{path} is truncated, damaged or not a checkpoint") from None
    except KeyError:
        raise BlindError(f"{path} was not written by BLIND") from None
    if header["format"] > FORMAT:
        raise BlindError(f"{path} has format {header['format']}, from a newer BLIND; this one reads up to {FORMAT}")
    return header


def read_header(path: Path) -> dict[str, Any]:
    """Also checks every byte against its checksum, which `torch.load` does not."""
    return _header(path, path.read_bytes())


def load(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and the state, on the CPU."""
    import torch

    content = path.read_bytes()  # once, in case a running job replaces the file
    return _header(path, content), torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
