"""The fallback policy, judged by what becomes of the simulated robot."""

import math
from dataclasses import replace

import numpy as np
import pytest
from bundles import with_terms
from spoilt import Spoilt

from legbridge import LegbridgeError, MotorCommand, Simulation
from legbridge.cli.main import main
from legbridge.control.guards.falling import FallGuard
from legbridge.control.parameters import BridgeParameters
from legbridge.control.situation import Situation
from legbridge.policy.terms import Term
from legbridge.rotations import tilt

HELD = {"builtin.start": "held", "state_rate": 250.0, "timestep": 0.004}
STAIRS = {"world.stair_height": 0.15}


def walking(policy="trot", world=None, seconds=1.3, speed=0.8, **options):
    controller = Spoilt(policy)
    sim = Simulation(controller, sim={**HELD, **(world or {})}, **options)
    sim.walk((speed, 0, 0))
    sim.run(seconds)
    return sim, controller


def catches(sim):
    return [event.message for event in sim.events if event.name == "fallback"]


def is_at_rest(sim):
    return not sim.fallen and np.linalg.norm(sim.true_velocity) < 0.1


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ("driven sides", "the trunk is tipping over"),
        ("frozen", "the trunk is tipping over"),
        ("degrees", "the torques shake"),
        ("soft", "the trunk has sunk"),
    ],
)
def test_it_saves_a_walk_that_goes_down_without_it(mistake, reason):
    policy = "stairs" if mistake == "soft" else "trot"
    alone, controller = walking(policy, parameters={"fallback_policy": ""})
    controller.mistake = mistake
    alone.run(3.0)
    assert alone.fallen or alone.mode == "damping"

    sim, controller = walking(policy)
    controller.mistake = mistake
    sim.run(3.5)
    assert sim.mode == "standing" and is_at_rest(sim)
    (message,) = catches(sim)
    assert f"stairs has taken over from Spoilt: falling: {reason}" in message
    assert message in sim.diagnostics["controller"].message


def test_without_it_stand_fails_on_a_robot_that_its_controller_has_sprawled():
    sim, controller = walking("stairs", speed=0.3, parameters={"fallback_policy": ""})
    controller.mistake = "driven sides"
    with pytest.raises(LegbridgeError, match="has let the robot sink"):
        sim.stand()
    assert sim.true_position[2] < 0.7 * sim.robot.standing_height


@pytest.mark.parametrize("mistake", ["exception", "nan", math.inf])
def test_after_a_catch_the_robot_walks_only_when_it_is_asked(mistake):
    sim, controller = walking(speed=1.2)
    if mistake == math.inf:
        sim.delay_controller(mistake)
    else:
        controller.mistake = mistake
    sim.run(0.2)
    assert (sim.mode, sim.policy.name) == ("stopping", "stairs")
    with pytest.raises(LegbridgeError, match="fallback policy is bringing the robot"):
        sim.walk((0.5, 0, 0))
    sim.run(3.0)  # the velocity command is still being sent
    assert (sim.mode, sim.policy.name) == ("standing", "Spoilt") and is_at_rest(sim)
    sim.delay_controller(0.0)
    sim.walk((0.5, 0, 0))
    sim.run(1.2)
    assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.long
def test_on_stairs_it_keeps_the_robot_and_the_operator_can_creep_off():
    sim, controller = walking("stairs", STAIRS, seconds=4.5, speed=0.5)
    controller.mistake = "exception"
    sim.run(3.0)
    assert (sim.mode, sim.policy.name) == ("balancing", "stairs") and is_at_rest(sim)
    sim.walk((0.5, 0, 0))
    while sim.mode != "standing" and sim.time < 25:
        sim.run(0.5)
    assert sim.true_position[2] > 8 * 0.15 and not sim.fallen
    assert controller.starts == 1


def test_on_a_gentle_slope_it_hands_the_robot_back_during_the_next_walk():
    sim, controller = walking(world={"world.slope": 0.15}, speed=0.4)
    controller.mistake = "exception"
    sim.run(2.5)
    assert (sim.mode, sim.policy.name) == ("balancing", "stairs")
    sim.walk((0.4, 0, 0))
    sim.run(1.5)
    assert (sim.mode, sim.policy.name) == ("walking", "Spoilt")


def test_the_stop_chord_works_during_a_catch():
    sim, controller = walking()
    controller.mistake = "exception"
    sim.run(0.05)
    sim.press("L2", "B")
    assert sim.fault == "stop" and sim.motors.is_damping


