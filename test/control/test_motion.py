import gc

import numpy as np
import pytest
from bench import GO2, Bench, ScriptedPolicy, is_damping, walking

from legbridge.control.modes import Action, Mode
from legbridge.control.slots import Slot
from legbridge.errors import InputError


def fastest_changes(sent):
    """Per second: of any target, and of any kp."""
    times = np.array([time for time, _ in sent])
    return [
        (
            np.abs(
                np.diff([getattr(command, name) for _, command in sent], axis=0)
            ).max(1)
            / np.diff(times)
        ).max()
        for name in ("q", "kp")
    ]


def predicted_torque(bench):
    state, command = bench.bridge.state, bench.last
    return command.kp * (command.q - state.q) - command.kd * state.dq


@pytest.mark.parametrize(
    "pose", [(0.0, 1.2, -2.8), (0.9, 1.2, -2.8), (-0.3, 2.9, -1.0), (0.0, 0.7, -1.4)]
)
def test_a_whole_session_has_no_jump_from_any_resting_pose(pose):
    bench = Bench(start="released")
    bench.q = np.array(pose * 4)
    bench.act(Action.STAND)
    bench.wait_for(Mode.RISING)
    assert np.abs(predicted_torque(bench)).max() < 0.1
    assert bench.wait_for(Mode.STANDING) <= 3
    assert bench.last.q == pytest.approx(bench.policy.default_pose, abs=1e-6)
    bench.policy.offset = 0.4
    for action, wait in [
        (Action.WALK, 1),
        (Action.STAND, 0.7),
        (Action.WALK, 0.1),
        (Action.LIE_DOWN, 0.8),
    ]:
        assert bench.act(action).success
        bench.run(wait)
    assert bench.mode is Mode.LOWERING
    bench.stand().act(Action.LIE_DOWN)
    bench.wait_for(Mode.IDLE)
    speed, stiffening = fastest_changes(bench.sent)
    assert speed < 3.5 and stiffening < 320 and is_damping(bench.last)


def test_the_policy_stops_the_robot_before_it_is_faded_out():
    bench = walking()
    bench.cmd_vel = (1.5, 0, 0)
    bench.run(1)
    bench.act(Action.STAND)
    while bench.last.kp[0] == 25:
        bench.step()
    assert bench.policy.commands[-20:] == [(0, 0, 0)] * 20


@pytest.mark.parametrize("mode", [Mode.TAKING_OVER, Mode.RISING])
def test_walk_asked_on_the_way_up_follows_and_is_refused_before(mode):
    bench = Bench()
    assert "must stand first" in bench.act(Action.WALK).message
    bench.act(Action.STAND)
    bench.wait_for(mode)
    assert bench.act(Action.WALK).success
    assert bench.wait_for(Mode.WALKING) > 1


@pytest.mark.parametrize(
    ("offset", "speed"), [(3.0, 0), (-3.0, 0), (0.5, -20), (0.0, 25)]
)
def test_targets_and_predicted_torque_stay_within_limits_at_every_state(offset, speed):
    bench = walking()
    bench.policy.offset, bench.sensors = offset, {"dq": np.full(12, float(speed))}
    bench.set({"limits.torque": 0.4})
    bench.run(1.2)
    for _ in range(20):
        bench.sensors["q"] = bench.policy.default_pose + np.random.default_rng(
            len(bench.sent)
        ).uniform(-1, 1, 12)
        bench.step()
        assert (np.abs(predicted_torque(bench)) <= 0.4 * GO2.torque_limit + 1e-3).all()
        assert (GO2.q_min <= bench.last.q).all() and (bench.last.q <= GO2.q_max).all()
    assert bench.logged("torque_limit") and bench.mode is Mode.WALKING


@pytest.mark.parametrize("calf", [-1.5, -0.9, -0.8])
def test_a_target_beyond_the_range_is_held_at_its_end_with_no_added_stiffness(calf):
    bench = walking({"gains.kp_scale": 0.5})
    bench.policy.offset = np.array([0, 0, 1.2] * 4)
    bench.sensors = {"q": np.array([0.1, 0.9, calf] * 4)}
    bench.run(0.05)
    assert bench.last.q[2] == pytest.approx(-0.83776, abs=1e-5)
    assert bench.last.kp == pytest.approx(12.5) and bench.logged("joint_limit")


def test_commands_are_held_to_the_trained_range_and_the_acceleration_limit():
    bench = walking({"limits.velocity": [1.5, 3, 3]})
    bench.cmd_vel = (9, -9, 9)
    bench.run(1)
    steps = np.diff(bench.policy.commands, axis=0) / 0.02
    assert bench.bridge.command == (1.5, -0.5, 1.0)
    assert np.hypot(*steps.T[:2]).max() == pytest.approx(3) and steps[
        :, 2
    ].max() == pytest.approx(6)
    assert bench.logged("command_limit") and bench.logged("acceleration_limit")


def test_live_changes_come_in_without_a_jump():
    bench = walking()
    start = len(bench.sent)
    bench.set(
        {
            "gains.kp_scale": 1.4,
            "gains.kd_scale": 0.6,
            "limits.joint_margin": 0.3,
            "filters.action": 0.03,
        }
    )
    bench.run(1)
    assert fastest_changes(bench.sent[start - 1 :])[1] < 13
    assert (bench.last.kp[0], bench.last.kd[0]) == pytest.approx((35, 0.3))


