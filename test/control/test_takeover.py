import json

import numpy as np
import pytest
from bench import GO2, STIFF, Bench, is_damping

from legbridge.control.modes import Action, Mode
from legbridge.drivers.unitree.lowcmd import encode_lowcmd
from legbridge.drivers.unitree.lowstate import Remote
from legbridge.state import MotorCommand

CHECK, RELEASE = ("motion_switcher", 1001, "{}"), ("motion_switcher", 1003, "{}")


def failure(bench):
    assert bench.act(Action.STAND).success
    bench.wait_for(Mode.IDLE, 60)
    bench.run(0.5)
    assert not bench.sent and not bench.rescued
    assert len(bench.requests) < 30
    (message,) = bench.logged("takeover")
    assert message in bench.bridge.diagnostics(bench.now)[0].message
    return message


def test_nothing_is_sent_until_an_operator_asks():
    bench = Bench(start="standing")
    bench.cmd_vel = (1, 0, 0)
    for action in (Action.WALK, Action.STOP, Action.RESET, Action.LIE_DOWN):
        bench.act(action)
        bench.run(0.3)
    assert (bench.mode, bench.sent, bench.rescued, bench.requests) == (
        Mode.IDLE,
        [],
        [],
        [],
    )


def test_a_standing_robot_lies_down_before_it_is_released_and_verified():
    bench = Bench(start="standing")
    bench.act(Action.STAND)
    while RELEASE not in bench.requests:
        bench.step()
    assert np.abs(bench.q - GO2.folded_pose).max() < 0.25
    assert not bench.sent
    bench.wait_for(Mode.RISING)
    assert bench.requests == [CHECK, ("sport", 1005, "{}"), RELEASE, CHECK]


@pytest.mark.parametrize("firmware", ["mcf", "normal"])
def test_lying_down_restores_the_mode_first_found_even_after_a_stop(firmware):
    bench = Bench(firmware=firmware).stand()
    bench.act(Action.STOP)
    bench.act(Action.RESET)
    bench.stand().act(Action.LIE_DOWN)
    while not bench.builtin.active:
        bench.step()
    assert bench.now - bench.sent[-1][0] > 0.25 and is_damping(bench.last)
    assert ("motion_switcher", 1002, json.dumps({"name": firmware})) in bench.requests
    bench.wait_for(Mode.IDLE)
    bench.run(0.5)
    assert not bench.rescued


def test_a_robot_found_released_is_not_handed_to_anyone():
    bench = Bench(start="released").stand()
    bench.act(Action.LIE_DOWN)
    bench.wait_for(Mode.IDLE)
    assert bench.requests == [CHECK]


@pytest.mark.parametrize("on", [0, 1])
def test_old_firmware_is_switched_through_robot_state_whichever_status_means_on(on):
    def answer(service, response):
        listed = [
            {
                "name": "sport_mode",
                "status": on if bench.builtin.active else 1 - on,
                "protect": 0,
            }
        ]
        return (
            response._replace(data=json.dumps(listed))
            if response.api_id == 1003
            else response
        )

    bench = Bench(firmware="old")
    bench.answer = answer
    bench.stand().act(Action.STOP)
    assert not bench.builtin.active
    bench.act(Action.RESET)
    bench.stand().act(Action.LIE_DOWN)
    bench.wait_for(Mode.IDLE)
    assert bench.requests[-1] == (
        "robot_state",
        1001,
        '{"name": "sport_mode", "switch": 1}',
    )
    assert bench.builtin.active


def test_a_refused_release_is_retried_a_few_times_and_explained():
    bench = Bench(refuse_release=True)
    assert "7008: releasing failed" in failure(bench)
    assert bench.requests.count(RELEASE) == 3


@pytest.mark.parametrize("firmware", ["mcf", "old"])
def test_a_release_that_claims_success_and_does_nothing_is_found_out(firmware):
    bench = Bench(refuse_release=True, firmware=firmware)
    bench.answer = lambda service, response: response._replace(code=0)
    assert "still" in failure(bench)


