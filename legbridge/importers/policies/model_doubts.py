"""Ask whether our model of the robot is at fault, and not the policy's contract."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping

from legbridge.importers.policies.draft import UNLIMITED
from legbridge.importers.policies.trial import QuickTrials
from legbridge.policy.bundle import Policy
from legbridge.policy.contract import Contract
from legbridge.policy.provenance import TRAINING_MOTORS
from legbridge.robot import Robot
from legbridge.robot.parts import Link

_MOTOR_FIELDS = {"torque_limit": "N m", "armature": "kg m^2"}
_TRUNK_SHARES = (0.75, 0.5, 1.5)  # as with or without a battery, an arm or a payload
_FAR = 1.5  # a ratio that is worth a mention


def better_model(policy: Policy) -> str:
    """A change to the robot with which the policy walks, in words, or nothing."""
    for change, robot in _variants(policy.robot):
        trial = QuickTrials(policy, robot).walk(policy)
        if trial.walks:
            return f"with {change} it {trial}"
    return ""


def _variants(robot: Robot) -> Iterator[tuple[str, Robot]]:
    trunk = robot.trunk
    for share in _TRUNK_SHARES:
        inertia = tuple(share * part for part in trunk.inertia)
        other = replace(robot, trunk=Link(share * trunk.mass, trunk.centre, inertia))
        yield f"a mass of {other.mass:.0f} kg in place of {robot.mass:.0f} kg", other
    ideal = {
        name: 10 * getattr(robot, name)
        for name in ("torque_limit", "speed_limit", "full_torque_speed")
    }
    yield "no limits on the motors' torque and speed", replace(robot, **ideal)
    for share, words in ((0.1, "a tenth of"), (3, "three times")):
        yield f"{words} the armature", replace(robot, armature=share * robot.armature)


def known_differences(contract: Contract) -> list[str]:
    """Between the motors in the trainer's files and the model's."""
    robot = contract.robot
    trained = contract.provenance.get(TRAINING_MOTORS)
    found = []
    for name, unit in _MOTOR_FIELDS.items():
        values = trained.get(name) if isinstance(trained, Mapping) else None
        for joint, theirs, ours in zip(
            robot.joint_names, values or (), getattr(robot, name)
        ):
            if isinstance(theirs, float) and not ours / _FAR <= theirs <= ours * _FAR:
                stated = f"{theirs:g} {unit}" if theirs < UNLIMITED else "infinite"
                found.append(
                    f"the {name.replace('_', ' ')} of {joint} was {stated} in "
                    f"training, and is {ours:g} {unit} here"
                )
                break
    return found
