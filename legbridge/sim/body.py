"""The load and the strength that `legbridge identify` fits, for every simulation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from legbridge.parameters import parameter
from legbridge.robot import Robot
from legbridge.robot.parts import Link

if TYPE_CHECKING:  # the parameters are also read where MuJoCo is not installed
    import mujoco

# Assumed: a box on a Go2's back, m.
_PAYLOAD_CENTRE = np.array([0.0, 0.0, 0.09])
_PAYLOAD_SIZE = np.array([0.25, 0.15, 0.07])


@dataclass(frozen=True)
class BodyParameters:
    payload: float = parameter(
        0.0,
        "Mass carried on the back. A heavy load makes the robot sag, and can keep it "
        "from rising.",
        "kg",
        0.0,
        200.0,
    )
    centre_shift: tuple[float, ...] = parameter(
        (0.0, 0.0, 0.0),
        "Moves the trunk's centre of mass forwards, leftwards and upwards, as a load "
        "that is off centre does. The trunk then leans that way.",
        "m",
        -0.5,
        0.5,
        lengths=(3,),
    )
    motor_strength: float = parameter(
        1.0,
        "Scales the torque that the motors really give. With a low value the robot "
        "sags and falls behind its command.",
        "",
        0.1,
        2.0,
    )


def payload_box(robot: Robot, mass: float) -> Link:
    """In the base frame."""
    length = robot.scale.length
    return Link.box(mass, length * _PAYLOAD_CENTRE, length * _PAYLOAD_SIZE)


def add_load(
    spec: mujoco.MjSpec, base: mujoco.MjsBody, robot: Robot, body: BodyParameters
) -> None:
    if any(body.centre_shift):
        # Only the compiler knows the inertia of a body that has it from its shapes.
        compiled = spec.compile().body(base.id)
        base.explicitinertial = True
        base.fullinertia = [np.nan, 0, 0, 0, 0, 0]  # MuJoCo's mark for unset
        base.mass = compiled.mass[0]
        base.inertia = compiled.inertia
        base.iquat = compiled.iquat
        base.ipos = compiled.ipos + body.centre_shift
    if body.payload:
        box = payload_box(robot, body.payload)
        base.add_body(
            explicitinertial=True,
            mass=box.mass,
            ipos=box.centre,
            inertia=box.inertia[:3],
        )
