"""Running a wave of jobs on Slurm, with submitit and the settings of Hydra's submitit launcher.

The launcher's own `launch` is not used. It composes `conf/` again on the node, so edits reach queued jobs; it raises
at the first failure; and it waits for ever for a killed job where there is no `sacct`.
"""

import contextlib
import dataclasses
import getpass
import itertools
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

from blind import files
from blind.errors import BlindError
from blind.experiment import progress
from blind.experiment.job import execute, mark_failed
from blind.experiment.local import Results
from blind.experiment.plan import Job
from blind.experiment.signals import StopFlag, Stopped

ARRAY_SIZE = 1000  # Slurm's default limit is 1001
MAX_POLL_S = 30.0
CAUSE = "failure.txt"  # beside a job's logs


class Worker(submitit.helpers.Checkpointable):
    """Checkpointable, so that submitit queues it again after a time-out."""

    def __call__(self, job: Job) -> None:
        try:
            cause = execute(job)
        except Stopped as stopped:
            if stopped.number == signal.SIGUSR2:
                signal.raise_signal(signal.SIGUSR2)  # all is saved, and submitit's own handler is back
            raise SystemExit(128 + stopped.number) from None
        if cause:
            with contextlib.suppress(OSError):
                Path(str(submitit.JobEnvironment().paths.folder), CAUSE).write_text(cause, "utf-8")
            raise SystemExit(cause)  # after an ordinary exception, Slurm would say COMPLETED


def _queued() -> set[str]:
    """This user's jobs that have not ended. A controller that does not answer is asked again."""
    command = ["squeue", "--noheader", "--array", "--all", f"--user={getpass.getuser()}", "--format=%i"]
    for delay in (1, 5, 30, 60, 120, 300):
        answer = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
        if answer.returncode == 0:
            return set(answer.stdout.split())
        progress.say(f"squeue failed ({answer.stderr.strip()}); asking again in {delay} s")
        time.sleep(delay)
    raise BlindError("squeue keeps failing; submitted jobs go on, and the same command will find them")


def _ticket(job: Job) -> Path:
    return job.run.folder / ".slurm_job"


def _submit(jobs: list[Job], settings: dict[str, Any], folder: Path) -> dict[str, Job]:
    common = {field.name for field in dataclasses.fields(BaseQueueConf)}
    given = {
        name: value for name, value in settings.items() if value is not None and (name, value) != ("gpus_per_node", 0)
    }
    executor = submitit.AutoExecutor(folder / "%j", "slurm", slurm_max_num_timeout=given.pop("max_num_timeout"))
    # Slurm may warn a minute early, and a job that is warned before it starts never gets anywhere.
    given["signal_delay_s"] = min(given["signal_delay_s"], given["timeout_min"] * 15)
    executor.update_parameters(**{name if name in common else f"slurm_{name}": value for name, value in given.items()})
    submitted = {}
    for start in range(0, len(jobs), ARRAY_SIZE):
        array = jobs[start : start + ARRAY_SIZE]
        try:
            handles = executor.map_array(Worker(), array)
        except submitit.core.utils.FailedJobError as error:
            raise BlindError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
        for job, handle in zip(array, handles, strict=True):
            job.run.folder.mkdir(parents=True, exist_ok=True)
            files.write(_ticket(job), handle.job_id)
            submitted[handle.job_id] = job
    progress.say(f"submitted {len(jobs)} to Slurm; logs are in {folder}")
    return submitted


def on_slurm(jobs: list[Job], settings: dict[str, Any], folder: Path) -> Results:
    """Ctrl-C cancels the jobs, which save first. Any other end of this process leaves them running."""
    queued = _queued()
    tickets = {_ticket(job).read_text(): job for job in jobs if _ticket(job).exists()}
    earlier = {slurm_id: job for slurm_id, job in tickets.items() if slurm_id in queued}
    if earlier:
        progress.say(f"{len(earlier)} already in Slurm's queue from an earlier launch; waiting")
    adopted = {job.name for job in earlier.values()}
    to_submit, ours, began = [job for job in jobs if job.name not in adopted], dict[str, Job](), time.monotonic()
    with StopFlag() as stop:
        while to_submit or ours or earlier:
            if to_submit:
                ours |= _submit(to_submit, settings, folder)
            wake = time.monotonic() + min(MAX_POLL_S, 1 + (time.monotonic() - began) / 60)
            while time.monotonic() < wake and not stop.number:
                time.sleep(0.1)
            if stop.number == signal.SIGINT and (ours or earlier):
                subprocess.run(["scancel", *ours, *earlier], check=False)
            stop.check()
            queued, to_submit = _queued(), []
            for slurm_id in [slurm_id for slurm_id in itertools.chain(ours, earlier) if slurm_id not in queued]:
                is_ours = slurm_id in ours
                job = (ours if is_ours else earlier).pop(slurm_id)
                if job.is_done():
                    yield job, None
                elif not is_ours:
                    to_submit.append(job)
                elif (told := folder / slurm_id / CAUSE).exists():
                    yield job, told.read_text("utf-8")
                else:
                    cause = f"Slurm job {slurm_id} ended before the run did; see its log in {folder.name}/ of the sweep"
                    mark_failed(job, cause)
                    yield job, cause
