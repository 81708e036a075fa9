# @package _global_
# The branches and the ablation.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      blink: none,sensor,actuator,radar,combined
      intensity: 0.5,1.0,2.0
