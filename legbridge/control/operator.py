"""Turn the remote, gamepads and ``cmd_vel`` into requests and one velocity.

Any source can ask for an action, and a stop beats all others. For velocity the remote
beats a gamepad, which beats ``cmd_vel``. Sticks keep their priority for a moment after
they are let go, so that letting go stops the robot.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import AbstractSet, Sequence

from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.chords import (
    DEFAULT_CHORDS,
    STOP_CHORD,
    ChordParameters,
    ChordRequest,
    Chords,
)
from legbridge.control.limits import STILL, Velocity, clamp
from legbridge.control.modes import Action
from legbridge.parameters import group, parameter
from legbridge.state import RemoteInput

_MOST_GAMEPADS = 8
_JOY_BUTTONS = ("L2", "A", "B", "X", "Y", "Start", "R1")
_DIRECTION_PAD = (("Up", "Down"), ("Left", "Right"))  # each axis at +1 and at -1


@dataclass(frozen=True)
class OperatorParameters:
    require_stop_button: bool = parameter(
        True,
        "Take over and walk only while a remote or a gamepad is being heard. Without "
        "one, nothing in a person's hand can stop the robot.",
    )
    timeout: float = parameter(
        0.5,
        "Age at which cmd_vel and joy expire, and a silent remote or gamepad is lost. "
        "The robot keeps walking for this long after its commands stop.",
        "s",
        0.05,
        5.0,
        live=True,
    )
    stick_speed: float = parameter(
        1.0,
        "Speed at full stick, unless the policy's top speed is lower. A high value "
        "makes slow walking hard to steer.",
        "m/s",
        0.0,
        4.0,
        live=True,
    )
    stick_yaw_rate: float = parameter(
        1.5,
        "Yaw rate at full stick, unless the policy's top rate is lower. A high value "
        "makes the robot spin at a small touch.",
        "rad/s",
        0.0,
        4.0,
        live=True,
    )
    deadband: float = parameter(
        0.08,
        "Share of a stick's travel that is ignored. With too little, a worn stick "
        "creeps and shuts out cmd_vel.",
        "",
        0.0,
        0.5,
        live=True,
    )
    stick_priority: float = parameter(
        1.0,
        "How long released sticks still hold off sources of lower priority. With 0, "
        "cmd_vel resumes as soon as the operator lets go.",
        "s",
        0.0,
        60.0,
        live=True,
    )
    joy_axes: tuple[int, ...] = parameter(
        (1, 0, 3),
        "The joy axes for forwards, left and turn left. An axis that rests at 1, such "
        "as a trigger, would drive the robot.",
        "",
        0,
        63,
        lengths=(3,),
    )
    joy_buttons: tuple[int, ...] = parameter(
        (4, 0, 1, 2, 3, 7),
        "The joy buttons that act as L2, A, B, X, Y and Start. If L2 or B is wrong, "
        "the gamepad's stop chord does not work.",
        "",
        0,
        63,
        lengths=(6,),
    )
    joy_slot_button: int = parameter(
        5,
        "The joy button that acts as R1, for choosing a policy. If it is wrong, "
        "another button switches policies.",
        "",
        0,
        63,
    )
    joy_slot_axes: tuple[int, ...] = parameter(
        (7, 6),
        "The joy axes of the direction pad, for up and for left. If they are wrong, a "
        "chord chooses another policy than you meant.",
        "",
        0,
        63,
        lengths=(2,),
    )
    chords: ChordParameters = group(ChordParameters)


class Operator:
    def __init__(self, parameters: OperatorParameters) -> None:
        self.parameters = parameters
        self.source = "none"
        """Where the last velocity came from."""
        self._remote = Pad("remote")
        self._gamepads: dict[str, Pad] = {}
        self._cmd_vel = STILL
        self._cmd_vel_at = -math.inf

    def on_remote(
        self, now: float, remote: RemoteInput | None, has_control: bool
    ) -> ChordRequest | None:
        """`remote` is None in a state that shows no remote."""
        own = self.parameters.chords
        chords = own.in_control if has_control else own.when_idle
        if remote is None:
            self._remote.sticks = STILL
            return self._remote.press(frozenset(), chords)
        self._remote.hear(now, remote.sticks, self.parameters.timeout)
        return self._remote.press(remote.buttons, chords)

    def on_joy(
        self, now: float, axes: Sequence[float], buttons: Sequence[int], name: str
    ) -> ChordRequest | None:
        """`name` tells one gamepad from another."""
        parameters = self.parameters
        pad = self._gamepad(name)
        if pad.is_lost(now, parameters.timeout):
            pad.forget()
        forwards, left, turn = (_value(axes, index) for index in parameters.joy_axes)
        pad.hear(now, (forwards, left, turn), parameters.timeout)
        indices = (*parameters.joy_buttons, parameters.joy_slot_button)
        held = {key for key, i in zip(_JOY_BUTTONS, indices) if _value(buttons, i)}
        for (plus, minus), index in zip(_DIRECTION_PAD, parameters.joy_slot_axes):
            direction = _value(axes, index)
            if abs(direction) > 0.5:
                held.add(plus if direction > 0 else minus)
        return pad.press(held, DEFAULT_CHORDS)

    def on_cmd_vel(self, now: float, velocity: Sequence[float]) -> list[Alarm]:
        vx, vy, wz = map(float, velocity)
        self._cmd_vel = (vx, vy, wz)
        self._cmd_vel_at = now
        if math.isfinite(vx + vy + wz):
            return []
        self._cmd_vel = STILL
        problem = "a non-finite cmd_vel is taken as zero"
        return [Alarm("invalid_command", Reaction.WARN, problem)]

    def velocity(self, now: float, trained: Sequence[Sequence[float]]) -> Velocity:
        """What the source with priority asks for, given the policy's ranges."""
        parameters = self.parameters
        for pad in self._pads():
            velocity = STILL
            if pad.is_live(now, parameters.timeout):
                velocity = self._from_sticks(pad.sticks, trained)
            if velocity != STILL:
                pad.moved_at = now
            if now - pad.moved_at <= parameters.stick_priority:
                self.source = pad.name
                return velocity
        if now - self._cmd_vel_at <= parameters.timeout:
            self.source = "cmd_vel"
            return self._cmd_vel
        self.source = "none"
        return STILL

    def stop_is_held(self, now: float) -> bool:
        return any(
            pad.buttons >= STOP_CHORD
            for pad in self._pads()
            if pad.buttons and pad.is_live(now, self.parameters.timeout)
        )

    def missing_stop_button(self, now: float) -> Alarm | None:
        """The objection to moving the robot, if a required stop button is silent."""
        parameters = self.parameters
        if not parameters.require_stop_button or any(
            pad.is_live(now, parameters.timeout) for pad in self._pads()
        ):
            return None
        problem = "no stop button is heard; switch the remote on, or start a joy node"
        return Alarm("no_stop_button", Reaction.STAND, problem)

    def begin_motion(self, now: float) -> None:
        """A pad that was switched off before a policy started is not lost under it."""
        self.source = "none"
        self._forget_lost_pads(now)

    def check(self, now: float) -> list[Alarm]:
        """Call before `velocity`, while a policy moves the robot."""
        timeout = self.parameters.timeout
        alarms = []
        is_expired = now - self._cmd_vel_at > timeout
        if self.source == "cmd_vel" and is_expired and self._cmd_vel != STILL:
            problem = "cmd_vel has expired, so the robot stops"
            alarms.append(Alarm("command_timeout", Reaction.WARN, problem))
        pads = self._pads()
        is_one_lost = any(pad.is_lost(now, timeout) for pad in pads)
        if self._remote.is_lost(now, timeout):
            problem = "the remote, and its stop button, have gone silent"
            alarms.append(Alarm("remote_lost", Reaction.STAND, problem))
        elif is_one_lost and not any(pad.is_live(now, timeout) for pad in pads):
            problem = "the gamepad with the only stop button has gone silent"
            alarms.append(Alarm("joy_lost", Reaction.STAND, problem))
        elif missing := self.missing_stop_button(now):
            alarms.append(missing)
        if is_one_lost:
            self._forget_lost_pads(now)
        return alarms

    def _pads(self) -> list[Pad]:
        """In order of priority."""
        return [self._remote, *self._gamepads.values()]

    def _gamepad(self, name: str) -> Pad:
        gamepads = self._gamepads
        if name not in gamepads:
            if len(gamepads) == _MOST_GAMEPADS:
                del gamepads[min(gamepads, key=lambda old: gamepads[old].heard_at)]
            gamepads[name] = Pad("joy")
        return gamepads[name]

    def _forget_lost_pads(self, now: float) -> None:
        for pad in self._pads():
            if pad.is_lost(now, self.parameters.timeout):
                pad.forget()

    def _from_sticks(
        self, sticks: Velocity, trained: Sequence[Sequence[float]]
    ) -> Velocity:
        if sticks == STILL or not math.isfinite(sum(sticks)):
            return STILL
        parameters = self.parameters
        speed = parameters.stick_speed
        tops = (speed, speed, parameters.stick_yaw_rate)
        velocity = []
        for stick, (low, high), top in zip(sticks, trained, tops):
            travel = (abs(stick) - parameters.deadband) / (1 - parameters.deadband)
            full = clamp(high, 0.0, top) if stick > 0 else clamp(low, -top, 0.0)
            velocity.append(clamp(travel, 0.0, 1.0) * full)
        vx, vy, wz = velocity
        return vx, vy, wz