@pytest.mark.parametrize(
    ("policy", "world", "kick"),
    [
        ("stairs", {"world.stair_height": 0.17}, 0),
        ("stairs", {"world.stair_height": -0.2}, 0),
        ("stairs", {"world.slope": 0.35}, 0),
        ("trot", {}, 1.5),
    ],
)
@pytest.mark.long
def test_a_healthy_walk_is_left_alone(policy, world, kick):
    sim, _ = walking(policy, world, speed=0.6)
    sim.push((0, kick, 0))
    sim.run(2.0 if kick else 5.0)
    assert sim.mode == "walking" and not catches(sim)


@pytest.mark.parametrize(
    ("riser", "speed", "seed"), [(0.17, 0.57, 207), (0.2, 0.53, 223), (0.21, 0.62, 218)]
)
def test_the_lurch_onto_a_first_step_is_no_fall(riser, speed, seed):
    sim, _ = walking("stairs", {"world.stair_height": riser, "seed": seed}, 3.2, speed)
    assert sim.true_position[2] > 0.3 + riser / 2
    assert sim.mode == "walking" and not catches(sim)


class Posing:
    """It stands, with its left legs folded by `bank` and its right ones stretched."""

    period = 0.02
    bank = 0.0

    def reset(self, state):
        self._pose = state.q.copy()

    def step(self, state, estimate, command):
        q = self._pose + self.bank * np.tile([0, -0.5, 1, 0, 0.5, -1], 2)
        return MotorCommand(q=q, kp=80.0, kd=2.0)


def test_a_calm_lean_as_into_a_turn_is_no_fall():
    controller = Posing()
    sim = Simulation(controller, sim=HELD)
    sim.walk((0.2, 0, 0))
    for controller.bank in np.linspace(0, 0.16, 10):
        sim.run(0.1)
    sim.run(2.5)
    assert tilt(sim.true_quaternion) == pytest.approx(0.21, abs=0.04)
    assert sim.mode == "walking" and not catches(sim)


@pytest.mark.parametrize(("seconds", "is_fall"), [(0.01, False), (0.06, True)])
def test_the_jolt_of_a_footfall_is_no_fall_but_a_lasting_roll_is(seconds, is_fall):
    sim, _ = walking(speed=0.3)
    guard, state = FallGuard(sim.policy.robot), sim.state
    alarms = []
    for time in np.arange(0, 0.2, 0.002):
        rate = 6.0 * (0.1 <= time < 0.1 + seconds)
        jolted = replace(state, time=time, gyro=np.array([rate, 0, 0]))
        seen = Situation(time, jolted, True, sim.estimate, None, None, None)
        alarms += guard.check(seen, sim.motors)
    assert bool(alarms) == is_fall


def test_it_is_on_for_a_simulated_go2_and_off_on_a_robot():
    assert Simulation().models.fallback.name == "stairs"
    assert Simulation([], "b2").models.fallback is None
    assert BridgeParameters().fallback_policy == ""


def test_a_fallback_that_depends_on_a_topic_or_gets_up_is_refused(tmp_path):
    term = Term("external", source="depth", points=2)
    bundle = str(with_terms(tmp_path / "sighted.onnx", term))
    for name, words in ((bundle, "give a blind policy"), ("get-up", "does not walk")):
        with pytest.raises(LegbridgeError, match=words):
            Simulation(parameters={"fallback_policy": name})


@pytest.mark.parametrize(
    ("mistake", "guard"), [("exception", "controller_failed"), ("soft", "falling")]
)
def test_the_explanation_of_a_run_tells_of_the_catch(mistake, guard, tmp_path, capsys):
    path, report = tmp_path / "run.mcap", tmp_path / "run.html"
    sim, controller = walking(record=path, speed=0.5)
    controller.mistake = mistake
    sim.run(2.0)
    sim.close()
    assert not sim.fallen
    options = ["--plot", f"{path}.png", "--report", str(report)]
    assert main(["replay", str(path), *options]) == 0
    text, page = capsys.readouterr().out, report.read_text()
    catch = f"stairs has taken over from Spoilt: {guard}"
    assert f"CAUGHT: {catch}" in text
    assert "Nothing was out of the ordinary" not in text and "Traceback" not in text
    assert '"badge">Caught<' in page and catch in page.partition("</header>")[0]
