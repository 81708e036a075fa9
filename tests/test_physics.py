"""The native kernel against MuJoCo. What every simulator must do is in test_conformance.py."""

import mujoco
import numpy as np
import pytest
import torch
from support import NO_NOISE, REPOSITORY, task_for

from blind.errors import BlindError
from blind.sim import robot
from blind.sim.base import make_simulator
from blind.sim.config import SimConfig, Spheres
from blind.sim.native.model import pack
from blind.threads import use_threads

SPHERES = Spheres(count=2, mass_kg=3, radius_m=0.05)
VENDOR_POLICY = REPOSITORY.parent / "shared" / "xbot" / "vendor-policy.npz"
MOTION = ("position", "orientation", "velocity", "angular_velocity", "joint_position", "joint_velocity")
KINEMATICS = ("centre_of_mass", "foot_position", "foot_velocity", "knee_position")


def standing(name, robots, height=0.89):
    torch.manual_seed(0)
    sim = make_simulator(SimConfig(name=name), robots, SPHERES)
    sim.reset(torch.ones(robots, dtype=torch.bool), height, torch.zeros(robots, 12))
    sim.state.kp[:], sim.state.kd[:] = torch.tensor([200, 200, 350, 350, 15, 15.0] * 2), 10
    return sim


def tumbling(name, robots, height=3.0):
    sim = standing(name, robots, height)
    state = sim.state
    state.joint_position[:] = torch.rand(robots, 12) * 0.3 - 0.15
    state.joint_position[:, [0, 6]] += torch.tensor([0.5, -0.5])  # legs apart, so that nothing touches
    state.orientation[:] = torch.nn.functional.normalize(torch.randn(robots, 4))
    for field in (state.velocity, state.angular_velocity, state.joint_velocity):
        field[:] = 4 * torch.rand(field.shape) - 2
    state.target[:] = state.joint_position + torch.rand(robots, 12) * 0.2 - 0.1
    state.base_mass.add_(torch.rand(robots) * 10 - 5)
    return sim


def advance(sim, steps):
    for _ in range(steps):
        sim.step()
    return sim.state


def test_flight_agrees_with_mujoco():
    states = []
    for name in ("native", "mujoco"):
        sim = tumbling(name, 40)
        sim.state.kp[::2, 3] = sim.state.kd[::2, 3] = 0  # a limp knee
        sim.state.torque_limit[::3] = 20  # saturated motors
        for field in KINEMATICS:
            getattr(sim.state, field).fill_(99)
        states.append(advance(sim, 20))
    for field in (*MOTION, *KINEMATICS):
        torch.testing.assert_close(*(getattr(state, field) for state in states), atol=1e-4, rtol=0, msg=field)
    torch.testing.assert_close(*(state.torque for state in states), atol=5e-3, rtol=0)


def test_hits_agree_with_mujoco():
    results = []
    for name in ("native", "mujoco"):
        sim = standing(name, 96)
        start = torch.rand(96, 3) * torch.tensor([0, 0.6, 1.4]) + torch.tensor([0.6, -0.3, 0.15])
        sim.launch(torch.tensor([False, True]).expand(96, 2), start, torch.tensor([-7.5, 0, 0]).expand(96, 3))
        peak = torch.stack([advance(sim, 1).impact_force[:, 1].clone() for _ in range(20)]).amax(0)
        results.append((peak > 10, sim.state.projectile_velocity[:, 1], sim.state.velocity))
    (hit, ball, base), (their_hit, their_ball, their_base) = results
    assert hit.sum(0).min() >= 10
    assert (hit != their_hit).float().mean() < 0.02
    assert (ball - their_ball).norm(dim=1).median() < 0.1
    assert (base - their_base).norm(dim=1).mean() < 0.03


def test_a_fallen_robot_lies_on_the_ground_as_in_mujoco():
    heights = []
    for name in ("native", "mujoco"):
        sim = standing(name, 4, height=0.6)
        sim.state.orientation[:] = torch.tensor([[1, 0, 1, 0], [1, 0, -1, 0], [1, 1, 0, 0], [1, -1, 0, 0]]) / 2**0.5
        state = advance(sim, 200)
        assert (state.base_force[:, 2] > 100).all()
        heights.append(state.position[:, 2])
    torch.testing.assert_close(*heights, atol=0.01, rtol=0)


def test_a_robot_does_not_depend_on_its_neighbours_or_the_thread_count():
    crowd = tumbling("native", 37, height=1.0)
    crowd.launch(
        torch.rand(37, 2) < 0.4, torch.tensor([0.5, 0, 1]).expand(37, 3), torch.tensor([-7.0, 0, 0]).expand(37, 3)
    )
    use_threads(2)
    reordered = standing("native", 20)
    picked = torch.randperm(37)[:20]
    reordered.table[:, :20] = crowd.table[:, picked]
    reordered.state.velocity[3] = float("nan")
    ours, theirs = advance(reordered, 60), advance(crowd, 60)
    sound = torch.arange(20) != 3
    assert torch.equal(ours.joint_position[sound], theirs.joint_position[picked][sound])
    assert not ours.position[3].isfinite().any()


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (
            lambda spec: (
                setattr(spec.geom("head"), "type", mujoco.mjtGeom.mjGEOM_CYLINDER) or spec.geom("head").size.fill(0.1)
            ),
            "head",
        ),
        (lambda spec: setattr(spec.joint("left_knee_joint"), "frictionloss", 1), "friction loss"),
        (lambda spec: setattr(spec.joint("left_knee_joint"), "type", mujoco.mjtJoint.mjJNT_SLIDE), "hinges"),
        (lambda spec: setattr(spec.body("left_knee_link"), "quat", (0, 1, 0, 0)), "rotated"),
        (lambda spec: spec.worldbody.add_geom(size=(1, 1, 1)), "scenery"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(edit, named):
    spec = robot.build_spec()
    edit(spec)
    with pytest.raises(BlindError, match=named):
        pack(spec.compile())


@pytest.mark.skipif(not VENDOR_POLICY.exists(), reason="RobotEra's walking policy is not beside this checkout")
@pytest.mark.parametrize("sim", ["native", "mujoco"])
def test_the_vendors_policy_walks(sim):
    """It never saw this code, so it walks only if the dynamics, joint signs and observations are all right."""
    quiet = ["control.action_lag=0", "control.action_noise=0", "episode.start_joint_rad=0", "commands.heading_gain=0"]
    quiet += ["randomisation={push_interval_s:99,added_mass_kg:[0,0],foot_friction:[1.2,1.2]}"]
    task = task_for("stage=1", f"sim={sim}", *NO_NOISE, *(f"task.{override}" for override in quiet), robots=3)
    layers = {name: torch.tensor(value) for name, value in np.load(VENDOR_POLICY).items()}
    obs, speeds = task.start(), []
    task.command[:, :2] = torch.tensor([[0.0, 0], [0.4, 0], [-0.3, 0]])
    for _ in range(600):
        x = obs["actor"].unflatten(1, (15, 54))[..., :47].flatten(1)
        for i in (0, 2, 4, 6):
            x = torch.nn.functional.linear(
                torch.nn.functional.elu(x) if i else x, layers[f"{i}.weight"], layers[f"{i}.bias"]
            )
        outcome = task.advance(x)
        assert not outcome.fell.any()
        speeds.append(task.state.velocity[:, 0].clone())
        obs = task.observe(outcome)
    # Measured in MuJoCo with RobotEra's own mesh model.
    assert torch.stack(speeds[100:]).mean(0).tolist() == pytest.approx([0.107, 0.390, -0.099], abs=0.03)
