"""Walk the robot from an export, with only MuJoCo, NumPy and onnxruntime: python walk.py EXPORT_DIR"""

import json
import sys
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime

SECONDS, COMMAND, HEADING = 24.0, (0.4, 0.0), 0.0  # vx and vy in m/s; the heading to hold, in rad

folder = Path(sys.argv[1])
about = json.loads((folder / "policy.json").read_text())
layout = about["observation"]
policy = onnxruntime.InferenceSession(folder / "policy.onnx")


def act(obs):
    return policy.run(["actions"], {"obs": np.asarray(obs, np.float32).reshape(1, -1)})[0][0]


np.testing.assert_allclose(act(about["test"]["obs"]), about["test"]["actions"], atol=1e-5)

model = mujoco.MjModel.from_xml_path(str(folder / "robot.xml"))
model.actuator_gainprm[:, 0] = about["kp"]
model.actuator_biasprm[:, 1:3] = -np.column_stack([about["kp"], about["kd"]])
model.actuator_forcerange[:] = np.outer(about["torque_limit"], (-1, 1))
data = mujoco.MjData(model)
frames, action = np.zeros((layout["frames"], layout["frame_size"])), np.zeros(model.nu)

for _ in range(round(SECONDS / about["policy_step_s"])):
    w, x, y, z = data.qpos[3:7]
    roll, pitch = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)), np.arcsin(2 * (w * y - x * z))
    yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    if data.qpos[2] < 0.4:
        sys.exit(f"fell at {data.time:.1f} s")
    phase = 2 * np.pi * data.time / about["gait_period_s"]
    turn = about["heading_gain"] * ((HEADING - yaw + np.pi) % (2 * np.pi) - np.pi)
    readings = {
        "phase": (np.sin(phase), np.cos(phase)),
        "command_velocity": COMMAND,
        "command_yaw_rate": np.clip(turn, -about["max_yaw_rate"], about["max_yaw_rate"]),
        "joint_position": data.qpos[7:],
        "joint_velocity": data.qvel[6:],
        "last_action": action,
        "angular_velocity": data.qvel[3:6],
        "euler": (roll, pitch, yaw),
    }  # The radar's fields stay zero: nothing is flying at us.
    frames = np.roll(frames, -1, axis=0)
    for field in layout["fields"]:
        frames[-1, field["start"] : field["stop"]] = np.multiply(readings.get(field["name"], 0), field["scale"])
    action = np.clip(act(frames.clip(-layout["clip"], layout["clip"])), -about["action_clip"], about["action_clip"])
    data.ctrl[:] = about["action_scale"] * action
    mujoco.mj_step(model, data, nstep=round(about["policy_step_s"] / about["physics_step_s"]))

print(f"walked {np.hypot(*data.qpos[:2]):.1f} m in {data.time:.1f} s")
