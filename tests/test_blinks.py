import pytest
import torch
from support import job_for, task_for

from blind.task.batch import Dice, Memory
from blind.task.blinks import Blink

ALWAYS = "probability:1"
CPU = torch.device("cpu")


def blink_for(name, *arguments, robots=2000):
    blink = Blink(
        name, job_for(*arguments).spec.hazards.blinks[name], Memory(robots, CPU), Dice((0,), name, robots, CPU)
    )

    def update(impact=(0, 0, 0)):
        blink.update(
            torch.tensor(impact, dtype=torch.float).expand(robots, 3), torch.ones(robots), torch.zeros(robots, 12)
        )

    return blink, update


def stepped(task, steps, action=1.0):
    obs = task.start()
    for _ in range(steps):
        obs = task.observe(task.advance(torch.full((task.num_robots, 12), action)))
    return obs


@pytest.mark.parametrize("intensity", [0.5, 1, 2, 100])
@pytest.mark.parametrize(
    ("name", "p", "duration"), [("sensor", 0.01, 50), ("actuator", 0.002, 30), ("radar", 0.01, 50)]
)
def test_long_run_share(name, p, duration, intensity):
    blink, update = blink_for(name, f"blink={name}", f"intensity={intensity}", robots=1000)
    shares = [update() or blink.active.float().mean() for _ in range(1300)][300:]
    expected = duration / (1 / (p * intensity) + duration)
    assert torch.stack(shares).mean() == pytest.approx(expected, rel=0.002 if p * intensity == 1 else 0.07)


@pytest.mark.parametrize(("impact", "joints"), [((50, 0, 0), range(6)), ((0, 50, 0), range(6, 12)), ((0, 0, 50), ())])
def test_a_hit_on_a_leg_masks_one_of_its_joints(impact, joints):
    blink, update = blink_for("sensor", "blink=impacts")
    update(impact)
    assert (blink.struck.sum(1) == bool(joints)).all()
    assert blink.struck.float().mean(0).tolist() == pytest.approx(
        [(joint in joints) / 6 for joint in range(12)], abs=0.03
    )


def test_a_hit_during_a_blink_restarts_it_on_a_new_joint():
    blink, update = blink_for("sensor", "blink=impacts", robots=8)
    update((50, 0, 0))
    for _ in range(20):
        update()
    update((0, 50, 0))
    assert blink.struck[:, 6:].any(1).all() and not blink.struck[:, :6].any()
    assert [update() or bool(blink.active.all()) for _ in range(51)] == [True] * 49 + [False] * 2


@pytest.mark.parametrize(
    ("branch", "name", "impact", "triggers"),
    [
        ("impacts", "radar", (0, 0, 50), True),
        ("impacts", "radar", (50, 50, 0), False),
        ("combined", "actuator", (50, 50, 50), False),
        ("causal", "actuator", (50, 0, 0), True),
    ],
)
def test_which_hits_trigger_which_modes(branch, name, impact, triggers):
    blink, update = blink_for(name, f"blink={branch}", "intensity=1e-6", robots=8)
    update(impact)
    assert blink.active.tolist() == [triggers] * 8


def test_several_joints_and_a_duration_that_grows_with_force():
    blink, update = blink_for("actuator", "blink=causal", "blink.actuator={joints:3,steps_per_kn:10}", robots=8)
    update((2500, 0, 0))
    assert (blink.struck[:, :6].sum(1) == 3).all() and (blink.steps_left == 30 + 25).all()


@pytest.mark.parametrize("sim", ["native", "mujoco"])
def test_a_limp_joint_has_zero_torque(sim):
    task = task_for("blink=actuator", f"blink.actuator={{{ALWAYS}}}", f"sim={sim}")
    stepped(task, 5)
    assert torch.equal(task.state.torque == 0, task.blinks["actuator"].struck) and (task.state.torque == 0).sum() == 16


def test_a_weakened_joint_gives_its_share_of_torque():
    task = task_for("blink=weakened", f"blink.weakened={{{ALWAYS}}}", "task.control.effort_share=0.01")
    stepped(task, 3, action=18.0)
    share = task.state.torque.abs() / (0.01 * task.sim.effort)
    torch.testing.assert_close(share.amin(1), torch.full((16,), 0.3))
    assert torch.equal(share < 0.31, task.blinks["weakened"].struck)


def test_a_locked_joint_stays_put():
    task = task_for("blink=locked", f"blink.locked={{{ALWAYS}}}", "task.episode.start_height_m=3", robots=64)
    stepped(task, 29, action=1.5)
    blink = task.blinks["locked"]
    moved = (task.state.joint_position - blink.angle_at_start).abs()
    assert moved[blink.struck].max() < 0.02 and moved[~blink.struck].median() > 0.1


def test_masks_reach_only_the_actors_new_frames():
    early = "projectiles.first_s=[0,0]"
    always = ["blink.sensor.probability=1", "blink.radar.probability=1", "blink.actuator.background=false"]
    plain, masked = task_for(early), task_for(early, "blink=combined", *always)
    truth, seen = stepped(plain, 5), stepped(masked, 5)
    assert torch.equal(plain.state.torque, masked.state.torque) and torch.equal(truth["critic"], seen["critic"])
    expected = truth["actor"].view(16, 15, 54).clone()
    assert expected[:, -5:, 47:].all()
    expected[:, -5:, 47:] = 0
    expected[:, -5:, 17:29] *= ~masked.blinks["sensor"].struck[:, None]
    assert torch.equal(seen["actor"], expected.flatten(1)) and (seen["actor"][:, -37:-25] == 0).sum() == 16


@pytest.mark.parametrize("sim", ["native", "mujoco"])
def test_ground_force_never_triggers_a_blink(sim):
    never = ["task.episode.fall_height_m=0", "task.episode.fall_tilt_rad=9"]
    task = task_for("blink=causal", "intensity=0", "projectiles.first_s=[50,50]", f"sim={sim}", *never, robots=4)
    task.start()
    felt = torch.zeros(2)
    for _ in range(250):
        task.observe(task.advance(torch.zeros(4, 12)))
        felt = felt.maximum(torch.stack([task.state.foot_force.max(), task.state.base_force.max()]))
        assert not any(blink.active.any() for blink in task.blinks.values())
    assert felt.min() > 500


def test_real_hits_trigger_blinks_once_each():
    task = task_for("stage=2", "projectiles.first_s=[0.1,0.1]", robots=200)
    task.start()
    hits = torch.zeros(200, 3)
    for _ in range(60):
        outcome = task.advance(torch.zeros(200, 12))
        hits += outcome.impact_n > 0
        task.observe(outcome)
    assert hits.max() == 1 and hits.sum(0).min() > 15
    assert torch.equal(task.blinks["sensor"].active, hits[:, :2].any(1))
    assert torch.equal(task.blinks["radar"].active, hits[:, 2] > 0)
    still_pressing = (task.state.impact_force > 10).any(2)
    assert torch.equal(task.state.projectile_active[hits.any(1)] > 0, still_pressing[hits.any(1)])
