"""What the simulated robot needs from one kind of firmware."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Sequence

import numpy as np

from legbridge.sim.faults import FaultParameters
from legbridge.sim.plant import Plant
from legbridge.state import MotorCommand, RobotState
from legbridge.topics import Message, Topic


class Drive(NamedTuple):
    """Each motor gives `torque` - `kp` q - `kd` dq, by its own encoder."""

    kp: np.ndarray
    kd: np.ndarray
    torque: np.ndarray

    @classmethod
    def of(cls, command: MotorCommand) -> Drive:
        return cls(command.kp, command.kd, command.drive())


class Firmware(ABC):
    state_topics: tuple[Topic, ...]
    command_topics: tuple[Topic, ...]
    report_topics: tuple[Topic, ...] = ()
    request_topics: tuple[Topic, ...] = ()
    response_topics: tuple[Topic, ...] = ()
    buttons: frozenset[str] = frozenset()
    """Those that the operator holds, on the remote or the gamepad."""

    @abstractmethod
    def decode_command(self, topic: str, data: bytes, faults: FaultParameters) -> Drive:
        """Raises `MalformedMessage` for one that the robot would drop."""

    @abstractmethod
    def encode_command(self, command: MotorCommand) -> Sequence[Message]:
        """As another program on the robot would send it."""

    @abstractmethod
    def encode_state(
        self, state: RobotState, plant: Plant, faults: FaultParameters
    ) -> Sequence[Message]:
        """`state` has the time of the robot's own clock."""

    def hold(self, command: MotorCommand) -> None:  # noqa: B027
        """An earlier controller has left `command` on the motors."""

    def damaged(self, data: bytes) -> bytes:
        """A state message that its reader can tell is spoilt."""
        return data[:-9]

    def builtin_command(self, now: float) -> MotorCommand | None:
        return None

    def reports(
        self, now: float, plant: Plant, faults: FaultParameters
    ) -> Sequence[Message]:
        return ()

    def answer(
        self, topic: str, data: bytes, now: float, plant: Plant
    ) -> Sequence[Message]:
        """The responses to a request."""
        return ()

    def boot(self) -> None:  # noqa: B027
        """The robot has been switched on again."""
