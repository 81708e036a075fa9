"""The mirror against the physics, and symmetric networks against a stock one trained on mirrored samples."""

import pytest
import torch
from support import REPOSITORY, job_for, runs, task_for

from blind.errors import BlindError
from blind.learning.export import sequential
from blind.learning.trainer import Trainer
from blind.sim.config import JOINTS
from blind.task.layout import ACTOR, HAZARDS, mirror, slots
from blind.task.training import Training

SMALL = [
    "recipe=robust",
    "blink=combined",
    "ppo.actor_layers=[32,16]",
    "ppo.critic_layers=[24,8]",
    "ppo.precision=float32",
]


def image(x, of):
    index, sign = map(torch.tensor, of)
    return (x.unflatten(-1, (-1, len(index)))[..., index] * sign).flatten(-2)


def trainer_for(*arguments):
    spec = job_for(*SMALL, *arguments).spec
    return Trainer(Training(task_for(*SMALL, *arguments)), spec.ppo, spec.schedule, (0,))


def test_a_mirrored_robot_sees_mirrored_frames():
    """Robot 1 is robot 0 in a mirror, and is given mirrored actions. Only the physics keeps them so."""
    quiet = [f"task.observation.noise.{name}=0" for name in ("joint_position", "joint_velocity", "angular_velocity")]
    quiet += [f"task.observation.noise.{name}=0" for name in ("euler", "radar_position", "radar_velocity")]
    quiet += ["task.control.action_lag=0", "task.control.action_noise=0", "task.randomisation.added_mass_kg=[1,1]"]
    quiet += ["task.randomisation.foot_friction=[1,1]", "task.episode.start_joint_rad=0", "recipe=robust"]
    task = task_for(*quiet, "blink=actuator", "intensity=1e-9", robots=2)
    mirrors, state, limp = Training(task).mirrors, task.state, task.blinks["actuator"]

    def pair(*values, flip):
        return torch.tensor(values) * torch.tensor([[1.0] * len(flip), flip])

    task.clock.copy_(torch.tensor([3.0, 35.0]))  # half a period apart
    task.command[:, :2], task.heading[:] = pair(0.3, 0.2, flip=[1, -1]), torch.tensor([0.5, -0.5])
    task.last_push[:] = pair(0.1, 0.2, 0.3, 0.4, 0.5, flip=[1, -1, -1, 1, -1])
    task.sim.push(torch.ones(2, dtype=torch.bool), task.last_push[:, :2], task.last_push[:, 2:])
    slot = torch.zeros_like(state.projectile_active, dtype=torch.bool).index_fill_(1, torch.tensor(0), True)
    task.sim.launch(slot, pair(2.0, 1.0, 1.5, flip=[1, -1, 1]), pair(-3.0, -1.0, 2.0, flip=[1, -1, 1]))
    limp.steps_left[:] = 30
    limp._chosen[0, JOINTS.index("left_knee")] = limp._chosen[1, JOINTS.index("right_knee")] = 1
    torch.manual_seed(0)
    action, seen = 0.5 * torch.randn(12), 0
    for _ in range(20):
        obs = task.observe(task.advance(torch.stack([action, image(action, mirrors["action"])])))
        for group, width in (("actor", 54), ("critic", 92)):
            frame = obs[group][:, -width:]
            torch.testing.assert_close(image(frame[0], mirrors[group]), frame[1], atol=0.03, rtol=0.03)
        seen = seen + frame.abs().amax(0)
    for name, at in slots(task.senses.critic_layout).items():
        assert seen[at].min() > 0.1 or name == "motor_fault", f"a wrong sign in {name} would pass"
    assert frame[0, -12:].tolist() == pytest.approx([10 / 30 * (joint == "left_knee") for joint in JOINTS])


@pytest.mark.parametrize("layout", [ACTOR, HAZARDS])
def test_the_image_of_an_image_is_the_original(layout):
    x = torch.randn(sum(layout.values()))
    assert torch.equal(image(image(x, mirror(layout)), mirror(layout)), x)


def test_trained_weights_are_an_ordinary_network_that_treats_both_sides_alike():
    trainer = trainer_for()
    trainer.iterate()
    mirrors, obs = trainer.env.mirrors, trainer.env.observations()
    for group, outputs in (("actor", mirrors["action"]), ("critic", ([0], [1.0]))):
        stock, x = sequential(trainer.weights()[group]), obs[group]
        torch.testing.assert_close(stock(x), getattr(trainer.ppo, group).mlp(x))
        torch.testing.assert_close(stock(image(x, mirrors[group])), image(stock(x), outputs))
        assert stock(x).std(0).min() > 1e-4


def test_the_gradient_is_that_of_a_batch_doubled_with_its_images():
    trainer = trainer_for()
    network, mirrors = trainer.ppo.actor.mlp, trainer.env.mirrors
    stock = sequential(network.dense()).requires_grad_()
    obs, target = torch.randn(20, 810), torch.randn(20, 12)
    doubled = torch.cat([obs, image(obs, mirrors["actor"])]), torch.cat([target, image(target, mirrors["action"])])
    (stock(doubled[0]) - doubled[1]).square().mean().backward()
    gradients = torch.autograd.grad((network(obs) - target).square().mean(), [*network.parameters()])
    for parameter, gradient in zip(network.parameters(), gradients, strict=True):
        parameter.data = gradient
    expected = {f"mlp.{name}": parameter.grad for name, parameter in stock.named_parameters()}
    torch.testing.assert_close(network.dense(), expected, atol=1e-6, rtol=1e-4)


def test_a_later_stage_starts_from_the_same_policy():
    parent, child = trainer_for("seed=0"), trainer_for("seed=0")
    parent.iterate()
    child.inherit(parent.weights())
    torch.testing.assert_close(child.ppo.actor.mlp.dense(), parent.ppo.actor.mlp.dense(), atol=1e-6, rtol=0)


def test_what_cannot_be_symmetric_is_refused():
    (released,) = runs(REPOSITORY / "tests" / "released" / "0.1.0")
    with pytest.raises(BlindError, match="should be even"):
        job_for("recipe=robust", "ppo.actor_layers=[15]")
    with pytest.raises(BlindError, match="not symmetric"):
        job_for("ppo.symmetric=true", "ppo.actor_layers=[4]", "ppo.critic_layers=[4]", f"parent={released}")


@pytest.mark.parametrize("scale", ["scale=laptop", "scale=paper"])
def test_the_robust_recipe_has_the_papers_task_hazards_and_number_of_steps(scale):
    def curriculum(recipe):
        return [job_for(scale, recipe, *stage).spec for stage in (["stage=1"], ["stage=2"], ["blink=combined"])]

    ours, theirs = curriculum("recipe=robust"), curriculum("recipe=paper")
    steps = [sum(s.num_envs * s.ppo.steps_per_iteration * s.schedule.iterations for s in one) for one in (ours, theirs)]
    assert steps[0] == steps[1]
    for a, b in zip(ours, theirs, strict=True):
        assert (a.task, a.hazards, a.ppo.actor_layers) == (b.task, b.hazards, b.ppo.actor_layers)
        assert a.schedule != b.schedule
