"""How long the commands take, as a user runs them, on small and large inputs.

The large roots are made of copies of one real run's files, under each planned run's own name and settings.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

from blind.analysis.statistics import summarise
from blind.experiment.compose import Composer
from blind.experiment.plan import make_plan
from blind.experiment.store import PRETRAINED, Evaluations
from blind.learning import checkpoint


def timed(label: str, line: str, until: str | None = None, status: int = 0) -> None:
    """To its end, or to the first line of output that holds `until`."""
    command, *arguments = line.split()
    began = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([Path(sys.executable).with_name(command), *arguments], **pipes) as process:
        if until:
            next(text for text in process.stdout if until in text)
            process.kill()
        elif (output := process.communicate()[0]) and process.returncode != status:
            sys.exit(output)
    print(f"{label:58}{time.perf_counter() - began:6.1f} s   {line}", flush=True)


def finished_sweep(arguments: list[str], episodes: pd.DataFrame) -> None:
    header, state = checkpoint.load(PRETRAINED)
    pd.DataFrame(state["metrics"].numpy(), columns=header["metrics"]).to_csv(
        "metrics.csv", index=False, float_format="%.6g"
    )
    plan, template = make_plan(Composer(), arguments, multirun=True), Evaluations(Path(tempfile.mkdtemp(dir=".")))
    template.claim("template")
    for i, trial in enumerate(plan.requests[0].job.trials.values()):
        sample = episodes.sample(trial.episodes, random_state=i).assign(evaluation=trial.id, condition=trial.condition)
        template.add(trial, sample, summarise(sample, 24))
    for job in plan.jobs.values():
        job.run.folder.mkdir(parents=True)
        if job.trials:
            shutil.copytree(template.folder, job.run.folder, copy_function=os.link, dirs_exist_ok=True)
        job.run.create(job.spec)
        job.run.update(status="finished", iteration=job.spec.schedule.iterations)
        job.run.checkpoint.symlink_to(PRETRAINED)
        os.link("metrics.csv", job.run.metrics)


def memory_from_job_to_job() -> None:
    command = [
        Path(sys.executable).with_name("blind-run"),
        "-m",
        "stage=1",
        "seed=range(24)",
        "scale=smoke",
        "eval=none",
    ]
    with subprocess.Popen([*command, "num_envs=64", "root=many"], stdout=subprocess.PIPE, text=True) as process:
        sizes = [
            psutil.Process(process.pid).memory_info().rss for text in process.stdout if text.endswith(": finished\n")
        ]
    print(
        "memory after jobs 1, 4, 12 and 24 in one process:",
        ", ".join(f"{sizes[i - 1] / 2**20:.0f} MB" for i in (1, 4, 12, 24)),
    )


def main() -> None:
    os.environ["WANDB_MODE"] = "offline"
    timed("warm-up, compiling if need be", "blind-run stage=1 scale=smoke eval=none root=warm")
    timed("refuse a typo", "blind-run intensty=2", status=1)
    timed("start, to the end of a tiny first iteration", "blind-run stage=1 scale=smoke", until="steps/s")
    timed("evaluate 1,000 episodes of 24 s", "blind-eval conditions=combined episodes=1000 out=combined")
    timed("the same, where nothing falls", "blind-eval conditions=calm episodes=1000 out=calm")
    timed("evaluate 100 episodes of 10 s", "blind-eval conditions=combined eval=paper out=short")
    timed("export", "blind-export")
    timed("render 4 s of video", "blind-play seconds=4 video=clip.mp4")
    timed("check the simulator", "blind-check")
    episodes = pd.read_csv("combined/episodes.csv")
    for root, seeds in (("small", 1), ("medium", 100), ("large", 200)):
        sweep = f"sweep=branches seed=range({seeds}) root={root}"
        timed(f"plan {5 * seeds:,} jobs", f"blind-run {sweep} dry_run=true")
        finished_sweep(sweep.split(), episodes)
        if root == "large":
            timed("end that sweep: results.csv and report", f"blind-run {sweep}")
            timed("repeat that finished sweep", f"blind-run {sweep}")
        else:
            timed(f"report on {5 * seeds} runs and their {2 * seeds} ancestors", f"blind-report root={root}")
    memory_from_job_to_job()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
