"""The task against its definition in docs/method.md, worked out again here one robot at a time."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from support import NO_NOISE, task_for

from blind.errors import Diverged
from blind.task.training import Training

NEVER_FALL = ["task.episode.fall_height_m=0", "task.episode.fall_tilt_rad=9"]
norm, exp = np.linalg.norm, np.exp


def snapshot(task, robot):
    state = {name: field[robot].double().numpy() for name, field in vars(task.state).items()}
    own = {name: getattr(task, name)[robot].double().numpy() for name in ("action", "command", "clock", "last_push")}
    frame = Rotation.from_quat(state["orientation"], scalar_first=True)
    s = np.sin(2 * np.pi * own["clock"] * 0.01 / 0.64)
    swing = np.array([0, 0, 0.17, 0.34, 0.17, 0]) * (abs(s) >= 0.1)
    derived = {
        "frame": frame,
        "v": frame.inv().apply(state["velocity"]),
        "w": frame.inv().apply(state["angular_velocity"]),
        "euler": frame.as_euler("xyz"),
        "stance": np.array([s >= 0, s < 0]) | (abs(s) < 0.1),
        "reference": np.r_[swing * min(s, 0), swing * max(s, 0)],
        "contact": state["foot_force"][:, 2] > 5,
    }
    return type("Snapshot", (), state | own | derived)


def band(points, low, high):
    d = norm(points[0, :2] - points[1, :2])
    return np.mean([exp(-100 * min(0.5, max(0, low - d))), exp(-100 * min(0.5, max(0, d - high)))])


def expected_terms(history):
    now, last, older = history[-1], history[-2], history[-3]
    q, d = now.joint_position, norm(now.joint_position - now.reference)
    e_v, e_w = norm(now.v[:2] - now.command[:2]), abs(now.w[2] - now.command[2])
    clearance = air_time = 0
    for foot in (0, 1):
        touched = [s for s in history[1:-1] if s.contact[foot]] or [history[1]]
        rise = now.foot_position[foot, 2] - touched[-1].foot_position[foot, 2]
        clearance += not now.stance[foot] and abs(rise - 0.06) < 0.01
        down = [b.contact[foot] or a.contact[foot] or b.stance[foot] for a, b in pairwise(history)]
        if down[-1] and not down[-2]:
            air_time += min(0.5, 0.01 * ([*down[-2::-1], True].index(True) + 1))
    ratio = now.v[0] / now.command[0] if abs(now.command[0]) > 0.1 else None
    gravity = now.frame.inv().apply([0, 0, -1])
    change = np.r_[now.velocity - last.velocity, now.angular_velocity - last.angular_velocity]
    first, second = now.action - last.action, now.action - 2 * last.action + older.action
    return [
        1.6 * (exp(-2 * d) - 0.2 * min(d, 0.5)),
        1.0 * clearance,
        1.2 * np.where(now.contact == now.stance, 1, -0.3).mean(),
        1.0 * air_time,
        -0.05 * np.sqrt(norm(now.foot_velocity[:, :2], axis=1))[now.contact].sum(),
        0.2 * band(now.foot_position, 0.2, 0.5),
        0.2 * band(now.knee_position, 0.2, 0.25),
        -0.01 * np.clip(norm(now.foot_force, axis=1) - 700, 0, 400).sum(),
        1.2 * exp(-5 * e_v**2),
        1.1 * exp(-5 * e_w**2),
        0.5 * ((exp(-10 * e_v) + exp(-10 * e_w)) / 2 - 0.2 * (e_v + e_w)),
        0.5 * (exp(-10 * now.v[2] ** 2) + exp(-5 * norm(now.w[:2]))) / 2,
        0.2 * (0 if ratio is None else -2 if ratio < 0 else -1 if ratio < 0.5 else 0 if ratio > 1.2 else 1.2),
        0.5 * (exp(-100 * max(0, norm(q[:2]) + norm(q[6:8]) - 0.1)) - 0.01 * norm(q)),
        1.0 * (exp(-10 * abs(now.euler[:2]).sum()) + exp(-20 * norm(gravity[:2]))) / 2,
        0.2 * exp(-100 * abs(now.position[2] - (now.foot_position[now.stance, 2].mean() - 0.05) - 0.89)),
        0.2 * exp(-3 * norm(change)),
        -0.002 * (first @ first + second @ second + 0.05 * abs(now.action).sum()),
        -1e-5 * now.torque @ now.torque,
        -5e-4 * now.joint_velocity @ now.joint_velocity,
        -1e-7 * (((now.joint_velocity - last.joint_velocity) / 0.01) ** 2).sum(),
        -1.0 * (norm(now.base_force) > 0.1),
    ]


def test_all_22_reward_terms():
    torch.manual_seed(0)
    task = task_for(*NEVER_FALL, robots=6)
    task.start()
    histories, seen = [[snapshot(task, robot)] for robot in range(6)], np.zeros(22, bool)
    for step in range(150):
        outcome = task.advance(task.phase.reference * 8 + torch.randn(6, 12))
        for robot, history in enumerate(histories):
            history.append(snapshot(task, robot))
            if step >= 2:
                expected = 0.01 * np.array(expected_terms(history))
                np.testing.assert_allclose(outcome.terms[robot], expected, atol=2e-6, rtol=1e-3)
                assert outcome.reward[robot] == pytest.approx(max(0, expected.sum()), abs=2e-5)
                seen |= abs(expected) > 1e-5
        task.observe(outcome)
    assert seen.all()


def test_observations_slot_by_slot():
    torch.manual_seed(0)
    task = task_for(
        *NO_NOISE, "task.randomisation.push_interval_s=0.3", "projectiles.interval_s=0.15", *NEVER_FALL, robots=3
    )
    obs, detected = task.start(), 0
    assert (obs["actor"].shape, obs["critic"].shape) == ((3, 810), (3, 219))
    assert not obs["actor"][:, :-54].any() and not obs["critic"][:, :-73].any()
    for _ in range(140):
        before, obs = obs, task.observe(task.advance(torch.randn(3, 12)))
        assert torch.equal(obs["actor"][:, :-54], before["actor"][:, 54:])  # oldest first, and not overwritten
        s = snapshot(task, 1)
        angle = 2 * np.pi * s.clock * 0.01 / 0.64
        shared = np.r_[
            np.sin(angle), np.cos(angle), s.command * (2, 2, 1), s.joint_position, s.joint_velocity * 0.05, s.action
        ]
        radar = np.zeros(7)
        if (active := s.projectile_active > 0).any():
            offsets, velocities = s.projectile_position[active] - s.position, s.projectile_velocity[active] - s.velocity
            nearest = norm(offsets, axis=1).argmin()
            radar = np.r_[
                s.frame.inv().apply(offsets[nearest]) * 0.5, s.frame.inv().apply(velocities[nearest]) * 0.1, 1
            ]
            detected += active.sum() > 1
        np.testing.assert_allclose(obs["actor"][1, -54:], np.r_[shared, s.w, s.euler, radar], atol=1e-4)
        private = np.r_[s.joint_position - s.reference, s.v * 2, s.w, s.euler, s.last_push, 2 * s.friction - 0.6]
        np.testing.assert_allclose(
            obs["critic"][1, -73:], np.r_[shared, private, s.base_mass / 30, s.stance, s.contact], atol=1e-4
        )
    assert detected and s.last_push.all()


def test_noise_and_randomisation():
    task = task_for(robots=4000)
    obs = task.start()
    actor, critic = obs["actor"][:, -54:], obs["critic"][:, -73:]
    noise = actor[:, :47] - torch.cat([critic[:, :41], critic[:, 56:62]], 1)
    expected = [0] * 5 + [0.03] * 12 + [0.3 * 0.05] * 12 + [0] * 12 + [0.06] * 3 + [0.018] * 3
    np.testing.assert_allclose(noise.std(0), expected, rtol=0.05)
    assert not actor[:, 47:].any()
    state = task.state
    for values, bounds in (
        (state.friction, (0.35, 1.3)),
        (state.base_mass, (24.9, 34.9)),
        (state.joint_position, (-0.1, 0.1)),
        (task.command[:, 0], (-0.3, 0.6)),
        (task.command[:, 1], (-0.3, 0.3)),
        (task.command[:, 2], (-1, 1)),
    ):
        assert [values.min(), values.max()] == pytest.approx(bounds, abs=0.02)
    speed = task.command[:, :2].norm(dim=1)
    assert (speed == 0).float().mean() == pytest.approx(np.pi * 0.2**2 / (0.9 * 0.6), abs=0.02)
    assert speed[speed > 0].min() > 0.2

    task.advance(torch.full((4000, 12), 30.0))  # clipped to 18, and blended with 0 by a weight of up to a half
    assert task.action.mean() == pytest.approx(18 * 0.75, rel=0.01)
    assert (task.action / task.action.mean(1, keepdim=True)).std() == pytest.approx(0.02, rel=0.1)
    assert state.torque_limit[0].tolist() == pytest.approx([85, 85, 212.5, 212.5, 85, 85] * 2)
    assert torch.equal(state.target, 0.25 * task.action)


def test_falls_time_outs_and_resets():
    task = task_for("task.episode.length_s=0.03", robots=5)
    task.start()
    task.state.position[:, 2] = torch.tensor([2, 2, 2, 2, 0.39])
    angles = [[0, 0, 3], [1.25, 0, 0], [0, -1.25, 0], [1.15, 0, 0], [0, 1.19, 0]]
    task.state.orientation[:] = torch.tensor(Rotation.from_euler("xyz", angles).as_quat(scalar_first=True))
    outcome = task.advance(torch.ones(5, 12))
    assert outcome.fell.tolist() == [False, True, True, False, True] and not outcome.timed_out.any()
    obs = task.observe(outcome)
    assert obs["actor"][:, :-54].any(1).tolist() == [True, False, False, True, False]
    assert task.state.position[1].tolist() == pytest.approx([0, 0, 0.95]) and not task.action[1].any()
    task.observe(task.advance(torch.zeros(5, 12)))
    assert task.advance(torch.zeros(5, 12)).timed_out.tolist() == [True, False, False, True, False]


def test_projectile_launches():
    task = task_for(*NEVER_FALL, robots=300)
    task.start()
    state, launches, offsets = task.state, [[] for _ in range(300)], []
    for step in range(1, 215):
        before = state.projectile_active.clone()
        outcome = task.advance(torch.zeros(300, 12))
        for robot, slot in (state.projectile_active > before).nonzero().tolist():
            launches[robot].append(step)
            offset, velocity = (
                state.projectile_position[robot, slot] - state.centre_of_mass[robot],
                state.projectile_velocity[robot, slot],
            )
            offsets.append([*offset, velocity.norm(), torch.linalg.cross(offset, velocity).norm() / 7.5])
        assert (state.projectile_position[..., 2][state.projectile_active > 0] > -0.3).all()
        task.observe(outcome)
    first = np.array([steps[0] for steps in launches])
    assert 50 <= first.min() <= 53 and 127 <= first.max() <= 130
    assert {steps[1] - steps[0] for steps in launches} == {80}
    x, y, z, speed, miss = np.array(offsets).T
    np.testing.assert_allclose([np.hypot(x, y), speed], [[2.0] * len(x), [7.5] * len(x)], rtol=1e-4)
    assert [z.min(), z.max(), x.mean() / 10, y.mean() / 10] == pytest.approx([-0.3, 0.6, 0, 0], abs=0.02)
    assert 0.35 < miss.max() < 0.3 * 3**0.5


def test_every_policy_meets_the_same_episodes():
    records = []
    for strength in (0, 0.1):
        task = task_for(
            "blink=actuator", "intensity=20", "task.commands.interval_s=0.2", "task.randomisation.push_interval_s=0.3"
        )
        task.start()
        for _ in range(50):
            task.observe(task.advance(strength * torch.randn(16, 12)))
        records.append([task.command[:, :2], task.last_push, task.blinks["actuator"].struck])
    assert all(torch.equal(a, b) and a.any() for a, b in zip(*records, strict=True))


def test_the_first_short_episodes_stay_out_of_the_statistics():
    env = Training(task_for("stage=1", "task.episode.length_s=0.2", robots=64))
    assert len(env.task.clock.unique()) > 10
    for _ in range(45):
        env.step(torch.zeros(64, 12))
    metrics = env.metrics()
    assert metrics["episode_length"] == 20 and 64 <= metrics["episodes"] < 128


@pytest.mark.parametrize("sim", ["native", "mujoco"])
def test_a_broken_robot_is_reset_and_counted_and_many_stop_the_run(sim):
    env = Training(task_for("blink=combined", f"sim={sim}", robots=8))
    env.task.state.joint_velocity[2, 0] = float("nan")
    obs, reward, done, timed_out = env.step(torch.zeros(8, 12))
    assert done.tolist() == [robot == 2 for robot in range(8)] and not timed_out.any()
    assert all(tensor.isfinite().all() for tensor in (*obs.values(), reward, env.task.memory.table, env.task.sim.table))
    assert not env.step(torch.zeros(8, 12))[2].any()
    assert env.metrics()["non_finite_resets"] == 1
    env.task.state.velocity[:3] = float("inf")
    env.step(torch.zeros(8, 12))
    with pytest.raises(Diverged, match="3 times"):
        env.metrics()
