"""unitree_go/LowState: joints, IMU, health and remote, 500 times a second."""

from __future__ import annotations

import math
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from legbridge.drivers.unitree.crc import Checksum
from legbridge.drivers.wire.cdr import CdrLayout, Field
from legbridge.rotations import gravity_direction, heading
from legbridge.state import RobotState

LAYOUT = CdrLayout(
    "unitree_go/LowState",
    {
        "head": b"\xfe\xef",
        "imu_state": {"temperature": 79},
        "bms_state": {"status": 8},
    },  # 8: discharging
)
CHECKSUM = Checksum(LAYOUT)
_SENSOR_PATHS = (
    *("motor_state.q", "motor_state.dq", "motor_state.tau_est"),
    *("imu_state.quaternion", "imu_state.gyroscope", "imu_state.accelerometer"),
)
SENSORS = LAYOUT.field(*_SENSOR_PATHS, each=12)
"""The arrays of a `RobotState`, end to end."""
TICK = LAYOUT.field("tick")
_SENSORS_AND_ANGLES = LAYOUT.field(*_SENSOR_PATHS, "imu_state.rpy", each=12)
_TICK = struct.Struct("<I")
_TICK_OFFSET = LAYOUT.offsets["tick"][0]
_REMOTE = slice(
    LAYOUT.offsets["wireless_remote"][0], LAYOUT.offsets["wireless_remote"][-1] + 1
)

BUTTONS = (
    "R1", "L1", "Start", "Select", "R2", "L2", "F1", "F2",
    "A", "B", "X", "Y", "Up", "Right", "Down", "Left",
)  # fmt: skip
"""In the order of their bits."""
_PACKET = struct.Struct("<2sH3f4xf16x")  # header, buttons, lx, rx, ry, ly
_HEADER = b"\x55\x51"  # as seen on a G1; unconfirmed for the Go2, so never demanded


class Report(NamedTuple):
    """The slow part of a LowState. The defaults are a healthy robot's."""

    motor_mode: tuple[int, ...] = (1,) * 12
    """1 while the drive is enabled."""
    motor_temperature: tuple[int, ...] = (35,) * 12
    """Degrees Celsius, from -128 to 127."""
    motor_lost: tuple[int, ...] = (0,) * 12
    """Packets lost since power-on. Healthy motors show a few."""
    motor_faults: tuple[int, ...] = (0,) * 12
    """Fault bits, from ``reserve[0]``."""
    foot_force: tuple[int, ...] = (0,) * 4
    """Raw counts, which no single threshold fits."""
    battery: int = 80
    """State of charge, percent."""
    voltage: float = 30.5
    flags: int = 36
    """``bit_flag``. 36 is: not charging, and no remote."""


_HEALTH = (
    LAYOUT.field("motor_state.mode", each=12),
    LAYOUT.field("motor_state.temperature", each=12),
    LAYOUT.field("motor_state.lost", each=12),
    Field("I", LAYOUT.offsets["motor_state.reserve"][:24:2]),
    LAYOUT.field("foot_force"),
    LAYOUT.field("bms_state.soc"),
    LAYOUT.field("power_v"),
    LAYOUT.field("bit_flag"),
)
_HEALTHY = Report()


class LowState:
    """Each part is decoded on demand. Other bytes raise `MalformedMessage`."""

    __slots__ = ("_data",)

    def __init__(self, data: bytes) -> None:
        self._data = LAYOUT.conform(data)

    @property
    def crc_ok(self) -> bool:
        return CHECKSUM.matches(self._data)

    @property
    def tick(self) -> int:
        """The robot's clock, ms. It can repeat, and wraps at 2**32."""
        return _TICK.unpack_from(self._data, _TICK_OFFSET)[0]

    @property
    def remote(self) -> Remote | None:
        return decode_remote(bytes(self._data[_REMOTE]))

    @property
    def report(self) -> Report:
        parts = [field.read(self._data).tolist() for field in _HEALTH]
        return Report._make(tuple(part) if len(part) > 1 else part[0] for part in parts)

    def state(self, time: float) -> RobotState:
        """The joints and the IMU. The message has no stamp, so `time` is given."""
        x = SENSORS.read(self._data).astype(float)
        return RobotState.unchecked(
            time=time,
            q=x[:12],
            dq=x[12:24],
            tau=x[24:36],
            quaternion=x[36:40],
            gyro=x[40:43],
            accel=x[43:],
        )


def encode_lowstate(
    state: RobotState,
    tick: int,
    report: Report = _HEALTHY,
    remote: Remote | None = None,
) -> bytes:
    """What the robot would send, with a valid CRC. `tick` is wrapped."""
    buffer = bytearray(_background(report, remote))
    x, y, z = gravity_direction(state.quaternion).tolist()
    angles = (
        math.atan2(-y, -z),
        math.atan2(x, math.hypot(y, z)),
        heading(state.quaternion),
    )
    sensors = (
        state.q,
        state.dq,
        np.zeros(12) if state.tau is None else state.tau,
        state.quaternion,
        state.gyro,
        state.accel,
        angles,
    )
    _SENSORS_AND_ANGLES.write(buffer, np.concatenate(sensors))
    _TICK.pack_into(buffer, _TICK_OFFSET, tick % 2**32)
    return CHECKSUM.sealed(buffer)


@lru_cache(maxsize=4)
def _background(report: Report, remote: Remote | None) -> bytes:
    buffer = bytearray(LAYOUT.template)
    for field, values in zip(_HEALTH, report):
        field.write(buffer, values)
    buffer[_REMOTE] = encode_remote(remote)
    return bytes(buffer)


class Remote(NamedTuple):
    """Sticks run from -1 to 1, with right and up positive. They are not checked."""

    buttons: frozenset[str] = frozenset()
    lx: float = 0.0
    ly: float = 0.0
    rx: float = 0.0
    ry: float = 0.0


@lru_cache(maxsize=1)  # the remote reports far less often than the robot
def decode_remote(packet: bytes) -> Remote | None:
    """None when no remote is connected, which the robot shows as forty zeros."""
    if not any(packet):
        return None
    _, bits, lx, rx, ry, ly = _PACKET.unpack(packet)
    buttons = frozenset(name for bit, name in enumerate(BUTTONS) if bits >> bit & 1)
    return Remote(buttons, lx, ly, rx, ry)


def encode_remote(remote: Remote | None) -> bytes:
    if remote is None:
        return bytes(_PACKET.size)
    bits = sum(1 << BUTTONS.index(name) for name in remote.buttons)
    return _PACKET.pack(_HEADER, bits, remote.lx, remote.rx, remote.ry, remote.ly)
