"""Fill a template that extends ``base.html``, with its linked charts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, NamedTuple, Sequence

import jinja2
import numpy as np

from legbridge.files import version

# A line keeps at most twice this many points inside its clock's view, and outside it.
_BUCKETS = 600


def render_page(package: str, template: str, **values: Any) -> str:
    """The page `template`, a file in `package`. Text in `values` is escaped."""
    loaders = [jinja2.PackageLoader(name, ".") for name in (package, __package__)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "allow_nan": False,
    }
    return environment.get_template(template).render(version=version(), **values)


class Mark(NamedTuple):
    """A moment that every chart of a clock shows as a vertical line."""

    time: float
    text: str


@dataclass(frozen=True)
class Clock:
    """Links charts and a replay: they share one cursor and one zoom. Times are in s."""

    name: str
    """Unique on the page."""
    start: float
    end: float
    cursor: float | None = None
    """Where the cursor is when the page opens. The default is the start."""
    view: tuple[float, float] | None = None
    """The stretch that the page opens on, which keeps more detail than the rest."""
    marks: Sequence[Mark] = ()

    def data(self) -> dict[str, Any]:
        cursor = self.start if self.cursor is None else self.cursor
        return {
            "name": self.name,
            "whole": [float(self.start), float(self.end)],
            "view": [float(edge) for edge in self.view or (self.start, self.end)],
            "time": float(cursor),
            "marks": [[float(mark.time), mark.text] for mark in self.marks],
        }


class Line(NamedTuple):
    name: str
    time: np.ndarray
    """s, in rising order, shape (n,)."""
    values: np.ndarray
    """Shape (n,). A value that is not finite leaves a gap."""
    is_reference: bool = False
    """A command or a target. It is drawn dark and thin, while others get a colour."""


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    lines: Sequence[Line]
    levels: Mapping[str, float] = field(default_factory=dict)
    """Named limits, drawn as dashed lines when the values come near them."""
    is_failing: bool = False
    """Whether to highlight it."""

    def data(self, clock: Clock) -> dict[str, Any]:
        return {
            "lines": [_line_data(line, clock) for line in self.lines],
            "levels": [[name, float(level)] for name, level in self.levels.items()],
        }


def extremes(values: np.ndarray, buckets: int) -> np.ndarray:
    """The indices of the lowest and highest value in each of `buckets` equal parts.

    Unlike taking every nth sample, this keeps a single spike. It keeps gaps too.
    """
    if len(values) <= 2 * buckets:
        return np.arange(len(values))
    edges = np.linspace(0, len(values), buckets + 1).astype(int)
    kept = {0, len(values) - 1}
    for start, end in zip(edges, edges[1:]):
        part = values[start:end]
        is_finite = np.isfinite(part)
        kept.add(start + np.where(is_finite, part, np.inf).argmin())
        kept.add(start + np.where(is_finite, part, -np.inf).argmax())
        if not is_finite.all():
            kept.add(start + is_finite.argmin())
    return np.array(sorted(kept))


def _line_data(line: Line, clock: Clock) -> dict[str, Any]:
    time = np.asarray(line.time)
    values = np.asarray(line.values)
    rows = extremes(values, _BUCKETS)
    if clock.view:
        first, last = np.searchsorted(time, clock.view)
        rows = np.union1d(rows, first + extremes(values[first:last], _BUCKETS))
    return {
        "time": time[rows].astype(float).round(3).tolist(),
        "values": [
            float(f"{value:.4g}") if np.isfinite(value) else None
            for value in values[rows]
        ],
    }
