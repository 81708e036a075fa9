# @package _global_
# The paper's Table 1.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      blink: none,sensor,actuator,radar,combined
      intensity: 0.5,2.0
