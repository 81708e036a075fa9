"""The report's figures. Draw them inside `style()`."""

import contextlib

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from blind.analysis import statistics
from blind.analysis.report import paper
from blind.analysis.report.findings import TITLES
from blind.analysis.report.study import Branch, RunData, Study
from blind.analysis.statistics import METRICS
from blind.sim.config import STEP_S

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = dict(zip(paper.BRANCHES, ("#333333", "#0072B2", "#D55E00", "#009E73", "#CC79A7"), strict=True))
OTHER_COLOURS = ("#E69F00", "#56B4E9", "#882255", "#999933")
WIDTH = 9.0
SMOOTHING = 10  # iterations


def style() -> contextlib.AbstractContextManager:
    return mpl.rc_context(
        {
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "pdf.fonttype": 42,  # publishers refuse Type 3
            "text.parse_math": False,  # a $ in a name is a $
        }
    )


def _colour(study: Study, branch: Branch) -> str:
    others = list(dict.fromkeys(b.blink for b in study.runs if b.blink not in COLOURS))
    return COLOURS.get(branch.blink) or OTHER_COLOURS[others.index(branch.blink) % len(OTHER_COLOURS)]


def _line(study: Study, axes: Axes, branch: Branch, x: np.ndarray, band: np.ndarray, marker: str = "") -> Line2D:
    """`band` is [points, (value, low, high)]."""
    colour, siblings = _colour(study, branch), [b for b in study.main_branches if b.blink == branch.blink]
    axes.fill_between(x, band[:, 1], band[:, 2], color=colour, alpha=0.15, linewidth=0)
    dashes = ("-", "--", ":", "-.")[siblings.index(branch) % 4]
    return axes.plot(x, band[:, 0], color=colour, linewidth=1.4, linestyle=dashes, marker=marker, markersize=4)[0]


def _legend(figure: Figure, lines: dict[str, Line2D]) -> None:
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=min(len(lines), 7))


def branches(study: Study, condition: str) -> Figure:
    shown = [branch for branch in study.runs if study.seeds(branch, condition)]
    figure = Figure((WIDTH, 1.0 + 0.3 * len(shown)), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    marks = {"mean and 95% interval": Line2D([], [], color="#333333", marker="o")}
    for axes, (metric, title) in zip(panels, TITLES.items(), strict=True):
        factor = 100 if metric == "fall_rate" else 1
        for row, branch in enumerate(shown):
            colour, (value, low, high) = (
                _colour(study, branch),
                factor * np.array(study.estimate(branch, condition, metric)),
            )
            axes.plot([low, high, value], [row] * 3, color=colour, marker="o", markevery=[2])
            if len(seeds := [factor * x.mean() for x in study.values(branch, condition, METRICS[metric])]) > 1:
                axes.plot(seeds, [row + 0.22] * len(seeds), "|", color=colour, alpha=0.6, markersize=4)
                marks["each seed"] = Line2D([], [], color="#333333", marker="|", linestyle="")
            if theirs := branch.papers.get(metric):
                marks["the paper"] = axes.plot(factor * theirs, row, "D", color="grey", fillstyle="none", markersize=5)[
                    0
                ]
        axes.set_xlabel(title)
        axes.grid(axis="x", alpha=0.25)
    panels[0].set_yticks(range(len(shown)), [branch.label for branch in shown])
    panels[0].set(ylim=(len(shown) - 0.4, -0.6), ylabel="trained on")
    panels[1].set_xlim(left=0)
    _legend(figure, marks)
    return figure


def _curve(runs: list[RunData], column: str) -> np.ndarray:
    """Each seed's mean over the episodes that ended in the last few iterations; then their mean and interval."""
    weights = pd.DataFrame({i: run.curves.episodes for i, run in enumerate(runs) if run.curves is not None})
    values = pd.DataFrame({i: run.curves[column] for i, run in enumerate(runs) if run.curves is not None})
    smooth = (values * weights).fillna(0).rolling(SMOOTHING, 1).sum() / weights.rolling(SMOOTHING, 1).sum()
    mean, low, high = statistics.t_interval(smooth.to_numpy())
    return np.column_stack([mean, np.maximum(low, 0), high]) * (STEP_S if column == "episode_length" else 1)


def training(study: Study, everything: dict[str, RunData]) -> Figure:
    """Earlier stages on the left, where the root still has them."""
    earlier: list[list[RunData]] = []
    children = [run for runs in study.runs.values() for run in runs]
    for _ in range(2):
        names = dict.fromkeys(run.config["parent"] for run in children)
        children = [everything[name] for name in names if name in everything and everything[name].curves is not None]
        earlier = [children, *earlier] if children else earlier
    figure = Figure((WIDTH, 4.6), layout="constrained")
    grid = figure.subplots(
        2, len(earlier) + 1, sharex="col", sharey="row", squeeze=False, width_ratios=[2] * len(earlier) + [3]
    )
    lines = {}
    for panels, (column, title) in zip(grid, (("return", "return"), ("episode_length", "survival (s)")), strict=True):
        for axes, runs in zip(panels, earlier, strict=False):
            band = _curve(runs, column)
            axes.fill_between(np.arange(len(band)) + 1, band[:, 1], band[:, 2], color="grey", alpha=0.2, linewidth=0)
            axes.plot(np.arange(len(band)) + 1, band[:, 0], color="grey", linewidth=1.4)
            axes.set_xlabel(f"stage {runs[0].config['stage']} iteration" if column != "return" else "")
        for branch in study.main_branches:
            band = _curve(study.runs[branch], column)
            lines[branch.label] = _line(study, panels[-1], branch, np.arange(len(band)) + 1, band)
        panels[0].set_ylabel(title)
        panels[0].set_ylim(bottom=0)
    grid[1, -1].set_xlabel(f"stage {study.settings['stage']} iteration")
    episode = study.settings["task.episode.length_s"] / (STEP_S * study.settings["ppo.steps_per_iteration"])
    for axes in grid.flat:
        axes.axvspan(0, episode, color="black", alpha=0.06, linewidth=0)
        axes.grid(alpha=0.25)
        axes.set_xlim(0, max(len(line.get_xdata()) for line in axes.lines))
        if not any(np.isfinite(line.get_ydata()).any() for line in axes.lines):
            axes.text(0.5, 0.5, "no episode ended", transform=axes.transAxes, ha="center", color="grey")
    _legend(figure, lines)
    return figure


def heat(panels: list[tuple[pd.DataFrame, pd.DataFrame]], xlabel: str, ylabel: str = "") -> Figure:
    """Percentages, and the text for each cell."""
    rows, lines = (
        max(len(values) for values, _ in panels),
        1 + any("\n" in text for text in panels[0][1].to_numpy().flat),
    )
    columns = sum(values.shape[1] + 1.5 for values, _ in panels)
    figure = Figure((min(WIDTH * 1.3, 1.2 + 1.0 * columns), 0.9 + rows * (0.22, 0.42)[lines - 1]), layout="constrained")
    top = max(1.0, *(np.nanmax(values.to_numpy()) for values, _ in panels))
    for axes, (values, texts) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        axes.pcolormesh(values.to_numpy(), cmap="OrRd", vmin=0, vmax=top * 1.15, edgecolors="white", linewidth=1)
        for (row, column), text in np.ndenumerate(texts.to_numpy()):
            ink = "white" if values.iat[row, column] > 0.75 * top else "black"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, fontsize=8, in_layout=False)
        axes.set_xticks(np.arange(values.shape[1]) + 0.5, [label.replace(" (", "\n(") for label in values.columns])
        axes.set_yticks(np.arange(len(values)) + 0.5, values.index)
        axes.set(xlabel=xlabel, ylabel=ylabel, ylim=(rows, 0), frame_on=False)
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.xaxis.set_label_position("top")
    return figure


