"""What a motor does with its command. Every simulation takes the law from here.

A motor gives ``kp (target - angle) - kd speed``, within `torque_range`. The formulas
work on NumPy arrays and on torch tensors.
"""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from legbridge.arrays import Array, namespace

# The shares of a motor's rated peak that reach the joint. They are those of Go2HV, the
# model of a Go2's motor in unitree_rl_lab, and are assumed for other motors.
_DRIVING = 20.2 / 23.7
_BRAKING = 23.4 / 23.7


def torque_range(
    dq: Array, limit: Array, full_torque_speed: Array, speed_limit: Array
) -> tuple[Array, Array]:
    """The lowest and the highest torque at the speed `dq`, N m.

    `limit` is the rated peak. Only driving torque fades with speed.
    """
    xp = namespace(dq)
    fade = (speed_limit - abs(dq)) / (speed_limit - full_torque_speed)
    driving = _DRIVING * limit * fade.clip(0, 1)
    braking = _BRAKING * limit
    return -xp.where(dq < 0, driving, braking), xp.where(dq < 0, braking, driving)


def gear_play(backlash: Array, torque: Array, kp: Array) -> Array:
    """How far each motor, and so its encoder, leads its link, rad.

    A light rotor runs free until the play is taken up, and only then gives `torque`.
    """
    xp = namespace(torque)
    free = torque / (kp + 1e-9)
    return xp.minimum(xp.maximum(free, -backlash / 2), backlash / 2)


def add_servo(spec: mujoco.MjSpec, name: str, joint: str) -> None:
    """A motor whose PD law runs in MuJoCo, at each step of the physics.

    Its torque is ``ctrl + biasprm[1] q + biasprm[2] dq``, within its ``forcerange``.
    The integrator becomes an implicit one, so that kd stays stable at long steps.
    """
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    joint_type = mujoco.mjtTrn.mjTRN_JOINT
    motor = add_motor(
        spec, name=name, target=joint, trntype=joint_type, gear=np.eye(6)[0]
    )
    motor.forcelimited = True
    motor.forcerange = [-1, 1]


def add_motor(spec: mujoco.MjSpec, **transmission: Any) -> mujoco.MjsActuator:
    """An actuator that gives its control."""
    motor = spec.add_actuator(**transmission)
    # Each field is set, since a model's defaults apply to new elements too.
    motor.dyntype = mujoco.mjtDyn.mjDYN_NONE
    motor.gaintype = mujoco.mjtGain.mjGAIN_FIXED
    motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    motor.gainprm[0] = 1
    motor.biasprm[:3] = 0
    motor.ctrllimited = False
    motor.forcelimited = False
    return motor


class Servos:
    """Commands the motors of `add_servo`, in one model or in a batch of them.

    The arguments are MuJoCo's ``ctrl``, ``actuator_biasprm`` and
    ``actuator_forcerange``.
    """

    def __init__(self, ctrl: Array, biasprm: Array, forcerange: Array) -> None:
        self._ctrl = ctrl
        self._bias = biasprm
        self._range = forcerange

    def set_gains(self, kp: Array, kd: Array) -> None:
        self._bias[..., 1] = -kp
        self._bias[..., 2] = -kd

    def drive(self, torque: Array) -> None:
        """The motors give `torque` - kp q - kd dq. A target counts kp times in it."""
        self._ctrl[:] = torque

    def limit(self, dq: Array, *curve: Array) -> None:
        """To what `torque_range` gives for these arguments."""
        self._range[..., 0], self._range[..., 1] = torque_range(dq, *curve)

    def torque(self, q: Array, dq: Array) -> Array:
        """What the motors would give in this state, N m."""
        xp = namespace(q)
        wanted = self._ctrl + self._bias[..., 1] * q + self._bias[..., 2] * dq
        return xp.minimum(xp.maximum(wanted, self._range[..., 0]), self._range[..., 1])


def batch_servos(batch: Batch) -> Servos:
    """The first twelve motors of each copy."""
    fields = map(batch.expand, ("actuator_biasprm", "actuator_forcerange"))
    return Servos(*(field[:, :12] for field in (batch.ctrl, *fields)))
