"""Sort incoming LowStates: damaged, repeated, frozen or good."""

from __future__ import annotations

from functools import lru_cache

from legbridge.control.pads import STOP_CHORD
from legbridge.drivers.timing import LagMeter, Liveness, RobotClock
from legbridge.drivers.unitree.lowstate import LowState
from legbridge.drivers.unitree.remote import Remote
from legbridge.state import Health, Reading, RemoteInput
from legbridge.wire.cdr import MalformedMessage

_REORDERING = 100  # ticks; a longer step back is a restart of the robot's clock
_TICK = 0.001  # s
# In bit_flag. The meaning of the first is disputed, so only its appearance counts.
_REMOTE_TIMEOUT = 0x20
_LINK_FLAGS = 0xC0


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
