"""An explanation as one page that works offline."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

import numpy as np

from legbridge.analysis.explain import words
from legbridge.analysis.explain.explanation import Explanation
from legbridge.analysis.explain.overview import Overview
from legbridge.analysis.explain.timing_faults import delay
from legbridge.analysis.explain.words import shortened, timeline
from legbridge.analysis.logs.pose_error import integrate
from legbridge.analysis.pages import Animation, Chart, Clock, Line, Mark, render_page
from legbridge.robot import LEGS, PARTS
from legbridge.sim.drawing import Drawing

_BEFORE = 3.0  # s before the fault that the page opens on, at least
_LONGEST_VIEW = 30.0  # s
_AFTER = 1.5  # s
_MOST_ENTRIES = 1000
_MOST_CHARTS = 3  # of observations that lie outside


def render_report(result: Explanation) -> str:
    run = result.run
    suspects = {one.joint for one in result.anomalies[:1] if one.joint is not None}
    return render_page(
        __package__,
        "page.html",
        result=result,
        name=Path(result.path).name,
        summary=words.summary(result),
        without_anomalies=words.without_anomalies(result),
        entries=shortened(timeline(run.events, result.anomalies), _MOST_ENTRIES),
        clock=_clock(result),
        motion=_motion(run, suspects),
        body_charts=[_tilt_chart(run), *_velocity_charts(result)],
        joint_charts=list(_joint_charts(run, suspects)),
        motor_charts=list(_motor_charts(run)),
        timing_charts=list(_timing_charts(run)),
        policy_lines=_policy_lines(result),
        policy_charts=list(_policy_charts(result)),
        estimator_lines=list(words.estimator_lines(result)),
    )


def _clock(result: Explanation) -> Clock:
    run = result.run
    start = float(run.time[0])
    end = max(float(run.time[-1]), result.fault_time or 0.0, start + 0.1)
    marks = [Mark(event.time, event.name) for event in run.events if event.is_fault]
    marks += [Mark(one.start, one.kind) for one in result.anomalies[:1]]
    cause = result.anomalies[0].start if result.anomalies else None
    moment = cause if result.fault_time is None else result.fault_time
    if moment is None:
        return Clock("run", start, end, marks=marks)
    first = moment - _BEFORE
    if cause is not None and cause > moment - _LONGEST_VIEW:
        first = min(first, cause - _AFTER)
    last = moment + (_BEFORE if result.fault_time is None else _AFTER)
    view = (max(first, start), min(last, end))
    return Clock("run", start, end, max(moment, start), view, marks)


def _motion(run: Overview, suspects: set[int]) -> Animation:
    # Off its feet, the estimator cannot know where the robot goes.
    velocity = run.velocity * run.is_on_its_feet()[:, None]
    position = integrate(run.time, velocity, run.quaternion)[:, :2]
    return Animation(
        Drawing.on_terrain(run.robot),
        run.time,
        run.q,
        run.quaternion,
        position,
        suspects,
    )


def _tilt_chart(run: Overview) -> Chart:
    w, x, y, z = run.quaternion.T
    angles = {
        "tilt": run.tilt,
        "roll": np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        "pitch": np.arcsin((2 * (w * y - z * x)).clip(-1, 1)),
    }
    lines = [Line(name, run.time, np.degrees(one)) for name, one in angles.items()]
    fallen = np.degrees(run.robot.limits.fallen_tilt)
    return Chart("Tilt", "degrees", lines, {"fallen": fallen})


def _velocity_charts(result: Explanation) -> Iterator[Chart]:
    run = result.run
    for axis, title in enumerate(("Velocity forwards", "Velocity to the left")):
        lines = [Line("estimate", run.time, run.velocity[:, axis])]
        if result.truth:
            truth = result.truth.alignment.velocity[:, axis]
            lines.append(Line("reference", result.replay.samples.time, truth))
        yield Chart(title, "m/s", [*lines, *_command_lines(run, axis)])
    lines = [Line("gyro", run.time, run.gyro[:, 2]), *_command_lines(run, 2)]
    yield Chart("Yaw rate", "rad/s", lines)


def _command_lines(run: Overview, axis: int) -> list[Line]:
    if not np.isfinite(run.command).any():
        return []
    return [Line("command", run.time, run.command[:, axis], is_reference=True)]


def _joint_charts(run: Overview, suspects: set[int]) -> Iterator[Chart]:
    robot = run.robot
    for joint, name in enumerate(robot.joint_names):
        lines = [Line("angle", run.time, run.q[:, joint])]
        if run.q_target is not None:
            target = run.q_target[:, joint]
            lines.append(Line("target", run.time, target, is_reference=True))
        stops = {"lower stop": robot.q_min[joint], "upper stop": robot.q_max[joint]}
        yield Chart(name, "rad", lines, stops, is_failing=joint in suspects)


def _by_leg(time: np.ndarray, values: np.ndarray, part: int) -> list[Line]:
    return [Line(leg, time, one) for leg, one in zip(LEGS, values[:, part::3].T)]


def _motor_charts(run: Overview) -> Iterator[Chart]:
    robot = run.robot
    for part, name in enumerate(PARTS):
        if run.tau is not None:
            limit = robot.torque_limit[part]
            lines = _by_leg(run.time, run.tau, part)
            yield Chart(f"Torque, {name}", "N m", lines, {"limit": limit, "": -limit})
    warning = robot.limits.warn_temperature
    for part, name in enumerate(PARTS):
        if run.temperature is not None:
            lines = _by_leg(run.time, run.temperature, part)
            levels = {} if warning is None else {"warning": warning}
            yield Chart(f"Temperature, {name}", "deg C", lines, levels)


def _timing_charts(run: Overview) -> Iterator[Chart]:
    command_age = run.command_age
    if command_age is not None:
        command_age = np.where(run.is_in_mode("idle"), np.nan, command_age)
    series = {
        "Wait for a new state": run.silence,
        "Added delay of the states": delay(run),
        "Age of the motor command": command_age,
    }
    for title, seconds in series.items():
        if seconds is not None:
            yield Chart(title, "ms", [Line("", run.time, 1000 * seconds)])


def _policy_lines(result: Explanation) -> list[str]:
    if result.policy_run is None:
        return []
    return [*words.action_lines(result.policy_run), *words.observation_lines(result)]


def _policy_charts(result: Explanation) -> Iterator[Chart]:
    outliers = result.envelope.outliers if result.envelope else []
    for one in outliers[:_MOST_CHARTS]:
        levels = {"simulated range": one.high, "": one.low}
        yield Chart(one.label, one.unit, [Line("seen", one.time, one.values)], levels)
    if result.policy_run and not words.is_reproduced(result.policy_run):
        differences = result.policy_run.differences
        for part, name in enumerate(PARTS):
            lines = _by_leg(differences.time, differences.targets, part)
            yield Chart(f"Target less the recorded one, {name}", "rad", lines)
