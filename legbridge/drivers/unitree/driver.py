"""The Go2 and the B2, over Unitree's low-level DDS interface."""

from __future__ import annotations

from contextlib import suppress
from typing import Sequence

import numpy as np

from legbridge.control.bridge_parameters import BridgeParameters
from legbridge.control.driver import Driver, Exchange
from legbridge.drivers.own_messages import OwnMessages
from legbridge.drivers.unitree import inspection, topics
from legbridge.drivers.unitree.api import decode_response, encode_request
from legbridge.drivers.unitree.lowcmd import CHECKSUM, decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.receiver import Receiver
from legbridge.drivers.unitree.takeover import Takeover
from legbridge.errors import InputError
from legbridge.events import Finding
from legbridge.robot import Robot
from legbridge.state import Health, MotorCommand, Reading
from legbridge.wire.cdr import MalformedMessage
from legbridge.wire.topics import Message

_NO_SPEED = 16000.0  # Unitree's marker for "no target"
_SERVICE_OF = {topic.name: service for service, topic in topics.RESPONSES.items()}


class UnitreeDriver(Driver):
    state_topics = (topics.LOWSTATE,)
    command_topics = (topics.LOWCMD,)
    report_topics = (topics.SPORT_STATE,)
    request_topics = tuple(topics.REQUESTS.values())
    response_topics = tuple(topics.RESPONSES.values())
    has_remote = True
    handover: Takeover

    def __init__(
        self, robot: Robot, parameters: BridgeParameters, session: int
    ) -> None:
        if robot.motor_mode is None:
            raise InputError(
                f"the robot {robot.name} has no motor_mode, so it cannot use the "
                "unitree driver; use joint_state, or add motor_mode to its file"
            )
        self.handover = Takeover(robot, parameters.takeover, first_id=session << 32)
        self._motor_mode = robot.motor_mode
        self._longest_silence = parameters.guards.hold_timeout
        self._receiver = Receiver(parameters.guards.check_crc)
        self._own = OwnMessages()
        self._command: MotorCommand | None = None
        self._messages: Sequence[Message] = ()

    def receive(self, topic: str, data: bytes, now: float) -> Reading | None:
        if topic == topics.LOWSTATE.name:
            return self._receiver.receive(data, now)
        handover = self.handover
        if topic == topics.SPORT_STATE.name:
            # It reports only while it runs, though some simulators always do.
            if now - handover.builtin_reported_at > self._longest_silence:
                handover.watch(now)
            handover.builtin_reported_at = now
        else:
            with suppress(MalformedMessage):  # which then counts as no answer
                handover.on_response(_SERVICE_OF[topic], decode_response(data))
        return None

    def health(self) -> Health:
        return self._receiver.health()

    def shows_stop(self, topic: str, data: bytes) -> bool:
        return self._receiver.shows_stop(data)

    def encode(self, command: MotorCommand, now: float) -> Sequence[Message]:
        if command is not self._command:
            data = encode_lowcmd(command, self._motor_mode)
            self._own.add(data[CHECKSUM.place])
            self._command = command
            self._messages = ((topics.LOWCMD.name, data),)
        return self._messages

    def is_other_writer(self, topic: str, data: bytes) -> bool:
        """Its CRC may be wrong, since the robot may not check that."""
        if bytes(data[CHECKSUM.place]) in self._own:
            return False
        try:
            command = decode_lowcmd(data)
        except MalformedMessage:
            return False
        is_driven = (command.kd != 0) & (command.dq != 0) & (command.dq != _NO_SPEED)
        return bool(np.any(command.kp) or np.any(command.tau) or is_driven.any())

    def inspect(self, states: Sequence[bytes], exchange: Exchange) -> list[Finding]:
        return [inspection.checksums(states), inspection.controller(exchange)]

    def take_requests(self) -> list[Message]:
        return [
            (topics.REQUESTS[service].name, encode_request(request))
            for service, request in self.handover.take_requests()
        ]
