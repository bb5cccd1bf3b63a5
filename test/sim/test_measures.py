import dataclasses

import numpy as np
import pytest

from legbridge import Robot
from legbridge.sim.scoring.measures import measure
from legbridge.sim.scoring.trace import Trace

ROBOT = Robot.load("a1")


@pytest.fixture
def trace():
    """A second at rest and a second at 1 m/s, with figures that are easy to reckon."""
    time = np.arange(100) / 50
    velocity = np.repeat([[0.03, 0.04, -0.1], [0.7, 0, 0.1]], 50, axis=0)
    q = np.tile(ROBOT.standing_pose, (100, 1))
    q[60:70, 5] = ROBOT.q_min[5]
    torque = np.zeros((100, 12))
    torque[25:50, 7] = -ROBOT.torque_limit[7] / 2
    is_loaded = (np.arange(100)[:, None] // 10 + [0, 1, 1, 0]) % 2 == 0
    feet = np.tile(
        [[0.2, -0.15, 0], [0.2, 0.15, 0], [0, -0.1, 0], [0, 0.1, 0]], (100, 1, 1)
    )
    feet[..., 2] = ~is_loaded * [0.06, 0.05, 0.04, 0.07]
    return Trace(
        robot=ROBOT,
        time=time,
        segment=np.repeat([0, 1], 50),
        is_scored=np.ones(100, bool),
        command=np.repeat([[0.0, 0, 0], [1, 0, 0]], 50, axis=0),
        velocity=velocity,
        estimate=velocity[:, :2] + [0.06, 0.08],
        position=np.zeros((100, 3)),
        quaternion=np.tile([np.cos(0.05), 0, -np.sin(0.05), 0], (100, 1)),
        q=q,
        target=np.tile([[0.05], [-0.05]], (50, 12)),
        kp=np.full((100, 12), 10.0),
        feet=feet,
        is_loaded=is_loaded,
        slip=np.where(is_loaded, [0.1, 0.2, 0.2, 0.3], 2),
        legs_touch=np.arange(100) >= 97,
        step_time=time,
        torque=torque,
        dq=np.full((100, 12), 8.0),
    )


def test_the_measures_of_a_made_up_trace_are_as_reckoned(trace):
    expected = {
        "tracking_error": np.sqrt((0.05**2 + 0.3**2) / 2),
        "yaw_error": 0.1,
        "response_error": 0.3,
        "drift": 0.05,
        "yaw_drift": 0.1,
        "estimator_error": 0.1,
        "peak_torque": 0.5,
        "sustained_torque": 0.25,
        "joint_limit_use": 0.1,
        "chatter": 2,
        "foot_slip": 0.2,
        "power": ROBOT.torque_limit[7],
        "leg_contact": 0.03,
        "foot_lift": 0.04,
        "track_width": 0.2,
        "trunk_pitch": 0.1,
    }
    values = {name: one.value for name, one in measure(trace).items()}
    assert values == pytest.approx(expected)
    assert trace.progress() == pytest.approx(0.7)


def test_each_measure_points_at_the_joint_and_the_moment_behind_it(trace):
    trace.target[80, 9] += 1
    found = measure(trace)
    for name in ("peak_torque", "sustained_torque", "power"):
        assert found[name].joint == 7
        assert 0.5 <= found[name].time < 1
    assert found["joint_limit_use"][1:] == (1.2, 5)
    assert found["chatter"][1:] == (1.6, 9)
    assert found["foot_slip"].joint == 11
    assert found["tracking_error"].time >= 1
    assert found["response_error"].time >= 1
    assert found["drift"].time < 1


@pytest.mark.parametrize("command", [0.0, 1.0])
def test_every_measure_is_a_number_with_no_foot_down_and_one_command(trace, command):
    odd = dataclasses.replace(
        trace, is_loaded=np.zeros((100, 4), bool), command=np.full((100, 3), command)
    )
    assert np.isfinite([one.value for one in measure(odd).values()]).all()
