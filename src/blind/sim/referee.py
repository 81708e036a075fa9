"""`sim=mujoco`: batched MuJoCo, which the native kernel is tested against."""

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from scipy.spatial.transform import Rotation

from blind.sim import robot
from blind.sim.base import Simulator, State
from blind.sim.config import JOINTS, PHYSICS_STEPS, REGIONS, SimConfig, Spheres

NQ, NV = 7 + len(JOINTS), 6 + len(JOINTS)
PARKED = (0.0, 0.0, -10.0)  # projectiles pass through the ground, and touch nothing under it
Object = mujoco.mjtObj


def _with_sensors(spheres: Spheres | None) -> mujoco.MjModel:
    """Sensors of 3 numbers each: force on 2 feet, on the base and on each slot's regions; then 2 foot velocities."""
    spec = robot.build_spec(spheres)

    def force_on(kind: mujoco.mjtObj, name: str, source: str | None) -> None:
        sensor = spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, reftype=kind, refname=name)
        sensor.intprm[:3] = (1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1)  # 3: the net force, in world axes
        if source:
            sensor.objtype, sensor.objname = Object.mjOBJ_GEOM, source

    for foot in robot.FEET:
        force_on(Object.mjOBJ_BODY, foot, "ground")
    force_on(Object.mjOBJ_BODY, robot.BASE, None)
    for slot in range(spheres.count if spheres else 0):
        for root in robot.REGION_ROOTS.values():
            # XBODY stands for the whole subtree.
            force_on(Object.mjOBJ_BODY if root == robot.BASE else Object.mjOBJ_XBODY, root, robot.projectile_name(slot))
    for foot in robot.FEET:
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMELINVEL, objtype=Object.mjOBJ_XBODY, objname=foot)
    return spec.compile()


class Mujoco(Simulator):
    def __init__(self, config: SimConfig, num_robots: int, spheres: Spheres | None, device: str) -> None:
        super().__init__(config, num_robots, spheres, device)
        self._batch = Batch(_with_sensors(spheres), num_robots, torch.get_num_threads())
        self._host = self.table.cpu()  # the table itself, unless it is on a GPU
        self._view = {name: field.numpy() for name, field in vars(State(self._host, num_robots)).items()}
        self._base = self.model.body(robot.BASE).id
        for output in ("xpos", "subtree_com", "sensordata"):
            self._batch.bind(output)

    def step(self) -> None:
        self._host.copy_(self.table)
        self._write()
        record = self._batch.rollout(PHYSICS_STEPS, record=("sensordata", "actuator_force"))
        self._batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL)  # derived fields lag the state by a physics step
        self._read(record["sensordata"].reshape(self.num_robots, PHYSICS_STEPS, -1, 3), record["actuator_force"][:, -1])
        self.table.copy_(self._host)

    def _projectiles(self) -> tuple[np.ndarray, np.ndarray]:
        """Views of the spheres' positions and velocities, [robots, slots, 3]."""
        shape = self._view["projectile_active"].shape
        return self._batch.qpos[:, NQ:].reshape(*shape, 7)[..., :3], self._batch.qvel[:, NV:].reshape(*shape, 6)[
            ..., :3
        ]

    def _rotation(self) -> Rotation:
        """The bases' orientations. SciPy refuses a broken one, which the rest of the state already shows."""
        quaternion = self._batch.qpos[:, 3:7]
        sound = np.linalg.norm(quaternion, axis=1, keepdims=True) > 0
        return Rotation.from_quat(np.where(sound, quaternion, 1.0), scalar_first=True)

    def _write(self) -> None:
        batch, state = self._batch, self._view
        batch.qpos[:, :NQ] = np.hstack([state["position"], state["orientation"], state["joint_position"]])
        spin = self._rotation().apply(state["angular_velocity"].astype(float), inverse=True)  # MuJoCo's is in base axes
        batch.qvel[:, :NV] = np.hstack([state["velocity"], spin, state["joint_velocity"]])
        # The table is the whole state: a resumed run must not depend on what the solver last saw.
        batch.qacc_warmstart[:] = 0.0
        batch.qacc_warmstart[:, :NV] = state["memory"][:, :NV]
        batch.warning[:] = 0
        batch.qpos[:, NQ:], batch.qvel[:, NV:] = self.model.qpos0[NQ:], 0.0  # or a NaN spin would outlive a reset
        position, velocity = self._projectiles()
        active = state["projectile_active"][..., None] > 0
        position[:] = np.where(active, state["projectile_position"], PARKED)
        velocity[:] = np.where(active, state["projectile_velocity"], 0.0)

        batch.ctrl[:] = state["target"]
        batch.expand("actuator_gainprm")[..., 0] = state["kp"]
        batch.expand("actuator_biasprm")[..., 1] = -state["kp"]
        batch.expand("actuator_biasprm")[..., 2] = -state["kd"]
        batch.expand("actuator_forcerange")[:] = state["torque_limit"][..., None] * (-1.0, 1.0)
        batch.expand("geom_friction")[:, self.model.geom("ground").id, 0] = state["friction"]
        mass = batch.expand("body_mass")[:, self._base]
        if (mass != state["base_mass"]).any():
            mass[:] = state["base_mass"]
            batch.set_const()

    def _read(self, forces: np.ndarray, torque: np.ndarray) -> None:
        batch, state = self._batch, self._view
        state["position"][:], state["orientation"][:], state["joint_position"][:] = np.hsplit(
            batch.qpos[:, :NQ], (3, 7)
        )
        state["velocity"][:], spin, state["joint_velocity"][:] = np.hsplit(batch.qvel[:, :NV], (3, 6))
        state["angular_velocity"][:] = self._rotation().apply(spin)
        state["memory"][:, :NV] = batch.qacc_warmstart[:, :NV]
        state["projectile_position"][:], state["projectile_velocity"][:] = self._projectiles()
        state["torque"][:] = torque
        state["centre_of_mass"][:] = batch.subtree_com[:, self._base]
        state["foot_position"][:] = batch.xpos[:, [self.model.body(name).id for name in robot.FEET]]
        state["knee_position"][:] = batch.xpos[:, [self.model.body(name).id for name in robot.KNEES]]
        state["foot_velocity"][:] = batch.sensordata[:, -6:].reshape(-1, 2, 3)
        state["foot_force"][:], state["base_force"][:] = forces[:, -1, :2], forces[:, -1, 2]
        peaks = np.linalg.norm(forces[:, :, 3:-2], axis=-1).max(axis=1)
        state["impact_force"][:] = peaks.reshape(*state["projectile_active"].shape, len(REGIONS))
        # MuJoCo freezes a simulation that warns, which must not pass for standing still.
        state["position"][batch.warning.reshape(self.num_robots, -1).any(axis=1)] = np.nan
        state["moved"][:] = 0.0
