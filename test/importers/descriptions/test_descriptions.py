"""Robots read from URDF and MJCF, against MuJoCo's reading of the same files."""

import functools
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import random_robots
from shared_data import SHARED, needs_shared

from legbridge.importers.descriptions.mjcf import load_spec
from legbridge.robot import Robot
from legbridge.sim.robot_model import build_spec

PUBLIC = {
    "go2.urdf": ("FR_hip_joint", "RL_calf_joint"),
    "go1.urdf": ("FR_hip_joint", "RL_calf_joint"),
    "a1.urdf": ("FR_hip_joint", "RL_calf_joint"),
    "b2.urdf": ("FR_hip_joint", "RL_calf_joint"),
    "x30.urdf": ("FR_HipX", "HL_Knee"),
    "anymal_c.urdf": ("RF_HAA", "LH_KFE"),
    "barkour_v0.xml": ("abduction_front_right", "knee_hind_left"),
}
SEEDS = range(12)


@functools.lru_cache(maxsize=None)
def public(name):
    return Robot.load(SHARED / "robots" / name)


def mujoco_model(path):
    """MuJoCo's own reading of a description, with the base fixed at the origin."""
    if path.suffix == ".xml":
        spec = load_spec(path)
        for element in list(spec.keys):
            spec.delete(element)
        base = max(spec.worldbody.bodies, key=lambda body: len(body.bodies))
        base.pos = [0, 0, 0]
        base.quat = [1, 0, 0, 0]
        spec.delete(base.joints[0])
        return spec.compile()
    urdf = ElementTree.parse(path).getroot()
    for link in urdf.findall("link"):
        for child in list(link):
            is_mesh = child.find("geometry/mesh") is not None
            mass = child.find("mass")
            is_massless = mass is not None and float(mass.get("value")) < 1e-6
            if child.tag == "visual" or is_mesh or is_massless:
                link.remove(child)
    for inertia in urdf.iter("inertia"):
        inertia.attrib.update(ixy="0", ixz="0", iyz="0")  # some are impossible
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(urdf, encoding="unicode"))
    spec.compiler.fusestatic = False
    spec.compiler.balanceinertia = True
    spec.compiler.boundinertia = 1e-12
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    return spec.compile()


def posed(model, names, q):
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]] = 0
    for name, angle in zip(names, q):
        data.joint(name).qpos = angle
    mujoco.mj_forward(model, data)
    return data


def assert_matches_mujoco(robot, model):
    joints = [model.joint(name) for name in robot.joint_names]
    dofs = np.reshape([joint.dofadr[0] for joint in joints], (4, 3))
    is_sphere = model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE
    for q in np.random.default_rng(0).uniform(-3, 3, (3, 12)):
        data = posed(model, robot.joint_names, q)
        legs = robot.kinematics.legs(q)
        anchors = data.xanchor[[joint.id for joint in joints]].reshape(4, 3, 3)
        np.testing.assert_allclose(robot.kinematics.joints(q), anchors, atol=5e-6)
        for leg, knee in enumerate(joints[2::3]):
            on_calf = model.body_weldid[model.geom_bodyid] == knee.bodyid[0]
            (foot,) = np.flatnonzero(on_calf & is_sphere)
            linear = np.zeros((3, model.nv))
            angular = np.zeros((3, model.nv))
            mujoco.mj_jacGeom(model, data, linear, angular, foot)
            np.testing.assert_allclose(legs.feet[leg], data.geom_xpos[foot], atol=5e-6)
            np.testing.assert_allclose(
                legs.jacobians[leg], linear[:, dofs[leg]], atol=5e-6
            )
            np.testing.assert_allclose(legs.axes[leg], angular[:, dofs[leg]], atol=5e-6)
            assert robot.foot_radius == pytest.approx(
                model.geom_size[foot, 0], abs=1e-4
            )


def assert_stands_up(robot):
    """From folded, with the standing gains; then it stays up with a policy's gains."""
    model = build_spec(robot).compile()
    data = mujoco.MjData(model)
    data.qpos[2] = robot.foot_depth(robot.folded_pose) + robot.foot_radius
    data.qpos[7:] = robot.folded_pose
    assert robot.is_lying(robot.folded_pose)
    gains = robot.gains
    phases = [(gains.stand_kp, gains.stand_kd), (gains.policy_kp, gains.policy_kd)]
    for (kp, kd), least_height in zip(phases, (0.85, 0.7)):
        for _ in range(750):
            progress = min(data.time, 1.0)
            target = (1 - progress) * robot.folded_pose + progress * robot.standing_pose
            data.ctrl = kp * (target - data.qpos[7:]) - kd * data.qvel[6:]
            mujoco.mj_step(model, data)
        upright = data.body("base").xmat[8]
        assert upright > 0.98
        assert data.qpos[2] > least_height * robot.standing_height
        assert not robot.is_fallen(data.qpos[2], upright)
        assert not robot.is_lying(data.qpos[7:])
        touching = {model.geom(contact.geom2).name for contact in data.contact}
        assert touching == {"FR", "FL", "RR", "RL"}


