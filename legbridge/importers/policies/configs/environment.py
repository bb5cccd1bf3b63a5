"""params/env.yaml, as Isaac Lab (manager-based or direct) and mjlab write it."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, Mapping, Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.configs import environment_terms
from legbridge.importers.policies.configs.conventions import velocity_ranges
from legbridge.importers.policies.configs.environment_terms import (
    as_list,
    selected,
    selection_order,
)
from legbridge.importers.policies.configs.format import Beside, Format
from legbridge.importers.policies.draft import (
    UNLIMITED,
    Draft,
    Entry,
    first_of,
    joint_clip,
    lookup,
    product,
    stated,
)
from legbridge.importers.policies.joints import (
    beyond_the_legs,
    by_name,
    named_order,
    not_twelve_joints,
    outputs_gains,
)
from legbridge.policy.provenance import TRAINING_MOTORS
from legbridge.robot import Robot
from legbridge.validation import numbers

_ARTICULATIONS = ("scene.robot", "scene.entities.robot", "robot", "robot_cfg")


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    is_mjlab = bool(lookup(data, "sim.mujoco", None))
    engine = str(lookup(data, "sim.physics", None) or list(data["sim"])).lower()
    # PhysX numbers joints breadth first. MuJoCo and Newton follow the robot's file.
    is_physx = not is_mjlab and "newton" not in engine
    native = named_order("by-joint", robot) if is_physx else None
    articulation = _articulation(data) or lookup(data, _ARTICULATIONS[0])
    pose = lookup(articulation, "init_state.joint_pos")
    others = beyond_the_legs("init_state.joint_pos", list(pose), robot)
    pose = {pattern: angle for pattern, angle in pose.items() if pattern not in others}
    pose = by_name("init_state.joint_pos", pose, robot.joint_names, robot, 0.0)
    timestep = "sim.mujoco.timestep" if is_mjlab else "sim.dt"
    values = {
        "period": product(data, timestep, "decimation"),
        "default_pose": pose,
        **gains(data, robot),
        "provenance": {
            "training_ranges": _training_ranges(data),
            TRAINING_MOTORS: _training_motors(data, robot),
        },
    }
    warnings: list[str] = []
    if others:
        warnings.append(
            f"in training the robot had further joints, such as an arm's "
            f"({', '.join(map(str, others)):.100}). The bundle drives only the legs, "
            "and expects the weight of the rest; if your robot has it, give its file "
            "with --robot"
        )
    if lookup(data, "observations", None):
        values.update(_actions(lookup(data, "actions"), pose, native, robot))
        reader = environment_terms.TermReader(data, native, values["joints"], robot)
        values.update(reader.read(beside))
        warnings += reader.warnings
    else:
        values.update(joints=native, action_scale=data.get("action_scale"))
        warnings.append(
            "a direct task keeps its observation, and any action clipping or filter, "
            "in its code"
        )
    trainer = "mjlab" if is_mjlab else "Isaac Lab"
    return Draft(f"{trainer} environment", stated(values), warnings)


def widened_ranges(beside: Beside) -> list[Any] | None:
    """What a curriculum has reached, by the env.yaml beside another file.

    unitree_rl_lab's deploy.yaml has the curriculum's limits, reached or not.
    """
    data = beside.get(FORMAT)
    with suppress(AttributeError):  # env.yaml reports its own
        for command in lookup(data, "commands", {}).values():
            if lookup(command, "limit_ranges", None):
                return velocity_ranges(command, lookup(data, "curriculum", None))
    return None


def scan_grid(beside: Beside) -> dict[str, Any] | None:
    """The grid of the one height scanner in the env.yaml beside another file."""
    scene = lookup(beside.get(FORMAT), "scene", {})
    grids = []
    with suppress(InputError, AttributeError, TypeError):  # env.yaml reports its own
        sensors = [*scene.values(), *lookup(scene, "sensors", [])]
        grids = [
            environment_terms.scanner_grid(sensor)
            for sensor in sensors
            if first_of(sensor, "pattern_cfg.size", "pattern.size")
        ]
    return grids[0] if len(grids) == 1 else None


def gains(data: Entry, robot: Robot) -> dict[str, Any]:
    """kp and kd. One that is left to the USD file or to a network is None."""
    return {
        "kp": _of_actuators(data, "stiffness", robot),
        "kd": _of_actuators(data, "damping", robot),
    }


def _training_motors(data: Entry, robot: Robot) -> dict[str, Any]:
    """By our robot's field, in motor order. The diagnosis compares them with ours."""
    motors = {}
    for ours, theirs in (("torque_limit", "effort_limit"), ("armature", "armature")):
        with suppress(InputError, TypeError, ValueError):  # no import depends on them
            found = _of_actuators(data, theirs, robot)
            if found:
                motors[ours] = [
                    min(float(found[one]), UNLIMITED) for one in robot.joint_names
                ]
    return motors


