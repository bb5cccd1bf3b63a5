"""What our recordings hold beyond the robot's messages: metadata, steps and commands.

A recording embeds each schema, so other tools decode it without our help.
"""

from __future__ import annotations

import json
import struct
from dataclasses import dataclass
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from legbridge.drivers.wire import cdr, definitions
from legbridge.errors import InputError
from legbridge.robot import Robot
from legbridge.state import MotorCommand, PolicyStep

RECORD_NAME = "legbridge"
"""The name of our metadata records in an MCAP file."""
FORMAT_VERSION = 3
"""Version 1 names no robot, and a motor command of version 2 has no dq or tau."""

POLICY_STEP = "legbridge/PolicyStep"
MOTOR_COMMAND = "legbridge/MotorCommand"
_SCHEMAS = {
    POLICY_STEP: (
        "float64 state_time\n"
        "float32[3] command\n"
        "float32[12] action\n"
        "float32[] observation\n"
        "string policy\n"
    ),
    MOTOR_COMMAND: "".join(
        f"float64[12] {name}\n" for name in ["q", "kp", "kd", "dq", "tau"]
    ),
}
_STEP_START = struct.Struct("<4sd15fI")
_COUNT = struct.Struct("<I")


def run_metadata(
    robot: Robot,
    policies: Mapping[str, Any],
    estimator: Any,
    parameters: Mapping[str, Any],
) -> dict[str, Any]:
    """`policies` are by the names that their steps carry, with the first slot first."""
    first = next(iter(policies.values()), None)
    return {
        "robot": robot.to_dict(),
        "policies": {name: _policy_entry(one) for name, one in policies.items()},
        "policy_sha256": first.sha256 if first else "",
        "estimator_sha256": getattr(estimator, "sha256", ""),
        "parameters": dict(parameters),
    }


def _policy_entry(policy: Any) -> dict[str, Any]:
    contract = policy.contract.to_dict() if policy.contract else {}
    for bulky in ("provenance", "robot"):
        contract.pop(bulky, None)
    names = list(policy.robot.joint_names)
    return {"sha256": policy.sha256, "contract": contract, "joint_names": names}


@dataclass(frozen=True)
class Metadata:
    """One metadata record. It holds from `time_ns` until the next one."""

    robot: Robot | None
    """None in format version 1."""
    parameters: Mapping[str, Any]
    policies: Mapping[str, Any]
    """By name: ``sha256``, and ``contract`` without its robot and provenance.

    A controller's contract is empty. From format version 3 on, ``joint_names`` are
    those of the policy's own robot, which the contract uses.
    """
    time_ns: int
    reason: str
    """Why a black box was saved. It is empty in other recordings."""

    @classmethod
    def parse(cls, record: Mapping[str, str]) -> Metadata:
        version = record.get("format_version", "none")
        if version not in map(str, range(1, FORMAT_VERSION + 1)):
            raise InputError(
                f"has format_version {version}, and this legbridge reads up to "
                f"{FORMAT_VERSION}; update legbridge"
            )
        robot = _mapping(record, "robot")
        stamp = record.get("time_ns", "")
        return cls(
            robot=Robot.from_dict(robot, "its robot") if robot else None,
            parameters=_mapping(record, "parameters"),
            policies=_mapping(record, "policies"),
            time_ns=int(stamp) if stamp.isdecimal() else 0,
            reason=record.get("reason", ""),
        )


def _mapping(record: Mapping[str, str], key: str) -> dict[str, Any]:
    try:
        return dict(json.loads(record.get(key, "{}")))
    except (TypeError, ValueError):
        raise InputError(f"has damaged metadata ({key}); copy it again") from None


def recorded_robot(records: Sequence[Metadata], given: Robot | None) -> Robot:
    """The robot that a recording names, or else the one that is `given`.

    A bridge's recording is refused for a robot with other legs.
    """
    if not records:
        return Robot.load(given)
    recorded = records[0].robot or Robot.load("go2")
    if given is None:
        return recorded
    difference = given.leg_difference(recorded.kinematics)
    if difference:
        raise InputError(
            f"was recorded on the robot {recorded.name}, not {given.name}: "
            f"{difference}; choose {recorded.name}, or a bundle that was made for it"
        )
    return records[0].robot or given


class RecordedStep(NamedTuple):
    """A policy step, as read from a recording."""

    policy: str
    command: np.ndarray
    action: np.ndarray
    observation: np.ndarray


def schema_text(kind: str) -> str:
    """The type with all that it nests, in MCAP's ``ros2msg`` form."""
    return _SCHEMAS.get(kind) or definitions.schema_text(kind)


def encode_policy_step(step: PolicyStep) -> bytes:
    observation = np.asarray(step.observation, "<f4")
    numbers = (step.time, *step.command, *step.action.astype("<f4").tolist())
    start = _STEP_START.pack(cdr.HEADER, *numbers, observation.size)
    name = step.policy.encode(errors="replace") + b"\0"
    return start + observation.tobytes() + _COUNT.pack(len(name)) + name


def decode_policy_step(data: bytes) -> RecordedStep:
    try:
        _, _, *numbers, size = _STEP_START.unpack_from(data)
        observation = np.frombuffer(data, "<f4", size, _STEP_START.size)
    except (struct.error, ValueError):
        raise cdr.MalformedMessage(f"malformed {POLICY_STEP}: cut short") from None
    name = data[_STEP_START.size + observation.nbytes + _COUNT.size :]
    return RecordedStep(
        policy=name.rstrip(b"\0").decode(errors="replace"),
        command=np.array(numbers[:3]),
        action=np.array(numbers[3:]),
        observation=observation,
    )


def encode_motor_command(command: MotorCommand) -> bytes:
    numbers = np.concatenate(
        (command.q, command.kp, command.kd, command.dq, command.tau)
    )
    return cdr.HEADER + numbers.astype("<f8", copy=False).tobytes()


def decode_motor_command(data: bytes) -> MotorCommand:
    fields = (len(data) - len(cdr.HEADER)) // (12 * 8)
    if fields not in (3, 5):
        raise cdr.MalformedMessage(f"malformed {MOTOR_COMMAND}: cut short")
    numbers = np.frombuffer(data, "<f8", 12 * fields, len(cdr.HEADER))
    return MotorCommand(*numbers.reshape(fields, 12))
