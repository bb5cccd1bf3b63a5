# The parameters of legbridge@.service. Paths start from this file's folder.
bridge:
  ros__parameters:
    policy: trot
    # The bridge now listens whenever the robot is on, and the built-in controller has its
    # own use for L2+A. Nobody presses all four shoulder buttons by accident.
    operator.chords.take_over: L1+L2+R1+R2
/**:
  ros__parameters:
    realtime.priority: 50
