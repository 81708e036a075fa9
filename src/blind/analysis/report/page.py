"""Putting the page together, and writing its figures and tables beside it."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from blind import files
from blind.analysis import tables
from blind.analysis.report import figures, findings
from blind.analysis.report.study import RunData, Study, studies

DRAWN = 3  # studies that get figures; the rest get tables alone
FORMATS = {"csv": tables.to_csv, "md": tables.to_markdown, "tex": tables.to_latex}


@dataclass
class Part:
    title: str
    caption: str
    name: str
    image: str = ""  # PNG, in base64
    table: pd.DataFrame | None = None
    folded: bool = False


@dataclass
class Section:
    number: int
    out: Path
    summary: str
    differences: dict[str, object]
    finding: str = ""
    parts: list[Part] = field(default_factory=list)

    def stem(self, name: str) -> str:
        return f"study{self.number}-{name}"

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        for suffix, render in FORMATS.items():
            files.write(self.out / "tables" / f"{self.stem(name)}.{suffix}", render(table))

    def add(
        self,
        name: str,
        title: str,
        caption: str,
        draw: Callable[[], Figure] | None = None,
        table: pd.DataFrame | None = None,
    ) -> None:
        if table is not None and table.empty:
            return
        part = Part(title, caption, self.stem(name), table=table, folded=table is not None and len(table) > 30)
        if table is not None:
            self.save_table(name, table)
        if draw and self.number <= DRAWN:
            figure = draw()
            for suffix in ("png", "pdf"):
                figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=200)
                figure.set_layout_engine("none")  # it is laid out now
                files.write(self.out / "figures" / f"{part.name}.{suffix}", buffer.getvalue())
                part.image = part.image or base64.b64encode(buffer.getvalue()).decode()
        if part.image or table is not None:
            self.parts.append(part)


def _summary(study: Study) -> str:
    s = study.settings
    text = f"Stage {s['stage']}, {s['num_envs']:,} robots for {s['schedule.iterations']} iterations in {s['sim.name']}."
    if study.conditions:
        each = f"{s['eval.episodes']:,} episodes of {s['eval.task.episode.length_s']:g} s"
        text += f" Tested in {s['eval.sim.name']}: {each} per seed and condition."
    return text


def _differences(study: Study, others: list[Study]) -> dict[str, object]:
    """The settings that tell this study from others of its stage."""
    peers = [other.settings for other in others if other.settings["stage"] == study.settings["stage"]]
    differing = {
        key: value for key, value in study.settings.items() if any(peer.get(key, value) != value for peer in peers)
    }
    return {
        {"lineage": "earlier stages"}.get(key, key): value
        for key, value in differing.items()
        if differing.get(key.removeprefix("eval."), ...) != value or not key.startswith("eval.task.")
    }


def _fill(section: Section, study: Study, everything: dict[str, RunData]) -> None:
    compared = findings.comparisons(study)
    section.finding, condition = findings.finding(study, compared), study.headline
    if condition:
        section.save_table("estimates", findings.estimates(study))
        section.add(
            "branches",
            "Return, falls and survival (the paper's Figure 2)",
            f"Tested on {condition}. The paper does not state its test condition, so compare the order of branches "
            "more than the levels.",
            lambda: figures.branches(study, condition),
            findings.branches(study, condition),
        )
    section.add(
        "training",
        "Training (the paper's Figure 3)",
        f"Means over the episodes that ended in the last {figures.SMOOTHING} iterations, with exploration noise and "
        "each branch's own hazards; bands are 95% intervals over seeds, where there are several. In the shaded start "
        "of each stage only episodes that fall have had time to end, so the means there are too low.",
        lambda: figures.training(study, everything),
    )
    if not condition:
        return
    section.add(
        "ablation",
        "Intensity (the paper's Table 1)",
        f"Tested on {condition}. The paper's figures are those of its columns 0.5x and 2x.",
        table=findings.ablation(study, condition),
    )
    if not compared.empty:
        section.save_table("differences", compared)
        section.add(
            "comparisons",
            "Each branch against the control",
            "Branch minus control, paired by training seed. Within each condition and measure, intervals hold for "
            "all branches at once (Bonferroni) and p is adjusted by Holm's method. The finding rests on falls under "
            f"{condition}; read the other conditions and measures as leads.",
            table=findings.comparisons_shown(compared),
        )
    speeds, faults = findings.speed_conditions(study), findings.fault_conditions(study)
    if usual := [label for label in study.conditions if label not in speeds and label not in faults]:
        section.add(
            "matrix", "Trained on, by tested on", "Falls (%), with 95% intervals.", lambda: figures.matrix(study, usual)
        )
    section.add(
        "survival", "Survival", f"Tested on {condition}, with 95% bands.", lambda: figures.survival(study, condition)
    )
    if not (shares := findings.before_falls(study, condition)).empty:
        section.save_table("before-falls", shares.reset_index())
        section.add(
            "before-falls",
            "What came before each fall",
            f"Tested on {condition}: the share (%) of falls with each event in their last {findings.BEFORE_S:g} s, "
            "and where its latest instance struck. The last column is the same for episodes that ended standing: an "
            "event matters as far as it exceeds that.",
            lambda: figures.before_falls(shares),
        )
    section.add(
        "gait",
        "Gait (the paper's section 5.4)",
        "Mean and half its 95% interval. Speeds are along the commanded direction; after a hit means within 0.3 s.",
        table=findings.gait(
            study, [label for label in dict.fromkeys(("calm", condition)) if label in study.conditions]
        ),
    )
    section.add(
        "faults",
        "Lasting faults, by joint",
        "Falls (%) when one joint fails early in the episode and stays so, with no projectiles.",
        table=findings.faults(study),
    )
    if speeds:
        section.add("speeds", "Faster projectiles", "No blinks; 95% bands.", lambda: figures.ladder(study, speeds))


def write_page(runs: list[RunData], out: Path, title: str) -> str:
    """Returns the leading finding."""
    for folder in ("figures", "tables"):
        (out / folder).mkdir(exist_ok=True)
        for stale in (out / folder).glob("study[0-9]*-*.*"):
            stale.unlink()
    found, everything = studies(runs), {run.name: run for run in runs}
    sections = [Section(i, out, _summary(study), _differences(study, found)) for i, study in enumerate(found, 1)]
    with figures.style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for section, study in zip(sections, found, strict=True):
            _fill(section, study, everything)
    listing = pd.DataFrame(
        [(run.name, run.status, len(run.trials), run.note) for run in runs],
        columns=["run", "status", "evaluations", "note"],
    )
    files.write(out / "tables" / "runs.csv", tables.to_csv(listing))
    finding = sections[0].finding if sections else "No run has finished training, so there is no finding yet."
    template = jinja2.Environment(autoescape=True).from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    troubled = listing[listing.status != "finished"]
    page = template.render(
        title=title, finding=finding, sections=sections, runs=listing, troubled=troubled, drawn=DRAWN
    )
    files.write(out / "report.html", page)
    return finding
