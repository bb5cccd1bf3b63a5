"""Build a policy's observation, for one robot in NumPy or for many in torch."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from legbridge.arrays import Array, namespace
from legbridge.policy.contract import COMMAND_AXES, Contract
from legbridge.policy.terms import KINDS, Term
from legbridge.robot import LEGS
from legbridge.rotations import angles
from legbridge.validation import Bounds

Convert = Callable[[np.ndarray], Any]
_VALUE_NAMES: dict[str, Sequence[str]] = {
    "command": COMMAND_AXES,
    "rpy": ("roll", "pitch", "yaw"),
    "orientation": "wxyz",
}


@dataclass
class Signals:
    """What observations are made of, each of shape (robots, size), in the base frame.

    Those with a default are needed only by the terms that read them.
    """

    velocity: Array
    gyro: Array
    gravity: Array
    """The unit vector that points down."""
    accel: Array
    command: Array
    q: Array
    """In motor order, as are `dq` and `tau`."""
    dq: Array
    last_action: Array
    """In the policy's joint order."""
    time: Array
    """Since the policy was reset, s. Zero starts a robot's history afresh."""
    tau: Array = None
    quaternion: Array = None
    """Turns the base frame into the world frame, as w, x, y, z."""
    height: Array = None
    """Of the base above the ground under its feet, m."""
    scan: Array = None
    """Of the base above each point of the scan, m. None stands for flat ground."""
    contacts: Array = None
    """The probability that each foot bears load."""
    named: Mapping[str, Array] = field(default_factory=dict)
    """The extra commands and the external inputs."""


Reader = Callable[[Signals], Array]


class ObservationBuilder:
    """Applies a contract's terms.

    `convert` turns a NumPy constant into the kind of array that signals will be.
    """

    def __init__(self, contract: Contract, convert: Convert = np.asarray) -> None:
        terms = contract.observation
        self._readers = [_reader(term, contract, convert) for term in terms]
        scales = [np.broadcast_to(term.scale, term.size) for term in terms]
        self._scale = convert(np.concatenate(scales))
        before = [term.clip for term in terms]
        after = [term.clip_after_scale for term in terms]
        overall = [contract.observation_clip] * len(terms)
        self._before = _clipper(before, terms, convert)
        self._after = _clipper(after, terms, convert)
        self._overall = _clipper(overall, terms, convert)

        layout = columns(contract)
        self.depth = 1 + max(column.age for column in layout)
        """How many steps the history spans."""
        # Indices into the kept frames, which lie side by side with the newest first.
        *starts, width = np.cumsum([0] + [term.size for term in terms]).tolist()
        indices = [starts[term] + value + age * width for term, value, age in layout]
        self._is_one_frame = indices == list(range(width))
        self._indices = convert(np.array(indices))
        repeats = [contract.history_of(term.input).fill == "first" for term in terms]
        self._fill = convert(np.repeat(repeats, [term.size for term in terms]) * 1.0)
        self._frames: Array = None

    def build(self, signals: Signals) -> Array:
        """Shape (robots, contract.observation_size). Call it once per policy step."""
        xp = namespace(signals.q)
        frame = xp.concatenate([read(signals) for read in self._readers], -1)
        frame = self._overall(self._after(self._before(frame) * self._scale))
        if self._is_one_frame:
            return frame
        earlier = xp.tile(frame * self._fill, (1, self.depth - 1))
        if self._frames is not None:
            kept = self._frames[:, : earlier.shape[1]]
            earlier = xp.where(signals.time == 0, earlier, kept)
        self._frames = xp.concatenate([frame, earlier], -1)
        return self._frames[:, self._indices]


def _reader(term: Term, contract: Contract, convert: Convert) -> Reader:
    """The function that gives the term's unscaled values."""
    kind = KINDS[term.name]
    if term.name == "foot_contacts":
        legs = convert(np.array(legs_of(term, contract)))
        return lambda signals: 1.0 * (signals.contacts[:, legs] > 0.5)
    if "joints" in kind.options:
        return _joint_reader(term, contract, convert)
    if "period" in kind.options:
        return _Clock(term, contract.period, convert)
    if term.name == "earlier_action":
        return _EarlierAction()
    if term.name == "height_scan":
        levels = convert(np.full(term.points, term.offset))
        return lambda signals: _heights(term, signals) - levels
    if term.name == "constant":
        values = convert(np.array(term.values))
        return lambda signals: 0 * signals.time + values
    if term.name == "rpy":
        return lambda signals: angles(signals.quaternion)
    if term.name == "first_step":
        return lambda signals: 1.0 * (signals.time == 0)
    if kind.signal == "named":
        names = term.names or (term.source,)
        return lambda signals: _joined([signals.named[name] for name in names])
    return lambda signals: getattr(signals, kind.signal)


