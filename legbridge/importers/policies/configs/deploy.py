"""The deploy.yaml of unitree_rl_lab and unitree_rl_mjlab, as their runtime reads it."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.configs import environment
from legbridge.importers.policies.configs.conventions import (
    MJLAB_STANDS_BELOW,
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
from legbridge.importers.policies.joints import (
    by_name,
    named_order,
    not_twelve_joints,
    order_from_indices,
    picked,
)
from legbridge.robot import Robot

_TERMS = {
    "base_lin_vel": "base_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "joint_pos": "absolute_joint_position",
    "joint_pos_rel": "joint_position",
    "joint_vel": "joint_velocity",
    "joint_vel_rel": "joint_velocity",
    "joint_effort": "joint_torque",
    "last_action": "last_action",
    "actions": "last_action",
    "gait_phase": "gait_phase",
    "height_scan": "height_scan",
}
_FIELDS = {"params", "clip", "scale", "history_length"}


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    motors = robot.joint_names
    native = order_from_indices("joint_ids_map", lookup(data, "joint_ids_map"), motors)
    pose = lookup(data, "default_joint_pos")
    pose = by_name("default_joint_pos", pose, native, robot)
    ranges = map(velocity_ranges, lookup(data, "commands", {}).values())
    values = {
        "period": lookup(data, "step_dt"),
        # Unlike every other list in the file, the gains are in motor order.
        "kp": by_name("stiffness", lookup(data, "stiffness"), motors, robot),
        "kd": by_name("damping", lookup(data, "damping"), motors, robot),
        "command_ranges": environment.widened_ranges(beside)
        or next(filter(None, ranges), None),
        **_actions(lookup(data, "actions"), native, pose, robot),
    }
    reader = _ObservationReader(native, robot, environment.scan_grid(beside))
    values.update(reader.read(lookup(data, "observations")))
    return Draft("Unitree deployment", stated(values), reader.warnings)


def _actions(
    terms: Entry, native: Sequence[str], pose: Entry, robot: Robot
) -> dict[str, Any]:
    order: list[str] = []
    scale = {}
    offset = {}
    clip: dict[str, Any] = {}
    for label, term in terms.items():
        name = f"actions.{label}"
        environment.require_fixed_gains(name, label)
        if "pos" not in label.lower() or "relative" in label.lower():
            raise InputError(
                f"{name} is no JointPositionAction, and the bridge sends positions; "
                "give such a policy"
            )
        indices = lookup(term, "joint_ids", range(12))
        joints = picked(f"{name}.joint_ids", indices, native)
        order += joints
        scale.update(by_name(f"{name}.scale", lookup(term, "scale", 1), joints, robot))
        # For a term that is not named after its class, the exporter writes a bare 0.
        offsets = term.get("offset") or [pose[joint] for joint in joints]
        offset.update(by_name(f"{name}.offset", offsets, joints, robot))
        clip.update(zip(joints, lookup(term, "clip", [])))
    if len(order) != 12:
        raise not_twelve_joints(f"actions moves {len(order)} joints")
    return {
        "joints": order,
        "default_pose": [pose[joint] for joint in order],
        "action_scale": [scale[joint] for joint in order],
        "action_offset": None if offset == pose else [offset[joint] for joint in order],
        "target_clip": joint_clip(clip, order),
    }


def _entries(group: Entry) -> dict[str, Entry]:
    return {name: entry for name, entry in group.items() if isinstance(entry, Mapping)}


class _ObservationReader:
    def __init__(self, native: Sequence[str], robot: Robot, grid: Any) -> None:
        self._native = native
        self._grid = grid
        # Both projects write this format. Only Isaac Sim lists joints part by part.
        self._is_mjlab = tuple(native) != named_order("by-joint", robot)
        self.warnings: list[str] = []

    def read(self, observations: Entry) -> dict[str, Any]:
        """`observations` holds terms, or a group of terms for each network input."""
        entries = _entries(observations)
        if any(_FIELDS.intersection(entry) for entry in entries.values()):
            return self._group(observations)
        groups = {name: self._group(group) for name, group in entries.items()}
        if len(groups) == 1:
            return groups.popitem()[1]
        return {
            "observation": [
                {**term, "input": name}
                for name, group in groups.items()
                for term in group["observation"]
            ],
            "history": max((group["history"] for group in groups.values()), key=len),
            "input_histories": {
                name: group["history"] for name, group in groups.items()
            },
        }

    def _group(self, group: Entry) -> dict[str, Any]:
        entries = _entries(group)
        clip_key = "clip_after_scale" if group.get("scale_first") else "clip"
        terms = []
        for label, entry in entries.items():
            term = self._term(label, entry)
            term[clip_key] = finite(entry.get("clip") or None)
            # Beside these names, which the runtime does not know, it is Isaac Lab's
            # label for the relative position.
            if label == "joint_pos" and {"joint_vel", "actions"}.intersection(entries):
                term["name"] = None
                term["problem"] = "may be joint_position or absolute_joint_position"
            terms.append(term)
        lengths = [entry.get("history_length") for entry in entries.values()]
        layout = "frame" if group.get("use_gym_history") else "term"
        return with_history(terms, lengths, layout)

    def _term(self, label: str, entry: Entry) -> dict[str, Any]:
        scale: Any = entry.get("scale") or 1
        term = {"label": label, "name": _TERMS.get(label), "scale": scale}
        if isinstance(scale, (list, tuple)):
            term["size"] = len(scale)
        if "joint" in _TERMS.get(label, ""):
            indices = lookup(entry, "params.asset_cfg.joint_ids", range(12))
            term["joints"] = picked(f"{label}'s joint_ids", indices, self._native)
        if label == "gait_phase":
            term.update(self._clock(entry))
        if label == "height_scan":
            usual_offset = 0 if self._is_mjlab else STOCK_OFFSET
            term["offset"] = lookup(entry, "params.offset", usual_offset)
            term["points"] = len(scale)
            term["grid"] = self._grid
        for key in entry:
            if key not in _FIELDS and entry[key]:
                self.warnings.append(f"observations.{label}.{key} is not applied")
        return term

    def _clock(self, entry: Entry) -> dict[str, Any]:
        project = "unitree_rl_mjlab" if self._is_mjlab else "unitree_rl_lab"
        self.warnings.append(
            f"by its joint order the file is {project}'s, whose gait_phase "
            f"{'stops' if self._is_mjlab else 'runs on'} at zero command; "
            "--stand-below changes that"
        )
        return {
            "period": lookup(entry, "params.period", None),
            "stand_below": MJLAB_STANDS_BELOW if self._is_mjlab else 0,
        }


FORMAT = Format(
    lambda data: "joint_ids_map" in data,
    _read,
    has_observation=always,
    companion="agent.yaml",
)
