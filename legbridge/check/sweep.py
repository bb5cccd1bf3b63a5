"""Run a whole check of one bundle."""

from __future__ import annotations

import dataclasses
import math
from concurrent.futures import Executor, Future
from typing import Any, Callable, Sequence

import numpy as np
from tqdm import tqdm

from legbridge.check import jobs, scripts, verdict
from legbridge.check.axes import AXES, Axis
from legbridge.check.episode import Episode, Subject
from legbridge.check.findings import Combination, Finding, Margin, Result
from legbridge.check.hardware.gap import Gap
from legbridge.check.metrics import MEASURES
from legbridge.check.parameters import CheckParameters
from legbridge.check.suspects import Neighbours
from legbridge.files.estimator import Estimator
from legbridge.files.policy import Policy
from legbridge.sim.joints import JointParameters

_MEASURED_AXES = ("delay", "gyro_bias", "accel_bias")  # named alike in a recording's measurements


def check(
    subject: Subject, parameters: CheckParameters, pool: Executor, gap: Gap | None = None
) -> tuple[Result, Episode]:
    """The result, and the episode that shows the bundle at its worst."""
    policy, estimator = Policy.load(subject.policy), Estimator.load(subject.estimator)
    axes, required = _axes(parameters, gap)
    neighbours = Neighbours(policy.contract, parameters.trained_rate)
    needs_velocity = any(term.name == "base_velocity" for term in policy.contract.observation)
    futures: list[Future[Any]] = []

    def submit(job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        futures.append(pool.submit(job, subject, *arguments))
        return futures[-1]

    def seeds(purpose: str, count: int = 1) -> list[int]:
        return jobs.seeds(parameters.seed, count * parameters.episodes, purpose)

    courses = [submit(jobs.run, jobs.course(seed)) for seed in seeds("course")]
    probes = {
        name: [submit(jobs.run, jobs.probe(seed, contract)) for seed in seeds("probe")]
        for name, contract in neighbours.variants().items()
    }
    first_stage = len(futures)
    searches = {axis.name: submit(jobs.search, axis, required[axis.name], seeds(axis.name)) for axis in axes}
    truths = [
        submit(jobs.run, Episode("true velocity", scripts.MEASURED, seed, true_velocity=True))
        for seed in seeds("course", needs_velocity)
    ]
    mixes = [submit(jobs.run, jobs.combination(axes, s)) for s in seeds("mix", parameters.combinations * bool(axes))]

    with tqdm(total=len(futures), unit="job", leave=False, disable=None, desc="checking") as bar:
        for future in futures:
            future.add_done_callback(lambda _: bar.update())
        unfinished = next((future.result() for future in courses if future.result().failure), None)
        if unfinished:  # margins mean nothing then
            for future in futures[first_stage:]:
                future.cancel()
            futures[first_stage:], searches, truths, mixes = [], {}, [], []
        results = [future.result() for future in futures]

    measures = {} if unfinished else {name: _mean(courses, name) for name in courses[0].result().measures}
    if truths and not any(future.result().failure for future in truths):
        measures["estimator_cost"] = measures["tracking_error"] - _mean(truths, "tracking_error")
    measures = {name: measures[name] for name in MEASURES if name in measures}
    trials = {name: future.result() for name, future in searches.items()}
    margins = {axis.name: _margin(axis, required[axis.name], trials[axis.name]) for axis in axes if axis.name in trials}
    mixed = [future.result() for future in mixes]
    combinations = [Combination(one.episode.title, str(one.failure or "")) for one in mixed]

    limits = dataclasses.asdict(parameters.limits)
    errors = {name: _mean(runs, "tracking_error") for name, runs in probes.items()}
    reasons = neighbours.findings(errors, parameters.limits.tracking_error)
    reasons += [verdict.judge_failure(unfinished.failure)] if unfinished else verdict.judge_measures(measures, limits)
    cautions = verdict.judge_gap(gap) + _skipped(parameters)
    for more_reasons, more_cautions in (
        verdict.judge_margins(margins),
        verdict.judge_combinations(combinations, parameters.required.combinations),
    ):
        reasons, cautions = reasons + more_reasons, cautions + more_cautions

    runs = [one for found in results for one in (found if isinstance(found, list) else [found])]
    sources = _hardware_sources(parameters, gap)
    result = Result(
        policy=subject.policy,
        policy_sha256=policy.sha256,
        estimator_sha256=estimator.sha256,
        model=subject.sim.model,
        seed=parameters.seed,
        episodes=sum(parameters.episodes if isinstance(one, jobs.Trial) else 1 for one in runs),
        simulated_seconds=sum(one.seconds for one in runs),
        reasons=reasons,
        cautions=cautions,
        first_to_fail=verdict.first_to_fail(margins),
        hardware_data=f"This verdict uses {' and '.join(sources)}."
        if sources
        else "No hardware data from your robot went into this verdict: only simulation, and figures from other Go2s.",
        uses_hardware_data=bool(sources),
        measures=measures,
        limits=limits,
        margins=margins,
        combinations=combinations,
        gap=gap,
    )
    failures = [unfinished, *mixed, *trials.get(verdict.weakest(margins) or "", [])]
    return result, next((one for one in failures if one and one.failure), courses[0].result()).episode


def _axes(parameters: CheckParameters, gap: Gap | None) -> tuple[list[Axis], dict[str, float]]:
    """The axes to sweep, and the level required of each. What a recording shows raises both."""
    axes = {name: AXES[name] for name in parameters.axes}
    required = dataclasses.asdict(parameters.required)
    for one in gap.measurements if gap else ():
        if one.name in _MEASURED_AXES and one.name in axes:
            level = float(f"{one.low:.2g}")  # of a bound, only what is certain
            required[one.name] = max(required[one.name], level)
            if level > axes[one.name].real:
                axes[one.name] = dataclasses.replace(axes[one.name], real=level, ground="measured in your recording")
    return list(axes.values()), required


def _mean(runs: Sequence[Future[jobs.Outcome]], name: str) -> float:
    """Infinite if any run failed."""
    return float(np.mean([run.result().measures.get(name, math.inf) for run in runs]))


def _margin(axis: Axis, required: float, trials: Sequence[jobs.Trial]) -> Margin:
    survived = [axis.nominal, *(trial.level for trial in trials if not trial.failure)][-1]
    failed, failure = next(((trial.level, str(trial.failure)) for trial in trials if trial.failure), (None, ""))
    return Margin(survived, failed, failure, required, axis.real, axis.ground)


def _skipped(parameters: CheckParameters) -> list[Finding]:
    names = ", ".join(axis.label for name, axis in AXES.items() if name not in parameters.axes)
    return [Finding("skipped", f"These were not swept: {names}.", "leave out the parameter axes")] * bool(names)


def _hardware_sources(parameters: CheckParameters, gap: Gap | None) -> list[str]:
    sources = [f"the delay and IMU bias measured in {gap.log}, where it shows them"] if gap else []
    return sources + ["the joint values in your parameter file"] * (parameters.joints != JointParameters())
