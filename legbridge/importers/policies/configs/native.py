"""Read legbridge's own YAML, which `legbridge inspect` prints."""

from __future__ import annotations

import dataclasses
import difflib
from typing import Any, Mapping

from legbridge.errors import InputError, unknown_name
from legbridge.importers.policies.configs.format import Beside, Format
from legbridge.importers.policies.draft import NETWORK_KEYS, Draft, Entry
from legbridge.policy.contract import COMMAND_AXES, Contract
from legbridge.policy.terms import require_kind
from legbridge.robot import Robot, shipped_names
from legbridge.validation import count, number

FORMAT_VERSION = 2
_KEYS = (
    "format_version",
    "rate",
    *(field.name for field in dataclasses.fields(Contract)),
    *NETWORK_KEYS,
)


def _recognises(data: Entry) -> bool:
    """At least half of its keys are ours, or nearly so."""
    if "format_version" in data and isinstance(data.get("observation"), list):
        return True
    keys = [str(key)[:40] for key in list(data)[:100]]
    ours = [key for key in keys if difflib.get_close_matches(key, _KEYS, cutoff=0.8)]
    return bool(ours) and 2 * len(ours) >= len(keys)


def stated_robot(data: Entry) -> Robot | None:
    """A shipped robot's name, or a whole robot. No other file is opened."""
    robot = data.get("robot")
    if robot is None:
        return None
    if isinstance(robot, Mapping):
        return Robot.from_dict(robot, "robot")
    name = str(robot).lower()
    if name not in shipped_names():
        error = unknown_name("robot", robot, shipped_names())
        raise InputError(f"{error}; for another, remove the key and give --robot FILE")
    return Robot.load(name)


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    values = dict(data)
    version = count("format_version", values.pop("format_version", 1), 1, 1000)
    if version > FORMAT_VERSION:
        raise InputError(
            f"format_version is {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade legbridge"
        )
    for key in values:
        if key not in _KEYS:
            raise unknown_name("key", key, _KEYS)
    _as_period(values, "rate")
    if "observation" in values:
        values["observation"] = _terms(values["observation"])
    if "history" in values and not isinstance(values["history"], Mapping):
        values["history"] = {"length": values["history"] or 1}
    ranges = values.get("command_ranges")
    if isinstance(ranges, Mapping):
        if set(ranges) != set(COMMAND_AXES):
            raise InputError(
                "command_ranges must have vx, vy and wz, each as [low, high]"
            )
        values["command_ranges"] = [ranges[axis] for axis in COMMAND_AXES]
    return Draft("legbridge", values, evidence=())


def _as_period(values: dict[str, Any], key: str) -> None:
    if key not in values:
        return
    if "period" in values:
        raise InputError(f"{key} and period are both given; remove one")
    values["period"] = 1 / number(key, values.pop(key), low=0.001, unit="Hz")


def _terms(entries: Any) -> list[dict[str, Any]]:
    if not isinstance(entries, (list, tuple)):
        raise InputError(
            "observation must be a list of terms, such as [angular_velocity, gravity]"
        )
    terms = []
    for entry in entries:
        term = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        if "name" not in term:
            raise InputError(
                f"the observation term {entry!r:.60} has no name; write it as "
                "{name: gravity, scale: 1}"
            )
        require_kind(term["name"])
        names_a_command = str(term.get("frequency"))[:1].isalpha()
        if not names_a_command:
            _as_period(term, "frequency")
        terms.append(term)
    return terms


FORMAT = Format(_recognises, _read, lambda data: data.get("observation"))
