"""Makes README.md and falls.png from whatever data/ holds."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import PAPERS_BEST, PARTS

from blind.analysis import statistics
from blind.analysis.report import figures, paper
from blind.analysis.report.findings import GAIT
from blind.analysis.tables import interval_text, to_markdown

CONTROL = "none"
INTRODUCTION = """# Results

`make results` writes this page from `data/`. [The manual](../docs/results.md) says what it means, and how it was made.

Falls are in percent of episodes, with 95% intervals; with one seed an interval covers episodes only. Other measures are
means over episodes, and with several seeds \N{PLUS-MINUS SIGN} gives a 95% t interval over the seeds. A change is
paired by seed. The intervals of changes in falls from the control hold for all the rows of a column at once.
"""
Columns = dict[str, tuple[str, str]]  # each title's condition and measure
WALK: Columns = {title: ("projectiles", name) for name, title in GAIT.items()}


def load(folder: Path) -> pd.DataFrame:
    """With `fell` as a flag for each episode, and in the order of PARTS, whatever order it was recorded in."""
    files = [(part, path) for part in PARTS for path in sorted(folder.glob(f"{part}-seed*.csv"))]
    data = pd.concat([pd.read_csv(path, dtype={"fell": str}).assign(part=part) for part, path in files])
    bits = [np.unpackbits(np.frombuffer(bytes.fromhex(text[2:]), np.uint8)) for text in data.fell]
    data["fell"] = [flags[:count] for flags, count in zip(bits, data.episodes, strict=True)]
    planned = [(name, policy) for name, part in PARTS.items() for policy in part.policies]
    data["rank"] = [planned.index(key) for key in zip(data.part, data.policy, strict=True)]
    return data.sort_values(["rank", "seed"]).reset_index(drop=True)


def fall_rate(rows: pd.DataFrame) -> statistics.Estimate:
    return statistics.over_seeds("fall_rate", list(rows.fell))


def mean_text(values: pd.Series, sign: str = "") -> str:
    """Of one value for each seed."""
    mean, _, high = statistics.t_interval(values)
    digits = 1 if values.name in ("return", "survival_s") else 3
    return f"{mean:{sign}z.{digits}f}" + (f" \N{PLUS-MINUS SIGN} {high - mean:.{digits}f}" if len(values) > 1 else "")


def cell(rows: pd.DataFrame, measure: str) -> str:
    if rows.empty:
        return ""
    if measure in ("falls", "shares"):  # a share of falls varies no more than a flag does, so its interval holds
        return interval_text("fall_rate", *fall_rate(rows))
    return mean_text(rows[measure])


def change(rows: pd.DataFrame, others: pd.DataFrame, measure: str, alpha: float) -> str:
    """On the seeds that both have."""
    ours, theirs = rows.set_index("seed").align(others.set_index("seed"), join="inner", axis=0)
    if ours.empty:
        return ""
    if measure not in ("falls", "shares"):
        return mean_text(ours[measure] - theirs[measure], "+")
    metric = "fall_rate" if measure == "falls" else "share"
    found, _ = statistics.difference(metric, list(ours.fell), list(theirs.fell), alpha)
    return interval_text("fall_rate", *found, sign="+")


def table(data: pd.DataFrame, columns: Columns, less: str | None = None) -> pd.DataFrame:
    """A row for each policy: its own figures, or their change from those of the policy `less`."""
    baseline, data = data[data.policy == less], data[data.policy != less]
    lines = []
    for policy, rows in data.groupby("policy", sort=False):
        seeds = set(rows.seed) & set(baseline.seed) if less else set(rows.seed)
        line = {"trained on": policy, "seeds": len(seeds)}
        for title, (tested, measure) in columns.items():
            own, others = rows[rows.condition == tested], baseline[baseline.condition == tested]
            alpha = statistics.ALPHA / data.policy.nunique()
            line[title] = change(own, others, measure, alpha) if less else cell(own, measure)
        lines.append(line)
    found = pd.DataFrame(lines)
    return found.loc[:, (found != "").any()]


def falls(data: pd.DataFrame, less: str | None = None, measure: str = "falls") -> pd.DataFrame:
    return table(data, {condition: (condition, measure) for condition in data.condition.unique()}, less)


def measures(conditions: tuple[str, ...], *names: str) -> Columns:
    return {f"{c}: {GAIT.get(name, name)}": (c, name) for c in conditions for name in names}


def pooled(faults: pd.DataFrame, conditions: pd.Series) -> pd.DataFrame:
    """Every joint's condition has the same robots, so they are no more episodes. Each gets its share of falls."""
    groups = faults.assign(condition=conditions).groupby(["policy", "seed", "condition"], sort=False)
    return groups.fell.agg(lambda flags: np.mean(list(flags), 0).tolist()).reset_index()


