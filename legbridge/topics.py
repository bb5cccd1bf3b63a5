"""The topics of our nodes. Each is declared once, for its ends and for the manual."""

from __future__ import annotations

from typing import NamedTuple, Tuple

Message = Tuple[str, bytes]
"""A topic's name, and a message on it as CDR."""


class Topic(NamedTuple):
    name: str
    """Relative names follow the node's namespace."""
    kind: str
    meaning: str
    depth: int = 10
    latched: bool = False
    """Transient local: a late subscriber gets the last message."""
    lossy: bool = False
    """Whether we subscribe as best effort, which matches every writer.

    Our own writers are always reliable.
    """
    is_shared: bool = False
    """Whether it may also carry messages that are not for us."""

    def in_simulation(self, is_simulated: bool = True) -> Topic:
        """Under ``sim/``, where no hardware reads or writes."""
        name = f"sim/{self.name.lstrip('/')}" if is_simulated else self.name
        return self._replace(name=name)


CMD_VEL = Topic(
    "cmd_vel",
    "geometry_msgs/Twist",
    "Velocity in the base frame. TwistStamped works too.",
    1,
    lossy=True,
)
JOY = Topic(
    "joy",
    "sensor_msgs/Joy",
    "Sticks and buttons. `frame_id` tells gamepads apart.",
    1000,
    lossy=True,
)
TRUTH = Topic(
    "sim/truth",
    "nav_msgs/Odometry",
    "The true pose, and the true velocity in the base frame.",
)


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
PRESS = Topic(
    "sim/press",
    "std_msgs/String",
    "A chord such as L2+A, which the simulated remote or gamepad holds for a moment.",
    depth=10,
)
CLOCK = Topic(
    "/clock", "rosgraph_msgs/Clock", "Simulated time, with `publish_clock`.", 1
)

BRIDGE_MODE = MODE._replace(name="bridge/mode")
"""As the other nodes in the namespace see it."""


_FLOATS = "std_msgs/Float32MultiArray"
OBSERVATION = Topic(
    "~/policy/observation",
    _FLOATS,
    "The network's input at each policy step. `legbridge inspect` lists its terms.",
)
ACTION = Topic(
    "~/policy/action",
    _FLOATS,
    "The network's raw output at each policy step, in the policy's own joint order.",
)
COMMAND = Topic(
    "~/policy/command",
    _FLOATS,
    "The vx, vy and yaw rate that the policy was given, after the limits.",
)
NAME = Topic("~/policy/name", "std_msgs/String", "The policy that made the step.")


INPUT = Topic(
    "inputs/NAME",
    "std_msgs/Float32MultiArray",
    "An external input that a policy observes.",
    1,
    lossy=True,
)
EXTRA_COMMAND = Topic(
    "commands/NAME",
    "std_msgs/Float64",
    "An extra command that a policy declares. It holds until it is changed.",
    1,
    lossy=True,
)
