"""One robot's policy step."""

from numba.extending import register_jitable

from blind.sim.config import PHYSICS_STEPS
from blind.sim.native import contact, dynamics
from blind.sim.native.algebra import ONE, ZERO, Memory, add, clear, put, scale, vec
from blind.sim.native.dynamics import at_point, link_mass, link_row, place
from blind.sim.native.memory import BALL, BODY, LINK, LINKS, MODEL, STATE, TREE


@register_jitable
def policy_step(work: Memory, model: Memory, tree: Memory) -> None:
    for slot in range(tree[TREE.balls]):
        clear(work, STATE.size + slot * BALL.size + BALL.impact_force, 3)
    dynamics.move_links(work, model, tree)
    for _ in range(PHYSICS_STEPS):
        clear(work, STATE.foot_force, 6)
        clear(work, STATE.base_force, 3)
        dynamics.weigh_links(work, model)
        contact.press_ground(work, model, tree)
        contact.press_legs(work, model, tree)
        contact.fly_projectiles(work, model, tree)
        dynamics.articulate(work, model, tree)
        dynamics.advance(work, tree)
        contact.read_ground(work, tree)
        dynamics.move_links(work, model, tree)
    report(work, model, tree)


@register_jitable
def report(work: Memory, model: Memory, tree: Memory) -> None:
    base = vec(work, STATE.position)
    for side in range(2):
        foot, knee = link_row(tree[TREE.feet + side]), link_row(tree[TREE.knees + side])
        origin = vec(work, foot + LINK.origin)
        put(work, STATE.foot_position + 3 * side, add(base, origin))
        put(work, STATE.foot_velocity + 3 * side, at_point(work, foot + LINK.velocity, origin))
        put(work, STATE.knee_position + 3 * side, add(base, vec(work, knee + LINK.origin)))
    total, moment = base[0] * ZERO, scale(base, ZERO)
    for link in range(LINKS):
        mass = link_mass(work, model, link)
        centre = place(work, link_row(link), vec(model, MODEL.bodies + link * BODY.size + BODY.centre))
        total, moment = total + mass, add(moment, scale(centre, mass))
    put(work, STATE.centre_of_mass, add(base, scale(moment, ONE / total)))
    work[STATE.moved] = ZERO
