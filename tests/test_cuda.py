"""The CUDA kernel, as far as it can be checked with no GPU; and in full where there is one."""

import subprocess
import sys

import pytest
import torch
from test_physics import MOTION, advance, tumbling

from blind.sim.base import make_simulator

pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")

COMPILE = """
from types import SimpleNamespace
from numba import cuda, float32, int32
from blind.sim.native.cuda import step
cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
print(cuda.compile_ptx(step, (float32[:, ::1], float32[::1], int32[::1]), cc=(9, 0))[0])
"""

# The simulator has no device memory or streams, so the launcher's three calls for them hand over host arrays.
SIMULATE = """
import os, sys, types
os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
import torch
from numba import cuda
from blind.sim import robot
from blind.sim.config import Spheres
from blind.sim.native.cuda import launcher
from blind.sim.native.model import pack
cuda.as_cuda_array = lambda tensor, sync: tensor.numpy()
cuda.external_stream = lambda handle: 0
torch.cuda.current_stream = lambda device: types.SimpleNamespace(cuda_stream=0)
table = torch.load(sys.argv[1])
launcher(table, *pack(robot.build_spec(Spheres(count=2, mass_kg=3, radius_m=0.05)).compile()))()
torch.save(table, sys.argv[1])
"""


def python(*arguments):
    done = subprocess.run([sys.executable, "-c", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_contact(robots):
    sim = tumbling("native", robots, height=0.5)
    beside = sim.state.position + torch.tensor([0.2, 0, 0])
    sim.launch(torch.tensor([True, False]).expand(robots, 2), beside, torch.tensor([-7.0, 0, 0]).expand(robots, 3))
    sim.state.orientation[0], sim.state.position[0, 2] = torch.tensor([1.0, 0, 0, 0]), 0.88
    sim.state.joint_position[0] = sim.state.target[0] = sim.state.velocity[0] = 0  # its soles are in the ground
    return sim


def test_the_kernel_compiles_to_float32_ptx():
    ptx = python(COMPILE)
    assert ptx.count("fma.rn.f32") > 200
    assert ".f64" not in ptx


def test_the_launcher_in_the_cuda_simulator_matches_the_cpu(tmp_path):
    sim = in_contact(3)
    torch.save(sim.table[:, :3].clone(), tmp_path / "table.pt")
    python(SIMULATE, tmp_path / "table.pt")
    state = advance(sim, 1)
    assert state.impact_force.any() and state.memory.any()
    torch.testing.assert_close(torch.load(tmp_path / "table.pt"), sim.table[:, :3], atol=0.02, rtol=5e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_gpu_matches_the_cpu():
    cpu = tumbling("native", 100)
    gpu = make_simulator(cpu.config, 100, cpu.spheres, "cuda:0")
    gpu.table.copy_(cpu.table)
    ours, theirs = advance(gpu, 20), advance(cpu, 20)
    for field in MOTION:
        torch.testing.assert_close(getattr(ours, field).cpu(), getattr(theirs, field), atol=1e-4, rtol=0)
