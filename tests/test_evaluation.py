import json
import shutil
import signal

import numpy as np
import pandas as pd
import pytest
import torch
from support import composer, only, train
from test_runs import on_iteration

from blind.analysis.evaluation import evaluate, make_task, play
from blind.cli import eval as blind_eval
from blind.experiment.plan import make_plan
from blind.sim.config import JOINTS


def trials(*arguments):
    return list(make_plan(composer(), ["scale=smoke", *arguments]).requests[0].job.trials.values())


def stand_still(obs):
    return torch.zeros(len(obs), 12)


def test_each_robot_gives_one_episode_run_to_its_end():
    (trial,) = trials("eval.conditions=combined", "eval.seconds=1.8", "eval.episodes=48")
    table = evaluate(stand_still, trial, "cpu")
    task = make_task(trial, "cpu")
    steps = [
        (o.reward, o.fell, task.velocity_error, task.state.position.clone(), o.impact_n > 0)
        for o in play(task, stand_still)
    ]
    reward, fell, error, position, hit = (torch.stack(column).numpy() for column in zip(*steps, strict=True))
    assert 5 < table.fell.sum() < 43 and len(table) == 48
    for robot, row in table.iterrows():
        end = fell[:, robot].argmax() + 1 if fell[:, robot].any() else 180
        path = np.vstack([(0, 0), position[63:end:64, robot, :2], position[end - 1, robot, :2]])
        expected = {
            "fell": fell[:, robot].any(),
            "survival_s": end / 100,
            "return": reward[:end, robot].sum(),
            "tracking_error": error[:end, robot].mean(),
            "base_height_m": position[:end, robot, 2].mean(),
            "distance_m": np.linalg.norm(np.diff(path, axis=0), axis=1).sum(),
            "hits": hit[:end, robot].sum(),
        }
        assert row[list(expected)].to_dict() == pytest.approx({key: float(x) for key, x in expected.items()}, abs=1e-4)
        if row.hits:
            assert row.since_hit_s == pytest.approx((end - 1 - hit[:end, robot].any(1).nonzero()[0][-1]) / 100)


def test_the_conditions():
    found = {trial.condition: trial for trial in trials("blink=sensor", "intensity=2", "blink.sensor.duration_steps=5")}
    assert {name: list(trial.hazards.blinks) for name, trial in found.items()} == {
        "calm": [],
        "projectiles": [],
        **{name: [name] for name in ("sensor", "actuator", "radar")},
        "combined": ["sensor", "actuator", "radar"],
    }
    assert [name for name, trial in found.items() if not trial.hazards.projectiles] == ["calm"]
    assert list(found.values()) == trials("stage=1", "seed=3")  # the same episodes, whatever was trained
    assert {(trial.episodes, trial.task.episode.length_s) for trial in trials("eval=paper")} == {(100, 10)}
    unseen = trials("eval=unseen")
    assert len(unseen) == 3 * 12 + 5 and [trial.hazards.projectiles.speed for trial in unseen[36:]] == [
        5,
        7.5,
        10,
        12.5,
        15,
    ]


def test_a_fault_starts_at_any_phase_of_one_gait_period_and_lasts():
    short = ["eval.seconds=0.9", "task.gait.period_s=0.08", "eval.episodes=100"]
    (trial,) = trials("eval.conditions=unpowered_right_hip_yaw", *short)
    task = make_task(trial, "cpu")
    dead = torch.stack([task.state.torque == 0 for _ in play(task, stand_still)])
    assert dead.any(0).any(0).nonzero().tolist() == [[JOINTS.index("right_hip_yaw")]]
    dead = dead[..., JOINTS.index("right_hip_yaw")]
    onset = dead.int().argmax(0)
    assert set(onset.tolist()) == set(range(50, 58))
    assert torch.equal(dead, torch.arange(90)[:, None] >= onset)


def test_blind_eval_adds_beside_earlier_results(tmp_path, capsys):
    assert train(tmp_path, "stage=1") == 0
    run = only(tmp_path)
    earlier, same = (run / "episodes.csv").read_text(), [f"run={run}", "episodes=16", "seconds=0.2", "threads=1"]
    assert blind_eval.main([*same, "conditions=calm,combined"]) == 0
    assert (run / "episodes.csv").read_text() == earlier
    assert blind_eval.main([*same, "conditions=calm,causal", "sim=mujoco", "intensity=2"]) == 0
    assert (run / "episodes.csv").read_text().startswith(earlier)
    added = pd.read_csv(run / "episodes.csv")[32:]
    assert added.groupby(["sim", "condition", "intensity"]).size().to_dict() == {
        ("mujoco", "calm", 1): 16,
        ("mujoco", "causal", 2): 16,
    }
    for wrong, named in (("blink=sensor", "blink"), ("episodes=0", "episodes"), ("conditions=storm", "calm")):
        assert blind_eval.main([*same, wrong]) == 1 and named in capsys.readouterr().err


def test_results_of_an_unfinished_checkpoint_are_kept_apart(tmp_path, monkeypatch, capsys):
    on_iteration(monkeypatch, 1, lambda _: signal.raise_signal(signal.SIGINT))
    assert train(tmp_path, "stage=1") == 130
    run = only(tmp_path)
    early = shutil.copy(run / "checkpoint.pt", run / "early.pt")
    assert train(tmp_path, "stage=1") == 0
    quick, before = (
        ["conditions=calm", "episodes=3", "seconds=0.1", f"root={tmp_path}"],
        (run / "episodes.csv").read_text(),
    )
    assert blind_eval.main([f"run={early}", *quick]) == 0
    assert len(pd.read_csv(tmp_path / "evaluations" / f"{run.name}@1" / "episodes.csv")) == 3
    assert blind_eval.main([f"run={early}", f"out={run}", *quick]) == 1
    assert "holds the results of" in capsys.readouterr().err and (run / "episodes.csv").read_text() == before


def test_blind_eval_keeps_the_runs_task_under_a_users_file(tmp_path):
    assert train(tmp_path, "stage=2", "eval.conditions=[]", "projectiles.mass_kg=5", "projectiles.aim_m=0") == 0
    (tmp_path / "eval").mkdir()
    (tmp_path / "eval" / "hard.yaml").write_text(
        "# @package _global_\nprojectiles: {speed: 15}\neval: {episodes: 2, seconds: 0.1}"
    )
    run = only(tmp_path, "stage2*")
    assert (
        blind_eval.main(
            ["-cd", str(tmp_path), f"run={run}", "eval=hard", "conditions=projectiles", "projectiles.aim_m=0.3"]
        )
        == 0
    )
    (record,) = run.glob("evaluations/*.json")
    assert (
        json.loads(record.read_text())["trial"]["hazards"]["projectiles"].items()
        >= {"mass_kg": 5, "speed": 15, "aim_m": 0.3}.items()
    )
