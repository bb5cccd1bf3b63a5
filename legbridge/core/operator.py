"""Turn the remote, a joystick and ``cmd_vel`` into actions and one velocity.

Any source can ask for an action, and a stop beats all others. For velocity the remote beats the joystick, which beats
``cmd_vel``; sticks keep their priority for a moment after they are let go, so that letting go stops the robot.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import AbstractSet, Sequence

from legbridge.core.alarms import Alarms, Reaction
from legbridge.core.limits import STILL, Velocity, clamp
from legbridge.core.modes import Action
from legbridge.core.parameters import parameter

CHORDS = {
    Action.STOP: frozenset({"L2", "B"}),
    Action.LIE_DOWN: frozenset({"L2", "X"}),
    Action.RESET: frozenset({"L2", "Y"}),
    Action.STAND: frozenset({"L2", "A"}),
    Action.WALK: frozenset({"Start"}),
}
_JOY_BUTTONS = ("L2", "A", "B", "X", "Y", "Start")


@dataclass(frozen=True)
class OperatorParameters:
    timeout: float = parameter(
        0.5, "Age at which cmd_vel and joy expire, and a silent remote is lost.", "s", 0.05, 5.0, live=True
    )
    stick_speed: float = parameter(
        1.0, "Speed at full stick, unless the policy's top speed is lower.", "m/s", 0.0, 4.0, live=True
    )
    stick_yaw_rate: float = parameter(1.5, "Yaw rate at full stick, likewise.", "rad/s", 0.0, 4.0, live=True)
    deadband: float = parameter(0.08, "Share of a stick's travel that is ignored.", "", 0.0, 0.5, live=True)
    stick_priority: float = parameter(
        1.0, "How long released sticks still hold off sources of lower priority.", "s", 0.0, 60.0, live=True
    )
    joy_axes: tuple[int, ...] = parameter(
        (1, 0, 3), "The joy axes for forwards, left and turn left.", "", 0, 63, lengths=(3,)
    )
    joy_buttons: tuple[int, ...] = parameter(
        (4, 0, 1, 2, 3, 7), "The joy buttons that act as L2, A, B, X, Y and Start.", "", 0, 63, lengths=(6,)
    )


class _Pad:
    """A remote or a joystick."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.buttons: AbstractSet[str] | None = None
        self.sticks = STILL
        self.heard_at = self.moved_at = -math.inf

    def press(self, buttons: AbstractSet[str]) -> Action | None:
        """A stop counts while it is held, other chords as they begin: one found held on first contact does not."""
        before, self.buttons = self.buttons, buttons
        if buttons:
            for action, chord in CHORDS.items():
                if chord <= buttons:
                    began = before is not None and not chord <= before
                    return action if began or action is Action.STOP else None
        return None


class Operator:
    def __init__(self, parameters: OperatorParameters, alarms: Alarms) -> None:
        self.parameters, self._alarms = parameters, alarms
        self.source = "none"
        """Of the last velocity."""
        self._remote, self._joy = _Pad("remote"), _Pad("joy")
        self._remote_since = math.inf
        self._cmd_vel, self._cmd_vel_at = STILL, -math.inf

    def on_remote(self, now: float, buttons: AbstractSet[str], sticks: Velocity) -> Action | None:
        """`sticks` are forwards, left and turn left, from -1 to 1."""
        remote = self._remote
        if now - remote.heard_at > self.parameters.timeout:
            self._remote_since = now
        remote.sticks, remote.heard_at = sticks, now
        return remote.press(buttons)

    def on_no_remote(self) -> None:
        self._remote.sticks = STILL
        if self._remote.buttons is None or self._remote.buttons:
            self._remote.buttons = frozenset()

    def on_joy(self, now: float, axes: Sequence[float], buttons: Sequence[int]) -> Action | None:
        p, joy = self.parameters, self._joy
        forwards, left, turn = (float(axes[i]) if i < len(axes) else 0.0 for i in p.joy_axes)
        joy.sticks, joy.heard_at = (forwards, left, turn), now
        # A joystick's driver may send nothing until the first press, so its first message counts.
        joy.buttons = joy.buttons or frozenset()
        return joy.press({name for name, i in zip(_JOY_BUTTONS, p.joy_buttons) if i < len(buttons) and buttons[i]})

    def on_cmd_vel(self, now: float, velocity: Sequence[float]) -> None:
        vx, vy, wz = map(float, velocity)
        self._cmd_vel, self._cmd_vel_at = (vx, vy, wz), now
        if not math.isfinite(vx + vy + wz):
            self._cmd_vel = STILL
            self._alarms.sound(now, "invalid_command", Reaction.WARN, "a non-finite cmd_vel is taken as zero")

    def velocity(self, now: float, trained: Sequence[Sequence[float]]) -> Velocity:
        """What the source with priority asks for. Call while walking."""
        p, remote = self.parameters, self._remote
        if now - remote.heard_at > p.timeout and remote.heard_at - self._remote_since > p.timeout:
            self._remote_since = math.inf
            self._alarms.sound(now, "remote_lost", Reaction.STAND, "the remote, and its stop button, have gone silent")
        for pad in (remote, self._joy):
            velocity = self._from_sticks(pad.sticks, trained) if now - pad.heard_at <= p.timeout else STILL
            if velocity != STILL:
                pad.moved_at = now
            if now - pad.moved_at <= p.stick_priority:
                self.source = pad.name
                return velocity
        if now - self._cmd_vel_at <= p.timeout:
            self.source = "cmd_vel"
            return self._cmd_vel
        if self.source == "cmd_vel" and self._cmd_vel != STILL:
            self._alarms.sound(now, "command_timeout", Reaction.WARN, "cmd_vel has expired, so the robot stops")
        self.source = "none"
        return STILL

    def stop_is_held(self, now: float) -> bool:
        pads = (pad for pad in (self._remote, self._joy) if now - pad.heard_at <= self.parameters.timeout)
        return any(CHORDS[Action.STOP] <= (pad.buttons or set()) for pad in pads)

    def begin_walk(self, now: float) -> None:
        """A remote that was switched off before the walk is not lost during it."""
        self.source = "none"
        if now - self._remote.heard_at > self.parameters.timeout:
            self._remote_since = math.inf

    def _from_sticks(self, sticks: Velocity, trained: Sequence[Sequence[float]]) -> Velocity:
        p = self.parameters
        if sticks == STILL or not math.isfinite(sum(sticks)):
            return STILL
        vx, vy, wz = (
            clamp((abs(stick) - p.deadband) / (1 - p.deadband), 0.0, 1.0)
            * (clamp(high, 0.0, top) if stick > 0 else clamp(low, -top, 0.0))
            for stick, (low, high), top in zip(sticks, trained, (p.stick_speed, p.stick_speed, p.stick_yaw_rate))
        )
        return vx, vy, wz
