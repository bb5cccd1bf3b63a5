import math

import numpy as np
import pytest

from legbridge import RobotState
from legbridge.estimation.intervals import Intervals

PERIOD = 0.005
TRUE_TIMES = PERIOD * np.arange(600)


def measured(true_times, stamps):
    clock = Intervals()
    intervals = []
    for time, stamp in zip(true_times, stamps):
        phases = 12 * time + np.arange(12)
        joints = (0.3 * np.sin(phases), 3.6 * np.cos(phases), None)
        state = RobotState(stamp, *joints, (1, 0, 0, 0), np.zeros(3), np.zeros(3))
        intervals.append(clock.measure(state))
    return np.array(intervals[1:])


def test_steady_stamps_and_lost_states_are_believed():
    times = np.delete(TRUE_TIMES, [100, 200, 201, 202])
    assert measured(times, times) == pytest.approx(np.diff(times))


@pytest.mark.parametrize(
    "stamps",
    [
        np.ceil(TRUE_TIMES / 0.15 + 0.01) * 0.15,
        TRUE_TIMES + np.random.default_rng(0).uniform(-0.006, 0.006, 600),
    ],
    ids=["bursts", "backwards"],
)
def test_stamps_of_arrival_give_way_to_the_joints(stamps):
    assert measured(TRUE_TIMES, stamps)[50:] == pytest.approx(PERIOD, rel=0.06)


def test_a_real_silence_is_a_break():
    times = np.concatenate([TRUE_TIMES[:100], TRUE_TIMES[150:]])
    assert math.isnan(measured(times, times)[99])
