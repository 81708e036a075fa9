"""Planning, and the refusal of bad input."""

import subprocess
import sys

import pytest
from support import composer, job_for

from blind.cli import run
from blind.experiment import hardware
from blind.experiment.compose import CONF, Composer
from blind.experiment.plan import make_plan

REFUSED = {
    "intensty=2": ("intensty", "did you mean intensity"),
    "+intensty=2": ("intensty", "did you mean intensity"),
    "++ppo.gama=0.9": ("ppo.gama", "gamma"),
    "scael=laptop": ("scael", "scale"),
    "blink=sensr": ("blink=sensr", "actuator", "radar"),
    "blink=null": ("blink=null", "none"),
    "blink=off": ("blink=off", "none"),
    "~blink": ("blink", "none"),
    "stage=4": ("stage=4", "1, 2, 3"),
    "stage=1 blink=sensor": ("blink=sensor", "stage=3"),
    "stage=2 blink.radar.background=true": ("blink", "stage=3"),
    "stage=2 intensity=2": ("intensity", "stage 3"),
    "stage2_blink=nothing": ("stage2_blink", "impacts"),
    "intensity=nan": ("intensity=nan", "finite"),
    "intensity=-1": ("intensity=-1", "0"),
    "intensity=true": ("intensity", "number"),
    "blink=combined intensity=101": ("intensity=101", "0 to 100"),
    "blink=sensor blink.radar.duration_steps=9": ("blink.radar.duration_steps", "no effect"),
    "blink=sensor blink.radar.probability=0.1": ("blink.radar.probability", "no effect"),
    "blink.sensr.impact=true": ("sensr", "sensor"),
    "seed=1.5": ("seed=1.5", "integer"),
    "seed=-1": ("seed=-1",),
    "seed=0,1": ("seed", "-m"),
    "seed.x=1": ("seed.x",),
    "seed=${nothing}": ("nothing",),
    "seed": ("key=value",),
    "seed=[": ("seed=[",),
    "num_envs=0": ("num_envs=0",),
    "num_envs=1000000 ppo.steps_per_iteration=5000": ("num_envs=1000000", "GB", "at most"),
    "stage.iterations=1e12": ("stage.iterations",),
    "task=3": ("task", "section"),
    "task.commands.vx=[1,0]": ("task.commands.vx", "low <= high"),
    "task.control.kp=[1,2]": ("task.control.kp", "6"),
    "+task.rewards.grace.weight=1": ("grace", "upright"),
    "task.rewards.upright.wieght=1": ("wieght", "weight"),
    "projectiles.interval_s=0.01": ("interval_s", "16"),
    "eval.conditions=[clam]": ("clam", "calm"),
    "device=gpu": ("device=gpu", "cuda:N"),
    "device=cuda": ("device=cuda", "cpu"),
    "threads=0": ("threads=0",),
    "wandb.mode=on": ("wandb.mode", "offline"),
    "parent=nowhere": ("parent=nowhere", "no such"),
    "root=/proc/version/x": ("root", "not a directory"),
    "sweep_name=../up": ("sweep_name", "slash"),
    "cluster.partition=gpu": ("cluster.partition",),
    "cluster=slurm cluster.memory_gb=1 num_envs=40000 dry_run=true": ("num_envs", "1.0 GB"),
    "cluster=slurm device=cuda dry_run=true": ("device=cuda", "cluster.gpus=1"),
    "cluster=slurm hydra.launcher.partiton=x": ("hydra.launcher.partiton", "partition"),
    "hydra/launcher=submitit_slurm": ("hydra/launcher", "-m"),
    "-m hydra/launcher=submitit_local": ("hydra/launcher", "cluster=local"),
    "-m hydra/launcher=submitit_slurm cluster=local": ("contradicts",),
    "hydra.launcher.partition=gpu": ("hydra.launcher.partition", "cluster=slurm"),
    "hydra.run.dir=out": ("hydra.run.dir", "root="),
    "-m sweep=branches,ablation": ("sweep", "one value"),
    "-m seed=range(1000000000)": ("seed", "20000"),
    "-m blink=sensor intensity=1,nan": ("intensity=nan",),
    "--config-dir nowhere": ("nowhere",),
    "blink=radar blink.radar.joints=3": ("radar", "joints"),
    "blink=sensor blink.sensor.strength=0.5": ("sensor", "strength"),
    "eval.speeds=[3]": ("eval.speeds", "eval.conditions=speeds"),
    "stage=1 stage2_blink=none": ("stage2_blink", "no effect"),
    "sim.python=python": ("sim.python", "sim=isaacgym"),
    "hydra/job_logging=disabled": ("hydra/job_logging", "no effect"),
    "task.episode.fall_height_m=5": ("fall_height_m", "0.85"),
    "task.rewards.yaw_tracking.sharpness=-9": ("yaw_tracking.sharpness", "negative"),
    "cluster=slurm hydra.launcher.cpus_per_task=-3": ("cpus_per_task", "at least 1"),
    "root=~nobody_here/x": ("root", "no such user"),
    "-m seed=range(0,3,0)": ("seed",),
    "--multi": ("--multi",),
}


