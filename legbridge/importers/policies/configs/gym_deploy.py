"""unitree_rl_gym's YAML for deploy_mujoco.py and deploy_real.py."""

from __future__ import annotations

from typing import Any

from legbridge.importers.policies.configs.conventions import BLIND_TERMS, scaled_terms
from legbridge.importers.policies.configs.format import Beside, Format, always
from legbridge.importers.policies.draft import (
    BUT_THE_OBSERVATION,
    Draft,
    Entry,
    first_of,
    lookup,
    product,
    stated,
)
from legbridge.importers.policies.joints import (
    by_name,
    not_twelve_actions,
    order_from_indices,
    read_order,
)
from legbridge.robot import Robot
from legbridge.validation import count, numbers

_GAIT_PERIOD = 0.8  # s; fixed in both scripts
_PER_JOINT = {"default_pose": "default_angles", "kp": "kps", "kd": "kds"}


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    actions = count("num_actions", lookup(data, "num_actions", 12), 1, 1000)
    if actions != 12:
        raise not_twelve_actions(f"num_actions is {actions}", actions)
    warnings: list[str] = []
    values = {
        "joints": _joints(data, robot),
        "action_scale": data.get("action_scale"),
        "observation": _observation(data, warnings),
    }
    for ours, theirs in _PER_JOINT.items():
        values[ours] = data.get(theirs)
        # A fork that names both orders keeps these lists in the simulator's.
        if "mujoco_joint_names" in data and theirs in data:
            order = read_order("mujoco_joint_names", data["mujoco_joint_names"], robot)
            values[ours] = by_name(theirs, values[ours], order, robot)
    if "control_dt" in data:
        values["period"] = data["control_dt"]
    elif "simulation_dt" in data and "control_decimation" in data:
        values["period"] = product(data, "simulation_dt", "control_decimation")
    if "max_cmd" in data:
        limits = numbers("max_cmd", data["max_cmd"], 3, low=0)
        values["command_ranges"] = [(-limit, limit) for limit in limits]
    return Draft(
        "unitree_rl_gym", stated(values), warnings, evidence=BUT_THE_OBSERVATION
    )


def _joints(data: Entry, robot: Robot) -> tuple[str, ...] | None:
    """None if the order is that of the MuJoCo model, which is not in this file."""
    names = first_of(data, "model_joint_names", "mujoco_joint_names")
    if names:
        return read_order("model_joint_names", names, robot)
    motors = first_of(data, "leg_joint2motor_idx", "joint2motor_idx")
    if motors:
        return order_from_indices("leg_joint2motor_idx", motors, robot.joint_names)
    return None


def _observation(data: Entry, warnings: list[str]) -> list[Any] | None:
    """The layout is in the scripts. Their 47 values end in a clock that forks drop."""
    scales = {
        "base_velocity": lookup(data, "lin_vel_scale", 2),
        "angular_velocity": data.get("ang_vel_scale"),
        "command": data.get("cmd_scale"),
        "joint_position": data.get("dof_pos_scale"),
        "joint_velocity": data.get("dof_vel_scale"),
    }
    size = count("num_obs", lookup(data, "num_obs", 45), 1, 1 << 20)
    terms = scaled_terms(BLIND_TERMS, scales)
    if size == 47:
        return [*terms, {"name": "gait_phase", "period": _GAIT_PERIOD}]
    if size == 48:
        warnings.append(
            "its 48 values are read as in legged_gym, with the base's velocity first; "
            "--observation changes that"
        )
        return scaled_terms(["base_velocity"], scales) + terms
    if size % 45:
        warnings.append(f"num_obs is {size}, which its stock scripts do not make")
    return terms


def _weights_name(data: Entry) -> str:
    """With its folder, since every robot's file is called motion.pt."""
    return "/".join(str(data.get("policy_path", "")).split("/")[-2:])


FORMAT = Format(
    lambda data: "kps" in data and "default_angles" in data,
    _read,
    has_observation=always,
    robot_name=lambda data: first_of(data, "xml_path", "policy_path"),
    weights_name=_weights_name,
)
