"""Featherstone's articulated-body algorithm with semi-implicit Euler, as MuJoCo's `implicitfast` integrates.

A damper d is made implicit by adding dt d to the inertia that it acts on, so stiff ones need no solver.
"""

import math

import numpy as np
from numba.extending import register_jitable

from blind.sim.native.algebra import (
    ONE,
    ZERO,
    Memory,
    Real,
    Vec,
    accumulate,
    add,
    apply,
    clamp,
    clear,
    cross,
    dot,
    inline,
    inverse,
    mat,
    mat_add,
    mat_sub,
    outer,
    put,
    put_mat,
    put_sym,
    rotation,
    scale,
    sub,
    sym,
    sym_of,
    times_transpose,
    transpose,
    turn,
    vec,
)
from blind.sim.native.lanes import where
from blind.sim.native.memory import BODY, DT, LINK, LINKS, MODEL, STATE, TREE, WORK, G

LIMIT_STIFFNESS, LIMIT_DAMPING = map(np.float32, (1e4, 50))  # N m / rad, N m s / rad


@inline
def link_row(link: int) -> int:
    return WORK.links + link * LINK.size


@inline
def at_point(work: Memory, row: int, point: Vec) -> Vec:
    """The linear part, at `point`, of the spatial velocity or acceleration in `row`."""
    return add(vec(work, row + 3), cross(vec(work, row), point))


@inline
def place(work: Memory, at: int, local: Vec) -> Vec:
    """A point of the link whose rows start `at`, from the base's origin."""
    return add(vec(work, at + LINK.origin), apply(mat(work, at + LINK.rotation), local))


@inline
def link_mass(work: Memory, model: Memory, link: int) -> Real:
    return work[STATE.base_mass] if link == 0 else model[MODEL.bodies + link * BODY.size + BODY.mass]


@inline
def exert(work: Memory, at: int, point: Vec, force: Vec) -> None:
    put(work, at + LINK.bias, sub(vec(work, at + LINK.bias), cross(point, force)))
    put(work, at + LINK.bias + 3, sub(vec(work, at + LINK.bias + 3), force))


@inline
def add_point_inertia(work: Memory, at: int, point: Vec, planar: Real, vertical: Real) -> None:
    """Add a point whose mass is `planar` in x and y, and `vertical` in z."""
    x, y, z = point
    px, py, pz, vx, vy = planar * x, planar * y, planar * z, vertical * x, vertical * y
    accumulate(work, at + LINK.angular_inertia, (pz * z + vy * y, pz * z + vx * x, px * x + py * y))
    accumulate(work, at + LINK.angular_inertia + 3, (-vx * y, -px * z, -py * z))
    accumulate(work, at + LINK.linear_inertia, (planar, planar, vertical))
    row = at + LINK.coupling
    work[row + 1], work[row + 2], work[row + 3] = work[row + 1] - pz, work[row + 2] + vy, work[row + 3] + pz
    work[row + 5], work[row + 6], work[row + 7] = work[row + 5] - vx, work[row + 6] - py, work[row + 7] + px


@register_jitable
def move_links(work: Memory, model: Memory, tree: Memory) -> None:
    """Each link's pose and velocity, from the base outwards."""
    base = link_row(0)
    put_mat(work, base + LINK.rotation, rotation(work[STATE.orientation], vec(work, STATE.orientation + 1)))
    clear(work, base + LINK.origin, 3)
    put(work, base + LINK.velocity, vec(work, STATE.angular_velocity))
    put(work, base + LINK.velocity + 3, vec(work, STATE.velocity))
    for link in range(1, LINKS):
        at, up, body = link_row(link), link_row(tree[TREE.parent + link]), MODEL.bodies + link * BODY.size
        frame, local_axis = mat(work, up + LINK.rotation), vec(model, body + BODY.axis)
        w, v = turn(scale(local_axis, work[STATE.joint_position + link - 1]))
        origin, axis = place(work, up, vec(model, body + BODY.origin)), apply(frame, local_axis)
        moment = cross(origin, axis)
        put_mat(work, at + LINK.rotation, times_transpose(frame, transpose(rotation(w, v))))
        put(work, at + LINK.origin, origin)
        put(work, at + LINK.axis, axis)
        put(work, at + LINK.axis + 3, moment)
        speed = work[STATE.joint_velocity + link - 1]
        spin, slide = scale(axis, speed), scale(moment, speed)
        angular, linear = vec(work, up + LINK.velocity), vec(work, up + LINK.velocity + 3)
        put(work, at + LINK.velocity, add(angular, spin))
        put(work, at + LINK.velocity + 3, add(linear, slide))
        put(work, at + LINK.drift, cross(angular, spin))
        put(work, at + LINK.drift + 3, add(cross(angular, slide), cross(linear, spin)))


