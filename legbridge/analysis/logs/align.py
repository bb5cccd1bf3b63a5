"""Work out a reference's axes, origin and delay, and give its motion as the base's."""

from __future__ import annotations

import itertools
from typing import Iterator, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from legbridge.analysis.logs.samples import CHUNK, Reference, Samples
from legbridge.analysis.logs.topics import TRUTH
from legbridge.errors import InputError
from legbridge.rotations import rotation_matrix

LONGEST_DELAY = 2.0  # s, either way
_LONGEST_GAP = 0.25  # s between rows of a reference, beyond which its motion is unknown
_DIFFERENCE_SPAN = 0.02  # s on either side, over which positions give a velocity
_FITTED_ROWS = 3000
_SLOWEST = 0.1  # m/s RMS; a robot that moves less shows nothing about the frame
_WORST_MISFIT = 0.65  # of the speed
_PENALTY = {"unknown": 1.1, "base": 1.5}
"""By what factor each departure from the plainest reading must lower the misfit."""

FEWEST_ROWS = 25
OUTLIER = 0.5  # m/s, beyond which a misfit counts no further
_HEADING_SPAN = 60.0  # s, over which the IMU's heading is taken not to drift


class Alignment(NamedTuple):
    """A reference at the times of the states, with NaN where it is unknown."""

    velocity: np.ndarray
    """Of the base origin, in the base frame, m/s."""
    description: str
    """How the reference was read."""
    quaternion: np.ndarray | None = None
    """The base's orientation, if the reference has one of its own."""


class _Reading(NamedTuple):
    """One way to read a reference."""

    words: str
    time: np.ndarray
    velocity: np.ndarray
    is_in_world: bool = False
    """Whether it is along level axes of unknown heading, and not along body axes."""


class _Option(NamedTuple):
    cost: float
    reading: int
    delay: float
    is_turned: bool
    is_moved: bool


def align(samples: Samples, estimated: np.ndarray) -> Alignment:
    """`estimated` is a rough velocity of the base, shape (n, 3).

    It decides the frame and the delay, and never the scale.
    """
    reference = samples.reference
    if reference is None:
        raise InputError("the recording has no reference")
    assert samples.gyro is not None and samples.quaternion is not None
    is_new = np.diff(reference.time, prepend=-np.inf) > 0
    if not is_new.all():
        reference = reference.take(is_new)
    if len(reference) < FEWEST_ROWS:
        raise InputError(f"{reference.source} has only {len(reference)} usable rows")
    readings = list(_readings(reference))
    rotations = rotation_matrices(samples.quaternion)
    motion = BodyTwist(samples.time, estimated, samples.gyro, rotations)
    is_moving = np.square(estimated).sum(axis=1).mean() >= _SLOWEST**2
    if not is_moving and reference.frame != "base":
        raise InputError(
            f"the robot hardly moves, so the frame of {reference.source} "
            "cannot be worked out"
        )
    # The simulator's truth is not fitted, which would hide the robot's faults.
    needs_fit = is_moving and not reference.source.endswith(TRUTH)
    best = _Option(0.0, 0, 0.0, False, False)
    if needs_fit:
        best = min(_options(readings, motion, _PENALTY[reference.frame]))
    reading = readings[best.reading]
    del readings  # each is as long as the recording
    mounting = _fit(reading, motion, best.delay, best.is_turned, best.is_moved)
    if needs_fit:
        _require_agreement(reference.source, mounting.velocity, estimated)
    words = [reference.source, reading.words, *_departures(best, mounting)]
    quaternion = _orientation(reference, samples.time + best.delay, mounting)
    return Alignment(mounting.velocity, ", ".join(words), quaternion)


def _readings(reference: Reference) -> Iterator[_Reading]:
    """The plainest comes first."""
    time = reference.time
    in_world = {}
    if reference.velocity is not None:
        yield _Reading("velocity in body axes", time, reference.velocity)
        in_world["velocity in world axes"] = reference.velocity
    if reference.position is not None:
        ahead = _at(time, reference.position, time + _DIFFERENCE_SPAN)
        behind = _at(time, reference.position, time - _DIFFERENCE_SPAN)
        in_world["differences of position"] = (ahead - behind) / (2 * _DIFFERENCE_SPAN)
    orientation = _own_orientation(reference)
    for words, velocity in in_world.items():
        if orientation is not None:
            in_body = np.einsum("ni,nij->nj", velocity, rotation_matrices(orientation))
            yield _Reading(words, time, in_body)
        yield _Reading(f"{words} turned by the IMU", time, velocity, is_in_world=True)


