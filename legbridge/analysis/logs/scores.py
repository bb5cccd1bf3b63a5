"""Score a replayed estimator against the recording's reference, and plot the two."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from legbridge.analysis.logs.align import Alignment, align
from legbridge.analysis.logs.pose_error import integrate, relative_pose_error
from legbridge.analysis.logs.replay import Replay
from legbridge.errors import InputError
from legbridge.files import atomic_file

_LEAD_IN = 0.5  # s at the start that are not scored, since both filters begin at rest
_LEAST_SPEED = 0.1  # m/s RMS; a robot that moves less shows no scale

_LEARNED = "#0b6fc2"
_CLASSICAL = "#e08a00"
_REFERENCE = "#1a1a1a"
_ERROR_WINDOW = 1.0  # s
_MOST_POINTS = 20_000


class Score(NamedTuple):
    planar: float
    """RMS length of the error in x and y, m/s."""
    axes: np.ndarray
    """RMS error in x, y and z, m/s."""
    scale: float
    """The slope of the estimate against the reference. Below 1, it reads low."""


class ReferenceMotion(NamedTuple):
    alignment: Alignment
    rows: np.ndarray
    """Whether each row of the replay is scored."""


def truth_of(result: Replay) -> ReferenceMotion:
    """Raises `InputError` if the recording has no usable reference."""
    # Fitted to the baseline where possible, so that it cannot favour the estimator.
    rough = np.where(result.adrift[:, None], result.learned, result.classical)
    alignment = align(result.samples, rough)
    time = result.samples.time
    rows = np.isfinite(alignment.velocity).all(axis=1) & ~result.adrift
    rows &= time - time[0] >= _LEAD_IN
    if not rows.any():
        raise InputError(
            "the reference covers no time at which the robot is on its feet"
        )
    return ReferenceMotion(alignment, rows)


def score(estimate: np.ndarray, truth: np.ndarray) -> Score:
    axes = np.sqrt(np.mean((estimate - truth) ** 2, axis=0))
    power = np.sum(truth[:, :2] ** 2)
    scale = np.nan
    if power > _LEAST_SPEED**2 * len(truth):
        scale = np.sum(estimate[:, :2] * truth[:, :2]) / power
    return Score(float(np.hypot(*axes[:2])), axes, float(scale))


def pose_error(
    result: Replay, truth: ReferenceMotion, estimate: np.ndarray
) -> tuple[float, float]:
    """The relative pose error over each metre, in cm and in degrees, or NaN.

    The odometry is `estimate`, turned by the IMU. A reference with no orientation of
    its own borrows the IMU's, and then says nothing about rotation.
    """
    time = result.samples.time
    imu = result.samples.quaternion
    assert imu is not None
    own = truth.alignment.quaternion
    orientation = imu if own is None else own

    def path(velocity: np.ndarray, quaternion: np.ndarray) -> np.ndarray:
        scored = np.where(truth.rows[:, None], velocity, np.nan)
        return integrate(time, scored, quaternion)

    true_path = path(truth.alignment.velocity, orientation)
    error = relative_pose_error(path(estimate, imu), imu, true_path, orientation)
    if error is None:
        return np.nan, np.nan
    return 100 * error.translation, np.nan if own is None else np.degrees(
        error.rotation
    )


def score_lines(result: Replay, truth: ReferenceMotion) -> list[str]:
    """Both filters' scores, as a table with a conclusion."""
    rows = truth.rows
    velocity = truth.alignment.velocity[rows]
    estimates = {"estimator": result.learned, "classical filter": result.classical}
    scores = {name: score(one[rows], velocity) for name, one in estimates.items()}
    lines = [_line("RMS error, m/s", "planar", "x", "y", "z", "scale")]
    for name, one in scores.items():
        values = (one.planar, *one.axes, one.scale)
        lines.append(_line(name, *("-" if np.isnan(v) else f"{v:.3f}" for v in values)))
    ratio = scores["estimator"].planar / max(scores["classical filter"].planar, 1e-9)
    errors = np.abs(result.learned[rows] - velocity)
    within = np.mean(errors[:, :2] <= 2 * result.std[rows, :2])
    return [
        *lines,
        f"The estimator has {ratio:.2f} of the filter's planar error, and "
        f"{100 * within:.0f} % of its errors lie within two standard deviations.",
        _pose_error_line(result, truth),
        f"Scored: {100 * rows.mean():.0f} % of the time, where the robot is on its "
        "feet and the reference is known.",
    ]