@pytest.mark.parametrize(
    ("change", "explanation"),
    [
        (None, "no answer"),
        ({"id": 1}, "no answer"),
        ({"code": 7002, "data": '{"name": ""}'}, "7002: the switcher is busy"),
        ({"code": 42}, "42: an undocumented error"),
        ({"data": ""}, "cannot be read"),
        ({"data": "{}"}, "cannot be read"),
        ({"data": '{"name": null}'}, "cannot be read"),
        ({"data": "[1]"}, "cannot be read"),
    ],
)
def test_a_failed_query_means_not_released(change, explanation):
    bench = Bench(dt=0.02, start="released")
    bench.answer = lambda service, response: change and response._replace(**change)
    assert explanation in failure(bench)


def test_mcf_is_never_stopped_through_robot_state():
    bench = Bench()
    bench.answer = lambda service, response: (
        None if service == "motion_switcher" else response
    )
    assert "cannot be released" in failure(bench)
    assert bench.builtin.active


def test_a_robot_that_stays_up_is_not_released():
    bench = Bench(start="standing")
    bench.sensors = {"q": GO2.standing_pose}
    assert "did not lie down" in failure(bench)
    assert RELEASE not in bench.requests


def test_a_lost_answer_to_the_release_does_not_matter():
    bench = Bench()
    bench.answer = lambda service, response: (
        None if response.api_id == 1003 else response
    )
    assert bench.stand().requests.count(RELEASE) == 1


def test_a_rival_after_the_release_blocks_arming_but_not_the_hand_back():
    bench = Bench()
    bench.rival = STIFF
    assert "rival_writer" in failure(bench)
    bench.act(Action.LIE_DOWN)
    bench.wait_for(Mode.IDLE)
    assert bench.builtin.active


def test_weak_damping_from_another_writer_is_no_rival():
    bench = Bench()
    bench.rival = encode_lowcmd(MotorCommand(np.zeros(12), np.zeros(12), np.ones(12)))
    assert bench.walk().mode is Mode.WALKING


@pytest.mark.parametrize("interruption", [Action.STOP, Action.LIE_DOWN])
@pytest.mark.parametrize("delay", [0.1, 0.5])
def test_an_interrupted_takeover_never_goes_stiff(interruption, delay):
    bench = Bench()
    bench.act(Action.STAND)
    bench.run(delay)
    assert bench.act(interruption).success
    bench.run(3)
    assert bench.mode is Mode.IDLE and not bench.sent


def test_a_failed_hand_back_says_why_and_can_be_tried_again():
    bench = Bench().stand()
    bench.answer = lambda service, response: None
    bench.act(Action.LIE_DOWN)
    bench.wait_for(Mode.IDLE)
    assert "hand-back failed" in bench.logged("takeover")[-1]
    bench.heal()
    bench.act(Action.LIE_DOWN)
    bench.wait_for(Mode.IDLE)
    assert bench.bridge.diagnostics(bench.now)[0].message == "idle"


def test_standing_asked_during_the_hand_back_follows_it():
    bench = Bench().stand()
    bench.act(Action.LIE_DOWN)
    bench.wait_for(Mode.HANDING_BACK)
    assert bench.stand().requests.count(RELEASE) == 2


@pytest.mark.parametrize("form", ["1", 1])
def test_a_wheeled_robot_is_refused(form):
    bench = Bench()
    bench.answer = lambda service, response: response._replace(
        data=json.dumps({"form": form, "name": "ai-w"})
    )
    assert "wheeled" in failure(bench) and bench.requests == [CHECK]


