"""The messages that legbridge reads and writes, as data.

They are the one source of codecs, ROS types and MCAP schemas. Field order and types
follow unitree_ros2 and ROS 2's common_interfaces. Types are named ``package/Name``.
"""

from __future__ import annotations

from typing import NamedTuple

PRIMITIVES = {
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}
"""The `struct` code of each."""

_LOW_HEAD = """
    uint8[2] head;
    uint8 level_flag frame_reserve;
    uint32[2] sn version;
    uint16 bandwidth"""
_HEADER = "std_msgs/Header header"
_SOURCE = {
    "unitree_go/LowState": f"""
        {_LOW_HEAD};
        IMUState imu_state;
        MotorState[20] motor_state;
        BmsState bms_state;
        int16[4] foot_force foot_force_est;
        uint32 tick;
        uint8[40] wireless_remote;
        uint8 bit_flag;
        float32 adc_reel;
        int8 temperature_ntc1 temperature_ntc2;
        float32 power_v power_a;
        uint16[4] fan_frequency;
        uint32 reserve crc""",
    "unitree_go/IMUState": """
        float32[4] quaternion;
        float32[3] gyroscope accelerometer rpy;
        int8 temperature""",
    "unitree_go/MotorState": """
        uint8 mode;
        float32 q dq ddq tau_est q_raw dq_raw ddq_raw;
        int8 temperature;
        uint32 lost;
        uint32[2] reserve""",
    "unitree_go/BmsState": """
        uint8 version_high version_low status soc;
        int32 current;
        uint16 cycle;
        int8[2] bq_ntc mcu_ntc;
        uint16[15] cell_vol""",
    "unitree_go/LowCmd": f"""
        {_LOW_HEAD};
        MotorCmd[20] motor_cmd;
        BmsCmd bms_cmd;
        uint8[40] wireless_remote;
        uint8[12] led;
        uint8[2] fan;
        uint8 gpio;
        uint32 reserve crc""",
    "unitree_go/MotorCmd": "uint8 mode; float32 q dq tau kp kd; uint32[3] reserve",
    "unitree_go/BmsCmd": "uint8 off; uint8[3] reserve",
    "unitree_go/SportModeState": """
        TimeSpec stamp;
        uint32 error_code;
        IMUState imu_state;
        uint8 mode;
        float32 progress;
        uint8 gait_type;
        float32 foot_raise_height;
        float32[3] position;
        float32 body_height;
        float32[3] velocity;
        float32 yaw_speed;
        float32[4] range_obstacle;
        int16[4] foot_force;
        float32[12] foot_position_body foot_speed_body""",
    "unitree_go/TimeSpec": "int32 sec; uint32 nanosec",
    "unitree_api/Request": "RequestHeader header; string parameter; uint8[] binary",
    "unitree_api/RequestHeader": """
        RequestIdentity identity;
        RequestLease lease;
        RequestPolicy policy""",
    "unitree_api/RequestIdentity": "int64 id api_id",
    "unitree_api/RequestLease": "int64 id",
    "unitree_api/RequestPolicy": "int32 priority; bool noreply",
    "unitree_api/Response": "ResponseHeader header; string data; int8[] binary",
    "unitree_api/ResponseHeader": "RequestIdentity identity; ResponseStatus status",
    "unitree_api/ResponseStatus": "int32 code",
    "builtin_interfaces/Time": "int32 sec; uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp; string frame_id",
    "std_msgs/Bool": "bool data",
    "std_msgs/String": "string data",
    "std_msgs/Float64": "float64 data",
    "std_msgs/MultiArrayDimension": "string label; uint32 size stride",
    "std_msgs/MultiArrayLayout": "MultiArrayDimension[] dim; uint32 data_offset",
    "std_msgs/Float32MultiArray": "MultiArrayLayout layout; float32[] data",
    "std_msgs/Float64MultiArray": "MultiArrayLayout layout; float64[] data",
    "grid_map_msgs/GridMapInfo": """
        float64 resolution length_x length_y;
        geometry_msgs/Pose pose""",
    "grid_map_msgs/GridMap": f"""
        {_HEADER};
        GridMapInfo info;
        string[] layers basic_layers;
        std_msgs/Float32MultiArray[] data;
        uint16 outer_start_index inner_start_index""",
    "unitree_go/HeightMap": """
        float64 stamp;
        string frame_id;
        float32 resolution;
        uint32 width height;
        float32[2] origin;
        float32[] data""",
    "geometry_msgs/Point": "float64 x y z",
    "geometry_msgs/Vector3": "float64 x y z",
    "geometry_msgs/Quaternion": "float64 x y z w",
    "geometry_msgs/Pose": "Point position; Quaternion orientation",
    "geometry_msgs/PoseStamped": f"{_HEADER}; Pose pose",
    "geometry_msgs/PoseWithCovariance": "Pose pose; float64[36] covariance",
    "geometry_msgs/PoseWithCovarianceStamped": f"{_HEADER}; PoseWithCovariance pose",
    "geometry_msgs/Twist": "Vector3 linear angular",
    "geometry_msgs/TwistStamped": f"{_HEADER}; Twist twist",
    "geometry_msgs/TwistWithCovariance": "Twist twist; float64[36] covariance",
    "geometry_msgs/Transform": "Vector3 translation; Quaternion rotation",
    "geometry_msgs/TransformStamped": f"""
        {_HEADER};
        string child_frame_id;
        Transform transform""",
    "tf2_msgs/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "nav_msgs/Odometry": f"""
        {_HEADER};
        string child_frame_id;
        geometry_msgs/PoseWithCovariance pose;
        geometry_msgs/TwistWithCovariance twist""",
    "sensor_msgs/JointState": f"""
        {_HEADER};
        string[] name;
        float64[] position velocity effort""",
    "sensor_msgs/Joy": f"{_HEADER}; float32[] axes; int32[] buttons",
    "sensor_msgs/Imu": f"""
        {_HEADER};
        geometry_msgs/Quaternion orientation;
        float64[9] orientation_covariance;
        geometry_msgs/Vector3 angular_velocity;
        float64[9] angular_velocity_covariance;
        geometry_msgs/Vector3 linear_acceleration;
        float64[9] linear_acceleration_covariance""",
}


class Member(NamedTuple):
    """One field of a message."""

    kind: str
    """A key of `PRIMITIVES`, ``string``, or a key of `DEFINITIONS`."""
    name: str
    length: int | None
    """None for a single value, 0 for a sequence, or the length of a fixed array."""


def _parse(package: str, source: str) -> tuple[Member, ...]:
    members = []
    for declaration in source.split(";"):
        written, *names = declaration.split()
        kind, bracket, length = written.rstrip("]").partition("[")
        if kind[0].isupper():
            kind = f"{package}/{kind}"
        members += [
            Member(kind, name, int(length or 0) if bracket else None) for name in names
        ]
    return tuple(members)


DEFINITIONS = {
    kind: _parse(kind.partition("/")[0], source) for kind, source in _SOURCE.items()
}


def ros_name(kind: str) -> str:
    """``package/Name`` as ROS 2 spells it, ``package/msg/Name``."""
    return kind.replace("/", "/msg/")


def dependencies(kind: str) -> list[str]:
    """Every type nested in `kind`, once each."""
    nested = [member.kind for member in DEFINITIONS[kind] if member.kind in DEFINITIONS]
    found = [one for inner in nested for one in (inner, *dependencies(inner))]
    return list(dict.fromkeys(found))


def msg_text(kind: str) -> str:
    """The content of the type's ``.msg`` file."""
    lines = []
    for inner, name, length in DEFINITIONS[kind]:
        brackets = "" if length is None else f"[{length or ''}]"
        lines.append(f"{inner}{brackets} {name}\n")
    return "".join(lines)


def schema_text(kind: str) -> str:
    """The type with all that it nests, in the ``ros2msg`` form of MCAP files."""
    return msg_text(kind) + "".join(
        f"{'=' * 80}\nMSG: {inner}\n{msg_text(inner)}" for inner in dependencies(kind)
    )
