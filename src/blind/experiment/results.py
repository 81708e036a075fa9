"""`results.csv`, and the tables that commands print."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from blind.analysis.tables import interval_text
from blind.experiment.plan import Plan
from blind.experiment.store import Evaluations


def trial_rows(results: Evaluations, trial_ids: Iterable[str]) -> list[dict[str, Any]]:
    rows = []
    for trial_id in filter(results.has, trial_ids):
        record = results.record(trial_id)
        trial = record["trial"]
        labels = {"evaluation": trial_id, "sim": trial["sim"]["name"], "condition": trial["condition"]}
        protocol = {
            "eval_intensity": trial["intensity"],
            "episodes": trial["episodes"],
            "seconds": trial["task"]["episode"]["length_s"],
        }
        rows.append(labels | protocol | record["summary"])
    return rows


def sweep_table(plan: Plan) -> pd.DataFrame:
    """A row per run and condition. A run with no results has one row, which says why."""
    rows = []
    for request in plan.requests:
        job = request.job
        labels = {"run": job.name, "status": job.run.info().get("status", "missing")}
        labels |= {key: getattr(job.spec, key) for key in ("stage", "blink", "intensity", "seed", "recipe")}
        axes = {key: str(value) for key, value in request.axes.items() if key not in labels}
        rows += [labels | axes | row for row in trial_rows(job.run.evaluations, request.trial_ids) or [{}]]
    table = pd.DataFrame(rows)
    return table.drop_duplicates([column for column in ("run", "evaluation") if column in table])


def printed(rows: pd.DataFrame | list[dict[str, Any]]) -> str:
    """Of `trial_rows` or `sweep_table`."""
    table = pd.DataFrame(rows).dropna(subset="evaluation")
    labels = ["stage", "recipe", "blink", "intensity", "seed", "sim", "eval_intensity", "episodes", "seconds"]
    varying = [label for label in labels if label in table and table[label].nunique() > 1]
    if "run" in table and table.duplicated([*varying, "condition"]).any():
        varying = ["run", *varying]
    shown = table[[*varying, "condition"]].copy()
    for metric, title in (
        ("fall_rate", "falls %"),
        ("fall_rate_10s", "in 10 s"),
        ("return", "return"),
        ("survival_s", "survival s"),
    ):
        if metric in table:
            triples = table[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy()
            shown[title] = [interval_text(metric, *triple) for triple in triples]
    shown["tracking m/s"], shown["distance m"] = table.tracking_error.round(3), table.distance_m.round(1)
    return f"{shown.to_string(index=False)}\n95% intervals over each run's episodes; they do not cover training seeds."
