"""From MuJoCo's compiled model to the kernel's two arrays."""

import itertools

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from blind.errors import BlindError
from blind.sim import robot
from blind.sim.config import GRAVITY, MAX_PROJECTILES, PHYSICS_STEP_S
from blind.sim.native.memory import BODY, LINKS, MAX_PAIRS, MAX_POINTS, MAX_SHAPES, MODEL, POINT, SHAPE, TREE

Geom, Joint = mujoco.mjtGeom, mujoco.mjtJoint
SPHERE, CAPSULE, BOX = int(Geom.mjGEOM_SPHERE), int(Geom.mjGEOM_CAPSULE), int(Geom.mjGEOM_BOX)


def _require(what: str, modelled: ArrayLike) -> None:
    if not np.all(modelled):
        raise BlindError(f"sim=native does not model {what}; use sim=mujoco")


def _check(m: mujoco.MjModel, geoms: list[int]) -> None:
    hinges = slice(1, LINKS)
    _require("any tree but a free base with 12 hinges", m.njnt >= LINKS and m.jnt_type[0] == int(Joint.mjJNT_FREE))
    _require("joints other than hinges", m.jnt_type[hinges] == int(Joint.mjJNT_HINGE))
    _require("bodies with no joint, or several", m.body_jntnum[1:] == 1)
    _require("rotated body frames", m.body_quat[2 : LINKS + 1] == (1, 0, 0, 0))
    _require("joints away from their body's origin", m.jnt_pos[hinges] == 0)
    _require(
        "joints with no limits, or wider than +-pi", [m.jnt_limited[hinges], abs(m.jnt_range[hinges]).max(1) < np.pi]
    )
    _require(
        "joint damping, friction loss or springs",
        [not x.any() for x in (m.dof_damping, m.dof_frictionloss, m.jnt_stiffness)],
    )
    _require("tendons or equality constraints", m.ntendon + m.neq == 0)
    _require("fluids", m.opt.density == m.opt.viscosity == 0)
    _require(
        "another time step or gravity", np.isclose([m.opt.timestep, *m.opt.gravity], [PHYSICS_STEP_S, 0, 0, -GRAVITY])
    )
    _require("scenery other than one plane", m.body_geomnum[0] == 1 and m.geom_type[0] == int(Geom.mjGEOM_PLANE))
    for geom in geoms:
        _require(f"the shape of geom {m.geom(geom).name!r}", m.geom_type[geom] in (SPHERE, CAPSULE, BOX))
    _require("self-collision outside listed pairs", m.geom_conaffinity[geoms] == 0)
    _require("pairs other than capsules", m.geom_type[[*m.pair_geom1, *m.pair_geom2]] == CAPSULE)
    _require("friction within pairs", m.pair_dim == 1)
    _require(f"over {MAX_SHAPES} shapes or {MAX_PAIRS} pairs", len(geoms) <= MAX_SHAPES and m.npair <= MAX_PAIRS)
    _require(f"over {MAX_PROJECTILES} projectiles", m.nbody - 1 - LINKS <= MAX_PROJECTILES)


def _matrix(quaternion: np.ndarray) -> np.ndarray:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def _rounded_box(m: mujoco.MjModel, geom: int) -> tuple[np.ndarray, float]:
    size = m.geom_size[geom]
    if m.geom_type[geom] == BOX:
        return size, 0.0
    return np.array([0, 0, size[1] if m.geom_type[geom] == CAPSULE else 0]), size[0]


def _spring(m: mujoco.MjModel, solref: np.ndarray, *geoms: int) -> tuple[float, float]:
    """The stiffness and damping that give two geoms MuJoCo's time constant and damping ratio."""
    mass = 1 / m.body_invweight0[m.geom_bodyid[list(geoms)], 0].sum()
    time, ratio = solref
    return mass / (time * ratio) ** 2, 2 * mass / time


def pack(m: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    """`model` and `tree`, as `memory` lays them out. Link i is MuJoCo's body i + 1."""
    geoms = sorted((g for g in range(m.ngeom) if 0 < m.geom_bodyid[g] <= LINKS), key=lambda g: not m.geom_contype[g])
    _check(m, geoms)
    model, tree = np.zeros(MODEL.size, np.float32), np.zeros(TREE.size, np.int32)

    def write(row: int, *values: object) -> None:
        flat = np.hstack([np.ravel(np.asarray(value)) for value in values])
        model[row : row + len(flat)] = flat

    stretch = np.zeros(LINKS)  # how far each link's origin can be from the base's
    for link in range(LINKS):
        body, joint = m.body(link + 1), m.joint(link)
        frame = _matrix(body.iquat)
        inertia = (frame * body.inertia @ frame.T)[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
        armature = m.dof_armature[joint.dofadr]
        write(
            MODEL.bodies + link * BODY.size, body.mass, body.ipos, inertia, body.pos, joint.axis, joint.range, armature
        )
        tree[TREE.parent + link], tree[TREE.region + link] = body.parentid[0] - 1, robot.region_of(m, link + 1)
        stretch[link] = stretch[body.parentid[0] - 1] + np.linalg.norm(body.pos) if link else 0
    for row, names in ((TREE.feet, robot.FEET), (TREE.knees, robot.KNEES)):
        tree[row : row + 2] = [m.body(name).id - 1 for name in names]

    tree[TREE.balls] = m.nbody - 1 - LINKS
    ball = m.geom(robot.projectile_name(0)) if tree[TREE.balls] else None
    for shape, geom in enumerate(geoms):
        link, centre, frame = m.geom_bodyid[geom] - 1, m.geom_pos[geom], _matrix(m.geom_quat[geom])
        half, radius = _rounded_box(m, geom)
        spring = _spring(m, ball.solref, geom, ball.id) if ball else (0, 0)
        write(MODEL.shapes + shape * SHAPE.size, centre, frame.T, half, radius, spring)
        tree[TREE.shape_link + shape] = link
        if m.geom_contype[geom]:
            tree[TREE.solids] += 1
            model[MODEL.reach] = max(model[MODEL.reach], stretch[link] + np.linalg.norm(centre) + m.geom_rbound[geom])
            for corner in itertools.product(*(sorted({-h, h}) for h in half)):
                _require(f"over {MAX_POINTS} corners and capsule ends", tree[TREE.points] < MAX_POINTS)
                write(MODEL.points + tree[TREE.points] * POINT.size, centre + frame @ corner, radius)
                tree[TREE.point_link + tree[TREE.points]] = link
                tree[TREE.points] += 1
    if ball:
        write(MODEL.ball_mass, m.body_mass[ball.bodyid], ball.size[0], model[MODEL.reach] + ball.size[0])

    tree[TREE.pairs] = m.npair
    for pair, both in enumerate(zip(m.pair_geom1, m.pair_geom2, strict=True)):
        tree[TREE.pair_shapes + 2 * pair :][:2] = [geoms.index(geom) for geom in both]
        write(MODEL.pair_springs + 2 * pair, _spring(m, m.pair_solref[pair], *both))
    return model, tree
