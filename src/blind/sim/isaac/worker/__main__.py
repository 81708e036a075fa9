"""`python -m worker LINE MEMORY < scene.json`, with the descriptors of a socket and of the shared state table.

It answers once when the scene is built, then once for each policy step that it is asked for.
"""

import contextlib
import faulthandler
import json
import mmap
import os
import signal
import sys
from multiprocessing.connection import Connection


def main(line: Connection, memory: mmap.mmap) -> None:
    # Slurm signals every process of a job, which then needs this one to finish its iteration.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, chain=True)
    spec = json.load(sys.stdin)

    import isaacgym  # noqa: F401 - it refuses to load after torch
    import numpy as np
    import torch

    from .physics import Physics

    torch.set_num_threads(1)  # the cores are PhysX's
    shared = torch.from_numpy(np.frombuffer(memory, np.float32).reshape(spec["shape"]))
    physics = Physics(spec)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            line.send_bytes(b"ready")
            line.recv_bytes()
            physics.table.copy_(shared)
            physics.step()
            shared.copy_(physics.table)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), mmap.mmap(int(sys.argv[2]), 0))
    os._exit(0)  # nothing needs saving, so PhysX need not be taken apart