def matrix(study: Study, conditions: list[str]) -> Figure:
    cells = pd.DataFrame({c: {b.label: study.estimate(b, c, "fall_rate") for b in study.runs} for c in conditions})
    texts = cells.map(lambda e: "" if np.isnan(e[0]) else "{:.1f}\n[{:.1f}, {:.1f}]".format(*100 * np.array(e)))
    return heat([(cells.map(lambda e: 100 * e[0]), texts)], "tested on", "trained on")


def before_falls(shares: pd.DataFrame) -> Figure:
    """In two halves if it is long."""
    half = (
        shares.index.get_loc("any actuator blink")
        if "any actuator blink" in shares.index and len(shares) > 20
        else len(shares)
    )
    parts = [part for part in (shares[:half], shares[half:]) if len(part)]
    return heat([(part, part.map("{:.0f}".format)) for part in parts], "trained on (episodes)")


def survival(study: Study, condition: str) -> Figure:
    figure = Figure((WIDTH * 0.7, 3.2), layout="constrained")
    axes, lines = figure.subplots(), {}
    times = np.linspace(0, study.settings["eval.task.episode.length_s"], 49)
    for branch in (branch for branch in study.main_branches if study.seeds(branch, condition)):
        seeds = study.seeds(branch, condition).values()
        fell_at = [np.where(episodes.fell > 0, episodes.survival_s, np.inf) for episodes in seeds]
        fallen = np.array([statistics.over_seeds("fall_rate", [at <= time for at in fell_at]) for time in times])
        lines[branch.label] = _line(study, axes, branch, times, 100 * (1 - fallen))
    axes.set(xlabel="time (s)", ylabel="still standing (%)", xlim=(0, times[-1]))
    axes.grid(alpha=0.25)
    _legend(figure, lines)
    return figure


def ladder(study: Study, speeds: dict[str, float]) -> Figure:
    figure = Figure((WIDTH * 0.7, 3.2), layout="constrained")
    axes, lines = figure.subplots(), {}
    for branch in study.main_branches:
        band = 100 * np.array([study.estimate(branch, condition, "fall_rate") for condition in speeds])
        if np.isfinite(band).any():
            lines[branch.label] = _line(study, axes, branch, np.array(list(speeds.values())), band, "o")
    axes.set(xlabel="projectile speed (m/s)", ylabel="falls (%)")
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.25)
    _legend(figure, lines)
    return figure
