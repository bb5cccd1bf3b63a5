import numpy as np
import pytest
from bench import GO2, Bench, ScriptedPolicy, walking

from legbridge.control.modes import Action, Mode
from legbridge.control.slots import Slot, Slots
from legbridge.drivers.unitree.lowstate import Report
from legbridge.errors import InputError
from legbridge.policy.terms import Term
from legbridge.robot import Robot
from legbridge.rotations import quaternion_from_angles

SLOW = ((-0.3, 0.4), (-0.2, 0.2), (-0.5, 0.5))


def two_policies(**second):
    other = ScriptedPolicy((0.0, 0.7, -1.4), "other", kp=40.0, **second)
    return [ScriptedPolicy(), other]


def test_a_chord_switches_while_walking_with_a_warm_history_and_no_jump():
    first, second = two_policies(command_ranges=SLOW)
    bench = walking(policies=[first, second])
    bench.cmd_vel = (1.5, 0, 0)
    bench.run(0.6)
    start = len(bench.sent)
    bench.press("R1", "Right")
    bench.run(0.6)
    assert bench.bridge.policy is second
    assert bench.mode is Mode.WALKING
    assert second.followed[0] == pytest.approx(first.default_pose + first.offset)
    assert len(second.followed) >= second.warm_up_steps
    assert max(command[0] for command in second.commands) == 0.4
    gains = np.array([command.kp[0] for _, command in bench.sent[start:]])
    assert (gains[0], gains[-1]) == (25, 40)
    assert np.abs(np.diff(gains)).max() < 1

    bench.act(Action.STAND)
    bench.wait_for(Mode.STANDING)
    assert bench.last.q == pytest.approx(second.default_pose, abs=0.01)


def test_joy_and_the_parameter_choose_by_direction_name_and_number():
    first, second = two_policies()
    bench = Bench(policies=[first, second], start="held").stand()
    for axis, expected in ((-1, second), (0, second)):
        bench.bridge.on_joy([0] * 8, [0] * 8, "", bench.now)
        bench.bridge.on_joy([0] * 6 + [axis, 0], [0] * 5 + [1, 0, 0], "", bench.now)
        assert bench.bridge.policy is expected
    for choice, expected in (("scripted", first), (1, second)):
        bench.set({"active_policy": choice})
        assert bench.bridge.policy is expected
    with pytest.raises(InputError, match="nearest valid name is 'other'"):
        bench.set({"active_policy": "otter"})


@pytest.mark.parametrize(
    "obstacle", ["leans", "input", "under way", "empty", "stopping"]
)
def test_a_switch_that_is_not_safe_is_refused_with_its_reason(obstacle):
    observation = (Term("external", source="depth"),) * (obstacle == "input")
    first, second = two_policies(observation=observation or (Term("gravity"),))
    bench = walking(policies=[first, second, ScriptedPolicy(name="third")])
    if obstacle == "leans":
        bench.sensors["quaternion"] = quaternion_from_angles(*np.array([0, 0.5, 0]))
    elif obstacle == "under way":
        bench.bridge.choose_policy("third", bench.now)
    elif obstacle == "stopping":
        bench.act(Action.STAND)
    bench.step()
    bench.press("R1", "Left" if obstacle == "empty" else "Right")
    assert "refused" in bench.logged("operator")[-1]
    assert obstacle in bench.logged("operator")[-1]
    assert not second.commands


def test_a_policy_that_fails_while_it_warms_up_never_reaches_the_motors():
    first, second = two_policies()
    second.offset = np.nan
    bench = walking(policies=[first, second])
    bench.press("R1", "Right")
    bench.wait_for(Mode.STANDING)
    assert bench.bridge.policy is first
    assert all(np.isfinite(command.q).all() for _, command in bench.sent)


def test_two_slow_policies_are_not_run_side_by_side():
    slots = Slots.checked(GO2, [Slot(policy, 0.008) for policy in two_policies()])
    assert not slots.can_run_beside(1, deadline=0.02)
    slots = Slots.checked(GO2, [Slot(policy, 0.001) for policy in two_policies()])
    assert slots.can_run_beside(1, deadline=0.02)


def test_a_slot_refuses_another_robots_policy_and_a_get_up_policy():
    with pytest.raises(InputError, match="is for the robot go2, not b2"):
        Slots.checked(Robot.load("b2"), [Slot(ScriptedPolicy())])
    with pytest.raises(InputError, match="give it as get_up_policy"):
        Slots.checked(GO2, [Slot(ScriptedPolicy(purpose="get-up"))])


def test_an_awaited_action_ends_with_its_arrival_or_with_the_reason():
    bench = Bench(start="held")
    bench.act(Action.STAND)
    assert bench.bridge.outcome(Action.STAND, bench.now) is None
    bench.wait_for(Mode.STANDING)
    assert bench.bridge.outcome(Action.STAND, bench.now).success
    bench.act(Action.LIE_DOWN)
    assert bench.bridge.outcome(Action.LIE_DOWN, bench.now) is None
    bench.health = Report(motor_faults=(4,) * 12)
    bench.wait_for(Mode.DAMPING)
    success, message = bench.bridge.outcome(Action.LIE_DOWN, bench.now)
    assert not success
    assert "fault bits" in message
