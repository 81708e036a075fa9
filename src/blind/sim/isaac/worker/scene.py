"""Building the PhysX scene, with the paper's settings, and finding our bodies and joints in its tensors."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path
from typing import Any

import torch
from isaacgym import gymapi, gymtorch

CONTACT_OFFSET_M = 0.01
SPACING_M = 3.0  # groups keep robots from touching; distance keeps them out of each other's broad phase
PARKED = (0.0, 0.0, 50.0)  # where idle spheres wait: nothing can be under PhysX's ground
SPHERE_FILTER = 1 << 3  # after the regions' bits


def require(result: Any, what: str) -> Any:
    """Isaac Gym reports failure by returning None or False."""
    if result is None or result is False:
        raise RuntimeError(f"Isaac Gym could not {what}")
    return result


def _parameters(spec: dict[str, Any]) -> Any:
    params = gymapi.SimParams()
    params.dt, params.substeps = spec["step_s"], 1
    params.up_axis, params.gravity = gymapi.UP_AXIS_Z, gymapi.Vec3(0.0, 0.0, -spec["gravity"])
    physx = params.physx
    params.use_gpu_pipeline = physx.use_gpu = spec["gpu"] is not None
    physx.num_threads = spec["threads"]
    physx.solver_type = 1  # TGS
    physx.num_position_iterations, physx.num_velocity_iterations = 4, 1
    physx.contact_offset, physx.rest_offset = CONTACT_OFFSET_M, 0.0
    physx.bounce_threshold_velocity, physx.max_depenetration_velocity = 0.1, 1.0
    physx.max_gpu_contact_pairs = max(2**23, 2**11 * len(spec["friction"]))
    physx.default_buffer_size_multiplier = 5.0
    physx.contact_collection = gymapi.CC_ALL_SUBSTEPS
    return params


def _options() -> Any:
    options = gymapi.AssetOptions()
    options.default_dof_drive_mode = int(gymapi.DOF_MODE_EFFORT)
    options.replace_cylinder_with_capsule = options.use_physx_armature = options.enable_gyroscopic_forces = True
    options.linear_damping = options.angular_damping = options.armature = 0.0
    options.max_linear_velocity = options.max_angular_velocity = 1000.0
    return options


class Scene:
    """Each robot's world is an env: the robot's actor, then its spheres'. Tensors are views, [robots, ...]."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self._spec, count = spec, len(spec["friction"])
        self.gym = gym = gymapi.acquire_gym()
        self.sim = sim = require(gym.create_sim(spec["gpu"] or 0, -1, gymapi.SIM_PHYSX, _parameters(spec)), "start")
        self._add_ground()
        self._load_assets()

        side = math.ceil(math.sqrt(count))
        origins = [[SPACING_M * (cell - side // 2) for cell in divmod(index, side)] + [0.0] for index in range(count)]
        actors = []
        for index, origin in enumerate(origins):
            # With no extent, every env's frame is the world's.
            env = require(gym.create_env(sim, gymapi.Vec3(), gymapi.Vec3(), side), "create an env")
            handles = [self._add_robot(env, index, origin)]
            handles += [self._add_sphere(env, index, origin, slot) for slot in range(self.slots)]
            actors.append([gym.get_actor_index(env, handle, gymapi.DOMAIN_SIM) for handle in handles])
        require(gym.prepare_sim(sim), "prepare the simulation")

        self.roots = gymtorch.wrap_tensor(gym.acquire_actor_root_state_tensor(sim)).view(count, 1 + self.slots, 13)
        self.dofs = gymtorch.wrap_tensor(gym.acquire_dof_state_tensor(sim)).view(count, len(self.dof_names), 2)
        bodies = len(self.body_names) + self.slots
        self.bodies = gymtorch.wrap_tensor(gym.acquire_rigid_body_state_tensor(sim)).view(count, bodies, 13)
        self.forces = gymtorch.wrap_tensor(gym.acquire_net_contact_force_tensor(sim)).view(count, bodies, 3)
        self.device = self.roots.device
        self.origins = self.tensor(origins)
        self.actors = torch.tensor(actors, dtype=torch.int32, device=self.device)
        self.simulate()  # so that the first state is set as any later one is

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self.device)

    def simulate(self) -> None:
        """One physics step, after which every tensor but `roots` is fresh. `bodies` holds the roots too."""
        gym, sim = self.gym, self.sim
        gym.simulate(sim)
        if self._spec["gpu"] is None:
            gym.fetch_results(sim, True)
        gym.refresh_dof_state_tensor(sim)
        gym.refresh_rigid_body_state_tensor(sim)
        gym.refresh_net_contact_force_tensor(sim)

    def _add_ground(self) -> None:
        # PhysX averages two frictions. The ground takes what all robots share and the soles the rest, which leaves
        # none on other shapes, and so none between them and a sphere or the other leg.
        self._ground_friction = 2 * min(self._spec["friction"])
        plane = gymapi.PlaneParams()
        plane.normal, plane.restitution = gymapi.Vec3(0.0, 0.0, 1.0), 0.0
        plane.static_friction = plane.dynamic_friction = self._ground_friction
        self.gym.add_ground(self.sim, plane)

    def _load_assets(self) -> None:
        gym, spec, spheres = self.gym, self._spec, self._spec["spheres"]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "robot.urdf").write_text(spec["urdf"])
            self._robot = require(gym.load_asset(self.sim, folder, "robot.urdf", _options()), "load the robot")
        # Isaac Gym chooses its own order for both.
        self.body_names = gym.get_asset_rigid_body_names(self._robot)
        self.dof_names = gym.get_asset_dof_names(self._robot)

        self._joints = gym.get_asset_dof_properties(self._robot)
        self._joints["driveMode"].fill(int(gymapi.DOF_MODE_EFFORT))
        for name in ("stiffness", "damping", "friction"):
            self._joints[name].fill(0.0)
        for joint in spec["joints"]:
            self._joints["armature"][self.dof_names.index(joint["name"])] = joint["armature"]

        # Shapes collide if their filters share no bit. As in the model, the legs meet each other and not the base.
        bits = {body["name"]: 1 << body["region"] for body in spec["bodies"]}
        base = bits[spec["bodies"][0]["name"]]
        self._shapes = [
            (shape, SPHERE_FILTER - 1 if bits[name] == base else bits[name], name in spec["feet"])
            for name, span in zip(self.body_names, gym.get_asset_rigid_body_shape_indices(self._robot))
            for shape in range(span.start, span.start + span.count)
        ]

        self.slots = spheres["count"] if spheres else 0
        if spheres:
            options = _options()
            options.density = spheres["mass_kg"] / (4 / 3 * math.pi * spheres["radius_m"] ** 3)
            self._sphere = require(gym.create_sphere(self.sim, spheres["radius_m"], options), "create a sphere")

    def _add_robot(self, env: Any, index: int, origin: list[float]) -> int:
        gym, spec = self.gym, self._spec
        pose = gymapi.Transform(gymapi.Vec3(origin[0], origin[1], 2.0))
        actor = gym.create_actor(env, self._robot, pose, "robot", index, 0)
        require(gym.set_actor_dof_properties(env, actor, self._joints), "set up the joints")
        sole = 2 * spec["friction"][index] - self._ground_friction
        self._set_shapes(env, actor, [(shape, bits, sole * is_sole) for shape, bits, is_sole in self._shapes])
        bodies = gym.get_actor_rigid_body_properties(env, actor)
        bodies[0].mass = spec["base_mass"][index]
        require(gym.set_actor_rigid_body_properties(env, actor, bodies, False), "set the base's mass")
        return actor

    def _add_sphere(self, env: Any, index: int, origin: list[float], slot: int) -> int:
        pose = gymapi.Transform(gymapi.Vec3(origin[0], origin[1], PARKED[2]))
        actor = self.gym.create_actor(env, self._sphere, pose, f"sphere_{slot}", index, SPHERE_FILTER)
        self._set_shapes(env, actor, [(0, SPHERE_FILTER, 0.0)])
        return actor

    def _set_shapes(self, env: Any, actor: int, settings: list[tuple[int, int, float]]) -> None:
        shapes = self.gym.get_actor_rigid_shape_properties(env, actor)
        for index, bits, friction in settings:
            shapes[index].filter, shapes[index].friction, shapes[index].restitution = bits, friction, 0.0
        require(self.gym.set_actor_rigid_shape_properties(env, actor, shapes), "set friction and collision filters")
