"""The worker behind the simulator interface."""

import dataclasses
from typing import Any

import torch

from blind.errors import BlindError
from blind.sim import layout
from blind.sim.base import Simulator
from blind.sim.config import GRAVITY, PHYSICS_STEP_S, PHYSICS_STEPS, SimConfig, Spheres
from blind.sim.isaac import asset
from blind.sim.isaac.process import Worker


class IsaacGym(Simulator):
    """Friction and mass are built into PhysX's scene. So the worker starts at the first step, once they are known, and
    another takes over from the table if they change."""

    def __init__(self, config: SimConfig, num_robots: int, spheres: Spheres | None, device: str) -> None:
        super().__init__(config, num_robots, spheres, device)
        self._python, self._robot = config.interpreter(), asset.describe(self.model)
        self._stand_in = self.table[:, :1].clone()  # a sound robot, marked as moved
        self._worker: Worker | None = None
        self._built_with = torch.empty(0)

    def step(self) -> None:
        table = self.table[:, : self.num_robots]
        try:
            worker = self._current_worker()
            shared = torch.from_numpy(worker.table)
            # PhysX solves all robots as one scene, so it is never shown numbers that could bring the others down.
            sound = table.isfinite().all(0)
            shared.copy_(table.where(sound, self._stand_in))
            worker.step()
        except BaseException:
            self.close()  # an answer may still be on its way
            raise
        table.copy_(shared.to(self.device).where(sound, table))
        self.state.position.masked_fill_(~sound[:, None], torch.nan)
        self.state.moved.copy_(~sound)

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _current_worker(self) -> Worker:
        wanted = torch.stack([self.state.friction, self.state.base_mass])
        if not self._worker or not torch.equal(wanted, self._built_with):
            if not (wanted.isfinite().all() and wanted[0].min() >= 0 and wanted[1].min() > 0):
                raise BlindError("sim=isaacgym: every robot needs a finite friction >= 0 and a finite base mass > 0")
            self.close()
            self._worker = Worker(self._python, (len(self.table), self.num_robots), self._scene())
            self._built_with = wanted
            self.state.moved.fill_(1.0)
        return self._worker

    def _scene(self) -> dict[str, Any]:
        """All that the worker knows."""
        return self._robot | {
            "gpu": (self.device.index or 0) if self.device.type == "cuda" else None,
            "threads": torch.get_num_threads(),
            "step_s": PHYSICS_STEP_S,
            "steps": PHYSICS_STEPS,
            "gravity": GRAVITY,
            "friction": self.state.friction.tolist(),
            "base_mass": self.state.base_mass.tolist(),
            "spheres": dataclasses.asdict(self.spheres) if self.spheres else None,
            "fields": layout.FIELDS,
            "projectile_fields": layout.PROJECTILE_FIELDS,
        }
