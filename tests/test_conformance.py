"""One suite for every simulator. Isaac Gym's runs the real worker against the double in `isaacgym_double/`."""

import os
from pathlib import Path

import pytest
import torch
from support import job_for, only, train

from blind.analysis import conformance
from blind.analysis.conformance import AIR_M, CHECKS, ROBOTS, SPHERES, Bench
from blind.cli.check import main
from blind.experiment.store import PRETRAINED, Source, load_weights
from blind.learning.networks import policy_from
from blind.sim.base import make_simulator
from blind.sim.config import SimConfig
from blind.sim.referee import Mujoco

DOUBLE = str(Path(__file__).parent / "isaacgym_double" / "python")
needs_policy = pytest.mark.skipif(not PRETRAINED.exists(), reason="this checkout has no packaged policy")


@pytest.fixture(scope="module", params=["native", "mujoco", "isaacgym"])
def config(request):
    if request.param == "isaacgym" and not os.environ.get("BLIND_TEST_PYTHON38"):
        pytest.skip("BLIND_TEST_PYTHON38 is unset; .ci/isaac-python.sh makes that interpreter")
    return SimConfig(name=request.param, python=DOUBLE)


@pytest.fixture(scope="module")
def bench(config):
    bench = conformance.make_bench(config, "cpu")
    with bench.sim:
        yield bench


def wrong(figures):
    return [str(figure) for figure in figures if not figure.passed]


@pytest.mark.parametrize("name", CHECKS)
def test_check_passes(bench, name):
    assert not wrong(CHECKS[name](bench))


def test_a_broken_robot_shows_it_spares_the_others_and_can_be_reset(bench):
    bench.start(AIR_M)
    bench.state.velocity[1] = torch.nan
    bench.run(0.02)
    assert bench.state.position.isfinite().all(1).tolist() == [True, False, True, True]
    assert not wrong(conformance.free_fall(bench))


def test_a_copy_of_the_table_goes_on_in_a_new_simulator(bench, config):
    bench.start(conformance.STANDING_M)
    bench.state.target[:] = 0.1
    bench.throw(0, (1.0, 0.0, 0.2), (-7.5, 0.0, 0.0))
    bench.run(0.05)
    with make_simulator(config, ROBOTS, SPHERES) as sim:
        resumed = Bench(sim)
        sim.table.copy_(bench.sim.table)
        sim.state.moved.fill_(1.0)
        fields = ("position", "joint_position", "impact_force")
        ours, theirs = bench.run(0.1, *fields), resumed.run(0.1, *fields)
    assert ours[2].amax() > 100
    torch.testing.assert_close(theirs, ours, rtol=0.02, atol=1e-3)


def test_mass_and_friction_can_change_between_steps(bench):
    bench.start(AIR_M)
    bench.run(0.01)
    for field in (bench.state.friction, bench.state.base_mass, bench.mass):
        field.copy_(field.flip(0))
    assert not wrong(conformance.standing_weight(bench) + conformance.sliding(bench))


@needs_policy
def test_the_packaged_policy_walks(config):
    source = Source.open("run", str(PRETRAINED))
    policy = policy_from(load_weights(source.path, source.name)["actor"])
    assert not wrong(conformance.walking(policy, source.spec.task, config, "cpu"))


def test_a_policy_that_does_nothing_does_not_pass_for_walking():
    task = job_for().spec.task
    figures = conformance.walking(lambda obs: torch.zeros(len(obs), 12), task, SimConfig(name="mujoco"), "cpu")
    assert not figures[0].passed


def reads(field, change):
    """A simulator that misreads an input."""

    def step(sim):
        value = getattr(sim.state, field)
        given = value.clone()
        value.copy_(change(given))
        Mujoco.step(sim)
        value.copy_(given)

    return step


def writes(field, change):
    """A simulator that spoils a state or an output."""

    def step(sim):
        Mujoco.step(sim)
        value = getattr(sim.state, field)
        value.copy_(change(value.clone()))

    return step