@register_jitable
def weigh_links(work: Memory, model: Memory) -> None:
    """Each link's own inertia, and its bias force from gravity and velocity."""
    for link in range(LINKS):
        at, body, mass = link_row(link), MODEL.bodies + link * BODY.size, link_mass(work, model, link)
        frame, centre = mat(work, at + LINK.rotation), place(work, at, vec(model, body + BODY.centre))
        angular, linear = vec(work, at + LINK.velocity), vec(work, at + LINK.velocity + 3)
        inertia = times_transpose(times_transpose(frame, sym(model, body + BODY.inertia)), frame)
        put_sym(work, at + LINK.angular_inertia, inertia)
        clear(work, at + LINK.coupling, 9)
        clear(work, at + LINK.linear_inertia, 6)
        add_point_inertia(work, at, centre, mass, mass)
        momentum = scale(add(linear, cross(angular, centre)), mass)
        rate = cross(angular, momentum)
        force = (rate[0], rate[1], rate[2] + mass * G)
        gyroscopic = cross(angular, apply(sym_of(inertia), angular))
        put(work, at + LINK.bias, add(gyroscopic, cross(centre, force)))
        put(work, at + LINK.bias + 3, force)


@inline
def drive(work: Memory, model: Memory, link: int) -> tuple[Real, Real]:
    """A joint's torque from its motor and end stops, and the inertia that its rotor and implicit dampers add."""
    joint, body = link - 1, MODEL.bodies + link * BODY.size
    angle, speed = work[STATE.joint_position + joint], work[STATE.joint_velocity + joint]
    kd, limit = work[STATE.kd + joint], work[STATE.torque_limit + joint]
    wanted = work[STATE.kp + joint] * (work[STATE.target + joint] - angle) - kd * speed
    torque = clamp(wanted, -limit, limit)
    work[STATE.torque + joint] = torque
    damping = where(wanted * wanted < limit * limit, kd, ZERO)  # a saturated motor does not answer to speed
    beyond = clamp(angle, model[body + BODY.low], model[body + BODY.high]) - angle
    stop_damping = LIMIT_DAMPING + DT * LIMIT_STIFFNESS
    stop = LIMIT_STIFFNESS * beyond - stop_damping * speed
    pressing = stop * beyond > ZERO
    damping = damping + where(pressing, stop_damping, ZERO)
    return torque + where(pressing, stop, ZERO), model[body + BODY.armature] + DT * damping


