"""The stock velocity task of each trainer whose weights come with no data file."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from legbridge.importers.policies.configs.conventions import (
    BLIND_TERMS,
    GYM_SCALES,
    STOCK_GRIDS,
    STOCK_OFFSET,
    scaled_terms,
)
from legbridge.importers.policies.draft import Draft
from legbridge.robot import LEGS, PARTS, Robot

_SIGHTED_TERMS = ("base_velocity", *BLIND_TERMS)
_BODY_TERMS = _SIGHTED_TERMS[:3]
_JOINT_TERMS = BLIND_TERMS[3:]
_UNITREE_JOINTS = [f"{leg}_{part}_joint" for leg in LEGS for part in PARTS]


def unitree_pose(hip: float, front: float, rear: float, calf: float) -> dict[str, Any]:
    """From the angles of a left hip, a front and a rear thigh, and a calf, rad."""
    return {
        ".L_hip_joint": hip,
        ".R_hip_joint": -hip + 0.0,
        "F._thigh_joint": front,
        "R._thigh_joint": rear,
        "calf": calf,
    }


# unitree_rl_gym: go2_config.py over legged_robot_config.py.
_LEGGED_GYM = {
    "period": 0.02,
    "joints": "by-leg",
    "default_pose": unitree_pose(0.1, 0.8, 1.0, -1.5),
    "kp": 20,
    "kd": 0.5,
    "action_scale": 0.25,
    "observation": scaled_terms(_SIGHTED_TERMS, GYM_SCALES),
    "observation_clip": 100,
    "action_clip": 100,
    "command_ranges": [[-1, 1]] * 3,
    "activation": "elu",
}
# Isaac-Velocity-Flat-Unitree-Go2-v0: velocity_env_cfg.py and UNITREE_GO2_CFG.
_ISAAC_LAB = {
    **_LEGGED_GYM,
    "joints": "by-joint",
    "kp": 25,
    "observation": scaled_terms(_SIGHTED_TERMS, {}),
    "observation_clip": None,
    "action_clip": None,
}
PRESETS: dict[str, dict[str, Any]] = {
    "isaaclab": _ISAAC_LAB,
    "isaaclab-45": {**_ISAAC_LAB, "observation": scaled_terms(BLIND_TERMS, {})},
    "legged-gym": _LEGGED_GYM,
    "legged-gym-45": {
        **_LEGGED_GYM,
        "observation": scaled_terms(BLIND_TERMS, GYM_SCALES),
    },
    # HIMLoco's A1 task, as quadruped_ros2_control's config_himloco.yaml runs it.
    "himloco": {
        **_LEGGED_GYM,
        "kp": 40,
        "kd": 1,
        "observation": scaled_terms(
            ("command", "angular_velocity", "gravity", *_JOINT_TERMS), GYM_SCALES
        ),
        "history": {
            "length": 6,
            "layout": "frame",
            "order": "newest_first",
            "fill": "zeros",
        },
    },
    # MuJoCo Playground: go1/joystick.py and its model's home keyframe.
    "playground": {
        "period": 0.02,
        "joints": "motor",
        "default_pose": unitree_pose(-0.1, 0.9, 0.9, -1.8),
        "kp": 35,
        "kd": 0.5,
        "action_scale": 0.5,
        "observation": scaled_terms((*_BODY_TERMS, *_JOINT_TERMS, "command"), {}),
        "command_ranges": [[-1.5, 1.5], [-0.8, 0.8], [-1.2, 1.2]],
    },
    # Genesis: examples/locomotion/go2_train.py, which trains straight ahead only.
    "genesis": {
        **_LEGGED_GYM,
        "joints": "motor",
        "default_pose": unitree_pose(0.0, 0.8, 1.0, -1.5),
        "observation": scaled_terms(BLIND_TERMS, GYM_SCALES),
        "observation_clip": None,
        "command_ranges": [[0.5, 0.5], [0, 0], [0, 0]],
    },
}
_SCAN = {"name": "height_scan", "offset": STOCK_OFFSET, "clip": 1}
_SCAN_SCALES = {"isaaclab": 1, "legged-gym": 5}


def preset_drafts(name: str, robot: Robot) -> list[Draft]:
    """The task on flat ground and, if the trainer has one, that with a height scan."""
    values = {key: value for key, value in PRESETS[name].items() if value is not None}
    if None in map(robot.joint_index, _UNITREE_JOINTS):
        # These belong to Unitree's robots, so the user must state them.
        for key in ("default_pose", "kp", "kd"):
            del values[key]
    drafts = [Draft(f"--preset {name}", values, is_preset=True, evidence=())]
    trainer = name.replace("-45", "")
    if trainer in _SCAN_SCALES:
        scan = {**_SCAN, "scale": _SCAN_SCALES[trainer], "grid": STOCK_GRIDS[trainer]}
        rough = {**values, "observation": [*values["observation"], scan]}
        origin = f"--preset {name}, rough terrain"
        drafts.append(replace(drafts[0], origin=origin, values=rough))
    return drafts
