"""Drive from a terminal.

A terminal reports no release of a key, so the robot moves only while a key repeats.
"""

from __future__ import annotations

import math
import re
from typing import Callable

from legbridge.control.limits import STILL, Velocity, clamp
from legbridge.control.modes import ARRIVALS, Action, Mode
from legbridge.ros.teleop.pilot import PilotInput, PilotOutput

HELP = """\
Hold a key to move; let go, or press k or space, to halt.
  u i o  forwards, curving or straight     1  stand      + -  speed    q  quit
  j k l  turn on the spot; J L sideways    2  walk       r  reset after a stop
  m , .  backwards; the arrows work too    3  lie down
  x      EMERGENCY STOP (the robot drops)"""

_MOVES = {
    "u": (1, 0, 1), "i": (1, 0, 0), "o": (1, 0, -1),
    "j": (0, 0, 1), "l": (0, 0, -1), "J": (0, 1, 0), "L": (0, -1, 0),
    "m": (-1, 0, -1), ",": (-1, 0, 0), ".": (-1, 0, 1),
}  # fmt: skip
"""As in teleop_twist_keyboard."""
_ARROWS = {
    f"\x1b{prefix}{code}": key for prefix in "[O" for code, key in zip("ABCD", "i,lj")
}
_ACTIONS = {
    "1": Action.STAND,
    "2": Action.WALK,
    "3": Action.LIE_DOWN,
    "r": Action.RESET,
}
_SPEED_CHANGES = {"+": 0.1, "=": 0.1, "-": -0.1}  # m/s
_HALT = " "
_END_OF_INPUT = "\x04"  # Ctrl-D
_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)|.", re.DOTALL)
"""One character, or a whole escape sequence."""
_FIRST_HOLD = 0.7  # s; keyboards wait up to 0.66 s before they repeat
_REPEAT_HOLD = 0.25  # s
_BRAKE_TIME = 0.5  # s of zero velocity after a move, and then cmd_vel is left to others
# For each m/s forwards:
_SIDEWAYS = 0.6  # m/s
_TURNING = 2.0  # rad/s


class KeyPilot:
    def __init__(self, read: Callable[[], str | None]) -> None:
        """`read` gives what was typed since its last call, or None with no terminal."""
        self.began_walk = False
        self._read = read
        self._speed = 0.4  # m/s
        self._key = ""
        self._held_until = -math.inf
        self._status = ""

    def tick(self, seen: PilotInput) -> PilotOutput:
        text = self._read()
        keys = [_ARROWS.get(key, key) for key in _KEY.findall(text or "")]
        is_stop = "x" in keys or "X" in keys
        if len(set(keys)) > 2:  # no finger is so quick, so text was pasted
            keys = [_HALT]
        actions = [_ACTIONS[key] for key in keys if key in _ACTIONS]
        action = Action.STOP if is_stop else next(iter(actions), None)
        if action is Action.WALK and seen.mode is not Mode.WALKING:
            self.began_walk = True
        must_halt = is_stop or seen.pose is None
        for key in [_HALT] if must_halt else keys:
            self._press(seen.now, key)
        finished = text is None or "q" in keys or _END_OF_INPUT in keys
        return PilotOutput(self._velocity(seen.now), action, self._note(seen), finished)

    def _press(self, now: float, key: str) -> None:
        if key in _MOVES:
            is_repeat = key == self._key and now < self._held_until
            self._key = key
            self._held_until = now + (_REPEAT_HOLD if is_repeat else _FIRST_HOLD)
        else:
            self._held_until = min(self._held_until, now)
            self._speed = clamp(self._speed + _SPEED_CHANGES.get(key, 0), 0.2, 1.0)

    def _velocity(self, now: float) -> Velocity | None:
        if now >= self._held_until:
            return STILL if now < self._held_until + _BRAKE_TIME else None
        forwards, left, turn = _MOVES[self._key]
        speed = self._speed
        return forwards * speed, left * speed * _SIDEWAYS, turn * speed * _TURNING

    def _note(self, seen: PilotInput) -> str:
        if seen.reply and not seen.reply.success:
            return seen.reply.message
        mode = seen.mode.value if seen.mode else "no bridge"
        status = f"{mode}, speed {self._speed:.1f} m/s"
        if seen.pose is None:
            status = "no odometry: the robot is told to halt"
        elif seen.mode in ARRIVALS[Action.STAND]:
            status += "; press 2 to walk"
        if status == self._status:
            return ""
        self._status = status
        return status
