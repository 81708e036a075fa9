"""Runs the study with BLIND's own commands, and records each part and seed as one small file in data/.

A part and seed whose file exists is skipped, so the study can be spread over days and machines.
"""

import argparse
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from blind.analysis.report.findings import GAIT
from blind.analysis.report.paper import BRANCHES
from blind.analysis.tables import to_csv
from blind.experiment.collect import read_run
from blind.experiment.compose import Composer
from blind.experiment.plan import make_plan
from blind.experiment.store import Run

DATA = Path(__file__).with_name("data")
SEEN = ("calm", "projectiles", "sensor", "actuator", "radar", "combined", "causal")
UNSEEN = ("locked", "weakened")  # no policy of the study trains on these
MEANS = ("return", "survival_s", *GAIT)


@dataclass
class Part:
    seeds: range
    policies: dict[str, str]  # each one's label, and its arguments to blind-run
    native: tuple[str, ...]  # test conditions
    mujoco: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by policy, as MuJoCo is slow
    scale: str = "laptop"


ROBUST = "recipe=robust blink=combined"
PAPERS_BEST = ("actuator", "combined")
PARTS = {
    "branches": Part(
        range(5),
        {name: f"blink={name}" for name in BRANCHES},
        SEEN + UNSEEN,
        dict.fromkeys(BRANCHES, ("combined",)) | dict.fromkeys(PAPERS_BEST, ("combined", "calm")),
    ),
    "robust": Part(range(3), {"robust": ROBUST}, SEEN + UNSEEN, {"robust": ("combined", "calm")}),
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
    "full-scale": Part(
        range(1),
        {name: f"blink={name}" for name in BRANCHES},
        SEEN + UNSEEN,
        dict.fromkeys(BRANCHES, ("combined",)),
        "paper",
    ),
    "ingredients": Part(
        range(100, 101),  # the seed that the recipe was chosen on
        {
            "robust": ROBUST,
            "no symmetry": f"{ROBUST} ppo.symmetric=false",
            "critic blind to hazards": f"{ROBUST} ppo.critic_sees_hazards=false",
            "no cost for falling": f"{ROBUST} ppo.fall_cost=0",
        },
        ("calm", "combined"),
    ),
}


def command(name: str, *arguments: str) -> None:
    subprocess.run([Path(sys.executable).with_name(name), *arguments], check=True)


def rows_of(run: Run, wanted: list[str]) -> list[dict[str, Any]]:
    """A row for each evaluation. Falls are kept by episode, as the intervals need them so; the rest, as means."""
    data, info = read_run(run), run.info()
    origin = {"run": data.name, "precision": info["precision"], "cpu": info["hardware"]["cpu"]}
    return [
        {"sim": trial["sim"]["name"], "condition": trial["condition"], "episodes": len(episodes)}
        | {"falls": episodes.fell.sum(), **episodes[list(MEANS)].mean(), **origin, "evaluation": key}
        | {"fell": "0x" + np.packbits(episodes.fell).tobytes().hex()}
        for key in wanted
        for trial, episodes in [(data.trials[key], data.episodes[key])]
    ]


def measure(part: Part, seed: int, extra: list[str]) -> pd.DataFrame:
    rows = []
    for label, own in part.policies.items():
        arguments = [*own.split(), f"scale={part.scale}", f"seed={seed}", *extra]
        native, mujoco = (f"eval.conditions=[{','.join(names)}]" for names in (part.native, part.mujoco.get(label, ())))
        command("blind-run", *arguments, native)
        request = make_plan(Composer(), [*arguments, native]).requests[0]
        wanted = request.trial_ids
        if label in part.mujoco:
            machine = [argument for argument in extra if argument.startswith(("threads=", "device=", "eval."))]
            command("blind-eval", f"run={request.job.run.folder}", "sim=mujoco", mujoco, *machine)
            wanted += make_plan(Composer(), [*arguments, "sim=mujoco", mujoco]).requests[0].trial_ids
        rows += [{"policy": label, "seed": seed} | row for row in rows_of(request.job.run, wanted)]
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for blind-run, such as root= or threads=")
    parser.add_argument("--part", action="append", choices=PARTS, help="by default, all")
    parser.add_argument("--seed", action="append", type=int, help="by default, each part's own")
    parser.add_argument("--data", type=Path, default=DATA)
    args = parser.parse_intermixed_args()
    args.data.mkdir(parents=True, exist_ok=True)
    for name in args.part or PARTS:
        for seed in args.seed or PARTS[name].seeds:
            if not (path := args.data / f"{name}-seed{seed}.csv").exists():
                path.write_text(to_csv(measure(PARTS[name], seed, args.overrides)))


if __name__ == "__main__":
    main()
