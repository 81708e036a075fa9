"""Carrying out one job: train what is left of the run, then evaluate what is missing."""

import contextlib
import gc
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock

from blind import files
from blind.analysis.config import Trial
from blind.errors import BlindError
from blind.experiment import hardware, progress
from blind.experiment.identity import evaluation_code, plain, training_code
from blind.experiment.plan import Job
from blind.experiment.signals import StopFlag, Stopped
from blind.experiment.store import Evaluations, load_weights
from blind.experiment.tracking import Mirror
from blind.fingerprint import source_hash
from blind.learning import checkpoint
from blind.task.config import steps


def execute(job: Job, with_bar: bool = False) -> str | None:
    """Returns the cause if the job failed. Raises Stopped, after saving, on a signal."""
    with StopFlag() as stop, contextlib.ExitStack() as held:
        mirror, cause = None, None
        try:
            held.enter_context(_wait_for_lock(job, stop))
            if job.is_done():
                return None
            job.run.create(job.spec)
            mirror = Mirror(job)
            _work(job, stop, mirror, with_bar)
        except Stopped as stopped:
            progress.append(job.run.log, f"stopped by signal {stopped.number}")
            if mirror:
                mirror.close(failed=True, hurry=True)
            raise
        except Exception as error:
            cause = str(error) if isinstance(error, BlindError | OSError) else f"{type(error).__name__}: {error}"
            progress.append(job.run.log, traceback.format_exc())
            with contextlib.suppress(OSError, BlindError):
                if job.run.info() and not job.is_finished():  # a further evaluation cannot spoil a finished run
                    job.run.update(status="failed", error=cause)
        if mirror:
            mirror.close(failed=bool(cause))
        gc.collect()  # now, not when the next job in this process has doubled the memory
        stop.check()
        return cause


def mark_failed(job: Job, cause: str) -> None:
    """For a job that died without the chance to say so."""
    with contextlib.suppress(OSError), job.run.lock().acquire(timeout=0):  # if held, someone else has taken it up
        job.run.create(job.spec)
        if not job.is_finished():
            progress.append(job.run.log, cause)
            job.run.update(status="failed", error=cause)


def _wait_for_lock(job: Job, stop: StopFlag) -> contextlib.AbstractContextManager:
    lock, told = job.run.lock(), False
    while True:
        try:
            return lock.acquire(timeout=0.5)
        except filelock.Timeout:
            if not told:
                progress.say(f"{job.name}: another process is working on it; waiting")
            told = True
            stop.check()


def _check_code(job: Job) -> None:
    """The robot's file and some modules are read late, so an edit could reach a job that was named before it."""
    source_hash.cache_clear()
    if job.spec.code != training_code() or any(trial.code != evaluation_code() for trial in job.trials.values()):
        raise BlindError("BLIND's code changed after this job was planned; launch it again")


def _work(job: Job, stop: StopFlag, mirror: Mirror, with_bar: bool) -> None:
    _check_code(job)
    if not job.is_finished():
        job.run.update(status="running", error=None)
    device = hardware.prepare(job.device, job.threads, job.spec.sim.name)
    _train(job, device, stop, mirror, with_bar)
    _check_code(job)
    evaluate_missing(job.run.checkpoint, job.name, job.trials.values(), job.run.evaluations, device, stop, with_bar)
    job.run.update(status="finished")


def _publish(job: Job, rows: list[dict[str, float]]) -> None:
    """After the checkpoint, which holds the same rows: so these files never run ahead of it, and no row repeats."""
    import pandas as pd

    table = pd.DataFrame(rows)
    files.write(job.run.metrics, table.to_csv(index=False, float_format="%.6g"))
    job.run.update(iteration=len(rows), steps_per_second=round(table.steps_per_second.median()))


def _train(job: Job, device: str, stop: StopFlag, mirror: Mirror, with_bar: bool) -> None:
    import torch

    from blind.learning.trainer import Trainer
    from blind.task.blink_kinds import KINDS
    from blind.task.training import Training
    from blind.task.walking import Task

    spec, total = job.spec, job.spec.schedule.iterations
    rows: list[dict[str, Any]] = []
    saved = None
    if job.run.checkpoint.exists():
        header, saved = checkpoint.load(job.run.checkpoint)
        rows = [dict(zip(header["metrics"], row, strict=True)) for row in saved["metrics"].tolist()]
        rows = [row | {"iteration": int(row["iteration"])} for row in rows]
        _publish(job, rows)
        mirror.log(rows)
    else:
        job.run.evaluations.set_aside()
        job.run.update(iteration=0)
    if len(rows) == total:
        return
    stop.check()

    seed = (spec.seed, spec.stage)
    with Task(spec.task, spec.hazards, spec.sim, spec.num_envs, seed, device, spec.ppo.critic_sees_hazards) as task:
        trainer = Trainer(Training(task), spec.ppo, spec.schedule, seed)
        if saved:
            trainer.load_state_dict(saved)
        elif job.parent_checkpoint and spec.parent:
            trainer.inherit(load_weights(job.parent_checkpoint, spec.parent))
        del saved
        job.run.update(precision=str(trainer.dtype).removeprefix("torch."), **hardware.describe(device))
        progress.append(job.run.log, f"training from iteration {len(rows)} on {device}")

        last_save, published = time.monotonic(), len(rows)
        with progress.TrainingProgress(job.name, total, len(rows), job.run.log, with_bar) as shown:
            while len(rows) < total:
                began = time.monotonic()
                row = {"iteration": len(rows) + 1} | trainer.iterate()
                seconds = time.monotonic() - began
                row |= {f"share_{kind}": row.pop(f"share_{kind}", 0.0) for kind in KINDS}
                rows.append(row | {"steps_per_second": spec.num_envs * spec.ppo.steps_per_iteration / seconds})
                shown.update(rows[-1], seconds)
                stopping = stop.number  # read once, or a signal between here and the check would skip the save
                if stopping or len(rows) in (1, total) or time.monotonic() - last_save >= job.save_interval_s:
                    state = trainer.weights() if len(rows) == total else trainer.state_dict()
                    state["metrics"] = torch.tensor([list(row.values()) for row in rows], dtype=torch.float64)
                    header = {"run": job.name, "iteration": len(rows), "metrics": list(rows[0]), "spec": plain(spec)}
                    checkpoint.save(job.run.checkpoint, header, state)
                    _publish(job, rows)
                    mirror.log(rows[published:])
                    last_save, published = time.monotonic(), len(rows)
                if stopping:
                    raise Stopped(stopping)


def evaluate_missing(
    path: Path, name: str, trials: Iterable[Trial], results: Evaluations, device: str, stop: StopFlag, with_bar: bool
) -> None:
    """Each trial is stored as it ends."""
    results.claim(name)
    missing = [trial for trial in trials if not results.has(trial.id)]
    if not missing:
        return
    from blind.analysis.evaluation import evaluate
    from blind.analysis.statistics import summarise
    from blind.learning.networks import policy_from

    policy = policy_from(load_weights(path, name)["actor"], device)
    for trial in missing:
        seconds = trial.task.episode.length_s
        with progress.bar(f"evaluating {trial.condition}", steps(seconds), shown=with_bar, leave=False) as bar:
            if bar.disable:
                progress.say(f"{name.rpartition('-')[0]}: evaluating {trial.condition} in {trial.sim.name}")
            episodes = evaluate(policy, trial, device, (bar.update, stop.check))
        results.add(trial, episodes, summarise(episodes, seconds))
