"""Contact, with no solver.

Ground: each point is a spring and damper, and friction is a drag of mu Fn / (slip speed + CREEP), with Fn from
the last step. Both are implicit. Legs and projectiles: a frictionless, explicit spring and damper, which pushes
equally on both bodies and so conserves momentum.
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
    dot,
    inline,
    larger,
    mat,
    norm,
    put,
    scale,
    sub,
    transpose,
    vec,
)
from blind.sim.native.dynamics import add_point_inertia, at_point, exert, link_row, place
from blind.sim.native.lanes import some, where
from blind.sim.native.memory import BALL, DT, LINK, MODEL, POINT, SHAPE, STATE, TOUCH, TREE, WORK, G

GROUND_STIFFNESS, GROUND_DAMPING = map(np.float32, (5e4, 600))  # N / m and N s / m, at each point
CREEP, MAX_DRAG = map(np.float32, (1e-3, 2e4))  # m / s, N s / m
PARALLEL, SKIN = map(np.float32, (1e-6, 1e-3))


@register_jitable
def press_ground(work: Memory, model: Memory, tree: Memory) -> None:
    for point in range(tree[TREE.points]):
        at, touch = link_row(tree[TREE.point_link + point]), WORK.touches + point * TOUCH.size
        row = MODEL.points + point * POINT.size
        x, y, z = place(work, at, vec(model, row + POINT.position))
        position = (x, y, z - model[row + POINT.radius])
        depth = -(work[STATE.position + 2] + position[2])
        work[touch + TOUCH.damping] = ZERO
        if some(depth > ZERO):
            vx, vy, vz = at_point(work, at + LINK.velocity, position)
            damping = GROUND_DAMPING + DT * GROUND_STIFFNESS
            normal = where(depth > ZERO, larger(GROUND_STIFFNESS * depth - damping * vz, ZERO), ZERO)
            grip = work[STATE.friction] * work[STATE.memory + point] / (math.sqrt(vx * vx + vy * vy) + CREEP)
            drag = where(normal > ZERO, clamp(grip, ZERO, MAX_DRAG), ZERO)
            work[touch + TOUCH.drag] = drag
            work[touch + TOUCH.damping] = where(normal > ZERO, damping, ZERO)
            force = (-drag * vx, -drag * vy, normal)
            put(work, touch + TOUCH.position, position)
            put(work, touch + TOUCH.force, force)
            exert(work, at, position, force)
            add_point_inertia(work, at, position, DT * drag, DT * work[touch + TOUCH.damping])


@register_jitable
def read_ground(work: Memory, tree: Memory) -> None:
    """The force that each point really exerted, now that the accelerations are known."""
    for point in range(tree[TREE.points]):
        link, touch = tree[TREE.point_link + point], WORK.touches + point * TOUCH.size
        damping = work[touch + TOUCH.damping]
        work[STATE.memory + point] = ZERO
        if some(damping > ZERO):
            ax, ay, az = at_point(work, link_row(link) + LINK.acceleration, vec(work, touch + TOUCH.position))
            drag = work[touch + TOUCH.drag]
            force = sub(vec(work, touch + TOUCH.force), scale((drag * ax, drag * ay, damping * az), DT))
            work[STATE.memory + point] = larger(force[2], ZERO)
            if link == 0:
                accumulate(work, STATE.base_force, force)
            for side in range(2):
                if link == tree[TREE.feet + side]:
                    accumulate(work, STATE.foot_force + 3 * side, force)


@inline
def penalty(model: Memory, spring: int, depth: Real, closing: Real) -> Real:
    return where(depth > ZERO, larger(model[spring] * depth + model[spring + 1] * closing, ZERO), ZERO)


@inline
def capsule(work: Memory, model: Memory, tree: Memory, shape: int) -> tuple[int, Vec, Vec, Real, Real]:
    """A capsule's link row, centre, axis, half length and radius."""
    at, row = link_row(tree[TREE.shape_link + shape]), MODEL.shapes + shape * SHAPE.size
    axis = apply(mat(work, at + LINK.rotation), vec(model, row + SHAPE.axes + 6))
    centre = place(work, at, vec(model, row + SHAPE.position))
    return at, centre, axis, model[row + SHAPE.half + 2], model[row + SHAPE.radius]


