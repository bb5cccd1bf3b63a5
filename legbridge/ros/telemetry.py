"""What the bridge tells the rest of ROS about the robot and its policy."""

from __future__ import annotations

import math
import time
from typing import Any, Callable

import numpy as np

from legbridge.control.bridge import Bridge
from legbridge.estimation.odometry import GYRO_STD, TILT_STD
from legbridge.logs import live
from legbridge.logs.journal import Journal
from legbridge.robot.urdf_writer import robot_description
from legbridge.ros import topics
from legbridge.ros.node import Node
from legbridge.rotations import gravity_direction, heading, quaternion_product
from legbridge.state import PolicyStep, RobotState
from legbridge.wire import cdr
from legbridge.wire.standard import (
    ImuEncoder,
    JointStateEncoder,
    OdometryEncoder,
    TransformEncoder,
    encode_string,
)

_ACCEL_STD = 0.3  # m/s^2; mostly bias, as on real Go2s
_HEADING_STD = 1.0  # rad; the IMU's heading has no reference
_LOOK_PERIOD = 0.2  # s between looks at who listens
_UNTURNED = np.array([1.0, 0.0, 0.0, 0.0])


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
        optional = [topics.CONTACTS, topics.JOINT_STATES, topics.IMU, *live.ENCODERS]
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
        for topic in self._heard.intersection(live.ENCODERS):
            self._publishers[topic].publish(live.ENCODERS[topic](step))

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
    half = heading(quaternion) / 2
    level = np.array([math.cos(half), 0, 0, math.sin(half)])
    turn = quaternion_product(quaternion * [1, -1, -1, -1], level)
    return height * gravity_direction(quaternion), turn
