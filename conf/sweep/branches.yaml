# @package _global_
# The paper's branches A to E.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      blink: none,sensor,actuator,radar,combined
