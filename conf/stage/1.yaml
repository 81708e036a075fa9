# Learn to walk.
projectiles: false
iterations: 300
learning_rate: 1.0e-5
target_kl: 0.01 # the rate adapts to this
max_learning_rate: 1.0e-2
action_std: 1.0
