"""Running a wave of jobs on this machine: in this process, or several at once."""

import dataclasses
import multiprocessing
import signal
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait

from blind.experiment import hardware
from blind.experiment.job import execute, mark_failed
from blind.experiment.plan import Job
from blind.experiment.signals import StopFlag, Stopped

Results = Iterator[tuple[Job, str | None]]  # each job as it ends, with the cause if it failed


def in_process(jobs: list[Job]) -> Results:
    for job in jobs:
        yield job, execute(job, with_bar=True)


def slots(jobs: int | str, device: str, sim: str) -> list[str]:
    """The device of each job that may run at once."""
    chosen = hardware.choose_device(device, sim)
    devices = [chosen] if chosen == "cpu" or ":" in device else [f"cuda:{i}" for i in range(hardware.gpus())]
    usual = max(hardware.cores() // 2, min(hardware.cores(), 2)) if chosen == "cpu" else len(devices)
    return [devices[i % len(devices)] for i in range(usual if jobs == "auto" else int(jobs))]


def _worker(job: Job, answer: Connection) -> None:
    try:
        answer.send(execute(job))
    except Stopped as stopped:
        sys.exit(128 + stopped.number)
    except BrokenPipeError:
        pass  # the launcher is gone, and the run's own files say how it ended


def in_parallel(jobs: list[Job], devices: list[str]) -> Results:
    """A process for each job, so that one that is killed takes no other with it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["blind.learning.trainer", "blind.task.training", "blind.analysis.statistics"])
    waiting, free = jobs[::-1], devices[: len(jobs)]
    share = max(1, hardware.cores() // len(free))
    running: dict = {}
    with StopFlag() as stop:
        while running or (waiting and not stop.number):
            while waiting and free and not stop.number:
                job, device = waiting.pop(), free.pop()
                placed = dataclasses.replace(
                    job, device=device, threads=share if job.threads == "auto" else job.threads
                )
                ours, theirs = context.Pipe(duplex=False)
                process = context.Process(target=_worker, args=(placed, theirs))
                process.start()
                theirs.close()
                running[process.sentinel] = process, ours, job, device
            if stop.number:
                for process, *_ in running.values():
                    process.terminate()  # it saves first
            for sentinel in wait(list(running), timeout=0.5):
                process, ours, job, device = running.pop(sentinel)
                process.join()
                free.append(device)
                with ours:
                    if process.exitcode == 0:
                        yield job, ours.recv()
                    elif not stop.number:
                        code = process.exitcode
                        cause = f"its process ended with {signal.Signals(-code).name if code < 0 else f'status {code}'}"
                        mark_failed(job, cause)
                        yield job, cause
        stop.check()
