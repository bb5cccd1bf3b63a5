"""Read a recording once, and work out all that `legbridge replay` says about it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import numpy as np

from legbridge.analysis.explain.anomalies import Anomaly, ranked
from legbridge.analysis.explain.body_faults import find_body_faults
from legbridge.analysis.explain.envelope import Envelope, compare
from legbridge.analysis.explain.jumps import jump_anomalies
from legbridge.analysis.explain.motion_faults import find_motion_faults
from legbridge.analysis.explain.overview import Overview, OverviewBuilder
from legbridge.analysis.explain.policy_replay import PolicyReplayer, PolicyRun
from legbridge.analysis.explain.timing_faults import find_timing_faults
from legbridge.analysis.explain.weighing import weigh
from legbridge.analysis.identification.excerpt import Excerpt, excerpt_of
from legbridge.analysis.identification.selection import Selection
from legbridge.analysis.logs import read
from legbridge.analysis.logs.replay import Replay, Replayer
from legbridge.analysis.logs.rows import Rows
from legbridge.analysis.logs.scores import ReferenceMotion, truth_of
from legbridge.control.running import POLICY_FAILURES
from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.files import printable
from legbridge.policy.bundle import Policy

_FEWEST_STEPS = 10
_SAME_FAULT = 1.5  # s
_SETTLING = 0.3  # s, for the estimator


@dataclass(eq=False)
class Explanation:
    path: str
    run: Overview
    anomalies: list[Anomaly]
    """The likeliest cause comes first."""
    fault_time: float | None
    """When damping first latched, or else when the robot was first caught or fell."""
    replay: Replay
    truth: ReferenceMotion | None
    no_truth: str
    """Why there are no scores, if there are none."""
    policy_run: PolicyRun | None = None
    envelope: Envelope | None = None


def explain(
    path: str | Path,
    options: read.ReadOptions | None = None,
    estimator: str | Path | None = None,
    policy: Policy | None = None,
    progress: Callable[[float], None] = lambda time: None,
) -> Explanation:
    """`progress` is told the recording's time as it is read."""
    contradictions: list[str] = []
    overview = OverviewBuilder()
    selection = Selection()
    replayer = None
    policy_replayer = None
    for part in read.read(path, options, on_contradiction=contradictions.append):
        if replayer is None:
            replayer = Replayer(Estimator.load(estimator, part.robot))
            policy_replayer = PolicyReplayer(policy, part) if policy else None
        estimates = replayer.add(part)
        overview.add(part, estimates)
        selection.add(part)
        if policy_replayer:
            policy_replayer.add(part, estimates)
        progress(part.time[-1])
    assert replayer is not None
    run = overview.finish()
    anomalies = _anomalies(run, excerpt_of(selection, path), contradictions)
    del selection
    fault_time = _fault_time(run)
    replay = replayer.finish()
    del replayer
    result = Explanation(
        str(path), run, ranked(anomalies, fault_time), fault_time, replay, None, ""
    )
    if contradictions:
        result.no_truth = "the recording contradicts itself"
    else:
        try:
            result.truth = truth_of(replay)
        except InputError as error:
            result.no_truth = str(error)
    replay.samples.reference = None  # it is large, and `truth` has what is needed
    if policy_replayer:
        _add_policy(result, policy_replayer.finish())
    return result


def _anomalies(
    run: Overview, excerpt: Excerpt | None, contradictions: list[str]
) -> list[Anomaly]:
    start, end = run.time[[0, -1]]
    anomalies = [
        Anomaly("data", start, end, f"The recording contradicts itself: {problem}.")
        for problem in contradictions
    ]
    anomalies += _policy_failures(run)
    if len(run) < 2:
        return anomalies
    is_on_feet = run.is_on_its_feet()
    anomalies += find_timing_faults(run)
    jumps = list(jump_anomalies(run.jumps, run.robot.joint_names, end))
    anomalies += jumps
    healthy, overload = weigh(run, None if contradictions else excerpt)
    anomalies += overload
    in_motion = list(find_motion_faults(run, is_on_feet, bool(overload)))
    # What holds a joint takes its motor's torque, so that the motor seems weak.
    stuck = {one.joint for one in in_motion if one.kind == "stuck"}
    anomalies += [
        fault
        for fault in find_body_faults(run, healthy, is_on_feet)
        if fault.joint not in stuck and not any(_follows(one, fault) for one in jumps)
    ]
    return anomalies + in_motion


def _policy_failures(run: Overview) -> Iterator[Anomaly]:
    for event in run.events:
        if event.name in POLICY_FAILURES:
            problem = printable(event.message.partition("\n")[0])
            yield Anomaly("policy", event.time, event.time, f"{problem}.")


def _follows(jump: Anomaly, fault: Anomaly) -> bool:
    """Whether a fitted fault only tells of an encoder's jump again, less exactly."""
    return abs(fault.start - jump.start) < _SAME_FAULT


def _fault_time(run: Overview) -> float | None:
    if event := run.fault or run.catch:
        return event.time
    is_fallen = run.tilt > run.robot.limits.fallen_tilt
    falls = np.flatnonzero(is_fallen[1:] & ~is_fallen[:-1])
    return float(run.time[falls[0]]) if len(falls) else None


def _add_policy(result: Explanation, policy_run: PolicyRun) -> None:
    run = result.run
    is_walking = run.is_in_mode("walking")
    if policy_run.is_fed_recorded or not is_walking.any():
        is_walking = np.ones(len(run), bool)
    differences = policy_run.differences
    differences = differences.take(_at(run, is_walking, differences))
    result.policy_run = policy_run._replace(differences=differences)
    seen = policy_run.focus
    if seen is None or policy_run.policy.contract.purpose != "walk":
        return
    # Once the robot is falling, every value is outside, and none says why.
    is_upright = run.tilt < run.robot.limits.fallen_tilt / 2
    is_settled = run.time > run.time[0] + _SETTLING
    seen = seen.take(_at(run, is_walking & is_upright & is_settled, seen))
    if len(seen) >= _FEWEST_STEPS:
        result.envelope = compare(policy_run.policy, seen)
        worst = [
            Anomaly("observation", one.start, result.envelope.end, f"{one}.")
            for one in result.envelope.outliers[:1]
        ]
        result.anomalies = ranked([*result.anomalies, *worst], result.fault_time)


def _at(run: Overview, values: np.ndarray, rows: Rows) -> np.ndarray:
    return values[np.searchsorted(run.time, rows.time).clip(max=len(run) - 1)]
