"""Numbers, names, tables and lists, worded alike in every report."""

from __future__ import annotations

import textwrap
from typing import Collection, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from legbridge.robot import Robot

_DECIMALS = 4
_WIDTH = 100  # characters


def plain(value: float, digits: int = 3) -> str:
    """`value` to `digits` significant digits, with no exponent and no negative zero."""
    rounded = round(float(value), _DECIMALS) + 0.0
    return np.format_float_positional(rounded, digits, fractional=False, trim="-")


def short_name(joint_name: str) -> str:
    """``FR_hip`` for ``FR_hip_joint``."""
    suffix = "_joint"
    return joint_name[: -len(suffix)] if joint_name.endswith(suffix) else joint_name


def joint_label(robot: Robot, joint: int) -> str:
    return short_name(robot.joint_names[joint])


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    failing: Collection[tuple[int, int]] = ()
    """The row and the column of each cell to highlight."""


def table_text(table: Table) -> str:
    """Failing cells are marked with "!". A table without rows gives no text."""
    if not table.rows:
        return ""
    rows = [
        [f"{cell} !" if (i, j) in table.failing else cell for j, cell in enumerate(row)]
        for i, row in enumerate(table.rows)
    ]
    lines = [f"  {line}" for line in aligned([table.header, *rows])]
    return "\n".join([table.title, *lines])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row, with its cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def wrapped(paragraphs: Iterable[str], indent: str = "") -> list[str]:
    """Each paragraph at the terminal's width, with its further lines indented."""
    wrapper = textwrap.TextWrapper(_WIDTH, indent, f"{indent}  ")
    return [wrapper.fill(paragraph) for paragraph in paragraphs]


def numbered(texts: Sequence[str], most: int) -> Iterator[str]:
    for number, text in enumerate(texts[:most], 1):
        yield f"{number:3}. {text}"
    if len(texts) > most:
        yield f"     And {len(texts) - most} more, which --report lists."
