"""Notice what a robot reports about itself: motor faults, heat and a low battery."""

from __future__ import annotations

import math
from typing import Iterator

from legbridge.control.alarms import Alarm, Persistence, Reaction
from legbridge.control.guard_parameters import GuardParameters
from legbridge.robot import Robot
from legbridge.state import Health

_FAULT_BIT_TIME = 0.03  # s, which takes two readings
_DRIVE_TIME = 0.03  # s; the drives need not all switch at once
_LINK_FAULT_TIME = 0.3  # s; a Go2's flags are known to flash
_SAG_TIME = 0.5  # s that a reading of heat or charge must last; voltage sags in strides
_PACKET_WINDOW = 1.0  # s


class HealthGuards:
    def __init__(self, robot: Robot) -> None:
        self._names = robot.joint_names
        self._drive_off = Persistence(_DRIVE_TIME)
        self._fault_bits = Persistence(_FAULT_BIT_TIME)
        self._link_fault = Persistence(_LINK_FAULT_TIME)
        self._too_hot = Persistence(_SAG_TIME)
        self._empty = Persistence(_SAG_TIME)
        self._drives_were_on = False
        self._lost_before: tuple[int, ...] = ()
        self._lost_counted_at = -math.inf

    def check(
        self, now: float, health: Health, parameters: GuardParameters, is_stiff: bool
    ) -> list[Alarm]:
        alarms = [
            *self._drives(now, health.drives_on or (), is_stiff),
            *self._packets(now, health.lost_packets or (), parameters),
            *self._faults(now, health.motor_faults or ()),
            *self._heat(now, health.motor_temperature or (), parameters),
            *self._battery(now, health.battery, health.voltage, parameters),
        ]
        if self._link_fault.lasts(now, bool(health.link_fault)):
            alarms.append(_motor_fault(health.link_fault))
        return alarms

    def _drives(
        self, now: float, on: tuple[bool, ...], in_use: bool
    ) -> Iterator[Alarm]:
        """Some simulators show all drives as off, so that counts only as a change."""
        self._drives_were_on = in_use and (self._drives_were_on or any(on))
        one_is_off = not all(on) and (any(on) or self._drives_were_on)
        if self._drive_off.lasts(now, one_is_off):
            yield _motor_fault(f"the drive of {self._names[on.index(False)]} is off")

    def _packets(
        self, now: float, lost: tuple[int, ...], parameters: GuardParameters
    ) -> Iterator[Alarm]:
        if now - self._lost_counted_at > _PACKET_WINDOW:
            self._lost_before = lost
            self._lost_counted_at = now
        for name, count, before in zip(self._names, lost, self._lost_before):
            if count - before >= parameters.max_lost_packets:
                yield _motor_fault(f"{name} is losing packets; check its cable")

    def _faults(self, now: float, faults: tuple[int, ...]) -> Iterator[Alarm]:
        is_lasting = self._fault_bits.lasts(now, any(faults))
        for name, bits in zip(self._names, faults):
            if bits and is_lasting:
                yield _motor_fault(f"{name} reports fault bits {bits:#x}")
            elif bits:
                problem = f"{name} has shown fault bits {bits:#x}"
                yield Alarm("motor_fault", Reaction.WARN, problem)

    def _heat(
        self, now: float, temperatures: tuple[float, ...], parameters: GuardParameters
    ) -> Iterator[Alarm]:
        hottest = max(temperatures, default=-math.inf)
        too_hot = self._too_hot.lasts(now, hottest >= parameters.max_temperature)
        if hottest >= min(parameters.warn_temperature, parameters.max_temperature):
            name = self._names[temperatures.index(hottest)]
            problem = f"{name} is at {hottest:.0f} degrees C; let it cool"
            reaction = Reaction.LIE_DOWN if too_hot else Reaction.WARN
            yield Alarm("motor_heat", reaction, problem, allows_creeping=True)

    def _battery(
        self,
        now: float,
        charge: float | None,
        voltage: float | None,
        parameters: GuardParameters,
    ) -> Iterator[Alarm]:
        is_low = charge is not None and charge <= parameters.warn_battery
        is_empty = charge is not None and charge <= parameters.min_battery
        is_empty |= voltage is not None and voltage <= parameters.min_voltage
        stays_empty = self._empty.lasts(now, is_empty)
        if is_low or is_empty:
            readings = [] if charge is None else [f"{charge:.0f} %"]
            readings += [] if voltage is None else [f"{voltage:.1f} V"]
            problem = f"the battery is down to {' and '.join(readings)}; charge it"
            reaction = Reaction.LIE_DOWN if stays_empty else Reaction.WARN
            yield Alarm("low_battery", reaction, problem, allows_creeping=True)


def _motor_fault(problem: str) -> Alarm:
    return Alarm("motor_fault", Reaction.DAMP, problem)
