"""A study's tables, and its finding in a sentence."""

from collections import Counter

import numpy as np
import pandas as pd

from blind.analysis import statistics
from blind.analysis.config import FAULTS
from blind.analysis.report.study import Branch, Study
from blind.analysis.statistics import ALPHA, METRICS, PAPER_SECONDS
from blind.analysis.tables import interval_text
from blind.sim.config import JOINTS, REGIONS

TITLES = {"return": "return", "fall_rate": "falls (%)", "survival_s": "survival (s)"}
BEFORE_S = 1.5  # a robot takes about a second to topple
GAIT = {
    "base_height_m": "base height (m)",
    "stride_m": "stride (m)",
    "cadence_hz": "cadence (steps/s)",
    "single_support": "share on one foot",
    "speed_after_hit": "speed after a hit (m/s)",
    "speed_otherwise": "speed otherwise (m/s)",
    "tracking_error": "tracking error (m/s)",
    "distance_m": "distance (m)",
}


def _cell(study: Study, branch: Branch, condition: str, metric: str) -> str:
    return interval_text(metric, *study.estimate(branch, condition, metric))


def _papers(branch: Branch, metric: str) -> str:
    value = branch.papers.get(metric)
    return "" if value is None else f"{value * (100 if metric == 'fall_rate' else 1):g}"


def estimates(study: Study) -> pd.DataFrame:
    """Every figure, as numbers."""
    rows = [
        (branch.label, condition, len(seeds), metric, *study.estimate(branch, condition, metric))
        for branch in study.runs
        for condition in study.conditions
        if (seeds := study.seeds(branch, condition))
        for metric in METRICS
    ]
    return pd.DataFrame(rows, columns=["trained on", "tested on", "seeds", "metric", "value", "low", "high"])


def branches(study: Study, condition: str) -> pd.DataFrame:
    rows = []
    for branch in study.runs:
        seeds = study.seeds(branch, condition).values()
        row = {"trained on": branch.label, "seeds": len(seeds)}
        for metric, title in TITLES.items():
            row |= {
                title: _cell(study, branch, condition, metric),
                f"paper: {title}": _papers(branch, metric),
            }
        if seeds and study.settings["eval.task.episode.length_s"] > PAPER_SECONDS:
            early = statistics.over_seeds("fall_rate", [statistics.fell_early(episodes) for episodes in seeds])
            row["falls in 10 s (%)"] = interval_text("fall_rate", *early)
        rows.append(row)
    table = pd.DataFrame(rows).fillna("")
    return table.loc[:, (table != "").any()]


def ablation(study: Study, condition: str) -> pd.DataFrame:
    """The paper's Table 1. Empty if no intensity but 1 was trained."""
    rows = []
    if any(branch.intensity != 1 for branch in study.runs):
        for branch in (branch for branch in study.runs if branch.intensity != 1 or branch == study.control):
            row = {
                "trained on": branch.blink,
                "intensity": "any" if branch == study.control else f"{branch.intensity:g}",
            }
            for metric in ("fall_rate", "return"):
                row[TITLES[metric]] = _cell(study, branch, condition, metric)
                row[f"paper: {TITLES[metric]}"] = _papers(branch, metric)
            rows.append(row)
    return pd.DataFrame(rows)


def comparisons(study: Study) -> pd.DataFrame:
    """Each branch less the control, on the seeds that both have.

    The branches under one condition and metric are a family of comparisons. The finding rests on one family, named
    in advance, so it does not change when other conditions are evaluated.
    """
    control, pairs = study.control, []
    for branch in (branch for branch in study.runs if control and branch != control):
        for condition in study.conditions:
            ours, theirs = study.seeds(branch, condition), study.seeds(control, condition)  # type: ignore[arg-type]
            if units := [unit for unit in ours if unit in theirs]:
                pairs.append((branch.label, condition, [ours[u] for u in units], [theirs[u] for u in units]))
    rows, family = [], Counter(condition for _, condition, *_ in pairs)
    for metric, column in METRICS.items():
        for label, condition, *both in pairs:
            a, b = ([episodes[column].to_numpy() for episodes in side] for side in both)
            estimate, p = statistics.difference(metric, a, b, ALPHA / family[condition])
            rows.append((label, condition, len(a), metric, *estimate, p))
    table = pd.DataFrame(rows, columns=["trained on", "tested on", "seeds", "metric", "difference", "low", "high", "p"])
    return table.assign(adjusted_p=table.groupby(["metric", "tested on"]).p.transform(statistics.holm) if rows else [])


def comparisons_shown(table: pd.DataFrame) -> pd.DataFrame:
    rows: dict[tuple, dict] = {}
    for branch, condition, seeds, metric, *estimate, _, p in table.itertuples(index=False):
        row = rows.setdefault((branch, condition), {"trained on": branch, "tested on": condition, "seeds": seeds})
        row[f"change in {TITLES[metric]}"] = interval_text(metric, *estimate, sign="+")  # type: ignore[misc]
        row[f"p, {TITLES[metric].split()[0]}"] = f"{p:.3f}" if p >= 0.001 else "<0.001"
    return pd.DataFrame(rows.values())


