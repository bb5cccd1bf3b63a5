"""`legbridge describe`: what it writes, what it assumes and what it refuses."""

import re
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import random_robots
from shared_data import SHARED, needs_shared

from legbridge import LegbridgeError
from legbridge.cli.main import main
from legbridge.control.parameters import BridgeParameters
from legbridge.robot import LEGS, Robot
from legbridge.robot.urdf import robot_description
from legbridge.sim.robot_model import build_spec

GO2 = Robot.load("go2")
URDF = robot_description(GO2)
DESIGN = random_robots.design(3, arm_joints=0)
MASS = (
    '<inertial><mass value="{}"/>'
    '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
)


def load(tmp_path, text, name="robot.urdf"):
    (tmp_path / name).write_text(text)
    return Robot.load(tmp_path / name)


def extended(*elements, urdf=URDF):
    return urdf.replace("</robot>", "".join(elements) + "</robot>")


def attached(parent, child, kind="fixed", xyz="0 0 0", rpy="0 0 0", mass=0.1):
    return joint(parent, child, kind, xyz, rpy) + (
        f'<link name="{child}">{MASS.format(mass)}</link>'
    )


def joint(parent, child, kind="fixed", xyz="0 0 0", rpy="0 0 0"):
    limit = '<limit lower="-1" upper="1" effort="9" velocity="9"/>'
    return (
        f'<joint name="{child}_mount" type="{kind}"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/>'
        f'<axis xyz="0 1 0"/>{"" if kind == "continuous" else limit}</joint>'
    )


def limb(name, xyz, joints=3):
    links = ["base_link", *(f"{name}{index}" for index in range(joints))]
    positions = [xyz, *["0 0 -0.2"] * joints]
    return "".join(
        attached(parent, child, "revolute", position)
        for parent, child, position in zip(links, links[1:], positions)
    )


def without(pattern, urdf=URDF):
    top = ElementTree.fromstring(urdf)
    for element in list(top):
        if re.search(pattern, element.get("name")):
            top.remove(element)
    return ElementTree.tostring(top, encoding="unicode")


def test_the_written_file_is_the_robot_and_marks_what_was_assumed(tmp_path, capsys):
    source = tmp_path / "robot.urdf"
    source.write_text(random_robots.urdf(DESIGN).replace("Drive-", "no: #1, [é] "))
    output = tmp_path / "robot.yaml"
    assert main(["describe", str(source), "-o", str(output)]) == 0
    assert "ASSUMED" in capsys.readouterr().out

    robot = Robot.load(source)
    assert Robot.load(output) == robot
    assert {"gains", "joints.armature", "poses.standing"} <= set(robot.assumed)
    assert not {"joints.torque_limit", "imu", "trunk"} & set(robot.assumed)
    text = output.read_text(encoding="utf-8")
    assert text.count("# ASSUMED") == len(robot.assumed)
    assert len(text.splitlines()) < 200


def test_it_prints_without_an_output_and_never_replaces_its_input(tmp_path, capsys):
    source = tmp_path / "robot.urdf"
    source.write_text(URDF)
    assert main(["describe", str(source), "--name", "rex"]) == 0
    printed = capsys.readouterr().out
    assert "name: rex" in printed
    assert "FR: {mirror_of: FL}" in printed
    assert main(["describe", str(source), "-o", str(source)]) == 2
    assert source.read_text() == URDF


def test_a_go2_with_a_mast_and_an_arm_keeps_the_go2s_values(tmp_path):
    mast = attached("base_link", "mast", xyz="0 0 0.3", mass=2)
    robot = load(tmp_path, extended(mast, limb("arm", "0.1 0 0.7", joints=6)))
    assert robot.has_same_legs(GO2)
    assert robot.mass == pytest.approx(GO2.mass + 2.6, abs=1e-3)
    assert robot.trunk.centre[2] > GO2.trunk.centre[2] + 0.05
    assert (robot.driver, robot.gains, robot.limits) == (
        "unitree",
        GO2.gains,
        GO2.limits,
    )
    np.testing.assert_array_equal(robot.standing_pose, GO2.standing_pose)


