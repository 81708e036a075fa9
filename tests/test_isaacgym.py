"""`sim=isaacgym`: its worker's life, its calls and its asset. `test_conformance.py` has the physics."""

import ast
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import mujoco
import pandas as pd
import psutil
import pytest
import torch
from support import composer, finish, info, iterations_done, only, start, wait_until

from blind.analysis import conformance
from blind.cli.run import main
from blind.errors import BlindError
from blind.experiment.identity import plain
from blind.experiment.plan import make_plan
from blind.experiment.signals import STOPPING
from blind.experiment.store import Run
from blind.experiment.sweep import run_plan
from blind.sim import robot
from blind.sim.base import make_simulator
from blind.sim.config import SimConfig
from blind.sim.isaac import asset, process
from blind.sim.isaac.simulator import IsaacGym

PYTHON38 = os.environ.get("BLIND_TEST_PYTHON38")
DOUBLE = Path(__file__).parent / "isaacgym_double"
WORKER = Path(process.__file__).with_name("worker")
CONFIG = SimConfig(name="isaacgym", python=str(DOUBLE / "python"))
SMOKE = ["scale=smoke", "sim=isaacgym", "device=cpu", "threads=1", "wandb.mode=disabled"]
needs_double = pytest.mark.skipif(not PYTHON38, reason="BLIND_TEST_PYTHON38 is unset; .ci/isaac-python.sh makes it")


def workers(parent=None):
    children = psutil.Process(parent).children(recursive=True)
    return [child for child in children if is_alive(child) and "worker" in child.cmdline()]


def is_alive(child):
    try:
        return child.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_double
def test_three_stages_train_after_a_crash_and_a_resume(tmp_path, monkeypatch, capsys):
    arguments = [*SMOKE, "blink=combined", "eval.conditions=combined", f"root={tmp_path}"]
    monkeypatch.setenv("DOUBLE_FAULT", "crash:650")  # in the second iteration
    assert main([*arguments, f"sim.python={CONFIG.python}"]) == 1
    assert re.search("ended with SIGSEGV while stepping: .*a crash on purpose", capsys.readouterr().err)
    first = Run(next(tmp_path.glob("runs/stage1-*")))
    assert (first.info()["status"], first.info()["iteration"]) == ("failed", 1)
    assert "in simulate" in first.log.read_text()

    monkeypatch.delenv("DOUBLE_FAULT")
    monkeypatch.setenv("BLIND_ISAACGYM_PYTHON", os.path.relpath(CONFIG.python))  # by another name, the same runs
    assert main(arguments) == 0
    runs = [Run(folder) for folder in sorted(tmp_path.glob("runs/*"))]
    assert [(run.info()["status"], run.info()["iteration"]) for run in runs] == [("finished", 2)] * 3
    assert "training from iteration 1" in first.log.read_text()
    metrics, episodes = pd.read_csv(runs[2].metrics), pd.read_csv(runs[2].evaluations.csv)
    assert metrics.filter(like="hits_").sum().sum() > 0
    assert metrics.non_finite_resets.sum() == 0
    assert list(episodes.sim) == ["isaacgym"] * 16
    stored = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "run.log"]
    assert not [path for path in stored if DOUBLE.name.encode() in path.read_bytes()]
    assert not workers()


@needs_double
def test_a_stopped_job_finishes_its_iteration_and_saves(tmp_path):
    arguments = [*SMOKE, "stage=1", "stage.iterations=999", "num_envs=2", "eval=none", "save_interval_s=999"]
    with start("blind-run", *arguments, f"root={tmp_path}", f"sim.python={CONFIG.python}") as job:
        try:
            wait_until(lambda: iterations_done(tmp_path))
            (worker,) = workers(job.pid)
            for number in STOPPING:  # as Slurm does, to every process
                worker.send_signal(number)
            time.sleep(0.2)  # into the next iteration
            os.killpg(job.pid, signal.SIGINT)
            finish(job, 128 + signal.SIGINT)
        finally:
            job.kill()
    assert info(only(tmp_path))["status"] == "running"
    assert iterations_done(tmp_path) >= 2
    assert not is_alive(worker)


