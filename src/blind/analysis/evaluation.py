"""Run a policy through a trial: one episode per robot, each to its end.

Keeping the first episodes to finish, from robots that restart, would over-count falls.
"""

from collections.abc import Callable, Iterable, Iterator

import pandas as pd
import torch
from torch import Tensor

from blind.analysis.config import Trial
from blind.analysis.measures import Recorder
from blind.task.config import steps
from blind.task.training import check_rare
from blind.task.walking import Outcome, Task

Policy = Callable[[Tensor], Tensor]
EVALUATION = 0  # in the seed, where training has its stage


def make_task(trial: Trial, device: str) -> Task:
    return Task(trial.task, trial.hazards, trial.sim, trial.episodes, (trial.seed, EVALUATION), device)


def play(task: Task, policy: Policy) -> Iterator[Outcome]:
    """Each step's outcome, while the task still shows the state that it led to."""
    obs = task.start(critic=False)
    for _ in range(steps(task.config.episode.length_s)):
        outcome = task.advance(policy(obs["actor"]))
        yield outcome
        obs = task.observe(outcome, critic=False)


@torch.inference_mode()
def evaluate(policy: Policy, trial: Trial, device: str, on_step: Iterable[Callable[[], object]] = ()) -> pd.DataFrame:
    """A row per episode."""
    with make_task(trial, device) as task:
        recorder = Recorder(task)
        rows: Tensor | None = None

        def act(obs: Tensor) -> Tensor:
            # The network is most of the cost, so it skips robots whose episode is over.
            if rows is None:
                return policy(obs)
            return obs.new_zeros(task.action.shape).index_copy_(0, rows, policy(obs.index_select(0, rows)))

        for step, outcome in enumerate(play(task, act)):
            recorder.record(outcome)
            for callback in on_step:
                callback()
            if step % 50 == 49 and recorder.running.float().mean() < 0.93:
                rows = recorder.running.nonzero()[:, 0]
                if not len(rows):
                    break
        table = recorder.table()
    check_rare(table.non_finite.sum(), steps(table.survival_s.sum()))
    return table.assign(evaluation=trial.id, sim=trial.sim.name, condition=trial.condition, intensity=trial.intensity)[
        ["evaluation", "sim", "condition", "intensity", *table.columns]
    ]
