"""What a check finds. These classes, field by field, are also its JSON."""

from __future__ import annotations

from dataclasses import dataclass, field

from legbridge.analysis.identification.gap import Gap
from legbridge.events import Finding

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Origin:
    """Where a measure was worst, in the episode that the report shows."""

    time: float
    """s."""
    joint: str
    """Empty for a measure of the whole robot."""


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
    reserve: float | None = None
    """A level beyond the real one. Failing it is a caution."""
    is_harmful: bool = True
    """False if the robot stayed up to the required level, or seldom fell there."""

    @property
    def is_assumed(self) -> bool:
        """Whether nobody has measured the real level."""
        return self.real_ground.startswith("assumed")


@dataclass(frozen=True)
class Combination:
    conditions: str
    failure: str
    """Empty if it was survived."""
    is_harmful: bool = True
    """False if the robot stayed on its feet."""


@dataclass(frozen=True)
class Result:
    policy: str
    policy_sha256: str
    estimator_sha256: str
    robot: str
    purpose: str
    """``walk`` or ``get-up``."""
    model: str
    """Empty for our own."""
    seed: int
    episodes: int
    simulated_seconds: float
    suspicion: str
    """What to rule out before acting on the reasons, if anything."""
    reasons: list[Finding]
    """Against a go."""
    cautions: list[Finding]
    hardware_data: str
    """In words, what went into the verdict."""
    uses_hardware_data: bool
    measures: dict[str, float]
    origins: dict[str, Origin]
    limits: dict[str, float]
    caution_limits: dict[str, float]
    command_ranges: list[tuple[float, float]]
    """Those to which vx, vy and the yaw rate were held."""
    gap: Gap | None
    first_to_fail: str = ""
    margins: dict[str, Margin] = field(default_factory=dict)
    combinations: list[Combination] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return "no-go" if self.reasons else "go"

    @property
    def failed_measures(self) -> list[str]:
        return [reason.name for reason in self.reasons if reason.name in self.measures]


@dataclass(frozen=True)
class Series:
    """The results of one policy, one for each seed."""

    results: list[Result]

    @property
    def worst(self) -> Result:
        """The first with the most reasons, and then with the most cautions."""
        return max(self.results, key=lambda one: (len(one.reasons), len(one.cautions)))