@register_jitable
def articulate(work: Memory, model: Memory, tree: Memory) -> None:
    """From the feet inwards, hand each link's inertia and bias to its parent, less what its joint gives way to."""
    for link in range(LINKS - 1, 0, -1):
        at, up = link_row(link), link_row(tree[TREE.parent + link])
        a, b, m = (
            sym(work, at + LINK.angular_inertia),
            mat(work, at + LINK.coupling),
            sym(work, at + LINK.linear_inertia),
        )
        axis, moment = vec(work, at + LINK.axis), vec(work, at + LINK.axis + 3)
        bias_n, bias_f = vec(work, at + LINK.bias), vec(work, at + LINK.bias + 3)
        n, f = add(apply(a, axis), apply(b, moment)), add(apply(transpose(b), axis), apply(m, moment))
        torque, rotor = drive(work, model, link)
        give = ONE / (dot(axis, n) + dot(moment, f) + rotor)
        free = (torque - dot(axis, bias_n) - dot(moment, bias_f)) * give
        give_n, give_f = scale(n, give), scale(f, give)
        put(work, at + LINK.response, give_n)
        put(work, at + LINK.response + 3, give_f)
        work[at + LINK.free] = free
        a, b, m = (
            sym_of(mat_sub(a, outer(give_n, n))),
            mat_sub(b, outer(give_n, f)),
            sym_of(mat_sub(m, outer(give_f, f))),
        )
        put_sym(work, up + LINK.angular_inertia, mat_add(sym(work, up + LINK.angular_inertia), a))
        put_mat(work, up + LINK.coupling, mat_add(mat(work, up + LINK.coupling), b))
        put_sym(work, up + LINK.linear_inertia, mat_add(sym(work, up + LINK.linear_inertia), m))
        spin, slide = vec(work, at + LINK.drift), vec(work, at + LINK.drift + 3)
        accumulate(work, up + LINK.bias, add(add(bias_n, scale(n, free)), add(apply(a, spin), apply(b, slide))))
        bias_f = add(add(bias_f, scale(f, free)), add(apply(transpose(b), spin), apply(m, slide)))
        accumulate(work, up + LINK.bias + 3, bias_f)


@register_jitable
def advance(work: Memory, tree: Memory) -> None:
    """Solve for the base's acceleration, then each joint's, and take one step."""
    base = link_row(0)
    b, soft = mat(work, base + LINK.coupling), inverse(sym(work, base + LINK.linear_inertia))
    bias_n, bias_f = vec(work, base + LINK.bias), vec(work, base + LINK.bias + 3)
    lever = times_transpose(b, soft)
    schur = mat_sub(sym(work, base + LINK.angular_inertia), times_transpose(lever, b))
    angular = apply(inverse(sym_of(schur)), sub(apply(lever, bias_f), bias_n))
    linear = scale(apply(soft, add(bias_f, apply(transpose(b), angular))), -ONE)
    put(work, base + LINK.acceleration, angular)
    put(work, base + LINK.acceleration + 3, linear)

    spin, velocity = vec(work, STATE.angular_velocity), vec(work, STATE.velocity)
    velocity = add(velocity, scale(add(linear, cross(spin, velocity)), DT))  # spatial to classical acceleration
    spin = add(spin, scale(angular, DT))
    put(work, STATE.velocity, velocity)
    put(work, STATE.angular_velocity, spin)
    accumulate(work, STATE.position, scale(velocity, DT))
    dw, dv = turn(scale(spin, DT))
    w, v = work[STATE.orientation], vec(work, STATE.orientation + 1)
    w, v = dw * w - dot(dv, v), add(add(scale(v, dw), scale(dv, w)), cross(dv, v))
    unit = ONE / math.sqrt(w * w + dot(v, v))
    work[STATE.orientation] = w * unit
    put(work, STATE.orientation + 1, scale(v, unit))

    for link in range(1, LINKS):
        at, up, joint = link_row(link), link_row(tree[TREE.parent + link]), link - 1
        angular = add(vec(work, up + LINK.acceleration), vec(work, at + LINK.drift))
        linear = add(vec(work, up + LINK.acceleration + 3), vec(work, at + LINK.drift + 3))
        held_back = dot(vec(work, at + LINK.response), angular) + dot(vec(work, at + LINK.response + 3), linear)
        rate = work[at + LINK.free] - held_back
        put(work, at + LINK.acceleration, add(angular, scale(vec(work, at + LINK.axis), rate)))
        put(work, at + LINK.acceleration + 3, add(linear, scale(vec(work, at + LINK.axis + 3), rate)))
        speed = work[STATE.joint_velocity + joint] + DT * rate
        work[STATE.joint_velocity + joint] = speed
        work[STATE.joint_position + joint] = work[STATE.joint_position + joint] + DT * speed
