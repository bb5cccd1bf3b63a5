"""What the bridge tells the rest of ROS about the robot and its policy."""

from __future__ import annotations

import math
import struct
import time
from typing import Any, Callable

import numpy as np
from numpy.typing import ArrayLike
from sensor_msgs.msg import BatteryState

from legbridge import topics
from legbridge.control.bridge import Bridge
from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.standard import (
    ImuEncoder,
    JointStateEncoder,
    OdometryEncoder,
    TransformEncoder,
    encode_string,
)
from legbridge.estimation.odometry import GYRO_STD, TILT_STD
from legbridge.events import Event
from legbridge.recording.journal import Journal
from legbridge.robot.urdf import robot_description
from legbridge.ros.node import Node
from legbridge.rotations import (
    gravity_direction,
    heading,
    quaternion_product,
    turn_about,
)
from legbridge.state import PolicyStep, RobotState
from legbridge.topics import ACTION, COMMAND, NAME, OBSERVATION, Topic

_ACCEL_STD = 0.3  # m/s^2; mostly bias, as on real Go2s
_HEADING_STD = 1.0  # rad; the IMU's heading has no reference
_LOOK_PERIOD = 0.2  # s between looks at who listens
_UNTURNED = np.array([1.0, 0.0, 0.0, 0.0])

# A layout with no dimensions and no offset, and then the number of values.
_ARRAY_START = struct.Struct("<4s8xI")

_MODE_PERIOD = 0.5  # s; it is repeated for subscribers that are not latched


class Telemetry:
    """Each topic has its own rate. What nobody listens to is not even encoded."""

    def __init__(self, node: Node, bridge: Bridge, journal: Journal) -> None:
        self._node = node
        self._bridge = bridge
        self._record_odom = journal.channel(topics.ODOM)
        self._publishers: dict[topics.Topic, Any] = {}
        self._heard: set[topics.Topic] = set()
        robot = bridge.robot
        frames = bridge.parameters.frames
        rates = bridge.parameters.publish
        prefix = node.full_name("x")[1:-1] if frames.use_namespace else ""
        odom = prefix + frames.odom
        base = prefix + frames.base
        imu = prefix + frames.imu
        footprint = prefix + frames.footprint
        bridge.inputs.name_frames(odom, footprint)

        description = robot_description(robot, frames.base, frames.imu)
        node.publisher(topics.DESCRIPTION)(encode_string(description))
        self._send_odom = node.publisher(topics.ODOM)
        self._odom_encoder = OdometryEncoder(odom, base)
        self._tf_encoder = TransformEncoder(odom, base)
        self._footprint_encoder = TransformEncoder(base, footprint)
        self._joint_encoders = {
            has_effort: JointStateEncoder(robot.joint_names, has_effort)
            for has_effort in (False, True)
        }
        self._imu_encoder = ImuEncoder(
            imu,
            [TILT_STD**2, TILT_STD**2, _HEADING_STD**2],
            [GYRO_STD**2] * 3,
            [_ACCEL_STD**2] * 3,
        )
        optional = [topics.CONTACTS, topics.JOINT_STATES, topics.IMU, *ENCODERS]
        if rates.tf:
            optional.append(topics.TF)
            mount = TransformEncoder(base, imu).encode(
                0.0, robot.imu_position, _UNTURNED
            )
            node.publisher(topics.TF_STATIC)(mount)
        # What the hardware publishes itself must not come back as its own state.
        taken = {node.full_name(topic.name) for topic in bridge.driver.state_topics}
        for topic in optional:
            if node.full_name(topic.name) not in taken:
                self._publishers[topic] = node.advertise(topic)

        node.every(_LOOK_PERIOD, self._look)
        self._repeat(rates.odom_rate, self._publish_odometry)
        self._repeat(rates.joint_rate, self._publish_joints)
        self._repeat(rates.imu_rate, self._publish_imu)

    def on_policy_step(self, step: PolicyStep) -> None:
        for topic in self._heard.intersection(ENCODERS):
            self._publishers[topic].publish(ENCODERS[topic](step))

    def _look(self) -> None:
        publishers = self._publishers.items()
        self._heard = {
            topic for topic, one in publishers if one.get_subscription_count()
        }

    def _repeat(self, rate: float, publish: Callable[[RobotState], None]) -> None:
        published = None

        def publish_if_new() -> None:
            nonlocal published
            state = self._bridge.state
            if state is not published and state is not None:
                published = state
                publish(state)

        if rate:
            self._node.every(1 / rate, publish_if_new)

    def _publish_joints(self, state: RobotState) -> None:
        if topics.JOINT_STATES in self._heard:
            encoder = self._joint_encoders[state.tau is not None]
            message = encoder.encode(self._node.stamp(), state)
            self._publishers[topics.JOINT_STATES].publish(message)

    def _publish_imu(self, state: RobotState) -> None:
        if topics.IMU in self._heard:
            message = self._imu_encoder.encode(self._node.stamp(), state)
            self._publishers[topics.IMU].publish(message)

    def _publish_odometry(self, state: RobotState) -> None:
        estimate = self._bridge.estimate
        if estimate is None:
            return
        odometry = self._bridge.estimation.odometry
        stamp = self._node.stamp()
        pose = (odometry.position, odometry.quaternion)
        covariances = (odometry.pose_covariance, odometry.twist_covariance)
        message = self._odom_encoder.encode(
            stamp, *pose, estimate.velocity, state.gyro, *covariances
        )
        self._send_odom(message)
        self._record_odom(time.time_ns(), message)
        if topics.CONTACTS in self._heard:
            contacts = cdr.encode(topics.CONTACTS.kind, {"data": estimate.contacts})
            self._publishers[topics.CONTACTS].publish(contacts)
        if topics.TF in self._heard:
            publish = self._publishers[topics.TF].publish
            publish(self._tf_encoder.encode(stamp, *pose))
            if self._bridge.parameters.frames.footprint:
                footprint = _footprint(pose[1], estimate.height)
                publish(self._footprint_encoder.encode(stamp, *footprint))