def finding(study: Study, compared: pd.DataFrame) -> str:
    condition = study.headline
    if condition is None:
        return "These runs have not been evaluated, so there is no finding yet."
    under = f"Tested on {condition}"
    rivals = compared[(compared["tested on"] == condition) & (compared.metric == "fall_rate")]
    if rivals.empty:
        tested = [branch for branch in study.runs if study.seeds(branch, condition)]
        best = min(tested, key=lambda branch: study.estimate(branch, condition, "fall_rate").value)
        value, low, high = 100 * np.array(study.estimate(best, condition, "fall_rate"))
        seeds = len(study.seeds(best, condition))
        sentence = (
            f"{under}, the {best.label} policy fell in {value:.1f}% of episodes "
            f"(95% interval {low:.1f} to {high:.1f}), and there is no pair of branch and control to compare"
        )
    else:
        clear = rivals[rivals.adjusted_p < ALPHA]
        row = (rivals if clear.empty else clear).sort_values("difference").iloc[0]
        seeds = row.seeds
        size = f"{100 * row.difference:+.1f} points (95% interval {100 * row.low:+.1f} to {100 * row.high:+.1f})"
        if clear.empty:
            lowest = f"the lowest, {row['trained on']}, differs by {size}"
            sentence = f"{under}, no branch's fall rate can be told from the control's: {lowest}"
        else:
            way = "less" if row.difference < 0 else "more"
            sentence = f"{under}, the {row['trained on']} branch fell {way} often than the control, a change of {size}"
    if seeds == 1:
        return f"{sentence}; with one seed, the interval covers episodes only, not how training varies."
    parents = {run.config["parent"] for runs in study.runs.values() for run in runs}
    shared = " that share their earlier stages" if None not in parents and len(parents) < seeds else ""
    return f"{sentence}, over {seeds} seeds{shared}."


def before_falls(study: Study, condition: str) -> pd.DataFrame:
    """The share of falls that each event came shortly before. Survivors' last moments give the share by chance."""
    ended = {b.label: pd.concat(seeds.values()) for b in study.main_branches if (seeds := study.seeds(b, condition))}
    groups = {f"{label} ({len(falls)})": falls for label, rows in ended.items() if len(falls := rows[rows.fell > 0])}
    if not groups:
        return pd.DataFrame()
    survivors = pd.concat([rows[rows.fell == 0] for rows in ended.values()])
    hazards = study.trials[condition]["hazards"]
    shares: dict[str, dict[str, float]] = {}
    for label, rows in (groups | ({f"no fall ({len(survivors)})": survivors} if len(survivors) else {})).items():
        shares[label] = {}
        for event in (*(["hit"] if hazards["projectiles"] else []), *hazards["blinks"]):
            recent, name = rows[f"since_{event}_s"] <= BEFORE_S, event if event == "hit" else f"{event} blink"
            shares[label][f"any {name}"] = 100 * recent.mean()
            if f"last_{event}" in rows:
                struck = rows[f"last_{event}"][recent].value_counts()
                for part in REGIONS if event == "hit" else JOINTS:
                    count = sum(n for parts, n in struck.items() if part in parts)
                    shares[label][f"{event}: {part.replace('_', ' ')}"] = 100 * count / len(rows)
    return pd.DataFrame(shares).round(1).rename_axis("event")


def gait(study: Study, conditions: list[str]) -> pd.DataFrame:
    rows = []
    for condition in conditions:
        for branch in (branch for branch in study.runs if study.seeds(branch, condition)):
            row = {"tested on": condition, "trained on": branch.label}
            for column, title in GAIT.items():
                # A measure is undefined in some episodes, such as stride in one with no step.
                seeds = pd.DataFrame(np.column_stack(study.values(branch, condition, column))).dropna(axis=1, how="all")
                if not seeds.empty:
                    if seeds.shape[1] > 1:
                        mean, _, high = statistics.across_seeds(seeds.fillna(seeds.mean()).T)[0]
                    else:
                        mean, _, high = statistics.t_interval(seeds.iloc[:, 0].dropna())
                    row[title] = f"{mean:.3f}" + (f" \N{PLUS-MINUS SIGN} {high - mean:.3f}" if high >= mean else "")
            rows.append(row)
    return (
        pd.DataFrame(rows)
        .reindex(columns=["tested on", "trained on", *GAIT.values()])
        .dropna(axis=1, how="all")
        .fillna("")
    )


def fault_conditions(study: Study) -> dict[str, tuple[str, str]]:
    """The fault and joint of each such condition."""
    split = {label: tuple(trial["condition"].split("_", 1)) for label, trial in study.trials.items()}
    return {label: parts for label, parts in split.items() if parts[0] in FAULTS and parts[-1] in JOINTS}  # type: ignore[misc]


def speed_conditions(study: Study) -> dict[str, float]:
    ladder = {label: trial for label, trial in study.trials.items() if trial["condition"].startswith("speed_")}
    return dict(
        sorted(
            ((label, trial["hazards"]["projectiles"]["speed"]) for label, trial in ladder.items()),
            key=lambda pair: pair[1],
        )
    )


def faults(study: Study) -> pd.DataFrame:
    rows = []
    conditions = fault_conditions(study)
    for branch in study.runs:
        for joint in JOINTS:
            cells = {
                label.replace(f"_{joint}", ""): _cell(study, branch, label, "fall_rate")
                for label, parts in conditions.items()
                if parts[1] == joint
            }
            if any(cells.values()):
                rows.append({"trained on": branch.label, "joint": joint.replace("_", " ")} | cells)
    return pd.DataFrame(rows).fillna("")
