"""Run learned walking policies on a quadruped, with a learned estimate of its velocity.

The names below, and `legbridge.train.vector_env`, are the supported Python interface.
"""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from legbridge.errors import LegbridgeError
from legbridge.estimation.estimator import Estimator
from legbridge.files import version
from legbridge.policy.bundle import Policy
from legbridge.robot import Robot
from legbridge.state import MotorCommand, RobotState

if TYPE_CHECKING:
    from legbridge.analysis.logs.recording import Recording
    from legbridge.sim.simulation import Simulation

__all__ = [
    "Estimator",
    "LegbridgeError",
    "MotorCommand",
    "Policy",
    "Recording",
    "Robot",
    "RobotState",
    "Simulation",
]
__version__ = version()
# These need packages that a robot's computer does not have, so they load on first use.
_AT_THE_DESK = {
    "Recording": "legbridge.analysis.logs.recording",
    "Simulation": "legbridge.sim.simulation",
}


def _read_description(path: Path) -> Robot:
    from legbridge.importers.descriptions.describe import describe

    return describe(path).robot


Robot.read_description = _read_description


def __getattr__(name: str) -> Any:
    if name not in _AT_THE_DESK:
        raise AttributeError(f"module 'legbridge' has no attribute {name!r}")
    return getattr(importlib.import_module(_AT_THE_DESK[name]), name)
