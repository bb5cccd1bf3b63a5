"""The standard ROS messages, against rosbags' definitions and deserialiser."""

import numpy as np
import pytest
from bench import GO2
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from legbridge.drivers.wire import cdr, standard
from legbridge.drivers.wire.definitions import (
    DEFINITIONS,
    dependencies,
    ros_name,
    schema_text,
)
from legbridge.events import Level, Status
from legbridge.state import RobotState

STORE = get_typestore(Stores.ROS2_JAZZY)
frames = st.text("abc/_é", max_size=17)  # each length moves the padding
STATE = RobotState(
    0, *np.arange(36.0).reshape(3, 12), [0.1, 0.2, 0.3, 0.4], [1, 2, 3], [4, 5, 6]
)


def parts(value, axes="xyz"):
    return [getattr(value, axis) for axis in axes]


@pytest.mark.parametrize(
    "kind", [kind for kind in DEFINITIONS if ros_name(kind) in STORE.fielddefs]
)
def test_definitions_are_those_of_ros(kind):
    parsed = get_types_from_msg(schema_text(kind), ros_name(kind))
    assert set(parsed) == {ros_name(one) for one in (kind, *dependencies(kind))}
    assert parsed == {name: STORE.fielddefs[name] for name in parsed}


@given(frames, frames)
def test_odometry(frame, child):
    covariances = np.arange(72.0).reshape(2, 6, 6)
    encoder = standard.OdometryEncoder(frame, child)
    data = encoder.encode(
        12.25, STATE.q[:3], STATE.quaternion, STATE.accel, STATE.gyro, *covariances
    )
    message = STORE.deserialize_cdr(data, "nav_msgs/msg/Odometry")
    assert (message.header.frame_id, message.child_frame_id) == (frame, child)
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (12, 250_000_000)
    assert parts(message.pose.pose.position) == [0, 1, 2]
    assert parts(message.pose.pose.orientation, "wxyz") == [0.1, 0.2, 0.3, 0.4]
    assert parts(message.twist.twist.linear) + parts(message.twist.twist.angular) == [
        4,
        5,
        6,
        1,
        2,
        3,
    ]
    assert [*message.pose.covariance, *message.twist.covariance] == list(range(72))
    assert np.hstack(standard.decode_odometry(data)[:-1]).tolist() == [
        12.25,
        0,
        1,
        2,
        0.1,
        0.2,
        0.3,
        0.4,
        4,
        5,
        6,
        1,
        2,
        3,
    ]
    assert (
        cdr.encode("nav_msgs/Odometry", cdr.decode("nav_msgs/Odometry", data)) == data
    )


@given(frames, frames)
def test_transform(frame, child):
    data = standard.TransformEncoder(frame, child).encode(
        0.9999999999, STATE.gyro, STATE.quaternion
    )
    (message,) = STORE.deserialize_cdr(data, "tf2_msgs/msg/TFMessage").transforms
    assert (message.header.frame_id, message.child_frame_id) == (frame, child)
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (1, 0)
    assert parts(message.transform.translation) == [1, 2, 3]
    assert parts(message.transform.rotation, "wxyz") == [0.1, 0.2, 0.3, 0.4]


@given(frames)
def test_imu(frame):
    data = standard.ImuEncoder(frame, gyro_variance=(7, 8, 9)).encode(3, STATE)
    message = STORE.deserialize_cdr(data, "sensor_msgs/msg/Imu")
    assert (message.header.frame_id, message.header.stamp.sec) == (frame, 3)
    assert parts(message.orientation, "wxyz") == [0.1, 0.2, 0.3, 0.4]
    assert parts(message.angular_velocity) + parts(message.linear_acceleration) == [
        1,
        2,
        3,
        4,
        5,
        6,
    ]
    assert list(message.angular_velocity_covariance) == [7, 0, 0, 0, 8, 0, 0, 0, 9]


def test_joint_state():
    message = STORE.deserialize_cdr(
        standard.JointStateEncoder(GO2.joint_names).encode(3, STATE),
        "sensor_msgs/msg/JointState",
    )
    assert message.name == list(GO2.joint_names)
    assert [*message.position, *message.velocity, *message.effort] == list(range(36))


def test_an_empty_sequence_has_no_padding():
    values = {"name": ["abcd"], "velocity": [1.0]}
    message = STORE.deserialize_cdr(
        cdr.encode("sensor_msgs/JointState", values), "sensor_msgs/msg/JointState"
    )
    assert (message.name, list(message.position), list(message.velocity)) == (
        ["abcd"],
        [],
        [1.0],
    )


@given(frames)
def test_string(text):
    assert (
        STORE.deserialize_cdr(standard.encode_string(text), "std_msgs/msg/String").data
        == text
    )
    assert standard.decode_string(standard.encode_string(text)) == text


def test_twist():
    message = STORE.deserialize_cdr(
        standard.encode_twist((1, 2, 3)), "geometry_msgs/msg/Twist"
    )
    assert parts(message.linear) + parts(message.angular) == [1, 2, 0, 0, 0, 3]


@given(
    frames,
    st.lists(
        st.builds(
            Status,
            frames,
            st.sampled_from(Level),
            frames,
            st.dictionaries(frames, frames),
        )
    ),
)
def test_diagnostics(source, statuses):
    data = standard.encode_diagnostics(12.5, source, statuses)
    message = STORE.deserialize_cdr(data, "diagnostic_msgs/msg/DiagnosticArray")
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (12, 500_000_000)
    assert [
        (
            one.name,
            one.level,
            one.message,
            {pair.key: pair.value for pair in one.values},
            one.hardware_id,
        )
        for one in message.status
    ] == [(f"{source}: {name}", *rest, source) for name, *rest in statuses]
