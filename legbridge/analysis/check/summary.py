"""A check's result as tables, as text for the terminal, and as JSON."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any, Sequence

from legbridge.analysis.check import verdict
from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.result import FORMAT_VERSION, Margin, Result
from legbridge.analysis.identification.gap import WINDOW, Difference, Gap
from legbridge.analysis.identification.measurements import Measurement
from legbridge.analysis.wording import Table, plain, short_name, table_text, wrapped
from legbridge.events import Finding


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


def margins(results: Sequence[Result]) -> Table:
    """Here and in `measures`, the rows that fail are those of the first result."""
    is_alone = len(results) == 1
    rows: list[list[str]] = []
    failing = []
    for name, axis in AXES.items():
        found = [result.margins.get(name) for result in results]
        margin = next(filter(None, found), None)
        if margin is None:
            continue
        if found[0] and verdict.is_short(name, found[0]):
            failing.append(len(rows))
        is_required = axis.severity(margin.required) > 0
        row = [axis.label, *(survived(name, one) for one in found)]
        row.append(axis.show(margin.required) if is_required else "-")
        row.append(axis.show(margin.real))
        rows.append([*row, margin.failure] if is_alone else row)
    header = ["", *names(results), "a go needs", "real robots"]
    if is_alone:
        header = ["", "survives", "a go needs", "real robots", "beyond that, the robot"]
    return Table("Margins (* is the hardest level tried)", header, rows, failing)


def measures(results: Sequence[Result]) -> Table:
    first = results[0]
    rows: list[list[str]] = []
    failing = []
    for name, measure in MEASURES.items():
        values = [result.measures.get(name) for result in results]
        if all(value is None for value in values):
            continue
        if name in first.failed_measures:
            failing.append(len(rows))
        cells = ["-" if value is None else measure.show(value) for value in values]
        origin = first.origins.get(name)
        worst = verdict.describe_origin(origin) if origin else ""
        rows.append([measure.label, *cells, measure.show(first.limits[name]), worst])
    header = ["", "measured", "limit", "worst"]
    if len(results) > 1:
        header = ["", *names(results), "limit", "the first is worst"]
    title = "Getting up" if first.purpose == "get-up" else "On the course"
    return Table(title, header, rows, failing)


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
        [row for row, standing in enumerate(standings) if standing == "outside"],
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


def text(results: Sequence[Result]) -> str:
    """The tables and the verdicts. The first bundle's comes last, where it is seen."""
    figures = [
        table_text(measures(results)),
        table_text(margins(results)),
    ]
    verdicts = [_verdict(*pair) for pair in zip(names(results), results)]
    return "\n\n".join(filter(None, [*figures, *reversed(verdicts)]))


def as_json(results: Sequence[Result]) -> str:
    """The first result, with the second under ``against``."""
    first, *others = (
        {
            "verdict": result.verdict,
            **dataclasses.asdict(result, dict_factory=_without_level),
        }
        for result in results
    )
    against = others[0] if others else None
    document = {"format_version": FORMAT_VERSION, **first, "against": against}
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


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


def _without_level(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A finding's level shows in whether it is among the reasons or the cautions."""
    return {name: value for name, value in fields if name != "level"}
