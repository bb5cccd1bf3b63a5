"""A robot's MuJoCo model, URDF and shapes, and finding it in other people's scenes."""

import mujoco
import numpy as np
import pytest
import random_robots
from shared_data import SHARED, needs_shared

from legbridge import LegbridgeError
from legbridge.importers.descriptions.mjcf import load_spec
from legbridge.robot import LEGS, Robot
from legbridge.robot.appearance import shapes
from legbridge.robot.urdf import robot_description
from legbridge.sim.robot_model import JOINTS, build_spec, find_robot

DESIGN = random_robots.design(5)


@pytest.fixture(scope="module")
def odd_robot(tmp_path_factory):
    path = tmp_path_factory.mktemp("robot") / "robot.urdf"
    path.write_text(random_robots.urdf(DESIGN))
    return Robot.load(path)


@pytest.fixture(params=["go2", "b2", "odd"])
def robot(request, odd_robot):
    return odd_robot if request.param == "odd" else Robot.load(request.param)


def test_the_model_has_the_same_names_for_every_robot(robot):
    model = build_spec(robot).compile()
    data = mujoco.MjData(model)
    data.qpos[2] = 0
    data.qpos[7:] = robot.standing_pose
    mujoco.mj_forward(model, data)
    assert tuple(model.joint(index).name for index in range(1, 13)) == JOINTS
    assert model.actuator_trnid[:, 0].tolist() == list(range(1, 13))
    assert model.body("base").subtreemass == pytest.approx(robot.mass)
    for leg, foot in zip(LEGS, robot.kinematics.feet(robot.standing_pose)):
        np.testing.assert_allclose(data.geom(leg).xpos, foot, atol=1e-12)
        np.testing.assert_allclose(data.site(f"{leg}_foot").xpos, foot, atol=1e-12)
    assert list(shapes(robot)) == [model.body(index).name for index in range(1, 14)]


def test_details_add_shapes_and_no_mass():
    b2 = Robot.load("b2")
    plain = build_spec(b2).compile()
    detailed = build_spec(b2, details=True).compile()
    assert detailed.ngeom == plain.ngeom + len(b2.details)
    assert detailed.geom("detail_6").bodyid == detailed.body("RL_hip").id
    np.testing.assert_array_equal(detailed.body_mass, plain.body_mass)


def test_mujoco_reads_the_urdf_as_the_same_robot(robot):
    spec = mujoco.MjSpec.from_string(robot_description(robot, "body", "sensor"))
    spec.compiler.fusestatic = False
    model = spec.compile()
    data = mujoco.MjData(model)
    for name, angle in zip(robot.joint_names, robot.folded_pose):
        data.joint(name).qpos = angle
    mujoco.mj_kinematics(model, data)
    feet = [data.body(f"{leg}_foot").xpos for leg in LEGS]
    np.testing.assert_allclose(
        feet, robot.kinematics.feet(robot.folded_pose), atol=1e-6
    )
    np.testing.assert_allclose(data.body("sensor").xpos, robot.imu_position, atol=1e-6)
    assert model.body("body").subtreemass == pytest.approx(robot.mass)
    ranges = [model.joint(name).range for name in robot.joint_names]
    np.testing.assert_allclose(ranges, np.c_[robot.q_min, robot.q_max], atol=1e-6)


def test_each_calf_is_drawn_with_its_foot(robot):
    for leg, position in zip(LEGS, robot.foot_positions):
        foot = shapes(robot)[f"{leg}_calf"][-1]
        assert (foot.kind, foot.position) == ("sphere", tuple(position))
        assert foot.size[0] == 2 * robot.foot_radius


def test_a_robot_is_found_in_a_scene_with_turned_frames(odd_robot):
    model = mujoco.MjModel.from_xml_string(random_robots.mjcf(DESIGN))
    placement = find_robot(model, odd_robot, "scene.xml")
    assert model.body(placement.base).name == DESIGN.parts[0].name
    names = tuple(model.joint(index).name for index in placement.joints)
    assert names == odd_robot.joint_names
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for calf, offset, foot in zip(placement.calves, placement.feet, DESIGN.feet):
        found = data.xpos[calf] + data.xmat[calf].reshape(3, 3) @ offset
        np.testing.assert_allclose(found, data.body(foot.name).xpos, atol=1e-9)


def test_a_scene_with_other_legs_is_refused_by_name():
    model = build_spec(Robot.load("go1")).compile()
    with pytest.raises(LegbridgeError, match=r"scene\.xml: its legs .* robot go2: "):
        find_robot(model, Robot.load("go2"), "scene.xml")


@needs_shared
@pytest.mark.parametrize("name", ["reference.xml", "vendor.xml"])
def test_other_peoples_go2_models_are_go2s(name):
    model = load_spec(SHARED / "go2" / name).compile()
    go2 = Robot.load("go2")
    joints = find_robot(model, go2, name).joints
    assert tuple(model.joint(index).name for index in joints) == go2.joint_names
