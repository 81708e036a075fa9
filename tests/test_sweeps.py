"""Sweeps on one machine lose no work, whatever happens to them."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
from support import (
    QUICK_EVAL,
    TINY,
    assert_same_runs,
    finish,
    info,
    iterations_done,
    only,
    runs,
    start,
    train,
    wait_until,
)

from blind.experiment import hardware, local
from blind.learning import checkpoint
from blind.learning.trainer import Trainer

SWEEP = ["-m", "blink=none,combined", "stage.iterations=12", "save_interval_s=0"]


def launch(root, *arguments, **environment):
    return start("blind-run", *TINY, *QUICK_EVAL, *SWEEP, f"root={root}", *arguments, **environment)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    root = tmp_path_factory.mktemp("reference")
    assert train(root, *SWEEP) == 0
    return root


def assert_sound(root):
    """Whatever is there can be read, and no file runs ahead of its checkpoint."""
    for run in runs(root):
        saved = checkpoint.load(run / "checkpoint.pt")[0]["iteration"] if (run / "checkpoint.pt").exists() else 0
        rows = list(pd.read_csv(run / "metrics.csv").iteration) if (run / "metrics.csv").exists() else []
        assert rows == list(range(1, len(rows) + 1)) and len(rows) <= saved
        assert not (run / "run.json").exists() or info(run)["iteration"] <= saved


def test_a_sweep_ends_with_tidy_results_and_a_report(reference):
    (folder,) = (reference / "sweeps").iterdir()
    results = pd.read_csv(folder / "results.csv")
    assert results[["blink", "condition"]].to_numpy().tolist() == [
        [b, c] for b in ("none", "combined") for c in ("calm", "combined")
    ]
    episodes = pd.read_csv(only(reference, "stage3-combined*") / "episodes.csv")
    assert list(results["return"][2:]) == pytest.approx(list(episodes.groupby("condition")["return"].mean()), abs=1e-4)
    assert (results.return_low < results["return"]).all() and (folder / "report.html").exists()


def test_sigkill_during_saves_and_at_random_moments(tmp_path, reference):
    done = 0
    for victim in ("checkpoint.pt:2", "metrics.csv:4", "run.json:14", "episodes.csv:2"):
        finish(launch(tmp_path, BLIND_TEST_KILL=victim), -signal.SIGKILL)
        assert_sound(tmp_path)
        assert iterations_done(tmp_path) >= done
        done = iterations_done(tmp_path)
    dice = random.Random(0)
    for _ in range(2):
        process = launch(tmp_path, BLIND_TEST_BRAKE=tmp_path)
        wait_until(lambda: iterations_done(tmp_path) > done)  # noqa: B023
        time.sleep(dice.uniform(0, 0.6))
        process.kill()
        finish(process, -signal.SIGKILL)
        assert_sound(tmp_path)
        done = iterations_done(tmp_path)
    assert train(tmp_path, *SWEEP) == 0
    assert_same_runs(tmp_path, reference)
    assert not list(tmp_path.glob("runs/*/.*partial*"))


def test_two_launches_at_once_train_each_run_once(tmp_path, reference):
    (brake := tmp_path / "brake").touch()
    both = [launch(tmp_path, BLIND_TEST_BRAKE=brake) for _ in range(2)]
    wait_until(lambda: iterations_done(tmp_path) > 4)
    brake.unlink()
    assert "another process is working on it" in "".join(map(finish, both))
    assert_same_runs(tmp_path, reference)
    assert all((run / "run.log").read_text().count("training from") == 1 for run in runs(tmp_path))


def test_local_jobs_survive_ctrl_c_and_a_killed_sibling(tmp_path, reference):
    (brake := tmp_path / "brake").touch()
    arguments = ("cluster=local", "cluster.jobs=2", "save_interval_s=0.1")
    process = launch(tmp_path, *arguments, BLIND_TEST_BRAKE=brake)
    wait_until(lambda: all(iterations_done(tmp_path, f"stage3-{blink}*") for blink in ("none", "combined")))
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in finish(process, 130)
    assert all("stopped by signal" in (run / "run.log").read_text() for run in runs(tmp_path, "stage3*"))

    process, done = launch(tmp_path, *arguments, BLIND_TEST_BRAKE=brake), iterations_done(tmp_path, "stage3-none*")
    wait_until(lambda: iterations_done(tmp_path, "stage3-none*") > done)
    for child in psutil.Process(process.pid).children(recursive=True):
        if any("stage3-none" in file.path for file in child.open_files()):
            child.kill()
    brake.unlink()
    assert "SIGKILL" in finish(process, 1)
    assert [info(run)["status"] for run in runs(tmp_path, "stage3*")] == ["finished", "failed"]
    assert train(tmp_path, *SWEEP) == 0
    assert_same_runs(tmp_path, reference)


def test_local_jobs_share_out_gpus(monkeypatch):
    monkeypatch.setattr(hardware, "gpus", lambda: 2)
    assert local.slots("auto", "auto", "mujoco") == ["cuda:0", "cuda:1"]
    assert local.slots(3, "cuda", "mujoco") == ["cuda:0", "cuda:1", "cuda:0"]
    assert local.slots(2, "cuda:1", "mujoco") == ["cuda:1", "cuda:1"]


def test_a_failed_job_stops_its_children_and_not_its_siblings(tmp_path, monkeypatch, capsys):
    inherit, calls = Trainer.inherit, []

    def second_fails(self, weights):
        calls.append(1)
        inherit(self, weights if len(calls) != 2 else {})

    monkeypatch.setattr(Trainer, "inherit", second_fails)
    assert train(tmp_path, "-m", "seed=0,1", "blink=none,radar", "sweep_name=mine") == 1
    failures = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED")]
    assert len(failures) == 3 and "KeyError" in failures[0] and "not started" in failures[2]
    failed = only(tmp_path, "stage2-seed1*")
    assert info(failed)["status"] == "failed" and "second_fails" in (failed / "run.log").read_text()
    assert not runs(tmp_path, "stage3*seed1*")
    results = pd.read_csv(tmp_path / "sweeps" / "mine" / "results.csv")
    assert results.groupby("seed").status.unique().map(list).tolist() == [["finished"], ["missing"]]
    assert "3 of 8 runs did not finish" in (tmp_path / "sweeps" / "mine" / "report.html").read_text()


def test_a_root_with_spaces_and_accents_can_be_moved(tmp_path, reference, capsys):
    root, moved = tmp_path / "mes essais (été)", tmp_path / "Übung, 2"
    assert train(root, "stage=2", "eval.conditions=[]") == 0
    shutil.move(root, moved)
    assert train(moved, *SWEEP) == 0
    assert "2 already done" in capsys.readouterr().out
    assert_same_runs(moved, reference)
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in moved.rglob("*") if path.is_file())


@contextlib.contextmanager
def small_disk(folder):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("room", [0, 100_000])
def test_a_full_disk(tmp_path, reference, monkeypatch, capsys, room):
    with small_disk(tmp_path):
        iterate, calls = Trainer.iterate, []

        def fill_the_disk(self):
            calls.append(1)
            if len(calls) == 9:
                (tmp_path / "ballast").write_bytes(bytes(shutil.disk_usage(tmp_path).free - room))
            return iterate(self)

        monkeypatch.setattr(Trainer, "iterate", fill_the_disk)
        assert train(tmp_path, *SWEEP) == 1
        assert "No space left on device" in capsys.readouterr().err
        assert_sound(tmp_path)
        assert iterations_done(tmp_path) >= 8
        (tmp_path / "ballast").unlink()
        assert train(tmp_path, *SWEEP) == 0
        assert_same_runs(tmp_path, reference)
