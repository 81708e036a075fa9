iterations: 40
learning_rate: 1.0e-4
target_kl: 0.02
max_learning_rate: 3.0e-4
action_std: 0.4
