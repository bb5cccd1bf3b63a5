import dataclasses

import pytest

from legbridge import Robot
from legbridge.analysis.check import verdict
from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.parameters import (
    Cautions,
    CheckParameters,
    MeasureLimits,
    Required,
)
from legbridge.analysis.check.result import Combination, Margin, Origin
from legbridge.analysis.wording import plain
from legbridge.events import Level
from legbridge.files import shipped
from legbridge.parameter_files import load_parameters


def levels(findings):
    return [(finding.name, finding.level) for finding in findings]


LIMITS = dataclasses.asdict(MeasureLimits())
ADVISED = dataclasses.asdict(Cautions())


@pytest.mark.parametrize("name", LIMITS)
def test_each_limit_can_be_the_one_reason(name):
    origins = {name: Origin(3.2, "RL_calf")}
    measures = {name: 1.01 * LIMITS[name]}
    (reason,) = verdict.judge_measures(measures, LIMITS, ADVISED, origins)
    assert (reason.name, reason.level) == (name, Level.ERROR)
    assert reason.text.endswith("It is worst in RL_calf at 3.20 s.")


def test_a_poor_gait_is_a_caution_and_chatter_and_heat_are_reasons():
    poor = {"response_error": 1.0, "foot_lift": 0.01, "track_width": 0.11}
    harmful = {"chatter": 9.0, "sustained_torque": 0.6}
    fine = {"tracking_error": 0.1, "leg_contact": 0.0, "trunk_pitch": 0.05}
    found = verdict.judge_measures({**poor, **harmful, **fine}, LIMITS, ADVISED, {})
    expected = {
        **dict.fromkeys(poor, Level.WARN),
        **dict.fromkeys(harmful, Level.ERROR),
    }
    assert dict(levels(found)) == expected
    assert set(MEASURES) == {*LIMITS, *ADVISED}


def test_the_shipped_file_has_the_defaults_and_every_axis_has_a_requirement():
    loaded = load_parameters(CheckParameters, "check", [shipped("config/check.yaml")])
    assert loaded == CheckParameters()
    for name in AXES.keys() - {"slope", "step", "stairs"}:
        assert getattr(loaded.required, name) == AXES[name].real
    assert set(dataclasses.asdict(Required())) == {*AXES, "combinations"}


def test_thresholds_follow_the_size_of_the_robot():
    assert CheckParameters().scaled_to(Robot.load("go2")) == CheckParameters()
    b2 = Robot.load("b2")  # 0.7 m legs and 75 kg, against 0.426 m and 15 kg
    scaled = CheckParameters().scaled_to(b2)
    assert scaled.required.push == 1.3
    assert scaled.required.payload == pytest.approx(10, rel=0.05)
    assert scaled.required.delay == 0.015
    assert scaled.cautions.power == pytest.approx(950, rel=0.05)
    assert scaled.cautions.yaw_error == pytest.approx(0.23, rel=0.05)
    assert AXES["stairs"].for_robot(b2).real == 0.17
    assert AXES["stairs"].for_robot(b2).ladder[-1] > 0.35


def test_a_failed_requirement_is_a_reason_and_a_failed_real_level_a_caution():
    margins = {
        "push": Margin(3.0, 3.5, "falls", 1.5, 1.0, ""),
        "friction": Margin(0.6, 0.4, "falls", 0.4, 0.4, ""),
        "step": Margin(0.01, 0.02, "falls", 0.0, 0.02, ""),
    }
    found = levels(verdict.judge_margins(margins))
    assert found == [("friction", Level.ERROR), ("step", Level.WARN)]
    del margins["friction"]
    assert verdict.weakest(margins) == "step"


def test_only_harm_at_a_real_level_is_a_reason_unless_the_user_requires_more():
    def level(name, *values, **fields):
        (finding,) = verdict.judge_margins({name: Margin(*values, **fields)})
        return finding.level

    thin = (1.0, 1.5, "falls", 1.0, 1.0, "assumed: a push")
    assert level("push", *thin, reserve=1.5) is Level.WARN
    assert "are assumed to meet 1 m/s" in verdict.first_to_fail({"push": Margin(*thin)})
    slow = (1.0, 2.0, "covers only 30 %")
    assert level("payload", *slow, 2.0, 2.0, "", is_harmful=False) is Level.WARN
    assert level("payload", *slow, 5.0, 2.0, "", is_harmful=False) is Level.ERROR


def test_stairs_count_only_against_a_policy_that_must_climb_them():
    flat = {"stairs": Margin(0.04, 0.08, "gets stuck", 0.0, 0.17, "")}
    assert verdict.judge_margins(flat) == []
    assert verdict.first_to_fail(flat) == ""
    climber = {"stairs": dataclasses.replace(flat["stairs"], required=0.17)}
    assert levels(verdict.judge_margins(climber)) == [("stairs", Level.ERROR)]


@pytest.mark.parametrize(
    ("failures", "reasons", "cautions"), [(0, 0, 0), (3, 0, 1), (4, 1, 0)]
)
def test_a_few_failed_mixes_are_a_caution_and_more_a_reason(
    failures, reasons, cautions
):
    mixes = [Combination("ice", "falls" if i < failures else "") for i in range(12)]
    found = [finding.level for finding in verdict.judge_combinations(mixes, 0.75)]
    assert found == [Level.ERROR] * reasons + [Level.WARN] * cautions


def test_numbers_have_no_exponent():
    values = (1.9e-12, -1e-9, 1234.5, 0.01149, 110.00000001)
    assert [plain(value) for value in values] == ["0", "0", "1230", "0.0115", "110"]
