"""Progress: a bar on a terminal, plain lines elsewhere, and the same lines in the run's log."""

import contextlib
import math
import sys
import time
from datetime import datetime
from pathlib import Path

from tqdm import tqdm

LINE_INTERVAL_S = 10.0


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal or pipe must not cost a run
        tqdm.write(text, file=sys.stdout)
        sys.stdout.flush()


def append(log: Path, text: str) -> None:
    with (
        contextlib.suppress(OSError),
        log.open("a", encoding="utf-8") as file,
    ):  # nor must a full disk hide its own error
        file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {text}\n")


def bar(label: str, total: int, done: int = 0, shown: bool = True, leave: bool = True) -> tqdm:
    form = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} [{remaining} left{postfix}]"
    return tqdm(desc=label, total=total, initial=done, bar_format=form, disable=None if shown else True, leave=leave)


class TrainingProgress(contextlib.AbstractContextManager):
    def __init__(self, name: str, total: int, done: int, log: Path, with_bar: bool) -> None:
        self._label, self._total, self._log = name.rpartition("-")[0], total, log
        self._bar = bar(self._label, total, done, with_bar)
        self._last_line, self._episodes = -math.inf, "no episode has ended"

    def update(self, row: dict[str, float], seconds: float) -> None:
        if row["episodes"]:
            self._episodes = f"return {row['return']:.1f}, episode length {row['episode_length']:.0f}"
        status = f"{self._episodes}, {row['steps_per_second']:,.0f} steps/s"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update()
        if time.monotonic() - self._last_line >= LINE_INTERVAL_S or row["iteration"] == self._total:
            self._last_line = time.monotonic()
            left = tqdm.format_interval((self._total - row["iteration"]) * seconds)
            line = f"{self._label} {row['iteration']}/{self._total}: {status}, {left} left"
            append(self._log, line)
            if self._bar.disable:
                say(line)

    def __exit__(self, *_: object) -> None:
        self._bar.close()
