"""`blind-report`: reading runs for the report."""

from pathlib import Path

import pandas as pd
import yaml

from blind.analysis.report.page import write_page
from blind.analysis.report.study import CURVES, RunData
from blind.errors import BlindError
from blind.experiment import progress
from blind.experiment.reuse import read_request
from blind.experiment.settings import Text
from blind.experiment.store import Run
from blind.schema import settings


@settings
class ReportRequest:
    root: Text = "multirun"
    out: Text | None = None


def read_run(run: Run, only: set[str] | None = None) -> RunData:
    """A run that cannot be read is shown as such; it does not stop the report. `only` picks trials."""
    name = run.folder.name
    try:
        info = run.info()
        if not info:
            return RunData(name, "missing", "not started")
        status = {"running": "unfinished"}.get(info["status"], info["status"])
        note = info.get("error") or f"{info['iteration']} of {info['iterations']} iterations"
        data = RunData(name, status, note, run.config())
        if info["iteration"] == info["iterations"]:
            data.curves = pd.read_csv(run.metrics, usecols=["episodes", *CURVES])
            ids = [trial_id for trial_id in run.evaluations.ids() if only is None or trial_id in only]
            data.trials = {trial_id: run.evaluations.record(trial_id)["trial"] for trial_id in ids}
        if data.trials:
            labels = dict.fromkeys(("evaluation", "sim", "condition"), "category")
            episodes = pd.read_csv(run.evaluations.csv, dtype=labels, low_memory=False)
            data.episodes = {
                key: rows for key, rows in episodes.groupby("evaluation", observed=True) if key in data.trials
            }
            for trial_id, trial in data.trials.items():
                if len(data.episodes.get(trial_id, ())) != trial["episodes"]:
                    raise BlindError(
                        f"episodes.csv lacks episodes of {trial['condition']}; delete it and evaluate again"
                    )
        return data
    except (BlindError, OSError, ValueError, KeyError, yaml.YAMLError) as error:
        return RunData(name, "unreadable", str(error).replace(f"{run.folder}/", ""))


def write_report(runs: list[Run], out: Path, title: str, only: set[str] | None = None) -> str:
    """Returns the finding."""
    out.mkdir(parents=True, exist_ok=True)
    return write_page([read_run(run, only) for run in runs], out, title)


def report(arguments: list[str]) -> None:
    request, _ = read_request(ReportRequest, arguments)
    root = Path(request.root).expanduser().resolve()
    names = {path.name for path in root.glob("runs/*") if path.is_dir()}
    for planned in root.glob("sweeps/*/results.csv"):
        names |= set(pd.read_csv(planned).get("run", ()))
    if not names:
        raise BlindError(f"root={request.root}: has no runs/ in it; give the root that blind-run was given")
    out = Path(request.out).expanduser() if request.out else root / "report"
    finding = write_report([Run(root / "runs" / name) for name in sorted(names)], out, root.name)
    progress.say(f"{finding}\nReport: {out / 'report.html'}")
