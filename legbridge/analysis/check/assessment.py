"""Check one bundle: run its episodes, and weigh what they show."""

from __future__ import annotations

import dataclasses
import math
from concurrent.futures import Executor
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from legbridge.analysis.check import jobs, suspects, verdict
from legbridge.analysis.check.axes import Axis
from legbridge.analysis.check.episode import Episode, Runner
from legbridge.analysis.check.jobs import Outcome, Rung
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.parameters import CheckParameters
from legbridge.analysis.check.result import Combination, Margin, Origin, Result
from legbridge.analysis.check.sweep import (
    Sweep,
    plan_sweep,
    progress_bar,
    results,
    sweep,
)
from legbridge.analysis.identification.gap import Gap
from legbridge.analysis.wording import joint_label
from legbridge.events import Finding, Level
from legbridge.robot import Robot
from legbridge.sim.scoring.measures import Measured

FALLS = 20
_CONTROLLER_REMEDY = "repeat it in Simulation, where you can stop in your controller"
_NO_HARDWARE = (
    "No hardware data from your robot went into this verdict: only simulation, and "
    "figures from public recordings of Go2s."
)


class Assessment(NamedTuple):
    result: Result
    measured: Episode
    """The episode to which the result's origins refer."""
    worst: Episode
    """The episode that shows the bundle at its worst."""


def check(
    runner: Runner, parameters: CheckParameters, pool: Executor, gap: Gap | None = None
) -> Assessment:
    """The thresholds in `parameters` must already be scaled to the robot."""
    contract = runner.policy.contract
    assess = _getting_up if runner.policy.purpose == "get-up" else _walking
    result, measured, worst = assess(runner, parameters, pool, gap)
    suspicion = suspects.suspicion(contract, result.reasons) if contract else ""
    if contract is None:
        result = _for_controller(result)
    if suspicion:
        reasons = [suspects.contract_first(reason) for reason in result.reasons]
        result = dataclasses.replace(result, suspicion=suspicion, reasons=reasons)
    return Assessment(result, measured, worst)


def _for_controller(result: Result) -> Result:
    """The remedies are about training and importing, so they do not apply."""
    reasons, cautions = (
        [dataclasses.replace(one, remedy=_CONTROLLER_REMEDY) for one in findings]
        for findings in (result.reasons, result.cautions)
    )
    return dataclasses.replace(result, reasons=reasons, cautions=cautions)


def _walking(
    runner: Runner, parameters: CheckParameters, pool: Executor, gap: Gap | None
) -> Assessment:
    plan = plan_sweep(runner, parameters, gap)
    runs = sweep(runner, parameters, plan, pool)
    course = _first_failed(runs.courses)
    base = _result(
        runner, parameters, gap, list(runs.outcomes()), _means(runs), course.measures
    )
    margins = {
        name: _margin(plan.axes[name], plan.required[name], rungs)
        for name, rungs in runs.ladders.items()
    }
    mixes = [
        Combination(one.episode.title, str(one.failure or ""), one.does_harm)
        for one in runs.mixes
    ]
    on_margins = verdict.judge_margins(margins)
    findings = [
        *_judge_probes(runner, parameters, runs),
        *verdict.judge_course(course.failure),
        *base.reasons,
        *on_margins,
        *verdict.judge_combinations(mixes, parameters.required.combinations),
        *base.cautions,
        *verdict.judge_skipped(parameters.axes),
    ]
    result = dataclasses.replace(
        base,
        reasons=[one for one in findings if one.level is Level.ERROR],
        cautions=[one for one in findings if one.level is Level.WARN],
        first_to_fail=verdict.first_to_fail(margins),
        margins=margins,
        combinations=mixes,
    )

    def tops(name: str | None) -> list[Outcome]:
        return [rung.worst for rung in runs.ladders.get(name or "", [])]

    short = [
        top for one in on_margins if one.level is Level.ERROR for top in tops(one.name)
    ]
    worst_first = [course, *short]
    if not result.failed_measures:
        worst_first += [*runs.mixes, *tops(verdict.weakest(margins))]
    return Assessment(result, course.episode, _first_failed(worst_first).episode)


def _getting_up(
    runner: Runner, parameters: CheckParameters, pool: Executor, gap: Gap | None
) -> Assessment:
    seeds = jobs.seeds(parameters.seed, FALLS * parameters.episodes, "fall")
    futures = [pool.submit(jobs.run, runner.subject, jobs.fall(seed)) for seed in seeds]
    with progress_bar(futures):
        outcomes = results(futures)
    measures = jobs.get_up_measures(outcomes)
    shown = _first_failed(outcomes)
    if not shown.failure:
        shown = max(outcomes, key=lambda one: one.measures["get_up_joint_speed"].value)
    result = _result(runner, parameters, gap, outcomes, measures, shown.measures)
    first_to_fail = verdict.commonest_failure([one.failure for one in outcomes])
    result = dataclasses.replace(result, first_to_fail=first_to_fail)
    return Assessment(result, shown.episode, shown.episode)