@register_jitable
def press_legs(work: Memory, model: Memory, tree: Memory) -> None:
    for pair in range(tree[TREE.pairs]):
        one, centre, axis, half, radius = capsule(work, model, tree, tree[TREE.pair_shapes + 2 * pair])
        two, centre2, axis2, half2, radius2 = capsule(work, model, tree, tree[TREE.pair_shapes + 2 * pair + 1])
        # The closest points of two segments: those of their lines, clamped to each segment in turn.
        apart = sub(centre2, centre)
        cosine, along, along2 = dot(axis, axis2), dot(apart, axis), dot(apart, axis2)
        s = clamp((along - cosine * along2) / larger(ONE - cosine * cosine, PARALLEL), -half, half)
        t = clamp(cosine * s - along2, -half2, half2)
        point = add(centre, scale(axis, clamp(cosine * t + along, -half, half)))
        gap = sub(add(centre2, scale(axis2, t)), point)
        if some(dot(gap, gap) < (radius + radius2) * (radius + radius2)):
            distance = norm(gap)
            normal = scale(gap, ONE / distance)
            relative = sub(at_point(work, one + LINK.velocity, point), at_point(work, two + LINK.velocity, point))
            force = penalty(model, MODEL.pair_springs + 2 * pair, radius + radius2 - distance, dot(relative, normal))
            exert(work, one, point, scale(normal, -force))
            exert(work, two, point, scale(normal, force))


@inline
def strike(work: Memory, model: Memory, tree: Memory, shape: int, centre: Vec, velocity: Vec, radius: Real) -> Vec:
    """Press a sphere on one shape; return the force on the shape."""
    link, row = tree[TREE.shape_link + shape], MODEL.shapes + shape * SHAPE.size
    at = link_row(link)
    frame, axes = mat(work, at + LINK.rotation), mat(model, row + SHAPE.axes)
    in_link = apply(transpose(frame), sub(centre, vec(work, at + LINK.origin)))
    x, y, z = apply(axes, sub(in_link, vec(model, row + SHAPE.position)))
    hx, hy, hz = vec(model, row + SHAPE.half)
    # A fast sphere's centre can enter a box. Its core, the box shrunk by as much as it has, still points the way out.
    inside = clamp(-larger(larger(larger(x, -x) - hx, larger(y, -y) - hy), larger(z, -z) - hz) + SKIN, ZERO, ONE)
    hx, hy, hz = larger(hx - inside, ZERO), larger(hy - inside, ZERO), larger(hz - inside, ZERO)
    gap = (clamp(x, -hx, hx) - x, clamp(y, -hy, hy) - y, clamp(z, -hz, hz) - z)
    distance = norm(gap)
    normal = apply(frame, apply(transpose(axes), scale(gap, ONE / distance)))
    closing = dot(sub(velocity, at_point(work, at + LINK.velocity, centre)), normal)
    push = penalty(model, row + SHAPE.spring, radius + model[row + SHAPE.radius] + inside - distance, closing)
    force = scale(normal, push)
    exert(work, at, centre, force)
    region = WORK.region_force + tree[TREE.region + link]
    work[region] = work[region] + push
    if link == 0:
        accumulate(work, STATE.base_force, force)
    return force


@register_jitable
def fly_projectiles(work: Memory, model: Memory, tree: Memory) -> None:
    for slot in range(tree[TREE.balls]):
        ball = STATE.size + slot * BALL.size
        active = work[ball + BALL.projectile_active] > ZERO
        position, velocity = vec(work, ball + BALL.projectile_position), vec(work, ball + BALL.projectile_velocity)
        centre, before = sub(position, vec(work, STATE.position)), velocity
        if some(where(active, model[MODEL.reach] - norm(centre), ZERO) > ZERO):
            radius = where(active, model[MODEL.ball_radius], -model[MODEL.reach])  # an inactive one reaches nothing
            clear(work, WORK.region_force, 3)
            for shape in range(tree[TREE.solids]):
                force = strike(work, model, tree, shape, centre, before, radius)
                velocity = sub(velocity, scale(force, DT / model[MODEL.ball_mass]))
            for region in range(3):
                peak = ball + BALL.impact_force + region
                work[peak] = larger(work[peak], work[WORK.region_force + region])
        velocity = scale((velocity[0], velocity[1], velocity[2] - DT * G), where(active, ONE, ZERO))
        put(work, ball + BALL.projectile_velocity, velocity)
        put(work, ball + BALL.projectile_position, add(position, scale(velocity, DT)))
