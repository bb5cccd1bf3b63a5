"""The robot as a value: its files, its names and its comparisons."""

import copy
import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
import yaml

from legbridge import LegbridgeError
from legbridge.robot import Robot, shipped_names, shipped_robot_named

GO2 = Robot.load("go2")


def load(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return Robot.load(tmp_path / "mine.yaml")


def test_the_default_is_the_go2_and_the_scale_of_all_others():
    assert Robot.load() is Robot.load("") is Robot.load("Go2") is Robot.load(GO2) is GO2
    assert (GO2.scale.length, GO2.scale.mass, GO2.scale.torque) == (1, 1, 1)
    assert GO2.thigh_length == GO2.calf_length == 0.213
    assert GO2.limits.fallen_tilt == math.pi / 3
    assert Robot.load("b2").scale.torque == pytest.approx(
        74.58 / 15.21 * 0.7 / 0.426, 1e-3
    )


def test_the_drivers_of_the_shipped_robots():
    robots = map(Robot.load, shipped_names())
    assert {robot.name: (robot.driver, robot.motor_mode) for robot in robots} == {
        "a1": ("joint_state", None),
        "b2": ("unitree", 0x0A),
        "go1": ("joint_state", None),
        "go2": ("unitree", 0x01),
    }


@pytest.mark.parametrize("name", shipped_names())
def test_a_robot_survives_json_yaml_and_pickle_whole(tmp_path, name):
    robot = Robot.load(name)
    copies = [
        Robot.from_dict(json.loads(json.dumps(robot.to_dict()))),
        load(tmp_path, yaml.safe_dump(robot.to_dict())),
        pickle.loads(pickle.dumps(robot)),
        copy.deepcopy(robot),
    ]
    for other in copies:
        assert other == robot
        assert hash(other) == hash(robot)
        for field in dataclasses.fields(robot):
            np.testing.assert_equal(
                getattr(other, field.name), getattr(robot, field.name)
            )
        with pytest.raises(ValueError, match="read-only"):
            other.q_min[0] = 0
    assert dataclasses.replace(robot, armature=robot.armature * 2) != robot


def test_a_file_may_give_only_what_differs_from_a_shipped_robot(tmp_path):
    robot = load(
        tmp_path,
        "based_on: go2\n"
        "payloads:\n  - {mass: 2, centre: [0, 0, 2e-1]}\n"
        "gains: {stand_kp: 70}\n"
        "joints:\n  torque_limit: 20\n"
        "limits:\n  # velocity: [1, 1, 1]\n",
    )
    assert robot.name == "mine"
    assert robot.mass == pytest.approx(GO2.mass + 2)
    assert robot.trunk.centre[2] == pytest.approx((0.4 - 6.921 * 0.005366) / 8.921)
    assert robot.gains == dataclasses.replace(GO2.gains, stand_kp=70)
    assert robot.torque_limit.tolist() == [20] * 12
    assert robot.limits == GO2.limits
    GO2.require_same_legs(robot, "the bundle")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gain: {}", "unknown key 'gain'; the nearest valid name is 'gains'"),
        ("gains: {stand_kp: stiff}", "gains.stand_kp must be a finite number"),
        ("gains: {stand_kp: .nan}", "gains.stand_kp must be a finite number"),
        ("gains: {stand_kp: }", "gains.stand_kp is missing"),
        ("gains: 3", "gains must be a mapping"),
        ("name: a\nname: b", "line 3: name is set twice"),
        ("gains: [1, 2", "not valid YAML"),
        ("name: !!python/name:os.getcwd", "not valid YAML"),
        ("format_version: 2\nwings: 2", "needs a newer legbridge"),
        ("driver: spot", "unknown driver 'spot'"),
        ("motor_mode: 1.5", "motor_mode must be a whole number"),
        ("joints: {armature: [1, 2]}", "joints.armature must have 1 or 3 or 12 values"),
        ("joints: {names: [a, b]}", "joints.names must be 12 different names"),
        ("joints: {q_max: [60, 200, -48]}", "joints.q_max must be .*radians"),
        ("joints: {q_min: 2}", "q_min of FR_hip_joint must be below"),
        ("joints: {speed_limit: 10}", "full_torque_speed of FR_hip_joint"),
        ("joints: {axes: [[0, 0, 0], [0, 1, 0], [0, 1, 0]]}", "of unit length"),
        ("poses: {standing: [0, 0.8, 1.5]}", "puts FR_calf_joint at 1.5 rad"),
        ("poses: {standing: [0, 1.36, -2.6]}", "limits.lying_depth must be between"),
        ("limits: {fallen_height: 0.4}", "fallen_height must be below"),
        ("trunk: {inertia: [1, 1, 5, 0, 0, 0]}", "trunk.inertia must be a real body's"),
        ("legs: {FR: {foot: [0, 0, -213]}}", "legs.FR.foot must be from -5 to 5"),
        ("legs: {FR: {foot: [0, 0, -0.4]}}", "feet at different heights"),
        ("legs: {FR: {hip: {position: [0.2, 0.3, 0]}}}", "not at the corners"),
        ("legs: {FR: {mirror_of: RL}}", "legs.FR.mirror_of must be FL"),
        ("legs: {FR: {mirror_of: FL}, FL: {mirror_of: FR}}", "written out"),
        ("payloads: [{mass: 2}]", r"payloads\[0\].centre is missing"),
        ("shapes: {details: [{link: tail}]}", r"shapes.details\[0\].link 'tail'"),
    ],
)
def test_a_wrong_field_is_named_with_its_file(tmp_path, line, message):
    with pytest.raises(LegbridgeError, match=rf"mine\.yaml: .*{message}"):
        load(tmp_path, f"based_on: go2\n{line}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds 0 YAML documents"),
        ("\0\1", "not a YAML text file"),
        ("name: rex", "joints is missing"),
        ("based_on: go3", "unknown robot in based_on 'go3'"),
    ],
)
def test_a_file_that_is_no_robot_is_refused(tmp_path, text, message):
    with pytest.raises(LegbridgeError, match=message):
        load(tmp_path, text)


