"""The topics of our nodes, apart from the drivers' own."""

from __future__ import annotations

from legbridge.wire.topics import CMD_VEL, JOY, TRUTH, Topic

__all__ = ["CMD_VEL", "JOY", "TRUTH", "Topic"]

ODOM = Topic(
    "odom",
    "nav_msgs/Odometry",
    "The estimated pose, and the velocity in the base frame, with covariance.",
)
TF = Topic(
    "/tf", "tf2_msgs/TFMessage", "The base in odom, and base_footprint in the base."
)
TF_STATIC = Topic(
    "/tf_static",
    "tf2_msgs/TFMessage",
    "The IMU frame in the base frame.",
    1,
    latched=True,
)
JOINT_STATES = Topic(
    "joint_states",
    "sensor_msgs/JointState",
    "Angles, speeds and torques, in motor order.",
)
IMU = Topic("imu", "sensor_msgs/Imu", "The robot's IMU, along the base's axes.")
DESCRIPTION = Topic(
    "robot_description", "std_msgs/String", "The robot as URDF.", 1, latched=True
)
DIAGNOSTICS = Topic(
    "/diagnostics",
    "diagnostic_msgs/DiagnosticArray",
    "Statuses, each under its node's name.",
)
MODE = Topic(
    "~/mode",
    "std_msgs/String",
    "The bridge's mode, at each change and twice a second.",
    latched=True,
)

HEARTBEAT = Topic(
    "watchdog/heartbeat",
    "std_msgs/String",
    "Internal: the bridge is alive.",
    4,
    lossy=True,
)
WATCHDOG_STATUS = Topic(
    "watchdog/status",
    "std_msgs/String",
    "Internal: the watchdog is alive.",
    4,
    lossy=True,
)
BUNDLE = Topic(
    "trainer/bundle",
    "std_msgs/String",
    "The path of the trainer's newest bundle.",
    1,
    latched=True,
)

ACTIVE_POLICY = Topic(
    "~/active_policy",
    "std_msgs/String",
    "The name of the policy in use.",
    1,
    latched=True,
)
FAULT = Topic(
    "~/fault",
    "std_msgs/String",
    "The guard that has latched damping, or nothing.",
    1,
    latched=True,
)
BATTERY = Topic(
    "battery_state", "sensor_msgs/BatteryState", "Charge and voltage, if reported."
)
CONTACTS = Topic(
    "foot_contacts",
    "std_msgs/Float32MultiArray",
    "The probability that each foot (FR, FL, RR, RL) bears load.",
)
POLICIES = Topic(
    "~/policies", "std_msgs/String", "The slots' names, one a line.", 1, latched=True
)
MAP = Topic(
    "elevation_map",
    "grid_map_msgs/GridMap",
    "The terrain, or a unitree_go/HeightMap.",
    1,
)
MAP_POSE = Topic(
    "elevation_map/pose", "nav_msgs/Odometry", "The base's pose in the map's frame.", 1
)
FALLEN = Topic(
    "sim/fallen",
    "std_msgs/Bool",
    "Whether the robot is down, fallen or lying.",
    1,
    latched=True,
)
CLOCK = Topic(
    "/clock", "rosgraph_msgs/Clock", "Simulated time, with `publish_clock`.", 1
)

BRIDGE_MODE = MODE._replace(name="bridge/mode")
"""As the other nodes in the namespace see it."""