def _of_actuators(data: Entry, kind: str, robot: Robot) -> dict[str, Any] | None:
    """One setting for each joint of the legs, or None unless all have it."""
    articulation = _articulation(data)
    actuators = (
        lookup(articulation, "articulation.actuators", None)
        or lookup(articulation, "actuators").values()
    )
    groups = [
        (as_list(first_of(one, "target_names_expr", "joint_names_expr")), one.get(kind))
        for one in actuators
    ]
    patterns = [pattern for group, _ in groups for pattern in group]
    others = beyond_the_legs("actuators", patterns, robot)
    found = {}
    for group, value in groups:
        own = [pattern for pattern in group if pattern not in others]
        joints = selected("actuators", own, robot.joint_names, robot)
        if isinstance(value, Mapping):
            unused = beyond_the_legs(kind, list(value), robot)
            value = {key: one for key, one in value.items() if key not in unused}
        if joints and value is not None:
            found.update(by_name(kind, value, joints, robot))
    return found if len(found) == 12 else None


def _articulation(data: Entry) -> Any:
    """The robot under its usual name, or else the only one in the scene."""
    scene = lookup(data, "scene", {})
    parts = scene.values() if isinstance(scene, Mapping) else ()
    actuated = [part for part in parts if lookup(part, "actuators", None)]
    only = actuated[0] if len(actuated) == 1 else None
    return first_of(data, *_ARTICULATIONS) or only


def _robot_name(data: Entry) -> Any:
    paths = ("spawn.usd_path", "spawn.asset_path", "spec_fn")
    return first_of(_articulation(data), *paths)


def _actions(
    terms: Entry, pose: Entry, native: Sequence[str] | None, robot: Robot
) -> dict[str, Any]:
    orders = []
    scale = {}
    offset = {}
    clip = {}
    for label, term in terms.items():
        if not term:
            continue
        name = f"actions.{label}"
        _require_positions(name, term)
        orders.append(selection_order(name, term, native, robot))
        joints = orders[-1] or robot.joint_names
        scales = lookup(term, "scale", 1.0)
        scale.update(by_name(f"{name}.scale", scales, joints, robot, 1.0))
        offsets = lookup(term, "offset", 0.0)
        if term.get("use_default_offset"):
            offsets = [pose[joint] for joint in joints]
        offset.update(by_name(f"{name}.offset", offsets, joints, robot, 0.0))
        limits = lookup(term, "clip", {})
        free = (-UNLIMITED, UNLIMITED)
        clip.update(by_name(f"{name}.clip", limits, joints, robot, free))
    order = [joint for joints in orders for joint in joints or robot.joint_names]
    if len(order) != 12:
        raise not_twelve_joints(f"actions moves {len(order)} joints")
    return {
        "joints": None if None in orders else order,
        "action_scale": scale,
        "action_offset": None if offset == pose else offset,
        "target_clip": joint_clip(clip, order),
    }


def require_fixed_gains(name: str, kind: str) -> None:
    if re.search("(?i)imped|stiff|gain", kind):
        raise outputs_gains(f"{name} is a {kind:.100}, which sets the joints' gains")


def _require_positions(name: str, term: Entry) -> None:
    # mjlab names no class, and only its position action can start from the pose.
    kind = "JointPositionAction" if "use_default_offset" in term else name
    kind = str(term.get("class_type") or kind)
    require_fixed_gains(name, kind.rpartition(":")[2])
    if not kind.endswith("JointPositionAction") or "Relative" in kind:
        raise InputError(
            f"{name} is a {kind}, and the bridge sends absolute joint positions; give "
            "such a policy"
        )


def _training_ranges(data: Entry) -> dict[str, Any]:
    ranges = {}
    for event in lookup(data, "events", {}).values():
        parameters = lookup(event, "params", {})
        keys = {"friction": "static_friction_range"}
        if parameters.get("operation") == "add":
            keys["payload"] = "mass_distribution_params"
        for ours, theirs in keys.items():
            if theirs in parameters:
                ranges[ours] = numbers(theirs, parameters[theirs], 2)
    return ranges


FORMAT = Format(
    lambda data: "decimation" in data and "sim" in data,
    _read,
    has_observation=lambda data: data.get("observations"),
    robot_name=_robot_name,
    companion="agent.yaml",
)
