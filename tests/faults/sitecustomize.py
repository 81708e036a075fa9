"""On PYTHONPATH, this lets a test slow down or kill a real job at the moment that it replaces a file.

BLIND_TEST_BRAKE=PATH  while PATH exists, each checkpoint takes half a second
BLIND_TEST_KILL=NAME:N  SIGKILL just before the Nth time that a file called NAME is replaced
"""

import os
import signal
import sys
import time
from pathlib import Path

brake = os.environ.get("BLIND_TEST_BRAKE")
victim, _, count = os.environ.get("BLIND_TEST_KILL", "").partition(":")
seen = []


def hook(event, args):
    if event == "os.rename":
        name = Path(os.fsdecode(args[1])).name
        if name == "checkpoint.pt" and brake and Path(brake).exists():
            time.sleep(0.5)
        if name == victim:
            seen.append(name)
            if len(seen) == int(count):
                os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(hook)
