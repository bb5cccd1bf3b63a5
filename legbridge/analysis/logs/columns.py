"""The columns of NPZ and CSV recordings, under the names that people give them."""

from __future__ import annotations

import dataclasses
import logging
from typing import Any, Collection, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from legbridge.analysis.logs.layout import JOINT_FIELDS, ReadOptions, TableLayout
from legbridge.analysis.logs.samples import HOW_TO_MAP, Reference, Samples
from legbridge.errors import InputError, unknown_name
from legbridge.files import printable
from legbridge.robot import LEGS, Robot
from legbridge.robot.conventions import LINKS
from legbridge.rotations import quaternion_from_angles

_NAMES = {
    "time": "t time timestamp",
    "q": "q dof_pos joint_pos position",
    "dq": "dq dof_vel qd joint_vel velocity",
    "tau": "tau_est tau torque effort",
    "q_target": "q_target des_dof_pos q_des q_cmd",
    "dq_target": "dq_target",
    "tau_target": "tau_target",
    "kp": "kp",
    "kd": "kd",
    "temperature": "temperature",
    "quaternion": "quat_wxyz quat_xyzw quat orientation",
    "rpy": "rpy euler",
    "gyro": "gyro gyroscope ang_vel",
    "accel": "accel acc accelerometer",
    "command": "command cmd_vel",
    "reference.velocity": "base_lin_vel_body base_lin_vel_world",
    "reference.position": "base_pos_world",
    "reference.quaternion": "base_quat_wxyz",
}
FIELDS = {key: name for name, keys in _NAMES.items() for key in keys.split()}
"""The field of each key. Where two keys give the same field, the earlier is used."""

PARTS: dict[str, Sequence[str]] = {
    **dict.fromkeys(_NAMES, "xyz"),
    **dict.fromkeys(JOINT_FIELDS, LINKS),
    "time": (),
    "quaternion": "wxyz",
    "reference.quaternion": "wxyz",
    "rpy": ("roll", "pitch", "yaw"),
    "command": ("vx", "vy", "wz"),
}
"""What each column of a field is, in our own order."""

_LEFT_FIRST = ("FL", "FR", "RL", "RR")  # as in legged_gym, where dof_pos comes from
_REFERENCE = "reference."

_log = logging.getLogger(__name__)

_LONGEST_PERIOD = 0.25  # s; a usual step above this means that time is in another unit
_JITTER = 0.1  # s by which stamps may run backwards
_LONGEST_PAUSE = 60.0  # s; a longer silence is shortened to the next value
_SHORTENED_PAUSE = 1.0  # s, after which the estimators start afresh
_NEIGHBOURS = 3  # rows on either side of a jump, which show how fast the joints move
_STILL = 0.005  # rad a row
_MOST_WARNINGS = 3
_MOST_NAMES = 20


class Block(NamedTuple):
    """Consecutive rows of a table."""

    values: dict[str, np.ndarray]
    """By key, as float64 of shape (rows,) or (rows, parts)."""
    unit: str
    """What a user would call a row of this file."""
    numbers: Sequence[int]
    """The number by which a user would find each row."""
    named: Collection[str] = ()
    """The keys whose columns were put in our order by their names."""


def given_names(options: ReadOptions) -> dict[str, str]:
    """By key, what ``--columns`` says that the file calls it."""
    names = {}
    for assignment in options.columns:
        key, _, name = assignment.partition("=")
        if not name:
            raise InputError(f"--columns {assignment}: write KEY=NAMES, as in q=m*_q")
        if key not in FIELDS:
            raise unknown_name("key in --columns,", key, FIELDS)
        names[key] = name
    return names


def choose(
    present: Collection[str], given: Collection[str], unknown: Sequence[str]
) -> list[str]:
    """Which of a file's keys to read. Those `given` by the user come first.

    `unknown` are the file's other names, with those of one group as one pattern.
    """
    keys = [*(key for key in reversed(FIELDS) if key in present), *given]
    chosen = {FIELDS[key]: key for key in keys}
    needed = {"time": "t, the time in seconds", "q": "q, the twelve joint angles"}
    names = ", ".join(map(printable, unknown[:_MOST_NAMES]))
    for name, wanted in needed.items():
        if name not in chosen:
            others = f"; its other names are {names}" if unknown else ""
            raise InputError(f"has no {wanted}{others}. {HOW_TO_MAP}")
    if {"quaternion", "rpy"} <= chosen.keys():
        del chosen["quaternion" if chosen["rpy"] in given else "rpy"]
    if unknown and not {"dq", "tau", "q_target", "gyro", "accel"} <= chosen.keys():
        _log.warning("note: these names are not read: %s; --columns maps them", names)
    return list(chosen.values())


def assemble(
    path: str, blocks: Iterable[Block], options: ReadOptions
) -> Iterator[Samples]:
    """Blocks as `Samples`."""
    robot = Robot.load(options.robot)
    clock = TableClock(path)
    for block in blocks:
        fields: dict[str, Any] = {
            FIELDS[key]: _options_for(key, block, options).converted(FIELDS[key], rows)
            for key, rows in block.values.items()
        }
        if "rpy" in fields:
            fields["quaternion"] = quaternion_from_angles(*fields.pop("rpy").T)
        latest = clock.latest
        time = clock.times(fields["time"], fields["q"], block.unit, block.numbers)
        fields["time"] = time
        layout = _layout(block, options)
        reference = _reference(fields, layout)
        if reference is not None:
            highest = np.fmax.accumulate(np.append(latest, time))
            reference = reference.take(time > highest[:-1])
        own = {name: rows for name, rows in fields.items() if "." not in name}
        yield Samples(path, **own, reference=reference, robot=robot, layout=layout)


