"""No guard may fire on what real, healthy Go2s have reported."""

import math

import numpy as np
import pytest
from bench import GO2, Bench
from shared_data import SHARED, needs_shared

from legbridge import Estimator, Recording, RobotState
from legbridge.control.guards.falling import FallGuard
from legbridge.control.guards.motors import MotorGuards
from legbridge.control.guards.response import ResponseGuard
from legbridge.control.modes import Mode
from legbridge.control.parameters import BridgeParameters
from legbridge.control.situation import Estimation, Situation
from legbridge.events import Level
from legbridge.state import MotorCommand

pytestmark = needs_shared
WITH_TARGETS = [
    "vicon/standard-replay-position.npz",
    "vicon/transparent-replay-position.npz",
]
RUNS = [
    *WITH_TARGETS,
    "vicon-more/sideways-1.npz",
    "vicon-more/sideways-3.npz",
    "vicon-more/treadmill.npz",
    "stock/back_both_wire1.npz",
    "stock/front_left_hand2.npz",
    "stock/stop3.npz",
    "stock/walking5.csv",
]
FIELDS = ("q", "dq", "tau", "quaternion", "gyro", "accel")


def real_states(name):
    run = Recording.load(SHARED / "logs" / name)
    columns = [getattr(run, field) for field in FIELDS]
    return [RobotState(*row) for row in zip(run.time, *columns)]


@pytest.mark.parametrize("name", RUNS)
def test_no_guard_fires_on_the_states(name):
    """Each comes at its recorded time. bursts/ has silences of 0.2 s.

    These robots obey other controllers, so the bridge is in shadow.
    """
    bench = Bench({"shadow": True})
    states = real_states(name)
    for before, state in zip(states, states[1:]):
        gap = state.time - before.time
        steps = math.ceil(gap / 0.015) or 1
        bench.dt = gap / steps
        bench.sensors = {field: getattr(state, field) for field in FIELDS}
        for step in range(steps):
            bench.tamper = (lambda data: data) if step == steps - 1 else lambda _: None
            bench.step()
    assert len(bench.policy.commands) > 100
    assert all(event.level is Level.OK for event in bench.events)


@pytest.mark.parametrize("name", [*RUNS, "bursts/sideways-1.npz"])
def test_no_fall_is_foreseen(name):
    states = real_states(name)
    targets = [state.q for state in states]
    if name in WITH_TARGETS:
        targets = np.load(SHARED / "logs" / name)["q_target"]
    estimation = Estimation(GO2, Estimator.load(), 500.0)
    guard = FallGuard(GO2)
    for state, target in zip(states, targets):
        estimation.update(state, follows_gap=False)
        known = (estimation.estimate, estimation.footholds)
        seen = Situation(state.time, state, True, *known, None, None)
        command = MotorCommand(target, np.full(12, 35.0), np.full(12, 0.5))
        assert guard.check(seen, command) == []


def alarm_times(name, has_torques):
    states = real_states(name)
    targets = np.load(SHARED / "logs" / name)["q_target"]
    guards = MotorGuards(GO2, sends_torques=False)
    response = ResponseGuard()
    parameters = BridgeParameters().for_robot(GO2).guards
    times = []
    for state, target in zip(states, targets):
        command = MotorCommand(target, np.full(12, 35.0), np.full(12, 0.5))
        state.tau = state.tau if has_torques else None
        alarms = guards.check(state.time, state, 0.0, command, Mode.WALKING, parameters)
        if alarms + response.check(state, command):
            times.append(state.time)
    return times


@pytest.mark.parametrize("has_torques", [True, False])
@pytest.mark.parametrize("name", WITH_TARGETS)
def test_real_motors_follow_their_real_commands(name, has_torques):
    assert alarm_times(name, has_torques) == []


@pytest.mark.parametrize(
    "name", [*WITH_TARGETS, "stock/stop3.npz", "stock/walking5.csv"]
)
def test_a_laboratorys_floor_is_one_to_stand_and_lie_on(name):
    estimation = Estimation(GO2, Estimator.load(), 500.0)
    grounds = []
    for number, state in enumerate(real_states(name)):
        estimation.update(state, follows_gap=False)
        if number % 5 == 0:
            grounds.append(estimation.footholds.ground())
    assert estimation.footholds.bear_load
    assert np.mean([one.is_level for one in grounds]) > 0.95
