"""A check's results as tables, and as text for the terminal."""

from __future__ import annotations

import statistics
from itertools import chain
from pathlib import Path
from typing import Callable, Sequence

from legbridge.analysis.check import verdict
from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.result import Margin, Result, Series
from legbridge.analysis.identification.gap import WINDOW, Difference, Gap
from legbridge.analysis.identification.measurements import Measurement
from legbridge.analysis.wording import Table, plain, short_name, table_text, wrapped
from legbridge.events import Finding

_COMMANDS = (("vx", "m/s"), ("vy", "m/s"), ("yaw rate", "rad/s"))


def names(results: Sequence[Result]) -> list[str]:
    """The bundles' file names, or their paths if those are alike."""
    short = [Path(result.policy).name or "the shipped policy" for result in results]
    if len(set(short)) == len(short):
        return short
    return [result.policy or short[0] for result in results]


def survived(name: str, margin: Margin | None) -> str:
    if margin is None:
        return "-"
    mark = " *" if margin.failed is None else ""
    return AXES[name].show(margin.survived) + mark


def tables(policies: Sequence[Series]) -> list[Table]:
    """Each has a column for each policy. Several seeds give a mean and a spread."""
    return [_measures(policies), _margins(policies), _verdicts(policies)]


def conditions(policies: Sequence[Series]) -> str:
    """What all the policies were given."""
    results = policies[0].results
    first, last = results[0], results[-1]
    if first.purpose != "walk":
        return ""
    ranges = ", ".join(
        f"{name} {plain(low)} to {plain(high)} {unit}"
        for (name, unit), (low, high) in zip(_COMMANDS, first.command_ranges)
    )
    text = f"Commands were held to {ranges}."
    if len(policies) > 1:
        text += " That is what all the policies allow, and all got the same."
    if len(results) > 1:
        text += (
            f" Figures are the mean and the standard deviation over the seeds "
            f"{first.seed} to {last.seed}. Each verdict is that of the worst seed."
        )
    return text


def _measures(policies: Sequence[Series]) -> Table:
    first = policies[0].worst
    is_alone = len(policies) == 1
    rows: list[list[str]] = []
    failing = []
    for name, measure in MEASURES.items():
        row = [measure.label]
        for series in policies:
            if any(name in one.failed_measures for one in series.results):
                failing.append((len(rows), len(row)))
            values = [one.measures.get(name) for one in series.results]
            row.append(_spread(values, measure.show))
        if set(row[1:]) == {"-"}:
            continue
        for limits in (first.caution_limits, first.limits):
            row.append(measure.show(limits[name]) if name in limits else "-")
        origin = first.origins.get(name)
        worst = verdict.describe_origin(origin) if origin else ""
        rows.append([*row, worst] if is_alone else row)
    header = ["", *_names(policies), "advised", "limit"]
    if is_alone:
        header = ["", "measured", "advised", "limit", "worst"]
    title = "Getting up" if first.purpose == "get-up" else "On the course"
    return Table(title, header, rows, failing)


def _margins(policies: Sequence[Series]) -> Table:
    is_alone = len(policies) == 1
    rows: list[list[str]] = []
    failing = []
    for name, axis in AXES.items():
        found = [[one.margins.get(name) for one in each.results] for each in policies]
        known = [margin for margin in chain(*found) if margin]
        if not known:
            continue
        for column, margins in enumerate(found, 1):
            if any(margin and verdict.is_short(name, margin) for margin in margins):
                failing.append((len(rows), column))
        hardest = max((margin.required for margin in known), key=axis.severity)
        row = [axis.label, *(_margin_cell(name, margins) for margins in found)]
        row.append(axis.show(hardest) if axis.severity(hardest) > 0 else "-")
        row.append(verdict.real_level(name, known[0]))
        weakest = min(known, key=lambda margin: axis.severity(margin.survived))
        rows.append([*row, weakest.failure] if is_alone else row)
    header = ["", *_names(policies), "a go needs", "real robots"]
    if is_alone:
        header = ["", "survives", "a go needs", "real robots", "beyond that, the robot"]
    note = "* is the hardest level tried"
    if len(policies[0].results) > 1:
        note = "and the share of seeds in which the real level is survived"
    return Table(f"Margins ({note})", header, rows, failing)


def _margin_cell(name: str, margins: Sequence[Margin | None]) -> str:
    if len(margins) == 1:
        return survived(name, margins[0])
    levels = [margin.survived if margin else None for margin in margins]
    count = sum(
        bool(margin and verdict.survives(name, margin, margin.real))
        for margin in margins
    )
    return f"{_spread(levels, AXES[name].show)} ({count}/{len(margins)})"