def beside_paper(data: pd.DataFrame) -> pd.DataFrame:
    ours = table(data, measures(("projectiles", "combined"), "falls", "return"))
    reported = {name if x == 1 else f"{name} at {x:g}x": found for (name, x), found in paper.RESULTS.items()}
    for title, metric, factor in (("paper: falls", "fall_rate", 100), ("paper: return", "return", 1)):
        values = (reported.get(policy, {}).get(metric) for policy in ours.get("trained on", ()))
        ours[title] = ["" if value is None else f"{factor * value:g}" for value in values]
    return ours


def sections(data: pd.DataFrame) -> dict[str, pd.DataFrame]:
    def of(*parts: str, sim: str = "native") -> pd.DataFrame:
        return data[data.part.isin(parts) & (data.sim == sim)]

    recorded = data.drop_duplicates(["part", "policy", "seed"]).part.value_counts()
    both, judged = ("branches", "robust"), measures(("combined", "calm"), "falls", "tracking_error", "return")
    mujoco, faults, growth = of(*both, sim="mujoco"), of("faults"), of("stages", "branches")
    by_fault = pooled(faults, faults.condition.str.replace("_.*", "", regex=True))
    by_joint = pooled(faults, faults.condition.str.replace("_(left|right)_", ": ", regex=True))
    posture = measures(("calm", "projectiles"), "base_height_m", "stride_m")
    staged = measures(("calm", "projectiles"), "falls", "return") | posture
    return {
        "Policies recorded": pd.DataFrame(
            {"part": name, "recorded": recorded.get(name, 0), "planned": len(part.seeds) * len(part.policies)}
            for name, part in PARTS.items()
        ),
        "In MuJoCo": table(mujoco, judged),
        "In MuJoCo: change from the control": table(of("branches", sim="mujoco"), judged, CONTROL),
        **{
            f"In MuJoCo: change from the {best} branch": table(
                mujoco[mujoco.policy.isin(("robust", best))], judged, best
            )
            for best in PAPERS_BEST
        },
        "Falls, by test condition": falls(of(*both)),
        "Change in falls from the control, in points": falls(of("branches"), CONTROL),
        "Branches, beside the paper": beside_paper(of("branches")),
        "Gait, under projectiles": table(of(*both), WALK),
        "Gait, under projectiles: change from the control": table(of("branches"), WALK, CONTROL),
        "Earlier stages": table(of("stages"), staged),
        "Posture: change from stage 1": table(growth, posture, "stage 1") if len(of("stages")) else pd.DataFrame(),
        "Lasting faults: falls in 10 s, over all joints": falls(by_fault, measure="shares"),
        "Lasting faults: change from the control, in points": falls(by_fault, CONTROL, "shares"),
        "Lasting faults: falls in 10 s, over both legs": falls(by_joint, measure="shares").pipe(
            lambda found: found.set_index("trained on").T.reset_index(names="trained on") if len(found) else found
        ),
        "Trained on causal blinks: falls": falls(of("causal")),
        "Trained on causal blinks: change in falls from the control, in points": falls(of("causal"), CONTROL),
        "Trained on causal blinks: gait, under projectiles": table(of("causal"), WALK),
        "Trained on causal blinks: in MuJoCo": table(of("causal", sim="mujoco"), judged),
        "Ablation, beside the paper": beside_paper(of("ablation")),
        "Ablation: change in falls from the control, in points": falls(of("ablation"), CONTROL),
        "Ablation: gait, under projectiles": table(of("ablation"), WALK),
        "At the paper's scale: earlier stages": table(of("full-scale-stages"), staged),
        "At the paper's scale: falls, by test condition": falls(of("full-scale")),
        "At the paper's scale: change in falls from the control, in points": falls(of("full-scale"), CONTROL),
        "At the paper's scale: in MuJoCo": table(of("full-scale", sim="mujoco"), judged),
        "At the paper's scale: in MuJoCo, change from the control": table(
            of("full-scale", sim="mujoco"), judged, CONTROL
        ),
        "At the paper's scale: beside the paper": beside_paper(of("full-scale")),
        "At the paper's scale: gait, under projectiles": table(of("full-scale"), WALK),
        "The robust recipe, less one ingredient": (
            table(of("robust", "ingredients"), judged) if len(of("ingredients")) else pd.DataFrame()
        ),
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
