"""Find stalls and delays between the robot and whatever recorded it."""

from __future__ import annotations

from typing import Iterator

import numpy as np
from scipy.ndimage import minimum_filter1d

from legbridge.analysis.explain.anomalies import Anomaly, stretches
from legbridge.analysis.explain.overview import Overview
from legbridge.control.modes import STIFF

_SHORTEST_STALL = 0.05  # s; healthy links show gaps of 14 ms
_SAME_TROUBLE = 3.0  # s between stalls that are told as one
_CLOCK_DRIFT = 5e-4  # s per s by which healthy clocks can part
_LEAST_DELAY = 0.02  # s
_SLOW_RESPONSE = 0.028  # s; more than a step of most policies
_NO_DELAY = 0.003  # s
_LASTING = 7  # rows; the backlog after a stall drains sooner


def delay(run: Overview) -> np.ndarray | None:
    """How much later than at their best the states arrive, s."""
    if run.lateness is None:
        return None
    lateness = run.lateness - _CLOCK_DRIFT * run.time
    return lateness - np.minimum.accumulate(lateness)


def find_timing_faults(run: Overview) -> Iterator[Anomaly]:
    is_driving = run.is_in_mode(*STIFF)
    # A stall's length is known only afterwards, when damping may have latched.
    was_driving = np.append(is_driving[:1], is_driving[:-1]) | is_driving
    shortest = max(_SHORTEST_STALL, 3 * float(np.median(run.silence)))
    delays = list(_delays(run, was_driving, shortest))
    yield from delays
    for stall, length in _stalls(run, was_driving, shortest):
        # A delay that sets in at once leaves one gap as long as itself.
        if not any(abs(one.start - stall.start) < length + 0.1 for one in delays):
            yield stall
    for slow in _slow_responses(run):
        if not any(one.start <= slow.end and slow.start <= one.end for one in delays):
            yield slow
    fault = run.fault
    if fault and fault.time - run.time[-1] > shortest and is_driving[-1]:
        text = "The states stall, and never come back. Check the link and the robot."
        yield Anomaly("stall", run.time[-1], fault.time, text)


def _stalls(
    run: Overview, is_driving: np.ndarray, shortest: float
) -> Iterator[tuple[Anomaly, float]]:
    waits = {"no new state arrives": run.silence}
    if run.command_age is not None and any(e.name == "mode" for e in run.events):
        # The bridge answers each state, so a silence of the states explains its own.
        is_heard = run.silence < shortest / 2
        age = np.where(is_heard & run.is_in_mode("walking"), run.command_age, 0)
        waits["the bridge sends no command"] = np.nan_to_num(age)
    for what, wait in waits.items():
        is_long = wait > shortest
        for rows in stretches(is_long, run.time, _SAME_TROUBLE):
            before = max(rows.start - 1, 0)
            if not is_driving[before : rows.stop].any():
                continue
            longest = float(wait[rows].max())
            count = len(stretches(is_long[rows], run.time[rows]))
            text = f"A stall: {what} for {1000 * longest:.0f} ms."
            if count > 1:
                text = f"{count} stalls: {what} for up to {1000 * longest:.0f} ms."
            text += " Check the link and the processor's load."
            start = run.time[before]
            yield Anomaly("stall", start, run.time[rows][-1], text), longest


def _delays(run: Overview, is_driving: np.ndarray, stall: float) -> Iterator[Anomaly]:
    late = delay(run)
    if late is None:
        return
    lasting = minimum_filter1d(np.where(run.silence < stall, late, 0), _LASTING)
    for rows in stretches(lasting > _LEAST_DELAY, run.time, _SAME_TROUBLE):
        first = np.flatnonzero(late[: rows.start] < _NO_DELAY).max(initial=0)
        if not is_driving[first : rows.stop].any():
            continue
        peak = rows.start + np.argmax(lasting[rows] >= 0.95 * lasting[rows].max())
        text = (
            f"The states' delay grows by {1000 * lasting[rows].max():.0f} ms within "
            f"{run.time[peak] - run.time[first]:.1f} s. Check the link and the "
            "processor's load. A simulator that cannot keep up looks the same."
        )
        yield Anomaly("delay", run.time[first], run.time[rows][-1], text)


def _slow_responses(run: Overview) -> Iterator[Anomaly]:
    """A constant delay leaves no trace in the stamps, but shows in the torques."""
    if run.response_time is None:
        return
    is_slow = run.response_time > _SLOW_RESPONSE
    for rows in stretches(is_slow, run.time, _SAME_TROUBLE):
        text = (
            f"A delay of {1000 * np.nanmax(run.response_time[rows]):.0f} ms lies "
            "between each command and the torque that it causes. Check the link."
        )
        start, end = run.time[rows][[0, -1]]
        yield Anomaly("delay", start, end, text)
