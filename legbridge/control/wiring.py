"""Verify what a user has wired up: the order of the joints, and the IMU's mounting."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from legbridge.robot import Robot
from legbridge.rotations import gravity_direction
from legbridge.state import RobotState, reported_torque

# One for each joint, Hz. Each fits whole into the probe's duration, none is a third of
# another, and all are so high that a joint moves by a few thousandths of a radian.
_FREQUENCIES = 12.0 + 2.0 * np.arange(12)
_LEAD_IN = 0.06  # s, for the link's delay
# The duration, s, and the ratio of two joints' mutual answers to their own that shows
# a swap. Two legs on the ground give about 1, and noise adds more to a short probe.
_SHORT_PROBE = (0.5, 2.0)
_LONG_PROBE = (2.0, 1.4)
_LOWEST_RATE = 80.0  # Hz; twice the highest frequency, with a margin
_PROBE_TORQUE = 0.1  # share of each motor's peak
_LEAST_ANSWER = 0.03  # share of that torque, by motion alone; noise gives under 0.01
_OWN_SHARE = 0.2  # of the largest answer, which a joint must give to its own frequency

NOD = 0.06
"""How far the trunk pitches each way in order to show the IMU's axes, rad."""
_LEAST_NOD = 0.025  # rad; friction and the motors' lag take half of the nod
_LARGEST_MISALIGNMENT = math.radians(40)


class Nudge(NamedTuple):
    """Each motor adds kd (speed - measured speed) to whatever it is holding."""

    speeds: np.ndarray
    """rad/s, shape (12,)."""
    kd: np.ndarray


class JointProbe:
    """Shakes each joint slightly at a frequency of its own, and sees which answers.

    The shaking goes through kd, so it also shows that damping reaches the motors.
    """

    def __init__(
        self, robot: Robot, kd: float, state: RobotState, sends_torques: bool
    ) -> None:
        self._robot = robot
        self._kd = np.full(12, kd)
        self._torques = _PROBE_TORQUE * robot.torque_limit
        self._start = state.time
        # Motion alone is a noisy answer, but joints that get only a torque would drift.
        is_short = reported_torque(state) is not None or sends_torques
        self._duration, self._swapped = _SHORT_PROBE if is_short else _LONG_PROBE
        self._times: list[float] = []
        self._answers: list[np.ndarray] = []
        self.is_finished = False

    def update(self, state: RobotState) -> Nudge:
        time = state.time - self._start
        waves = np.sin(2 * math.pi * _FREQUENCIES * time)
        self.is_finished = time >= _LEAD_IN + self._duration
        if time >= _LEAD_IN:
            # A joint answers with its motion, and with its torque if it reports that.
            torque = 0.0 if state.tau is None else state.tau
            self._times.append(time)
            self._answers.append(self._kd * state.dq + torque)
        return Nudge(self._torques / self._kd * waves, self._kd)

    def problem(self) -> str:
        """What is wrong with the wiring, once the probe is finished."""
        if len(self._times) < _LOWEST_RATE * self._duration:
            return "too few states arrive to verify the joints; check the link"
        answers = self._amplitudes()
        own = np.diag(answers)
        names = self._robot.joint_names
        if answers.max() < _LEAST_ANSWER:
            return (
                "no joint answers a gentle command; check that the motors are on, and "
                "that the controllers for kd, velocity and effort are active"
            )
        # A single joint may be silent, as when it rests against its end stop.
        # Joints move each other, but a mechanism's own answers outweigh the mutual.
        is_swapped = answers * answers.T > self._swapped * np.outer(own, own)
        is_wrong = is_swapped.any(0) | (own < _OWN_SHARE * answers.max(0))
        for joint in np.flatnonzero(is_wrong & (answers.max(0) >= _LEAST_ANSWER)):
            others = np.where(np.arange(12) == joint, 0.0, answers[:, joint])
            return (
                f"the command for {names[joint]} moves {names[others.argmax()]}; set "
                "joint_state.command_joints to the order of the controllers' joints"
            )
        return ""

    def _amplitudes(self) -> np.ndarray:
        """[answering joint, commanded joint], as shares of the commanded torque."""
        times = np.array(self._times)
        phases = 2 * math.pi * np.outer(times, _FREQUENCIES)
        drift = np.vander(times, 3)
        terms = np.hstack([np.sin(phases), np.cos(phases), drift])
        fit = np.linalg.lstsq(terms, np.array(self._answers), rcond=None)[0]
        return np.hypot(fit[:12], fit[12:24]).T / self._torques


def imu_misalignment(robot: Robot, before: RobotState, after: RobotState) -> str | None:
    """What is wrong with the IMU's axes, given two states with the feet planted.

    The trunk's turn between them shows both in the legs and in the IMU. The result is
    None if the trunk has not turned, as in a harness.
    """
    by_legs = _down_by_legs(robot, after) - _down_by_legs(robot, before)
    by_imu = gravity_direction(after.quaternion) - gravity_direction(before.quaternion)
    legs, imu = complex(*by_legs[:2]), complex(*by_imu[:2])
    if min(abs(legs), abs(imu)) < _LEAST_NOD:
        return None
    angle = np.angle(legs / imu)
    if abs(angle) < _LARGEST_MISALIGNMENT:
        return ""
    return (
        f"the IMU is turned by about {round(math.degrees(angle), -1):.0f} degrees "
        "around the vertical; give its mounting as imu.quaternion in the robot's file"
    )


def _down_by_legs(robot: Robot, state: RobotState) -> np.ndarray:
    """The downward normal of the feet's plane, in the base frame."""
    front_right, front_left, rear_right, rear_left = robot.kinematics.feet(state.q)
    normal = np.cross(front_left - rear_right, front_right - rear_left)
    return normal / np.linalg.norm(normal)
