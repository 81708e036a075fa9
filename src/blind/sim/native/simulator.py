"""The kernel behind the simulator interface."""

import importlib

from blind.sim.base import Simulator
from blind.sim.config import SimConfig, Spheres
from blind.sim.native.model import pack


class Native(Simulator):
    def __init__(self, config: SimConfig, num_robots: int, spheres: Spheres | None, device: str) -> None:
        super().__init__(config, num_robots, spheres, device)
        target = importlib.import_module(f"blind.sim.native.{self.device.type}")
        self._launch = target.launcher(self.table, *pack(self.model))

    def step(self) -> None:
        self._launch()
