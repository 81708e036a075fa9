"""Which runs may be compared. Only seeds are ever pooled.

A study is the runs that share every setting but blink, intensity and seed, evaluated under one protocol.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from blind.analysis.report import paper
from blind.analysis.statistics import METRICS, Estimate, over_seeds
from blind.fingerprint import value_hash

CURVES = ("return", "episode_length")
STANDARD = ("calm", "projectiles", "sensor", "actuator", "radar", "combined", "causal")
Settings = dict[str, Any]


@dataclass
class RunData:
    name: str
    status: str
    note: str
    config: Settings = field(default_factory=dict)
    curves: pd.DataFrame | None = None  # None unless training finished
    trials: dict[str, Settings] = field(default_factory=dict)
    episodes: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def unit(self) -> tuple[int, str]:
        """Runs are paired when they have the same seed and start from the same weights."""
        return self.config["seed"], self.config["parent"] or ""


class Branch(NamedTuple):
    label: str
    blink: str
    intensity: float

    @property
    def papers(self) -> dict[str, float]:
        """The paper's figures, unless this is an earlier stage or one of several variants."""
        same = self.label == _plain_label(self.blink, self.intensity)
        return paper.RESULTS.get((self.blink, self.intensity), {}) if same else {}


def flat(settings: Settings, without: Iterable[str] = ()) -> Settings:
    def leaves(node: Any, path: str) -> Iterable[tuple[str, Any]]:
        if path in without:
            return
        if isinstance(node, dict):
            for key, value in node.items():
                yield from leaves(value, f"{path}.{key}" if path else key)
        else:
            yield path, node

    return dict(sorted(leaves(settings, "")))


def _rank(name: str, usual: tuple[str, ...]) -> tuple[int, str]:
    return (usual.index(name), "") if name in usual else (len(usual), name)


def _plain_label(name: str, intensity: float) -> str:
    return name if intensity == 1 else f"{name} \N{MULTIPLICATION SIGN}{intensity:g}"


def _labels(things: dict[str, Settings], name: str) -> dict[str, str]:
    """Of runs' or trials' settings. Those with one name and intensity are told apart by how their hazards differ."""
    namesakes: dict[str, dict[str, Settings]] = defaultdict(dict)
    for key, thing in things.items():
        hazards = thing["hazards"]
        namesakes[_plain_label(thing[name], thing["intensity"])][key] = flat(
            hazards["blinks"] | {"projectiles": hazards["projectiles"]}
        )
    labels = {}
    for label, variants in namesakes.items():
        for key, own in variants.items():
            apart = [f"{k}={v}" for k, v in own.items() if any(other.get(k) != v for other in variants.values())]
            labels[key] = f"{label} ({', '.join(apart)})" if apart else label
    return labels


@dataclass
class Study:
    settings: Settings  # of training, then under `eval.` of evaluation
    runs: dict[Branch, list[RunData]]
    conditions: dict[str, str]  # each one's label, and its trial
    trials: dict[str, Settings]  # by the same labels

    def seeds(self, branch: Branch, condition: str) -> dict[tuple[int, str], pd.DataFrame]:
        trial = self.conditions[condition]
        return {run.unit: run.episodes[trial] for run in self.runs[branch] if trial in run.episodes}

    def values(self, branch: Branch, condition: str, column: str) -> list[np.ndarray]:
        return [episodes[column].to_numpy() for episodes in self.seeds(branch, condition).values()]

    def estimate(self, branch: Branch, condition: str, metric: str) -> Estimate:
        if (key := (branch, condition, metric)) not in self._estimates:
            values = self.values(branch, condition, METRICS[metric])
            estimate = over_seeds(metric, values) if values else Estimate(np.nan, np.nan, np.nan)
            self._estimates[key] = estimate.within(metric, self.settings["eval.task.episode.length_s"])
        return self._estimates[key]

    @functools.cached_property
    def _estimates(self) -> dict[tuple, Estimate]:
        return {}

    @property
    def control(self) -> Branch | None:
        return next((branch for branch in self.runs if branch.blink == "none"), None)

    @property
    def main_branches(self) -> list[Branch]:
        """Those for figures that cannot hold many."""
        usual = {branch.blink for branch in self.runs if branch.intensity == 1}
        return [branch for branch in self.runs if branch.intensity == 1 or branch.blink not in usual][:9]

    @functools.cached_property
    def headline(self) -> str | None:
        """Chosen by how many branches were tested on it, then by name; never by result."""
        tested = {label: sum(bool(self.seeds(branch, label)) for branch in self.runs) for label in self.conditions}
        names = {label: trial["condition"] for label, trial in self.trials.items()}
        rank = {
            label: (tested[label], name == "combined", name == "projectiles", label == name)
            for label, name in names.items()
        }
        return max(rank, key=rank.__getitem__, default=None)


