import json

import pytest
from bench import GO2, Bench, is_damping, walking

from legbridge.control.modes import Action, Mode
from legbridge.control.watchdog import Watchdog, WatchdogParameters
from legbridge.drivers.registry import create_driver

SETUP = "setup " + json.dumps({"robot": GO2.to_dict(), "parameters": {}})


def test_a_dead_bridge_is_followed_by_damping_for_a_bounded_time():
    bench = walking()
    bench.paused, died = True, bench.now
    bench.run(11)
    assert 0.09 < bench.rescued[0][0] - died < 0.13 and bench.rescued[-1][
        0
    ] - died == pytest.approx(10.1, abs=0.05)
    assert all(is_damping(command) and command.crc_ok for _, command in bench.rescued)


@pytest.mark.parametrize("pause", [0.125, 1, 11])
def test_a_bridge_that_wakes_sends_only_damping_until_reset(pause):
    bench = walking()
    bench.paused = True
    bench.run(pause)
    bench.paused, before, rescued = False, len(bench.sent), len(bench.rescued)
    bench.run(0.5)
    assert bench.bridge.fault == "watchdog" and all(
        is_damping(command) for _, command in bench.sent[before:]
    )
    assert len(bench.rescued) == rescued > 0
    assert bench.act(Action.RESET).success and bench.walk().mode is Mode.WALKING


def test_a_bridge_whose_heartbeats_were_lost_is_told():
    bench = walking()
    deliver, bench.watchdog.on_heartbeat = (
        bench.watchdog.on_heartbeat,
        lambda text, now: None,
    )
    assert bench.wait_for(Mode.DAMPING) < 0.14 and bench.bridge.fault == "watchdog"
    bench.watchdog.on_heartbeat = deliver
    bench.run(0.1)
    assert bench.rescued[-1][0] < bench.now - 0.05


def test_a_short_pause_or_an_idle_bridge_is_left_alone():
    for bench, pause in [(walking(), 0.08), (Bench(), 2)]:
        bench.paused, mode = True, bench.mode
        bench.run(pause)
        bench.paused = False
        bench.run(0.2)
        assert bench.mode is mode and not bench.rescued


def test_a_new_bridge_relieves_the_watchdog_only_once_it_holds_the_robot():
    bench = walking()
    bench.restart_bridge()
    before = len(bench.sent)
    bench.run(1)
    assert (
        bench.mode is Mode.IDLE
        and len(bench.sent) == before
        and bench.now - bench.rescued[-1][0] < 0.01
    )
    bench.stand()
    assert bench.rescued[-1][0] <= bench.sent[before][0]


def beat(dog, now, *words, session=1):
    for word in words:
        dog.on_heartbeat(f"legbridge/2 {session} {word}", now)


def holding():
    dog = Watchdog(WatchdogParameters(), create_driver)
    beat(dog, 0.0, SETUP, "holding")
    return dog


def test_a_second_bridge_gets_no_answer_and_does_not_hide_the_first_ones_death():
    dog = holding()
    beat(dog, 0.11, SETUP, "free", "holding", session=2)
    for text in (
        "legbridge/1 1 holding",
        "legbridge/3 1 holding",
        "legbridge/2 1 x",
        "",
    ):
        dog.on_heartbeat(text, 0.11)
    before = dog.step(0.11)
    assert not before.commands and dog.deadline == 0.12
    assert before.statuses == ["legbridge/2 1 0.12 0"]
    after = dog.step(0.12)
    assert after.commands and after.statuses == ["legbridge/2 1 0.12 1"]


def test_a_bridge_whose_robot_is_unknown_gets_no_answer():
    dog = Watchdog(WatchdogParameters(), create_driver)
    beat(dog, 0.0, "holding", "setup {}", "holding")
    output = dog.step(0.0)
    assert not output.statuses and "cannot be watched" in output.events[0].message


@pytest.mark.parametrize(("state", "time"), [("latched", 0.01), ("holding", 1.0)])
def test_an_exiting_watchdog_waits_a_moment_for_the_bridge_to_damp(state, time):
    dog = holding()
    assert not dog.is_finished(0.0)
    dog.shut_down(0.0)
    assert not dog.is_finished(0.01)
    beat(dog, time, state)
    assert dog.is_finished(time)


def test_an_exiting_watchdog_finishes_its_damping():
    dog = holding()
    dog.shut_down(0.0)
    assert dog.step(0.12).commands
    assert not dog.is_finished(10.1) and dog.is_finished(10.13)


@pytest.mark.parametrize(
    ("words", "timeout"),
    [(["posed", "holding"], 0.5), (["posed", "holding", "holding"], 0.12)],
)
def test_a_fixed_pose_gets_the_longer_timeout_only_while_each_heartbeat_says_so(
    words, timeout
):
    dog = holding()
    beat(dog, 0.0, *words)
    assert not dog.step(timeout - 0.01).commands and dog.step(timeout).commands


def test_a_watchdog_that_always_wakes_late_keeps_its_rate():
    dog = holding()
    now, sent = 0.2, 0
    while now < 1.2:
        sent += bool(dog.step(now).commands)
        now = dog.deadline + 0.001
    assert sent == pytest.approx(WatchdogParameters().rate, abs=1)
