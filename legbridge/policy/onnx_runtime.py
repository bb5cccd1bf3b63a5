"""Whether this computer's onnxruntime can run here.

After 1.18, it can abort the whole process on an Arm computer that has cores switched
off, as a Jetson has in its lower power modes.
"""

from __future__ import annotations

import platform
import subprocess
import sys
from functools import lru_cache
from importlib import metadata
from pathlib import Path

from legbridge.files import shipped

ROBOT_VERSION = "1.18.1"
"""The version that requirements/robot.txt pins, and that every bundle must load on."""
REMEDY = (
    f"install onnxruntime=={ROBOT_VERSION}, or switch all cores on "
    "(on a Jetson, choose a higher power mode with nvpmodel)"
)
_LAST_SOUND_SERIES = (1, 18)
_CPUS = Path("/sys/devices/system/cpu")
_TRIAL = """
import os, sys, onnxruntime
onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
os._exit(0)
"""


def installed_version() -> str:
    """Empty if unknown. It is not imported, because some versions abort on import."""
    for name in ("onnxruntime", "onnxruntime-gpu"):
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return ""


def may_need_all_cores() -> bool:
    """Whether this is an Arm computer with a version that is not known to be sound."""
    if platform.machine() != "aarch64":
        return False
    series = tuple(int(part) for part in installed_version().split(".")[:2] if part)
    return not series or series > _LAST_SOUND_SERIES


@lru_cache(maxsize=None)
def abort_cause() -> str | None:
    """Why loading a model would abort this process, or None if it would not."""
    if not may_need_all_cores():
        return None
    try:
        online = (_CPUS / "online").read_text().strip()
        present = (_CPUS / "present").read_text().strip()
    except OSError:
        return None
    if online == present or not _trial_aborts():
        return None
    return (
        f"onnxruntime {installed_version()} aborts on this Arm computer, because some "
        f"of its cores are switched off (online: {online}, present: {present})"
    )


def _trial_aborts() -> bool:
    """A trial in another process, so that a version that works is never refused."""
    command = [sys.executable, "-c", _TRIAL, str(shipped("models/go2_estimator.onnx"))]
    return subprocess.run(command, capture_output=True).returncode < 0
