"""Run all the episodes of a check on a walking policy, side by side."""

from __future__ import annotations

import dataclasses
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import chain
from typing import Any, Iterable, Iterator, Mapping

from tqdm import tqdm

from legbridge.analysis.check import jobs, suspects
from legbridge.analysis.check.axes import AXES, Axis
from legbridge.analysis.check.episode import Episode, Runner
from legbridge.analysis.check.jobs import Outcome, Rung
from legbridge.analysis.check.parameters import CheckParameters
from legbridge.analysis.identification.gap import Gap
from legbridge.analysis.identification.training_ranges import training_range

_MEASURED_AXES = ("delay", "gyro_bias", "accel_bias")  # a recording shows these


@dataclass(frozen=True)
class SweepPlan:
    axes: dict[str, Axis]
    required: dict[str, float]
    """The level of each axis that a go needs."""


@dataclass(frozen=True)
class Sweep:
    """If a course is not finished, margins mean nothing, and only the probes follow."""

    courses: list[Outcome]
    probes: dict[str, list[Outcome]]
    truths: list[Outcome]
    """The course again, on the true velocity."""
    ladders: dict[str, list[Rung]]
    mixes: list[Outcome]

    def outcomes(self) -> Iterator[Outcome]:
        for outcomes in (self.courses, *self.probes.values(), self.truths, self.mixes):
            yield from outcomes
        for rungs in self.ladders.values():
            for rung in rungs:
                yield from rung.outcomes


def plan_sweep(
    runner: Runner, parameters: CheckParameters, gap: Gap | None
) -> SweepPlan:
    """What a recording shows raises both the real and the required level."""
    axes = {name: AXES[name].for_robot(runner.robot) for name in parameters.axes}
    required = dataclasses.asdict(parameters.required)
    if required["stairs"] < 0:
        trained = training_range(runner.provenance, "stairs")
        required["stairs"] = min(trained[1], AXES["stairs"].real) if trained else 0.0
    for measurement in gap.measurements if gap else ():
        name = measurement.name
        if name not in _MEASURED_AXES or name not in axes:
            continue
        # Of a bound, only the low end is certain.
        level = float(f"{measurement.low:.2g}")
        required[name] = max(required[name], level)
        if level > axes[name].real:
            ground = "measured in your recording"
            axes[name] = dataclasses.replace(axes[name], real=level, ground=ground)
    return SweepPlan(axes, required)


def sweep(
    runner: Runner, parameters: CheckParameters, plan: SweepPlan, pool: Executor
) -> Sweep:
    subject = runner.subject
    contract = runner.policy.contract

    def seeds(purpose: str, count: int = 1) -> list[int]:
        return jobs.seeds(parameters.seed, count * parameters.episodes, purpose)

    def start(episodes: Iterable[Episode]) -> list[Future[Outcome]]:
        return [pool.submit(jobs.run, subject, episode) for episode in episodes]

    courses = start(map(jobs.course, seeds("course")))
    variants = suspects.variants(contract, parameters.trained_rate) if contract else {}
    probes = {
        name: start(jobs.probe(seed, variant) for seed in seeds("probe"))
        for name, variant in variants.items()
    }
    searches = {
        name: pool.submit(jobs.search, subject, axis, plan.required[name], seeds(name))
        for name, axis in plan.axes.items()
    }
    sees_velocity = contract is None or contract.terms("base_velocity")
    truth_seeds = seeds("course") if sees_velocity else []
    truths = start(map(jobs.on_true_velocity, truth_seeds))
    everyday = [axis for name, axis in plan.axes.items() if name != "stairs"]
    mix_seeds = seeds("mix", parameters.combinations) if everyday else []
    mixes = start(jobs.combination(everyday, seed) for seed in mix_seeds)

    optional: list[Future[Any]] = [*searches.values(), *truths, *mixes]
    with progress_bar([*courses, *chain(*probes.values()), *optional]):
        if any(outcome.failure for outcome in results(courses)):
            for future in optional:
                future.cancel()
            return Sweep(results(courses), _results_by_name(probes), [], {}, [])
        return Sweep(
            courses=results(courses),
            probes=_results_by_name(probes),
            truths=results(truths),
            ladders={name: future.result() for name, future in searches.items()},
            mixes=results(mixes),
        )


def progress_bar(futures: list[Future[Any]]) -> tqdm:
    bar = tqdm(total=len(futures), unit="job", leave=False, disable=None)
    for future in futures:
        future.add_done_callback(lambda _: bar.update())
    return bar


def results(futures: Iterable[Future[Outcome]]) -> list[Outcome]:
    return [future.result() for future in futures]


def _results_by_name(
    futures: Mapping[str, list[Future[Outcome]]],
) -> dict[str, list[Outcome]]:
    return {name: results(started) for name, started in futures.items()}
