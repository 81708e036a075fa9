"""The worker's life: its start, its round trips, and an end that does not depend on its good will or on ours."""

import contextlib
import fcntl
import json
import math
import multiprocessing
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from blind.errors import BlindError

START_S = 300  # the first import of `gymtorch` compiles an extension
STEP_S = 60
POLL_S = 0.25
GRACE_S = 2
LOG_TAIL = 8000  # bytes


def _environment(python: Path) -> dict[str, str]:
    """As if the interpreter's own environment were active, and ours were not."""
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    # Isaac Gym builds with that environment's `ninja`, and links to its libpython.
    for name, folder in (("PATH", python.parent), ("LD_LIBRARY_PATH", python.resolve().parent.parent / "lib")):
        variables[name] = os.pathsep.join(filter(None, (str(folder), variables.get(name))))
    return variables


def _kill_on_hangup(reader: int, group: int) -> None:
    """Have the kernel kill a process group when a pipe's writer closes, as it does when its owner dies in any way."""
    fcntl.fcntl(reader, fcntl.F_SETOWN, -group)
    fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)


def _last_words(log: str) -> str:
    """The last few lines that are not part of a stack."""
    stack = re.compile(r"\s|Traceback|Stack \(|Current thread|Thread 0x|Extension modules")
    return " | ".join([line[:300] for line in log.splitlines() if line and not stack.match(line)][-3:])


class Worker:
    """Shares `table` with a process that has built `scene`. Its files have no names, so none can be left behind."""

    def __init__(self, python: Path, shape: tuple[int, int], scene: dict[str, Any]) -> None:
        self._python = python
        with contextlib.ExitStack() as held:
            memory = held.enter_context(tempfile.TemporaryFile(dir="/dev/shm"))
            os.posix_fallocate(memory.fileno(), 0, 4 * math.prod(shape))  # if it is full, an error now and no SIGBUS
            self.table = np.memmap(memory, np.float32, "r+", shape=shape)
            self._log = held.enter_context(tempfile.TemporaryFile())
            request = held.enter_context(tempfile.TemporaryFile("w+"))
            json.dump(scene | {"shape": shape}, request)
            request.seek(0)
            self._line, theirs = multiprocessing.Pipe()
            lifeline, ours = multiprocessing.Pipe(duplex=False)
            held.enter_context(self._line)
            held.enter_context(ours)
            with theirs, lifeline:
                self._process = subprocess.Popen(
                    [python, "-u", "-m", "worker", str(theirs.fileno()), str(memory.fileno())],
                    cwd=Path(__file__).parent,
                    env=_environment(python),
                    stdin=request,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=(theirs.fileno(), memory.fileno(), lifeline.fileno()),
                    start_new_session=True,  # out of reach of Ctrl-C, so that the job can finish its iteration and save
                )
                held.callback(self._end)
                _kill_on_hangup(lifeline.fileno(), self._process.pid)
            self._await("starting", START_S)
            self._held = held.pop_all()

    def step(self) -> None:
        with contextlib.suppress(ConnectionError):  # waiting finds out why
            self._line.send_bytes(b"step")
        self._await("stepping", STEP_S)

    def close(self) -> None:
        self._held.close()

    def _await(self, doing: str, limit_s: float) -> None:
        # Polls are counted, not timed: a job that was suspended for an hour has not hung.
        for _ in range(math.ceil(limit_s / POLL_S)):
            try:
                if self._line.poll(POLL_S):
                    self._line.recv_bytes()
                    return
            except (EOFError, ConnectionError):
                break
            if self._process.poll() is not None:
                break
        else:
            self._signal(signal.SIGUSR1)  # it prints its stack and dies
            self._end()
            raise self._failure(f"gave no answer for {limit_s:g} s while {doing}")
        code = self._end()
        raise self._failure(f"ended with {signal.Signals(-code).name if code < 0 else f'status {code}'} while {doing}")

    def _failure(self, what: str) -> BlindError:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_TAIL))
        log = self._log.read().decode(errors="replace")
        error = BlindError(f"Isaac Gym's worker ({self._python}) {what}: {_last_words(log) or 'it printed nothing'}")
        error.add_note(f"The end of the worker's output:\n{log}")  # for the traceback in run.log
        return error

    def _signal(self, number: int) -> None:
        if self._process.poll() is None:  # else the id may be another's by now
            os.killpg(self._process.pid, number)

    def _end(self) -> int:
        self._line.close()  # which asks it to leave
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_S)
        self._signal(signal.SIGKILL)
        return self._process.wait()
