"""Fit any model of a robot for the simulator, and put it in its world."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from legbridge.errors import InputError
from legbridge.importers.descriptions import mjcf
from legbridge.robot import LEGS, Robot
from legbridge.sim import terrain as ground
from legbridge.sim.body import add_load
from legbridge.sim.joints import JointParameters
from legbridge.sim.motor_law import add_servo
from legbridge.sim.parameters import SimParameters
from legbridge.sim.robot_model import JOINTS, build_spec, find_robot
from legbridge.sim.terrain import Terrain

PREFIX = "legbridge_"
"""Of the sites and sensors that are added to a model: ``accel``, ``FR`` and so on."""
_SENSOR = mujoco.mjtSensor


class Parts(NamedTuple):
    """The robot's elements in a spec."""

    base: mujoco.MjsBody
    joints: list[mujoco.MjsJoint]
    calves: list[mujoco.MjsBody]
    feet: np.ndarray
    """In the frames of the calves, m."""


def load_spec(robot: Robot, path: str, joints: JointParameters) -> mujoco.MjSpec:
    """Our own model, or the MJCF at `path`, with our names for the robot's joints.

    A file keeps its own joint values, except where `joints` differs from the robot's.
    """
    if not path:
        return build_spec(joints.applied_to(robot), details=True)
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path}: no such file; give the path of an MJCF model")
    spec = mjcf.load_spec(path)
    for element in (*spec.keys, *spec.sensors, *spec.actuators):
        spec.delete(element)
    parts = find_parts(spec, robot, path)
    changes = joints.changes_to(robot)
    for index, joint in enumerate(parts.joints):
        joint.name = f"{PREFIX}{index}"  # the file may use our names for other joints
    for index, joint in enumerate(parts.joints):
        joint.name = JOINTS[index]
        if "armature" in changes:
            joint.armature = changes["armature"][index]
        if "viscous_friction" in changes:
            joint.damping[0] = changes["viscous_friction"][index]
        if "dry_friction" in changes:
            joint.frictionloss = changes["dry_friction"][index]
    return spec


def find_parts(spec: mujoco.MjSpec, robot: Robot, source: str = "") -> Parts:
    """`source` is the spec's file, if it is not our own model."""
    if not source:
        joints = [spec.joint(name) for name in JOINTS]
        calves = [joint.parent for joint in joints[2::3]]
        return Parts(spec.body("base"), joints, calves, robot.foot_positions)
    model = spec.compile()
    placement = find_robot(model, robot, source)
    root = model.body(model.body_rootid[placement.base])
    is_free = (
        root.jntnum[0] and model.jnt_type[root.jntadr[0]] == mujoco.mjtJoint.mjJNT_FREE
    )
    if not is_free:
        raise InputError(
            f"{source}: its base is fixed; give the body {root.name!r} a free joint"
        )
    if root.id != placement.base:
        raise InputError(
            f"{source}: the body with the free joint, {root.name!r}, must have x "
            "forwards and z up"
        )
    bodies = {body.id: body for body in spec.bodies}
    by_id = {joint.id: joint for joint in spec.joints}
    return Parts(
        bodies[placement.base],
        [by_id[joint] for joint in placement.joints],
        [bodies[calf] for calf in placement.calves],
        placement.feet,
    )


def terrain_of(robot: Robot, parameters: SimParameters) -> Terrain:
    world = parameters.world
    size = max(robot.scale.length, 1.0)
    rng = np.random.default_rng(parameters.seed)
    boxes = (
        *ground.slabs(world.step_height, start=0.7 * size),
        *ground.stairs(world.stair_height),
        *ground.waves(world.wave_height, start=0.7 * size),
        *ground.stones(world.roughness, rng, start=0.7 * size, reach=4.0 * size),
    )
    return Terrain(world.slope, boxes)


def build_scene(
    robot: Robot, parameters: SimParameters, timestep: float
) -> mujoco.MjModel:
    """Its actuators are the twelve servos in motor order.

    Its sensors are the accelerometer, and then each foot's normal force.
    """
    world = parameters.world
    spec = load_spec(robot, parameters.model, parameters.joints)
    spec.option.timestep = timestep
    parts = find_parts(spec, robot, parameters.model)
    for element in (*spec.sensors, *spec.actuators):
        spec.delete(element)
    for name in JOINTS:
        add_servo(spec, PREFIX + name, name)
    parts.base.add_site(name=f"{PREFIX}accel", pos=robot.imu_position)
    _add_sensor(spec, "accel", _SENSOR.mjSENS_ACCELEROMETER)
    for leg, calf, foot in zip(LEGS, parts.calves, parts.feet):
        reach = [1.5 * robot.foot_radius] * 3
        calf.add_site(name=PREFIX + leg, pos=foot, size=reach, group=4)
        _add_sensor(spec, leg, _SENSOR.mjSENS_TOUCH)
    add_load(spec, parts.base, robot, world)
    terrain_of(robot, parameters).add_to(spec, level_floor(spec))
    model = spec.compile()
    model.dof_damping *= world.joint_friction
    model.dof_frictionloss *= world.joint_friction
    if world.friction:
        model.geom_friction[:, 0] = world.friction
        model.pair_friction[:, :2] = world.friction
    return model


def level_floor(spec: mujoco.MjSpec) -> mujoco.MjsGeom:
    """The model's plane, or a new one, level and through the origin."""
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    floor = next((geom for geom in spec.worldbody.geoms if geom.type == plane), None)
    if floor is None:
        floor = spec.worldbody.add_geom(name="floor", type=plane, size=[0, 0, 0.05])
    floor.pos = [0, 0, 0]
    floor.quat = [1, 0, 0, 0]
    return floor


def _add_sensor(spec: mujoco.MjSpec, site: str, kind: mujoco.mjtSensor) -> None:
    name = PREFIX + site
    spec.add_sensor(
        name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=name
    )
