"""What many tests share."""

import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import torch

from blind.cli import run
from blind.experiment.compose import Composer
from blind.experiment.plan import make_plan
from blind.task.config import Noise
from blind.task.walking import Task

REPOSITORY = Path(__file__).parents[1]
# Networks and rollouts so small that a job's time goes on what the test is about.
TINY = ["scale=smoke", "threads=1", "ppo.actor_layers=[16]", "ppo.critic_layers=[16]", "ppo.steps_per_iteration=8"]
QUICK_EVAL = ["eval.conditions=[calm,combined]", "eval.seconds=0.2"]
NO_NOISE = [f"task.observation.noise.{name}=0" for name in Noise.__annotations__]
composer = functools.cache(Composer)


def job_for(*arguments):
    return make_plan(composer(), ["scale=smoke", "eval=none", *arguments]).requests[0].job


def task_for(*arguments, robots=16, seed=0):
    spec = job_for(*arguments).spec
    return Task(spec.task, spec.hazards, spec.sim, robots, (seed,), "cpu", spec.ppo.critic_sees_hazards)


def train(root, *arguments):
    """`blind-run` in this process. Returns its exit status."""
    return run.main([*TINY, *QUICK_EVAL, f"root={root}", *arguments])


def start(command, *arguments, **environment):
    """A command as a user runs it, in a process group of its own."""
    faults = os.pathsep.join(filter(None, [str(REPOSITORY / "tests" / "faults"), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [Path(sys.executable).with_name(command), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": faults} | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == status, output
    return output


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def runs(root, pattern="*"):
    return sorted((Path(root) / "runs").glob(pattern))


def only(root, pattern="*"):
    (folder,) = runs(root, pattern)
    return folder


def info(folder):
    return json.loads((folder / "run.json").read_text())


def iterations_done(root, pattern="*"):
    return sum(info(path.parent)["iteration"] for path in Path(root).glob(f"runs/{pattern}/run.json"))


def weights(folder):
    state = torch.load(folder / "checkpoint.pt", weights_only=True)
    return torch.cat([value.flatten() for network in ("actor", "critic") for value in state[network].values()])


def assert_same_runs(root, reference):
    """Finished, with the weights, curves and episodes of the undisturbed runs."""
    assert [path.name for path in runs(root)] == [path.name for path in runs(reference)] != []
    for ours, theirs in zip(runs(root), runs(reference), strict=True):
        assert info(ours)["status"] == "finished"
        assert torch.equal(weights(ours), weights(theirs))
        curves = [pd.read_csv(path / "metrics.csv").drop(columns="steps_per_second") for path in (ours, theirs)]
        pd.testing.assert_frame_equal(*curves)
        assert list(curves[0].iteration) == list(range(1, info(ours)["iterations"] + 1))
        if (theirs / "episodes.csv").exists():
            assert (ours / "episodes.csv").read_text() == (theirs / "episodes.csv").read_text()
