"""What a policy was trained with: how its observation is built and what its action means."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Mapping

from legbridge.core.errors import InputError, unknown_name
from legbridge.core.robot import JOINT_NAMES

TERM_SIZES = {
    "base_velocity": 3,
    "angular_velocity": 3,
    "gravity": 3,
    "command": 3,
    "joint_position": 12,
    "joint_velocity": 12,
    "last_action": 12,
    "gait_phase": 2,
}


@dataclass(frozen=True)
class Term:
    """One part of the observation."""

    name: str
    scale: tuple[float, ...] = (1.0,)
    """One factor for the whole term, or one per value."""
    period: float | None = None
    """Of a gait clock, s."""

    def __post_init__(self) -> None:
        if self.name not in TERM_SIZES:
            raise unknown_name("observation term", self.name, TERM_SIZES)

    @property
    def size(self) -> int:
        return TERM_SIZES[self.name]


@dataclass(frozen=True)
class Contract:
    """All that is needed to run a network as it was trained. Lists of twelve follow `joints`."""

    period: float
    """Between policy steps, s."""
    joints: tuple[str, ...]
    default_pose: tuple[float, ...]
    """rad."""
    kp: tuple[float, ...]
    kd: tuple[float, ...]
    action_scale: tuple[float, ...]
    """rad per unit of action. The joint target is the default pose plus the scaled action."""
    observation: tuple[Term, ...]
    command_ranges: tuple[tuple[float, float], ...]
    """The trained (low, high) of vx and vy in m/s, and of the yaw rate in rad/s."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Where the weights came from. ``training_ranges`` maps a randomised quantity to its (low, high)."""

    def __post_init__(self) -> None:
        if sorted(self.joints) != sorted(JOINT_NAMES):
            raise InputError(f"joints must name each of {', '.join(JOINT_NAMES)} once")

    @property
    def motors(self) -> list[int]:
        """The motor index of each policy joint."""
        return [JOINT_NAMES.index(name) for name in self.joints]

    @property
    def observation_size(self) -> int:
        return sum(term.size for term in self.observation)

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Contract:
        lists = {name: tuple(data[name]) for name in ("joints", "default_pose", "kp", "kd", "action_scale")}
        terms = tuple(Term(**{**term, "scale": tuple(term["scale"])}) for term in data["observation"])
        ranges = tuple((low, high) for low, high in data["command_ranges"])
        return cls(data["period"], observation=terms, command_ranges=ranges, provenance=data["provenance"], **lists)
