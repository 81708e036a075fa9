# @package _global_
# The same networks, for seconds: it shows that a command works, and learns nothing.
num_envs: 16
stage: {iterations: 2}
eval: {episodes: 16, seconds: 1.5, fault_start_s: 0.5}
