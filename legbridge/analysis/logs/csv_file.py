"""Read CSV as programs and spreadsheets save it.

That means any usual encoding, delimiter and decimal mark, and titles above the header.
"""

from __future__ import annotations

import csv
import itertools
import json
import logging
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from legbridge.analysis.logs.columns import FIELDS, PARTS, Block, choose, given_names
from legbridge.analysis.logs.layout import ANGULAR_FIELDS, JOINT_FIELDS, ReadOptions
from legbridge.analysis.logs.samples import CHUNK, HOW_TO_MAP
from legbridge.errors import InputError
from legbridge.robot import Robot

_log = logging.getLogger(__name__)

_DELIMITERS = ",;\t| "
_HEADER_WITHIN = 100  # lines
_FEWEST_NAMES = 6  # known column names, which make a line the header
_LONGEST_LINE = 1 << 20  # characters; a file with no line ends is not read whole
_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_SWAPPED_MARKS = str.maketrans(",.", ".,")

_UNIT = re.compile(r"[(\[]\s*[^\d\s][^)\]]*[)\]]\s*$")
_NOT_SI = re.compile(
    r"[(\[]\s*((?P<degrees>deg\w*|°)(/s)?|(?P<time>[mnuµ]s)|(?P<g>g)|[mc]m(/s)?|rpm)"
    r"\s*[)\]]",
    re.IGNORECASE,
)
_SHORT_PREFIXES = {"quat": "q", "rpy": ""}
"""For names such as qw and roll."""


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class _Row(NamedTuple):
    line: int
    cells: list[str]


def blocks(path: Path, options: ReadOptions) -> Iterator[Block]:
    with open(path, "rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    # Only ASCII matters here, so other characters of an 8-bit encoding may be lost.
    with open(path, encoding=encoding, errors="replace") as stream:
        lines = iter(lambda: stream.readline(_LONGEST_LINE), "")
        try:
            table = _Table(lines, options)
            rows = table.rows(lines)
            while some := list(itertools.islice(rows, CHUNK)):
                yield table.block(some)
        except csv.Error as error:
            raise InputError(
                f"is not valid CSV ({error}); "
                "look for a quotation mark that is never closed"
            ) from None


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        return (line.lstrip("#%").split() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_header(
    lines: Iterator[str], known: Collection[str], given: Mapping[str, str]
) -> _Header:
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), 1):
        if "\0" in line:
            break
        for delimiter in _DELIMITERS:
            cells = next(_split([line], delimiter))
            count = sum(plain(cell) in known for cell in cells)
            count += sum(len(_matching(cells, names)) for names in given.values())
            if count >= _FEWEST_NAMES:
                return _Header(number, delimiter, cells)
    raise InputError(
        "is not MCAP, a ROS 2 bag or NPZ, and has no CSV header with t, q_0 ... q_11. "
        + HOW_TO_MAP
    )


class _Table:
    """The header, and the reading of rows that follows from it."""

    def __init__(self, lines: Iterator[str], options: ReadOptions) -> None:
        known = spellings(Robot.load(options.robot))
        self._header = _find_header(lines, known, given_names(options))
        found = find_columns(self._header.names, known, options)
        self._named = found.named
        self._has_decimal_comma: bool | None = None
        self._columns: list[int] = []
        self._spans: dict[str, int | slice] = {}
        for key, columns in found.indices.items():
            first = len(self._columns)
            self._columns += columns
            is_single = FIELDS[key] == "time"
            self._spans[key] = first if is_single else slice(first, len(self._columns))

    def rows(self, lines: Iterator[str]) -> Iterator[_Row]:
        """The wanted cells of each row of data."""
        width = len(self._header.names)
        needed = max(self._columns) + 1
        short: _Row | None = None
        cells_by_line = _split(lines, self._header.delimiter)
        for line, cells in enumerate(cells_by_line, self._header.line + 1):
            if not _is_data(cells):
                continue
            if short or any(cell.strip() for cell in cells[width:]):
                raise _wrong_width(short or _Row(line, cells), width)
            if len(cells) < needed:
                short = _Row(line, cells)
            else:
                yield _Row(line, [cells[column] for column in self._columns])
        if short:
            _log.warning(
                "warning: left out line %d, the last, which is cut short", short.line
            )

    def block(self, rows: list[_Row]) -> Block:
        if self._has_decimal_comma is None:
            text = "".join("".join(row.cells) for row in rows)
            self._has_decimal_comma = text.count(",") > text.count(".")
        numbers = np.array([self._numbers(row) for row in rows])
        values = {key: numbers[:, span] for key, span in self._spans.items()}
        return Block(values, "line", [row.line for row in rows], self._named)

    def _numbers(self, row: _Row) -> list[float]:
        if not self._has_decimal_comma:
            try:
                return list(map(float, row.cells))
            except ValueError:
                pass
        return [
            self._number(row.line, column, cell)
            for column, cell in zip(self._columns, row.cells)
        ]

    def _number(self, line: int, column: int, cell: str) -> float:
        text = cell.strip().lstrip("'").replace("\N{MINUS SIGN}", "-")
        if text.lower() in _MISSING:
            return math.nan
        example = "-1234.5"
        if self._has_decimal_comma:
            # A point might group thousands, and the swap makes it an error.
            text = text.translate(_SWAPPED_MARKS)
            example = "-1234,5"
        try:
            return float(text)
        except ValueError:
            name = self._header.names[column].strip()
            raise InputError(
                f"line {line}, column {name!r}: {cell!r} is not a number; "
                f"write it like {example}, with no unit or grouping"
            ) from None


