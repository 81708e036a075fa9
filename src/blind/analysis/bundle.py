"""An export: the policy, and all that is needed to run it without BLIND."""

import json
import warnings

import mujoco
import torch
from torch import Tensor

from blind.learning.export import sequential, to_onnx, to_torchscript
from blind.learning.networks import widths_of
from blind.sim import robot
from blind.sim.config import JOINTS, PHYSICS_STEP_S, STEP_S
from blind.task.config import TaskConfig
from blind.task.layout import ACTOR_SLOTS

FORMAT = 1
MEANING = {
    "phase": "sin and cos of 2 pi t / gait_period_s",
    "command_velocity": "vx, vy in m/s, base frame",
    "command_yaw_rate": "rad/s: clip(heading_gain x wrapped heading error, +-max_yaw_rate)",
    "joint_position": "rad",
    "joint_velocity": "rad/s",
    "last_action": "as executed: clipped, not scaled",
    "angular_velocity": "rad/s, base frame",
    "euler": "roll, pitch, yaw in rad, each in (-pi, pi]",
    "radar_position": "m: the nearest projectile from the base, base frame; 0 if none",
    "radar_velocity": "m/s: its velocity less the base's, base frame; 0 if none",
    "radar_detected": "1 or 0",
}


def bundle(name: str, task: TaskConfig, actor: dict[str, Tensor]) -> dict[str, bytes]:
    """Each file's content, by its name."""
    policy, control, observation = sequential(actor), task.control, task.observation
    inputs = widths_of(actor)[0]
    model: mujoco.MjModel = robot.build_spec().compile()
    test = (torch.randn(1, inputs, generator=torch.Generator().manual_seed(0)) * 16).round() / 128
    fields = [
        {
            "name": field,
            "start": at.start,
            "stop": at.stop,
            "scale": getattr(observation.scale, field, 1.0),
            "meaning": MEANING[field],
        }
        for field, at in ACTOR_SLOTS.items()
    ]
    description = {
        "format": FORMAT,
        "run": name,
        "policy_step_s": STEP_S,
        "physics_step_s": PHYSICS_STEP_S,
        "joints": JOINTS,
        "mjcf_joints": [model.actuator(i).name for i in range(model.nu)],
        "torque": "clip(kp (action_scale x clip(action, +-action_clip) - q) - kd q', +-torque_limit)",
        "kp": control.kp * 2,
        "kd": control.kd * 2,
        "torque_limit": (model.actuator_forcerange[:, 1] * control.effort_share).tolist(),
        "action_scale": control.action_scale,
        "action_clip": control.action_clip,
        "gait_period_s": task.gait.period_s,
        "heading_gain": task.commands.heading_gain,
        "max_yaw_rate": task.commands.max_yaw_rate,
        "observation": {
            "order": "frames are oldest first, and zero before the first; each field is scaled, then clipped",
            "frames": observation.actor_frames,
            "frame_size": inputs // observation.actor_frames,
            "clip": observation.clip,
            "fields": fields,
        },
        "test": {"obs": test[0].tolist(), "actions": policy(test)[0].tolist()},
    }
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # from torch 2.14, which deprecates it
        script = to_torchscript(policy)
    return {
        "policy.onnx": to_onnx(policy),
        "policy.pt": script,
        "policy.json": json.dumps(description, indent=1).encode(),
        "robot.xml": robot.MJCF.read_bytes(),
    }
