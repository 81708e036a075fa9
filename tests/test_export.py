"""Exports of the packaged policy."""

import json
import re
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from rsl_rl.modules import MLP
from support import REPOSITORY, finish, start, task_for

from blind.cli import export
from blind.experiment.store import PRETRAINED

BLOCK_BLIND = (
    "import sys, runpy; sys.modules.update(blind=None, torch=None); sys.argv.pop(0); runpy.run_path(sys.argv[0])"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("export")
    assert export.main([f"out={out}"]) == 0
    return out


def test_an_export_prints_no_warning(tmp_path):
    assert "Warning" not in finish(start("blind-export", f"out={tmp_path}"))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_exported_actions_match_the_checkpoints(folder):
    stock = MLP(810, 12, (512, 256, 128)).requires_grad_(False)
    actor = torch.load(PRETRAINED, weights_only=True)["actor"]
    stock.load_state_dict({name.removeprefix("mlp."): value for name, value in actor.items() if "std" not in name})
    task = task_for("blink=combined", robots=37)
    obs = task.start()
    for _ in range(140):
        obs = task.observe(task.advance(stock(obs["actor"])))
    session, script = (
        onnxruntime.InferenceSession((folder / "policy.onnx").read_bytes()),
        torch.jit.load(folder / "policy.pt"),
    )
    about = json.loads((folder / "policy.json").read_text())
    for batch in (obs["actor"], obs["actor"][:1], torch.tensor([about["test"]["obs"]])):
        np.testing.assert_allclose(session.run(None, {"obs": batch.numpy()})[0], stock(batch), atol=1e-5, rtol=0)
        np.testing.assert_allclose(script(batch), stock(batch), atol=1e-5, rtol=0)
    np.testing.assert_allclose(about["test"]["actions"], stock(batch)[0], atol=1e-5, rtol=0)
    radar = about["observation"]["fields"][-3]
    assert (radar["name"], radar["start"], radar["scale"]) == ("radar_position", 47, 0.5)


def test_the_example_walks_for_24_s_without_blind_or_torch(folder):
    command = [sys.executable, "-c", BLOCK_BLIND, REPOSITORY / "examples" / "walk.py", folder]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.fullmatch(r"walked (.*) m in 24.0 s\n", output)[1]) > 0.5 * 0.4 * 24
