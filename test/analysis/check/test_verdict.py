import dataclasses

import pytest

from legbridge import Robot
from legbridge.analysis.check import verdict
from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.parameters import CheckParameters, MeasureLimits, Required
from legbridge.analysis.check.result import Combination, Margin, Origin
from legbridge.analysis.wording import plain
from legbridge.events import Level
from legbridge.files import shipped
from legbridge.parameter_files import load_parameters


def levels(findings):
    return [(finding.name, finding.level) for finding in findings]


@pytest.mark.parametrize("name", MEASURES)
def test_each_limit_can_be_the_one_reason(name):
    limits = dataclasses.asdict(MeasureLimits())
    measures = {**limits, name: 1.01 * limits[name]}
    origins = {name: Origin(3.2, "RL_calf")}
    (reason,) = verdict.judge_measures(measures, limits, origins)
    assert reason.name == name
    assert reason.text.endswith("It is worst in RL_calf at 3.20 s.")


def test_the_shipped_file_has_the_defaults_and_every_axis_has_a_requirement():
    loaded = load_parameters(CheckParameters, "check", [shipped("config/check.yaml")])
    assert loaded == CheckParameters()
    assert loaded.required.push == 1.5
    assert loaded.required.delay == 0.02
    assert set(dataclasses.asdict(Required())) == {*AXES, "combinations"}


def test_thresholds_follow_the_size_of_the_robot():
    assert CheckParameters().scaled_to(Robot.load("go2")) == CheckParameters()
    b2 = Robot.load("b2")  # 0.7 m legs and 75 kg, against 0.426 m and 15 kg
    scaled = CheckParameters().scaled_to(b2)
    assert scaled.required.push == 1.9
    assert scaled.required.payload == pytest.approx(10, rel=0.05)
    assert scaled.required.delay == 0.02
    assert scaled.limits.power == pytest.approx(950, rel=0.05)
    assert scaled.limits.yaw_error == pytest.approx(0.23, rel=0.05)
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