@needs_double
def test_a_stuck_worker_dies_with_a_killed_parent():
    code = (
        "import sys; from blind.sim.base import make_simulator; from blind.sim.config import SimConfig;"
        "sim = make_simulator(SimConfig(name='isaacgym', python=sys.argv[1]), 1);"
        "sim.step(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, CONFIG.python], **pipes) as parent:
        try:
            parent.stdout.readline()
            (worker,) = workers(parent.pid)
            worker.suspend()  # so it cannot notice anything for itself
        finally:
            parent.kill()
    try:
        wait_until(lambda: not is_alive(worker))
    finally:
        if is_alive(worker):
            worker.kill()


@needs_double
def test_a_hang_is_reported_with_the_workers_stack(monkeypatch):
    monkeypatch.setenv("DOUBLE_FAULT", "hang:15")
    sim = make_simulator(CONFIG, 1)
    sim.step()
    monkeypatch.setattr(process, "STEP_S", 1)
    with pytest.raises(BlindError, match=r"gave no answer for 1 s while stepping: .*a hang on purpose") as caught:
        sim.step()
    assert "in simulate" in caught.value.__notes__[0]
    assert not workers()


def test_an_interpreter_without_isaac_gym_says_so():
    sim = make_simulator(SimConfig(name="isaacgym", python=sys.executable), 1)
    with pytest.raises(BlindError, match=r"status 1 while starting: ModuleNotFoundError: No module named 'isaacgym'\n"):
        sim.step()
    assert not workers()


@pytest.mark.parametrize(
    ("python", "cause"),
    [("null", "needs sim.python=PATH"), *((path, "not an executable") for path in ("nowhere", __file__, DOUBLE))],
)
def test_a_missing_interpreter_is_refused_before_anything_is_written(python, cause, tmp_path, capsys):
    assert main([*SMOKE, f"sim.python={python}", f"root={tmp_path}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_slurm_may_name_an_interpreter_that_only_its_nodes_have(tmp_path, capsys):
    plan = make_plan(composer(), [*SMOKE, "sim.python=nowhere", "dry_run=true", f"root={tmp_path}"])
    plan.slurm = dict.fromkeys(("gpus_per_node", "gpus_per_task", "gres", "mem_gb"))
    run_plan(plan)
    assert "Plan: 3 runs" in "".join(capsys.readouterr())


def test_the_interpreter_is_no_part_of_a_runs_identity():
    one, other = (make_plan(composer(), [*SMOKE, f"sim.python={python}"]) for python in "ab")
    assert one.jobs.keys() == other.jobs.keys()
    assert one.requests[0].trial_ids == other.requests[0].trial_ids
    assert {job.spec.sim.python for job in other.jobs.values()} == {"b"}
    assert plain(CONFIG) == {"name": "isaacgym"}


def test_impossible_friction_is_refused():
    sim = make_simulator(CONFIG, 2)
    sim.state.friction[1] = -1.0
    with pytest.raises(BlindError, match="friction >= 0"):
        sim.step()


@needs_double
def test_the_gpu_pipelines_calls_pass_too():
    class OnGpu(IsaacGym):
        def _scene(self):
            return super()._scene() | {"gpu": 1}

    with OnGpu(CONFIG, conformance.ROBOTS, conformance.SPHERES, "cpu") as sim:
        bench = conformance.Bench(sim)
        figures = conformance.reset_alone(bench) + conformance.hit("left_leg", bench)
        assert "GPU pipeline on device 1" in str(sim._worker._failure(""))
    assert all(figure.passed for figure in figures)


@needs_double
def test_a_projectile_passes_through_the_ground_with_no_impact():
    with make_simulator(CONFIG, conformance.ROBOTS, conformance.SPHERES) as sim:
        bench = conformance.Bench(sim)
        bench.start(conformance.STANDING_M)
        bench.throw(0, (0.15, 0.117, -0.75), (-3.0, 0.0, -3.0))  # onto the left foot
        bench.throw(1, (0.0, 0.0, -0.8), (0.0, 0.0, -1.0))  # between the feet
        position, impact = bench.run(0.5, "projectile_position", "impact_force")
    assert torch.equal(impact.amax((0, 1)) > 10, torch.tensor([[True, False, False], [False] * 3]))
    assert (position[..., 1, 2].amin(0) < 0).all()


@needs_double
def test_the_double_enforces_the_documented_rules():
    scene = IsaacGym(CONFIG, 2, conformance.SPHERES, "cpu")._scene()
    command = [PYTHON38, DOUBLE / "break_rules.py"]
    environment = os.environ | {"PYTHONPATH": str(WORKER.parent)}
    done = subprocess.run(command, input=json.dumps(scene), env=environment, capture_output=True, text=True, check=True)
    answers = json.loads(done.stdout.splitlines()[-1])
    expected = {
        "none": "allowed",
        "int64 indices": "int32",
        "part of the tensor": "whole",
        "freed indices": "freed",
        "env indices": "count actors",
        "two calls": "second call",
        "refresh after a setter": "stale",
        "no fetch": "fetch_results",
        "second simulation": "one simulation",
    }
    assert not {name: answers[name] for name, words in expected.items() if words not in answers[name]}


def members(node):
    """What a module or class defines, by name."""
    found = {}
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            found[child.name] = child
        elif isinstance(child, ast.AnnAssign):
            found[child.target.id] = child
    return found


@pytest.fixture(scope="module")
def stubs():
    (path,) = Path(PYTHON38).parents[1].glob("lib/python3.8/site-packages/isaacgym-stubs/gymapi.pyi")
    return members(ast.parse(path.read_text().replace("def lambda(", "def lambda_(")))


def misuses(source, stubs):
    """Yields each use of `gym` or `gymapi`, and whether the stubs lack its name or refuse its arguments."""
    tree, owners = ast.parse(source), {"gymapi": stubs, "gym": members(stubs["Gym"])}
    calls = {node.func: node for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and (owner := owners.get(ast.unparse(node.value).split(".")[-1])):
            stub, call = owner.get(node.attr), calls.get(node)
            wrong = stub is None
            if stub and call:
                function = members(stub)["__init__"] if isinstance(stub, ast.ClassDef) else stub
                most = sum(argument.arg != "self" for argument in function.args.args)
                least = most - len(function.args.defaults)
                if function.args.vararg:  # then the docstring, if there is one, has the signature
                    signature = re.search(r"\((?:self: Gym)?(.*?)\)", ast.get_docstring(function) or "()")
                    most = least = signature[1].count(": ")
                wrong = bool(call.keywords) or not least <= len(call.args) <= most
            yield node.attr, wrong


@needs_double
def test_the_workers_calls_fit_the_stubs(stubs):
    uses = [use for path in WORKER.glob("*.py") for use in misuses(path.read_text(), stubs)]
    assert {"create_actor", "set_dof_state_tensor_indexed", "CC_ALL_SUBSTEPS"} <= {name for name, _ in uses}
    assert not [name for name, wrong in uses if wrong]
    mistakes = "gym.simulate(); self.gym.step(sim); gymapi.Vec3(1, 2, 3, 4); gym.get_asset_dof_properties(sim, asset)"
    assert [wrong for _, wrong in misuses(mistakes, stubs)] == [True] * 4


@needs_double
def test_the_doubles_fields_are_in_the_stubs(stubs):
    """The double refuses any other field, so this covers those that the worker sets."""
    classes = members(ast.parse((DOUBLE / "isaacgym" / "gymapi.py").read_text()))
    public = {name: node for name, node in classes.items() if isinstance(node, ast.ClassDef) and name[0] != "_"}
    assert "PhysXParams" in public
    for name, node in public.items():
        assert {member for member in members(node) if member[0] != "_"} <= members(stubs[name]).keys(), name


def test_the_worker_imports_nothing_else_of_ours():
    nodes = [node for path in WORKER.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.level != 1}
    assert {name.split(".")[0] for name in names} - sys.stdlib_module_names == {"isaacgym", "numpy", "torch"}


def test_the_urdf_is_the_model():
    """As MuJoCo's own URDF reader sees it."""
    model = robot.build_spec().compile()
    keep_base = '<mujoco><compiler fusestatic="false"/></mujoco>'
    spec = mujoco.MjSpec.from_string(asset.describe(model)["urdf"].replace("<link", keep_base + "<link", 1))
    spec.body(robot.BASE).add_freejoint()
    theirs = spec.compile()
    poses = []
    for one in (model, theirs):
        data = mujoco.MjData(one)
        for index in range(1, model.njnt):
            data.joint(model.joint(index).name).qpos = 0.05 * index
        mujoco.mj_kinematics(one, data)
        centre, solid = data.body(robot.BASE).xipos, (one.geom_contype > 0) & (one.geom_bodyid > 0)
        bodies = [(one.body(model.body(i).name), data.body(model.body(i).name)) for i in range(1, model.nbody)]
        axes = [(body.inertia, placed.ximat.reshape(3, 3)) for body, placed in bodies]
        poses.append(
            {
                "mass": [body.mass for body, _ in bodies],
                "centre": [placed.xipos - centre for _, placed in bodies],
                "inertia": [frame * inertia @ frame.T for inertia, frame in axes],
                "range": one.jnt_range[1:],
                "shapes": [data.geom_xpos[solid] - centre, data.geom_xmat[solid], one.geom_size[solid]],
            }
        )
    torch.testing.assert_close(*poses, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('name="head" type="sphere"', 'name="head" type="cylinder" fromto="0 0 0 0 0 1"', "head is a mjGEOM_CYLINDER"),
        ('name="left_knee_joint" axis', 'name="left_knee_joint" type="slide" axis', "left_knee_link should have one"),
        ('name="left_knee_joint" axis', 'name="left_knee_joint" damping="1" axis', "damping of left_knee_joint"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(old, new, cause):
    xml = robot.MJCF.read_text().replace(old, new).replace(' pos="0.01 0 0.52"', "")
    with pytest.raises(BlindError, match=cause):
        asset.describe(mujoco.MjModel.from_xml_string(xml))
