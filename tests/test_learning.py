"""The tuned learner against stock rsl-rl and plain torch."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from support import job_for, task_for
from tensordict import TensorDict

from blind.learning import ppo
from blind.learning.elu import Fused, unfused
from blind.learning.export import sequential
from blind.learning.networks import CACHE_ROWS, policy_from
from blind.learning.trainer import Trainer
from blind.task.training import Training

# Short episodes, so that rollouts hold resets, time-outs and half-filled stacks.
SHORT = ["task.episode.length_s=0.17", "ppo.steps_per_iteration=24"]


def trainer_for(*arguments):
    spec = job_for(*SHORT, *arguments).spec
    return Trainer(Training(task_for(*SHORT, *arguments, robots=10)), spec.ppo, spec.schedule, (0,)), spec


@pytest.mark.parametrize("stage", ["stage=1", "stage=3"])
@pytest.mark.parametrize("slice_rows", [17, 2048])
def test_updates_match_stock_rsl_rl(monkeypatch, stage, slice_rows):
    monkeypatch.setitem(ppo.SLICE_ROWS, "cpu", slice_rows)
    trainer, spec = trainer_for(stage, "ppo.precision=float32", "ppo.max_gradient_norm=0.5")
    ours, env = trainer.ppo, trainer.env
    obs = TensorDict(env.observations(), [10])
    groups = {"actor": ["actor"], "critic": ["critic"]}
    actor = MLPModel(obs, groups, "actor", 12, (512, 256, 128), distribution_cfg={"class_name": "GaussianDistribution"})
    critic = MLPModel(obs, groups, "critic", 1, (768, 256, 128))
    stock = PPO(actor, critic, RolloutStorage("rl", 10, 24, obs, [12]), **ppo.stock_arguments(spec.ppo, spec.schedule))
    actor.load_state_dict(ours.actor.dense())
    critic.load_state_dict(ours.critic.dense())

    def flat(learner):
        states = [model.dense() if learner is ours else model.state_dict() for model in (learner.actor, learner.critic)]
        return torch.cat([state[name].flatten() for state in states for name in sorted(state)])

    before = flat(ours)
    for iteration in range(2):
        with torch.no_grad():
            for step in range(24):
                actions = [torch.manual_seed(100 * iteration + step) and learner.act(obs) for learner in (ours, stock)]
                new, reward, done, timed_out = env.step(actions[0])
                obs = TensorDict(new, [10])
                for learner in (ours, stock):
                    learner.process_env_step(obs, reward, done, {"time_outs": timed_out})
            for learner in (ours, stock):
                learner.compute_returns(obs)
        assert ours.storage.dones.sum() >= 10
        losses = [torch.manual_seed(iteration) and learner.update()[0] for learner in (ours, stock)]
        assert losses[0] == pytest.approx(losses[1], rel=0.02, abs=2e-3)  # ours is a mean over uneven slices
        assert ours.optimizer.rate == pytest.approx(stock.learning_rate)
        assert (flat(ours) - flat(stock)).norm() < 2e-3 * (flat(stock) - before).norm()
    assert (stock.learning_rate != spec.schedule.learning_rate) == (stage == "stage=1")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("count", [1, 2])
@given(rows=st.integers(1, 150), width=st.integers(1, 40), size=st.sampled_from([1e-4, 1.0, 30.0]))
def test_the_fused_layer_matches_torch(dtype, count, rows, width, size):
    torch.manual_seed(rows)
    bias = (size * torch.randn(width)).requires_grad_()
    parts = [(size * torch.randn(rows, width)).to(dtype).requires_grad_() for _ in range(count)]
    upstream = [torch.randn(rows, width).to(dtype) for _ in range(count)]
    ours, theirs = Fused.apply(bias, *map(torch.clone, parts)), unfused(bias, *(part.float() for part in parts))
    rounding = 2e-6 if dtype == torch.float32 else 2**-8
    for a, b in zip(ours, theirs, strict=True):
        torch.testing.assert_close(a.float(), b, atol=2e-6 * size * (count - 1), rtol=rounding * 1.01)
    ours, theirs = (
        torch.autograd.grad(y, [bias, *parts], [part.to(y[0].dtype, copy=True) for part in upstream])
        for y in (ours, theirs)
    )
    for a, b in zip(ours, theirs, strict=True):  # the slope comes from the rounded output
        torch.testing.assert_close(a, b, atol=rounding * 30 * (max(1, size) if count > 1 else 1), rtol=2 * rounding)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_fused_layer_keeps_what_is_not_finite(dtype):
    x = torch.tensor([[float("nan"), float("inf"), -float("inf"), 0.0, -1e30]], dtype=dtype)
    expected = torch.nn.functional.elu(x)
    torch.testing.assert_close(Fused.apply(torch.zeros(5), x)[0], expected, equal_nan=True)


def test_a_large_batch_goes_through_in_pieces_to_the_same_result():
    dense = trainer_for("ppo.actor_layers=[32,16]")[0].weights()["actor"]
    obs = torch.randn(CACHE_ROWS + 5, 810)
    torch.testing.assert_close(policy_from(dense)(obs), sequential(dense)(obs))


def test_the_adaptive_rate_stops_at_its_bound():
    trainer, _ = trainer_for("stage=1", "stage.target_kl=1000", "stage.max_learning_rate=3e-5")
    assert trainer.iterate()["learning_rate"] == 3e-5


def test_a_fall_costs_the_learner_and_not_the_reported_return():
    falls = ["stage=1", "task.episode.fall_tilt_rad=0.03", "ppo.actor_layers=[16]", "ppo.critic_layers=[16]"]
    found = []
    for cost in (0, 7):
        trainer, _ = trainer_for(*falls, f"ppo.fall_cost={cost}")
        found.append((trainer.iterate(), trainer.ppo.storage.rewards))
    costs, dones = (found[0][1] - found[1][1]).round(), trainer.ppo.storage.dones.bool()
    assert set(costs[dones].tolist()) == {0, 7} and not costs[~dones].any()  # a time-out is free
    assert found[0][0]["return"] == found[1][0]["return"]


@pytest.mark.parametrize("recipe", ["recipe=paper", "recipe=robust"])
def test_bfloat16_is_the_same_in_rollout_and_update(recipe):
    """Else PPO would mistake rounding for a change of policy."""
    small = ["ppo.actor_layers=[32,16]", "ppo.critic_layers=[16]", "stage.learning_rate=1e-30", "stage.action_std=0.01"]
    trainer, _ = trainer_for(recipe, "stage.target_kl=null", "ppo.precision=bfloat16", *small)
    assert trainer.dtype == torch.bfloat16 and trainer.iterate()["kl"] < 1e-4


@pytest.mark.parametrize("recipe", ["recipe=paper", "recipe=robust"])
def test_stage_1_leaves_the_radar_weights_at_zero(recipe):
    trainer, _ = trainer_for(recipe, "stage=1")
    trainer.iterate()
    first = trainer.weights()["actor"]["mlp.0.weight"].view(512, 15, 54)
    assert not first[..., 47:].any() and first[..., :47].all()


def test_transfer_keeps_the_networks_and_resets_std_rate_and_optimiser():
    parent, _ = trainer_for("stage=1")
    parent.iterate()
    child, _ = trainer_for("stage=2")
    child.inherit(parent.weights())
    for network, tensors in child.weights().items():
        for name, value in tensors.items():
            expected = torch.full((12,), 0.3) if "std" in name else parent.weights()[network][name]
            assert torch.equal(value, expected)
    assert not child.state_dict()["optimizer"]["state"]
    assert child.iterate()["learning_rate"] == 5e-5
