import math

import pytest
from bench import Bench, walking

from legbridge.control.modes import Action, Mode
from legbridge.drivers.unitree.lowstate import Remote, Report


def push_joy(bench, duration, axes=(), held=(), pads=("",)):
    for _ in range(round(duration / 0.04)):
        for pad in pads:
            bench.bridge.on_joy(
                axes, [int(i in held) for i in range(11)], pad, bench.now
            )
        bench.run(0.04)


SESSION = [
    (("L2", "A"), (4, 0), Mode.STANDING),
    (("Start",), (7,), Mode.WALKING),
    (("L2", "A"), (4, 0), Mode.STANDING),
    (("L2", "B"), (4, 1), Mode.DAMPING),
    (("L2", "Y"), (4, 3), Mode.READY),
    (("L2", "A"), (4, 0), Mode.STANDING),
    (("L2", "X"), (4, 2), Mode.IDLE),
]


@pytest.mark.parametrize("source", ["remote", "joy"])
def test_each_chord_does_its_job(source):
    bench = Bench()
    for chord, buttons, mode in SESSION:
        if source == "remote":
            bench.press(*chord)
        else:
            push_joy(bench, 0.04)
            push_joy(bench, 0.2, held=buttons)
            push_joy(bench, 0.04)
        bench.wait_for(mode)


def test_a_chord_held_from_the_start_or_through_a_reset_does_nothing():
    bench = Bench(start="held")
    bench.restart_bridge()
    bench.remote = Remote(frozenset({"L2", "A"}))
    bench.run(1)
    assert bench.mode is Mode.IDLE
    bench.stand().act(Action.STOP)
    bench.act(Action.RESET)
    bench.run(1)
    assert bench.mode is Mode.READY


@pytest.mark.parametrize(
    ("sticks", "command"),
    [
        ({"ly": 1}, (1, 0, 0)),
        ({"ly": -1, "lx": 1, "rx": 1}, (-0.8, -0.5, -1)),
        ({"ly": 7, "lx": -0.54}, (1, 0.25, 0)),
        ({"ly": 0.05, "ry": 1}, (0, 0, 0)),
        ({"ly": math.nan, "lx": 1}, (0, 0, 0)),
    ],
)
def test_full_stick_is_the_policys_top_speed_up_to_one_metre_a_second(sticks, command):
    bench = walking()
    bench.remote = Remote(**sticks)
    bench.run(0.5)
    assert bench.bridge.command == pytest.approx(command, abs=1e-6)


def test_the_remote_beats_joy_which_beats_cmd_vel_and_letting_go_stops_first():
    bench = walking()
    bench.cmd_vel, bench.remote = (0.3, 0, 0), Remote(ly=-1)
    push_joy(bench, 0.6, axes=(1, 0))
    assert bench.bridge.command == (-0.8, 0, 0)
    bench.remote = Remote()
    push_joy(bench, 0.8, axes=(1, 0))
    assert bench.bridge.command == (0, 0, 0)
    push_joy(bench, 0.6, axes=(1, 0))
    assert bench.bridge.command == (0, 0.5, 0)
    bench.run(2)
    assert bench.bridge.command == (0.3, 0, 0)


def test_an_expired_or_non_finite_cmd_vel_stops_the_robot():
    bench = walking()
    for then, name in [
        (None, "command_timeout"),
        ((0.5, math.nan, 0), "invalid_command"),
    ]:
        bench.cmd_vel = (0.5, 0, 0)
        bench.run(0.3)
        assert bench.bridge.command == (0.5, 0, 0)
        bench.cmd_vel = then
        bench.run(0.75)
        assert (
            bench.bridge.command == (0, 0, 0)
            and bench.logged(name)
            and bench.mode is Mode.WALKING
        )


def test_a_lost_remote_ends_the_walk_whoever_drives():
    bench = walking()
    bench.cmd_vel, bench.remote = (0.5, 0, 0), Remote()
    bench.run(1)
    bench.remote = None
    assert bench.wait_for(Mode.STOPPING) < 0.55 and bench.logged("remote_lost")
    bench.wait_for(Mode.STANDING)
    assert "no_stop_button" in bench.act(Action.WALK).message
    bench.remote = Remote()
    bench.step()
    assert bench.act(Action.WALK).success
    bench.run(1)
    assert bench.bridge.command == (0.5, 0, 0)


def test_a_chord_in_a_gamepads_first_message_does_not_arm_but_its_stop_counts():
    bench = Bench()
    push_joy(bench, 1, held=(4, 0))
    assert bench.mode is Mode.IDLE
    bench.stand()
    push_joy(bench, 0.04, held=(7,))  # back after a loss
    assert bench.mode is Mode.STANDING
    push_joy(bench, 0.04, held=(4, 1), pads=("new",))
    assert bench.mode is Mode.DAMPING


def test_losing_the_gamepad_with_the_only_stop_button_ends_the_walk():
    bench = Bench(start="held").stand()
    bench.remote, bench.cmd_vel = None, (0.5, 0, 0)
    push_joy(bench, 1, pads=("one", "two"))
    assert bench.act(Action.WALK).success
    push_joy(bench, 1, pads=("two",))
    assert bench.mode is Mode.WALKING
    assert bench.wait_for(Mode.STOPPING) < 0.55 and bench.logged("joy_lost")


def test_a_stop_in_a_skipped_state_counts():
    other = Bench()
    other.remote = Remote(frozenset({"L2", "B"}))
    other.step()
    bench = walking()
    for harmless in (bench.data, other.data[:-1] + b"?", b""):
        bench.publish([harmless, bench.data])
    assert bench.mode is Mode.WALKING
    bench.publish([other.data, bench.data])
    assert bench.mode is Mode.DAMPING


def test_a_lost_remotes_sticks_are_ignored_but_its_stop_is_not():
    bench = walking()
    bench.remote, bench.health = Remote(ly=1), Report(flags=0x04)
    bench.run(1)
    bench.health = Report(flags=0x24)
    assert bench.wait_for(Mode.STOPPING) < 0.6 and bench.bridge.command == (0, 0, 0)
    bench.press("L2", "B")
    assert bench.mode is Mode.DAMPING


@pytest.mark.parametrize("is_required", [True, False])
def test_with_no_stop_button_the_robot_is_left_alone_unless_that_is_allowed(
    is_required,
):
    bench = Bench({} if is_required else {"operator.require_stop_button": False})
    bench.remote = None
    bench.run(0.6)
    if is_required:
        assert "no stop button" in bench.act(Action.STAND).message
        bench.run(1)
        assert (bench.sent, bench.requests) == ([], [])
    else:
        bench.walk().run(1)
        assert bench.mode is Mode.WALKING


def test_a_gamepad_that_was_heard_only_once_is_no_stop_button_for_a_walk():
    bench = Bench(start="held").stand()
    bench.remote = None
    bench.run(0.6)
    push_joy(bench, 0.04)
    assert bench.act(Action.WALK).success
    assert bench.wait_for(Mode.STOPPING) < 0.55
    assert bench.logged("no_stop_button")