def with_model(field, change):
    def step(sim):
        sim._batch.expand(field)[:] = change(getattr(sim.model, field))
        Mujoco.step(sim)

    return step


def stops_everyone_on_a_reset(sim):
    if sim.state.moved.any() and not sim.state.moved.all():
        sim.state.velocity.zero_()
    Mujoco.step(sim)


def first_robots(value):
    return value[:1].expand_as(value)


FAULTS = {
    "drag": ("free fall", writes("velocity", lambda velocity: 0.995 * velocity)),
    "xyzw": ("kinematics", writes("orientation", lambda quaternion: quaternion.roll(-1, 1))),
    "feet swapped": ("kinematics", writes("foot_velocity", lambda velocity: velocity.flip(1))),
    "one mass": ("standing weight", reads("base_mass", first_robots)),
    "friction halved": ("sliding", reads("friction", lambda friction: friction / 2)),
    "one gain": ("PD response", reads("kp", first_robots)),
    "damping stays": ("limp joint", reads("kd", lambda kd: kd.clamp(min=0.1))),
    "one torque limit": ("joint and torque limits", reads("torque_limit", first_robots)),
    "no joint limits": ("joint and torque limits", with_model("jnt_range", lambda limits: 10 * limits)),
    "thin legs": ("legs collide", with_model("geom_size", lambda size: size / 10)),
    "regions mixed up": ("hit on the left leg", writes("impact_force", lambda force: force.roll(1, 2))),
    "slots mixed up": ("hit on the right leg", writes("impact_force", lambda force: force.flip(1))),
    "momentum leaks": ("hit on the upper body", writes("velocity", lambda velocity: 0.97 * velocity)),
    "never retires": ("projectile's reach", reads("projectile_active", torch.ones_like)),
    "reset leaks": ("reset of one robot", stops_everyone_on_a_reset),
    "not finite": ("free fall", writes("position", lambda position: position / torch.arange(ROBOTS)[:, None] * 0)),
}


def faulty_bench(step):
    return Bench(type("Faulty", (Mujoco,), {"step": step})(SimConfig(name="mujoco"), ROBOTS, SPHERES, "cpu"))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_simulator_fails(fault):
    name, step = FAULTS[fault]
    assert wrong(CHECKS[name](faulty_bench(step)))


def test_every_check_has_been_seen_to_fail():
    assert {name for name, _ in FAULTS.values()} == set(CHECKS)


def test_the_command_runs_every_check_and_fails_if_one_does(tmp_path, capsys):
    assert train(tmp_path, "stage=1", "sim=mujoco", "eval=none") == 0
    capsys.readouterr()
    assert main(["sim=mujoco", "device=cpu", "threads=1", f"run={only(tmp_path)}"]) == 1
    out, error = capsys.readouterr()
    assert [line[:4] for line in out.splitlines()[1:]] == ["pass"] * len(CHECKS) + ["FAIL"]
    assert error.endswith(f"1 of {len(CHECKS) + 1} checks failed: trained policy walks\n")


@needs_policy
def test_the_command_passes_with_the_packaged_policy(capsys):
    assert main(["device=cpu", "threads=1"]) == 0
    assert capsys.readouterr().out.endswith(f"All {len(CHECKS) + 1} checks passed.\n")


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("sim=isaac", "did you mean isaacgym?"),
        ("sim=native,mujoco", "takes one value"),
        ("stage=2", "unknown key stage"),
        ("device=gpu", "should be auto, cpu"),
        ("run=nowhere", "run=nowhere: no such run directory"),
        ("sim=isaacgym", "needs sim.python=PATH"),
    ],
)
def test_the_command_refuses_bad_input_in_one_line(argument, cause, capsys, monkeypatch):
    monkeypatch.delenv("BLIND_ISAACGYM_PYTHON", raising=False)
    assert main([argument]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
