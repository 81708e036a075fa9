"""What every command shares."""

import argparse
import functools
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from blind.errors import BlindError
from blind.experiment.signals import Stopped


class Parser(argparse.ArgumentParser):
    def __init__(self, help_text: str | None, composes: bool = True) -> None:
        super().__init__(
            description=help_text, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
        )
        self.add_argument("overrides", nargs="*", metavar="key=value")
        if composes:
            self.add_argument(
                "--config-dir", "-cd", metavar="DIR", help="a folder of your own blink/, sweep/, ... files"
            )

    def error(self, message: str) -> NoReturn:
        raise BlindError(f"{message}; see --help")


def command(function: Callable[[list[str]], None]) -> Callable[..., int]:
    """An entry point that returns the exit status."""

    @functools.wraps(function)
    def main(arguments: list[str] | None = None) -> int:
        # OpenMP's idle threads otherwise spin for milliseconds, which slows training several times on a busy machine.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        # Importing torch makes a million objects that all stay, and by default the collector keeps searching them.
        gc.set_threshold(200_000)
        name = Path(sys.argv[0]).name
        try:
            function(sys.argv[1:] if arguments is None else arguments)
        except (BlindError, OSError) as error:
            print(f"{name}: error: {' '.join(str(error).splitlines())}", file=sys.stderr)
            return 1
        except (Stopped, KeyboardInterrupt) as stop:
            advice = "; the same command goes on from the last save" if name in ("blind-run", "blind-eval") else ""
            print(f"{name}: stopped{advice}", file=sys.stderr)
            return 128 + getattr(stop, "number", signal.SIGINT)
        return 0

    return main
