"""What the command line changes in whatever the files say."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence


@dataclass(frozen=True)
class Overrides:
    values: Mapping[str, Any] = field(default_factory=dict)
    """Keys of legbridge's own YAML."""
    observation: Sequence[str] = ()
    """The terms in order. One that the files also have keeps its settings."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """Our name for a term, by the trainer's."""
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict)
    gait_period: float | None = None
    stand_below: float | None = None
    flip_hips: str | None = None
    """``pose`` mirrors the hips' default angles, ``axis`` reverses the way that they count. ``none`` does neither."""
    flat_ground: bool = False
