"""Runs the study with BLIND's own commands, and records each part and seed as one small file in data/.

A policy is added to its file as soon as it is evaluated, and is skipped from then on. So the study can be spread over
days and machines.
"""

import argparse
import itertools
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from blind import files
from blind.analysis.report.findings import GAIT
from blind.analysis.report.paper import BRANCHES
from blind.analysis.tables import to_csv
from blind.experiment.collect import read_run
from blind.experiment.compose import Composer
from blind.experiment.plan import make_plan
from blind.experiment.store import Run

DATA = Path(__file__).with_name("data")
CONF = Path(__file__).with_name("conf")  # recipes that only the study uses
SEEN = ("calm", "projectiles", "sensor", "actuator", "radar", "combined", "causal")
UNSEEN = ("locked", "weakened")  # no policy of the study trains on these
MEANS = ("return", "survival_s", *GAIT)


@dataclass
class Part:
    seeds: range
    policies: dict[str, str]  # each one's label, and its arguments to blind-run
    native: tuple[str, ...]  # test conditions
    mujoco: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by policy, as MuJoCo is slow
    shared: str = "scale=laptop"  # arguments for all its policies


ROBUST = "recipe=robust blink=combined"
PAPERS_BEST = ("actuator", "combined")
STAGES = {f"stage {n}": f"stage={n}" for n in (1, 2)}
PARTS = {
    "stages": Part(range(5), STAGES, ("calm", "projectiles")),
    "branches": Part(
        range(5),
        {name: f"blink={name}" for name in BRANCHES},
        SEEN + UNSEEN,
        dict.fromkeys(BRANCHES, ("combined",)) | dict.fromkeys(PAPERS_BEST, ("combined", "calm")),
    ),
    "robust": Part(range(3), {"robust": ROBUST}, SEEN + UNSEEN, {"robust": ("combined", "calm")}),
    "faults": Part(
        range(3),
        {"none": "blink=none", "actuator": "blink=actuator", "robust": ROBUST},
        ("faults",),
        shared="scale=laptop eval=paper",  # short, as it is 36 conditions
    ),
    "causal": Part(
        range(5),
        {name: f"blink={name}" for name in ("none", "combined", "causal")},
        ("projectiles", "combined", "causal"),
        {"causal": ("combined",)},
    ),
    "ablation": Part(
        range(3),
        {"none": "blink=none"}
        | {f"{name} at {x:g}x": f"blink={name} intensity={x}" for name in BRANCHES[1:] for x in (0.5, 2.0)},
        ("projectiles", "combined"),
    ),
    "full-scale-stages": Part(range(1), STAGES, ("calm", "projectiles"), shared="scale=paper"),
    "full-scale": Part(
        range(1),
        {name: f"blink={name}" for name in BRANCHES},
        SEEN + UNSEEN,
        dict.fromkeys(BRANCHES, ("combined",)),
        "scale=paper",
    ),
    "ingredients": Part(
        range(1),
        {
            "no symmetry": f"{ROBUST} ppo.symmetric=false",
            "critic blind to hazards": f"{ROBUST} ppo.critic_sees_hazards=false",
            "no cost for falling": f"{ROBUST} ppo.fall_cost=0",
            "the paper's number of updates": f"{ROBUST} ppo.minibatches=2",
            "the paper's rates and noise": "recipe=paper_rates blink=combined",
            "the paper's time in each stage": "recipe=paper_split blink=combined",
        },
        ("calm", "combined"),
    ),
}


def command(name: str, *arguments: str) -> None:
    subprocess.run([Path(sys.executable).with_name(name), *arguments], check=True)


def rows_of(run: Run, wanted: list[str]) -> list[dict[str, Any]]:
    """A row for each evaluation. Falls are kept by episode, as the intervals need them so; the rest, as means."""
    data, info = read_run(run), run.info()
    machine = info["hardware"]
    processor = machine["cpu"] if machine["device"] == "cpu" else machine["device"]
    origin = {"run": data.name, "precision": info["precision"], "processor": processor}
    return [
        {"sim": trial["sim"]["name"], "condition": trial["condition"], "episodes": len(episodes)}
        | {"falls": episodes.fell.sum(), **episodes[list(MEANS)].mean(), **origin, "evaluation": key}
        | {"fell": "0x" + np.packbits(episodes.fell).tobytes().hex()}
        for key in wanted
        for trial, episodes in [(data.trials[key], data.episodes[key])]
    ]


def measure(part: Part, label: str, seed: int, extra: list[str]) -> pd.DataFrame:
    arguments = [*part.policies[label].split(), *part.shared.split(), f"seed={seed}", *extra]
    native, mujoco = (f"eval.conditions=[{','.join(names)}]" for names in (part.native, part.mujoco.get(label, ())))
    command("blind-run", "--config-dir", str(CONF), *arguments, native)
    request = make_plan(Composer(str(CONF)), [*arguments, native]).requests[0]
    wanted = request.trial_ids
    if label in part.mujoco:
        machine = [argument for argument in extra if argument.startswith(("threads=", "device=", "eval."))]
        command("blind-eval", f"run={request.job.run.folder}", "sim=mujoco", mujoco, *machine)
        wanted += make_plan(Composer(str(CONF)), [*arguments, "sim=mujoco", mujoco]).requests[0].trial_ids
    return pd.DataFrame({"policy": label, "seed": seed} | row for row in rows_of(request.job.run, wanted))


def recorded(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str) if path.exists() else pd.DataFrame(columns=["policy"])


def record(path: Path, label: str, rows: pd.DataFrame) -> None:
    """Other processes may be recording too, even this policy."""
    with FileLock(path.with_name(".lock")):
        if label not in set((earlier := recorded(path)).policy):
            header, _, body = to_csv(rows).partition("\n")
            files.write(path, (path.read_text() if len(earlier) else header + "\n") + body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for blind-run, such as root= or threads=")
    parser.add_argument("--part", action="append", choices=PARTS, help="by default, all")
    parser.add_argument("--policy", action="append", help="a label, such as 'sensor at 2x'; by default, all")
    parser.add_argument("--seed", action="append", type=int, help="by default, each part's own")
    parser.add_argument("--data", type=Path, default=DATA)
    args = parser.parse_intermixed_args()
    parts = {name: PARTS[name] for name in args.part or PARTS}
    labels = dict.fromkeys(label for part in parts.values() for label in part.policies)
    if unknown := [label for label in args.policy or () if label not in labels]:
        parser.error(f"no policy {unknown[0]!r}; choose from {', '.join(map(repr, labels))}")
    args.data.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        for seed, label in itertools.product(args.seed or part.seeds, part.policies):
            path = args.data / f"{name}-seed{seed}.csv"
            if label in (args.policy or labels) and label not in set(recorded(path).policy):
                record(path, label, measure(part, label, seed, args.overrides))


if __name__ == "__main__":
    main()
