"""The model that the trainer steps, with each robot's own masses and friction."""

from __future__ import annotations

import copy
from typing import Sequence

import mujoco
import numpy as np
import torch

from legbridge.robot import LEGS, Robot
from legbridge.sim.body import add_load
from legbridge.sim.motor_law import add_servo
from legbridge.sim.robot_model import GROUND, JOINTS, ROBOT, build_spec
from legbridge.train.parameters import TrainParameters
from legbridge.train.physics.engine import Physics
from legbridge.train.task.sampler import Sampler
from legbridge.train.task_parameters import RandomParameters

_INERTIAL = ("body_mass", "body_ipos", "dof_armature")
_DERIVED = ("body_subtreemass", "body_invweight0", "dof_invweight0")
# A contact sensor's fields, its reduction (none), and its slots.
_COUNT_CONTACTS = [1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1]


def build_scene(
    settings: TrainParameters, robot: Robot, box_sizes: Sequence[Sequence[float]]
) -> mujoco.MjModel:
    """Its sensors are the accelerometer, each foot's normal force, and then the number
    of contacts of each thigh and calf that the task has.

    The motors' gains are left for each copy to set.
    """
    robot = settings.joints.applied_to(robot)
    timestep = settings.control.period / settings.episode.substeps
    spec = build_spec(robot, timestep, details=settings.task != "trot")
    add_load(spec, spec.body("base"), robot, settings.world)
    _choose_solver(spec.option, settings.task)
    _choose_collisions(spec, settings.task)
    for actuator, joint in zip(list(spec.actuators), JOINTS):
        spec.delete(actuator)
        add_servo(spec, joint, joint)
    for leg in LEGS:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_TOUCH,
            objtype=mujoco.mjtObj.mjOBJ_SITE,
            objname=f"{leg}_foot",
        )
    for geom in spec.geoms:
        if geom.name.endswith("_shape"):
            spec.add_sensor(
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                objtype=mujoco.mjtObj.mjOBJ_GEOM,
                objname=geom.name,
                intprm=_COUNT_CONTACTS,
            )
    for index, size in enumerate(box_sizes):
        box = spec.worldbody.add_body(mocap=True, pos=[10 + 3 * index, 0, 0])
        box.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, size=size, contype=GROUND, conaffinity=ROBOT
        )
    return spec.compile()


def _choose_solver(option: mujoco.MjOption, task: str) -> None:
    option.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
    # Soft friction is cheaper, but would let a head that is jammed creep up a riser.
    option.impratio = 30 if task == "stairs" else 1
    # With fewer, that stiff friction makes robots with slippery feet diverge.
    option.iterations = 12
    option.ls_iterations = 20
    option.tolerance = 1e-3
    # A diverged copy must stay visibly so, for the task to reset and count it.
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # there is only ever one


def _choose_collisions(spec: mujoco.MjSpec, task: str) -> None:
    """Collisions cost time, so each task has only those that it meets."""
    shapes = [geom for geom in spec.geoms if geom.contype & ROBOT]
    for geom in shapes:
        if task == "trot" and not geom.parent.name.endswith("_calf"):
            spec.delete(geom)  # an episode ends before it reaches the ground
        elif task == "stairs" and geom.parent.name.endswith("_hip"):
            spec.delete(geom)
        elif task == "get-up":
            geom.conaffinity |= ROBOT  # folded legs meet the trunk and each other


def randomise_bodies(
    physics: Physics, model: mujoco.MjModel, draw: Sampler, spread: RandomParameters
) -> torch.Tensor:
    """Returns each robot's foot friction and payload, shape (robots, 2)."""
    base = model.body("base").id
    feet = [model.geom(leg).id for leg in LEGS]
    friction = draw.uniform(spread.friction, 1)
    shell = np.flatnonzero(model.geom_contype & ROBOT).tolist()
    physics.model("geom_friction")[:, shell, 0] = draw.uniform(spread.shell_friction, 1)
    physics.model("geom_friction")[:, feet, 0] = friction
    payload = draw.uniform(spread.payload, 1)
    mass = physics.model("body_mass")
    mass *= draw.uniform(spread.mass_scale, model.nbody)
    mass[:, base] += payload[:, 0]
    physics.model("body_ipos")[:, base] += draw.within(spread.centre_shift, 3)
    scales = {
        "dof_armature": spread.armature_scale,
        "dof_damping": spread.viscous_friction_scale,
        "dof_frictionloss": spread.dry_friction_scale,
    }
    for field, span in scales.items():
        alike_on_each_leg = draw.uniform(span, 3).repeat(1, 4)
        physics.model(field)[:, 6:] *= alike_on_each_leg * draw.uniform((0.9, 1.1), 12)
    _derive_constants(physics, model, draw.count)
    return torch.cat([friction, payload], -1)


def _derive_constants(physics: Physics, model: mujoco.MjModel, count: int) -> None:
    """The solver scales contacts and friction by these. They follow the masses."""
    model = copy.copy(model)
    data = mujoco.MjData(model)
    inertial = {name: physics.model(name).cpu().numpy() for name in _INERTIAL}
    derived: dict[str, list[np.ndarray]] = {name: [] for name in _DERIVED}
    for robot in range(count):
        for name, values in inertial.items():
            getattr(model, name)[:] = values[robot]
        mujoco.mj_setConst(model, data)
        for name, rows in derived.items():
            rows.append(getattr(model, name).copy())
    for name, rows in derived.items():
        physics.model(name).copy_(torch.from_numpy(np.array(rows)))
