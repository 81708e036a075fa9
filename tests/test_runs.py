"""Identity, reuse, resuming and failure of single runs."""

import shutil
import signal

import pandas as pd
import pytest
import torch
import yaml
from support import assert_same_runs, composer, info, job_for, only, runs, train, weights

from blind import fingerprint
from blind.experiment import identity
from blind.experiment.job import execute
from blind.experiment.plan import make_plan
from blind.learning.trainer import Trainer
from blind.task import rewards


def stamps(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*") if path.is_file() and path.name[0] != "."}


def on_iteration(monkeypatch, number, action):
    """Run `action(trainer)` as the numberth iteration from now begins."""
    iterate, calls = Trainer.iterate, []

    def counted(self):
        calls.append(1)
        if len(calls) == number:
            action(self)
        return iterate(self)

    monkeypatch.setattr(Trainer, "iterate", counted)


def test_the_curriculum_writes_the_documented_files_and_is_reused(tmp_path, capsys):
    assert train(tmp_path, "stage=3", "blink=combined") == 0
    first, second, third = runs(tmp_path)
    assert [info(run)["parent"] for run in (first, second, third)] == [None, first.name, second.name]
    wanted = {
        "format": 1,
        "status": "finished",
        "stage": 3,
        "blink": "combined",
        "intensity": 1,
        "seed": 0,
        "iteration": 2,
    }
    assert info(third).items() >= wanted.items() and info(third)["steps_per_second"] > 0
    assert {"run.json", "config.yaml", "checkpoint.pt", "metrics.csv", "episodes.csv", "run.log"} <= {
        p.name for p in third.iterdir()
    }
    metrics, episodes = pd.read_csv(third / "metrics.csv"), pd.read_csv(third / "episodes.csv")
    assert {
        "iteration",
        "return",
        "episode_length",
        "learning_rate",
        "action_std",
        "share_radar",
        "hits_left_leg",
    } <= set(metrics)
    assert metrics.filter(like="reward_").shape == (2, 22)
    assert {"sim", "condition", "fell", "survival_s", "return", "tracking_error", "distance_m"} <= set(episodes)
    assert episodes.condition.value_counts().to_dict() == {"calm": 16, "combined": 16}
    blinks = yaml.safe_load((second / "config.yaml").read_text())["hazards"]["blinks"]
    assert {name: (mode["background"], mode["impact"]) for name, mode in blinks.items()} == dict.fromkeys(
        ("sensor", "radar"), (False, True)
    )
    assert "steps/s" in capsys.readouterr().out

    before = stamps(tmp_path)
    assert train(tmp_path, "stage=3", "blink=combined") == 0
    assert stamps(tmp_path) == before and "falls %" in capsys.readouterr().out

    earlier = (third / "episodes.csv").read_text()
    assert train(tmp_path, "blink=combined", "eval.episodes=4") == 0
    assert (third / "episodes.csv").read_text().startswith(earlier) and len(pd.read_csv(third / "episodes.csv")) == 40
    assert all(stamps(tmp_path)[path] == time for path, time in before.items() if path.name == "checkpoint.pt")


def test_the_same_seed_gives_the_same_weights_and_another_does_not(tmp_path):
    for root, seed in (("a", 0), ("b", 0), ("c", 1)):
        assert train(tmp_path / root, "blink=causal", f"seed={seed}", "threads=2") == 0
    assert_same_runs(tmp_path / "a", tmp_path / "b")
    assert not torch.equal(weights(only(tmp_path / "a", "stage3*")), weights(only(tmp_path / "c", "stage3*")))


@pytest.mark.parametrize(
    ("arguments", "stop_at"),
    [(["stage=1"], 7), (["blink=causal", "intensity=10"], 11), (["blink=causal", "sim=mujoco"], 11)],
)
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, monkeypatch, arguments, stop_at):
    arguments = [*arguments, "stage.iterations=12", "projectiles.first_s=[0.1,0.5]", "task.episode.length_s=0.9"]
    assert train(tmp_path / "whole", *arguments) == 0
    on_iteration(monkeypatch, stop_at, lambda _: signal.raise_signal(signal.SIGINT))
    assert train(tmp_path / "parts", *arguments) == 130
    assert info(runs(tmp_path / "parts")[-1]).items() >= {"status": "running", "iteration": 7}.items()
    assert train(tmp_path / "parts", *arguments) == 0
    assert_same_runs(tmp_path / "parts", tmp_path / "whole")