def _value(values: Sequence[float], index: int) -> float:
    """An axis or a button that the gamepad lacks is at rest."""
    return float(values[index]) if index < len(values) else 0.0


class Pad:
    def __init__(self, name: str) -> None:
        self.name = name
        self.buttons: AbstractSet[str] | None = None
        """None until the pad has been heard."""
        self.sticks = STILL
        self.heard_at = -math.inf
        self.moved_at = -math.inf
        self._heard_since = math.inf

    def hear(self, now: float, sticks: Velocity, timeout: float) -> None:
        if not self.is_live(now, timeout):
            self._heard_since = now
        self.sticks = sticks
        self.heard_at = now

    def is_live(self, now: float, timeout: float) -> bool:
        return now - self.heard_at <= timeout

    def is_lost(self, now: float, timeout: float) -> bool:
        """Whether it reported steadily and has stopped. Some report only changes."""
        was_steady = self.heard_at - self._heard_since > timeout
        return was_steady and not self.is_live(now, timeout)

    def forget(self) -> None:
        """It is no longer missed. A chord that is held when it returns won't count."""
        self._heard_since = math.inf
        self.buttons = None

    def press(self, buttons: AbstractSet[str], chords: Chords) -> ChordRequest | None:
        """A stop counts while it is held, and other chords as they begin."""
        before = self.buttons
        self.buttons = buttons
        if not buttons:
            return None
        for request, chord in chords.items():
            if chord <= buttons:
                began = before is not None and not chord <= before
                return request if began or request is Action.STOP else None
        return None
