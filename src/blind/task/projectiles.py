"""Launching projectiles, noticing their impacts, and the radar that tracks them."""

import math

import torch
from torch import Tensor

from blind.sim.base import Simulator
from blind.sim.config import REGIONS
from blind.task.batch import Dice, Memory, columns
from blind.task.body import Body, into
from blind.task.config import Projectiles, steps
from blind.task.rewards import norm


class Launcher:
    def __init__(self, config: Projectiles, sim: Simulator, memory: Memory, dice: Dice) -> None:
        self._config, self._sim, self._dice = config, sim, dice
        slots = config.spheres.count
        self._slots = torch.arange(slots, device=sim.device)
        self._countdown, self._next_slot = memory.take(), memory.take()
        self._age = memory.take(slots)
        self._has_hit = memory.take(slots, len(REGIONS))

    def restart(self, which: Tensor) -> None:
        low, high = self._config.first_s
        self._countdown.add_(self._dice.uniform(steps(low), steps(high)).round() * which)

    def update(self) -> Tensor:
        """Retire and launch. Returns [robots, regions]: the force of each impact that began in this step, else 0."""
        config, state = self._config, self._sim.state
        pressing = state.impact_force > config.impact_force_n
        began = (state.impact_force * (pressing & (self._has_hit == 0))).amax(1)
        self._has_hit.masked_fill_(pressing, 1.0)
        self._age.add_(1)
        spent = (self._has_hit.sum(2) > 0) & ~pressing.any(2)
        landed = state.projectile_position[..., 2] <= config.radius_m
        self._sim.retire(spent | landed | (self._age >= steps(config.lifetime_s)))

        due = self._countdown.sub_(1) <= 0
        slot = due[:, None] & (self._next_slot[:, None] == self._slots)
        bearing = self._dice.uniform(-math.pi, math.pi)
        height = self._dice.uniform(*config.height_m)
        offset = columns(config.distance_m * bearing.cos(), config.distance_m * bearing.sin(), height)
        path = self._dice.uniform(-config.aim_m, config.aim_m, 3) - offset
        self._sim.launch(slot, state.centre_of_mass + offset, path * (config.speed / norm(path))[:, None])
        self._countdown.masked_fill_(due, steps(config.interval_s))
        self._next_slot.add_(due).remainder_(len(self._slots))
        self._age.masked_fill_(slot, 0.0)
        self._has_hit.masked_fill_(slot[..., None], 0.0)
        return began


def radar(sim: Simulator, body: Body, range_m: float) -> tuple[Tensor, Tensor, Tensor]:
    """The nearest active projectile's position and velocity relative to the base, in its frame; and if there is one."""
    state = sim.state
    position, velocity = torch.zeros_like(state.position), torch.zeros_like(state.position)
    nearest = torch.full_like(state.friction, range_m)
    for slot in range(state.projectile_active.shape[1]):
        offset = state.projectile_position[:, slot] - state.position
        distance = norm(offset)
        nearer = (state.projectile_active[:, slot] > 0) & (distance < nearest)
        nearest = distance.where(nearer, nearest)
        position = offset.where(nearer[:, None], position)
        velocity = (state.projectile_velocity[:, slot] - state.velocity).where(nearer[:, None], velocity)
    return into(body.axes, position), into(body.axes, velocity), (nearest < range_m).float()