def test_an_arm_is_lumped_in_the_pose_of_the_keyframe_that_stands(tmp_path):
    spec = build_spec(GO2)
    body = spec.worldbody.first_body()
    for index, axis in enumerate(([0, 0, 1], [0, 1, 0], [1, 0, 0], [0, 1, 0])):
        body = body.add_body(pos=[0.2, 0, 0.1])
        body.add_joint(name=f"arm{index}", axis=axis)
        body.add_geom(size=[0.05, 0, 0], pos=[0.1, 0.05, 0], mass=1)
    place = [0, 0, 0, 1, 0, 0, 0]
    spec.add_key(qpos=[*place, *GO2.folded_pose, 1, 1, 1, 1])
    spec.add_key(qpos=[*place, *GO2.standing_pose, 0.5, -2.5, 1, 2])
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos = model.key_qpos[1]
    mujoco.mj_forward(model, data)
    parts = [1, *range(model.nbody - 4, model.nbody)]
    centre = np.average(data.xipos[parts], 0, model.body_mass[parts])
    robot = load(tmp_path, spec.to_xml(), "robot.xml")
    assert robot.trunk.centre == pytest.approx(centre, abs=1e-4)


def test_the_bridge_takes_any_limits_that_a_robots_file_may_have():
    values = GO2.to_dict()
    values["limits"] = {
        **values["limits"],
        "velocity": [20] * 3,
        "max_joint_speed": [400] * 3,
        "warn_temperature": 199,
        "max_temperature": 200,
        "min_voltage": 999,
        "nominal_voltage": 1000,
    }
    guards = BridgeParameters().for_robot(Robot.from_dict(values, "robot")).guards
    assert guards.max_joint_speed == (400,) * 3


def test_unitrees_names_do_not_make_a_robot_a_go2(tmp_path):
    robot = load(tmp_path, URDF.replace("0 0 -0.213", "0 0 -0.25"))
    assert not robot.has_same_legs(GO2)
    assert robot.driver == "joint_state"


@pytest.mark.parametrize(
    "above",
    [
        '<link name="world"/>' + joint("world", "base_link", "floating", "1 2 0.4"),
        '<link name="world"/>' + joint("world", "base_link", "fixed", "1 2 0", "0 0 2"),
        '<link name="footprint"/>' + joint("footprint", "base_link", xyz="0 0 0.33"),
        '<link name="cad"/>' + joint("cad", "base_link", rpy="1.5708 0 0"),
        '<link name="forgotten"/><gazebo><sensor:camera/></gazebo>',
    ],
)
def test_the_base_is_found_below_other_links(tmp_path, above):
    robot = load(tmp_path, extended(above))
    np.testing.assert_allclose(robot.joint_positions, GO2.joint_positions, atol=1e-6)


def test_limits_that_are_left_out_follow_from_the_size(tmp_path):
    text = re.sub("<limit [^>]*>", "", URDF.replace("revolute", "continuous"))
    robot = load(tmp_path, text.replace("0 0 -0.213", "0 0 -0.25"))
    assert {"joints.q_min", "joints.torque_limit", "joints.speed_limit"} <= set(
        robot.assumed
    )
    np.testing.assert_allclose(
        robot.torque_limit, GO2.torque_limit * 0.25 / 0.213, 1e-4
    )
    knees = robot.kinematics.joints(robot.standing_pose)[:, 2]
    assert (knees[:, 0] < robot.hip_positions[:, 0]).all()


def test_a_sprawling_robot_stands_with_its_feet_outwards(tmp_path):
    top = ElementTree.fromstring(URDF)
    for leg in LEGS:
        for part, axis in (("hip", "0 0 1"), ("thigh", "1 0 0"), ("calf", "1 0 0")):
            element = top.find(f"joint[@name='{leg}_{part}_joint']")
            element.find("axis").set("xyz", axis)
            element.find("limit").attrib.update(lower="-2.9", upper="2.9")
    robot = load(tmp_path, ElementTree.tostring(top, encoding="unicode"))
    legs = robot.kinematics.legs(robot.standing_pose)
    assert (np.abs(legs.feet[:, 1]) > 0.1).all()
    assert (np.abs(np.linalg.det(legs.jacobians)) > 1e-3).all()


def test_a_foot_without_a_sphere_is_the_end_of_the_calfs_shape(tmp_path):
    rod = (
        '<collision><origin xyz="0 0 -0.1175"/><geometry>'
        '<cylinder radius="0.022" length="0.235"/></geometry></collision>'
    )
    text = re.sub('(<link name=".._calf">)', rf"\1{rod}", without("foot"))
    robot = load(tmp_path, text)
    np.testing.assert_allclose(robot.foot_positions, GO2.foot_positions, atol=1e-6)
    assert robot.foot_radius == 0.022
    assert "legs.FR.foot" in robot.assumed


