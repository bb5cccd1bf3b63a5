"""The standard ROS messages of our nodes, far cheaper than rclpy's typed ones.

Times are in seconds, and quaternions are given as w, x, y, z.
"""

from __future__ import annotations

import struct
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.cdr import CdrLayout
from legbridge.events import Status
from legbridge.state import RobotState

_TIME = struct.Struct("<iI")
_COUNT = struct.Struct("<I")
_TWIST = struct.Struct("<2d24xd")  # linear x and y, and angular z


def _paths(prefix: str, axes: str = "xyz") -> list[str]:
    return [f"{prefix}.{axis}" for axis in axes]


def _diagonal(variances: Sequence[float]) -> np.ndarray:
    return np.diag(variances).ravel()


def _counted(text: str) -> bytes:
    encoded = text.encode(errors="replace")
    return _COUNT.pack(len(encoded) + 1) + encoded + b"\0"


def write_stamp(buffer: bytearray, offset: int, time: float) -> None:
    """Put `time` at `offset` as seconds and nanoseconds."""
    _TIME.pack_into(buffer, offset, *divmod(round(time * 1e9), 10**9))


def read_stamp(data: bytes, offset: int) -> float:
    seconds, nanoseconds = _TIME.unpack_from(data, offset)
    return seconds + nanoseconds * 1e-9


class _Stamped:
    """Messages that differ only in their stamp and in the float64s at `paths`."""

    def __init__(
        self,
        kind: str,
        template: Mapping[str, Any],
        paths: Sequence[str],
        header: str = "header",
    ) -> None:
        layout = CdrLayout(kind, template)
        self._template = layout.template
        self._numbers = layout.field(*paths)
        (self._stamp,) = layout.offsets[f"{header}.stamp.sec"]

    def _fill(self, time: float, *parts: Any) -> bytes:
        buffer = bytearray(self._template)
        write_stamp(buffer, self._stamp, time)
        self._numbers.write(buffer, np.concatenate(parts))
        return bytes(buffer)


class OdometryEncoder(_Stamped):
    """nav_msgs/Odometry: the pose of `child_frame` in `frame`, and its own twist."""

    def __init__(self, frame: str, child_frame: str) -> None:
        paths = [
            *_paths("pose.pose.position"),
            *_paths("pose.pose.orientation", "wxyz"),
            *_paths("twist.twist.linear"),
            *_paths("twist.twist.angular"),
            "pose.covariance",
            "twist.covariance",
        ]
        super().__init__(
            "nav_msgs/Odometry",
            {"header": {"frame_id": frame}, "child_frame_id": child_frame},
            paths,
        )

    def encode(
        self,
        time: float,
        position: np.ndarray,
        quaternion: np.ndarray,
        velocity: np.ndarray,
        angular_velocity: np.ndarray,
        pose_covariance: np.ndarray,
        twist_covariance: np.ndarray,
    ) -> bytes:
        """Covariances have shape (6, 6): x, y, z, then rotation about each."""
        covariances = (pose_covariance.ravel(), twist_covariance.ravel())
        return self._fill(
            time, position, quaternion, velocity, angular_velocity, *covariances
        )


class TransformEncoder(_Stamped):
    """tf2_msgs/TFMessage with one transform: the pose of `child_frame` in `frame`."""

    def __init__(self, frame: str, child_frame: str) -> None:
        transform = {"header": {"frame_id": frame}, "child_frame_id": child_frame}
        template = {"transforms": [transform]}
        paths = [
            *_paths("transforms.transform.translation"),
            *_paths("transforms.transform.rotation", "wxyz"),
        ]
        super().__init__("tf2_msgs/TFMessage", template, paths, "transforms.header")

    def encode(
        self, time: float, position: np.ndarray, quaternion: np.ndarray
    ) -> bytes:
        return self._fill(time, position, quaternion)


