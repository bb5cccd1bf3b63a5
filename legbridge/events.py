"""What the control code has to say. Its caller logs and publishes these."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class Level(IntEnum):
    """The values are those of ROS's DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2


class Event(NamedTuple):
    time: float
    level: Level
    name: str
    """That of a guard or a limit, or a subject such as ``mode`` or ``operator``."""
    message: str


class Status(NamedTuple):
    """One entry of the diagnostics."""

    name: str
    level: Level
    message: str
    values: dict[str, str]


@dataclass(frozen=True)
class Finding:
    """One line of the doctor's report, or one reason or caution of a check."""

    name: str
    level: Level
    text: str
    remedy: str = ""
