"""What a check finds. These classes, field by field, are also its JSON."""

from __future__ import annotations

from dataclasses import dataclass

from legbridge.check.hardware.gap import Gap

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Finding:
    name: str
    """An axis, a measure, or one of course, combinations, contract, action_scale, rate, training_range, skipped."""
    text: str
    remedy: str


@dataclass(frozen=True)
class Margin:
    """How far one axis can go. Levels are in SI units."""

    survived: float
    """The hardest level survived, or the nominal one."""
    failed: float | None
    """The next level, unless the hardest was survived."""
    failure: str
    required: float
    real: float
    real_ground: str


@dataclass(frozen=True)
class Combination:
    conditions: str
    failure: str
    """Empty if it was survived."""


@dataclass(frozen=True)
class Result:
    policy: str
    policy_sha256: str
    estimator_sha256: str
    model: str
    """Empty for our own."""
    seed: int
    episodes: int
    simulated_seconds: float
    reasons: list[Finding]
    """Against a go."""
    cautions: list[Finding]
    first_to_fail: str
    hardware_data: str
    """In words, what went into the verdict."""
    uses_hardware_data: bool
    measures: dict[str, float]
    limits: dict[str, float]
    margins: dict[str, Margin]
    combinations: list[Combination]
    gap: Gap | None

    @property
    def verdict(self) -> str:
        return "no-go" if self.reasons else "go"