def test_feet_that_collide_only_in_another_file_are_found(tmp_path):
    spec = build_spec(GO2)
    for geom in spec.geoms:
        geom.contype = 0
        geom.conaffinity = 0
    robot = load(tmp_path, spec.to_xml(), "robot.xml")
    assert robot.foot_radius == GO2.foot_radius
    assert "shapes.foot_radius" not in robot.assumed


def with_mesh(xml, vertices=""):
    source = f'vertex="{vertices}"' if vertices else 'file="missing.stl"'
    asset = f'<asset><mesh name="shell" {source}/></asset><worldbody>'
    mesh = '<body name="shell"><geom type="mesh" mesh="shell"/></body><site name="imu"'
    return xml.replace("<worldbody>", asset).replace('<site name="imu"', mesh)


@pytest.mark.parametrize("suffix", [".xml", ".mjcf"])
def test_a_mesh_gives_its_mass_and_a_missing_one_is_not_guessed(tmp_path, suffix):
    xml = build_spec(GO2).to_xml()
    tetrahedron = with_mesh(xml, "0 0 0  .1 0 0  0 .1 0  0 0 .1")
    robot = load(tmp_path, tetrahedron, f"robot{suffix}")
    assert robot.mass == pytest.approx(GO2.mass + 1 / 6, abs=1e-3)
    np.testing.assert_allclose(robot.torque_limit, GO2.torque_limit)
    with pytest.raises(LegbridgeError, match="body shell takes its mass from the mesh"):
        load(tmp_path, with_mesh(xml), f"robot{suffix}")
    decoration = with_mesh(xml).replace('mesh="shell"', 'mesh="shell" mass="0"')
    robot = load(tmp_path, decoration, f"robot{suffix}")
    assert robot.mass == pytest.approx(GO2.mass, abs=1e-3)


def on_each_foot(kind):
    return extended(*(attached(f"{leg}_foot", f"{leg}_end", kind) for leg in LEGS))


REFUSALS = {
    "wheels": (on_each_foot("continuous"), "FR_end_mount turns a wheel"),
    "ankles": (on_each_foot("revolute"), "a leg has 4 joints"),
    "six legs": (extended(limb("a", "0 0.1 0"), limb("b", "0 -0.1 0")), "6 limbs"),
    "two legs": (without("^R[RL]"), "2 limbs"),
    "short legs": (without("calf|foot"), "a leg has 2 joints"),
    "sliding knee": (
        URDF.replace('FL_calf_joint" type="revolute', 'FL_calf_joint" type="prismatic'),
        "FL_calf_joint is not revolute",
    ),
    "no feet": (without("foot"), "no foot was found beyond the joint FR_calf_joint"),
    "xacro": (extended('<xacro:include filename="leg.xacro"/>'), "xacro robot.urdf >"),
    "xacro value": (URDF.replace("0.1934", "${x}"), "FR_hip_joint: xyz .* xacro"),
    "commas": (URDF.replace("0.1934", "0,1934"), "FR_hip_joint: xyz in <origin>"),
    "cut short": (URDF[:3000], "not valid XML .*line 1"),
    "empty": ("", "not valid XML"),
    "sdf": ("<sdf><model/></sdf>", "top element is <sdf>"),
    "no links": ("<robot/>", "no root link"),
    "unknown link": (
        extended(joint("base_link", "tail")),
        "'tail', which is not a link",
    ),
    "loop": (extended(joint("FL_foot", "FR_foot")), "second parent"),
    "millimetres": (URDF.replace("0 0 -0.213", "0 0 -213"), "metres"),
    "no mass": (re.sub("<inertial>.*?</inertial>", "", URDF), "has no mass"),
    "zero axis": (URDF.replace('axis xyz="1 0 0"', 'axis xyz="0 0 0"'), "zero length"),
    "bad mjcf": ("<mujoco><worldbody><leg/></worldbody></mujoco>", "not a usable MJCF"),
    "empty mjcf": ("<mujoco/>", "0 limbs"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, capsys, case):
    text, cause = REFUSALS[case]
    source = tmp_path / "robot.urdf"
    source.write_text(text)
    assert main(["describe", str(source), "-o", str(tmp_path / "robot.yaml")]) == 2
    message = capsys.readouterr().err
    assert message.count(str(source)) == 1
    assert re.search(cause, message)
    assert not (tmp_path / "robot.yaml").exists()


@needs_shared
def test_the_go2w_is_refused_for_its_wheels():
    with pytest.raises(LegbridgeError, match=r"go2w\.urdf: .*foot_joint turns a wheel"):
        Robot.load(SHARED / "robots" / "go2w.urdf")
