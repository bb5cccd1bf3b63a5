"""Build a policy's observation from its contract, for one robot in NumPy or for many in torch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from legbridge.core.arrays import Array, namespace
from legbridge.core.contract import Contract, Term


@dataclass
class Signals:
    """What observations are made of. Each has shape (robots, size); vectors are in the base frame."""

    velocity: Array
    gyro: Array
    gravity: Array
    """The unit vector that points down."""
    accel: Array
    command: Array
    q: Array
    """In motor order."""
    dq: Array
    """In motor order."""
    last_action: Array
    """In the policy's joint order."""
    time: Array
    """Since the policy was reset, s, shape (robots, 1)."""


class ObservationBuilder:
    """Applies a contract's terms. `convert` turns a NumPy constant into the kind of array that signals will be."""

    def __init__(self, contract: Contract, convert: Callable[[np.ndarray], Any] = np.asarray) -> None:
        self._terms = contract.observation
        self._motors = convert(np.array(contract.motors))
        self._default_pose = convert(np.array(contract.default_pose))
        self._scale = convert(np.concatenate([np.broadcast_to(term.scale, term.size) for term in self._terms]))

    def build(self, signals: Signals) -> Array:
        """The observation, shape (robots, contract.observation_size)."""
        values = [self._value(term, signals) for term in self._terms]
        return namespace(signals.q).concatenate(values, -1) * self._scale

    def _value(self, term: Term, signals: Signals) -> Array:
        if term.name == "joint_position":
            return signals.q[:, self._motors] - self._default_pose
        if term.name == "joint_velocity":
            return signals.dq[:, self._motors]
        if term.name == "gait_phase":
            assert term.period
            xp, angle = namespace(signals.time), signals.time * (2 * math.pi / term.period)
            return xp.concatenate([xp.sin(angle), xp.cos(angle)], -1)
        return getattr(signals, {"base_velocity": "velocity", "angular_velocity": "gyro"}.get(term.name, term.name))
