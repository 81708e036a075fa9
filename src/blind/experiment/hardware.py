"""What the machine has, and whether a job fits it."""

import ctypes.util
import functools
import importlib.util
import itertools
import os
import platform
from importlib import metadata
from typing import Any

import psutil

from blind.errors import BlindError
from blind.experiment.identity import RunSpec
from blind.sim.config import JOINTS
from blind.task.layout import ACTOR, CRITIC, HAZARDS

GB = 2**30


def cores() -> int:
    """That this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    granted = int(os.environ.get("SLURM_CPUS_PER_TASK", allowed))
    return min(allowed, granted, psutil.cpu_count(logical=False) or allowed)


@functools.cache
def gpus() -> int:
    if not ctypes.util.find_library("cuda"):  # no driver, so no need to wait for torch to import
        return 0
    import torch

    return torch.cuda.device_count()


def choose_device(device: str, sim: str) -> str:
    if device == "cpu" or (device == "auto" and not gpus()):
        return "cpu"
    index = int(device.partition(":")[2] or 0)
    if index >= gpus():
        valid = ", ".join(["auto", "cpu", *(f"cuda:{i}" for i in range(gpus()))])
        raise BlindError(f"device={device}: torch finds {gpus() or 'no'} GPU here; choose from {valid}")
    if sim == "native" and not importlib.util.find_spec("numba_cuda"):
        raise BlindError(
            f"device={device}: to use the GPU, run pip install '.[cuda]' in BLIND's checkout; or set device=cpu"
        )
    return f"cuda:{index}"


def prepare(device: str, threads: int | str, sim: str) -> str:
    """Set this process up for a job. Returns the device."""
    import torch

    from blind.threads import use_threads

    use_threads(cores() if threads == "auto" else int(threads))
    if (device := choose_device(device, sim)) != "cpu":
        torch.cuda.set_device(device)
    return device


def bytes_needed(spec: RunSpec, robots: int, training: bool) -> float:
    """An estimate of a job's peak memory, in which torch itself is a constant."""
    frames, ppo = spec.task.observation, spec.ppo
    actor, critic = sum(ACTOR.values()), sum(CRITIC.values()) + ppo.critic_sees_hazards * sum(HAZARDS.values())
    stacks = actor * frames.actor_frames + critic * frames.critic_frames
    layers = ((actor * frames.actor_frames, *ppo.actor_layers), (critic * frames.critic_frames, *ppo.critic_layers))
    weights = sum(a * b for sizes in layers for a, b in itertools.pairwise(sizes))
    per_robot = (
        3 * stacks + 2 * max(*ppo.actor_layers, *ppo.critic_layers) + (1500 if spec.sim.name == "native" else 6000)
    )
    rollout = stacks + ppo.steps_per_iteration * (actor + critic + 3 * len(JOINTS) + 16) if training else 0
    return 0.6 * GB + 4 * (robots * (per_robot + rollout) + 10 * weights)


def memory(device: str) -> float:
    if device == "cpu":
        return psutil.virtual_memory().total
    import torch

    return torch.cuda.get_device_properties(device).total_memory


def check_fits(spec: RunSpec, key: str, robots: int, available: float, at_once: int = 1) -> None:
    fixed, needed = (at_once * bytes_needed(spec, n, key == "num_envs") for n in (0, robots))
    if needed > available:
        most = int(robots * (available - fixed) / (needed - fixed))
        jobs = f" for {at_once} jobs at once" if at_once > 1 else ""
        advice = f"choose at most {most}" if most > 0 else "use smaller networks, or more memory"
        raise BlindError(
            f"{key}={robots}: needs about {needed / GB:.1f} GB{jobs}, of {available / GB:.1f} GB; {advice}"
        )


def describe(device: str) -> dict[str, Any]:
    import torch
    from llvmlite import binding

    packages = ("blind", "torch", "rsl-rl-lib", "numba", "mujoco-core", "numpy")
    return {
        "versions": {"python": platform.python_version()} | {name: metadata.version(name) for name in packages},
        "hardware": {
            "cpu": binding.get_host_cpu_name(),
            "threads": torch.get_num_threads(),
            "device": device if device == "cpu" else torch.cuda.get_device_name(device),
        },
    }
