"""A whole recording at about 50 Hz, small enough to hold for hours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from legbridge.analysis.explain.jumps import Jump, JumpFinder
from legbridge.analysis.identification.commands import Commands
from legbridge.analysis.logs.rows import Accumulator, Rows
from legbridge.analysis.logs.samples import RecordedEvent, Samples
from legbridge.robot import Robot
from legbridge.rotations import tilt
from legbridge.state import Estimate

_RATE = 50.0  # Hz
_LONGEST_STEP = 0.1  # s between policy steps
_CLEAR_RESPONSE = 0.5  # of the misfit with no delay
_AVERAGED = ("q", "dq", "tau", "gyro", "accel")


@dataclass(eq=False)
class Overview(Rows):
    """Each row sums up a few states. What the recording lacks is None."""

    robot: Robot
    time: np.ndarray
    q: np.ndarray
    dq: np.ndarray
    quaternion: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray
    velocity: np.ndarray
    """The estimator's, in the base frame, m/s."""
    command: np.ndarray
    """What the policy was given, else what was asked for, else NaN."""
    silence: np.ndarray
    """The longest wait for a new state, s."""
    tau: np.ndarray | None = None
    q_target: np.ndarray | None = None
    """NaN where a joint has no stiffness."""
    law_torque: np.ndarray | None = None
    """What the motor commands ask of the motors, within their limits, N m."""
    temperature: np.ndarray | None = None
    lateness: np.ndarray | None = None
    """Arrival less the robot's own time, s. Only its changes mean anything."""
    command_age: np.ndarray | None = None
    """The longest time since a motor command was sent, s."""
    response_time: np.ndarray | None = None
    """From a motor command to the torque that it causes, s. NaN where unknown."""
    events: tuple[RecordedEvent, ...] = ()
    jumps: tuple[Jump, ...] = ()

    @property
    def tilt(self) -> np.ndarray:
        """Of the trunk from the vertical, rad."""
        return tilt(self.quaternion)

    @property
    def fault(self) -> RecordedEvent | None:
        """The first fault that latched damping, or else the operator's first stop."""
        latched = [event for event in self.events if event.is_fault]
        faults = [event for event in latched if event.name != "stop"] or latched
        return faults[0] if faults else None

    @property
    def catch(self) -> RecordedEvent | None:
        """The first time that the fallback took over."""
        return next((event for event in self.events if event.name == "fallback"), None)

    def is_in_mode(self, *modes: str) -> np.ndarray:
        """Per row. It is true throughout if the recording does not tell the mode."""
        changes = [event for event in self.events if event.name == "mode"]
        if not changes:
            return np.ones(len(self), bool)
        matches = np.array([event.message in modes for event in changes])
        later = [event.time for event in changes[1:]]
        return matches[np.searchsorted(later, self.time)]

    def is_on_its_feet(self) -> np.ndarray:
        """Per row. The lowest foot counts, since some gaits crouch and step high."""
        depths = [
            -self.robot.kinematics.feet(q)[..., 2].min(axis=1)
            for q in np.array_split(self.q, 1 + len(self) // 4096)
        ]
        limits = self.robot.limits
        is_upright = self.tilt < limits.fallen_tilt / 2
        return is_upright & (np.concatenate(depths) > limits.lying_depth)


class OverviewBuilder:
    """Takes a recording part by part."""

    def __init__(self) -> None:
        self._rows: Accumulator[Overview] = Accumulator()
        self._events: list[RecordedEvent] = []
        self._jumps = JumpFinder()
        self._last_time = -np.inf
        self._heard_at = 0.0

    def add(self, part: Samples, estimates: Sequence[Estimate]) -> None:
        steps = np.diff(part.time)
        period = np.mean(np.minimum(steps, 1 / _RATE)) if len(steps) else 0.0
        stride = round(1 / (_RATE * max(period, 1e-3)))
        starts = np.arange(0, len(part), stride)
        counts = np.diff(starts, append=len(part))
        middles = starts + counts // 2

        def mean(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, starts) / counts[:, None]

        assert part.quaternion is not None
        lengths = np.linalg.norm(part.quaternion[middles], axis=1, keepdims=True)
        fields = {
            "quaternion": part.quaternion[middles] / lengths.clip(1e-9),
            "velocity": np.array([estimates[row].velocity for row in middles]),
            "silence": np.maximum.reduceat(self._silence(part), starts),
        }
        for name in _AVERAGED:
            if getattr(part, name) is not None:
                fields[name] = mean(getattr(part, name))
        fields["command"] = _command(part, middles)
        if part.temperature is not None:
            fields["temperature"] = part.temperature[middles]
        if part.q_target is not None:
            is_stiff = True if part.kp is None else part.kp[middles] > 0
            fields["q_target"] = np.where(is_stiff, part.q_target[middles], np.nan)
        if part.q_target is not None and part.kp is not None and part.kd is not None:
            commands = Commands(part)
            is_driven = np.isfinite(part.q_target)
            fields["law_torque"] = mean(np.where(is_driven, commands.torque(), np.nan))
            fields["response_time"] = np.full(
                len(starts), _response_time(commands, part)
            )
        if part.arrival is not None:
            fields["lateness"] = np.minimum.reduceat(part.arrival - part.time, starts)
        if part.command_age is not None:
            fields["command_age"] = np.fmax.reduceat(part.command_age, starts)
        with np.errstate(over="ignore"):
            small = {name: rows.astype(np.float32) for name, rows in fields.items()}
        time = part.time[middles]
        self._rows.add(Overview(part.robot, time, **small))
        self._events += part.events
        self._jumps.add(part)

    def _silence(self, part: Samples) -> np.ndarray:
        """For each state, the time since the last one that was not just a repeat."""
        arrival = part.time if part.arrival is None else part.arrival
        is_new = np.diff(part.time, prepend=self._last_time) > 0
        heard = np.append(self._heard_at, np.where(is_new, arrival, 0.0))
        heard = np.maximum.accumulate(heard)
        self._last_time = part.time[-1]
        self._heard_at = heard[-1]
        return arrival - heard[:-1]

    def finish(self) -> Overview:
        whole = self._rows.whole()
        whole.events = tuple(sorted(self._events, key=lambda event: event.time))
        whole.jumps = tuple(self._jumps.found)
        return whole


def _command(part: Samples, rows: np.ndarray) -> np.ndarray:
    asked = np.full((len(rows), 3), np.nan)
    if part.command is not None:
        asked = part.command[rows]
    steps = part.steps
    if steps is None or not len(steps):
        return asked
    following = np.searchsorted(steps.time, part.time[rows]).clip(max=len(steps) - 1)
    is_near = np.abs(steps.time[following] - part.time[rows]) < _LONGEST_STEP
    return np.where(is_near[:, None], steps.command[following], asked)


def _response_time(commands: Commands, part: Samples) -> float:
    """The delay of the commands that explains the torques, if one clearly does."""
    if part.tau is None or len(part) < 2:
        return np.nan
    response = commands.response(part.tau)
    return response.lag if response.misfit < _CLEAR_RESPONSE else np.nan
