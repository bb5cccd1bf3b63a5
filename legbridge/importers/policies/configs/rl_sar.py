"""rl_sar's config.yaml for one policy, over the base.yaml of its robot."""

from __future__ import annotations

from typing import Any

from legbridge.errors import InputError
from legbridge.importers.policies.configs.conventions import STOCK_OFFSET
from legbridge.importers.policies.configs.format import Beside, Format, always
from legbridge.importers.policies.draft import (
    Draft,
    Entry,
    finite,
    first_of,
    lookup,
    product,
    stated,
)
from legbridge.importers.policies.joints import (
    by_name,
    not_twelve_joints,
    order_from_indices,
    read_order,
)
from legbridge.robot import Robot
from legbridge.validation import count, number

# Our name for each term, and the key of its scale.
_TERMS = {
    "lin_vel": ("base_velocity", "lin_vel_scale"),
    "ang_vel": ("angular_velocity", "ang_vel_scale"),
    "ang_vel_body": ("angular_velocity", "ang_vel_scale"),
    # rl_sar turns this one into the base frame.
    "ang_vel_world": ("angular_velocity", "ang_vel_scale"),
    "gravity_vec": ("gravity", None),
    "commands": ("command", "commands_scale"),
    "dof_pos": ("joint_position", "dof_pos_scale"),
    "dof_vel": ("joint_velocity", "dof_vel_scale"),
    "actions": ("last_action", None),
}
# Forks add a height scan under these names.
_SCANS = ("height_scan", "height_measurements", "heights", "measured_heights")
_PHASE_PERIODS = (4, 8, 16)  # s


def policy_draft(origin: str, config: Entry, robot: Robot) -> Draft:
    """From the keys that rl_sar shares with quadruped_ros2_control."""
    joints = number("num_of_dofs", lookup(config, "num_of_dofs", 12))
    if config.get("wheel_indices") or joints != 12:
        raise not_twelve_joints(f"num_of_dofs is {joints:g}")
    labels = lookup(config, "observations")
    values = {
        "kp": config.get("rl_kp"),
        "kd": config.get("rl_kd"),
        "action_scale": _action_scale(config, robot),
        "observation": [term for label in labels for term in _terms(label, config)],
        "observation_clip": config.get("clip_obs"),
    }
    lower = config.get("clip_actions_lower")
    upper = config.get("clip_actions_upper")
    if lower and upper:
        values["action_clip"] = [finite(pair) for pair in zip(lower, upper)]
    warnings = [
        f"it does not say how {label} is made. It is read as the base's height over "
        f"each point, less {STOCK_OFFSET} m and held within 1; check its --scale"
        for label in labels
        if label in _SCANS
    ]
    return Draft(origin, stated(values), warnings)


def history_of(ages: list[Any], layout: str = "frame") -> dict[str, Any]:
    """The history that stacks steps of these `ages`, 0 being the newest."""
    if not ages:
        return {}
    history = {"length": len(ages), "layout": layout, "fill": "zeros"}
    steps = list(range(len(ages)))
    if ages == steps:
        return {**history, "order": "newest_first"}
    if ages == steps[::-1]:
        return {**history, "order": "oldest_first"}
    return {**history, "ages": ages}


def _sections(data: Entry, key: str) -> dict[str, Any]:
    """Those that have `key`."""
    return {
        str(name): section
        for name, section in data.items()
        if lookup(section, key, None) is not None
    }


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    sections = _sections(data, "observations")
    if len(sections) != 1:
        raise InputError(
            f"{len(sections)} of its sections list observations; give a config.yaml "
            "for one policy"
        )
    (own,) = sections.values()
    bases = _sections(beside.get(BASE, {}), "num_of_dofs")
    base: Entry = next(iter(bases.values()), {})
    config = {**base, **own}
    draft = policy_draft("rl_sar", config, robot)
    is_by_term = config.get("observations_history_priority") == "term"
    ages = lookup(config, "observations_history", [])
    history = history_of(ages, "term" if is_by_term else "frame")
    values = {
        "joints": _joints(own, base, robot),
        "default_pose": config.get("default_dof_pos"),
        "history": history,
    }
    if "rows" in config:
        # Early releases disagree on which end is the newest, so the user must say.
        history.pop("order", None)
        history.pop("ages", None)
        if config.get("framework") == "isaacsim":
            del values["joints"]  # they rearrange the file's lists as they read them
    if "dt" in config:
        values["period"] = product(config, "dt", "decimation")
    else:
        draft.warnings.append(
            "no base.yaml lies beside it or one folder up; --config can name one"
        )
    draft.values.update(stated(values))
    return draft


def _named_joints(section: Entry, robot: Robot) -> tuple[str, ...] | None:
    names = first_of(section, "joint_names", "joint_controller_names")
    return read_order("joint_names", names, robot) if names else None


def _joints(own: Entry, base: Entry, robot: Robot) -> tuple[str, ...] | None:
    policy = _named_joints(own, robot)
    motors = policy or _named_joints(base, robot) or robot.joint_names
    if "joint_mapping" in own:
        return order_from_indices("joint_mapping", own["joint_mapping"], motors)
    if "state_mapping" in own:
        mapping = own["state_mapping"]
        return order_from_indices("state_mapping", mapping, robot.joint_names)
    if "joint_mapping" in base and not policy:
        return order_from_indices("joint_mapping", base["joint_mapping"], motors)
    return policy


def _action_scale(config: Entry, robot: Robot) -> list[float] | None:
    listed = config.get("action_scale")
    if listed is None:
        return None
    listed = by_name("action_scale", listed, robot.joint_names, robot).values()
    scale = [number("action_scale", value) for value in listed]
    for entry in lookup(config, "hip_scale_reduction_indices", []):
        index = count("hip_scale_reduction_indices", entry, 0, 11)
        scale[index] *= product(config, "hip_scale_reduction")
    return scale


def _terms(label: str, config: Entry) -> list[dict[str, Any]]:
    if label == "phase":
        clock = {"label": label, "name": "gait_phase"}
        return [{**clock, "period": period} for period in _PHASE_PERIODS]
    if label in _SCANS:
        scale = first_of(config, *(f"{name}_scale" for name in (*_SCANS, "height")))
        scan = {"name": "height_scan", "offset": STOCK_OFFSET, "clip": 1}
        return [{**scan, "label": label, "scale": scale or 1}]
    name, key = _TERMS.get(label, (None, None))
    return [{"label": label, "name": name, "scale": config.get(key) if key else 1}]


def _policies(data: Entry) -> dict[str, Any]:
    return _sections(data, "model_name") or _sections(data, "rl_kp")


def _first_word(sections: Entry) -> str:
    """A section is called ``go2/robot_lab``, ``a1_isaacgym`` or just ``b2``."""
    return next(iter(sections)).partition("/")[0]


POLICY = Format(
    _policies,
    _read,
    has_observation=always,
    robot_name=lambda data: _first_word(_policies(data)),
    is_name=True,
    weights_name=lambda data: next(iter(_policies(data).values())).get("model_name"),
    companion="base.yaml",
)
BASE = Format(
    lambda data: _sections(data, "num_of_dofs"),
    lambda data, beside, robot: Draft("rl_sar base", {}),
    robot_name=lambda data: _first_word(_sections(data, "num_of_dofs")),
    is_name=True,
)
