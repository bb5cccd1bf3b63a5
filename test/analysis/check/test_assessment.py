"""Whole checks and their episodes, on a coarser simulator than the command's."""

import dataclasses
import html
import re
from concurrent.futures import Executor, Future

import numpy as np
import onnx
import pytest
from networks import bundle, contract
from shared_data import SHARED, needs_shared

from legbridge import LegbridgeError, Policy, Robot
from legbridge.analysis.check import jobs, summary
from legbridge.analysis.check.assessment import check
from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.comparison import fair_runners
from legbridge.analysis.check.episode import Episode, Runner, Subject
from legbridge.analysis.check.jobs import TRIAL
from legbridge.analysis.check.parameters import CheckParameters
from legbridge.analysis.check.report import render
from legbridge.analysis.check.result import Series
from legbridge.analysis.check.sweep import plan_sweep
from legbridge.control.parameters import BridgeParameters
from legbridge.parameters import flatten, updated
from legbridge.policy.bundle import policy_path
from legbridge.sim.parameters import SimParameters
from legbridge.sim.scoring.walk import Segment

TROT = Policy.load().contract
COURSE_ONLY = CheckParameters(axes=(), combinations=0)
COARSE = SimParameters(state_rate=200, timestep=0.005)


class Lazy(Future):
    def __init__(self, job):
        super().__init__()
        self._job = job

    def result(self, timeout=None):
        if not self.done():
            self.set_result(self._job())
        return super().result()


class InProcess(Executor):
    """Runs a job when its result is wanted, so that a cancelled one costs nothing."""

    def submit(self, job, *arguments):
        return Lazy(lambda: job(*arguments))


def subject(path="", **bridge):
    return Subject(str(path), "", updated(BridgeParameters(), bridge), COARSE)


@pytest.fixture
def trot_with(tmp_path):
    """Writes the trot's network with changes to its contract, as if imported."""

    def write(**changes):
        changed = dataclasses.replace(TROT, **{"provenance": {}, **changes})
        path = tmp_path / "changed.onnx"
        path.write_bytes(bundle(changed, onnx.load(policy_path("trot"))))
        return path

    return write


def scaled_observation(name, factor):
    return [
        dataclasses.replace(term, scale=(np.array(term.scale) * factor).tolist())
        if term.name == name
        else term
        for term in TROT.observation
    ]


def scaled_action(factors):
    return (np.array(TROT.action_scale) * factors).tolist()


