"""quadruped_ros2_control's config.yaml, with the robot_control.yaml of its robot.

They are read as rl_quadruped_controller's StateRL.cpp reads them.
"""

from __future__ import annotations

from typing import Any

from legbridge.importers.policies.configs.format import Beside, Format, always
from legbridge.importers.policies.configs.rl_sar import history_of, policy_draft
from legbridge.importers.policies.draft import Draft, Entry, lookup, stated
from legbridge.importers.policies.joints import read_order
from legbridge.robot import Robot
from legbridge.validation import number

_PARAMETERS = "rl_quadruped_controller.ros__parameters"
_DEFAULT_STAND_POS = [0.0, 0.67, -1.3]  # rad; of RlQuadrupedController.h


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    scales = [
        data.get(key) for key in ("lin_vel_scale", "lin_vel_scale", "ang_vel_scale")
    ]
    command_scale = None if None in scales else scales
    config = {**data, "commands_scale": command_scale}
    draft = policy_draft("quadruped_ros2_control", config, robot)
    if (
        command_scale
        and list(data.get("commands_scale", command_scale)) != command_scale
    ):
        draft.warnings.append(
            f"the controller ignores commands_scale and uses {command_scale}, and so "
            "does the bundle; --scale command=X,Y,Z changes that"
        )
    # The controller goes through this list from its end.
    ages = lookup(data, "observations_history", [])[::-1]
    draft.values["history"] = history_of(ages)
    if CONTROLLERS in beside:
        draft.values.update(_controller(beside[CONTROLLERS], data, robot))
        draft.evidence = [key for key in draft.evidence if key != "default_pose"]
        draft.warnings.append(
            "the default pose is the controller's stand_pos, which may differ from the "
            "pose in training; --default-pose changes it"
        )
    return draft


def _controller(controllers: Entry, config: Entry, robot: Robot) -> dict[str, Any]:
    parameters = lookup(controllers, _PARAMETERS)
    rate = lookup(controllers, "controller_manager.ros__parameters.update_rate", None)
    rate = number("update_rate", lookup(parameters, "update_rate", rate), low=1)
    values = {
        "period": number("decimation", lookup(config, "decimation")) / rate,
        "joints": read_order("joints", lookup(parameters, "joints"), robot),
        "default_pose": lookup(parameters, "stand_pos", _DEFAULT_STAND_POS),
    }
    return stated(values)


POLICY = Format(
    lambda data: "rl_kp" in data and "observations" in data,
    _read,
    has_observation=always,
    weights_name=lambda data: data.get("model_name"),
    companion="robot_control.yaml",
)
CONTROLLERS = Format(
    lambda data: lookup(data, _PARAMETERS, None),
    lambda data, beside, robot: Draft("quadruped_ros2_control", {}),
    robot_name=lambda data: lookup(data, f"{_PARAMETERS}.robot_pkg", None),
    is_name=True,
)
