"""The Go2 and the B2, over Unitree's low-level DDS interface."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Sequence

import numpy as np

from legbridge.control.chords import STOP_CHORD
from legbridge.control.driver import Driver, Exchange, OwnMessages
from legbridge.control.parameters import BridgeParameters
from legbridge.drivers.timing import LagMeter, Liveness, RobotClock
from legbridge.drivers.unitree import inspection, topics
from legbridge.drivers.unitree.lowcmd import CHECKSUM, decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.lowstate import LowState, Remote
from legbridge.drivers.unitree.services import decode_response, encode_request
from legbridge.drivers.unitree.takeover import Takeover
from legbridge.errors import InputError, MalformedMessage
from legbridge.events import Finding
from legbridge.robot import Robot
from legbridge.state import Health, MotorCommand, Reading, RemoteInput
from legbridge.topics import Message

_NO_SPEED = 16000.0  # Unitree's marker for "no target"
_SERVICE_OF = {topic.name: service for service, topic in topics.RESPONSES.items()}

_REORDERING = 100  # ticks; a longer step back is a restart of the robot's clock
_TICK = 0.001  # s
# In bit_flag. The meaning of the first is disputed, so only its appearance counts.
_REMOTE_TIMEOUT = 0x20
_LINK_FLAGS = 0xC0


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


class Receiver:
    def __init__(self, check_crc: bool) -> None:
        self._check_crc = check_crc
        self._clock = RobotClock()
        self._lag_meter = LagMeter()
        self._liveness = Liveness()
        self._message: LowState | None = None
        self._data = b""
        self._tick: int | None = None
        self._flags: int | None = None
        self._remote_was_linked = False

    def receive(self, data: bytes, now: float) -> Reading | None:
        """None for a repeat, and for a message that a later one has overtaken."""
        message = LowState(data)
        if self._check_crc and not message.crc_ok:
            raise MalformedMessage(
                "states keep arriving with a wrong CRC; "
                "check the cable and the robot's type"
            )
        tick = message.tick
        ticks = 0 if self._tick is None else (tick - self._tick + 2**31) % 2**32 - 2**31
        if -_REORDERING < ticks < 0 or data == self._data:
            return None
        self._tick = tick
        self._data = data
        self._message = message
        step = ticks * _TICK
        state = message.state(self._clock.advance(step, now))
        is_fresh = self._liveness.is_alive(step)
        lag = self._lag_meter.measure(step, now)
        return Reading(state, is_fresh, lag, ticks < 0, self._remote(message))

    def shows_stop(self, data: bytes) -> bool:
        try:
            message = LowState(data)
        except MalformedMessage:
            return False
        remote = message.remote
        if remote is None or not remote.buttons >= STOP_CHORD:
            return False
        return message.crc_ok or not self._check_crc

    def health(self) -> Health:
        if self._message is None:
            return Health()
        report = self._message.report
        self._flags = report.flags
        link_fault = ""
        if report.flags & _LINK_FLAGS:
            link_fault = (
                "the main board has lost its link to the motors "
                f"(bit_flag {report.flags:#x})"
            )
        return Health(
            motor_temperature=tuple(map(_temperature, report.motor_temperature)),
            # A simulator that reports no battery sends zeros.
            battery=report.battery or None,
            voltage=report.voltage or None,
            drives_on=tuple(map(bool, report.motor_mode)),
            motor_faults=report.motor_faults,
            lost_packets=report.motor_lost,
            link_fault=link_fault,
        )

    def _remote(self, message: LowState) -> RemoteInput | None:
        """A remote whose link is flagged as lost may keep showing its last sticks."""
        remote = message.remote
        if remote is None or self._flags is None:
            self._remote_was_linked = False
        elif not self._flags & _REMOTE_TIMEOUT:
            self._remote_was_linked = True
        elif self._remote_was_linked and not remote.buttons >= STOP_CHORD:
            return None
        if remote is None:
            return None
        return _remote_input(remote)


@lru_cache(maxsize=1)  # the remote reports far less often than the robot
def _remote_input(remote: Remote) -> RemoteInput:
    return RemoteInput(remote.buttons, (remote.ly, -remote.lx, -remote.rx))


def _temperature(reported: int) -> int:
    """The field is a signed byte, so a motor above 127 deg C reads as very cold."""
    return reported % 256 if reported < -40 else reported
