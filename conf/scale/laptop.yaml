# @package _global_
num_envs: 1024
