"""The IO descriptors that Isaac Lab writes with ``--export_io_descriptors``."""

from __future__ import annotations

import math
from typing import Any

from legbridge.errors import InputError
from legbridge.importers.policies.configs import environment
from legbridge.importers.policies.configs.agent import observation_groups
from legbridge.importers.policies.configs.conventions import (
    ISAAC_FUNCTIONS,
    STOCK_OFFSET,
    velocity_ranges,
    with_history,
)
from legbridge.importers.policies.configs.format import Beside, Format, always
from legbridge.importers.policies.draft import (
    Draft,
    Entry,
    finite,
    joint_clip,
    lookup,
    stated,
)
from legbridge.importers.policies.joints import by_name, read_order
from legbridge.robot import Robot


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    articulations = lookup(data, "articulations")
    articulation: Entry = articulations.get("robot") or next(
        iter(articulations.values()), {}
    )
    native = read_order("joint_names", lookup(articulation, "joint_names"), robot)

    def per_joint(key: str) -> dict[str, Any]:
        return by_name(key, _rounded(lookup(articulation, key)), native, robot)

    values = {
        "period": lookup(data, "scene.dt"),
        "default_pose": per_joint("default_joint_pos"),
        **_actions(lookup(data, "actions"), robot),
        **_observation(lookup(data, "observations"), beside),
    }
    stiffness = per_joint("default_joint_stiffness")
    # Actuators whose law runs outside the physics engine may show as zero.
    if any(stiffness.values()):
        values.update(kp=stiffness, kd=per_joint("default_joint_damping"))
    elif environment.FORMAT in beside:
        values.update(environment.gains(beside[environment.FORMAT], robot))
    commands = lookup(beside.get(environment.FORMAT), "commands", {})
    ranges = filter(None, map(velocity_ranges, commands.values()))
    values["command_ranges"] = next(ranges, None)
    if values["action_offset"] == values["default_pose"]:
        del values["action_offset"]
    return Draft("Isaac Lab IO descriptors", stated(values))


def _rounded(values: Any) -> Any:
    """Without the tail that float32 leaves on numbers such as 0.4."""
    if isinstance(values, (list, tuple)):
        return [_rounded(value) for value in values]
    return None if values is None else round(float(values), 6)


def _actions(terms: list[Entry], robot: Robot) -> dict[str, Any]:
    for term in terms:
        if not str(lookup(term, "full_path")).endswith(".JointPositionAction"):
            raise InputError(
                f"actions has a {term['full_path']}, and the bridge sends absolute "
                "joint positions; give such a policy"
            )
    names = [joint for term in terms for joint in lookup(term, "joint_names")]
    order = read_order("actions", names, robot)
    scale = {}
    offset = {}
    clip: dict[str, Any] = {}
    for term in terms:
        joints = [order[names.index(name)] for name in term["joint_names"]]
        scale.update(by_name("scale", _rounded(term["scale"]), joints, robot))
        offset.update(by_name("offset", _rounded(term["offset"]), joints, robot))
        clip.update(zip(joints, lookup(term, "clip", [])))
    return {
        "joints": order,
        "action_scale": scale,
        "action_offset": offset,
        "target_clip": joint_clip(clip, order),
    }


def _observation(groups: Entry, beside: Beside) -> dict[str, Any]:
    names = observation_groups(beside) or ["policy"]
    entries = [entry for name in names for entry in lookup(groups, name)]
    lengths = [lookup(entry, "overloads.history_length", 0) for entry in entries]
    is_flat = all(
        lookup(entry, "overloads.flatten_history_dim", True) for entry in entries
    )
    terms = [_term(entry, beside) for entry in entries]
    return with_history(terms, lengths, "term" if is_flat else "frame")


def _term(entry: Entry, beside: Beside) -> dict[str, Any]:
    label = lookup(entry, "name")
    term = {
        "label": label,
        "name": ISAAC_FUNCTIONS.get(label),
        "problem": f"comes from {entry.get('full_path')}",
        "size": math.prod(lookup(entry, "shape")),
        "scale": _rounded(lookup(entry, "overloads.scale", 1)),
        "clip": finite(lookup(entry, "overloads.clip", None)),
    }
    if lookup(entry, "extras.modifiers", None):
        term["name"] = None
        term["problem"] += " with modifiers"
    elif term["name"] == "command" and term["size"] != 3:
        term["name"] = None
        term["problem"] = "is not a command of vx, vy and yaw rate"
    elif term["name"] == "height_scan":
        term["points"] = term["size"]
        term["offset"] = STOCK_OFFSET
        term["grid"] = environment.scan_grid(beside)
    elif "joint" in (term["name"] or ""):
        term["joints"] = entry.get("joint_names")
    return term


FORMAT = Format(
    lambda data: "articulations" in data and "observations" in data,
    _read,
    has_observation=always,
)
