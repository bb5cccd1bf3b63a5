"""The messages of ros2_control's forward command controllers.

Each takes a std_msgs/Float64MultiArray with one value for each of its `joints`.
"""

from __future__ import annotations

import numpy as np

from legbridge.control.parameters import JointStateParameters
from legbridge.drivers.joint_state.readings import IMU, JOINT_STATE
from legbridge.drivers.wire import cdr
from legbridge.errors import InputError
from legbridge.robot import Robot
from legbridge.topics import Topic

KIND = "std_msgs/Float64MultiArray"
INTERFACES = {
    "gains": ("position", "velocity", "effort", "kd", "kp"),
    "torque": ("effort",),
}
_PREFIX = cdr.encode(KIND, {"data": [0.0] * 12})[: -12 * 8]
# Controllers read only the values, so the layout is free to carry a mark.
_HARMLESS = {"dim": [{"label": "legbridge damping", "size": 12, "stride": 12}]}
HARMLESS_PREFIX = cdr.encode(KIND, {"layout": _HARMLESS, "data": [0.0] * 12})[: -12 * 8]
"""How efforts begin that only damp. Another bridge or watchdog may have sent them."""


def state_topics(parameters: JointStateParameters) -> tuple[Topic, Topic]:
    return (
        Topic(
            parameters.joints_topic,
            JOINT_STATE,
            "The joints.",
            16,
            lossy=True,
            is_shared=True,
        ),
        Topic(
            parameters.imu_topic, IMU, "The IMU, along its own axes.", 16, lossy=True
        ),
    )


def command_topics(parameters: JointStateParameters) -> dict[str, Topic]:
    """By the name of the command interface."""
    pattern = parameters.command_topic
    if "{}" not in pattern:
        raise InputError(
            f"joint_state.command_topic must have {{}} where the interface's name "
            f"goes, as in {{}}_controller/commands, not {pattern!r:.80}"
        )
    return {
        name: Topic(pattern.replace("{}", name), KIND, f"Each {name}.", 40, lossy=True)
        for name in INTERFACES[parameters.interface]
    }


def command_order(robot: Robot, parameters: JointStateParameters) -> np.ndarray:
    """The motor index of each value in a message."""
    given = [name for name in parameters.command_joints if name] or robot.joint_names
    names = robot.all_joints(given, "joint_state.command_joints")
    return np.array(robot.joint_indices(names))


def encode_values(values: np.ndarray, prefix: bytes = _PREFIX) -> bytes:
    return prefix + values.astype("<f8").tobytes()


def decode_values(data: bytes) -> np.ndarray:
    if len(data) == len(_PREFIX) + 12 * 8 and data.startswith(_PREFIX):
        return np.frombuffer(data, "<f8", 12, len(_PREFIX))
    return np.array(cdr.decode(KIND, data)["data"])
