# What `--task stairs` changes in train.yaml: a blind policy that finds its own gait.
# It learns far sooner with a --teacher.
trainer:
  ros__parameters:
    format_version: 1
    steps: 14000000
    observation:
      terms: [base_velocity, angular_velocity, gravity, command, joint_position,
              joint_velocity, last_action]
      history: 5
    actor: {trot: false, symmetric: false}
    episode:
      vx: [-1.2, 1.8]
      vy: 0.7
      push: 5.0
      push_share: 0.2
      stumble_share: 0.25
      slope: 0.45
      slope_share: 0.08
      step: 0.27
      step_down: 0.3
      step_share: 0.45
      duration: 14.0
      curriculum_steps: 600000
    random:
      friction: [0.2, 1.3]
      shell_friction: [0.6, 1.6]
      long_delay: 0.05
    reward:
      body_height: 0.31
      splay: 0.05
      foot_lift: 0.052
      alive: 2.0
      tracking: 3.8
      turning: 2.6
      clearance: 0.0
      scuffing: 1.3
      power: 0.03
      action_rate: 0.02
      smoothness: 0.03
      tilt: 110.0
      height: 30.0
      nose: 20.0
      stall: 6.0
      joint_limits: 10.0
    imitation: {share: 0.2}
    ppo:
      actor_layers: [256, 160, 128]
      fine_tune_pace: 1.0
      horizon: 24
      mini_batches: 6
      discount: 0.99
      gae_lambda: 0.94