def _line(name: str, *cells: str) -> str:
    return f"{name:18}" + "".join(f"{cell:>8}" for cell in cells)


def _pose_error_line(result: Replay, truth: ReferenceMotion) -> str:
    learned, rotation = pose_error(result, truth, result.learned)
    if np.isnan(learned):
        return "There is no relative pose error, since the robot walks under a metre."
    classical, _ = pose_error(result, truth, result.classical)
    line = (
        f"Relative pose error per metre: {learned:.1f} cm with the estimator, "
        f"{classical:.1f} cm with the filter"
    )
    return line + ("." if np.isnan(rotation) else f", and {rotation:.2f} degrees.")


def save_plot(result: Replay, truth: np.ndarray | None, path: Path) -> None:
    """Each component of velocity and, given the `truth`, the errors.

    The suffix of `path` chooses the format.
    """
    figure = Figure(figsize=(13, 7 if truth is None else 9), layout="constrained")
    panels = figure.subplots(3 if truth is None else 4, sharex=True)
    for axis, name in enumerate(("forwards", "left", "up")):
        _draw_component(panels[axis], result, truth, axis)
        panels[axis].set_ylabel(f"{name}, m/s")
    if truth is not None:
        _draw_errors(panels[3], result, truth)
    for panel in panels:
        panel.grid(alpha=0.25)
        panel.margins(x=0)
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("time, s")
    title = f"{Path(result.samples.path).name}: velocity in the base frame"
    panels[0].set_title(title, loc="left", parse_math=False)
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=5, frameon=False)
    figure.align_ylabels()
    with atomic_file(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=120)


def _shown(result: Replay) -> slice:
    return slice(None, None, 1 + len(result.samples) // _MOST_POINTS)


def _classical(result: Replay) -> np.ndarray:
    return np.where(result.adrift[:, None], np.nan, result.classical)


def _draw_component(
    panel: Axes, result: Replay, truth: np.ndarray | None, axis: int
) -> None:
    shown = _shown(result)
    time = result.samples.time[shown]
    command = result.samples.command
    learned = result.learned[shown, axis]
    classical = _classical(result)[shown, axis]
    if command is not None and axis < 2:
        asked = command[shown, axis]
        panel.plot(time, asked, color="grey", lw=0.9, ls=":", label="command")
    if truth is not None:
        panel.plot(
            time, truth[shown, axis], color=_REFERENCE, lw=1.3, label="reference"
        )
    panel.plot(time, classical, color=_CLASSICAL, lw=0.9, label="classical filter")
    panel.plot(time, learned, color=_LEARNED, lw=0.9, label="estimator")
    # Fixed before the band is drawn, which is huge while the estimator cannot know.
    panel.set_ylim(panel.get_ylim())
    band = 2 * result.std[shown, axis]
    edges = (learned - band, learned + band)
    panel.fill_between(time, *edges, color=_LEARNED, alpha=0.15, lw=0, label="two sd")


def _draw_errors(panel: Axes, result: Replay, truth: np.ndarray) -> None:
    shown = _shown(result)
    time = result.samples.time
    estimates = {_CLASSICAL: _classical(result), _LEARNED: result.learned}
    for colour, estimate in estimates.items():
        error = _running_error(time, estimate, truth)
        panel.plot(time[shown], error[shown], color=colour, lw=1.3)
    label = f"planar error, m/s\n(RMS over {_ERROR_WINDOW:g} s)"
    panel.set(ylabel=label, ylim=(0, None))


def _running_error(
    time: np.ndarray, estimate: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """The RMS planar error in the window around each time where the truth is known."""
    squares = np.sum((estimate - truth)[:, :2] ** 2, axis=1)
    known = np.isfinite(squares)
    first = np.searchsorted(time, time - _ERROR_WINDOW / 2)
    last = np.searchsorted(time, time + _ERROR_WINDOW / 2)
    totals = np.append(0, np.cumsum(np.where(known, squares, 0)))
    counts = np.append(0, np.cumsum(known))
    means = (totals[last] - totals[first]) / (counts[last] - counts[first]).clip(1)
    return np.where(known, np.sqrt(means), np.nan)
