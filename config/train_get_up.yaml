# What `--task get-up` changes in train.yaml: from any fall to the standing pose, gently.
trainer:
  ros__parameters:
    format_version: 1
    num_envs: 512
    steps: 4000000
    control: {kp: 40.0, kd: 1.8, action_scale: 0.5}
    observation:
      terms: [angular_velocity, gravity, joint_position, joint_velocity]
    actor: {trot: false, reach: 0.5}
    episode:
      duration: 4.0
      vx: [0.0, 0.0]
      vy: 0.0
      wz: 0.0
      push: 0.0
      push_share: 0.0
      slope: 0.15
      slope_share: 0.1
      step: 0.0
      step_share: 0.0
      curriculum_steps: 0
    random:
      friction: [0.2, 1.3]
      delay: [0.0, 0.02]
      long_delay: 0.03
    reward:
      splay: 0.05
      alive: 0.5
      upright: 2.0
      standing: 2.0
      joint_speed: 0.03
      joint_limits: 0.3
      torque: 0.00005
      tracking: 0.0
      turning: 0.0
      clearance: 0.0
      rhythm: 0.0
      slip: 0.0
      power: 0.0
      action_rate: 0.0
      tilt: 0.0
      sway: 0.002
      height: 0.0
      posture: 0.0
      narrow_track: 0.0
      collision: 0.0
      smoothness: 0.0
      target_limits: 0.0
    ppo:
      actor_layers: [128, 128, 64]
      horizon: 32
      discount: 0.985
      gae_lambda: 0.95
      noise: 0.6
