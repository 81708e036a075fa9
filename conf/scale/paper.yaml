# @package _global_
num_envs: 4096
