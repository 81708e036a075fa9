# Every setting of `blind-run`. docs/configuration.md explains them; docs/method.md gives the formulas.
defaults:
  - _self_
  - stage: "3"
  - blink: none
  - recipe: paper
  - optional recipe@stage: ${recipe}/${stage}
  - scale: paper
  - sim: native
  - eval: default
  - cluster: none
  - sweep: null

seed: 0
intensity: 1.0 # multiplies the background probabilities of `blink`
parent: null # a run directory or checkpoint to start this stage from
stage2_blink: impacts # the file in blink/ that stage 2 trains under

root: multirun
device: auto # cpu, cuda or cuda:N
threads: auto # every core that the job may use
save_interval_s: 15
dry_run: false
sweep_name: null # for ROOT/sweeps/NAME and wandb's group

wandb:
  mode: ${oc.env:WANDB_MODE,offline} # offline, online or disabled
  project: ${oc.env:WANDB_PROJECT,blind}

eval:
  conditions: [calm, projectiles, sensor, actuator, radar, combined]
  episodes: 500
  seconds: 24
  intensity: 1.0
  seed: 0
  fault_start_s: 2 # for the condition `faults`
  speeds: [5, 7.5, 10, 12.5, 15] # for the condition `speeds`

# The kinds of blink. The files in blink/ switch their triggers on.
blink:
  sensor: {background: false, impact: false, probability: 0.01, duration_steps: 50, joints: 1, steps_per_kn: 0}
  actuator: {background: false, impact: false, probability: 0.002, duration_steps: 30, joints: 1, steps_per_kn: 0}
  radar: {background: false, impact: false, probability: 0.01, duration_steps: 50, steps_per_kn: 0}
  weakened:
    {background: false, impact: false, probability: 0.002, duration_steps: 30, joints: 1, steps_per_kn: 0, strength: 0.3}
  locked: {background: false, impact: false, probability: 0.002, duration_steps: 30, joints: 1, steps_per_kn: 0}

projectiles:
  mass_kg: 3.0
  radius_m: 0.05
  speed: 7.5
  interval_s: 0.8
  first_s: [0.5, 1.3] # random, so that hits are not locked to the gait
  distance_m: 2.0
  height_m: [-0.3, 0.6] # above the centre of mass
  aim_m: 0.3
  lifetime_s: 2.5
  impact_force_n: 10.0

task:
  control:
    kp: [200, 200, 350, 350, 15, 15] # hip roll, hip yaw, hip pitch, knee, ankle pitch, ankle roll
    kd: [10, 10, 10, 10, 10, 10]
    effort_share: 0.85
    action_scale: 0.25
    action_clip: 18
    action_lag: 0.5 # the previous action's weight is uniform up to this
    action_noise: 0.02
  randomisation:
    foot_friction: [0.1, 2.0] # averaged with the ground's
    ground_friction: 0.6
    added_mass_kg: [-5, 5]
    push_interval_s: 4
    push_speed: 0.2
    push_spin: 0.4
  episode:
    length_s: 24
    start_height_m: 0.95
    start_joint_rad: 0.1
    fall_height_m: 0.4
    fall_tilt_rad: 1.2
  commands:
    interval_s: 8
    vx: [-0.3, 0.6]
    vy: [-0.3, 0.3]
    heading: [-3.141592653589793, 3.141592653589793]
    dead_zone: 0.2
    heading_gain: 0.5
    max_yaw_rate: 1.0
  gait:
    period_s: 0.64
    double_support: 0.1
    swing_rad: [0, 0, 0.17, 0.34, 0.17, 0]
  observation:
    actor_frames: 15
    critic_frames: 3
    clip: 18
    radar_range_m: 10
    zero_radar_weights: true # so that stage 2 begins with stage 1's gait
    scale:
      command_velocity: 2
      joint_velocity: 0.05
      radar_position: 0.5
      radar_velocity: 0.1
      linear_velocity: 2
      base_mass: 0.03333333333333333
    noise: # standard deviations, before scaling
      joint_position: 0.03
      joint_velocity: 0.3
      angular_velocity: 0.06
      euler: 0.018
      radar_position: 0.02
      radar_velocity: 0.05
  contact_force_n: 5
  rewards:
    reference_pose: {weight: 1.6}
    foot_clearance: {weight: 1.0, height_m: 0.06, tolerance_m: 0.01}
    contact_schedule: {weight: 1.2}
    air_time: {weight: 1.0, max_s: 0.5}
    foot_slip: {weight: -0.05}
    foot_spacing: {weight: 0.2, low_m: 0.2, high_m: 0.5}
    knee_spacing: {weight: 0.2, low_m: 0.2, high_m: 0.25}
    foot_force: {weight: -0.01, free_n: 700, max_excess_n: 400}
    linear_tracking: {weight: 1.2, sharpness: 5}
    yaw_tracking: {weight: 1.1, sharpness: 5}
    sharp_tracking: {weight: 0.5}
    steady_base: {weight: 0.5}
    forward_speed: {weight: 0.2}
    hip_alignment: {weight: 0.5}
    upright: {weight: 1.0}
    base_height: {weight: 0.2, target_m: 0.89}
    base_acceleration: {weight: 0.2}
    action_smoothness: {weight: -0.002}
    torque: {weight: -1.0e-5}
    joint_velocity: {weight: -5.0e-4}
    joint_acceleration: {weight: -1.0e-7}
    torso_contact: {weight: -1.0}

ppo:
  actor_layers: [512, 256, 128]
  critic_layers: [768, 256, 128]
  steps_per_iteration: 60
  epochs: 2
  minibatches: 4
  gamma: 0.994
  lam: 0.9
  clip: 0.2
  value_loss_weight: 1.0
  entropy_weight: 0.001
  max_gradient_norm: 1.0
  precision: auto # bfloat16 where the processor has it, else float32
  symmetric: false # tie each weight to its left-right mirror image
  critic_sees_hazards: false # add the true radar and motor faults to the critic's frame
  fall_cost: 0 # taken from the learner's reward at a fall; no reported return includes it
