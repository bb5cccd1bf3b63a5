"""What holds for every robot: the order of legs and joints, and how sizes scale."""

from __future__ import annotations

import math
from dataclasses import dataclass

from legbridge.arrays import frozen

GRAVITY = 9.81  # m/s^2
LEGS = ("FR", "FL", "RR", "RL")
PARTS = ("hip", "thigh", "calf")
"""A leg's joints, and the links that they move, from the trunk outwards."""
LINKS = tuple(f"{leg}_{part}" for leg in LEGS for part in PARTS)
FORE = frozen([1, 1, -1, -1])
"""Per leg: +1 at the front, -1 at the rear."""
LEFT = frozen([-1, 1, -1, 1])
"""Per leg: +1 on the left, -1 on the right."""
OPPOSITE = (1, 0, 3, 2)
"""Per leg: the index of the leg on the other side."""
REFLECTION = frozen([1, -1, 1])
"""Multiplies a position in the base frame to exchange left and right."""

_GO2_LEG_LENGTH = 0.426  # m
_GO2_MASS = 15.2066  # kg

DRIVERS = ("unitree", "joint_state")


@dataclass(frozen=True)
class Scale:
    """Robots of different sizes move alike when gravity plays the same part in both."""

    length: float
    mass: float

    @classmethod
    def of(cls, leg_length: float, mass: float) -> Scale:
        # The rounding makes the Go2's own ratios exactly one.
        return cls(round(leg_length / _GO2_LEG_LENGTH, 6), round(mass / _GO2_MASS, 6))

    @property
    def time(self) -> float:
        return math.sqrt(self.length)

    @property
    def speed(self) -> float:
        return math.sqrt(self.length)

    @property
    def force(self) -> float:
        return self.mass

    @property
    def torque(self) -> float:
        return self.mass * self.length
