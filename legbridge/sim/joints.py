"""The joint values that `legbridge identify` fits, and every simulation accepts."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from legbridge.errors import InputError
from legbridge.parameters import FROM_ROBOT_FILE, parameter
from legbridge.robot import Robot

PER_JOINT = ("armature", "viscous_friction", "dry_friction")


def _per_joint(meaning: str, unit: str, high: float) -> tuple[float, ...]:
    meaning += " Three values (hip, thigh, calf) or twelve; -1 for the robot's own."
    default = (FROM_ROBOT_FILE,) * 3
    return parameter(default, meaning, unit, FROM_ROBOT_FILE, high, lengths=(3, 12))


@dataclass(frozen=True)
class JointParameters:
    """The joints as they were measured, for example by `legbridge identify`."""

    armature: tuple[float, ...] = _per_joint(
        "Rotor inertia seen at the joint. Too little makes legs too quick.",
        "kg m^2",
        2.0,
    )
    viscous_friction: tuple[float, ...] = _per_joint(
        "Drag per unit of speed.", "N m s", 20.0
    )
    dry_friction: tuple[float, ...] = _per_joint(
        "Torque lost at any speed.", "N m", 20.0
    )
    delay: float = parameter(
        0.0,
        "Time from a command's arrival to its effect on the motors. With too little, "
        "a policy looks safer than it is.",
        "s",
        0.0,
        0.2,
    )

    def __post_init__(self) -> None:
        for name in PER_JOINT:
            if any(FROM_ROBOT_FILE < value < 0 for value in getattr(self, name)):
                raise InputError(
                    f"{name} cannot be negative; give -1 for the robot's own"
                )

    def applied_to(self, robot: Robot) -> Robot:
        changes = {}
        for name in PER_JOINT:
            given = twelve(getattr(self, name))
            changes[name] = np.where(
                given == FROM_ROBOT_FILE, getattr(robot, name), given
            )
        return dataclasses.replace(robot, **changes)  # type: ignore[arg-type]

    def changes_to(self, robot: Robot) -> dict[str, np.ndarray]:
        """The values that differ from the robot's own, twelve of each."""
        applied = self.applied_to(robot)
        return {
            name: getattr(applied, name)
            for name in PER_JOINT
            if not np.array_equal(getattr(applied, name), getattr(robot, name))
        }


def twelve(values: tuple[float, ...]) -> np.ndarray:
    """Three values (hip, thigh, calf), or twelve, as twelve in motor order."""
    return np.resize(np.array(values, float), 12)
