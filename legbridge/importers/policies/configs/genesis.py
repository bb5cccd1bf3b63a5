"""The cfgs.pkl that Genesis's examples/locomotion/go2_train.py writes."""

from __future__ import annotations

from typing import Any

from legbridge.importers.policies.configs.agent import rsl_rl_values
from legbridge.importers.policies.configs.conventions import (
    BLIND_TERMS,
    gym_scales,
    scaled_terms,
)
from legbridge.importers.policies.configs.format import Beside, Format, always
from legbridge.importers.policies.draft import (
    BUT_THE_OBSERVATION,
    Draft,
    first_of,
    lookup,
    stated,
)
from legbridge.importers.policies.joints import read_order
from legbridge.robot import Robot

_PERIOD = 0.02  # s; fixed in go2_env.py
_RANGES = ("lin_vel_x_range", "lin_vel_y_range", "ang_vel_range")


def _recognises(data: Any) -> bool:
    """It lists the settings of environment, observation, reward, command and agent."""
    is_list = isinstance(data, list) and len(data) >= 4
    return is_list and bool(lookup(data[0], "default_joint_angles", None))


def _read(data: list[Any], beside: Beside, robot: Robot) -> Draft:
    environment, observation, _, command, *agents = data
    names = first_of(environment, "joint_names", "dof_names")
    scales = gym_scales(lookup(observation, "obs_scales", None))
    values = {
        **(rsl_rl_values(agents[0]) if agents else {}),
        "period": _PERIOD,
        "joints": names and read_order("joint_names", names, robot),
        "default_pose": lookup(environment, "default_joint_angles"),
        "kp": environment.get("kp"),
        "kd": environment.get("kd"),
        "action_scale": environment.get("action_scale"),
        "action_clip": environment.get("clip_actions"),
        "observation": scaled_terms(BLIND_TERMS, scales),
        "command_ranges": [lookup(command, key) for key in _RANGES],
    }
    return Draft("Genesis", stated(values), evidence=BUT_THE_OBSERVATION)


def _robot_name(data: list[Any]) -> Any:
    paths = ("runner.experiment_name", "experiment_name", "run_name")
    return first_of(data[0], "urdf_path") or first_of(data[-1], *paths)


FORMAT = Format(
    _recognises, _read, has_observation=always, robot_name=_robot_name, is_task=True
)
