# Batched MuJoCo, the referee.
name: mujoco