@needs_shared
@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_description_has_mujocos_feet_and_jacobians(name):
    robot = public(name)
    model = mujoco_model(SHARED / "robots" / name)
    assert (robot.joint_names[0], robot.joint_names[-1]) == PUBLIC[name]
    assert robot.mass == pytest.approx(model.body_mass.sum(), rel=1e-4)
    assert robot.mirror is not None
    assert not robot.mirror.offset.any()
    assert_matches_mujoco(robot, model)


@needs_shared
@pytest.mark.parametrize("name", ["x30.urdf", "anymal_c.urdf", "barkour_v0.xml"])
def test_a_public_robot_stands_up_with_derived_values(name):
    assert_stands_up(public(name))


@pytest.mark.parametrize("name", ["go2", "go1", "a1", "b2"])
def test_a_shipped_robot_stands_up(name):
    assert_stands_up(Robot.load(name))


@needs_shared
@pytest.mark.parametrize("name", ["go2", "go1", "a1", "b2"])
def test_a_shipped_robot_agrees_with_its_makers_description(name):
    shipped = Robot.load(name)
    described = public(f"{name}.urdf")
    assert shipped.has_same_legs(described)
    assert shipped.joint_names == described.joint_names
    assert shipped.driver == described.driver
    assert shipped.gains == described.gains
    assert shipped.mass == pytest.approx(described.mass, rel=0.06)
    for key in ("q_min", "q_max", "torque_limit", "speed_limit", "imu_position"):
        np.testing.assert_allclose(getattr(shipped, key), getattr(described, key))


@needs_shared
def test_anymals_knees_face_each_other_and_its_imu_is_turned():
    robot = public("anymal_c.urdf")
    knees = robot.kinematics.joints(robot.standing_pose)[:, 2, 0]
    feet = robot.kinematics.feet(robot.standing_pose)[:, 0]
    assert (np.abs(knees) < np.abs(feet)).all()
    np.testing.assert_allclose(robot.imu_quaternion, np.sqrt([0.5, 0, 0, 0.5]), 1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_description_is_read_as_designed(tmp_path, seed):
    design = random_robots.design(seed)
    path = tmp_path / ("robot.xml" if seed % 2 else "robot.urdf")
    path.write_text(
        random_robots.mjcf(design) if seed % 2 else random_robots.urdf(design)
    )
    robot = Robot.load(path)

    assert robot.joint_names == tuple(part.joint for part in design.joints)
    assert robot.mass == pytest.approx(design.mass, rel=1e-5)
    np.testing.assert_allclose(robot.torque_limit, design.torque, rtol=1e-5)
    np.testing.assert_allclose(robot.imu_position, design.imu.position, atol=1e-6)
    imu_quaternion = np.roll(design.imu.rotation.as_quat(), 1)
    assert abs(robot.imu_quaternion @ imu_quaternion) == pytest.approx(1)
    assert_matches_mujoco(robot, mujoco_model(path))
    designed_pose = [part.angle for part in design.joints]
    np.testing.assert_allclose(robot.standing_pose, designed_pose, atol=0.45)

    q = robot.standing_pose + np.random.default_rng(seed).uniform(-0.5, 0.5, 12)
    mirrored = robot.kinematics.feet(robot.mirror.angles(q))
    expected = robot.kinematics.feet(q)[[1, 0, 3, 2]] * [1, -1, 1]
    np.testing.assert_allclose(mirrored, expected, atol=1e-4)
    if seed < 4:
        assert_stands_up(robot)


@pytest.mark.parametrize("arm_joints", [0, 3])
def test_our_model_has_the_descriptions_dynamics(tmp_path, arm_joints):
    path = tmp_path / "robot.urdf"
    path.write_text(random_robots.urdf(random_robots.design(20, arm_joints)))
    robot = Robot.load(path)
    assert ("trunk" in robot.assumed) == bool(arm_joints)

    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic = False
    spec.worldbody.first_body().add_freejoint()
    theirs = spec.compile()
    ours = build_spec(robot).compile()
    ours.dof_armature = 0
    q = np.random.default_rng(0).uniform(-3, 3, 12)

    def mass_matrix(model, names):
        data = posed(model, names, q)
        matrix = np.zeros((model.nv, model.nv))
        for unit, row in zip(np.eye(model.nv), matrix):
            mujoco.mj_mulM(model, data, row, unit)
        dofs = [*range(6), *(model.joint(name).dofadr[0] for name in names)]
        return matrix[np.ix_(dofs, dofs)]

    our_names = [ours.joint(index).name for index in range(1, 13)]
    expected = mass_matrix(theirs, robot.joint_names)
    np.testing.assert_allclose(mass_matrix(ours, our_names), expected, 1e-4, 1e-4)