def test_an_unknown_name_or_path_lists_the_shipped_robots():
    for source in ("go2w", "missing/robot.urdf"):
        with pytest.raises(LegbridgeError, match="a1, b2, go1, go2"):
            Robot.load(source)


def test_no_two_shipped_robots_have_the_same_legs():
    for first in map(Robot.load, shipped_names()):
        for second in map(Robot.load, shipped_names()):
            assert first.has_same_legs(second) == (first is second)
    with pytest.raises(
        LegbridgeError, match="the bundle is for the robot go1, not go2"
    ):
        GO2.require_same_legs(Robot.load("go1"), "the bundle")


def test_one_reversed_hip_makes_other_legs_though_the_robot_stands_alike():
    axes = GO2.joint_axes.copy()
    axes[9] *= -1
    assert not GO2.has_same_legs(dataclasses.replace(GO2, joint_axes=axes))


def test_joint_names_match_loosely():
    legs = ("FR", "FL", "HR", "HL")
    names = tuple(f"{leg}_{part}" for leg in legs for part in ("HipX", "HipY", "Knee"))
    robot = dataclasses.replace(GO2, name="x30", joint_names=names)
    spellings = ["FL_HipX_joint", "fr_hip_y", "robot/HL-Knee", "FR_Knee_controller"]
    assert robot.joint_indices(spellings) == [3, 1, 11, 2]
    assert GO2.joint_index("RL_calf") == 11
    assert GO2.joint_index("RL_foot_joint") is None
    with pytest.raises(LegbridgeError, match=r"order has 'FL_hip_joint'.* robot x30"):
        robot.joint_indices(["FL_hip_joint"], "order")
    with pytest.raises(LegbridgeError, match="FL_HipX twice"):
        robot.joint_indices(["FL_HipX", "FL_HipX_joint"])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Isaac-Velocity-Flat-Unitree-Go2-v0", "go2"),
        ("UNITREE_GO1_CFG", "go1"),
        ("Go1JoystickFlatTerrain", "go1"),
        ("GO2RoughCfg", "go2"),
        ("unitreego2", "go2"),
        ("b2/robot_lab", "b2"),
        ("a1_description", "a1"),
        ("go2w", None),
        ("Unitree-Go2-W", None),
        ("B2W_rough", None),
        ("go1_to_go2", None),
        ("run_3fa1b2", None),
        ("x30", None),
    ],
)
def test_a_configs_name_chooses_a_shipped_robot(text, name):
    assert shipped_robot_named(text) == (name and Robot.load(name))


def test_fallen_is_too_low_or_too_tilted():
    heights = np.array([0.3, 0.11, 0.3, 0.13])
    uprights = np.cos([0.0, 0.0, 1.1, 1.0])
    assert GO2.is_fallen(heights, uprights).tolist() == [False, True, True, False]
    assert GO2.is_fallen(0.15, 1.0) is False
    assert Robot.load("b2").is_fallen(0.15, 1.0) is True
