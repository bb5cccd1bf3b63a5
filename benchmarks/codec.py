"""CPU time per message of the wire codec. Run: python benchmarks/codec.py"""

from __future__ import annotations

import time
import timeit

import numpy as np

from legbridge.drivers.unitree.lowcmd import decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.lowstate import LowState, encode_lowstate
from legbridge.drivers.wire.standard import OdometryEncoder
from legbridge.robot import Robot
from legbridge.state import MotorCommand, RobotState

CALLS = 2000


def main() -> None:
    twelve = Robot.load().standing_pose
    three = np.ones(3)
    covariance = np.eye(6)
    state = RobotState(0.0, twelve, twelve, twelve, np.full(4, 0.5), three, three)
    command = MotorCommand(twelve, twelve, twelve)
    odometry = OdometryEncoder("odom", "base_link")
    lowstate = encode_lowstate(state, 0)
    lowcmd = encode_lowcmd(command)

    def receive() -> tuple:
        message = LowState(lowstate)
        return message.crc_ok, message.tick, message.remote, message.state(0.0)

    jobs = {
        "decode LowState, with CRC": receive,
        "encode LowState, with CRC": lambda: encode_lowstate(state, 0),
        "decode LowCmd, with CRC": lambda: decode_lowcmd(lowcmd),
        "encode LowCmd, with CRC": lambda: encode_lowcmd(command),
        "encode Odometry": lambda: odometry.encode(
            0.0, three, state.quaternion, three, three, covariance, covariance
        ),
    }
    for name, job in jobs.items():
        seconds = np.median(
            timeit.repeat(job, timer=time.process_time, number=CALLS, repeat=7)
        )
        print(f"{name:28}{seconds / CALLS * 1e6:6.1f} us")


if __name__ == "__main__":
    main()
