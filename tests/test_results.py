"""The study's two scripts, and the page that they made."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from support import REPOSITORY, TINY, composer, runs

from blind.experiment.plan import make_plan

RESULTS = REPOSITORY / "results"
sys.path.insert(0, str(RESULTS))
import publish  # noqa: E402
import study  # noqa: E402


@pytest.mark.parametrize("part", study.PARTS.values(), ids=study.PARTS)
def test_every_policy_of_the_study_can_be_planned_and_is_its_own(part):
    conditions = f"eval.conditions=[{','.join(sum(part.mujoco.values(), part.native))}]"
    plans = [make_plan(composer(), [*own.split(), conditions]) for own in part.policies.values()]
    assert set(part.mujoco) <= set(part.policies)
    assert len({plan.requests[0].job.name for plan in plans}) == len(part.policies)


def test_a_part_is_recorded_as_it_was_evaluated_and_only_once(tmp_path, monkeypatch):
    part = study.Part(range(1), {"none": "stage=1"}, ("calm", "combined"), {"none": ("calm",)}, "smoke")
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


def test_the_page_is_what_the_data_gives():
    assert publish.page(publish.load(RESULTS / "data")) == (RESULTS / "README.md").read_text(encoding="utf-8")
