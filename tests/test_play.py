import ctypes.util
import math
import os
import shutil
import signal
import subprocess
import time

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from support import finish, start

from blind.cli import play
from blind.experiment.store import PRETRAINED
from blind.task.walking import Task

needs_osmesa = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="OSMesa is not installed")
SMALL = ["width=240", "height=240", "fps=10", "seconds=1.2"]


@pytest.fixture(autouse=True)
def no_display(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.setenv(name, "")  # so that whatever the command sets is undone
        monkeypatch.delenv(name)


def reddish(frame, green):
    """Pixels of a strong red (green near 0.1) or orange (near 0.5), below the captions."""
    red, others = frame[90:, :, 0].astype(float), frame[90:, :, 1:] / (frame[90:, :, :1] + 1.0)
    return int(((red > 110) & (abs(others[..., 0] - green) < 0.15) & (others[..., 1] < 0.4)).sum())


@needs_osmesa
def test_with_no_display_two_runs_go_side_by_side_into_a_video(tmp_path):
    assert "play-1.mp4" in finish(
        start("blind-play", f"versus={PRETRAINED}", "projectiles.first_s=[0.5,0.5]", "condition=projectiles", *SMALL)
    )
    reader = imageio_ffmpeg.read_frames(str(tmp_path / "play-1.mp4"))
    assert next(reader)["size"] == (480, 240)
    frames = np.array([np.frombuffer(frame, np.uint8).reshape(240, 480, 3) for frame in reader])
    assert len(frames) == 12
    assert abs(frames[:, :, 2:240].astype(int) - frames[:, :, 242:]).mean() < 3  # the same episode
    assert reddish(frames[3], 0.5) == 0 and max(reddish(frame, 0.5) for frame in frames[5:9]) > 20


@needs_osmesa
def test_a_gif_shows_the_limp_joint(tmp_path):
    finish(start("blind-play", "video=clips/limp é.gif", "condition=actuator", "intensity=500", *SMALL))
    with Image.open(tmp_path / "clips" / "limp é.gif") as gif:
        assert gif.n_frames >= 10
        gif.seek(2)
        assert reddish(np.asarray(gif.convert("RGB")), 0.15) > 30


def test_the_viewer_is_given_episodes_that_run_only_as_far_as_they_are_watched(monkeypatch):
    shown, steps, advance = [], [], Task.advance
    monkeypatch.setenv("DISPLAY", ":none")
    monkeypatch.setattr("blind.analysis.video.show", lambda episodes: shown.append(next(episodes)))
    monkeypatch.setattr(Task, "advance", lambda task, action: steps.append(task) or advance(task, action))
    for _ in range(2):
        assert play.main(["seconds=1.2"]) == 0
    [watched], [whole] = shown
    assert watched.at(0.3).time_s == pytest.approx(0.3) and len(steps) == 30 + 1
    assert whole.at(math.inf).time_s == pytest.approx(1.2)
    assert all(np.array_equal(watched.at(time_s).pose, whole.at(time_s).pose) for time_s in (-1, 0.1, 0.9, 5))


def test_the_missing_system_package_is_named(monkeypatch, capsys):
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: None)
    assert play.main([]) == 1
    assert "libosmesa6" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="Xvfb is not installed")
def test_the_viewer_shows_projectiles_in_a_window(tmp_path):
    screen = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "480x360x24", "-fbdir", tmp_path],
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        display = f":{screen.stdout.readline().strip()}"
        process = start(
            "blind-play",
            f"versus={PRETRAINED}",
            "seconds=2",
            "projectiles.interval_s=0.1",
            "projectiles.mass_kg=0.1",
            DISPLAY=display,
        )
        for _ in range(600):
            pixels = np.frombuffer((tmp_path / "Xvfb_screen0").read_bytes()[-480 * 360 * 4 :], np.uint8)
            seen = reddish(pixels.reshape(360, 480, 4)[..., 2::-1], 0.5)
            if seen > 10 or process.poll() is not None:
                break
            time.sleep(0.3)
        os.kill(process.pid, signal.SIGINT)
        assert finish(process, 130).endswith("blind-play: stopped\n") and seen > 10
    finally:
        screen.terminate()
        screen.wait()
