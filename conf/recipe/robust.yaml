# @package _global_
# The paper's robot, actor, hazards and number of policy steps, trained better. robust/ has each stage's schedule.
ppo:
  steps_per_iteration: 30
  minibatches: 8
  symmetric: true
  critic_sees_hazards: true
  fall_cost: 10
