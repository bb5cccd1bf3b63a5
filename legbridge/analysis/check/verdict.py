"""Turn figures into findings. An error is a reason against a go; a warning is not."""

from __future__ import annotations

from collections import Counter
from typing import Mapping, Sequence

from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.result import Combination, Margin, Origin
from legbridge.analysis.identification.gap import Gap
from legbridge.events import Finding, Level
from legbridge.sim.scoring.walk import Failure


def judge_course(failure: Failure | None) -> list[Finding]:
    if not failure:
        return []
    moment = "" if failure.time is None else f", {failure.time:.1f} s into the course"
    text = f"With nothing against it, the robot {failure}{moment}."
    if failure.detail:
        text += f' The bridge says: "{failure.detail}"'
    remedy = (
        "train on this robot's model, with wider randomisation. If only a high speed "
        "fails, lower the bridge's limits.velocity"
    )
    return [Finding("course", Level.ERROR, text, remedy)]


def judge_measures(
    measures: Mapping[str, float],
    limits: Mapping[str, float],
    caution_limits: Mapping[str, float],
    origins: Mapping[str, Origin],
) -> list[Finding]:
    findings = []
    for name, value in measures.items():
        measure = MEASURES[name]
        for level, bounds in ((Level.ERROR, limits), (Level.WARN, caution_limits)):
            if name not in bounds or not measure.is_beyond(value, bounds[name]):
                continue
            side = "under" if measure.is_more_better else "over"
            kind = "the limit of" if level is Level.ERROR else "the advised"
            bound = f"{side} {kind} {measure.show(bounds[name])}"
            text = f"Its {measure.label} is {measure.show(value)}, {bound}."
            if name in origins:
                text += f" It is worst {describe_origin(origins[name])}."
            findings.append(Finding(name, level, text, measure.remedy))
            break
    return findings


def describe_origin(origin: Origin) -> str:
    moment = f"at {origin.time:.2f} s"
    return f"in {origin.joint} {moment}" if origin.joint else moment


def survives(name: str, margin: Margin, level: float) -> bool:
    return AXES[name].severity(margin.survived) >= AXES[name].severity(level)


def is_short(name: str, margin: Margin) -> bool:
    """Whether the margin is a reason against a go.

    At a real level only harm counts. A user who requires more wants it walked.
    """
    severity = AXES[name].severity
    is_strict = severity(margin.required) > severity(margin.real)
    counts = margin.is_harmful or is_strict
    return counts and not survives(name, margin, margin.required)


def real_level(name: str, margin: Margin) -> str:
    """Such as "1 m/s, assumed"."""
    level = AXES[name].show(margin.real)
    return f"{level}, assumed" if margin.is_assumed else level


def judge_margins(margins: Mapping[str, Margin]) -> list[Finding]:
    findings = []
    for name, margin in _expected(margins).items():
        axis = AXES[name]
        level = Level.WARN
        real = f"{axis.show(margin.real)} ({margin.real_ground})"
        if is_short(name, margin):
            level = Level.ERROR
            is_real = margin.required == margin.real
            need = f"a go needs {real if is_real else axis.show(margin.required)}"
        elif not survives(name, margin, margin.real):
            need = f"expect {real}"
        elif margin.reserve and not survives(name, margin, margin.reserve):
            need = f"that leaves little reserve beyond {real}"
        else:
            continue
        text = f"{_failing(name, margin)}; {need}."
        findings.append(Finding(name, level, text, axis.remedy))
    return findings


def judge_combinations(mixes: Sequence[Combination], required: float) -> list[Finding]:
    failed = [mix for mix in mixes if mix.failure]
    if not failed:
        return []
    harmful = [mix for mix in failed if mix.is_harmful]
    example = (harmful or failed)[0]
    text = (
        f"It fails {len(failed)} of {len(mixes)} mixes of everyday conditions. For "
        f"example, with {example.conditions}, the robot {example.failure}."
    )
    remedy = "train with wider randomisation, starting with the smallest margins"
    is_too_many = len(mixes) - len(harmful) < required * len(mixes)
    level = Level.ERROR if is_too_many else Level.WARN
    return [Finding("combinations", level, text, remedy)]


def judge_gap(gap: Gap | None) -> list[Finding]:
    """Cautions only, since it is the sweep that says whether the policy copes."""
    if gap is None:
        return []
    remedy = "run legbridge replay on the recording, which explains what happened"
    cautions = [
        Finding("recording", Level.WARN, text, remedy) for text in gap.incidents
    ]
    outside = [one.name for one in gap.measurements if one.standing == "outside"]
    if outside:
        text = (
            "The recorded robot is outside what the policy was trained on, in "
            f"{', '.join(outside).replace('_', ' ')}."
        )
        remedy = "fine-tune with the file that legbridge identify writes"
        cautions.append(Finding("training_range", Level.WARN, text, remedy))
    return cautions


def judge_topic_inputs(names: Sequence[str]) -> list[Finding]:
    if not names:
        return []
    text = (
        "These inputs come from topics on the robot, but were held at their defaults "
        f"here: {', '.join(names)}."
    )
    remedy = "supply each with a class of your own, under the bridge's inputs.terms"
    return [Finding("inputs", Level.WARN, text, remedy)]


def judge_skipped(swept: Sequence[str]) -> list[Finding]:
    labels = [axis.label for name, axis in AXES.items() if name not in swept]
    if not labels:
        return []
    text = f"These were not swept: {', '.join(labels)}."
    return [Finding("skipped", Level.WARN, text, "leave out the parameter axes")]


def weakest(margins: Mapping[str, Margin]) -> str | None:
    """The axis that fails at the smallest multiple of its real level, if any fails."""
    multiples = {}
    for name, margin in _expected(margins).items():
        if margin.failed is not None:
            severity = AXES[name].severity
            edge = (severity(margin.survived) + severity(margin.failed)) / 2
            multiples[name] = edge / severity(margin.real)
    return min(multiples, key=multiples.__getitem__, default=None)


def first_to_fail(margins: Mapping[str, Margin]) -> str:
    name = weakest(margins)
    if name is not None:
        margin = margins[name]
        meet = "are assumed to meet" if margin.is_assumed else "meet"
        real = AXES[name].show(margin.real)
        return f"{_failing(name, margin)}; real robots {meet} {real}."
    if margins and all(margin.failed is None for margin in margins.values()):
        return "Nothing that was swept made it fail."
    return ""


def commonest_failure(failures: Sequence[Failure | None]) -> str:
    """A sentence on the failures of like episodes, or nothing if there were none."""
    counts = Counter(str(failure) for failure in failures if failure)
    if not counts:
        return ""
    ((text, count),) = counts.most_common(1)
    return f"In {count} of {len(failures)} episodes the robot {text}."


def _expected(margins: Mapping[str, Margin]) -> dict[str, Margin]:
    """Without the stairs, if the policy is not meant for any."""
    return {
        name: margin
        for name, margin in margins.items()
        if name != "stairs" or margin.required > 0
    }


def _failing(name: str, margin: Margin) -> str:
    assert margin.failed is not None
    level = AXES[name].show(margin.failed)
    return f"With {AXES[name].label} at {level} the robot {margin.failure}"
