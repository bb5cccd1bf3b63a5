"""The metadata in mjlab's ONNX files. It has no rate, gait period or command ranges."""

from __future__ import annotations

from typing import Any, Mapping

from legbridge.errors import InputError
from legbridge.importers.policies.configs.conventions import (
    MJLAB_STANDS_BELOW,
    STOCK_GRIDS,
    with_history,
)
from legbridge.importers.policies.configs.format import Beside, Format
from legbridge.importers.policies.draft import Draft, finite
from legbridge.importers.policies.joints import by_name, read_order
from legbridge.robot import Robot

# The labels in the velocity tasks of mjlab and unitree_rl_mjlab.
_TERMS: dict[str, dict[str, Any]] = {
    "base_lin_vel": {"name": "base_velocity"},
    "base_ang_vel": {"name": "angular_velocity"},
    "projected_gravity": {"name": "gravity"},
    "command": {"name": "command"},
    "velocity_commands": {"name": "command"},
    "joint_pos": {"name": "joint_position"},
    "joint_pos_rel": {"name": "joint_position"},
    "joint_vel": {"name": "joint_velocity"},
    "joint_vel_rel": {"name": "joint_velocity"},
    "actions": {"name": "last_action"},
    "last_action": {"name": "last_action"},
    "phase": {"name": "gait_phase", "stand_below": MJLAB_STANDS_BELOW},
    "height_scan": {
        "name": "height_scan",
        "grid": STOCK_GRIDS["isaaclab"],
        "scale": 0.2,
    },
}
_PER_JOINT = {
    "default_pose": "default_joint_pos",
    "kp": "joint_stiffness",
    "kd": "joint_damping",
    "action_scale": "action_scale",
}


def _read(data: Mapping[str, str], beside: Beside, robot: Robot) -> Draft:
    lists = {
        key: [entry.strip() for entry in text.split(",")] for key, text in data.items()
    }
    joints = read_order("joint_names", lists["joint_names"], robot)
    values: dict[str, Any] = {"joints": joints}
    for ours, theirs in _PER_JOINT.items():
        if theirs in lists:
            listed = [float(entry) for entry in lists[theirs]]
            values[ours] = by_name(theirs, listed, joints, robot)
    # A gain of one is that of a torque motor, whose PD law ran outside MuJoCo.
    if set(values.get("kp", {}).values()) == {1.0}:
        del values["kp"]
        values.pop("kd", None)

    labels = lists["observation_names"]
    terms = [{"label": label, **_TERMS.get(label, {})} for label in labels]
    scales = _column(lists, "scale")
    for term, scale in zip(terms, scales):
        term["scale"] = scale
    for term, clip in zip(terms, _column(lists, "clip")):
        term["clip"] = finite(clip)
    lengths = [length for (length,) in _column(lists, "history_length")]
    is_flat = "False" not in lists.get("observation_terms_flatten_history_dim", ())
    values.update(with_history(terms, lengths or [1], "term" if is_flat else "frame"))
    note = "it records no observation scales, so the stock task's are used (--scale)"
    return Draft("mjlab metadata", values, [] if scales else [note])


def _column(lists: Mapping[str, list[str]], name: str) -> list[list[float]]:
    """One setting of each term, or nothing if this release does not record it."""
    key = f"observation_terms_{name}"
    entries = lists.get(key, [])
    if entries and len(entries) != len(lists["observation_names"]):
        raise InputError(f"{key} does not match observation_names; export it again")
    return [[float(value) for value in entry.split(";")] for entry in entries]


FORMAT = Format(
    lambda data: "joint_names" in data and "observation_names" in data, _read
)