def _is_data(cells: list[str]) -> bool:
    """False for a blank line, a comment, a row of units and a repeated header."""
    first_numbers = list(itertools.islice(filter(_has_number, cells), 2))
    return len(first_numbers) == 2 and not cells[0].startswith("#")


def _has_number(cell: str) -> bool:
    return cell.lstrip(" '+-.,\N{MINUS SIGN}")[:1].isdigit()


def _wrong_width(row: _Row, width: int) -> InputError:
    remedy = "mend or remove that line"
    if len(row.cells) > width:
        remedy = "decimal commas need another delimiter"
    return InputError(
        f"line {row.line} has {len(row.cells)} cells, but the header has {width}; "
        + remedy
    )


class Spelling(NamedTuple):
    key: str
    place: int
    is_named: bool
    """Whether the column says which joint or axis it is, and is not just numbered."""


class Columns(NamedTuple):
    indices: dict[str, list[int]]
    """The columns of each key that is read."""
    named: set[str]
    """The keys whose columns say which joint or axis they are."""


def plain(name: str) -> str:
    """A name without case, punctuation or a unit, so that ``Q[0] (rad)`` is ``q0``."""
    return re.sub("[^a-z0-9]|joint|imu", "", _UNIT.sub("", name).lower())


def spellings(robot: Robot) -> dict[str, Spelling]:
    """Every plain name that a column may have."""
    return {
        plain(name): spelling
        for key in reversed(FIELDS)
        for name, spelling in _spellings_of(key, robot)
    }


def _spellings_of(key: str, robot: Robot) -> Iterator[tuple[str, Spelling]]:
    field = FIELDS[key]
    if not PARTS[field]:
        yield key, Spelling(key, 0, False)
    stems = {key, key.replace("_wxyz", ""), _SHORT_PREFIXES.get(key, key)}
    for place, part in enumerate(PARTS[field]):
        yield f"{key}{place}", Spelling(key, place, False)
        parts = {part}
        if field in JOINT_FIELDS:
            parts.add(robot.joint_names[place])
        if field == "rpy" and key != "rpy":
            parts.add("xyz"[place])
        for name in parts:
            for stem in stems:
                yield stem + name, Spelling(key, place, True)
            if field in JOINT_FIELDS:
                yield name + key, Spelling(key, place, True)


def find_columns(
    header: Sequence[str], known: dict[str, Spelling], options: ReadOptions
) -> Columns:
    places: dict[str, dict[int, int]] = defaultdict(dict)
    given = {key: _given(header, key, one) for key, one in given_names(options).items()}
    taken = set(itertools.chain(*given.values()))
    numbered = set(given)
    repeated = {}
    for column, name in enumerate(header):
        spelling = known.get(plain(name))
        if spelling is None or column in taken or spelling.key in given:
            continue
        if places[spelling.key].setdefault(spelling.place, column) != column:
            repeated[spelling.key] = name.strip()
        if not spelling.is_named:
            numbered.add(spelling.key)
    places.update({key: dict(enumerate(columns)) for key, columns in given.items()})
    widths = {key: len(PARTS[FIELDS[key]]) or 1 for key in places}
    # Three columns such as velocity_0 are something else than twelve joints.
    present = [key for key in places if 2 * len(places[key]) > widths[key]]
    used = {column for key in present for column in places[key].values()}
    unknown = [name for column, name in enumerate(header) if column not in used]
    patterns = dict.fromkeys(re.sub(r"\d+", "*", name.strip()) for name in unknown)
    keys = choose(present, given, list(filter(None, patterns)))
    for key in keys:
        if key in repeated:
            raise InputError(f"has the column {repeated[key]!r} twice; remove one")
        _require_all(key, places[key], widths[key])
        for column in places[key].values():
            _check_unit(header[column].strip(), FIELDS[key], options)
    indices = {key: [places[key][one] for one in range(widths[key])] for key in keys}
    return Columns(indices, set(keys) - numbered)


def _matching(header: Sequence[str], names: str) -> list[int]:
    """Those that `names` lists. A * matches anything, and numbers set the order."""
    columns = []
    for name in names.split(","):
        pattern = re.compile(".*".join(map(re.escape, name.strip().split("*"))))
        found = [
            i for i, cell in enumerate(header) if pattern.fullmatch(cell.strip(" #%"))
        ]
        columns += sorted(
            found, key=lambda i: [*map(int, re.findall(r"\d+", header[i]))]
        )
    return columns


def _given(header: Sequence[str], key: str, names: str) -> list[int]:
    columns = _matching(header, names)
    width = len(PARTS[FIELDS[key]]) or 1
    if len(columns) != width:
        raise InputError(
            f"--columns {key}={names} matches {len(columns)} columns, but {key} has "
            f"{width}; give their exact names, or a pattern with *"
        )
    return columns


def _require_all(key: str, places: dict[int, int], width: int) -> None:
    for place in range(width):
        if place not in places:
            raise InputError(
                f"has no column {key}_{place}; {key} needs {key}_0 to "
                f"{key}_{width - 1}, and this one is its {PARTS[FIELDS[key]][place]}"
            )


def _check_unit(name: str, field: str, options: ReadOptions) -> None:
    unit = _NOT_SI.search(name)
    if not unit or options.factor(field) != 1:
        return
    remedy = "convert it to seconds, metres and radians"
    if unit["degrees"] and field in ANGULAR_FIELDS:
        remedy = f"add --degrees {field}"
    elif unit["degrees"] and field == "temperature":
        return
    elif unit["time"] and field == "time":
        remedy = f"add --time-unit {unit['time'].lower().replace('µ', 'u')}"
    elif unit["g"] and field == "accel":
        remedy = "add --accel-unit g"
    raise InputError(f"column {name!r} is not in SI units; {remedy}")
