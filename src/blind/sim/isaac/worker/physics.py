"""One policy step: from the state table into PhysX, through the PD steps, and back."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import torch
from isaacgym import gymtorch
from torch import Tensor

from .geometry import POSITION, QUATERNION, SPIN, VELOCITY, Shapes, cross, rotate
from .scene import CONTACT_OFFSET_M, PARKED, Scene, require

LANDING_M = 0.002  # PhysX rests a sphere this close to the ground, or closer


def _views(table: Tensor, spec: dict[str, Any], slots: int) -> SimpleNamespace:
    """The table's fields by name: [robots, ...], or [robots, slots, ...] for projectiles."""
    views = {}

    def name(columns: Tensor, fields: dict[str, list[int]]) -> Tensor:
        for field, shape in fields.items():
            size = torch.Size(shape).numel()
            views[field], columns = columns[..., :size].view((*columns.shape[:-1], *shape)), columns[..., size:]
        return columns

    rest = name(table.T, spec["fields"])
    if slots:
        name(rest.view(len(rest), slots, -1), spec["projectile_fields"])
    return SimpleNamespace(**views)


class Physics:
    def __init__(self, spec: dict[str, Any]) -> None:
        self._spec = spec
        self._scene = scene = Scene(spec)
        self.table = torch.zeros(spec["shape"], device=scene.device)
        self._state = _views(self.table, spec, scene.slots)
        self._shapes = Shapes(spec["shapes"], scene)

        self._links = len(scene.body_names)  # an env's spheres follow them
        by_name = {body["name"]: body for body in spec["bodies"]}
        mass, self._centre, self._region = (
            scene.tensor([by_name[name][key] for name in scene.body_names]) for key in ("mass", "centre", "region")
        )
        mass = mass.repeat(len(scene.roots), 1)
        mass[:, 0] = scene.tensor(spec["base_mass"])
        self._mass_share = (mass / mass.sum(1, keepdim=True))[..., None]
        self._base_centre, self._parked = scene.tensor(spec["base_centre"]), scene.tensor(PARKED)
        self._gravity = scene.tensor([0.0, 0.0, -spec["gravity"]])
        self._feet, self._knees = (
            scene.tensor([scene.body_names.index(name) for name in spec[key]]) for key in ("feet", "knees")
        )
        self._dof_of_joint = scene.tensor([scene.dof_names.index(joint["name"]) for joint in spec["joints"]])
        self._joint_of_dof = self._dof_of_joint.argsort()

        # Isaac Gym reads what a setter is given as late as the next `simulate`, so these outlive the call.
        self._torque = torch.zeros(scene.dofs.shape[:2], device=scene.device)
        self._moved_robots = self._moved_actors = scene.actors[:0, 0]
        # Every physics step's poses, and forces on the spheres.
        self._poses = torch.zeros(spec["steps"], *scene.bodies.shape[:2], 7, device=scene.device)
        self._pushes = torch.zeros(spec["steps"], len(scene.roots), scene.slots, 3, device=scene.device)

    def step(self) -> None:
        scene, state = self._scene, self._state
        self._write_robots()
        if scene.slots:
            simulated = self._write_spheres()
        self._apply_state()

        target, kp, kd, limit = (
            field[:, self._joint_of_dof] for field in (state.target, state.kp, state.kd, state.torque_limit)
        )
        angle, speed = scene.dofs.unbind(2)
        for step in range(self._spec["steps"]):
            torch.min(torch.max(kp * (target - angle) - kd * speed, -limit), limit, out=self._torque)
            torque = gymtorch.unwrap_tensor(self._torque)
            require(scene.gym.set_dof_actuation_force_tensor(scene.sim, torque), "apply torques")
            scene.simulate()
            if scene.slots:
                self._poses[step], self._pushes[step] = scene.bodies[..., :7], scene.forces[:, self._links :]

        self._read_robots()
        ground = scene.forces[:, : self._links]
        if scene.slots:
            self._read_spheres(simulated)
            ground = ground - self._read_impacts()
        # A foot in the air can feel only the other leg.
        low = self._shapes.heights(scene.bodies) < 2 * CONTACT_OFFSET_M
        down = (low[:, None] & (self._shapes.body == self._feet[:, None])).any(2)
        state.foot_force[:] = ground[:, self._feet] * down[..., None]

    def _write_robots(self) -> None:
        scene, state = self._scene, self._state
        root = scene.roots[:, 0]
        root[:, QUATERNION] = state.orientation.roll(-1, 1)
        arm = rotate(root, self._base_centre)
        root[:, POSITION] = state.position + arm + scene.origins
        root[:, VELOCITY] = state.velocity + cross(state.angular_velocity, arm)
        root[:, SPIN] = state.angular_velocity
        # Also for the first PD step: Isaac Gym would not show a new state before it has simulated.
        scene.dofs[:] = torch.stack([state.joint_position, state.joint_velocity], 2)[:, self._joint_of_dof]

    def _write_spheres(self) -> Tensor:
        """Returns those that PhysX moves in this step. Its ground would stop one that lands, so that one is parked."""
        scene, state = self._scene, self._state
        position, velocity = state.projectile_position, state.projectile_velocity
        lowest = torch.min(position[..., 2], self._flown()[0][..., 2]) - self._spec["spheres"]["radius_m"]
        simulated = ((state.projectile_active > 0) & (lowest > LANDING_M))[..., None]
        roots = scene.roots[:, 1:].zero_()
        roots[..., POSITION] = position.where(simulated, self._parked) + scene.origins[:, None]
        roots[..., QUATERNION][..., 3] = 1.0
        roots[..., VELOCITY] = velocity * simulated
        return simulated

    def _flown(self) -> tuple[Tensor, Tensor]:
        """The spheres' positions and velocities after a policy step of free flight."""
        state, step_s = self._state, self._spec["step_s"]
        seconds = self._spec["steps"] * step_s
        mean_velocity = state.projectile_velocity + self._gravity * (seconds + step_s) / 2
        return state.projectile_position + mean_velocity * seconds, state.projectile_velocity + self._gravity * seconds

    def _apply_state(self) -> None:
        """Resets, pushes and spheres together: on a GPU, a setter's second call would replace its first."""
        scene, unwrap = self._scene, gymtorch.unwrap_tensor
        self._moved_robots = robots = scene.actors[self._state.moved > 0, 0].contiguous()
        self._moved_actors = actors = torch.cat([robots, scene.actors[:, 1:].flatten()])
        if len(robots):
            dofs = unwrap(scene.dofs.view(-1, 2))
            require(scene.gym.set_dof_state_tensor_indexed(scene.sim, dofs, unwrap(robots), len(robots)), "set joints")
        if len(actors):
            roots = unwrap(scene.roots.view(-1, 13))
            done = scene.gym.set_actor_root_state_tensor_indexed(scene.sim, roots, unwrap(actors), len(actors))
            require(done, "place robots and spheres")

    def _read_robots(self) -> None:
        scene, state = self._scene, self._state
        links = scene.bodies[:, : self._links]
        base, position = links[:, 0], links[..., POSITION] - scene.origins[:, None]
        arm = rotate(base, self._base_centre)
        state.position[:] = position[:, 0] - arm
        state.orientation[:] = base[:, QUATERNION].roll(1, 1)
        state.velocity[:] = base[:, VELOCITY] - cross(base[:, SPIN], arm)
        state.angular_velocity[:] = base[:, SPIN]
        state.joint_position[:], state.joint_velocity[:] = scene.dofs[:, self._dof_of_joint].unbind(2)
        state.torque[:] = self._torque[:, self._dof_of_joint]

        arms = rotate(links, self._centre)
        state.centre_of_mass[:] = ((position + arms) * self._mass_share).sum(1)
        state.foot_position[:], state.knee_position[:] = position[:, self._feet], position[:, self._knees]
        # PhysX gives a body's velocity at its centre of mass.
        state.foot_velocity[:] = (links[..., VELOCITY] - cross(links[..., SPIN], arms))[:, self._feet]
        state.base_force[:] = scene.forces[:, 0]

    def _read_spheres(self, simulated: Tensor) -> None:
        scene, state = self._scene, self._state
        spheres, active = scene.bodies[:, self._links :], state.projectile_active[..., None] > 0
        position, velocity = self._flown()
        position = (spheres[..., POSITION] - scene.origins[:, None]).where(simulated, position)
        state.projectile_position[:] = position * active
        state.projectile_velocity[:] = spheres[..., VELOCITY].where(simulated, velocity) * active

    def _read_impacts(self) -> Tensor:
        """A sphere's force comes from whatever is nearest to it, be that a shape or the ground.

        Returns the spheres' force on each link in the last physics step, [robots, links, 3].
        """
        step, robot, slot = self._pushes.abs().sum(3).nonzero(as_tuple=True)
        push, centre = self._pushes[step, robot, slot], self._poses[step, robot, self._links + slot, POSITION]
        on_links = torch.zeros_like(self._scene.forces[:, : self._links])
        norms = self._pushes.new_zeros(len(self._pushes), *self._state.impact_force.shape)
        if len(push):
            distance, shape = self._shapes.distances(self._poses[step, robot], centre).min(1)
            push, link = push * (distance < centre[:, 2])[:, None], self._shapes.body[shape]
            norms[step, robot, slot, self._region[link]] = push.norm(dim=1)
            on_links.index_put_((robot, link), -push * (step == len(norms) - 1)[:, None], accumulate=True)
        self._state.impact_force[:] = norms.max(0).values
        return on_links