LEFT_FIRST = [TROT.joints[i] for i in (3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8)]
MISTAKES = {
    "joint order": ({"joints": LEFT_FIRST}, None),
    "sign": ({"action_scale": scaled_action([-1, 1, 1] * 4)}, None),
    "scale": ({"observation": scaled_observation("joint_velocity", 20)}, None),
    "action scale": ({"action_scale": scaled_action(0.5)}, "action_scale"),
    "rate": ({"period": TROT.period / 2}, "rate"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.long
def test_a_wrong_contract_gets_a_no_go_that_suspects_it_first(trot_with, mistake):
    changes, expected = MISTAKES[mistake]
    result = check(
        Runner(subject(trot_with(**changes))), COURSE_ONLY, InProcess()
    ).result
    assert result.verdict == "no-go"
    assert expected in [None, *(reason.name for reason in result.reasons)]
    text = summary.text([Series([result])])
    assert text.index("Suspect the contract") < text.index("Reason")
    assert not any(reason.remedy.startswith("train") for reason in result.reasons)


@pytest.mark.long
def test_a_failed_measure_is_traced_to_a_joint_and_highlighted_in_the_report():
    runner = Runner(subject())
    parameters = updated(COURSE_ONLY, {"limits.peak_torque": 0.2})
    assessment = check(runner, parameters, InProcess())
    result = assessment.result
    (reason,) = result.reasons
    origin = result.origins["peak_torque"]
    assert not result.suspicion
    assert f"in {origin.joint} at {origin.time:.2f} s" in reason.text

    trace = runner.run(assessment.measured).trace
    joint = runner.robot.joint_index(origin.joint)
    torque = trace.torque[np.abs(trace.step_time - origin.time).argmin(), joint]
    share = abs(torque) / runner.robot.torque_limit[joint]
    assert share == pytest.approx(result.measures["peak_torque"])

    page = render([Series([result])], runner, assessment)
    assert page.count('<td class="failing">') == 1
    assert page.count('class="chart failing"') == 2
    assert html.escape(reason.text) in page
    assert re.search(r"peak torque +\d+ % of max !", summary.text([Series([result])]))


@pytest.mark.parametrize(("required", "is_met"), [(0.9, True), (0.2, False)])
def test_the_search_brackets_the_margin_and_tries_the_required_level(required, is_met):
    axis = dataclasses.replace(AXES["motor_strength"], ladder=(0.1,), real=0.9)
    rungs = jobs.search(subject(), axis, required, [1])
    failures = {rung.level: rung.failure for rung in rungs}
    assert (failures[required] is None) == is_met
    assert failures[0.1] is not None
    assert jobs.hardest_survived(axis, rungs) == 0.9


@pytest.mark.long
def test_a_fall_at_an_assumed_level_is_repeated_and_counts_if_it_comes_again():
    violent = dataclasses.replace(AXES["push"], ladder=(8.0,), real=8.0)
    (rung,) = jobs.search(subject(), violent, 8.0, [0])
    assert (rung.harms, rung.is_rare) == (3, False)
    measured = dataclasses.replace(violent, ground="measured")
    assert len(jobs.search(subject(), measured, 8.0, [0])[0].outcomes) == 1


def test_a_guard_that_stops_the_robot_on_its_feet_does_no_harm():
    runner = Runner(subject())
    sparse = {"faults.start": 2.0, "faults.state_rate": 25.0}
    stopped = runner.run(jobs.under({}, 1, **sparse)).failure
    assert "stopped by the guard" in stopped.what and not stopped.is_harmful
    assert runner.run(jobs.under({"push": 7.0}, 1)).failure.is_harmful


def test_sensor_noise_is_not_survived_by_a_policy_that_it_makes_chatter():
    runner = Runner(dataclasses.replace(subject(), most_chatter=8.0))
    assert runner.run(jobs.under({"noise": 1.4}, 1)).failure is None
    assert "chatters" in runner.run(jobs.under({"noise": 15.0}, 1)).failure.what


def test_no_level_makes_an_identified_robot_better_than_it_is():
    heavy = updated(COARSE, {"world.payload": 4.0, "world.motor_strength": 0.75})
    runner = Runner(dataclasses.replace(subject(), sim=heavy))
    plant = runner.prepare(jobs.under({"payload": 2, "motor_strength": 0.6}, 1)).plant
    assert plant.model.body_mass.sum() == pytest.approx(runner.robot.mass + 4)
    assert plant.strength == pytest.approx(0.6)


def test_policies_are_compared_on_the_commands_that_all_allow(trot_with):
    slow = str(trot_with(command_ranges=[[-0.3, 0.6], [-0.9, 0.9], [-0.5, 0.5]]))
    for sources in (["trot", slow], [slow, "trot"]):
        for runner in fair_runners(subject(), sources):
            assert runner.command_ranges() == [(-0.3, 0.6), (-0.6, 0.6), (-0.5, 0.5)]
            fast = Episode("", (Segment(1.2, (1.0, 0.0, 0.0)),), 0)
            assert runner.run(fast).trace.command[-1, 0] == pytest.approx(0.6)


@needs_shared
@pytest.mark.long
def test_a_shuffle_on_a_narrow_track_gets_cautions_and_still_a_go():
    runner = Runner(subject(SHARED / "trained/go2_stairs_560m.onnx"))
    result = check(runner, COURSE_ONLY, InProcess()).result
    assert result.verdict == "go"
    assert {"foot_lift", "track_width"} <= {one.name for one in result.cautions}


def test_a_flight_is_survived_only_if_it_is_crossed_both_ways():
    axis = dataclasses.replace(AXES["stairs"], ladder=(0.3,), real=0.02)
    low, tall = jobs.search(subject(), axis, 0.0, [1])
    risers = [one.episode.conditions["world.stair_height"] for one in low.outcomes]
    assert risers == [0.02, -0.02]
    assert low.failure is None
    assert str(tall.outcomes[0].failure).endswith("on the way up")
    assert tall.failure.is_harmful


@pytest.mark.parametrize(
    ("ranges", "given", "required"),
    [
        ({}, -1, 0.0),
        ({"stairs": [0, 0.25]}, -1, 0.17),
        ({"stairs": [0, 0.1]}, -1, 0.1),
        ({}, 0.05, 0.05),
    ],
)
def test_stairs_are_required_of_a_policy_that_was_trained_for_them(
    trot_with, ranges, given, required
):
    runner = Runner(subject(trot_with(provenance={"training_ranges": ranges})))
    parameters = updated(CheckParameters(), {"required.stairs": given})
    assert plan_sweep(runner, parameters, None).required["stairs"] == required


def test_a_mix_stays_within_what_real_robots_show_and_reaches_the_simulator():
    axes = [axis for axis in AXES.values() if axis.name != "stairs"]
    used = set()
    for seed in jobs.seeds(0, 12, "mix"):
        episode = jobs.combination(axes, seed)
        values = flatten(updated(SimParameters(), episode.conditions))
        values["faults.push"] = episode.push
        for axis in axes:
            if axis.label in episode.title:
                severity = axis.severity(values[axis.parameter])
                assert 0 < severity <= axis.severity(axis.real)
                used.add(axis.name)
    assert len(used) == len(axes)


def test_an_episode_does_not_depend_on_those_that_its_worker_ran_before():
    runner = Runner(subject())
    episode = jobs.under({"jitter": 0.01, "push": 0.5}, 3)
    episode = dataclasses.replace(episode, script=TRIAL[2:])
    np.testing.assert_array_equal(
        runner.run(episode).trace.q, runner.run(episode).trace.q
    )


def test_a_bundle_that_is_replaced_during_the_check_is_refused(tmp_path):
    path = tmp_path / "policy.onnx"
    path.write_bytes(bundle(contract()))
    loaded = Runner(subject(path)).subject
    path.write_bytes(bundle(contract(period=0.01)))
    with pytest.raises(LegbridgeError, match="changed during the check"):
        Runner(loaded)


def write_stander(path, robot, **changes):
    """A bundle that holds the standing pose, whatever it sees."""
    description = contract(
        robot=robot,
        joints=robot.joint_names,
        default_pose=robot.standing_pose.tolist(),
        kp=[robot.gains.stand_kp] * 12,
        kd=[robot.gains.stand_kd] * 12,
        action_scale=[0] * 12,
        **changes,
    )
    path.write_bytes(bundle(description))
    return path


@pytest.mark.parametrize("name", ["a1", "b2"])
def test_another_robot_is_simulated_and_its_script_is_scaled(tmp_path, name):
    robot = Robot.load(name)
    runner = Runner(subject(write_stander(tmp_path / "stander.onnx", robot)))
    run = runner.run(Episode("", (Segment(1.5, (0.5, 0.0, 0.0)),), 0))
    speed = 0.5 * np.sqrt(robot.leg_length / 0.426)
    assert run.trace.command[-1, 0] == pytest.approx(speed)
    assert run.trace.position[-1, 2] == pytest.approx(robot.standing_height, rel=0.15)
    assert str(run.failure).endswith("% of the commanded distance")


TERM = """
class Seven:
    def __init__(self, robot):
        pass

    def __call__(self, state, estimate, command):
        return [7.0]
"""


def test_scans_commands_topics_and_users_terms_all_reach_the_policy(tmp_path):
    observation = [
        {"name": "height_scan", "grid": {"x": [0.0, 1.1], "y": [0.0]}},
        {"name": "extra_commands", "names": ["height"]},
        {"name": "external", "source": "own", "points": 1},
        {"name": "external", "source": "camera", "values": [3.0]},
    ]
    path = write_stander(
        tmp_path / "seeing.onnx",
        Robot.load("go2"),
        observation=observation,
        commands=[{"name": "height", "range": [0, 1], "default": 0.5, "rate": 100}],
    )
    (tmp_path / "terms.py").write_text(TERM)
    bridge = {
        "inputs.terms": [f"own={tmp_path / 'terms.py'}:Seven"],
        "commands": ["height=0.25", "of_another_policy=1"],
        "active_policy": "another",
    }
    runner = Runner(subject(path, **bridge))
    walk = runner.prepare(jobs.on_stairs(0.15, 0, runner.robot))
    assert walk.play([Segment(0.5, (0.0, 0.0, 0.0))])
    below, ahead, *others = walk.sim.bridge.policy.observation
    assert below - ahead == pytest.approx(0.15, abs=0.03)
    assert others == pytest.approx([0.25, 7, 3])
    assert runner.topic_inputs() == ["camera"]


def test_a_get_up_policy_that_lies_still_gets_a_no_go(tmp_path, monkeypatch):
    monkeypatch.setattr("legbridge.analysis.check.assessment.FALLS", 3)
    path = write_stander(tmp_path / "up.onnx", Robot.load("go2"), purpose="get-up")
    runner = Runner(subject(path, **{"get_up.timeout": 1.0}))
    assessment = check(runner, CheckParameters(), InProcess())
    result = assessment.result
    assert result.failed_measures[0] == "failed_get_ups"
    assert result.measures["failed_get_ups"] > 0.5
    assert "while getting up" in result.first_to_fail
    assert not result.margins
    assert "Getting up" in render([Series([result])], runner, assessment)