def _result(
    runner: Runner,
    parameters: CheckParameters,
    gap: Gap | None,
    outcomes: Sequence[Outcome],
    measures: dict[str, float],
    shown: Mapping[str, Measured],
) -> Result:
    """With what every kind of check has. `shown` are the measures of one episode."""
    contract = runner.policy.contract
    limits = dataclasses.asdict(parameters.limits)
    caution_limits = dataclasses.asdict(parameters.cautions)
    origins = _origins(shown, runner.robot)
    findings = [
        *(suspects.judge_edits(contract) if contract else ()),
        *verdict.judge_measures(measures, limits, caution_limits, origins),
        *verdict.judge_gap(gap),
        *verdict.judge_topic_inputs(runner.topic_inputs()),
    ]
    sources = _hardware_sources(parameters, gap, runner.robot)
    hardware_data = f"This verdict uses {' and '.join(sources)}."
    return Result(
        policy=runner.subject.policy,
        policy_sha256=runner.policy.sha256,
        estimator_sha256=runner.estimator.sha256,
        robot=runner.robot.name,
        purpose=runner.policy.purpose,
        model=runner.subject.sim.model,
        seed=parameters.seed,
        episodes=len(outcomes),
        simulated_seconds=sum(outcome.seconds for outcome in outcomes),
        suspicion="",
        reasons=[one for one in findings if one.level is Level.ERROR],
        cautions=[one for one in findings if one.level is Level.WARN],
        hardware_data=hardware_data if sources else _NO_HARDWARE,
        uses_hardware_data=bool(sources),
        measures=measures,
        origins=origins,
        limits=limits,
        caution_limits=caution_limits,
        command_ranges=runner.command_ranges(),
        gap=gap,
    )


def _judge_probes(
    runner: Runner, parameters: CheckParameters, runs: Sweep
) -> list[Finding]:
    contract = runner.policy.contract
    if contract is None:
        return []
    errors = {name: _mean(one, "tracking_error") for name, one in runs.probes.items()}
    return [
        *suspects.judge_scale(errors, contract, parameters.cautions.tracking_error),
        *suspects.judge_rate(errors, contract, parameters.trained_rate),
    ]


def _means(runs: Sweep) -> dict[str, float]:
    """Over the courses, in the order of `MEASURES`. There are none if one failed."""
    means = {name: _mean(runs.courses, name) for name in MEASURES}
    if runs.truths:
        on_truth = _mean(runs.truths, "tracking_error")
        means["estimator_cost"] = means["tracking_error"] - on_truth
    return {name: mean for name, mean in means.items() if math.isfinite(mean)}


def _mean(outcomes: Sequence[Outcome], name: str) -> float:
    """Infinite if any run failed."""
    missing = Measured(math.inf)
    return float(np.mean([one.measures.get(name, missing).value for one in outcomes]))


def _origins(measures: Mapping[str, Measured], robot: Robot) -> dict[str, Origin]:
    origins = {}
    for name, (_, time, joint) in measures.items():
        if time is not None:
            label = "" if joint is None else joint_label(robot, joint)
            origins[name] = Origin(round(time, 3), label)
    return origins


def _margin(axis: Axis, required: float, rungs: Sequence[Rung]) -> Margin:
    failed = next((rung for rung in rungs if rung.failure), None)
    rarity = (
        f", in {failed.harms} of {jobs.TRIES} tries"
        if failed and failed.is_rare
        else ""
    )
    severity = axis.severity
    within = [rung for rung in rungs if severity(rung.level) <= severity(required)]
    return Margin(
        survived=jobs.hardest_survived(axis, rungs),
        failed=failed.level if failed else None,
        failure=f"{failed.failure}{rarity}" if failed else "",
        required=required,
        real=axis.real,
        real_ground=axis.ground,
        reserve=axis.reserve,
        is_harmful=any(rung.harms and not rung.is_rare for rung in within),
    )


def _first_failed(outcomes: Sequence[Outcome]) -> Outcome:
    """The first that failed, or else the first."""
    return next((outcome for outcome in outcomes if outcome.failure), outcomes[0])


def _hardware_sources(
    parameters: CheckParameters, gap: Gap | None, robot: Robot
) -> list[str]:
    sources = []
    if gap:
        sources.append(f"what {gap.log} shows of the robot")
    if parameters.knows_robot(robot):
        sources.append("the robot's values in your parameter file")
    return sources
