"""Makes README.md and falls.png from whatever data/ holds."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import PARTS

from blind.analysis import statistics
from blind.analysis.report import figures, paper
from blind.analysis.report.findings import GAIT
from blind.analysis.tables import interval_text, to_markdown

CONTROL = "none"
INTRODUCTION = """# Results

`make results` writes this page from `data/`. [The manual](../docs/results.md) says what it means, and how it was made.

Falls are in percent of episodes, with 95% intervals; with one seed an interval covers episodes only. Other measures are
means over episodes, and with several seeds \N{PLUS-MINUS SIGN} gives a 95% t interval over the seeds.
"""


def load(folder: Path) -> pd.DataFrame:
    """With `fell` as a flag for each episode."""
    files = [(part, path) for part in PARTS for path in sorted(folder.glob(f"{part}-seed*.csv"))]
    data = pd.concat([pd.read_csv(path, dtype={"fell": str}).assign(part=part) for part, path in files])
    bits = [np.unpackbits(np.frombuffer(bytes.fromhex(text[2:]), np.uint8)) for text in data.fell]
    data["fell"] = [flags[:count] for flags, count in zip(bits, data.episodes, strict=True)]
    return data.reset_index(drop=True)


def fall_rate(rows: pd.DataFrame) -> statistics.Estimate:
    return statistics.over_seeds("fall_rate", list(rows.fell))


def cell(rows: pd.DataFrame, measure: str) -> str:
    if rows.empty:
        return ""
    if measure == "falls":
        return interval_text("fall_rate", *fall_rate(rows))
    mean, _, high = statistics.t_interval(rows[measure])
    digits = 1 if measure in ("return", "survival_s") else 3
    return f"{mean:.{digits}f}" + (f" \N{PLUS-MINUS SIGN} {high - mean:.{digits}f}" if len(rows) > 1 else "")


def table(data: pd.DataFrame, columns: dict[str, tuple[str, str]]) -> pd.DataFrame:
    """A row for each policy. A column is a title, and its condition and measure."""
    found = pd.DataFrame(
        {"trained on": policy, "seeds": rows.seed.nunique()}
        | {title: cell(rows[rows.condition == tested], measure) for title, (tested, measure) in columns.items()}
        for policy, rows in data.groupby("policy", sort=False)
    )
    return found.loc[:, (found != "").any()]


def falls(data: pd.DataFrame) -> pd.DataFrame:
    return table(data, {condition: (condition, "falls") for condition in data.condition.unique()})


def measures(data: pd.DataFrame, conditions: tuple[str, ...], *names: str) -> pd.DataFrame:
    return table(data, {f"{c}: {GAIT.get(name, name)}": (c, name) for c in conditions for name in names})


def changes(data: pd.DataFrame) -> pd.DataFrame:
    """Paired by seed. The intervals hold for all the branches of a condition at once."""
    cells: dict[str, dict[str, str]] = {}
    for condition, rows in data.groupby("condition", sort=False):
        fell = rows.pivot(index="seed", columns="policy", values="fell")
        rivals = [policy for policy in rows.policy.unique() if policy != CONTROL]
        for policy in rivals:
            alpha = statistics.ALPHA / len(rivals)
            change, _ = statistics.difference("fall_rate", list(fell[policy]), list(fell[CONTROL]), alpha)
            cells.setdefault(policy, {"trained on": policy})[condition] = interval_text("fall_rate", *change, sign="+")
    return pd.DataFrame(cells.values())


def beside_paper(data: pd.DataFrame) -> pd.DataFrame:
    ours = measures(data, ("projectiles", "combined"), "falls", "return")
    reported = {name if x == 1 else f"{name} at {x:g}x": found for (name, x), found in paper.RESULTS.items()}
    for title, metric, factor in (("paper: falls", "fall_rate", 100), ("paper: return", "return", 1)):
        values = (reported.get(policy, {}).get(metric) for policy in ours.get("trained on", ()))
        ours[title] = ["" if value is None else f"{factor * value:g}" for value in values]
    return ours


def sections(data: pd.DataFrame) -> dict[str, pd.DataFrame]:
    def of(*parts: str, sim: str = "native") -> pd.DataFrame:
        return data[data.part.isin(parts) & (data.sim == sim)]

    recorded = data.groupby("part").seed.nunique()
    both, judged = ("branches", "robust"), (("combined", "calm"), "falls", "tracking_error", "return")
    return {
        "Seeds recorded": pd.DataFrame(
            {"part": name, "recorded": recorded.get(name, 0), "planned": len(part.seeds)}
            for name, part in PARTS.items()
        ),
        "In MuJoCo": measures(of(*both, sim="mujoco"), *judged),
        "Falls, by test condition": falls(of(*both)),
        "Change in falls from the control, in points": changes(of("branches")),
        "Branches, beside the paper": beside_paper(of("branches")),
        "Gait, under projectiles": table(of(*both), {title: ("projectiles", name) for name, title in GAIT.items()}),
        "Trained on causal blinks: falls": falls(of("causal")),
        "Trained on causal blinks: change in falls from the control, in points": changes(of("causal")),
        "Trained on causal blinks: in MuJoCo": measures(of("causal", sim="mujoco"), *judged),
        "Ablation, beside the paper": beside_paper(of("ablation")),
        "Ablation: change in falls from the control, in points": changes(of("ablation")),
        "Ablation: gait, under projectiles": table(
            of("ablation"), {title: ("projectiles", name) for name, title in GAIT.items()}
        ),
        "At the paper's scale: falls, by test condition": falls(of("full-scale")),
        "At the paper's scale: in MuJoCo": measures(of("full-scale", sim="mujoco"), *judged),
        "The robust recipe, less one ingredient": measures(of("ingredients"), *judged),
    }


def figure(data: pd.DataFrame) -> Figure:
    data = data[data.part.isin(("branches", "robust"))]
    policies = list(data.policy.unique())
    drawing = Figure((figures.WIDTH, 1.2 + 0.3 * len(policies)), layout="constrained")
    tests = (("projectiles", "native"), ("combined", "native"), ("combined", "mujoco"))
    panels = drawing.subplots(1, len(tests), sharex=True, sharey=True)
    for axes, (condition, sim) in zip(panels, tests, strict=True):
        for policy, rows in data[(data.condition == condition) & (data.sim == sim)].groupby("policy"):
            value, low, high = 100 * np.array(fall_rate(rows))
            colour = figures.COLOURS.get(policy, figures.OTHER_COLOURS[policy == "robust"])
            axes.plot([low, high, value], [policies.index(policy)] * 3, color=colour, marker="o", markevery=[2])
        axes.set(title=f"tested on {condition}, in {sim.replace('mujoco', 'MuJoCo')}", xlabel="falls (%)")
        axes.grid(axis="x", alpha=0.25)
    labels = [f"{policy} (seeds: {data[data.policy == policy].seed.nunique()})" for policy in policies]
    panels[0].set_yticks(range(len(policies)), labels)
    panels[0].set(xlim=0, ylim=(len(policies) - 0.5, -0.5))
    return drawing


def page(data: pd.DataFrame) -> str:
    tables = [f"## {title}\n\n{to_markdown(found)}" for title, found in sections(data).items() if len(found)]
    return "\n".join([INTRODUCTION, "![Fall rates, with 95% intervals](falls.png)\n", *tables])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent, help="that holds data/")
    folder = parser.parse_args().folder
    data = load(folder / "data")
    (folder / "README.md").write_text(page(data), encoding="utf-8")
    with figures.style():
        figure(data).savefig(folder / "falls.png", dpi=120)


if __name__ == "__main__":
    main()
