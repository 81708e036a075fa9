"""Installed outside the checkout, the commands work from any directory."""

import subprocess
import sys

import pytest
from support import QUICK_EVAL, REPOSITORY, TINY, info, only

SHOW = "import blind.experiment.compose as c; print(c.CONF)"


def call(*command, **options):
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy(tmp_path, monkeypatch, source):
    if source == "wheel":  # by way of an sdist
        call("-m", "build", "--no-isolation", "--outdir", tmp_path, REPOSITORY)
        (package,) = tmp_path.glob("*.whl")
    elif (REPOSITORY / ".git").exists():
        package = f"git+{REPOSITORY.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    site = tmp_path / "site"
    call("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site, package)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert call("-c", SHOW).strip() == str(site / "blind" / "conf")
    sim = "native" if source == "wheel" else "mujoco"  # compiling the kernel once is enough
    sweep = ["-m"] * (source == "wheel")
    call(site / "bin" / "blind-run", *sweep, "stage=3", "blink=combined", f"sim={sim}", *TINY, *QUICK_EVAL)
    assert info(only(tmp_path / "multirun", "stage3*"))["status"] == "finished"
    assert len(list(tmp_path.glob("multirun/sweeps/*/report.html"))) == len(sweep)
    assert (site / "blind" / "pretrained" / "checkpoint.pt").exists()
