"""What a GPU needs of a step: that it never waits for a value, and that a recording of it can stand in for it."""

import contextlib

import pytest
import torch
from support import job_for, task_for
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from blind.learning.trainer import Trainer
from blind.sim import base
from blind.task import observations
from blind.task.graphs import Graphed
from blind.task.training import Training
from blind.task.walking import Task

EVERYTHING = [
    *(
        "recipe=robust",
        "blink=causal",
        "blink.locked.background=true",
        "blink.weakened.background=true",
        "intensity=20",
    ),
    *("task.episode.length_s=0.6", "projectiles.first_s=[0,0.1]", "task.randomisation.push_interval_s=0.2"),
    *("ppo.actor_layers=[16]", "ppo.critic_layers=[16]", "ppo.steps_per_iteration=25"),
]
# These read a value on the host, size their result by one, or copy one from the host.
WAITS = {"item", "is_nonzero", "_local_scalar_dense", "nonzero", "index", "index_put_", "masked_select", "normal"}
WAITS |= {"lift_fresh", "equal"}


class Recording(TorchDispatchMode):
    """A CUDA graph's behaviour on the CPU: the same operations, with the same numbers, on the same memory."""

    def __init__(self):
        super().__init__()
        self.calls, self.ran, self.generators = [], False, []

    def register_generator_state(self, generator):
        self.generators.append(generator)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.calls.append((function, args, kwargs or {}, result))
        self.ran = True  # a real capture runs nothing, and its first replay does
        return result

    def replay(self):
        for function, args, kwargs, result in [] if self.ran else self.calls:
            assert kwargs.get("generator") is None or self.generators
            for old, new in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        self.ran = False


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    for module in (base, observations):
        monkeypatch.setattr(module, "readable", lambda _: False)


def trainer_for(device="cpu", robots=16):
    spec = job_for(*EVERYTHING).spec
    task = Task(spec.task, spec.hazards, spec.sim, robots, (0,), device, critic_sees_hazards=True)
    return Trainer(Training(task), spec.ppo, spec.schedule, (0,))


def three_iterations(trainer):
    rows = [trainer.iterate() for _ in range(3)]
    assert rows[-1]["episodes"] and rows[-1]["hits_upper_body"] and rows[-1]["share_locked"]
    return torch.cat([value.flatten() for value in trainer.weights()["actor"].values()]), trainer.env.task.sim.table


def test_a_rollout_step_reads_no_value(as_on_a_gpu):
    trainer, recording = trainer_for(), Recording()
    trainer.iterate()
    trainer.env.metrics = iter(()).__next__  # which is called as the rollout ends
    with pytest.raises(StopIteration), recording:
        trainer.iterate()
    names = [function.overloadpacket.__name__ for function, *_ in recording.calls]
    assert len(names) > 10_000 and not WAITS & set(names)


def test_the_check_for_waits_sees_the_cpus_shortcuts():
    task = task_for()
    with torch.inference_mode(), Recording() as recording:
        task.start()
    assert WAITS & {function.overloadpacket.__name__ for function, *_ in recording.calls}


def test_training_through_recorded_steps_gives_the_same_weights(monkeypatch, request):
    expected = three_iterations(trainer_for())
    request.getfixturevalue("as_on_a_gpu")
    trainer = trainer_for()
    env, physics, captured = trainer.env, trainer.env.task.sim.step, []

    @contextlib.contextmanager
    def capture(graph, **_):
        assert len(graph.generators) == len(env.task.dice)
        captured.append(graph)
        env.task.sim.step = lambda: graph.calls.append((physics, (), {}, physics()))
        with graph:
            yield

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    env._graphed = Graphed(env.task, env._step)
    torch.testing.assert_close(three_iterations(trainer), expected, atol=0, rtol=0)
    assert len(captured) == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_graphs_on_the_gpu_give_the_same_weights():
    graphed = three_iterations(trainer_for("cuda:0", 256))
    eager = trainer_for("cuda:0", 256)
    eager.env._graphed = None
    torch.testing.assert_close(graphed, three_iterations(eager), atol=1e-4, rtol=1e-4)
