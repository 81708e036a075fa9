"""The study's two scripts, and the page that they made."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from support import REPOSITORY, TINY, composer, runs

from blind.experiment.plan import make_plan
from blind.experiment.store import Source

RESULTS = REPOSITORY / "results"
sys.path.insert(0, str(RESULTS))
import publish  # noqa: E402
import study  # noqa: E402


def plan(*arguments):
    return make_plan(composer(str(study.CONF)), " ".join(arguments).split())


@pytest.mark.parametrize("part", study.PARTS.values(), ids=study.PARTS)
def test_every_policy_of_the_study_can_be_planned_and_is_its_own(part):
    conditions = f"eval.conditions=[{','.join(sum(part.mujoco.values(), part.native))}]"
    plans = [plan(own, part.shared, conditions) for own in part.policies.values()]
    assert set(part.mujoco) <= set(part.policies)
    assert len({one.requests[0].job.name for one in plans}) == len(part.policies)


@pytest.mark.parametrize("arguments", study.PARTS["ingredients"].policies.values())
def test_the_robust_recipe_less_an_ingredient_takes_the_papers_number_of_steps(arguments):
    def steps(own):
        specs = [plan(own.replace("blink=combined", f"stage={n}")).requests[0].job.spec for n in (1, 2, 3)]
        return sum(spec.schedule.iterations * spec.ppo.steps_per_iteration for spec in specs)

    assert steps(arguments) == steps("blink=combined") == 500 * 60


def test_the_kept_checkpoint_is_the_stage_2_that_was_recorded_at_the_papers_scale():
    kept = Source.open("parent", str(RESULTS / "full-scale-stage2.pt"))
    rows = pd.read_csv(RESULTS / "data" / "full-scale-stages-seed0.csv")
    assert set(rows.run[rows.policy == "stage 2"]) == {kept.name}
    planned = plan("stage=2 scale=paper seed=0").requests[0].job.spec
    for key in ("seed", "num_envs", "schedule", "hazards", "task", "ppo"):
        assert getattr(kept.spec, key) == getattr(planned, key)


def test_a_part_is_recorded_as_it_was_evaluated_and_only_once(tmp_path, monkeypatch):
    part = study.Part(range(1), {"none": "stage=1"}, ("calm", "combined"), {"none": ("calm",)}, "scale=smoke")
    monkeypatch.setitem(study.PARTS, "branches", part)
    small = [*TINY[1:], "eval.episodes=21", "eval.seconds=1.5", f"root={tmp_path}"]
    monkeypatch.setattr(sys, "argv", ["study.py", "--part=branches", f"--data={tmp_path / 'data'}", *small])
    study.main()
    episodes, data = pd.read_csv(runs(tmp_path)[0] / "episodes.csv"), publish.load(tmp_path / "data")
    assert data[["sim", "condition"]].agg(" ".join, axis=1).tolist() == [
        "native calm",
        "native combined",
        "mujoco calm",
    ]
    assert 0 < episodes.fell.mean() < 1
    for _, row in data.iterrows():
        own = episodes[episodes.evaluation == row.evaluation]
        assert np.array_equal(row.fell, own.fell)
        assert row["return"] == pytest.approx(own["return"].mean(), rel=1e-5)
    shutil.rmtree(tmp_path / "runs")
    study.main()
    assert not runs(tmp_path)


def test_a_part_can_be_recorded_one_policy_at_a_time(tmp_path, monkeypatch):
    measured = []

    def measure(part, label, seed, extra):
        measured.append(label)
        return pd.DataFrame([{"policy": label, "seed": seed, "episodes": 1, "fell": "0x80"}])

    monkeypatch.setattr(study, "measure", measure)
    arguments = ["study.py", "--part=causal", "--seed=1", f"--data={tmp_path}"]
    for more in (["--policy=causal"], []):
        monkeypatch.setattr(sys, "argv", arguments + more)
        study.main()
    study.record(tmp_path / "causal-seed1.csv", "none", measure(None, "none", 1, []))  # as a slower process would
    assert measured == ["causal", "none", "combined", "none"]
    assert publish.load(tmp_path).policy.tolist() == ["none", "combined", "causal"]


def test_a_policy_that_the_part_lacks_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["study.py", "--part=causal", "--policy=sensor", f"--data={tmp_path}"])
    with pytest.raises(SystemExit):
        study.main()
    assert "no policy 'sensor'; choose from 'none', 'combined', 'causal'" in capsys.readouterr().err


def test_a_change_uses_only_the_seeds_that_both_policies_have():
    found = [("none", 0, 100, 0.9), ("none", 1, 10, 0.8), ("none", 2, 20, 0.7), ("x", 1, 30, 0.81), ("x", 2, 40, 0.73)]
    data = pd.DataFrame(
        {"policy": policy, "seed": seed, "condition": "calm", "fell": np.arange(100) < count, "base_height_m": height}
        for policy, seed, count, height in found
    )
    [(_, seeds, falls, height)] = publish.table(
        data, publish.measures(("calm",), "falls", "base_height_m"), "none"
    ).values
    assert seeds == 2
    assert falls.startswith("+20.0 [")
    assert height == "+0.020 \N{PLUS-MINUS SIGN} 0.127"  # t with one degree of freedom is 12.7


def test_the_same_robots_under_twelve_joints_are_not_twelve_times_the_evidence():
    def cells(joints, count=30):
        data = pd.DataFrame([{"policy": "none", "seed": 0, "fell": np.arange(100) < count}] * joints)
        return publish.falls(publish.pooled(data, pd.Series(["locked"] * joints)), measure="shares").locked.tolist()

    assert cells(12) == cells(1) == ["30.0 [21.9, 39.6]"]  # Wilson's, for 30 of 100
    assert cells(12, count=0) == ["0.0 [0.0, 3.7]"]


def test_the_page_is_what_the_data_gives():
    assert publish.page(publish.load(RESULTS / "data")) == (RESULTS / "README.md").read_text(encoding="utf-8")