@pytest.mark.parametrize("line", REFUSED)
def test_bad_input_is_refused_in_one_line_with_nothing_written(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hardware, "gpus", lambda: 0)
    monkeypatch.setattr(run, "Composer", lambda folder, name: Composer(folder) if folder else composer())
    assert run.main(["scale=smoke", *line.split()]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert all(part in message for part in REFUSED[line]), message
    assert not list(tmp_path.iterdir())


def test_planning_imports_nothing_heavy_and_a_dry_run_writes_nothing(tmp_path):
    script = "import sys; from blind.cli.run import main; main(sys.argv[1:]); print(sorted(sys.modules))"
    arguments = ["sweep=paper", "seed=0,1", "dry_run=true", "device=cpu"]
    output = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert "Plan: 30 runs" in output and not list(tmp_path.iterdir())
    assert not any(f"'{name}'" in output for name in ("torch", "numba", "mujoco", "pandas", "wandb"))


@pytest.mark.parametrize(
    ("line", "branches", "ancestors"),
    [
        ("sweep=branches", 5, 2),
        ("sweep=ablation", 9, 2),
        ("sweep=paper", 13, 2),
        ("sweep=paper seed=0,1,2", 39, 6),
        ("sweep=paper blink=sensor", 3, 2),
        ("blink=sensor,actuator,radar intensity=0.5,2.0", 6, 2),
        ("blink=none,actuator intensity=0,2,2.0", 2, 2),
        ("blink=glob(c*) stage.learning_rate=1e-4,1e-5", 4, 2),
        ("ppo.actor_layers=[8],[8,8]", 2, 4),
        ("stage=1,2,3 eval.seed=0,1", 1, 2),
    ],
)
def test_sweeps_train_each_run_once(line, branches, ancestors):
    stages = [job.spec.stage for job in make_plan(composer(), line.split(), multirun=True).jobs.values()]
    assert (stages.count(3), len(stages) - stages.count(3)) == (branches, ancestors)


@pytest.mark.parametrize("file", sorted(f"{path.parent.name}={path.stem}" for path in CONF.glob("*/*.yaml")))
def test_every_shipped_file_composes(file):
    python = [f"sim.python={sys.executable}"] if file == "sim=isaacgym" else []
    assert make_plan(composer(), [file, *python]).jobs


def test_slurm_settings_reach_hydras_launcher():
    ours = make_plan(
        composer(), ["cluster=slurm", "cluster.partition=gpu", "cluster.gpus=1", "hydra.launcher.qos=long"]
    )
    assert ours.slurm.items() >= {"partition": "gpu", "gpus_per_node": 1, "qos": "long", "mem_gb": 8}.items()
    hydras = make_plan(composer(), ["hydra/launcher=submitit_slurm", "hydra.launcher.timeout_min=7"], multirun=True)
    assert hydras.slurm["timeout_min"] == 7


def test_an_override_can_refer_to_another():
    assert job_for("seed=5", "stage.iterations=${seed}").spec.schedule.iterations == 5


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_users_own_files(tmp_path, encode):
    for name, text in {
        "blink/long.yaml": "# très long\nsensor: {background: on, duration_steps: 200}\n",
        "blink/radar.yaml": "radar: {background: true, duration_steps: 7}\n",
        "sweep/mine.yaml": "# @package _global_\nhydra:\n  sweeper:\n    params:\n      stage: 3\n"
        "      blink: long,radar\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode(text))
    plan = make_plan(Composer(str(tmp_path)), ["sweep=mine", "eval.conditions=[long]"])
    durations = [{name: mode.duration_steps for name, mode in r.job.spec.hazards.blinks.items()} for r in plan.requests]
    assert durations == [{"sensor": 200}, {"radar": 7}]
    assert [trial.hazards.blinks["sensor"].duration_steps for trial in plan.requests[1].job.trials.values()] == [200]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("blink", "sensor: {backgrond: true}", "blink.sensor.backgrond"),
        ("blink", "sensor: {background: true, probability: off}", "number"),
        ("blink", "sensor: {probability: 0.05}", "starts no blink"),
        ("sweep", "# @package _global_\nstage: {iterations: 7}", "hydra.sweeper.params"),
        ("sweep", "# @package _global_\ndefaults: [override /stage: 2]\nintensity: 2", "stage 3 alone"),
        ("blink", "sensor:\n\tbackground: true", "mine.yaml"),
        ("sweep", "---\nhydra: {sweeper: {params: {sead: '0,1'}}}", "did you mean seed"),
    ],
)
def test_a_users_broken_file_is_named(tmp_path, capsys, name, text, cause):
    (tmp_path / name).mkdir()
    (tmp_path / name / "mine.yaml").write_text(text)
    assert run.main(["--config-dir", str(tmp_path), f"{name}=mine", "dry_run=true"]) == 1
    assert cause in capsys.readouterr().err
