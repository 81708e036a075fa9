"""What a moment looks like: the robot on a floor, with marks for projectiles, blinks and the radar."""

import mujoco
import numpy as np

from blind.analysis.replay import Moment, Replay
from blind.sim import robot
from blind.sim.config import JOINTS

Colour = tuple[float, float, float]
PROJECTILE, RADAR, OFF = (0.9, 0.45, 0.0), (0.0, 0.62, 0.45), (0.25, 0.25, 0.25)
# For each kind of blink that strikes joints: what to call it, and its colour.
MARKS: dict[str, tuple[str, Colour]] = {
    "sensor": ("masked", (0.0, 0.45, 0.85)),
    "actuator": ("limp", (0.85, 0.1, 0.1)),
    "weakened": ("weakened", (0.8, 0.35, 0.65)),
    "locked": ("locked", (0.4, 0.2, 0.7)),
}
TRAIL = 6
HEAD = np.array([0.01, 0.0, 0.52])
Geom = mujoco.mjtGeom


def stage_model(width: int = 640, height: int = 480) -> mujoco.MjModel:
    spec = robot.build_spec()
    texture, builtin = mujoco.mjtTexture, mujoco.mjtBuiltin
    size = {"width": 128, "height": 128}
    spec.add_texture(
        type=texture.mjTEXTURE_SKYBOX, builtin=builtin.mjBUILTIN_FLAT, rgb1=(1, 1, 1), rgb2=(1, 1, 1), **size
    )
    tiles = {"rgb1": (0.93, 0.93, 0.94), "rgb2": (0.84, 0.85, 0.87)}
    spec.add_texture(name="floor", type=texture.mjTEXTURE_2D, builtin=builtin.mjBUILTIN_CHECKER, **tiles, **size)
    floor = spec.add_material(name="floor", texuniform=True, texrepeat=(2, 2), specular=0)
    floor.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "floor"
    for geom in spec.geoms:
        geom.rgba = (0.47, 0.53, 0.62, 1)
    ground = spec.geom("ground")
    ground.material, ground.rgba = "floor", (1, 1, 1, 1)
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        pos=(0.5, -0.75, 2.5),
        dir=(-0.2, 0.3, -1),
        diffuse=(0.45,) * 3,
        specular=(0.1,) * 3,
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
    )
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.42,) * 3, (0.35,) * 3
    spec.visual.global_.offwidth, spec.visual.global_.offheight = width, height
    spec.visual.quality.shadowsize, spec.visual.quality.numslices, spec.visual.quality.numstacks = 1024, 20, 10
    spec.stat.extent, spec.visual.map.shadowclip = 2.0, 0.8
    return spec.compile()


def pose(model: mujoco.MjModel, data: mujoco.MjData, moment: Moment, shift: np.ndarray | float = 0.0) -> None:
    data.qpos[:] = moment.pose
    data.qpos[:3] += shift
    mujoco.mj_forward(model, data)


def aim(camera: mujoco.MjvCamera, replay: Replay, time_s: float) -> None:
    """Follow the base's mean position over a gait cycle, so that the view does not sway."""
    camera.lookat[:2] = np.mean([replay.at(time_s + lag).pose[:2] for lag in np.arange(-4, 4) * 0.08], axis=0)
    camera.lookat[2] = 0.85


def mark(scene: mujoco.MjvScene, data: mujoco.MjData, replay: Replay, moment: Moment) -> None:
    """Add the marks, for a robot that `pose` has placed."""

    def sphere(position: np.ndarray, radius: float, colour: Colour, opacity: float = 1.0) -> mujoco.MjvGeom:
        geom = scene.geoms[scene.ngeom]
        mujoco.mjv_initGeom(
            geom, Geom.mjGEOM_SPHERE, np.full(3, radius), position, np.eye(3).ravel(), np.array([*colour, opacity])
        )
        geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # which casts no shadow
        scene.ngeom += 1
        return geom

    shift = data.qpos[:3] - moment.pose[:3]
    for lag in range(TRAIL if replay.spheres else 0):  # a flight lasts six frames of video, so it leaves a trail
        for position in replay.at(moment.time_s - 0.02 * lag).projectiles:
            sphere(position + shift, replay.spheres.radius_m, PROJECTILE, 0.4 * (1 - lag / TRAIL) if lag else 1.0)  # type: ignore[union-attr]
    for size, (kind, (_, colour)) in enumerate(MARKS.items()):
        for joint in moment.blinks.get(kind, ()):
            in_torso = JOINTS[joint].endswith(("hip_roll", "hip_yaw"))
            sphere(data.xanchor[joint + 1], (0.16 if in_torso else 0.095) + 0.012 * size, colour, 0.75)
    head = data.xpos[1] + data.xmat[1].reshape(3, 3) @ HEAD
    sphere(head + np.array([0, 0, 0.13]), 0.04, OFF if "radar" in moment.blinks else RADAR)
    if moment.target is not None:
        mujoco.mjv_connector(sphere(head, 0.0, RADAR, 0.7), Geom.mjGEOM_CAPSULE, 0.005, head, moment.target + shift)


def captions(replay: Replay, moment: Moment) -> list[tuple[str, Colour]]:
    vx, vy, _ = moment.command
    lines = [(f"{moment.time_s:.1f} s, command {vx:+z.2f}, {vy:+z.2f} m/s", OFF)]
    if "radar" in moment.blinks:
        lines.append(("radar: blacked out", OFF))
    else:
        lines.append(("radar: tracking" if moment.target is not None else "radar: clear", RADAR))
    for kind, joints in moment.blinks.items():
        if kind != "radar":
            word, colour = MARKS.get(kind, (kind, OFF))
            lines.append((f"{word}: {', '.join(JOINTS[joint].replace('_', ' ') for joint in joints)}", colour))
    if moment.fell:
        lines.append(("fell", MARKS["actuator"][1]))
    elif any(replay.at(moment.time_s - lag / 100).hit for lag in range(25)):
        lines.append(("hit", PROJECTILE))
    return [(replay.title, (0, 0, 0)), *lines]
