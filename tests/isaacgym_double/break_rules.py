"""Breaks each of Isaac Gym's rules in the scene given on stdin, and prints what the double said, as JSON."""

import json
import sys
from typing import Callable, Dict

import isaacgym  # noqa: F401 - before torch
import torch
from isaacgym import gymapi
from isaacgym.gymtorch import unwrap_tensor
from worker.scene import Scene

scene = Scene(json.load(sys.stdin))
gym, sim = scene.gym, scene.sim
roots, dofs = scene.roots.view(-1, 13), scene.dofs.view(-1, 2)
roots[:] = torch.tensor([0, 0, 5, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0])
robots = scene.actors[:, 0].contiguous()
env_numbers = torch.arange(len(robots), dtype=torch.int32)


def place(indices: torch.Tensor = robots, states: torch.Tensor = roots) -> None:
    gym.set_actor_root_state_tensor_indexed(sim, unwrap_tensor(states), unwrap_tensor(indices), len(indices))


ATTEMPTS: Dict[str, Callable[[], object]] = {
    "none": lambda: (place(), scene.simulate()),
    "int64 indices": lambda: place(robots.long()),
    "part of the tensor": lambda: place(robots[:1], roots[:1]),
    "freed indices": lambda: (place(robots.clone()), scene.simulate()),
    "env indices": lambda: (
        gym.set_dof_state_tensor_indexed(sim, unwrap_tensor(dofs), unwrap_tensor(env_numbers), len(env_numbers)),
        scene.simulate(),
    ),
    "two calls": lambda: (place(), place()),
    "refresh after a setter": lambda: (place(), gym.refresh_rigid_body_state_tensor(sim)),
    "no fetch": lambda: (gym.simulate(sim), gym.refresh_dof_state_tensor(sim)),
    "second simulation": lambda: gym.create_sim(0, -1, gymapi.SIM_PHYSX, gymapi.SimParams()),
}

answers = {}
for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        answers[name] = "allowed"
    except RuntimeError as error:
        answers[name] = str(error)
    sim.pending.clear()
print(json.dumps(answers))
