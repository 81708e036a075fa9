# From stage 1: under projectiles, and the blinks of `stage2_blink`.
projectiles: true
iterations: 100
learning_rate: 5.0e-5
target_kl: null # a fixed rate: an adaptive one runs away on a trained policy
max_learning_rate: 1.0e-2
action_std: 0.3