class JointStateEncoder(_Stamped):
    """sensor_msgs/JointState for the twelve joints, in motor order."""

    def __init__(self, names: Sequence[str], has_effort: bool = True) -> None:
        paths = ["position", "velocity"]
        if has_effort:
            paths.append("effort")
        self._has_effort = has_effort
        super().__init__(
            "sensor_msgs/JointState",
            {"name": names, **dict.fromkeys(paths, [0.0] * 12)},
            paths,
        )

    def encode(self, time: float, state: RobotState) -> bytes:
        efforts = [state.tau] if self._has_effort else []
        return self._fill(time, state.q, state.dq, *efforts)


class ImuEncoder(_Stamped):
    """sensor_msgs/Imu. The variances are per axis; zero means unknown."""

    def __init__(
        self,
        frame: str,
        orientation_variance: Sequence[float] = (0, 0, 0),
        gyro_variance: Sequence[float] = (0, 0, 0),
        accel_variance: Sequence[float] = (0, 0, 0),
    ) -> None:
        template = {
            "header": {"frame_id": frame},
            "orientation_covariance": _diagonal(orientation_variance),
            "angular_velocity_covariance": _diagonal(gyro_variance),
            "linear_acceleration_covariance": _diagonal(accel_variance),
        }
        paths = [
            *_paths("orientation", "wxyz"),
            *_paths("angular_velocity"),
            *_paths("linear_acceleration"),
        ]
        super().__init__("sensor_msgs/Imu", template, paths)

    def encode(self, time: float, state: RobotState) -> bytes:
        return self._fill(time, state.quaternion, state.gyro, state.accel)


def encode_string(text: str) -> bytes:
    """std_msgs/String."""
    return cdr.HEADER + _counted(text)


def decode_string(data: bytes) -> str:
    size = int.from_bytes(data[4:8], "little")
    if data[:4] == cdr.HEADER and 0 < size <= len(data) - 8:
        return data[8 : 8 + size].rstrip(b"\0").decode(errors="replace")
    return cdr.decode("std_msgs/String", data)["data"]


def encode_twist(command: Sequence[float]) -> bytes:
    """geometry_msgs/Twist from vx, vy and yaw rate."""
    return cdr.HEADER + _TWIST.pack(*command)


def decode_joy(data: bytes) -> tuple[list[float], list[int], str]:
    """sensor_msgs/Joy as its axes, its buttons and the frame that names the gamepad."""
    joy = cdr.decode("sensor_msgs/Joy", data)
    return joy["axes"], joy["buttons"], joy["header"]["frame_id"]


def encode_diagnostics(time: float, source: str, statuses: Sequence[Status]) -> bytes:
    """diagnostic_msgs/DiagnosticArray. Each status is named ``source: name``."""

    def add(*parts: bytes) -> None:
        for part in parts:  # each begins with a count, which is aligned
            buffer.extend(bytes(-len(buffer) % 4) + part)

    buffer = bytearray(cdr.HEADER + bytes(_TIME.size))
    write_stamp(buffer, len(cdr.HEADER), time)
    add(_counted(""), _COUNT.pack(len(statuses)))
    for name, level, message, values in statuses:
        buffer.append(level)
        add(
            *map(_counted, (f"{source}: {name}", message, source)),
            _COUNT.pack(len(values)),
        )
        add(*(_counted(text) for pair in values.items() for text in pair))
    return bytes(buffer)


class DecodedOdometry(NamedTuple):
    """A nav_msgs/Odometry less its covariances. Velocities are in the child frame."""

    time: float
    position: np.ndarray
    quaternion: np.ndarray
    velocity: np.ndarray
    angular_velocity: np.ndarray
    frame: str = ""


def decode_odometry(data: bytes) -> DecodedOdometry:
    message = cdr.decode("nav_msgs/Odometry", data)
    header = message["header"]
    pose = message["pose"]["pose"]
    twist = message["twist"]["twist"]
    return DecodedOdometry(
        time=header["stamp"]["sec"] + header["stamp"]["nanosec"] * 1e-9,
        position=_vector(pose["position"]),
        quaternion=_vector(pose["orientation"], "wxyz"),
        velocity=_vector(twist["linear"]),
        angular_velocity=_vector(twist["angular"]),
        frame=header["frame_id"],
    )


def _vector(fields: Mapping[str, float], axes: str = "xyz") -> np.ndarray:
    return np.array([fields[axis] for axis in axes])