def studies(runs: list[RunData]) -> list[Study]:
    """The last stage first, and within it the study with the most training behind its evaluated runs."""
    families: dict[str, list[RunData]] = defaultdict(list)
    settings = {}
    for run in runs:
        if run.curves is not None:
            branching = ("blink", "intensity", "hazards.blinks") if run.config["stage"] == 3 else ("blink", "intensity")
            shared = flat(run.config, ("seed", "parent", *branching))
            settings[key := value_hash(shared)] = shared
            families[key].append(run)
    parents = {run.config["parent"] for run in runs if run.curves is not None}
    found = [
        study
        for key, members in families.items()
        for study in _by_protocol(settings[key], members)
        if study.conditions
        or not all(run.name in parents for run in members)  # ancestors show in their children's curves
    ]

    def size(study: Study) -> tuple:
        evaluated = sum(
            any(trial in run.trials for trial in study.conditions.values())
            for runs in study.runs.values()
            for run in runs
        )
        return (
            study.settings["stage"],
            evaluated * study.settings["num_envs"] * study.settings["schedule.iterations"],
            study.settings.get("eval.episodes", 0),
            len(study.conditions),
            study.settings.get("eval.sim.name") == study.settings["sim.name"],
        )

    return sorted(found, key=size, reverse=True)


def _by_protocol(settings: Settings, members: list[RunData]) -> list[Study]:
    keys = [value_hash([run.config[key] for key in ("blink", "intensity", "hazards")]) for run in members]
    configs = {key: run.config for key, run in zip(keys, members, strict=True)}
    kinds = {key: (config["blink"], config["intensity"]) for key, config in configs.items()}
    labels = _labels(configs, "blink") if settings["stage"] == 3 else dict.fromkeys(kinds, f"stage {settings['stage']}")
    by_unit: dict[str, dict] = defaultdict(dict)
    for key, run in zip(keys, members, strict=True):
        first = by_unit[key].setdefault(run.unit, run)  # a copy of a run is not another seed
        first.episodes, first.trials = run.episodes | first.episodes, run.trials | first.trials
    order = sorted(kinds, key=lambda key: (_rank(kinds[key][0], paper.BRANCHES), kinds[key][1], labels[key]))
    branches = {Branch(labels[key], *kinds[key]): [run for _, run in sorted(by_unit[key].items())] for key in order}

    protocols: dict[str, tuple[Settings, dict[str, Settings]]] = {}
    for trial_id, trial in {key: trial for run in members for key, trial in run.trials.items()}.items():
        protocol = flat({"eval": trial}, ("eval.condition", "eval.intensity", "eval.hazards"))
        protocols.setdefault(value_hash(protocol), (protocol, {}))[1][trial_id] = trial
    found = []
    for protocol, trials in protocols.values() or [({}, {})]:
        names = _labels(trials, "condition")
        ids = sorted(trials, key=lambda key: (_rank(trials[key]["condition"], STANDARD), trials[key]["intensity"]))
        found.append(
            Study(
                settings | protocol,
                branches,
                {names[key]: key for key in ids},
                {names[key]: trials[key] for key in ids},
            )
        )
    return found
