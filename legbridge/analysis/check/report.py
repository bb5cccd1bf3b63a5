"""A check as one page that works offline."""

from __future__ import annotations

from typing import Any, Collection, Sequence

import numpy as np

from legbridge.analysis.check import summary, verdict
from legbridge.analysis.check.assessment import Assessment
from legbridge.analysis.check.axes import AXES, Axis
from legbridge.analysis.check.episode import Episode, Run, Runner
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.result import Margin, Origin, Result, Series
from legbridge.analysis.pages import Animation, Chart, Clock, Line, Mark, render_page
from legbridge.analysis.wording import joint_label
from legbridge.robot import LEGS, Robot
from legbridge.sim.drawing import Drawing
from legbridge.sim.scoring.trace import Trace

_AROUND_A_MOMENT = 2.0  # s on each side that the plots open on
_BEFORE_A_FAILURE = 0.2  # s; the robot is still seen falling

_FOOTFALL_TIME = 3.0  # s
_VELOCITIES = (("forwards", "m/s"), ("leftwards", "m/s"), ("yaw rate", "rad/s"))


def render(policies: Sequence[Series], runner: Runner, first: Assessment) -> str:
    """`runner` and `first` belong to the first policy's worst result.

    A check keeps no traces, so the episodes that are shown are run again.
    """
    results = [series.worst for series in policies]
    result = first.result
    origins = {
        name: result.origins[name]
        for name in result.failed_measures
        if name in result.origins
    }
    measured = _view("measured", runner, first.measured, origins)
    worst = measured
    if first.worst != first.measured:
        worst = _view("worst", runner, first.worst, {})
    return render_page(
        __package__,
        "report.html",
        results=results,
        names=summary.names(results),
        origins=origins,
        margins=margin_rows(results, runner.robot),
        measured=measured,
        worst=worst,
        motion=_animation(worst["run"], worst["failing"]),
        figures=summary.tables(policies),
        conditions=summary.conditions(policies),
        gap_tables=summary.gap_tables(result.gap) if result.gap else [],
    )


def _view(
    name: str, runner: Runner, episode: Episode, origins: dict[str, Origin]
) -> dict[str, Any]:
    """What the page shows of one episode. `origins` are those of failed measures."""
    run = runner.run(episode)
    trace = run.trace
    named = {origin.joint for origin in origins.values()}
    failing = [index for index in range(12) if joint_label(trace.robot, index) in named]
    return {
        "run": run,
        "failing": failing,
        "caption": _caption(episode, run, origins),
        "clock": _clock(name, run, origins),
        "velocities": _velocity_charts(trace),
        "angles": _angle_charts(trace, failing),
        "torques": _torque_charts(trace, failing),
        "footfall": _footfall_charts(trace),
    }


def _animation(run: Run, failing: list[int]) -> Animation:
    trace = run.trace
    poses = (trace.q, trace.quaternion, trace.position)
    return Animation(Drawing.of(run.plant), trace.time, *poses, failing)


def _clock(name: str, run: Run, origins: dict[str, Origin]) -> Clock:
    start = run.trace.step_time[0]
    end = run.trace.time[-1]
    marks = [Mark(one.time, MEASURES[key].label) for key, one in origins.items()]
    if marks:
        moment = marks[0].time
        view = (
            max(moment - _AROUND_A_MOMENT, start),
            min(moment + _AROUND_A_MOMENT, end),
        )
        return Clock(name, start, end, moment, view, marks)
    if run.failure:
        moment = max(end - _BEFORE_A_FAILURE, start)
        return Clock(name, start, end, moment, marks=[Mark(end, str(run.failure))])
    return Clock(name, start, end, (start + end) / 2)


def _caption(episode: Episode, run: Run, origins: dict[str, Origin]) -> str:
    if run.failure:
        if episode.is_fall:
            return f"The robot {run.failure}."
        conditions = "On the course" if episode.is_whole else f"With {episode.title}"
        return f"{conditions}, the robot {run.failure}."
    if origins:
        label = MEASURES[next(iter(origins))].label
        return f"This is {episode.title}. It opens at the moment behind its {label}."
    return f"This is {episode.title}."


