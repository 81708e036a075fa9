"""One env's physics: URDF assets and PhysX's contact rules, put to MuJoCo."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element, SubElement, parse, tostring

import mujoco
import numpy as np


def text(values: Any) -> str:
    return " ".join(map(str, values))


@dataclass
class Link:
    name: str
    mass: float
    inertial: dict[str, str]
    shapes: list[dict[str, str]]
    parent: str | None = None
    frame: dict[str, str] = field(default_factory=dict)
    joint: Element | None = None


def _frame(element: Element) -> dict[str, str]:
    origin = element.find("origin")
    return {"pos": origin.get("xyz"), "euler": origin.get("rpy")}


def _shape(collision: Element, capsules: bool) -> dict[str, str]:
    (shape,) = collision.find("geometry")
    if shape.tag == "box":
        kind, size = "box", [float(side) / 2 for side in shape.get("size").split()]
    elif shape.tag == "sphere":
        kind, size = "sphere", [shape.get("radius")]
    elif shape.tag == "cylinder":
        kind, size = "capsule" if capsules else "cylinder", [shape.get("radius"), float(shape.get("length")) / 2]
    else:
        raise RuntimeError(f"URDF has no {shape.tag}")
    return {"type": kind, "size": text(size), **_frame(collision)}


def read_urdf(path: str, capsules: bool) -> list[Link]:
    """Depth first. Isaac Gym does not keep the file's order among siblings, so here it is reversed."""
    urdf = parse(path).getroot()
    links = {}
    for link in urdf.findall("link"):
        inertial = link.find("inertial")
        tensor = text(inertial.find("inertia").get(f"i{axes}") for axes in ("xx", "yy", "zz", "xy", "xz", "yz"))
        placed = {"pos": _frame(inertial)["pos"], "fullinertia": tensor}
        shapes = [_shape(collision, capsules) for collision in link.findall("collision")]
        links[link.get("name")] = Link(link.get("name"), float(inertial.find("mass").get("value")), placed, shapes)
    for joint in urdf.findall("joint"):
        child = links[joint.find("child").get("link")]
        child.parent, child.frame, child.joint = joint.find("parent").get("link"), _frame(joint), joint

    def below(parent: str | None) -> list[Link]:
        children = [link for link in reversed(links.values()) if link.parent == parent]
        return [link for child in children for link in (child, *below(child.name))]

    return below(None)


def _add_actor(world: Element, number: int, actor: Any) -> list[tuple[str, Any, Link, Any]]:
    """Returns each shape's name, actor, link and properties."""
    elements, shapes, dofs = {None: world}, [], iter(actor.dofs)
    for link, properties in zip(actor.links, actor.bodies):
        body = SubElement(elements[link.parent], "body", link.frame or {"pos": text(actor.position)})
        elements[link.name] = body
        SubElement(body, "inertial", link.inertial, mass=str(properties.mass))
        if link.joint is None:
            SubElement(body, "freejoint")
        else:
            dof = next(dofs)
            passive = {"armature": dof["armature"], "damping": dof["damping"], "frictionloss": dof["friction"]}
            limits = {"range": text((dof["lower"], dof["upper"])), "solreflimit": "0.005 1"}
            axis = link.joint.find("axis").get("xyz")
            SubElement(body, "joint", {key: str(value) for key, value in passive.items()}, axis=axis, **limits)
        for shape in link.shapes:
            name = f"{number}_{len(shapes)}"
            SubElement(body, "geom", shape, name=name, contype="0", conaffinity="0")
            shapes.append((name, actor, link, actor.shapes[len(shapes)]))
    return shapes


def _compile(actors: list[Any], params: Any, plane: Any) -> mujoco.MjModel:
    root = Element("mujoco")
    SubElement(root, "compiler", angle="radian", eulerseq="XYZ")
    SubElement(root, "size", memory="1M")
    SubElement(root, "option", timestep=str(params.dt), gravity=text(params.gravity), cone="elliptic", impratio="10")
    world, contact = SubElement(root, "worldbody"), SubElement(root, "contact")
    shapes = [shape for number, actor in enumerate(actors) for shape in _add_actor(world, number, actor)]

    def pair(one: str, other: str, *frictions: float) -> None:
        mean = sum(frictions) / 2
        grip = {"condim": "3", "friction": text((mean, mean, 0, 0, 0))} if mean > 1e-4 else {"condim": "1"}
        SubElement(contact, "pair", grip, geom1=one, geom2=other, solref="0.005 1.5")

    if plane:  # it touches every shape, whatever its filter
        SubElement(world, "geom", name="ground", type="plane", size="0 0 1", zaxis=text(plane.normal), contype="0")
        for name, _, _, shape in shapes:
            pair("ground", name, plane.dynamic_friction, shape.friction)
    for (name, actor, link, shape), (name2, actor2, link2, shape2) in itertools.combinations(shapes, 2):
        joined = actor is actor2 and link.name in (link2.name, link2.parent)
        if actor.group == actor2.group and not shape.filter & shape2.filter and not joined:
            pair(name, name2, shape.friction, shape2.friction)
    return mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))


def _turned(quaternion: np.ndarray, vector: np.ndarray) -> np.ndarray:
    result = np.zeros(3)
    mujoco.mju_rotVecQuat(result, vector, quaternion)
    return result


class World:
    def __init__(self, actors: list[Any], params: Any, plane: Any) -> None:
        self.model = model = _compile(actors, params, plane)
        self.data = mujoco.MjData(model)
        self.roots = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        hinges = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE
        self.angles, self.speeds = model.jnt_qposadr[hinges], model.jnt_dofadr[hinges]
        self.update()

    def update(self) -> None:
        mujoco.mj_step1(self.model, self.data)

    def set_root(self, actor: int, state: np.ndarray) -> None:
        """Position, xyzw, the velocity of the centre of mass, and angular velocity in world axes."""
        joint, state = self.model.joint(self.roots[actor]), state.astype(float)
        quaternion, spin = np.roll(state[3:7], 1), state[10:]
        if not (np.isfinite(state).all() and abs(np.linalg.norm(quaternion) - 1) < 1e-3):
            raise RuntimeError(f"an invalid root state: {state}")
        arm = _turned(quaternion, self.model.body_ipos[joint.bodyid[0]])
        position, velocity = joint.qposadr[0], joint.dofadr[0]
        self.data.qpos[position : position + 7] = *state[:3], *quaternion
        own_spin = _turned(quaternion * (1, -1, -1, -1), spin)
        self.data.qvel[velocity : velocity + 6] = *(state[7:10] - np.cross(spin, arm)), *own_spin

    def step(self, torque: np.ndarray) -> np.ndarray:
        """Returns the net contact force on each body."""
        self.data.qfrc_applied[self.speeds] = torque
        mujoco.mj_step2(self.model, self.data)
        mujoco.mj_rnePostConstraint(self.model, self.data)
        force = self.data.cfrc_ext[1:, 3:].copy()
        self.update()
        return force


def body_states(worlds: list[World]) -> np.ndarray:
    """[bodies, 13], as in `World.set_root`."""
    position, quaternion, motion, centre, tree = (
        np.array([getattr(world.data, name) for world in worlds])
        for name in ("xpos", "xquat", "cvel", "xipos", "subtree_com")
    )
    spin = motion[..., :3]
    velocity = motion[..., 3:] + np.cross(spin, centre - tree[:, worlds[0].model.body_rootid])
    return np.concatenate([position, quaternion[..., [1, 2, 3, 0]], velocity, spin], 2)[:, 1:].reshape(-1, 13)