def _options_for(key: str, block: Block, options: ReadOptions) -> ReadOptions:
    """A key's own name can imply an order, unless a flag gives one."""
    if key in block.named:
        return options
    if "dof" in key and not options.leg_order:
        return dataclasses.replace(options, leg_order=_LEFT_FIRST)
    if key == "quat_xyzw" and not options.quaternion_order:
        return dataclasses.replace(options, quaternion_order="xyzw")
    return options


def _layout(block: Block, options: ReadOptions) -> TableLayout:
    names = {FIELDS[key]: key for key in block.values}
    orientation = names.setdefault("quaternion", names.get("rpy", "quaternion"))
    quaternion_order = _options_for(orientation, block, options).quaternion_order
    return TableLayout(
        names,
        leg_order=_options_for(names["q"], block, options).leg_order or LEGS,
        is_order_stated=bool(options.leg_order) or names["q"] in block.named,
        quaternion_order=quaternion_order or "wxyz",
    )


def _reference(fields: dict[str, np.ndarray], layout: TableLayout) -> Reference | None:
    arrays = {
        name[len(_REFERENCE) :]: rows
        for name, rows in fields.items()
        if name.startswith(_REFERENCE)
    }
    for name in ("velocity", "position"):
        if name in arrays:
            source = layout.name(_REFERENCE + name)
            frame = "base" if source == "base_lin_vel_body" else "unknown"
            return Reference(source, frame, fields["time"], **arrays)
    return None


class TableClock:
    """Closes the jump where a clock is set, which the joints show by moving on."""

    def __init__(self, path: str) -> None:
        self.latest = -np.inf
        """The last time that was given out."""
        self._path = path
        self._elapsed = 0.0
        self._last_stamps = np.empty(0)
        self._last_q = np.empty((0, 12))
        self._period = 0.0
        self._warnings = 0

    def times(
        self, stamps: np.ndarray, q: np.ndarray, unit: str, numbers: Sequence[int]
    ) -> np.ndarray:
        """Times that never decrease, or NaN. `unit` and `numbers` name the rows."""
        result = np.full(len(stamps), np.nan)
        rows = np.flatnonzero(np.isfinite(stamps))
        if not len(rows):
            return result
        if not len(self._last_stamps):
            self._period = _checked_period(np.diff(stamps[rows]))
            self._last_stamps = stamps[rows[:1]]
            self._last_q = q[rows[:1]]
        known = len(self._last_stamps)
        stamps = np.append(self._last_stamps, stamps[rows])
        q = np.vstack([self._last_q, q[rows]])
        self._last_stamps = stamps[-_NEIGHBOURS:]
        self._last_q = q[-_NEIGHBOURS:]

        steps = np.diff(stamps)
        travel = np.nan_to_num(np.abs(np.diff(q, axis=0))).max(axis=1)
        jumps = np.flatnonzero((steps < -_JITTER) | (steps > _LONGEST_PERIOD))
        for jump in jumps[jumps >= known - 1]:
            place = f"{unit} {numbers[rows[jump + 1 - known]]}"
            steps[jump] = self._mended(stamps[jump : jump + 2], travel, jump, place)

        elapsed = self._elapsed + np.cumsum(steps[known - 1 :])
        times = np.maximum.accumulate(elapsed.clip(min=self.latest))
        for row in np.flatnonzero(times - elapsed > _JITTER)[:1]:
            place = f"{unit} {numbers[rows[row]]}"
            raise _runs_back(stamps[known + row - 1 : known + row + 1], place)
        self._elapsed = elapsed[-1]
        self.latest = times[-1]
        result[rows] = times
        return result

    def _mended(
        self, stamps: np.ndarray, travel: np.ndarray, jump: int, place: str
    ) -> float:
        """The time that really passed between two `stamps`."""
        before = travel[max(jump - _NEIGHBOURS, 0) : jump]
        after = travel[jump + 1 : jump + 1 + _NEIGHBOURS]
        usual = np.append(before, after).max(initial=0.0)
        is_continuous = travel[jump] <= 1.5 * usual + _STILL
        step = stamps[1] - stamps[0]
        if step < 0 and not is_continuous:
            raise _runs_back(stamps, place)
        if 0 < step < _LONGEST_PAUSE and not (is_continuous and usual > _STILL):
            return step
        if not is_continuous:
            return _SHORTENED_PAUSE
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            _log.warning(
                "warning: %s: time jumps by %.6g s at %s while the joints do not, as "
                "when a clock is set; the jump is left out",
                self._path,
                step,
                place,
            )
        return self._period


def _runs_back(stamps: np.ndarray, place: str) -> InputError:
    return InputError(
        f"time goes back from {stamps[0]:.10g} to {stamps[1]:.10g} at {place}; "
        "sort the rows by time, and keep each run in a file of its own"
    )


def _checked_period(steps: np.ndarray) -> float:
    if len(steps) >= 20 and np.mean(steps == 0) > 0.8:
        raise InputError(
            "time hardly advances from row to row; "
            "save it with more digits, or as float64"
        )
    if len(steps) and np.mean(steps < 0) > 0.5:
        raise InputError("time goes back in most rows; sort the rows by time")
    period = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
    if period > _LONGEST_PERIOD:
        unit = "ms" if period < 250 else "us" if period < 250e3 else "ns"
        raise InputError(
            f"time advances by {period:g} a row; give it in seconds, at 50 Hz or "
            f"more, or name its unit, as in --time-unit {unit}"
        )
    return period
