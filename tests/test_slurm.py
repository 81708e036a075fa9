"""Against the real one-node Slurm of `.ci/slurm.sh`, which has no `sacct`. They never touch any other cluster."""

import os
import signal
import subprocess

import pytest
from support import (
    QUICK_EVAL,
    TINY,
    assert_same_runs,
    finish,
    info,
    iterations_done,
    job_for,
    only,
    runs,
    start,
    train,
    wait_until,
)

from blind.cli import run

pytestmark = pytest.mark.skipif(not os.environ.get("BLIND_TEST_SLURM"), reason="no test Slurm: see .ci/slurm.sh")
SLURM = ["cluster=slurm", "cluster.cpus=1", "cluster.memory_gb=2"]
LONG = ["stage=1", "stage.iterations=300", "save_interval_s=0"]


@pytest.fixture(autouse=True)
def test_cluster(monkeypatch):
    monkeypatch.setenv("SLURM_CONF", os.environ["BLIND_TEST_SLURM"])
    yield
    if left := queue():
        slurm("scancel", *left)


@pytest.fixture
def brake(tmp_path):
    (tmp_path / "brake").touch()
    return tmp_path / "brake"


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def queue():
    return slurm("squeue", "--noheader", "--array", "--format=%i").split()


def launch(root, *arguments, **environment):
    return start("blind-run", *TINY, *QUICK_EVAL, f"root={root}", *arguments, **environment)


def log(root):
    return (only(root) / "run.log").read_text()


def test_the_papers_sweep_gives_the_same_weights_locally_and_on_slurm(tmp_path):
    sweep, root = ["sweep=paper", "scale=smoke", "threads=1", *QUICK_EVAL], tmp_path / "sur le cluster é"
    process = start("blind-run", *sweep, *SLURM, "hydra.launcher.array_parallelism=2", f"root={root}")
    assert run.main([*sweep, f"root={tmp_path / 'here'}"]) == 0
    finish(process)
    assert [info(branch)["parent"] for branch in runs(root, "stage3*")] == [only(root, "stage2*").name] * 13
    assert_same_runs(root, tmp_path / "here")


def test_a_time_out_and_a_pre_emption_each_save_and_resume(tmp_path, brake):
    root = tmp_path / "slurm"
    process = launch(root, *LONG, *SLURM, "cluster.time_min=1", BLIND_TEST_BRAKE=brake)
    assert train(tmp_path / "here", *LONG, "save_interval_s=60") == 0
    wait_until(lambda: iterations_done(root) and f"stopped by signal {signal.SIGUSR2:d}" in log(root))
    (job,) = queue()
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=10")
    done = iterations_done(root)
    wait_until(lambda: iterations_done(root) > done)
    slurm("srun", "--partition=urgent", "--exclusive", "true")
    assert f"stopped by signal {signal.SIGTERM:d}" in log(root)
    brake.unlink()
    finish(process)
    assert log(root).count("training from iteration 0 ") == 1 and log(root).count("training from") >= 3
    assert_same_runs(root, tmp_path / "here")


def test_a_killed_launcher_a_killed_job_and_ctrl_c(tmp_path, brake):
    root = tmp_path / "slurm"
    arguments = [*LONG, "-m", "hydra/launcher=submitit_slurm", "hydra.launcher.mem_gb=2"]
    process = launch(root, *arguments, BLIND_TEST_BRAKE=brake)
    wait_until(lambda: iterations_done(root))
    process.kill()
    finish(process, -signal.SIGKILL)
    (orphan,) = queue()

    process = launch(root, *arguments, BLIND_TEST_BRAKE=brake)
    assert any("already in Slurm's queue" in line for line in process.stdout) and queue() == [orphan]
    slurm("scancel", "--signal=KILL", orphan)
    wait_until(lambda: log(root).count("training from") == 2)  # the launch took it up again
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    wait_until(lambda: not queue())
    assert "stopped by signal" in log(root)

    output = finish(launch(root, *arguments, BLIND_TEST_KILL="metrics.csv:3"), 1)
    assert "ended before the run did" in output and info(only(root))["status"] == "failed"
    for place in (root, tmp_path / "here"):
        assert train(place, *LONG, "save_interval_s=60") == 0
    assert_same_runs(root, tmp_path / "here")


def test_failures_on_slurm_are_reported(tmp_path):
    assert "Slurm refused" in finish(launch(tmp_path, *SLURM, "cluster.partition=nowhere"), 1)
    doomed = tmp_path / "runs" / job_for(*TINY, "stage=1").name
    (doomed / "metrics.csv").mkdir(parents=True)
    output = finish(launch(tmp_path, *SLURM), 1)
    assert "Is a directory" in output and "not started" in output
    assert info(only(tmp_path))["status"] == "failed" and "Traceback" in log(tmp_path)
    assert slurm("squeue", "--noheader", "--states=FAILED", f"--jobs={(doomed / '.slurm_job').read_text()}")
