"""The one way to read a recording: MCAP, a ROS 2 bag, NPZ or CSV.

The formats are told apart by their content, and read as a stream.
"""

from __future__ import annotations

import dataclasses
import logging
import math
from pathlib import Path
from typing import Callable, Iterable, Iterator

import numpy as np

from legbridge.analysis.logs import bags, columns, csv_file, messages, npz_file
from legbridge.analysis.logs.layout import ReadOptions, add_arguments, options_from
from legbridge.analysis.logs.plausibility import PhysicsCheck
from legbridge.analysis.logs.samples import SENSORS, Samples
from legbridge.errors import InputError
from legbridge.estimation.leg_filter import LARGEST_READING

__all__ = ["ReadOptions", "add_arguments", "load", "options_from", "read"]

_log = logging.getLogger(__name__)


def read(
    path: str | Path,
    options: ReadOptions | None = None,
    limit: float = math.inf,
    on_contradiction: Callable[[str], None] | None = None,
) -> Iterator[Samples]:
    """The recording, or its first `limit` seconds, in parts of which none is empty.

    States with a missing or absurd value are left out, with a warning. Whatever
    else is wrong raises `InputError`, possibly after the last part.

    That includes values that contradict physics. In a bridge's own recording they are
    evidence of a fault, so there `on_contradiction`, if given, is told instead.
    """
    check = PhysicsCheck(on_contradiction)
    try:
        parts = _parts(Path(path).expanduser(), options or ReadOptions())
        for samples in _until(limit, _sound(path, parts)):
            check.add(samples)
            yield samples
        check.finish()
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror or error}); check the path"
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load(
    path: str | Path, options: ReadOptions | None = None, limit: float = math.inf
) -> Samples:
    """All that `read` gives, in memory. A minute at 500 Hz takes about 30 MB."""
    return Samples.join(list(read(path, options, limit)))


def _parts(path: Path, options: ReadOptions) -> Iterator[Samples]:
    if path.is_dir() or path.name == bags.INDEX:
        folder = path if path.is_dir() else path.parent
        return messages.assemble(bags.open_folder(folder), options)
    with open(path, "rb") as stream:
        start = stream.read(16)
    if start.startswith(b"\x89MCAP"):
        return messages.assemble(bags.Mcap(path), options)
    if start.startswith(b"SQLite"):
        return messages.assemble(bags.RosBag(path), options)
    if start.startswith(b"#ROSBAG"):
        raise InputError("is a ROS 1 bag; convert it with rosbags-convert")
    if not start:
        raise InputError("is empty; record again")
    if options.reference is not None:
        raise InputError(
            "is a table, whose reference is found by its column names; "
            "leave out --reference"
        )
    if options.state_topic or options.imu_topic:
        raise InputError("is a table, which has no topics; use --columns instead")
    blocks = (npz_file if start.startswith(b"PK") else csv_file).blocks(path, options)
    return _without_blank_torques(columns.assemble(str(path), blocks, options))


def _without_blank_torques(parts: Iterable[Samples]) -> Iterator[Samples]:
    """A robot that reports no torques often leaves zeros or blanks in their place."""
    is_blank = None
    for samples in parts:
        if is_blank is None and samples.tau is not None:
            is_blank = not np.nan_to_num(samples.tau).any()
            if is_blank:
                name = samples.layout.name("tau")
                _log.warning("note: %s begins blank or at zero, and is not used", name)
        yield dataclasses.replace(samples, tau=None) if is_blank else samples


def _sound(path: str | Path, parts: Iterable[Samples]) -> Iterator[Samples]:
    kept = 0
    dropped = 0
    faulty: set[str] = set()
    for samples in parts:
        is_sound = np.ones(len(samples), bool)
        for name, is_usable in _usable_rows(samples):
            is_sound &= is_usable
            if not is_usable.all():
                faulty.add(samples.layout.name(name))
        count = int(is_sound.sum())
        kept += count
        dropped += len(samples) - count
        if samples.reference is not None:
            samples.reference = samples.reference.take(samples.reference.finite())
        if count:
            yield samples if is_sound.all() else samples.take(is_sound)
    problem = f"a missing or absurd value in {' or '.join(sorted(faulty))}"
    if dropped and not kept:
        raise InputError(f"every state has {problem}; record again")
    if not kept:
        raise InputError("it holds no states; record again")
    if dropped:
        _log.warning("warning: %s: left out %d states with %s", path, dropped, problem)


def _usable_rows(samples: Samples) -> Iterator[tuple[str, np.ndarray]]:
    """Names of fields, each with the rows in which it can be used."""
    yield "time", np.isfinite(samples.time)
    for name in SENSORS:
        if (readings := vars(samples)[name]) is not None:
            yield name, np.abs(readings).max(1) < LARGEST_READING
    if samples.accel is not None:  # a logger writes zeros until its first state arrives
        yield "q", np.logical_or(samples.q.any(1), samples.accel.any(1))


def _until(limit: float, parts: Iterable[Samples]) -> Iterator[Samples]:
    for samples in parts:
        if samples.time[-1] > limit:
            if samples.time[0] <= limit:
                yield samples[samples.time <= limit]
            return
        yield samples
