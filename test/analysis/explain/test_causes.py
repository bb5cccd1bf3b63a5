"""Simulated runs with a planted cause, which the explanation must rank first."""

import dataclasses
import re

import numpy as np
import pytest
from shared_data import SHARED, needs_shared
from simulated_runs import ALONE, PLANTED_AT, clean_run, fall, record

from legbridge.analysis.explain.anomalies import Anomaly, ranked
from legbridge.analysis.explain.explanation import explain
from legbridge.analysis.explain.motion_faults import find_motion_faults
from legbridge.analysis.explain.words import shortened, timeline
from legbridge.analysis.logs.samples import RecordedEvent
from legbridge.control.modes import Action


def faults(**values):
    return lambda run: run.set_faults(start=run.time, **values)


def first_number(text):
    return float(re.search(r"\d+(\.\d+)?", text)[0])


@pytest.fixture(scope="module")
def clean():
    return explain(clean_run())


def test_a_clean_run_with_a_payload_and_a_swerve_raises_nothing(clean):
    assert clean.anomalies == []
    assert clean.fault_time is None


@pytest.mark.parametrize(
    ("kind", "plant", "after", "joint", "size"),
    [
        ("encoder", faults(encoder_joint="FL_calf", encoder_error=0.25), 0.5, 5, 0.25),
        ("motor", faults(weak_joint="RR_thigh", weak_strength=0.5), 3.2, 7, 50),
        ("stuck", faults(trapped_joint="RR_thigh"), 2.0, 7, None),
        ("delay", faults(delay=0.1, lag_rate=0.1), 1.5, None, 100),
        ("stall", faults(stall=0.3, duration=1.0), 0.6, None, 300),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_ranked_first_with_its_start_its_joint_and_its_size(
    kind, plant, after, joint, size
):
    first = explain(record(kind, plant, after)).anomalies[0]
    assert first.kind == kind
    assert first.joint == joint
    assert first.start == pytest.approx(PLANTED_AT, abs=0.5)
    if size is not None:
        assert first_number(first.text) == pytest.approx(size, rel=0.25)


@pytest.mark.parametrize(
    ("joint", "name", "error"),
    [(7, "RR_thigh", 0.2), (5, "FL_calf", -0.35)],
    ids=["free", "into its stop"],
)
@pytest.mark.long
def test_an_encoder_that_is_off_from_the_start_is_found(joint, name, error):
    sim = {"faults.encoder_joint": name, "faults.encoder_error": error}
    (first,) = explain(record(name, lambda run: None, 6.0, sim)).anomalies
    assert (first.kind, first.joint) == ("encoder", joint)
    assert first_number(first.text) == pytest.approx(abs(error), rel=0.25)
    assert ("too high" if error > 0 else "too low") in first.text


def test_a_tilted_imu_is_told_from_a_slope():
    tilted = record("imu", lambda run: None, 2.6, {"sensors.imu_tilt": 0.15})
    first = explain(tilted).anomalies[0]
    assert first.kind == "imu"
    assert first_number(first.text) == pytest.approx(np.degrees(0.15), abs=1.5)
    sloped = record("slope", lambda run: None, 2.6, {"world.slope": 0.15})
    assert explain(sloped).anomalies == []


def test_a_push_comes_before_the_fall_that_it_causes():
    result = explain(fall())
    push = result.anomalies[0]
    assert push.kind == "push"
    assert "to the left" in push.text
    assert push.start == pytest.approx(PLANTED_AT, abs=0.15)
    assert "tilt" in [anomaly.kind for anomaly in result.anomalies[1:]]
    assert result.fault_time == result.run.fault.time > push.start


def test_motors_that_are_all_weak_are_named_with_their_strength():
    path = record("weak", lambda run: None, 4.0, {"world.motor_strength": 0.55})
    first = explain(path).anomalies[0]
    assert first.kind == "load"
    assert first_number(first.text) == pytest.approx(1 / 0.55, abs=0.1)
    strength = re.search(r"whether all motors give (\d+) %", first.text)[1]
    assert int(strength) == pytest.approx(55, abs=3)


def test_a_hard_push_comes_before_a_load_that_the_robot_had_borne():
    def plant(run):
        run.run(2.0)
        run.push((0, 5.0, 0))

    path = record("laden", plant, 1.2, {"world.payload": 8.0}, parameters=ALONE)
    assert [one.kind for one in explain(path).anomalies[:2]] == ["push", "load"]


def test_the_first_fault_is_explained_and_not_the_get_up_that_fails_after_it():
    def plant(run):
        run.push((0, 0.9, 0))
        run.run(6.0)
        run.push((0, 7.0, 0))
        run.run(4.0)
        run.reset()
        run.act(Action.STAND)

    parameters = {**ALONE, "get_up_policy": "get-up", "get_up.timeout": 1.0}
    weak = {**parameters, "get_up.torque": 0.2}
    result = explain(record("twice", plant, 2.0, parameters=weak))
    faults = [event.name for event in result.run.events if event.is_fault]
    assert faults[1:] == ["get_up_timeout"]
    bump, push = sorted(one.start for one in result.anomalies if one.kind == "push")[:2]
    assert push - bump == pytest.approx(6.0, abs=0.3)
    assert result.anomalies[0].start == push


def test_a_bridge_that_hangs_is_found_on_a_robot_that_speaks_joint_states():
    sim = {"driver": "joint_state"}
    path = record("hang", lambda run: run.pause_bridge(0.12), 0.2, sim)
    first = explain(path).anomalies[0]
    assert first.kind == "stall"
    assert first_number(first.text) == pytest.approx(120, abs=10)


def test_a_constant_delay_shows_in_the_torques():
    path = record("slow", lambda run: None, 0.5, {"joints.delay": 0.04})
    first = explain(path).anomalies[0]
    assert first.kind == "delay"
    assert first_number(first.text) == pytest.approx(40, abs=6)


def test_torques_and_temperatures_that_a_robot_reports_are_judged(clean):
    run = clean.run
    is_late = run.time > PLANTED_AT
    tau = run.tau.copy()
    tau[is_late, 2] *= 0.3
    tau[run.time > 4.0, 3] = run.robot.torque_limit[3]
    temperature = run.temperature.copy()
    temperature[is_late, 10] = 95
    changed = dataclasses.replace(run, tau=tau, temperature=temperature)
    anomalies = ranked(find_motion_faults(changed, run.is_on_its_feet()), None)
    found = [(anomaly.kind, anomaly.joint) for anomaly in anomalies]
    assert found[0] == ("motor", 2)
    assert {("temperature", 10), ("torque", 3)} <= set(found)


def test_what_led_to_the_fault_outranks_an_earlier_hiccup():
    hiccup = Anomaly("stall", 3.0, 3.1, "")
    lean = Anomaly("tilt", 19.0, 22.0, "")
    push = Anomaly("push", 19.5, 19.8, "")
    assert ranked([hiccup, lean, push], fault_time=20.0) == [push, hiccup, lean]
    assert ranked([push, lean, hiccup], fault_time=None) == [hiccup, push, lean]


def test_a_long_timeline_folds_repeats_and_keeps_its_fault():
    events = [RecordedEvent(10.0 * i, "joint_limit", "held\x1b") for i in range(50)]
    events += [RecordedEvent(i, "mode", "walking") for i in range(500)]
    events.append(RecordedEvent(250.5, "tilt", "damping until reset: it leans"))
    texts = [entry.text for entry in shortened(timeline(events, []), 20)]
    assert len(texts) <= 21
    assert texts[0] == "joint_limit: held  (50 times, until 490.0 s)"
    assert "FAULT tilt: damping until reset: it leans" in texts


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "vicon/standard-replay-position.npz",
        "vicon/transparent-replay-position.npz",
        "vicon-more/treadmill.npz",
        "stock/stop3.npz",
        "stock/walking5.csv",
    ],
)
def test_healthy_real_robots_raise_nothing(name):
    assert explain(SHARED / "logs" / name).anomalies == []
