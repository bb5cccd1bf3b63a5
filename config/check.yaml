# What `legbridge check` runs, and what a go needs. To change a value, put it in a file of your own, under the same
# keys, and pass that with --params. A threshold marked "assumed" is a judgement that no hardware trial has tested.
check:
  ros__parameters:
    format_version: 1
    seed: 0
    episodes: 1  # runs of each episode, with other noise; all must be survived
    axes: [push, delay, jitter, loss, stall, friction, payload, motor_strength, joint_friction, backlash,
           encoder_offset, imu_tilt, accel_bias, gyro_bias, slope, step]
    combinations: 12  # episodes that mix half of the axes at random, each up to what real Go2s show
    # Hz. Isaac Lab, legged_gym, mjlab, MuJoCo Playground and rl_sar all default to 50 for quadrupeds. A robust policy
    # also walks at the wrong rate, so a bundle at another rate is a no-go until this says that it was trained so.
    trained_rate: 50.0

    # Hip, thigh, calf: the middle of the ranges that IIT identified on a Go2. `legbridge identify` writes yours.
    joints:
      armature: [0.0215, 0.0215, 0.0365]  # kg m^2
      viscous_friction: [0.245, 0.245, 0.34]  # N m s
      dry_friction: [0.23, 0.23, 0.73]  # N m
      delay: 0.0  # s

    # The level of each axis that must be survived: no fall, no guard, and still under way.
    required:
      push: 1.5  # m/s. Half as much again as a firm shove (assumed); five of six public policies stand it.
      delay: 0.02  # s. One policy step. A public walking recording shows up to 15 ms before any computing.
      jitter: 0.014  # s. The longest gap between states in two public recordings.
      loss: 0.1  # Assumed: a busy computer that skips one state in ten.
      stall: 0.06  # s. One Python subscriber saw 57 ms. The rarer 110 ms only raises a caution.
      friction: 0.4  # The feet of Unitree's own MuJoCo model.
      payload: 2.0  # kg. Assumed: an added computer and a lidar.
      motor_strength: 0.83  # Stiffness fitted to a public walking recording is as low as 29 for a nominal 35.
      joint_friction: 1.4  # The stiffest joint that IIT identified, against the middle of their range.
      backlash: 0.01  # rad. Assumed: a worn planetary gear and knee linkage.
      encoder_offset: 0.03  # rad. Assumed: legs that lie a little askew when the robot is switched on.
      imu_tilt: 0.04  # rad. Accelerometer and quaternion disagree by up to 0.4 m/s^2 on three public robots.
      accel_bias: 0.4  # m/s^2. The same three robots at rest.
      gyro_bias: 0.011  # rad/s. A public recording of a standing robot.
      slope: 0.0  # rad. None: a first run belongs on a level floor. Failing a 5 degree ramp raises a caution.
      step: 0.0  # m. None, likewise. Failing a 2 cm sill raises a caution.
      combinations: 0.75  # Share survived. Assumed: mixes include slopes and steps, so a few may fail.

    # The most that is allowed on the course.
    limits:
      tracking_error: 0.25  # m/s. Half the slowest forward command. Six public policies have 0.05 to 0.2.
      yaw_error: 0.3  # rad/s. Twice that of most public policies.
      response_error: 0.4  # A scale that is wrong by a factor of two makes the robot miss a speed by 0.5 or more.
      drift: 0.1  # m/s. Assumed: a metre in ten seconds, which an operator can still catch.
      yaw_drift: 0.15  # rad/s. Assumed: a quarter turn in ten seconds.
      estimator_error: 0.15  # m/s. What a classical filter has on real runs; more in simulation means an odd gait.
      estimator_cost: 0.08  # m/s. As much as the whole tracking error of a good public policy.
      peak_torque: 1.0  # Of the motor's peak. The bridge's limits.torque holds it near 0.95; lower both to be gentler.
      sustained_torque: 0.5  # RMS, of the peak. Assumed: Unitree gives no continuous rating, and calves run hot at rest.
      joint_limit_use: 0.02  # Share of the time within 0.03 rad of a stop. Assumed: a gait must not lean on the stops.
      chatter: 8.0  # N m. A third of a hip's peak torque at each step. Six public policies have 1 to 5.
      foot_slip: 0.3  # m/s. Assumed: about half the course's mean speed is skating, which will not carry over.
      power: 150.0  # W. Over twice that of the hungriest of six public policies.
