"""The walking task: one policy step, from action to observation.

Nothing here indexes by a mask, or branches on a tensor but through `maybe`, so a step never waits for a GPU.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from blind.sim.base import assign, make_simulator, maybe
from blind.sim.config import JOINTS, REGIONS, STEP_S, SimConfig
from blind.task.batch import Dice, Memory, columns
from blind.task.blinks import Blink
from blind.task.body import Body
from blind.task.config import Hazards, TaskConfig, steps
from blind.task.gait import Feet, Phase
from blind.task.observations import Senses
from blind.task.projectiles import Launcher
from blind.task.rewards import TERMS, norm

BROKEN = 1e7  # no sound robot's state and forces add up to this


@dataclass
class Outcome:
    """Of one step. All [robots, ...]."""

    reward: Tensor
    terms: Tensor  # [robots, terms]: weighted, before the sum is clipped
    fell: Tensor
    timed_out: Tensor
    broken: Tensor  # the physics stopped being finite; also counts as `fell`
    impact_n: Tensor  # [robots, regions]: the force of the impacts that began

    @property
    def done(self) -> Tensor:
        return self.fell | self.timed_out


class Task:
    """Alternate `advance` and `observe`. Between the two, a finished robot still shows the state that it ended in."""

    def __init__(
        self,
        config: TaskConfig,
        hazards: Hazards,
        sim: SimConfig,
        num_robots: int,
        seed: tuple[int, ...],
        device: str,
        critic_sees_hazards: bool = False,
    ) -> None:
        self.config, self.num_robots, self.device = config, num_robots, torch.device(device)
        self.sim = make_simulator(sim, num_robots, hazards.projectiles.spheres if hazards.projectiles else None, device)
        self.state = self.sim.state
        self.dice = {
            name: Dice(seed, name, num_robots, self.device) for name in ("robot", "projectiles", *hazards.blinks)
        }
        self._dice = self.dice["robot"]

        self.memory = memory = Memory(num_robots, self.device)
        self.clock, self.age = memory.take(), memory.take()  # in steps; they differ in training's first episodes
        self.command, self.heading, self.last_push = memory.take(3), memory.take(), memory.take(5)
        self.action, self.last_action, self.second_last_action = (memory.take(len(JOINTS)) for _ in range(3))
        self.last_velocity, self.last_angular_velocity = memory.take(3), memory.take(3)  # world frame
        self.last_joint_velocity = memory.take(len(JOINTS))
        self.feet = Feet(memory)
        self.blinks = {name: Blink(name, mode, memory, self.dice[name]) for name, mode in hazards.blinks.items()}
        projectiles = hazards.projectiles
        self.launcher = Launcher(projectiles, self.sim, memory, self.dice["projectiles"]) if projectiles else None
        self.senses = Senses(config.observation, num_robots, self._dice, self.device, critic_sees_hazards)

        def tensor(values: Any) -> Tensor:
            return torch.tensor(values, device=device)

        self._kp, self._kd = tensor(config.control.kp * 2), tensor(config.control.kd * 2)
        self._swing_rad = tensor(config.gait.swing_rad)[:, None]
        self._weights = tensor([STEP_S * term["weight"] for term in config.rewards.values()])
        self._terms = [
            (TERMS[name], {key: value for key, value in term.items() if key != "weight"})
            for name, term in config.rewards.items()
        ]
        self._no_impact = torch.zeros(len(REGIONS), num_robots, device=device).T

        spread = config.randomisation
        self.foot_friction = self._dice.uniform(*spread.foot_friction)
        self.state.friction.copy_((self.foot_friction + spread.ground_friction) / 2)
        self.state.base_mass.add_(self._dice.uniform(*spread.added_mass_kg))

    def start(self, staggered: bool = False, critic: bool = True) -> dict[str, Tensor]:
        """Begin every robot's first episode. `staggered` sets each clock at random, to spread the time-outs."""
        everyone = torch.ones(self.num_robots, dtype=torch.bool, device=self.device)
        self._prepare(everyone)
        if staggered:
            self.clock.copy_(self._dice.uniform(0, steps(self.config.episode.length_s)).floor())
        self._measure()
        return self.senses.observe(self, everyone, critic)

    def advance(self, action: Tensor) -> Outcome:
        self._command_motors(action)
        self.sim.step()
        self.clock.add_(1)
        self.age.add_(1)
        self._measure()
        self.feet.update(self.state, self.phase.stance, self.config.contact_force_n, self.age == 1)
        self.velocity_error = norm(self.body.velocity[:, :2] - self.command[:, :2])
        self.yaw_rate_error = (self.body.angular_velocity[:, 2] - self.command[:, 2]).abs()

        broken = ~(self.sim.table[:, : self.num_robots].abs().sum(0) < BROKEN)
        terms = columns(*(term(self, **parameters) for term, parameters in self._terms)).mul_(self._weights)
        terms.masked_fill_(broken[:, None], 0.0)
        episode = self.config.episode
        tilted = self.body.euler[:, :2].abs().amax(1) > episode.fall_tilt_rad
        fell = broken | tilted | (self.state.position[:, 2] < episode.fall_height_m)
        timed_out = ~fell & (self.clock >= steps(episode.length_s))
        impact_n = self.launcher.update().masked_fill_(broken[:, None], 0.0) if self.launcher else self._no_impact
        return Outcome(terms.sum(1).clamp(min=0), terms, fell, timed_out, broken, impact_n)

    def observe(self, outcome: Outcome, critic: bool = True) -> dict[str, Tensor]:
        """Restart the robots that are done, and return the `actor` and `critic` observations."""
        for blink in self.blinks.values():
            blink.update(outcome.impact_n, self.clock, self.state.joint_position)
        done = outcome.done
        if maybe(self._prepare(done)):
            self._measure()
        return self.senses.observe(self, done, critic)

    def _command_motors(self, action: Tensor) -> None:
        control, state = self.config.control, self.state
        self.second_last_action.copy_(self.last_action)
        self.last_action.copy_(self.action)
        self.action.copy_(action).clamp_(-control.action_clip, control.action_clip)
        self.action.lerp_(self.last_action, self._dice.uniform(0, control.action_lag, 1))
        self.action.mul_(self._dice.normal(len(JOINTS)).mul_(control.action_noise).add_(1))
        state.target.copy_(self.action).mul_(control.action_scale)
        state.kp.copy_(self._kp)
        state.kd.copy_(self._kd)
        state.torque_limit.copy_(self.sim.effort * control.effort_share)
        for blink in self.blinks.values():
            if blink.kind.motors:
                blink.kind.motors(state, blink)
        self.last_velocity.copy_(state.velocity)
        self.last_angular_velocity.copy_(state.angular_velocity)
        self.last_joint_velocity.copy_(state.joint_velocity)

    def _prepare(self, done: Tensor) -> Tensor:
        """Pushes, resets and new commands, where they are due. Returns the robots that had any."""
        dice, spread, episode, commands = (
            self._dice,
            self.config.randomisation,
            self.config.episode,
            self.config.commands,
        )
        pushed = self.clock % steps(spread.push_interval_s) == 0
        push = columns(dice.uniform(-1, 1, 2) * spread.push_speed, dice.uniform(-1, 1, 3) * spread.push_spin)
        self.sim.push(pushed, push[:, :2], push[:, 2:])
        assign(self.last_push, pushed, push)

        pose = dice.uniform(-1, 1, len(JOINTS))
        if maybe(done):
            self.sim.reset(done, episode.start_height_m, pose * episode.start_joint_rad)
            self.memory.clear(done)
        if self.launcher:
            self.launcher.restart(done)

        due = self.clock % steps(commands.interval_s) == 0
        velocity = columns(dice.uniform(*commands.vx), dice.uniform(*commands.vy))
        assign(self.command[:, :2], due, velocity * (norm(velocity) > commands.dead_zone)[:, None])
        assign(self.heading, due, dice.uniform(*commands.heading))
        return pushed | due

    def _measure(self) -> None:
        commands = self.config.commands
        self.body = Body.of(self.state)
        self.phase = Phase(self.config.gait, self._swing_rad, self.clock)
        error = (self.heading - self.body.euler[:, 2] + math.pi) % (2 * math.pi) - math.pi
        self.command[:, 2] = (commands.heading_gain * error).clamp(-commands.max_yaw_rate, commands.max_yaw_rate)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sim.close()