def test_filters_lag_by_their_time_constant():
    bench = walking({"filters.action": 0.04, "filters.velocity": 0.08})
    bench.policy.offset, bench.estimator.estimate.velocity = 0.2, np.ones(3)
    bench.run(0.08)
    assert bench.last.q[0] == pytest.approx(0.3 - 0.1 * np.exp(-2), abs=1e-4)
    assert bench.policy.velocity[0] == pytest.approx(1 - np.exp(-1))


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"rate": 200}, "rate cannot"), ({"gains.kp_scale": 9}, "0.5 to 1.5")],
)
def test_a_refused_change_says_why(change, reason):
    with pytest.raises(InputError, match=reason):
        Bench().set(change)


def test_the_policy_changes_smoothly_while_standing_and_never_while_walking():
    bench, other = walking(), ScriptedPolicy((0.0, 0.7, -1.3))
    for action in (Action.WALK, Action.STAND):
        bench.act(action)
        with pytest.raises(InputError, match="while the robot walks"):
            bench.bridge.set_parameters(
                bench.now, bench.bridge.parameters, [Slot(other)]
            )
    bench.wait_for(Mode.STANDING)
    bench.bridge.set_parameters(bench.now, bench.bridge.parameters, [Slot(other)])
    bench.run(1)
    assert bench.last.q == pytest.approx(other.default_pose, abs=1e-6)
    bench.act(Action.WALK)
    bench.run(0.1)
    assert other.commands and fastest_changes(bench.sent)[0] < 2


@pytest.mark.parametrize(
    ("rate", "state_rate"),
    [(500, 500), (200, 500), (500, 100), (1000, 500), (330, 500)],
)
def test_commands_go_out_at_their_rate_and_the_policy_at_its_own(rate, state_rate):
    bench = walking({"rate": rate})
    bench.dt, every = 0.00025, round(4000 / state_rate)
    bench.tamper = lambda data: (
        data if round(bench.now / bench.dt) % every == 0 else None
    )
    bench.run(0.1)
    sent, steps = len(bench.sent), len(bench.policy.commands)
    bench.run(0.5)
    assert len(bench.sent) - sent == pytest.approx(rate / 2, rel=0.05)
    assert len(bench.policy.commands) - steps == 25


def test_the_estimator_sees_each_state_once_and_before_its_command():
    bench = walking(dt=0.002)
    times = bench.estimator.times
    count = len(times)
    for bench.dt in (0.002, 0.002, 0.01, 0.002):
        bench.step()
        assert times[-1] == bench.bridge.state.time
    assert len(set(times[count:])) == len(times) - count == 4


@pytest.mark.parametrize("role", ["shadow", "passive"])
def test_shadow_and_passive_send_nothing(role):
    bench = Bench({role: True}, start="standing")
    bench.cmd_vel = (0.5, 0, 0)
    for chord in (("L2", "A"), ("Start",), ("L2", "B"), ("L2", "X")):
        bench.press(*chord)
    assert all(role in bench.act(action).message for action in Action)
    assert bench.policy.commands[-1:] == ([(0.5, 0, 0)] if role == "shadow" else [])
    bench.sensors = {"quaternion": (0, 1, 0, 0)}
    bench.run(0.1)
    assert (bench.mode, bench.sent, bench.rescued, bench.requests) == (
        Mode.IDLE,
        [],
        [],
        [],
    )
    assert (
        bench.logged("tilt")
        and bench.estimator.times
        and not bench.logged("no_watchdog")
    )


def test_shutting_down_damps_at_once_and_until_the_robot_has_sunk():
    bench, idle = walking(), Bench()
    for one in (bench, idle):
        one.bridge.shut_down(one.now)
        one.step()
    assert idle.bridge.is_finished(idle.now) and not idle.sent
    assert is_damping(bench.last) and not bench.act(Action.RESET).success
    bench.run(2)
    assert not bench.bridge.is_finished(bench.now)
    bench.sensors = {"q": GO2.folded_pose, "dq": np.ones(12)}
    bench.step()
    assert not bench.bridge.is_finished(bench.now)
    del bench.sensors["dq"]
    bench.step()
    assert bench.bridge.is_finished(bench.now)


@pytest.mark.parametrize(
    ("fault", "duration"), [({}, 5), ({"tamper": lambda data: None}, 3)]
)
def test_shutting_down_ends_even_if_the_robot_is_never_seen_to_lie(fault, duration):
    bench = walking(dt=0.01)
    vars(bench).update(fault)
    bench.bridge.shut_down(bench.now)
    bench.run(duration - 0.1)
    assert not bench.bridge.is_finished(bench.now)
    bench.run(0.2)
    assert bench.bridge.is_finished(bench.now)


def test_walking_leaves_the_garbage_collector_nothing_to_do():
    bench = walking()
    gc.collect()
    gc.disable()
    try:
        bench.run(1)
        assert gc.collect() == 0
    finally:
        gc.enable()