@pytest.mark.parametrize(
    "afterwards", [[Action.LIE_DOWN], [Action.STAND, Action.LIE_DOWN]]
)
def test_old_firmware_is_restored_if_its_takeover_is_interrupted_after_the_switch(
    afterwards,
):
    bench = Bench(firmware="old")
    bench.act(Action.STAND)
    while bench.builtin.active:
        bench.step()
    bench.act(Action.STOP)
    for action in afterwards:
        assert bench.act(action).success
        bench.wait_for(Mode.STANDING if action is Action.STAND else Mode.IDLE)
    assert bench.builtin.active


def test_a_stop_during_the_hand_back_latches_damping():
    bench = Bench().stand()
    bench.act(Action.LIE_DOWN)
    bench.wait_for(Mode.HANDING_BACK)
    bench.act(Action.STAND)
    assert bench.act(Action.STOP).success
    bench.run(2)
    assert (
        bench.mode is Mode.DAMPING
        and not bench.builtin.active
        and bench.now - bench.sent[-1][0] < 0.01
    )
    bench.act(Action.RESET)
    bench.act(Action.LIE_DOWN)
    bench.wait_for(Mode.IDLE)
    assert bench.builtin.active


def test_a_stop_too_late_for_the_hand_back_is_passed_to_the_built_in_controller():
    bench = Bench().stand()
    bench.act(Action.LIE_DOWN)
    while not bench.builtin.active:
        bench.step()
    assert bench.act(Action.STOP).success
    assert bench.wait_for(Mode.IDLE) < 0.05 and ("sport", 1001, "{}") in bench.requests


@pytest.mark.parametrize("answers", [True, False])
@pytest.mark.parametrize("firmware", ["mcf", "old"])
def test_a_new_bridge_stops_a_robot_that_was_left_stiff(firmware, answers):
    bench = Bench(start="held", firmware=firmware)
    bench.answer = lambda service, response: response if answers else None
    bench.remote = Remote(frozenset({"L2", "B"}))
    assert bench.wait_for(Mode.DAMPING) < 0.12 and is_damping(bench.last)


@pytest.mark.parametrize("start", ["lying", "standing"])
@pytest.mark.parametrize("firmware", ["mcf", "old"])
def test_an_idle_bridge_leaves_the_stop_to_a_running_built_in_controller_and_says_so(
    firmware, start
):
    bench = Bench(start=start, firmware=firmware)
    bench.press("L2", "B")
    bench.run(0.5)
    assert (
        bench.mode is Mode.IDLE
        and not bench.sent
        and "refused" in bench.logged("operator")[0]
    )


@pytest.mark.parametrize("firmware", ["mcf", "old"])
@pytest.mark.parametrize(
    ("tick", "boots_after"), [(0, 0.0), (0, 3.0), (1e6, 0.0), (1e6, 3.0)]
)
def test_after_a_reboot_the_bridge_falls_silent_and_can_take_over_again(
    firmware, tick, boots_after
):
    bench = Bench(dt=0.01, firmware=firmware).walk()
    bench.tamper = lambda data: None
    bench.run(1)
    assert bench.mode is Mode.DAMPING
    bench.heal()
    bench.tick, first_state = tick, bench.now
    bench.run(boots_after)
    bench.builtin.boot()
    bench.run(1)
    assert bench.mode is Mode.IDLE and "stopped writing" in bench.logged("takeover")[-1]
    assert (
        bench.sent[-1][0] - first_state < (boots_after + 0.3 if tick else 0.02)
        and not bench.rescued
    )
    assert bench.walk().mode is Mode.WALKING


def test_a_link_that_comes_back_leaves_damping_latched():
    bench = Bench().walk()
    bench.tamper = lambda data: None
    bench.run(1)
    bench.heal()
    bench.run(2)
    assert bench.mode is Mode.DAMPING and bench.now - bench.sent[-1][0] < 0.01


def test_a_built_in_controller_that_restarts_under_a_standing_robot_is_not_fought():
    bench = Bench().stand()
    bench.builtin.boot()
    assert bench.wait_for(Mode.IDLE) < 0.05
