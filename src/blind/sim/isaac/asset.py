"""The compiled robot as Isaac Gym takes it: a URDF, and the facts that a URDF cannot hold.

The base's frame is moved to its centre of mass. Isaac Gym does not say which of the two points a root's linear velocity
belongs to, and now they are one.
"""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from blind.errors import BlindError
from blind.sim import robot

Geom = mujoco.mjtGeom
UNLIMITED = 1e4  # N m and rad/s: the worker limits torque itself, and the model has no speed limit


def _text(values: Any) -> str:
    return " ".join(f"{value:.9g}" for value in np.atleast_1d(values))


def _rotation(quaternion: np.ndarray) -> Rotation:
    return Rotation.from_quat(quaternion, scalar_first=True)


def _place(parent: Element, position: np.ndarray, quaternion: Any = (1, 0, 0, 0)) -> None:
    SubElement(
        parent, "origin", xyz=_text(position), rpy=_text(_rotation(quaternion).as_euler("xyz", suppress_warnings=True))
    )


def _inertial(link: Element, body: Any, origin: np.ndarray) -> None:
    inertial = SubElement(link, "inertial")
    _place(inertial, body.ipos - origin)
    SubElement(inertial, "mass", value=_text(body.mass))
    axes = _rotation(body.iquat).as_matrix()
    tensor = axes * body.inertia @ axes.T
    SubElement(
        inertial, "inertia", {f"i{'xyz'[i]}{'xyz'[j]}": _text(tensor[i, j]) for i in range(3) for j in range(i, 3)}
    )


def _collision(link: Element, geom: Any, origin: np.ndarray) -> dict[str, Any]:
    """Also returns the shape as a box with rounded edges, which is how the worker measures distances."""
    collision = SubElement(link, "collision")
    _place(collision, geom.pos - origin, geom.quat)
    geometry, size = SubElement(collision, "geometry"), geom.size.tolist()
    match Geom(geom.type[0]):
        case Geom.mjGEOM_BOX:
            SubElement(geometry, "box", size=_text(2 * geom.size))
            half, radius = size, 0.0
        case Geom.mjGEOM_SPHERE:
            SubElement(geometry, "sphere", radius=_text(size[0]))
            half, radius = [0.0, 0.0, 0.0], size[0]
        case Geom.mjGEOM_CAPSULE:  # URDF has none; the worker has cylinders loaded as capsules
            SubElement(geometry, "cylinder", radius=_text(size[0]), length=_text(2 * size[1]))
            half, radius = [0.0, 0.0, size[1]], size[0]
        case other:
            raise BlindError(f"sim=isaacgym: {geom.name} is a {other.name}; choose from box, sphere, capsule")
    centre, axes = (geom.pos - origin).tolist(), _rotation(geom.quat).as_matrix().tolist()
    return {"body": link.attrib["name"], "centre": centre, "axes": axes, "half": half, "radius": radius}


def _hinge(urdf: Element, model: mujoco.MjModel, body: Any, parent_origin: np.ndarray) -> dict[str, Any]:
    joint = model.joint(body.jntadr[0]) if body.jntnum[0] == 1 else None
    if joint is None or joint.type[0] != mujoco.mjtJoint.mjJNT_HINGE or not joint.limited[0] or joint.pos.any():
        raise BlindError(f"sim=isaacgym: {body.name} should have one hinge, at its origin and with a range")
    for name in ("damping", "frictionloss", "stiffness", "qpos0"):
        if getattr(joint, name).any():
            raise BlindError(f"sim=isaacgym: does not model the {name} of {joint.name}")
    element = SubElement(urdf, "joint", name=joint.name, type="revolute")
    _place(element, body.pos - parent_origin, body.quat)
    SubElement(element, "parent", link=model.body(body.parentid[0]).name)
    SubElement(element, "child", link=body.name)
    SubElement(element, "axis", xyz=_text(joint.axis))
    lower, upper = map(_text, joint.range)
    SubElement(element, "limit", lower=lower, upper=upper, effort=_text(UNLIMITED), velocity=_text(UNLIMITED))
    return {"name": joint.name, "armature": float(joint.armature[0])}


def describe(model: mujoco.MjModel) -> dict[str, Any]:
    """Plain data. The base is the first body, and joints are in the state table's order."""
    for name, count in (("equality constraints", model.neq), ("tendons", model.ntendon)):
        if count:
            raise BlindError(f"sim=isaacgym: does not model {name}")
    base = model.body(robot.BASE)
    origins = np.zeros((model.nbody, 3))
    origins[base.id] = base.ipos
    urdf = Element("robot", name="robot")
    bodies, joints, shapes = [], [], []
    for index in np.flatnonzero(model.body_rootid == base.id).tolist():
        body, origin = model.body(index), origins[index]
        link = SubElement(urdf, "link", name=body.name)
        _inertial(link, body, origin)
        # PhysX's ground touches every shape, so those for leg-to-leg contact alone are left out, and the soles serve.
        solids = np.flatnonzero((model.geom_bodyid == index) & (model.geom_contype > 0))
        shapes += [_collision(link, model.geom(geom), origin) for geom in solids]
        if index != base.id:
            joints.append(_hinge(urdf, model, body, origins[body.parentid[0]]))
        centre, region = (body.ipos - origin).tolist(), robot.region_of(model, index)
        bodies.append({"name": body.name, "mass": float(body.mass[0]), "centre": centre, "region": region})
    return {
        "urdf": tostring(urdf, encoding="unicode"),
        "base_centre": base.ipos.tolist(),
        "bodies": bodies,
        "joints": joints,
        "shapes": shapes,
        "feet": robot.FEET,
        "knees": robot.KNEES,
    }
