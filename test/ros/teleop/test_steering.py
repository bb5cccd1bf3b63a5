"""Moves, on a body that is late and inexact, and ignores a small command."""

import math

import numpy as np
import pytest

from legbridge.ros.teleop.pilot import DriveFailure, Pose
from legbridge.ros.teleop.script import parse
from legbridge.ros.teleop.script_pilot import Move

DT = 0.02


class Body:
    def __init__(self, start, gain, drift):
        self.pose = np.array(start, float)
        self.commands = []
        self._gain = gain
        self._drift = drift
        self._velocity = np.zeros(3)

    @property
    def now(self):
        return DT * len(self.commands)

    @property
    def odometry(self):
        return Pose(*self.pose[:2], math.remainder(self.pose[2], math.tau))

    def step(self, command):
        self.commands.append(command)
        wanted = np.zeros(3)
        if np.linalg.norm(command) > 0.15:
            wanted = self._gain * np.array(command) + self._drift
        self._velocity += DT / 0.15 * (wanted - self._velocity)
        vx, vy, wz = self._velocity
        cos = math.cos(self.pose[2])
        sin = math.sin(self.pose[2])
        self.pose += DT * np.array([cos * vx - sin * vy, sin * vx + cos * vy, wz])


def follow(script, start, gain=0.85, drift=(0.0, 0.03, 0.05)):
    """The final pose, with its heading not wrapped, and the commands given."""
    body = Body(start, gain, drift)
    plan = Pose(*start)
    for step in parse(script):
        move = Move(step, plan, body.now)
        while command := move.velocity(body.now, body.odometry):
            body.step(command)
        for _ in range(30):
            body.step((0, 0, 0))
        plan = move.goal
    return body.pose, np.array(body.commands)


@pytest.mark.parametrize(
    ("script", "goal"),
    [
        ("forward 2", (1, 4, 90)),
        ("forward -1 at 1", (1, 1, 90)),
        ("left 0.5; back 1; right 1.5", (2, 1, 90)),
        ("turn 450 at 90", (1, 2, 540)),
        ("turn -200; turn 20; forward 1", (1, 1, -90)),
        ("forward 1; turn 90;" * 8, (1, 2, 810)),
        ("forward 0; turn 0", (1, 2, 90)),
    ],
)
def test_moves_end_on_the_plan(script, goal):
    pose, _ = follow(script, (1, 2, math.pi / 2))
    assert pose[:2] == pytest.approx(goal[:2], abs=0.04)
    assert math.degrees(pose[2]) == pytest.approx(goal[2], abs=2.5)


def test_the_speed_asked_for_is_reached_and_not_exceeded():
    _, commands = follow("forward 3 at 0.7; turn 180 at 60", (0, 0, 0), drift=(0, 0, 0))
    assert commands.max(axis=0)[[0, 2]] == pytest.approx([0.7, math.radians(60)])


def test_a_blocked_robot_is_given_up_on():
    with pytest.raises(DriveFailure, match="no progress in 4 s"):
        follow("forward 1", (0, 0, 0), gain=0, drift=(0, 0, 0))


@pytest.mark.parametrize("drift", [(0, 0.6, 0), (0, 0, 1.5)])
def test_a_robot_that_something_else_moves_is_given_up_on(drift):
    with pytest.raises(DriveFailure, match="off course"):
        follow("forward 5", (0, 0, 0), drift=drift)
