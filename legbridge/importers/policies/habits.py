"""The values that public policies are usually trained with."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np

from legbridge.importers.policies.cautions import is_close
from legbridge.importers.policies.configs.conventions import BLIND_TERMS, GYM_SCALES
from legbridge.importers.policies.configs.presets import PRESETS, unitree_pose
from legbridge.importers.policies.joints import by_name
from legbridge.policy.contract import Contract
from legbridge.robot import LEGS, PARTS

PERIOD = 0.02  # s
SCALES: tuple[Mapping[str, Any], ...] = (
    {},  # Isaac Lab, mjlab and MuJoCo Playground
    GYM_SCALES,
    {**GYM_SCALES, "command": 1},  # robot_lab
    {"angular_velocity": 0.2, "joint_velocity": 0.05},  # unitree_rl_lab
)
ACTION_SCALES = ([0.25], [0.5], [0.125, 0.25, 0.25])
# kp and kd on a robot of a Go2's size.
GAINS = (
    ([20], [0.5]),
    ([25], [0.5]),
    ([30], [0.75]),
    ([35], [0.5]),
    ([40], [1]),
    ([25], [2]),
    ([20, 20, 40], [1, 1, 2]),
)
# A left hip, a front and a rear thigh, and a calf of Unitree's robots, rad.
_POSES = (
    (0.1, 0.8, 1.0, -1.5),
    (0.0, 0.8, 1.0, -1.5),
    (0.1, 0.8, 0.8, -1.5),
    (0.0, 0.8, 0.8, -1.5),
    (0.1, 0.7, 0.8, -1.5),
    (0.0, 0.67, 0.67, -1.3),
    (-0.1, 0.9, 0.9, -1.8),
    (0.0, 0.9, 0.9, -1.8),
    (0.1, 0.9, 0.9, -1.8),
    (0.0, 1.1, 1.1, -1.8),
)
_SIGHTED_TERMS = ("base_velocity", *BLIND_TERMS)
TERM_ORDERS = tuple(
    dict.fromkeys(
        tuple(term["name"] for term in preset["observation"])
        for preset in PRESETS.values()
    )
)
_UNITREE_JOINTS = [f"{leg}_{part}_joint" for leg in LEGS for part in PARTS]


def poses(contract: Contract) -> list[list[float]]:
    """The usual default poses of the contract's robot, in its joint order."""
    robot = contract.robot
    found = [robot.standing_pose[contract.motors].tolist()]
    if None not in map(robot.joint_index, _UNITREE_JOINTS):
        for angles in _POSES:
            pose = by_name("pose", unitree_pose(*angles), contract.joints, robot)
            found.append(list(pose.values()))
    return found


def scales_under(habit: Mapping[str, Any], contract: Contract) -> dict[str, Any]:
    """The scales that must change for the observation to follow `habit`."""
    changes = {}
    for term in contract.terms(*GYM_SCALES):
        scale = tuple(np.ravel(habit.get(term.name, 1)).astype(float).tolist())
        sizes = {abs(value) for value in term.scale}  # reversed hips change only signs
        if sizes != set(scale):
            changes[term.name] = scale
    return changes


def unusual_settings(contract: Contract) -> int:
    """How many of the contract's parts follow no common habit."""

    def is_among(values: Sequence[float], usual: Sequence[Sequence[float]]) -> bool:
        listed = (by_name("", one, contract.joints, contract.robot) for one in usual)
        return any(is_close(list(values), list(one.values())) for one in listed)

    names = [term.name for term in contract.terms(*_SIGHTED_TERMS)]
    is_usual = [
        is_close(contract.period, PERIOD),
        is_among(contract.default_pose, poses(contract)),
        is_among(contract.action_scale, ACTION_SCALES),
        any(
            is_among(contract.kp, [kp]) and is_among(contract.kd, [kd])
            for kp, kd in GAINS
        ),
        any(not scales_under(habit, contract) for habit in SCALES),
        any(
            [name for name in order if name in names] == names for order in TERM_ORDERS
        ),
        not any(term.joints for term in contract.observation),
        contract.action_offset is None,
    ]
    return is_usual.count(False)
