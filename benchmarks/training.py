"""Training speed, beside the best stack of stock parts and this machine's limit for matrix products.

The stock stack is our task on `mujoco.batch`, with rsl-rl's unmodified PPO, models and storage. Each case runs in a
process of its own, warms up, and then times whole iterations. Stage 3 starts from the packaged actor.
"""

import argparse
import itertools
import resource
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import pandas as pd
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from blind.experiment import hardware
from blind.experiment.compose import Composer
from blind.experiment.identity import RunSpec
from blind.experiment.plan import make_plan
from blind.experiment.store import PRETRAINED
from blind.learning import checkpoint
from blind.learning.networks import choose_dtype
from blind.learning.ppo import stock_arguments
from blind.learning.trainer import Trainer
from blind.task.training import Training
from blind.task.walking import Task

FLOP_PER_STEP = 11.6e6  # the networks' matrix products, over a rollout and two epochs
SECONDS = 4.0  # to time, at least


def make_trainer(stack: str, spec: RunSpec, env: Training) -> Trainer:
    trainer = Trainer(env, spec.ppo, spec.schedule, (0,))
    if spec.stage == 3:
        trainer.inherit(trainer.weights() | {"actor": checkpoint.load(PRETRAINED)[1]["actor"]})
    if stack.startswith("stock"):
        obs, device = TensorDict(env.observations(), [spec.num_envs]), str(trainer.device)
        groups, gaussian = {name: [name] for name in obs.keys()}, {"class_name": "GaussianDistribution"}  # noqa: SIM118
        actor = MLPModel(obs, groups, "actor", 12, spec.ppo.actor_layers, distribution_cfg=gaussian)
        critic = MLPModel(obs, groups, "critic", 1, spec.ppo.critic_layers)
        actor.load_state_dict(trainer.weights()["actor"])
        critic.load_state_dict(trainer.weights()["critic"])
        del trainer.ppo
        storage = RolloutStorage("rl", spec.num_envs, spec.ppo.steps_per_iteration, obs, [12], device)
        arguments = stock_arguments(spec.ppo, spec.schedule) | {"use_mixed_precision": stack == "stock mixed"}
        trainer.ppo = PPO(actor, critic, storage, device=device, **arguments)
        trainer.ppo.optimizer.rate = trainer.ppo.optimizer.last_kl = 0.0  # what our loop logs
    return trainer


def measure(stack: str, stage: int, robots: int, threads: int, device: str) -> dict[str, Any]:
    sim = "mujoco" if stack.startswith("stock") else "native"
    device = hardware.prepare(device, threads, sim)
    settings = [f"stage={stage}", f"sim={sim}", "eval=none", *["blink=combined"] * (stage == 3)]
    settings += {"ours float32": ["ppo.precision=float32"], "ours robust": ["recipe=robust"]}.get(stack, [])
    spent: Counter = Counter()

    def clock() -> float:
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter()

    def timed(part: str, function: Callable) -> Callable:
        def call(*arguments: Any) -> Any:
            began = clock()
            result = function(*arguments)
            spent[part] += clock() - began
            return result

        return call

    for count in (16, robots):  # the first only loads and compiles
        spec = make_plan(Composer(), [*settings, f"num_envs={count}"]).requests[0].job.spec
        env = Training(Task(spec.task, spec.hazards, spec.sim, count, (0,), device, spec.ppo.critic_sees_hazards))
        trainer = make_trainer(stack, spec, env)
        if count < 4096 or device != "cpu":  # a long iteration needs no warming
            trainer.iterate()

    def rate() -> float:
        began, iterations = clock(), 0
        while clock() - began < SECONDS:
            trainer.iterate()
            iterations += 1
        spent["all"] = clock() - began
        return iterations * robots * spec.ppo.steps_per_iteration / spent["all"]

    undisturbed = rate() if device != "cpu" else None  # timing the parts makes a GPU wait
    for part, owner, name in (
        ("physics", env.task.sim, "step"),
        ("task", env, "step"),
        ("inference", trainer.ppo, "act"),
        ("update", trainer.ppo, "update"),
    ):
        setattr(owner, name, timed(part, getattr(owner, name)))
    steps_per_second = rate()
    if "physics" not in spent:  # it ran inside a CUDA graph, so time as many steps of it alone
        start = env.task.sim.table.clone()
        for _ in range(round(steps_per_second * spent["all"] / robots)):
            env.task.sim.table.copy_(start)
            env.task.sim.step()
    spent["task"] -= spent["physics"]
    row = {"stack": stack, "stage": stage, "robots": robots, "threads": threads}
    row["steps/s"] = round(undisturbed or steps_per_second)
    row |= {
        f"{part} %": round(100 * spent[part] / spent["all"], 1) for part in ("physics", "task", "inference", "update")
    }
    row["physics steps/s"] = round(steps_per_second * spent["all"] / spent["physics"])
    return row | {"peak GB": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2)}


def product_limit(device: str, dtype: torch.dtype) -> float:
    """FLOP/s of the best of several large products."""
    size = 2048 if device == "cpu" else 8192
    a, best = torch.randn(size, size, device=device, dtype=dtype), 0.0
    for _ in range(10):
        began = time.perf_counter()
        (a @ a)[0, 0].item()
        best = max(best, 2 * size**3 / (time.perf_counter() - began))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--full", action="store_true", help="every size, stage and thread count for our stack")
    args = parser.parse_args()
    device, cores = hardware.prepare(args.device, "auto", "native"), hardware.cores()
    dtype = choose_dtype("auto", device)
    flops = product_limit(device, dtype)
    print(hardware.describe(device))
    print(f"Matrix products in {dtype}: {flops / 1e9:,.0f} GFLOP/s, a limit of {flops / FLOP_PER_STEP:,.0f} steps/s")

    sizes = (256, 1024, 4096, 40_960)
    cases = [("ours", 3, robots, cores) for robots in sizes] + [("ours", 1, 1024, cores), ("ours", 3, 1024, 1)]
    if args.full:
        cases = [("ours", *case) for case in itertools.product((3, 1), sizes, dict.fromkeys((cores, 1)))]
    cases.append(("ours robust", 3, 1024, cores))
    # Where the processor has no bfloat16, mixed precision is emulated and far slower, so it is no rival.
    rivals = ["stock", *(["stock mixed", "ours float32"] if dtype == torch.bfloat16 else [])]
    rows = []
    for case in cases + [(stack, 3, 4096, cores) for stack in rivals]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows.append(pool.submit(measure, *case, args.device).result())
        print(f"{case}: {rows[-1]['steps/s']:,} steps/s", flush=True)
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
