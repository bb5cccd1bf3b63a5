import dataclasses
import re

import numpy as np
import pytest

from legbridge import Estimator, Policy, Simulation
from legbridge.analysis.check import summary, verdict
from legbridge.analysis.identification.excerpt import load_excerpt
from legbridge.analysis.identification.gap import RecordedRobot
from legbridge.analysis.identification.measurements import Measurement
from legbridge.control.modes import Action
from legbridge.parameters import flatten, updated
from legbridge.sim.joints import JointParameters
from legbridge.sim.parameters import SimParameters

HEAVY = JointParameters(armature=(0.043, 0.043, 0.073), delay=0.012)
RANGES = {
    "delay": (0, 0.02),
    "armature_scale": (0.5, 1.5),
    "gyro_noise": (0, 0.005),
    "accel_noise": (0.1, 0.2),
}
KEYS = ("t", "q", "dq", "tau_est", "quat_wxyz", "gyro", "accel", "q_target")


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """The trot stands and walks with twice the usual armature. It has no gains."""
    parameters = updated(SimParameters(joints=HEAVY), {"builtin.start": "held"})
    sim = Simulation(sim=flatten(parameters))
    rows = []

    def record(seconds):
        for _ in range(round(seconds * parameters.state_rate)):
            sim.step()
            rows.append([*vars(sim.bridge.state).values(), sim.bridge.motors.q])

    sim.stand()
    sim.run(1.0)
    record(0.5)
    sim.command = (0.7, 0.3, 0.5)
    assert sim.act(Action.WALK).success
    sim.run(0.5)
    record(5.0)
    path = tmp_path_factory.mktemp("walk") / "walk.npz"
    np.savez(path, **{key: np.array(column) for key, column in zip(KEYS, zip(*rows))})
    return load_excerpt(path)


@pytest.fixture(scope="module")
def recorded(walk):
    return RecordedRobot.of(walk, "")


@pytest.fixture(scope="module")
def gap(recorded):
    """To the robot's own model."""
    measurements = recorded.measurements({"training_ranges": RANGES})
    gap = recorded.gap(SimParameters(), Estimator.load())
    return dataclasses.replace(gap, measurements=measurements)


def test_gains_are_read_from_the_torques(walk):
    policy = Policy.load()
    assert walk.gains_fitted
    assert not walk.in_air
    np.testing.assert_allclose(walk.commands.kp[0], policy.kp, rtol=0.1)
    np.testing.assert_allclose(walk.commands.kd[0], policy.kd, rtol=0.2)


def test_delay_armature_and_noise_of_a_simulated_walk_are_measured(gap):
    found = {one.name: one for one in gap.measurements}
    assert found["delay"].high == pytest.approx(0.012, rel=0.1)
    assert not found["delay"].is_bound
    assert found["armature_scale"].low == pytest.approx(2, rel=0.2)
    assert found["armature_scale"].high == pytest.approx(2, rel=0.2)
    assert found["gyro_noise"].high == pytest.approx(0.012, rel=0.3)
    assert found["accel_noise"].high == pytest.approx(0.065, rel=0.3)
    assert gap.incidents == []


def test_each_measurement_is_placed_against_the_training_range(gap):
    standings = {one.name: one.standing for one in gap.measurements}
    assert [standings[name] for name in RANGES] == [
        "inside",
        *["outside"] * 2,
        "inside",
    ]
    assert standings["dq_noise"] == "unknown"
    assert "RL_calf" in summary.gap_text(gap)
    assert re.search("armature scale .* outside !", summary.gap_text(gap))


@pytest.mark.parametrize("ranges", ["wide", {"delay": "short"}, {"delay": [0, None]}])
def test_training_ranges_that_make_no_sense_count_as_not_stated(ranges):
    delay = Measurement("delay", "s", 0.01, 0.01)
    assert delay.placed({"training_ranges": ranges}).standing == "unknown"


def test_a_delay_of_next_to_nothing_is_shown_as_zero(gap):
    tiny = dataclasses.replace(gap, measurements=[Measurement("delay", "s", 0, 2e-15)])
    assert "delay   0 ms" in summary.gap_text(tiny)


def test_the_gap_closes_on_the_twin(recorded, gap):
    twin = SimParameters(joints=recorded.twin.joint_parameters())
    closed = recorded.gap(twin, Estimator.load())
    assert np.mean(closed.joints["q"].gap) < 0.4 * np.mean(gap.joints["q"].gap)
    assert np.mean(closed.imu["gyro"].gap) < np.mean(gap.imu["gyro"].gap)


def test_a_fall_and_the_fault_that_follows_it_are_mentioned(gap, tmp_path):
    path = tmp_path / "fall.mcap"
    with Simulation(Policy.load(), sim={"builtin.start": "held"}, record=path) as sim:
        sim.stand()
        sim.walk((0.5, 0, 0))
        sim.run(1.0)
        pushed_at = sim.time
        sim.push((0, 8, 0))
        sim.run(1.0)
    fall, fault = load_excerpt(path).incidents
    assert "fell over" in fall
    assert 0 < float(fall.split()[-2]) - pushed_at + 0.05 < 1
    assert "The bridge stopped the recorded robot" in fault
    cautions = verdict.judge_gap(dataclasses.replace(gap, incidents=[fall]))
    assert cautions[0].text == fall
