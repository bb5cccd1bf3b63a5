"""unitree_go/LowCmd: targets and gains for the motors."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from legbridge.drivers.unitree.crc import Checksum
from legbridge.drivers.wire.cdr import CdrLayout
from legbridge.state import MotorCommand

# As the built-in controller sends it: twenty slots on, and zeros in the spare eight.
LAYOUT = CdrLayout(
    "unitree_go/LowCmd",
    {"head": b"\xfe\xef", "level_flag": 0xFF, "motor_cmd": [{"mode": 1}] * 20},
)
CHECKSUM = Checksum(LAYOUT)
TARGETS = LAYOUT.field(
    "motor_cmd.q",
    "motor_cmd.dq",
    "motor_cmd.tau",
    "motor_cmd.kp",
    "motor_cmd.kd",
    each=12,
)
MODES = LAYOUT.field("motor_cmd.mode", each=12)


class LowCmd(NamedTuple):
    """Anyone's command, as sent. Arrays have shape (12,).

    An enabled motor gives tau + kp (q - measured q) + kd (dq - measured dq). Unitree's
    examples mark "no target" with q = 2.146e9 or dq = 16000, beside a zero gain.
    """

    q: np.ndarray
    dq: np.ndarray
    tau: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    mode: np.ndarray
    """0 stops a drive. 1 enables it on a Go2, and 10 on a B2."""
    crc_ok: bool


def decode_lowcmd(data: bytes) -> LowCmd:
    """Bytes of another shape raise `MalformedMessage`."""
    data = LAYOUT.conform(data)
    x = TARGETS.read(data).astype(float)
    return LowCmd(
        x[:12],
        x[12:24],
        x[24:36],
        x[36:48],
        x[48:],
        MODES.read(data),
        CHECKSUM.matches(data),
    )


@lru_cache(maxsize=None)
def _template(motor_mode: int) -> bytes:
    buffer = bytearray(LAYOUT.template)
    LAYOUT.field("motor_cmd.mode").write(buffer, np.full(20, motor_mode))
    return bytes(buffer)


def encode_lowcmd(command: MotorCommand, motor_mode: int = 1) -> bytes:
    """`command` with a valid CRC."""
    buffer = bytearray(_template(motor_mode))
    fields = (command.q, command.dq, command.tau, command.kp, command.kd)
    TARGETS.write(buffer, np.concatenate(fields))
    return CHECKSUM.sealed(buffer)