def _own_orientation(reference: Reference) -> np.ndarray | None:
    quaternion = reference.quaternion
    is_set = quaternion is not None and quaternion.any(axis=1).all()
    return quaternion if is_set else None


def _options(
    readings: list[_Reading], motion: BodyTwist, penalty: float
) -> Iterator[_Option]:
    stride = 1 + len(motion.time) // _FITTED_ROWS
    few = BodyTwist(*(array[::stride] for array in motion))
    either = (False, True)
    for index, reading in enumerate(readings):
        delays = (0.0, _delay(reading, few))
        for delay, is_turned, is_moved in itertools.product(delays, either, either):
            mounting = _fit(reading, few, delay, is_turned, is_moved)
            departures = bool(index) + bool(delay) + is_turned + is_moved
            cost = _misfit(mounting.velocity, few.velocity) * penalty**departures
            yield _Option(cost, index, delay, is_turned, is_moved)


def _delay(reading: _Reading, motion: BodyTwist) -> float:
    """Roughly from the speed, which no frame changes, and then from the whole fit."""
    speed = np.linalg.norm(reading.velocity, axis=1, keepdims=True)
    own_speed = np.linalg.norm(motion.velocity, axis=1, keepdims=True)

    def speed_misfit(delay: float) -> float:
        return _misfit(_at(reading.time, speed, motion.time + delay), own_speed)

    def whole_misfit(delay: float) -> float:
        return _misfit(_fit(reading, motion, delay).velocity, motion.velocity)

    delays = sorted(np.arange(-LONGEST_DELAY, LONGEST_DELAY, 0.02), key=abs)
    best = min(delays, key=speed_misfit)
    for step in (0.02, 0.004, 0.001):
        best = min(best + step * np.arange(-3, 4), key=whole_misfit)
    return round(float(best), 3)


def _fit(
    reading: _Reading,
    motion: BodyTwist,
    delay: float,
    is_turned: bool = True,
    is_moved: bool = True,
) -> Mounting:
    velocity = _at(reading.time, reading.velocity, motion.time + delay)
    return fit_mounting(velocity, motion, reading.is_in_world, is_turned, is_moved)


def _require_agreement(
    source: str, velocity: np.ndarray, estimated: np.ndarray
) -> None:
    known = np.isfinite(velocity[:, 0])
    if known.sum() < FEWEST_ROWS:
        raise InputError(f"{source} covers too little of the recording")
    apart = np.linalg.norm(velocity - estimated, axis=1)[known].mean()
    speed = np.linalg.norm(estimated[known], axis=1).mean()
    if not apart <= _WORST_MISFIT * max(speed, _SLOWEST):
        raise InputError(
            f"{source} differs from the robot's own motion by {apart:.2g} m/s however "
            "it is read; check that it follows this robot, in metres, within "
            f"{LONGEST_DELAY:g} s"
        )


def _departures(option: _Option, mounting: Mounting) -> Iterator[str]:
    side = "late" if option.delay > 0 else "early"
    yield f"{abs(option.delay) * 1000:.0f} ms {side}" if option.delay else "on time"
    if option.is_turned:
        yield f"axes turned by {np.degrees(mounting.turn.magnitude()):.1f} degrees"
    if option.is_moved:
        yield "origin at ({:.3f}, {:.3f}, {:.3f}) m".format(*mounting.origin)


def _orientation(
    reference: Reference, time: np.ndarray, mounting: Mounting
) -> np.ndarray | None:
    quaternion = _own_orientation(reference)
    if quaternion is None or np.ptp(quaternion, axis=0).max() == 0:
        return None
    # q and -q are one rotation, but cannot be interpolated.
    is_flipped = np.sum(quaternion[1:] * quaternion[:-1], axis=1) < 0
    signs = np.cumprod(np.append(1, np.where(is_flipped, -1, 1)))
    result = _at(reference.time, quaternion * signs[:, None], time)
    known = np.isfinite(result[:, 0])
    if not known.any():
        return None
    # SciPy has w last.
    base = Rotation.from_quat(np.roll(result[known], -1, axis=1)) * mounting.turn.inv()
    result[known] = np.roll(base.as_quat(), 1, axis=1)
    return result


