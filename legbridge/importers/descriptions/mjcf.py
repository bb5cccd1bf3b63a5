"""Read the bodies of an MJCF model through MuJoCo, with or without its meshes."""

from __future__ import annotations

from pathlib import Path

import mujoco
import numpy as np

from legbridge.errors import InputError
from legbridge.importers.descriptions.bodies import (
    Body,
    Collider,
    Description,
    Frame,
    Joint,
)
from legbridge.robot.parts import NO_MASS, Link

_GEOM = mujoco.mjtGeom
_ROUND_KINDS = {
    int(_GEOM.mjGEOM_SPHERE): "sphere",
    int(_GEOM.mjGEOM_CAPSULE): "capsule",
    int(_GEOM.mjGEOM_CYLINDER): "cylinder",
}


def load_spec(path: str | Path) -> mujoco.MjSpec:
    """The model at `path`, ready to compile. If its meshes are missing, they go."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{path}: no such file; give the path of an MJCF model")
    try:
        spec = _parse(file)
        try:
            spec.compile()
        except ValueError:
            spec = _parse(file)
            _remove_assets(spec)
            spec.compile()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValueError as error:
        problem = " ".join(str(error).split())
        raise InputError(
            f"{path}: not a usable MJCF model ({problem:.200}); "
            "correct it until MuJoCo opens it"
        ) from None
    return spec


def read_model(model: mujoco.MjModel, name: str = "") -> Description:
    """The model's bodies, with its sites as further bodies that have no mass."""
    data = mujoco.MjData(model)
    hinges = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE).tolist()
    data.qpos[model.jnt_qposadr[hinges]] = 0  # a joint with a `ref` starts elsewhere
    mujoco.mj_kinematics(model, data)

    bodies = [Body("world", Frame(), index=0)]
    for index in range(1, model.nbody):
        bodies.append(_add_body(bodies[model.body_parentid[index]], model, data, index))
    for geom in range(model.ngeom):
        if _collides(model, geom) or _may_be_a_foot(model, geom):
            collider = _read_collider(model, data, geom)
            bodies[model.geom_bodyid[geom]].colliders.append(collider)
    is_accelerometer = model.sensor_type == mujoco.mjtSensor.mjSENS_ACCELEROMETER
    for site in range(model.nsite):
        frame = Frame(data.site_xmat[site].reshape(3, 3), data.site_xpos[site])
        is_imu = site in model.sensor_objid[is_accelerometer]
        marker = Body(model.site(site).name, frame, is_imu=is_imu)
        bodies[model.site_bodyid[site]].children.append(marker)

    poses = [
        {_joint_name(model, joint): qpos[model.jnt_qposadr[joint]] for joint in hinges}
        for qpos in model.key_qpos
    ]
    return Description(name, bodies[0], poses)


def _parse(file: Path) -> mujoco.MjSpec:
    if file.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(file))
    # MuJoCo chooses its parser by the suffix.
    spec = mujoco.MjSpec.from_string(file.read_text(encoding="utf-8-sig"))
    spec.modelfiledir = f"{file.parent}/"
    return spec


def _remove_assets(spec: mujoco.MjSpec) -> None:
    """Remove all that is read from other files, and all that refers to it."""
    removed = set()
    for geom in list(spec.geoms):
        if not geom.meshname and not geom.hfieldname:
            continue
        body = geom.parent
        has_mass = geom.density > 0 if np.isnan(geom.mass) else geom.mass > 0
        if has_mass and not body.explicitinertial and body.name != "world":
            raise InputError(
                f"the body {body.name} takes its mass from the mesh {geom.meshname}, "
                "and the model does not load with its meshes; put them where the file "
                "says, or give the body an <inertial>"
            )
        removed.add(geom.name)
        spec.delete(geom)
    for pair in list(spec.pairs):
        if {pair.geomname1, pair.geomname2} & removed:
            spec.delete(pair)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for asset in (*spec.meshes, *spec.hfields, *spec.skins, *spec.textures):
        spec.delete(asset)


def _add_body(
    parent: Body, model: mujoco.MjModel, data: mujoco.MjData, index: int
) -> Body:
    """A body with several joints becomes a chain, whose last body has the mass."""
    name = model.body(index).name
    frame = Frame(data.xmat[index].reshape(3, 3), data.xpos[index])
    ids = np.flatnonzero(model.jnt_bodyid == index)
    joints: list[Joint | None] = [_read_joint(model, data, int(i)) for i in ids]
    for joint in joints or [None]:
        body = Body(name, frame, joint, index=index)
        parent.children.append(body)
        parent = body
    inertia = (*model.body_inertia[index], 0.0, 0.0, 0.0)
    link = Link(model.body_mass[index], NO_MASS.centre, inertia)
    body.link = link.transformed(data.ximat[index].reshape(3, 3), data.xipos[index])
    return body


def _joint_name(model: mujoco.MjModel, index: int) -> str:
    return model.joint(index).name or f"joint_{index}"


def _read_joint(model: mujoco.MjModel, data: mujoco.MjData, index: int) -> Joint:
    dof = model.jnt_dofadr[index]
    q_min, q_max = model.jnt_range[index] if model.jnt_limited[index] else (None, None)
    return Joint(
        name=_joint_name(model, index),
        is_revolute=model.jnt_type[index] == mujoco.mjtJoint.mjJNT_HINGE,
        position=data.xanchor[index],
        axis=data.xaxis[index],
        q_min=q_min,
        q_max=q_max,
        torque_limit=_torque_limit(model, index),
        armature=model.dof_armature[dof] or None,
        viscous_friction=model.dof_damping[dof] or None,
        dry_friction=model.dof_frictionloss[dof] or None,
        index=index,
    )


def _torque_limit(model: mujoco.MjModel, joint: int) -> float | None:
    """The tightest of the limits that the joint and its actuators set."""
    limits = []
    if model.jnt_actfrclimited[joint]:
        limits.append(np.abs(model.jnt_actfrcrange[joint]).min())
    on_a_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    for index in np.flatnonzero(on_a_joint & (model.actuator_trnid[:, 0] == joint)):
        gear = abs(model.actuator_gear[index, 0])
        if model.actuator_forcelimited[index]:
            limits.append(gear * np.abs(model.actuator_forcerange[index]).min())
        is_motor = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE
        if is_motor and model.actuator_ctrllimited[index]:
            gain = abs(model.actuator_gainprm[index, 0])
            limits.append(gear * gain * np.abs(model.actuator_ctrlrange[index]).min())
    return min(limits, default=None)


def _collides(model: mujoco.MjModel, geom: int) -> bool:
    in_a_pair = geom in model.pair_geom1 or geom in model.pair_geom2
    return bool(model.geom_contype[geom] or model.geom_conaffinity[geom] or in_a_pair)


def _may_be_a_foot(model: mujoco.MjModel, geom: int) -> bool:
    """Models for MJX switch all contacts off, and pair the feet in a scene's file."""
    siblings = np.flatnonzero(model.geom_bodyid == model.geom_bodyid[geom]).tolist()
    is_sphere = model.geom_type[geom] == _GEOM.mjGEOM_SPHERE
    return is_sphere and not any(_collides(model, sibling) for sibling in siblings)


def _read_collider(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Collider:
    centre, half_size = model.geom_aabb[geom].reshape(2, 3)
    frame = Frame(data.geom_xmat[geom].reshape(3, 3), data.geom_xpos[geom])
    kind = _ROUND_KINDS.get(int(model.geom_type[geom]), "box")
    return Collider(kind, half_size, frame.then(Frame(position=centre)))