def margin_rows(results: Sequence[Result], robot: Robot) -> list[dict[str, Any]]:
    """One row per axis, with a bar for each result that swept it."""
    rows = []
    for name, axis in AXES.items():
        margins = {
            index: result.margins[name]
            for index, result in enumerate(results)
            if name in result.margins
        }
        if margins:
            rows.append(_row(axis.for_robot(robot), margins))
    return rows


def _row(axis: Axis, margins: dict[int, Margin]) -> dict[str, Any]:
    first = next(iter(margins.values()))
    length = max(map(axis.severity, (axis.ladder[-1], first.required, first.real)))

    def position(level: float) -> float:
        return round(min(100 * axis.severity(level) / length, 100), 1)

    bars = []
    for index, margin in margins.items():
        bar = {
            "bundle": index,
            "survived": position(margin.survived),
            "is_short": verdict.is_short(axis.name, margin),
            "text": summary.survived(axis.name, margin),
            "failed": None,
            "failure": "",
        }
        if margin.failed is not None:
            bar["failed"] = position(margin.failed)
            bar["failure"] = f"at {axis.show(margin.failed)} it {margin.failure}"
        bars.append(bar)
    marks = {
        kind: {"at": position(level), "text": axis.show(level)}
        for kind, level in (("required", first.required), ("real", first.real))
        if axis.severity(level) > 0
    }
    marks["real"]["text"] = verdict.real_level(axis.name, first)
    marks["real"]["title"] = f"{axis.show(first.real)}: {first.real_ground}"
    return {"label": axis.label, "bars": bars, "marks": marks}


def _velocity_charts(trace: Trace) -> list[Chart]:
    charts = []
    for axis, (title, unit) in enumerate(_VELOCITIES):
        lines = [Line("true", trace.time, trace.velocity[:, axis])]
        if axis < trace.estimate.shape[1]:
            lines.append(Line("estimate", trace.time, trace.estimate[:, axis]))
        lines.append(Line("command", trace.time, trace.command[:, axis], True))
        charts.append(Chart(title, unit, lines))
    return charts


def _angle_charts(trace: Trace, failing: Collection[int]) -> list[Chart]:
    robot = trace.robot
    charts = []
    for joint in range(12):
        lines = [
            Line("target", trace.time, trace.target[:, joint], is_reference=True),
            Line("angle", trace.time, trace.q[:, joint]),
        ]
        stops = {"lower stop": robot.q_min[joint], "upper stop": robot.q_max[joint]}
        title = joint_label(robot, joint)
        charts.append(Chart(title, "rad", lines, stops, joint in failing))
    return charts


def _torque_charts(trace: Trace, failing: Collection[int]) -> list[Chart]:
    charts = []
    for joint, peak in enumerate(trace.robot.torque_limit):
        line = Line("torque", trace.step_time, trace.torque[:, joint])
        peaks = {"peak": peak, "-peak": -peak}
        title = joint_label(trace.robot, joint)
        charts.append(Chart(title, "N m", [line], peaks, joint in failing))
    return charts


def _footfall_charts(trace: Trace) -> dict[str, Any]:
    """When each foot is loaded, up to the end of the fastest scored command.

    A span is a start and an end, as percentages of that time.
    """
    speed = np.where(trace.is_scored, trace.command[:, 0], -np.inf)
    end = trace.time[np.flatnonzero(speed == speed.max())[-1]]
    rows = (trace.time > end - _FOOTFALL_TIME) & (trace.time <= end)
    edges = np.linspace(0, 100, rows.sum() + 1).round(2)
    feet = {}
    for leg, is_loaded in zip(LEGS, trace.is_loaded[rows].T):
        changes = np.diff(is_loaded, prepend=False, append=False)
        spans = edges[changes].reshape(-1, 2).tolist()
        feet[leg] = {"spans": spans, "duty": round(100 * is_loaded.mean())}
    return {"feet": feet, "start": trace.time[rows][0], "end": end}
