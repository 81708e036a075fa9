"""A run's directory. Every file is replaced whole or not at all, and none holds a path, so a root can be moved."""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from filelock import BaseFileLock, FileLock

from blind import files
from blind.analysis.config import Trial
from blind.errors import BlindError
from blind.experiment.identity import RunSpec, plain
from blind.experiment.settings import validate
from blind.fingerprint import PACKAGE
from blind.learning import checkpoint

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
PRETRAINED = PACKAGE / "pretrained" / "checkpoint.pt"  # what commands use when given no run


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise BlindError(f"{path} is damaged: {error}") from None


@dataclass(frozen=True)
class Evaluations:
    """`episodes.csv`, and in `evaluations/` each trial's settings and summary. The latter marks a trial as done."""

    folder: Path

    @property
    def csv(self) -> Path:
        return self.folder / "episodes.csv"

    def _record(self, trial_id: str) -> Path:
        return self.folder / "evaluations" / f"{trial_id}.json"

    def has(self, trial_id: str) -> bool:
        return self._record(trial_id).exists() and self.csv.exists()

    def record(self, trial_id: str) -> dict[str, Any]:
        return read_json(self._record(trial_id))

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("evaluations/[!.]*.json") if self.csv.exists())

    def claim(self, policy: str) -> None:
        """A trial's name says nothing of the policy, so a folder holds the results of one policy alone."""
        owner = self.folder / "evaluations" / "policy.txt"
        if not owner.exists():
            owner.parent.mkdir(parents=True, exist_ok=True)
            files.write(owner, policy)
        elif (other := owner.read_text()) != policy:
            raise BlindError(f"{self.folder} holds the results of {other}, not {policy}; choose another out=")

    def set_aside(self) -> None:
        """For a run whose checkpoint was deleted: rounding may give the one trained in its place other weights."""
        if self.csv.exists():
            aside = Path(tempfile.mkdtemp(prefix="superseded-", dir=self.folder))
            for path in (self.csv, self.folder / "evaluations"):
                path.rename(aside / path.name)

    def add(self, trial: Trial, episodes: pd.DataFrame, summary: dict[str, float]) -> None:
        import pandas as pd

        with FileLock(self.folder / ".episodes.lock"):
            if self.has(trial.id):
                return
            files.tidy(self.csv, self._record(trial.id))
            table = episodes.round(5).astype(object)
            if self.csv.exists():
                earlier = pd.read_csv(self.csv, dtype=str, keep_default_na=False)  # as text, to write it back as it was
                table = pd.concat([earlier[earlier.evaluation != trial.id], table])
            else:
                for stale in self.folder.glob("evaluations/*.json"):
                    stale.unlink()
            files.write(self.csv, table.to_csv(index=False))
            files.write(self._record(trial.id), json.dumps({"summary": summary, "trial": plain(trial)}, indent=1))


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    @property
    def metrics(self) -> Path:
        return self.folder / "metrics.csv"

    @property
    def log(self) -> Path:
        return self.folder / "run.log"

    @property
    def evaluations(self) -> Evaluations:
        return Evaluations(self.folder)

    def lock(self) -> BaseFileLock:
        """Held by whoever writes the run. The system releases it when that process dies, however it dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def info(self) -> dict[str, Any]:
        """`run.json`; empty if the run has not started."""
        path = self.folder / "run.json"
        info = read_json(path) if path.exists() else {}
        if info.get("format", FORMAT) > FORMAT:
            raise BlindError(f"{path} has format {info['format']}, from a newer BLIND; this one reads up to {FORMAT}")
        return info

    def config(self) -> dict[str, Any]:
        return yaml.load((self.folder / "config.yaml").read_bytes(), yaml.CSafeLoader)

    def update(self, **changes: Any) -> None:
        files.write(self.folder / "run.json", json.dumps(self.info() | changes, indent=1) + "\n")

    def create(self, spec: RunSpec) -> None:
        """Needs the lock."""
        files.tidy(self.checkpoint, self.metrics, self.folder / "run.json", self.folder / "config.yaml")
        if not self.info():
            files.write(self.folder / "config.yaml", yaml.dump(plain(spec), Dumper=yaml.CSafeDumper, sort_keys=False))
            labels = {key: getattr(spec, key) for key in ("stage", "blink", "intensity", "recipe", "seed", "parent")}
            progress = {"iteration": 0, "iterations": spec.schedule.iterations, "steps_per_second": None}
            self.update(format=FORMAT, status="running", **labels, **progress)


@dataclass(frozen=True)
class Source:
    """A checkpoint that the user named, by its own path or its run's."""

    path: Path
    name: str  # the run's, with @iteration if training had not finished
    spec: RunSpec

    @classmethod
    def open(cls, key: str, given: str) -> Source:
        path = Path(given).expanduser().resolve()
        file = Run(path).checkpoint if path.is_dir() else path
        try:
            if not file.is_file():
                raise BlindError(
                    "no checkpoint.pt in that directory" if path.is_dir() else "no such run directory or file"
                )
            header = checkpoint.read_header(file)
            return cls(file, cls.name_in(header), validate(RunSpec, header["spec"]))
        except BlindError as error:
            raise BlindError(f"{key}={given}: {error}") from None

    @staticmethod
    def name_in(header: dict[str, Any]) -> str:
        finished = header["iteration"] == header["spec"]["schedule"]["iterations"]
        return header["run"] if finished else f"{header['run']}@{header['iteration']}"

    @property
    def finished(self) -> bool:
        return "@" not in self.name


def load_weights(path: Path, name: str) -> dict[str, Any]:
    """The state in a checkpoint, which must still be the one that was planned for."""
    header, state = checkpoint.load(path)
    if Source.name_in(header) != name:
        raise BlindError(f"{path} now holds {Source.name_in(header)}, not {name}")
    return state
