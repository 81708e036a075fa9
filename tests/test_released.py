"""What each release stored still opens. `released/VERSION/` is a root that it wrote, with tiny networks."""

import shutil

import pandas as pd
import pytest
import torch
from support import REPOSITORY, info, only, train, weights

from blind.cli import eval as evaluate
from blind.cli import export, report

TINY = ["ppo.actor_layers=[4]", "ppo.critic_layers=[4]"]


@pytest.fixture(params=sorted((REPOSITORY / "tests" / "released").iterdir()), ids=lambda path: path.name)
def root(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "root")


def test_its_results_are_reported(root):
    assert report.main([f"root={root}"]) == 0
    stored = pd.read_csv(only(root) / "episodes.csv").groupby("condition")["return"].mean()
    shown = pd.read_csv(next(root.glob("report/tables/*estimates.csv"))).query("metric == 'return'")
    assert dict(zip(shown["tested on"], shown.value, strict=True)) == pytest.approx(stored.to_dict(), rel=1e-5)


def test_new_evaluations_go_beside_its_own(root):
    before = pd.read_csv(only(root) / "episodes.csv")
    assert evaluate.main([f"run={only(root)}", "conditions=combined", "episodes=3", "seconds=0.2"]) == 0
    after = pd.read_csv(only(root) / "episodes.csv")
    assert len(after) == len(before) + 3
    pd.testing.assert_frame_equal(after[before.columns][: len(before)], before, check_dtype=False)


def test_its_policy_exports_unchanged(root):
    assert export.main([f"run={only(root)}", f"out={root / 'export'}"]) == 0
    actor, obs = torch.load(only(root) / "checkpoint.pt", weights_only=True)["actor"], torch.rand(5, 810)
    hidden = torch.nn.functional.elu(obs @ actor["mlp.0.weight"].T + actor["mlp.0.bias"])
    expected = hidden @ actor["mlp.2.weight"].T + actor["mlp.2.bias"]
    torch.testing.assert_close(torch.jit.load(root / "export" / "policy.pt")(obs), expected)


def test_training_goes_on_from_it(root):
    parent = only(root)
    recipe = f"recipe={info(parent).get('recipe', 'paper')}"
    assert (
        train(root, "stage=2", recipe, f"parent={parent}", "stage.target_kl=null", "stage.learning_rate=1e-9", *TINY)
        == 0
    )
    child = only(root, "stage2*")
    assert info(child)["parent"] == parent.name
    assert (weights(child) - weights(parent)).abs().median() < 1e-6
