"""What the trainer's files state about a policy, and what the user's flags add."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Collection, Mapping, Sequence

from legbridge.errors import InputError
from legbridge.policy.provenance import ESSENTIALS
from legbridge.robot import Robot
from legbridge.validation import number

UNLIMITED = 1e9  # stands for an infinite bound, which JSON cannot hold
NETWORK_KEYS = (
    "activation",
    "distribution",
    "beta_range",
    "squash",
    "action_bound",
    "action_output",
    "state_outputs",
    "latent",
)
"""What a file of weights does not record about its network."""
BUT_THE_OBSERVATION = tuple(key for key in ESSENTIALS if key != "observation")
"""The evidence of a file whose terms are only taken to be its stock script's."""
_REQUIRED = object()

Entry = Mapping[str, Any]


@dataclass
class Draft:
    """`values` has the keys of legbridge's own YAML. None stands for one not stated.

    A list of twelve follows the joint order that wins in the end. An observation term
    is a mapping of `Term`'s fields, to which it may add:

    - ``label``, the trainer's name for it;
    - ``problem``, the reason why it has no ``name``;
    - ``size``, the number of its values, if that is known although it has no name.

    Its ``scale`` is None if the file should have stated one, and did not.
    """

    origin: str
    values: dict[str, Any]
    warnings: list[str] = field(default_factory=list)
    is_preset: bool = False
    evidence: Collection[str] = tuple(ESSENTIALS)
    """The keys for which its values, if it has any, are the trainer's own word."""


def stated(values: Entry) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def lookup(data: Any, path: str, default: Any = _REQUIRED) -> Any:
    """The value at a dotted path through nested mappings. Null counts as absent."""
    for key in path.split("."):
        data = data.get(key) if isinstance(data, Mapping) else None
    if data is None and default is _REQUIRED:
        raise InputError(
            f"{path} is missing; give the whole file, as the trainer wrote it"
        )
    return default if data is None else data


def first_of(data: Any, *paths: str) -> Any:
    """The first value at one of `paths` that is not empty, or None."""
    return next(filter(None, (lookup(data, path, None) for path in paths)), None)


def product(data: Any, *paths: str) -> float:
    return round(math.prod(number(path, lookup(data, path)) for path in paths), 9)


def finite(pair: Any) -> list[float] | None:
    """A clipping range whose ends may be infinite. None means that both are."""
    if pair is None:
        return None
    low, high = (min(max(float(end), -UNLIMITED), UNLIMITED) for end in pair)
    return None if (low, high) == (-UNLIMITED, UNLIMITED) else [low, high]


def joint_clip(pairs: Entry, joints: Sequence[str]) -> dict[str, Any] | None:
    """A finite range for each of `joints`, or None if no joint is clipped."""
    limits = {joint: finite(pairs.get(joint)) for joint in joints}
    if not any(limits.values()):
        return None
    return {joint: pair or [-UNLIMITED, UNLIMITED] for joint, pair in limits.items()}


@dataclass(frozen=True)
class Overrides:
    values: Mapping[str, Any] = field(default_factory=dict)
    """Keys of legbridge's own YAML."""
    robot: Robot | None = None
    observation: Sequence[str] = ()
    """The terms in order. One that the files also have keeps its settings."""
    observed_joints: str | Sequence[str] | None = None
    """The joint order of the observation, if it is not that of the actions."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """Our name for a term by the trainer's, with its size after any colon."""
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict)
    gait_period: float | None = None
    stand_below: float | None = None
    flip_hips: str | None = None
    """One of `legbridge.importers.policies.hips.FLIPS`."""
    flat_ground: bool = False
    scan_grid: str | None = None
    """The trainer whose stock grid a height scan has."""
    encoder: Path | None = None
    """A first network, whose result the policy's network takes."""
    normaliser: Path | None = None
    """Stable-Baselines3's statistics of the observation."""

    def changed_keys(self) -> set[str]:
        keys = set(stated(self.values))
        of_terms = (
            self.observation,
            self.observed_joints,
            self.scales,
            self.gait_period,
        )
        if any(of_terms) or self.values.get("history"):
            keys.add("observation")
        if self.flip_hips not in (None, "none"):
            keys.add("joints")
        return keys


def flag_numbers(values: Sequence[float], separator: str = " ") -> str:
    """`values` as a flag takes them."""
    words = [f"{value + 0.0:g}" for value in values]  # adding zero turns -0 into 0
    return words[0] if len(set(words)) == 1 else separator.join(words)
