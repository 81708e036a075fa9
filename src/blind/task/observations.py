"""What the actor and critic see: each step's frame, and the stack of recent frames."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from blind.sim.base import readable
from blind.task.batch import Dice, columns
from blind.task.config import Observation
from blind.task.layout import ACTOR, ACTOR_SLOTS, CRITIC, HAZARDS, RADAR, RADAR_SLOTS, per_slot
from blind.task.projectiles import radar

if TYPE_CHECKING:
    from blind.task.walking import Task


class History:
    """The last few frames, oldest first, with zeros before an episode's first."""

    def __init__(self, num_robots: int, frames: int, width: int, device: torch.device) -> None:
        self.frames = torch.zeros(num_robots, frames, width, device=device)
        self._spare = torch.zeros_like(self.frames)

    def swap(self) -> None:
        self.frames, self._spare = self._spare, self.frames

    def push(self, frame: Tensor, restarted: Tensor) -> Tensor:
        """Returns [robots, frames x width]. It outlasts the next push, since a learner stores it only after that."""
        self.swap()
        self.frames[:, :-1] = self._spare[:, 1:]
        if readable(restarted):  # which spares a pass over every robot
            self.frames[restarted.nonzero()[:, 0]] = 0.0
        else:
            self.frames.masked_fill_(restarted[:, None, None], 0.0)
        self.frames[:, -1] = frame
        return self.frames.flatten(1)


class Senses:
    def __init__(self, config: Observation, num_robots: int, dice: Dice, device: torch.device, hazards: bool) -> None:
        self._config, self._dice = config, dice
        self.critic_layout = CRITIC | HAZARDS if hazards else CRITIC
        self._actor_scale = torch.tensor(per_slot(ACTOR, config.scale, 1.0), device=device)
        self._critic_scale = torch.tensor(per_slot(self.critic_layout, config.scale, 1.0), device=device)
        self._noise = torch.tensor(per_slot(ACTOR, config.noise, 0.0), device=device)
        self.actor = History(num_robots, config.actor_frames, len(self._actor_scale), device)
        self.critic = History(num_robots, config.critic_frames, len(self._critic_scale), device)

    def observe(self, t: Task, restarted: Tensor, critic: bool) -> dict[str, Tensor]:
        truth = {
            "phase": t.phase.sin_cos,
            "command_velocity": t.command[:, :2],
            "command_yaw_rate": t.command[:, 2],
            "joint_position": t.state.joint_position,
            "joint_velocity": t.state.joint_velocity,
            "last_action": t.action,
            "angular_velocity": t.body.angular_velocity,
            "euler": t.body.euler,
            "pose_error": t.state.joint_position - t.phase.reference,
            "linear_velocity": t.body.velocity,
            "last_push": t.last_push,
            "foot_friction": t.foot_friction,
            "base_mass": t.state.base_mass,
            "stance": t.phase.stance.float(),
            "foot_contact": t.feet.contact,
        } | dict(zip(RADAR, radar(t.sim, t.body, self._config.radar_range_m), strict=True))
        actor = columns(*(truth[name] for name in ACTOR)).addcmul_(self._dice.normal(len(self._noise)), self._noise)
        actor[:, RADAR_SLOTS].masked_fill_(truth["radar_detected"][:, None] == 0, 0.0)
        for blink in t.blinks.values():
            for name in blink.kind.zeroes:
                actor[:, ACTOR_SLOTS[name]].masked_fill_(blink.struck, 0.0)
        clip = self._config.clip
        obs = {"actor": self.actor.push(actor.mul_(self._actor_scale).clamp_(-clip, clip), restarted)}
        if critic:
            if "motor_fault" in self.critic_layout:
                faults = (blink.share_left for blink in t.blinks.values() if blink.kind.motors)
                truth["motor_fault"] = sum(faults, torch.zeros_like(t.action))
            frame = columns(*(truth[name] for name in self.critic_layout))
            obs["critic"] = self.critic.push(frame.mul_(self._critic_scale).clamp_(-clip, clip), restarted)
        return obs