def _footprint(quaternion: np.ndarray, height: float) -> tuple[np.ndarray, np.ndarray]:
    """The level frame on the ground under the base, in the base's frame (REP 120)."""
    level = turn_about([0, 0, 1], heading(quaternion))
    turn = quaternion_product(quaternion * [1, -1, -1, -1], level)
    return height * gravity_direction(quaternion), turn


def _encode_floats(values: ArrayLike) -> bytes:
    numbers = np.asarray(values, "<f4")
    return _ARRAY_START.pack(cdr.HEADER, numbers.size) + numbers.tobytes()


ENCODERS: dict[Topic, Callable[[PolicyStep], bytes]] = {
    OBSERVATION: lambda step: _encode_floats(step.observation),
    ACTION: lambda step: _encode_floats(step.action),
    COMMAND: lambda step: _encode_floats(step.command),
    NAME: lambda step: encode_string(step.policy),
}
"""Each live topic, and its message for a step."""


class StatusTopics:
    def __init__(self, node: Node, bridge: Bridge) -> None:
        self._node = node
        self._bridge = bridge
        self._send_mode = node.publisher(topics.MODE._replace(depth=1))
        self._senders = {
            topic: node.publisher(topic)
            for topic in (topics.FAULT, topics.ACTIVE_POLICY, topics.POLICIES)
        }
        self._sent: dict[topics.Topic, str] = {}
        self._battery = node.advertise(topics.BATTERY)
        self._publish_changes()
        node.every(
            _MODE_PERIOD, lambda: self._send_mode(encode_string(bridge.mode.value))
        )
        node.every(
            1 / bridge.parameters.publish.diagnostics_rate, self._publish_battery
        )

    def on_change(self, event: Event) -> None:
        self._publish_changes()
        if event.name == "mode":
            self._send_mode(encode_string(event.message))

    def _publish_changes(self) -> None:
        bridge = self._bridge
        names = [policy.name for policy in bridge.slots.policies]
        texts = {
            topics.FAULT: bridge.fault,
            topics.ACTIVE_POLICY: bridge.policy.name if bridge.policy else "",
            topics.POLICIES: "\n".join(names),
        }
        for topic, text in texts.items():
            if text != self._sent.get(topic):
                self._sent[topic] = text
                self._senders[topic](encode_string(text))

    def _publish_battery(self) -> None:
        health = self._bridge.guards.health
        is_reported = health.battery is not None or health.voltage is not None
        if not (is_reported and self._battery.get_subscription_count()):
            return
        unknown = ("current", "charge", "capacity", "design_capacity", "temperature")
        message = BatteryState(present=True, **dict.fromkeys(unknown, math.nan))
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.voltage = float(health.voltage or math.nan)
        message.percentage = (health.battery or math.nan) / 100
        self._battery.publish(message)