def _at(time: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Interpolated, and NaN outside the record and within its gaps."""
    columns = [np.interp(wanted, time, column, np.nan, np.nan) for column in values.T]
    result = np.column_stack(columns)
    after = np.searchsorted(time, wanted).clip(1, len(time) - 1)
    result[time[after] - time[after - 1] > _LONGEST_GAP] = np.nan
    return result


def _misfit(velocity: np.ndarray, estimated: np.ndarray) -> float:
    """The mean square difference, but for outliers and a modest error of scale."""
    known = np.isfinite(velocity[:, 0])
    if known.sum() < FEWEST_ROWS:
        return np.inf
    velocity = velocity[known]
    estimated = estimated[known]
    scale = np.vdot(velocity, estimated) / (np.vdot(estimated, estimated) + 1e-9)
    squares = np.square(velocity - np.clip(scale, 0.8, 1.25) * estimated).sum(axis=1)
    # Never zero, so that perfect data take the plainest reading.
    return float(np.minimum(squares, OUTLIER**2).mean()) + 1e-6


class BodyTwist(NamedTuple):
    """The robot's own account, in the base frame."""

    time: np.ndarray
    velocity: np.ndarray
    gyro: np.ndarray
    rotation: np.ndarray


class Mounting(NamedTuple):
    velocity: np.ndarray
    """The reference's, moved to the base's origin and axes. NaN where unknown."""
    turn: Rotation
    """From the reference's axes to the base's."""
    origin: np.ndarray
    """The reference's origin in the base frame, m."""


def fit_mounting(
    measured: np.ndarray,
    motion: BodyTwist,
    is_in_world: bool,
    is_turned: bool,
    is_moved: bool,
) -> Mounting:
    """`measured` has a row for each of `motion`, which is NaN where unknown."""
    turn = Rotation.identity()
    origin = np.zeros(3)
    known = np.isfinite(measured[:, 0])
    if known.sum() < FEWEST_ROWS:
        return Mounting(measured, turn, origin)
    weight = known.astype(float)
    for _ in range(3 if is_turned or is_moved else 1):
        expected = motion.velocity + np.cross(motion.gyro, origin)
        velocity = np.nan_to_num(measured)
        if is_in_world:
            velocity = _from_world(velocity, expected * weight[:, None], motion)
        if is_turned:
            turn = _fit_turn(velocity, expected, weight)
            velocity = turn.apply(velocity)
        if is_moved:
            origin = _fit_origin(velocity, motion, weight)
        velocity = velocity - np.cross(motion.gyro, origin)
        misfit = np.square((velocity - motion.velocity) / OUTLIER).sum(axis=1)
        weight = known / (1 + misfit)
    return Mounting(np.where(known[:, None], velocity, np.nan), turn, origin)


def _fit_turn(
    velocity: np.ndarray, expected: np.ndarray, weight: np.ndarray
) -> Rotation:
    # The axes themselves, faintly, settle any rotation that the motion leaves open.
    axes = np.eye(3)
    weights = np.append(weight, np.full(3, 1e-4 * np.count_nonzero(weight)))
    targets = np.vstack([expected, axes])
    return Rotation.align_vectors(targets, np.vstack([velocity, axes]), weights)[0]


def _fit_origin(
    velocity: np.ndarray, motion: BodyTwist, weight: np.ndarray
) -> np.ndarray:
    # The estimate's scale is fitted too, since in a curve it would pass for an origin.
    terms = [*(np.cross(motion.gyro, axis) for axis in np.eye(3)), motion.velocity]
    excess = velocity - motion.velocity

    def product(first: np.ndarray, second: np.ndarray) -> float:
        return np.einsum("n,ni,ni->", weight, first, second)

    normal = np.array([[product(one, other) for other in terms] for one in terms])
    normal += 1e-3 * np.count_nonzero(weight) * np.eye(4)
    return np.linalg.solve(normal, [product(one, excess) for one in terms])[:3]


def _from_world(
    velocity: np.ndarray, expected: np.ndarray, motion: BodyTwist
) -> np.ndarray:
    """Turn level axes to the heading that `expected` shows, and then into the base."""
    theirs = velocity[:, :2] @ [1, 1j]
    ours = np.einsum("nij,nj->ni", motion.rotation, expected)[:, :2] @ [1, 1j]
    rows = 1 + int(_HEADING_SPAN * len(ours) / np.ptp(motion.time))
    agreement = uniform_filter1d(ours * theirs.conj(), rows, mode="constant")
    planar = theirs * np.exp(1j * np.angle(agreement))
    level = np.column_stack([planar.real, planar.imag, velocity[:, 2]])
    return np.einsum("ni,nij->nj", level, motion.rotation)


def rotation_matrices(quaternions: np.ndarray) -> np.ndarray:
    """Of quaternions of any length. It works in parts, since an hour has many."""
    matrices = np.empty((len(quaternions), 3, 3))
    for start in range(0, len(quaternions), CHUNK):
        part = quaternions[start : start + CHUNK]
        lengths = np.linalg.norm(part, axis=1, keepdims=True)
        matrices[start : start + CHUNK] = rotation_matrix(part / lengths.clip(1e-9))
    return matrices
