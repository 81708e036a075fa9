"""Replays as MP4 or GIF, or in MuJoCo's viewer."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from blind import files
from blind.analysis import scene
from blind.analysis.replay import Replay
from blind.errors import BlindError

VIEW = {"distance": 3.0, "azimuth": 135.0, "elevation": -12.0}
HOLD_S = 1.0  # on the last frame, after a fall
LONGEST_FRAME_S = 0.1  # a machine that cannot keep up plays slowly, and does not fall ever further behind
GIF_PALETTE = "split[a][b];[a]palettegen=max_colors=96[p];[b][p]paletteuse=dither=none"


def duration_s(replays: list[Replay], known_s: float = math.inf) -> float:
    """As far as their first `known_s` seconds tell."""
    return max(last.time_s + HOLD_S * last.fell for last in (replay.at(known_s) for replay in replays))


def frames(replays: list[Replay], width: int, height: int, fps: int) -> Iterator[np.ndarray]:
    """A panel of width x height for each replay, side by side."""
    model = scene.stage_model(width, height)
    data, camera = mujoco.MjData(model), mujoco.MjvCamera()
    for name, value in VIEW.items():
        setattr(camera, name, value)
    size = max(11, height // 28)
    font = ImageFont.load_default(size)
    try:
        renderer = mujoco.Renderer(model, height, width)
    except (mujoco.FatalError, RuntimeError, AttributeError) as error:
        raise BlindError(f"cannot start OpenGL ({error}); install libosmesa6 and set MUJOCO_GL=osmesa") from None
    with renderer:
        for frame in range(max(1, round(duration_s(replays) * fps))):
            panels: list[np.ndarray] = []
            for replay in replays:
                moment = replay.at(frame / fps)
                scene.pose(model, data, moment)
                scene.aim(camera, replay, moment.time_s)
                renderer.update_scene(data, camera)
                scene.mark(renderer.scene, data, replay, moment)
                image = Image.fromarray(renderer.render())
                draw = ImageDraw.Draw(image)
                for row, (text, colour) in enumerate(scene.captions(replay, moment)):
                    ink = tuple(round(255 * part) for part in colour)
                    draw.text((size, size * (0.6 + 1.35 * row)), text, ink, font, stroke_width=2, stroke_fill="white")
                if panels:
                    draw.line((0, 0, 0, height), "grey")
                panels.append(np.asarray(image))
            yield np.hstack(panels)


def write_video(
    path: Path, replays: list[Replay], width: int, height: int, fps: int, on_frame: Callable[[], object]
) -> None:
    gif = {"codec": "gif", "pix_fmt_out": "pal8", "quality": None, "output_params": ["-vf", GIF_PALETTE]}
    with files.replacing(path) as partial:
        options = gif if path.suffix.lower() == ".gif" else {"quality": 7}
        writer = imageio_ffmpeg.write_frames(
            str(partial),
            (width * len(replays), height),
            fps=fps,
            macro_block_size=2,
            ffmpeg_log_level="error",
            **options,
        )
        try:
            writer.send(None)
            for frame in frames(replays, width, height, fps):
                writer.send(frame)
                on_frame()
        finally:
            writer.close()


@contextlib.contextmanager
def _window(model: mujoco.MjModel, data: mujoco.MjData) -> Iterator[Any]:
    """MuJoCo's viewer. Its thread must end before Python does, or closing GLFW under it is a segmentation fault."""
    from mujoco import viewer

    before = set(threading.enumerate())
    try:
        with viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False) as window:
            yield window
    finally:
        for thread in set(threading.enumerate()) - before:
            thread.join(30)


def show(episodes: Iterator[list[Replay]]) -> None:
    """One episode after another, until the window is closed. A second robot walks 3 m to the first one's left."""
    model = scene.stage_model()
    first, second = mujoco.MjData(model), mujoco.MjData(model)
    replays = next(episodes)
    with _window(model, first) as window:
        for name, value in (VIEW | {"distance": VIEW["distance"] * len(replays)}).items():
            setattr(window.cam, name, value)
        now = 0.0
        while window.is_running():
            began = time.monotonic()
            if now > duration_s(replays, now + LONGEST_FRAME_S):
                replays, now = next(episodes), 0.0
            texts = []
            corners = (mujoco.mjtGridPos.mjGRID_TOPRIGHT, mujoco.mjtGridPos.mjGRID_TOPLEFT)
            with window.lock():
                window.user_scn.ngeom = 0
                for i, (replay, data) in enumerate(zip(replays, (first, second), strict=False)):
                    moment = replay.at(now)
                    scene.pose(model, data, moment, np.array([0, 3.0 * i, 0]))
                    if data is second:
                        moving = mujoco.mjtCatBit.mjCAT_DYNAMIC
                        mujoco.mjv_addGeoms(model, data, window.opt, window.perturb, moving, window.user_scn)
                    scene.mark(window.user_scn, data, replay, moment)
                    lines = "\n".join(text for text, _ in scene.captions(replay, moment))
                    texts.append((mujoco.mjtFontScale.mjFONTSCALE_150, corners[i], lines, ""))
                scene.aim(window.cam, replays[0], now)
                window.cam.lookat[1] += 1.5 * (len(replays) - 1)
            window.set_texts(texts)
            window.sync()
            time.sleep(max(0.0, began + 1 / 60 - time.monotonic()))
            now += min(time.monotonic() - began, LONGEST_FRAME_S)