def _verdicts(policies: Sequence[Series]) -> Table:
    """It has no rows for one policy on one seed."""
    goes, mixes, failing = ["go"], ["mixes survived"], []
    for column, series in enumerate(policies, 1):
        results = series.results
        goes.append(f"{sum(not one.reasons for one in results)}/{len(results)}")
        played = [mix for one in results for mix in one.combinations]
        mixes.append(f"{sum(not mix.failure for mix in played)}/{len(played)}")
        if series.worst.reasons:
            failing.append((0, column))
    is_single = len(policies) == len(policies[0].results) == 1
    rows = [] if is_single else [goes, mixes]
    return Table("Verdicts", ["", *_names(policies)], rows, failing)


def _spread(values: Sequence[float | None], show: Callable[[float], str]) -> str:
    """Such as "0.034 ± 0.002 m/s". A seed whose course failed has no value."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        text = show(known[0]) if known else "-"
    else:
        number = show(statistics.mean(known)).partition(" ")[0]
        text = f"{number} ± {show(statistics.stdev(known))}"
    return f"{text} in {len(known)}" if 0 < len(known) < len(values) else text


def _names(policies: Sequence[Series]) -> list[str]:
    return names([series.worst for series in policies])


def gap_tables(found: Gap) -> list[Table]:
    joints = Table(
        f"Joints: RMS gap over {found.seconds:.1f} s in windows of {WINDOW} s "
        "(and RMS motion)",
        ["", *(f"{name}, {one.unit}" for name, one in found.joints.items())],
        [
            [short_name(joint), *(_cell(one, index) for one in found.joints.values())]
            for index, joint in enumerate(found.joint_names)
        ],
    )
    imu = Table(
        "IMU: RMS gap (and RMS motion)",
        ["", "x", "y", "z"],
        [
            [f"{name}, {one.unit}", *(_cell(one, axis) for axis in range(3))]
            for name, one in found.imu.items()
        ],
    )
    standings = [one.standing for one in found.measurements]
    robot = Table(
        "The recorded robot",
        ["", "measured", "trained on", ""],
        [_measurement_row(one) for one in found.measurements],
        [(row, 3) for row, standing in enumerate(standings) if standing == "outside"],
    )
    return [joints, imu, robot]


def _cell(difference: Difference, index: int) -> str:
    if index >= len(difference.gap):
        return "-"
    return f"{difference.gap[index]:.3f} ({difference.motion[index]:.3f})"


def _measurement_row(measurement: Measurement) -> list[str]:
    is_time = measurement.unit == "s"
    unit = "ms" if is_time else measurement.unit

    def show(value: float, digits: int = 2) -> str:
        return plain(round(1000 * value, 1) if is_time else value, digits)

    low = show(measurement.low)
    high = show(measurement.high)
    if low == high:
        value = low
    elif measurement.is_bound and low == "0":
        value = f"at most {high}"
    else:
        value = f"{low} to {high}"
    row = [measurement.name.replace("_", " "), f"{value} {unit}"]
    if measurement.trained is None:
        return [*row, "not stated", ""]
    trained = " to ".join(show(edge, 3) for edge in measurement.trained)
    return [*row, f"{trained} {unit}", measurement.standing]


def gap_text(gap: Gap) -> str:
    parts = [table_text(table) for table in gap_tables(gap)]
    parts.append("\n".join([*gap.incidents, *gap.notes]))
    return "\n\n".join(filter(None, parts))


def text(policies: Sequence[Series]) -> str:
    """The tables and the verdicts. The first policy's comes last, where it is seen."""
    results = [series.worst for series in policies]
    parts = [*wrapped([conditions(policies)]), *map(table_text, tables(policies))]
    verdicts = [_verdict(*pair) for pair in zip(names(results), results)]
    return "\n\n".join(filter(None, [*parts, *reversed(verdicts)]))


def _verdict(name: str, result: Result) -> str:
    items = [result.suspicion]
    items += [_finding("Reason", reason) for reason in result.reasons]
    items += [_finding("Caution", caution) for caution in result.cautions]
    if result.first_to_fail:
        items.append(f"First to go wrong: {result.first_to_fail}")
    if result.combinations:
        total = len(result.combinations)
        survived = sum(not mix.failure for mix in result.combinations)
        items.append(f"It survives {survived} of {total} random mixes of conditions.")
    items.append(result.hardware_data)
    heading = (
        f"{result.verdict.upper()}: {name} on the robot {result.robot} "
        f"({result.episodes} episodes, {result.simulated_seconds:.0f} simulated "
        f"seconds, seed {result.seed})"
    )
    return "\n".join([heading, *wrapped(filter(None, items), "  ")])


def _finding(kind: str, finding: Finding) -> str:
    return f"{kind}: {finding.text} To change that, {finding.remedy}."
