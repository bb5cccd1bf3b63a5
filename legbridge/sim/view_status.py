"""What the browser view says about the bridge, and which button it suggests."""

from __future__ import annotations

from typing import NamedTuple

from legbridge.control.modes import Mode

SILENT = "no answer"
"""In place of the mode, when nothing is heard from the bridge."""

_NEXT_STEPS = {
    SILENT: "The bridge is silent, so its watchdog damps any robot that it held. See "
    "the terminal.",
    Mode.IDLE.value: "Press Stand.",
    Mode.READY.value: "Press Stand.",
    Mode.STANDING.value: "Press Walk, or Lie down.",
    Mode.BALANCING.value: "Press Walk, and go to level ground to lie down.",
    Mode.WALKING.value: "Move the sliders. Stand ends the walk.",
    Mode.DAMPING.value: "Press Reset and then Stand, or put the robot back.",
}


class BridgeStatus(NamedTuple):
    mode: str = SILENT
    cause: str = ""
    """The guard that has stopped the robot, or why the last request was not met."""

    @classmethod
    def of(cls, mode: str, diagnosis: str) -> BridgeStatus:
        """`diagnosis` is the message of the status ``controller``. It may be older."""
        stated, _, cause = diagnosis.partition(": ")
        return cls(mode, cause if stated == mode else "")

    def explanation(self, has_fallen: bool) -> str:
        is_fall = has_fallen and self.cause and not self.cause.startswith("stop:")
        sentences = [
            "The robot is down." if is_fall else "",
            self.cause and f"{self.cause}.",
            _NEXT_STEPS.get(self.mode, ""),
        ]
        return " ".join(filter(None, sentences))
