"""Turning a request to stop into a flag, so that work stops where it can be saved."""

import signal
from types import FrameType
from typing import Self

# Ctrl-C; pre-emption, `scancel` or `kill`; a closed terminal; and submitit's warning of a time-out.
STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2)


class Stopped(BaseException):
    """All is saved, and the same command will go on from here."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


class StopFlag:
    """A second Ctrl-C stops at once, back to the last save."""

    def __init__(self) -> None:
        self.number: int | None = None
        self._interrupted = False

    def _note(self, number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and self._interrupted:
            raise Stopped(number)
        self._interrupted |= number == signal.SIGINT
        self.number = self.number or number

    def check(self) -> None:
        if self.number:
            raise Stopped(self.number)

    def __enter__(self) -> Self:
        # Under nohup, SIGHUP stays ignored.
        heeded = [n for n in STOPPING if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
        self._before = {number: signal.signal(number, self._note) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