def _heights(term: Term, signals: Signals) -> Array:
    is_flat = term.grid is None or signals.scan is None
    return signals.height if is_flat else signals.scan


def _joined(parts: Sequence[Array]) -> Array:
    return namespace(parts[0]).concatenate(parts, -1)


def _joint_reader(term: Term, contract: Contract, convert: Convert) -> Reader:
    names = term.joints or contract.joints
    order = contract.robot.joint_indices(names)
    # A slice copies nothing.
    motors = slice(None) if order == list(range(12)) else convert(np.array(order))
    if term.name != "joint_position":
        signal = KINDS[term.name].signal
        return lambda signals: getattr(signals, signal)[:, motors]
    default_pose = dict(zip(contract.joints, contract.default_pose))
    pose = convert(np.array([default_pose[name] for name in names]))
    return lambda signals: signals.q[:, motors] - pose


class _EarlierAction:
    def __init__(self) -> None:
        self._action: Array = 0.0

    def __call__(self, signals: Signals) -> Array:
        earlier = (0 * signals.last_action + self._action) * (signals.time > 0)
        self._action = 1.0 * signals.last_action
        return earlier


class _Clock:
    def __init__(self, term: Term, step: float, convert: Convert) -> None:
        self._term = term
        self._step = step
        # A cosine is a sine a quarter of a cycle on.
        self._quarters = (0.0, 0.25) if term.name == "gait_phase" else (0.0,)
        self._offsets = convert(np.add.outer(self._quarters, term.offsets).ravel())
        self._cycles: Array = 0.0

    def __call__(self, signals: Signals) -> Array:
        term = self._term
        xp = namespace(signals.time)
        cycles = self._advanced(signals) + self._offsets
        if term.offset_commands:
            added = [
                sum((signals.named[name] for name in names), 0 * signals.time)
                for names in term.offset_commands
            ]
            cycles = cycles + _joined(added * len(self._quarters))
        is_saw = term.name == "leg_clock"
        value = cycles % 1 if is_saw else xp.sin(2 * math.pi * cycles)
        if not term.stand_below:
            return value
        stands = (signals.command**2).sum(-1)[:, None] < term.stand_below**2
        return xp.where(stands, -1.0 if is_saw else 0.0, value)

    def _advanced(self, signals: Signals) -> Array:
        if not self._term.frequency:
            return signals.time / self._term.period
        # The phase is a sum, so that it does not jump when the frequency changes.
        change = self._step * signals.named[self._term.frequency]
        self._cycles = (self._cycles + change) * (signals.time > 0) % 1
        return self._cycles


def _clipper(
    limits: Sequence[Bounds | None], terms: Sequence[Term], convert: Convert
) -> Callable[[Array], Array]:
    """The function that holds each term of a frame within its limits."""
    if not any(limits):
        return lambda frame: frame
    pairs = [
        np.broadcast_to(limit or (-np.inf, np.inf), (term.size, 2))
        for limit, term in zip(limits, terms)
    ]
    low, high = (convert(column.copy()) for column in np.concatenate(pairs).T)
    xp = namespace(low)
    return lambda frame: xp.minimum(xp.maximum(frame, low), high)


class Column(NamedTuple):
    term: int
    """An index into the contract's observation."""
    value: int
    """An index into that term."""
    age: int
    """In policy steps."""


def columns(contract: Contract) -> list[Column]:
    """One for each value of the observation, in order."""
    result: list[Column] = []
    for name in contract.inputs:
        terms = [
            _samples(index, term, contract.ages_of(term))
            for index, term in enumerate(contract.observation)
            if term.input == name
        ]
        by_term = contract.history_of(name).layout == "term"
        for row in terms if by_term else zip(*terms):
            result += [column for sample in row for column in sample]
    return result


def _samples(index: int, term: Term, ages: tuple[int, ...]) -> list[list[Column]]:
    values = range(term.size)
    if term.interleaved:
        return [[Column(index, value, age) for age in ages] for value in values]
    return [[Column(index, value, age) for value in values] for age in ages]


def legs_of(term: Term, contract: Contract) -> list[int]:
    """The legs in the order in which the term's joints name their knees."""
    motors = contract.robot.joint_indices(term.joints or contract.joints)
    return [motor // 3 for motor in motors if motor % 3 == 2]


def value_names(term: Term, contract: Contract) -> list[str]:
    """What each of the term's values belongs to: a joint, a leg, an axis or a place."""
    if term.name == "foot_contacts":
        return [LEGS[leg] for leg in legs_of(term, contract)]
    if KINDS[term.name].size == 12:
        return list(term.joints or contract.joints)
    if KINDS[term.name].size in (3, 4):
        return list(_VALUE_NAMES.get(term.name, "xyz"))
    return list(term.names) or [str(value) for value in range(term.size)]
