"""Declare a parameter once, for its validation, its ROS descriptor and its manual.

A set of parameters is a frozen dataclass whose fields come from `parameter` or `group`.
Outside it, a parameter goes by its dotted name, such as ``guards.max_tilt``.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any, Collection, Iterable, Mapping, TypeVar

import numpy as np

from legbridge import validation
from legbridge.errors import InputError, unknown_name

FROM_ROBOT_FILE = -1.0
"""The value that stands for the one in the robot's file."""

_IN_BUNDLES = {
    *(
        "kp",
        "kd",
        "kps",
        "kds",
        "stiffness",
        "damping",
        "action_scale",
        "action_offset",
    ),
    *("default_pose", "default_angles", "observation", "command_ranges", "history"),
}

T = TypeVar("T")


@dataclass(frozen=True)
class Declaration:
    """Its type is its default's: bool, int, float or str, or a tuple of one of them."""

    default: Any
    meaning: str
    unit: str = ""
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    lengths: tuple[int, ...] = ()
    """The lengths that a list may have; any if empty."""
    live: bool = False
    """Whether it may change while its node runs."""
    or_number: bool = False
    """Whether a whole number is taken as text too."""
    former_choices: tuple[tuple[str, str], ...] = ()
    """Choices that stored files may have, each with today's name for it."""

    shares: tuple[float, float] | None = None
    """Its least and its most, as multiples of the robot's own value.

    A value outside is almost surely meant for another robot.
    """

    def validate(self, name: str, value: Any) -> Any:
        """`value` in this parameter's type. 1 may stand for 1.0, and so may text."""
        if not isinstance(self.default, tuple):
            return self._scalar(name, value, type(self.default))
        kind = type(self.default[0]) if self.default else str
        items = validation.listed(name, value, self.lengths)
        return tuple(self._scalar(name, item, kind) for item in items)

    def _scalar(self, name: str, value: Any, kind: type) -> Any:
        if kind is bool:
            return validation.flag(name, value)
        if kind is str:
            is_number = self.or_number and type(value) is int
            text = validation.text(name, str(value) if is_number else value)
            text = dict(self.former_choices).get(text, text)
            return validation.text(name, text, self.choices)
        convert = validation.count if kind is int else validation.number
        return convert(name, value, self.low, self.high, self.unit)

    @property
    def bounds(self) -> str:
        """The allowed values in words, or nothing if any will do."""
        if self.shares:
            low, high = self.shares
            return f"-1, or from {low:.2g} to {high:.3g} times the robot's own"
        if self.low == FROM_ROBOT_FILE and self.low in np.ravel(self.default):
            return f"-1, or {validation.range_text(0, self.high)}"
        choices = ", ".join(choice or '""' for choice in self.choices)
        return choices or validation.range_text(self.low, self.high)


def parameter(
    default: T,
    meaning: str,
    unit: str = "",
    low: float | None = None,
    high: float | None = None,
    **options: Any,
) -> T:
    """A dataclass field. `options` are the remaining fields of `Declaration`."""
    declaration = Declaration(default, meaning, unit, low, high, **options)
    return dataclasses.field(default=default, metadata={"declaration": declaration})


def group(kind: type[T]) -> T:
    """A dataclass field that holds a nested set of parameters."""
    return dataclasses.field(default_factory=kind, metadata={"group": kind})


def declarations(kind: Any) -> Mapping[str, Declaration]:
    """Every parameter of a set, by dotted name, in the order of declaration."""
    return _declarations(kind if isinstance(kind, type) else type(kind))


@lru_cache(maxsize=None)
def _declarations(kind: type) -> Mapping[str, Declaration]:
    found: dict[str, Declaration] = {}
    for field in dataclasses.fields(kind):
        if "group" in field.metadata:
            for name, declaration in declarations(field.metadata["group"]).items():
                found[f"{field.name}.{name}"] = declaration
        else:
            found[field.name] = field.metadata["declaration"]
    return found


def flatten(parameters: Any) -> dict[str, Any]:
    """The values of a set, by dotted name."""
    return {name: attrgetter(name)(parameters) for name in declarations(parameters)}


def updated(parameters: T, changes: Mapping[str, Any]) -> T:
    """A copy of a set. `changes`, by dotted name, are validated and applied as one."""
    known = declarations(parameters)
    for name in changes:
        if name not in known:
            raise unknown_parameter(name, known)
    valid = {name: known[name].validate(name, value) for name, value in changes.items()}
    return _replace(parameters, valid)


def unknown_parameter(name: str, known: Collection[str]) -> InputError:
    """The nearest spelling of kp is a gain for standing, which is not what is meant."""
    if "active_policy" in known and _IN_BUNDLES.intersection(name.lower().split(".")):
        return InputError(
            f"{name} is no parameter of the bridge: it belongs to the policy's "
            "contract, in its bundle. `legbridge inspect BUNDLE` shows it, and "
            "`legbridge import BUNDLE` changes it"
        )
    return unknown_name("parameter", name, known)


def _replace(parameters: Any, changes: dict[str, Any]) -> Any:
    direct: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for name, value in changes.items():
        head, _, rest = name.partition(".")
        if rest:
            nested.setdefault(head, {})[rest] = value
        else:
            direct[head] = value
    groups = {
        head: _replace(getattr(parameters, head), inner)
        for head, inner in nested.items()
    }
    return dataclasses.replace(parameters, **direct, **groups)


def check_change(old: object, new: object) -> None:
    """Raise `InputError` if two sets differ in a parameter that is not live."""
    old_values = flatten(old)
    new_values = flatten(new)
    for name, declaration in declarations(old).items():
        if not declaration.live and old_values[name] != new_values[name]:
            raise InputError(
                f"{name} cannot change while the node runs; set it in the parameter "
                "file"
            )


def assignments(name: str, entries: Iterable[str]) -> dict[str, str]:
    """The list parameter `name`, whose entries are ``KEY=VALUE``, as a mapping."""
    pairs: dict[str, str] = {}
    for entry in filter(None, entries):
        key, equals, value = (part.strip() for part in entry.partition("="))
        if not equals or key in pairs:
            raise InputError(
                f"each entry of {name} must be NAME=VALUE with a name of its own, "
                f"not {entry!r:.80}"
            )
        pairs[key] = value
    return pairs
