# Training, for `legbridge train` and the trainer node. Copy what you change into a file of your own, or give
# --set NAME=VALUE. A pair is the low and high end of a uniform draw. See docs/training.md.
trainer:
  ros__parameters:
    format_version: 1
    num_envs: 1024  # Robots simulated at once, per process. Try 4096 on a GPU.
    steps: 25000000  # Policy steps to train for, over all robots and processes.
    device: "auto"  # auto takes a GPU if one works.
    backend: "auto"  # auto is warp on a GPU and mjbatch on a CPU.
    threads: 0  # CPU threads; 0 is all cores.
    seed: 0  # Of every random draw.
    fine_tune: ""  # A bundle trained by legbridge to start from, instead of from nothing.
    estimator_file: ""  # The estimator whose output the policy sees; the shipped one if empty.
    save_interval: 60.0  # s. Time between checkpoints, each with a new bundle.

    # How the policy drives the motors. These go into the bundle.
    control:
      period: 0.02  # s. Time between policy steps.
      kp: 30.0  # N m/rad. Joint stiffness.
      kd: 0.7  # N m s/rad. Joint damping.
      action_scale: 0.25  # rad. Joint offset per unit of action.
      gait_period: 0.48  # s. One cycle of the trot. Shorter is steadier and costs power.

    # What the robots are asked to do, and on what.
    episode:
      duration: 20.0  # s. Length of an episode that ends in no fall.
      substeps: 4  # Physics steps per policy step.
      vx: [-1.0, 2.3]  # m/s. Forward commands.
      vy: 0.6  # m/s. Largest sideways command.
      wz: 1.5  # rad/s. Largest yaw rate command.
      hold: [1.5, 5.0]  # s. Time until the command jumps to another.
      stop_share: 0.15  # Share of commands that are a dead stop.
      push: 4.6  # m/s. Largest shove, as a sudden change of velocity.
      push_interval: [1.5, 4.0]  # s. Time between shoves.
      push_share: 0.34  # Share of episodes with hard shoves; the rest get slight ones.
      slope: 0.3  # rad. Steepest ground.
      slope_share: 0.18  # Share of episodes on a slope.
      step: 0.1  # m. Highest step. Rough ground is half as high.
      step_share: 0.22  # Share of episodes on steps and rough ground.
      # Fewest steps over which speed, shoves and terrain grow to the values above; 0 starts there.
      curriculum_steps: 3000000

    # The nominal joints. `legbridge identify` writes these for your robot.
    joints:
      # kg m^2. Rotor inertia seen at the joint. Three values (hip, thigh, calf), or twelve in motor order.
      armature: [0.0215, 0.0215, 0.0365]
      # N m s. Drag per unit of speed. Three values (hip, thigh, calf), or twelve in motor order.
      viscous_friction: [0.245, 0.245, 0.34]
      # N m. Torque lost at any speed. Three values (hip, thigh, calf), or twelve in motor order.
      dry_friction: [0.23, 0.23, 0.73]
      delay: 0.0  # s. Time from a command's arrival to its effect on the motors.

    # How the robots differ. Scales multiply the values under joints.
    random:
      friction: [0.35, 1.1]  # Of the feet on the ground.
      mass_scale: [0.92, 1.08]  # Of each link.
      payload: [-0.5, 3.0]  # kg. Added to the trunk.
      centre_shift: 0.025  # m. Largest shift of the trunk's centre of mass on each axis.
      motor_strength: [0.8, 1.1]  # Torque given over torque asked for.
      speed_scale: [0.85, 1.15]  # Of the speeds at which motor torque fades.
      armature_scale: [0.22, 1.3]  # Of rotor inertia.
      viscous_friction_scale: [0.2, 1.4]  # Of joint drag.
      dry_friction_scale: [0.2, 1.4]  # Of dry joint friction.
      backlash: [0.0, 0.01]  # rad. Free play in each gear.
      delay: [0.0, 0.025]  # s. Age of the targets, beyond joints.delay.
      long_delay: 0.06  # s. Longest such age, on the few robots with a bad link.
      long_delay_share: 0.1  # Share of robots with a bad link.
      unfelt_push_share: 0.6  # Share of robots whose accelerometer misses shoves, as it does a blow beyond its range.
      encoder_offset: 0.02  # rad. Largest error of a joint's zero.
      imu_tilt: 0.03  # rad. Largest error of the reported roll and pitch.
      gyro_bias: 0.015  # rad/s. Largest gyro bias.
      accel_bias: 0.4  # m/s^2. Largest accelerometer bias.
      dq_noise: 0.1  # rad/s. Standard deviation of joint speeds.
      torque_noise: 0.2  # N m. Standard deviation of reported torques.
      gyro_noise: 0.025  # rad/s. Standard deviation of the gyro.
      accel_noise: 0.1  # m/s^2. Standard deviation of the accelerometer.

    # Weights per step.
    reward:
      body_height: 0.3  # m. Wanted height of the base above the feet's ground.
      splay: 0.1  # rad. Wanted outward angle of the hips. A wide stance resists shoves.
      foot_lift: 0.06  # m. Wanted height of a foot in mid-swing.
      alive: 1.0  # For each step without a fall.
      tracking: 3.2  # For the commanded velocity.
      turning: 1.2  # For the commanded yaw rate.
      clearance: 0.7  # Against a swinging foot below its arc.
      rhythm: 0.25  # Against a foot that is up when it should be down, or the reverse.
      slip: 0.15  # Against a loaded foot that moves.
      power: 0.025  # Against mechanical power, per W.
      torque: 0.0002  # Against squared torque, which heats the motors.
      action_rate: 0.025  # Against changes of action.
      tilt: 8.0  # Against leaning relative to the ground.
      sway: 0.04  # Against roll rate, pitch rate and bounce.
      height: 60.0  # Against a base above or below its wanted height.
      posture: 0.8  # Against hips away from their splay, and against any odd pose while standing.
      joint_limits: 5.0  # Against joints near their stops.

    # The learning algorithm.
    ppo:
      actor_layers: [160, 128, 64]  # Widths of the policy's hidden layers.
      critic_layers: [160, 128, 64]  # Widths of the critic's hidden layers.
      horizon: 16  # Steps of every robot per iteration.
      epochs: 3  # Passes over each iteration's steps.
      mini_batches: 5  # Gradient steps per pass.
      discount: 0.98  # Weight of the next step's value.
      gae_lambda: 0.92  # Trades the advantages' bias (0) against their noise (1).
      learning_rate: 0.001  # At the start; it then follows the KL target.
      kl: 0.02  # Wanted change of the policy per iteration, at the start.
      final_kl: 0.006  # The same at the end.
      entropy: 0.005  # Pay for exploring; it fades to nothing by the end.
      noise: 0.4  # Standard deviation of actions at the start.
      fine_tune_noise: 0.165  # In place of noise, when fine-tuning.
      fine_tune_pace: 0.25  # Scales kl, final_kl and entropy when fine-tuning; at 1 a trained policy gets worse.
      critic_warm_up: 30  # Iterations in which fine-tuning leaves the policy as it is.

    # `legbridge train estimator` only.
    estimator:
      groups: 36  # Groups of robots to simulate for 12 s, each with its own gaits and world.
      robots: 24  # Robots in a group.
      policies: []  # Bundles whose gaits join the scripted ones and the shipped policy's.
      shipped_policy: true  # Whether the shipped policy supplies gaits.
      updates: 3500  # Gradient steps.
      lanes: 256  # Robots whose next 24 samples make up a gradient step.
      learning_rate: 0.006  # At its peak; it then falls to nothing.
      compile: false  # Compile the filter's step: faster, but it needs a C++ compiler.
      threads: 0  # CPU threads for the simulation; 0 is all cores.
      seed: 0  # Of every random draw.

    # The trainer node only.
    node:
      model: "policy"  # What to train.
      output: "policy.onnx"  # The file to write. Its checkpoint and logs go beside it.
      autostart: false  # Start at once, and not at the start service.
      resume: false  # Continue the output's earlier run. A run stopped by service always continues.
      restarts: 3  # How often a crashed run is started again from its checkpoint.
