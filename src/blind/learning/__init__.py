"""rsl-rl's PPO, made fast through its own hooks; checkpoints; export."""