def test_a_non_finite_loss_stops_the_run_and_leaves_the_last_good_checkpoint(tmp_path, monkeypatch, capsys):
    on_iteration(monkeypatch, 3, lambda trainer: trainer.ppo.critic.mlp.layers[0].bias.data.fill_(float("nan")))
    assert train(tmp_path, "stage=1", "stage.iterations=5", "save_interval_s=0") == 1
    run = only(tmp_path)
    assert "value loss" in capsys.readouterr().err and "Traceback" in (run / "run.log").read_text()
    assert info(run).items() >= {"status": "failed", "iteration": 2}.items() and weights(run).isfinite().all()


def test_a_reward_that_is_not_finite_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(rewards.TERMS, "upright", lambda t: (-t.age).sqrt())
    assert train(tmp_path, "stage=1") == 1
    assert "reward_upright" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "first_stage_changed"),
    [
        ("seed=1", 1),
        ("task.rewards.torque.weight=0", 1),
        ("ppo.gamma=0.99", 1),
        ("sim=mujoco", 1),
        ("projectiles.speed=9", 2),
        ("stage2_blink=none", 2),
        ("stage.learning_rate=1e-4", 3),
        ("intensity=2", 3),
        ("blink.sensor.duration_steps=80", 3),
        ("intensity=1", None),
        ("threads=3", None),
        ("eval.seed=5", None),
        ("root=elsewhere", None),
    ],
)
def test_what_decides_a_runs_identity(change, first_stage_changed):
    plain, changed = (make_plan(composer(), ["blink=sensor", *extra]).jobs.values() for extra in ([], [change]))
    differing = [a.spec.stage for a, b in zip(plain, changed, strict=True) if a.name != b.name]
    assert differing == list(range(first_stage_changed or 4, 4))


def test_edited_code_is_another_run_but_a_moved_package_is_not(tmp_path, monkeypatch):
    name, planned = job_for().name, job_for("stage=1", f"root={tmp_path}")
    shutil.copytree(fingerprint.PACKAGE, tmp_path / "blind", ignore=shutil.ignore_patterns("__pycache__", "*.pt"))
    for module in (fingerprint, identity):
        monkeypatch.setattr(module, "PACKAGE", tmp_path / "blind")
    assert job_for().name == name
    with (tmp_path / "blind" / "task" / "rewards.py").open("a") as file:
        file.write("# edited\n")
    assert "code changed" in execute(planned)
    assert job_for().name != name


def test_a_parent_given_by_path(tmp_path, capsys):
    assert train(tmp_path / "old", "stage=1") == 0
    parent = only(tmp_path / "old")
    copy = shutil.copy(parent / "checkpoint.pt", tmp_path / "wälk, best.pt")
    for given in (parent, copy):
        assert train(tmp_path / "new", "blink=radar", f"parent={given}", "stage.learning_rate=1e-12") == 0
    child = only(tmp_path / "new")
    assert info(child)["parent"] == parent.name
    assert torch.isclose(weights(child), weights(parent), atol=1e-6).logical_not().sum() == 12  # the action std

    (tmp_path / "cut.pt").write_bytes(copy.read_bytes()[:-100])
    flipped = bytearray(copy.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    (tmp_path / "flipped.pt").write_bytes(flipped)
    torch.save({"model_state_dict": {}}, tmp_path / "foreign.pt")
    for extra, cause in (
        ([f"parent={tmp_path / 'cut.pt'}"], "truncated"),
        ([f"parent={tmp_path / 'flipped.pt'}"], "damaged"),
        ([f"parent={tmp_path / 'foreign.pt'}"], "not written by BLIND"),
        ([f"parent={tmp_path}"], "no checkpoint.pt"),
        ([f"parent={copy}", "ppo.actor_layers=[8]"], "ppo.actor_layers"),
    ):
        assert train(tmp_path / "none", *extra) == 1
        assert cause in capsys.readouterr().err and not (tmp_path / "none").exists()


def test_a_damaged_parent_is_named_and_a_retrained_run_is_evaluated_afresh(tmp_path, capsys):
    assert train(tmp_path, "stage=1") == 0
    run = only(tmp_path)
    (run / "checkpoint.pt").write_bytes(b"")
    assert train(tmp_path, "stage=2") == 1
    assert "delete it to train that run again" in capsys.readouterr().err
    (run / "checkpoint.pt").unlink()
    assert train(tmp_path, "stage=1") == 0
    assert "evaluating calm" in capsys.readouterr().out and len(list(run.glob("superseded-*/episodes.csv"))) == 1
