"""A robot on a stand, stepped by plain MuJoCo: independent truth for identification."""

import mujoco
import numpy as np

from legbridge.robot import Robot
from legbridge.sim.robot_model import JOINTS

GO2 = Robot.load("go2")
KP = 20.0
KD = 1.5
LEFT_FIRST = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
_TIMESTEP = 0.0002  # so short that the integrator's own lags do not show


def chirp(seconds, top_frequency=4.0, robot=GO2):
    """Times and joint targets at 200 Hz. The targets change at 50 Hz."""
    time = np.arange(round(seconds * 200)) / 200
    held = time[np.arange(len(time)) // 4 * 4, None]
    cycles = 0.3 * held + (top_frequency - 0.3) * held**2 / (2 * seconds)
    return time, robot.standing_pose + 0.3 * np.sin(2 * np.pi * cycles + np.arange(12))


def follow(spec, joints, delay, time, targets, start, gravity=-9.81, gains=(KP, KD)):
    """The angles at `time`. `joints` has armature and both frictions, shape (3, 12)."""
    spec = spec.copy()
    spec.delete(spec.body("base").first_joint())
    for key in list(spec.keys):
        spec.delete(key)
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    spec.option.timestep = _TIMESTEP
    for name in JOINTS:
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=gains[0], kv=gains[1])
        servo.ctrllimited = False
    model = spec.compile()
    dofs = [model.joint(name).dofadr[0] for name in JOINTS]
    model.dof_armature[dofs] = joints[0]
    model.dof_damping[dofs] = joints[1]
    model.dof_frictionloss[dofs] = joints[2]
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    model.opt.gravity[2] = gravity
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    data.qpos[dofs] = start
    steps = np.arange(time[0], time[-1] + _TIMESTEP, _TIMESTEP)
    angles = []
    for row in np.maximum(np.searchsorted(time, steps - delay + 1e-6) - 1, 0):
        angles.append(data.qpos[dofs])
        data.ctrl[:] = targets[row]
        mujoco.mj_step(model, data)
    columns = np.array(angles).T
    return np.stack([np.interp(time, steps, column) for column in columns], 1)


def save(path, time, angles, targets, order=LEFT_FIRST):
    """With encoder noise, under the keys of the public chirp recording."""
    noisy = angles + np.random.default_rng(0).normal(0, 1e-4, angles.shape)
    np.savez(path, time=time, dof_pos=noisy[:, order], des_dof_pos=targets[:, order])
    return path
