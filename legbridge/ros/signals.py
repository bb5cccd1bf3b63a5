"""How our processes take signals and the end of their launcher. It needs no ROS."""

from __future__ import annotations

import atexit
import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

LAUNCHER_VARIABLE = "LEGBRIDGE_LAUNCHER"
"""The environment variable in which a launcher gives its process id to its nodes."""
_PR_SET_PDEATHSIG = 1
_prctl = getattr(ctypes.CDLL(None), "prctl", lambda *_: None)  # Linux only


class StopSignal:
    """From its creation on, SIGINT, SIGTERM, SIGQUIT and SIGHUP only ask for a stop."""

    def __init__(self) -> None:
        self.received = False
        self.on_receipt: Callable[[], object] = lambda: None
        """Called at each signal, even while the program is stuck in a write."""
        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup keeps its meaning
            numbers.append(signal.SIGHUP)
        for number in numbers:
            signal.signal(number, self._receive)
            # As it exits, Python makes a handled signal fatal again, and ros2 launch
            # sends SIGINT twice.
            atexit.register(signal.signal, number, signal.SIG_IGN)

    def _receive(self, *_: Any) -> None:
        self.received = True
        self.on_receipt()


def ignore_job_control() -> None:
    """Keep running after Ctrl-Z, and when the terminal is used from the background."""
    for number in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)


def end_with_parent(number: int = signal.SIGTERM) -> None:
    """Have the kernel send that signal when our parent ends, however it ends."""
    _prctl(_PR_SET_PDEATHSIG, number)


def end_with_launcher() -> None:
    """Get SIGTERM when the launcher ends. A node started by a shell may outlive it."""
    parent = os.getppid()
    named = os.environ.get(LAUNCHER_VARIABLE, "")
    launcher = int(named) if named.isdecimal() else parent
    if not named and not _is_ros2_command(parent):
        return
    end_with_parent()
    if os.getppid() != launcher and not _is_running(launcher):  # while we started
        os.kill(os.getpid(), signal.SIGTERM)


def leave_launchers_job() -> None:
    """Survive a signal to the launcher's process group, such as ``kill -9 %1``.

    Ctrl-C then no longer arrives, so this is done only under our own launchers, which
    pass it on.
    """
    if os.environ.get(LAUNCHER_VARIABLE):
        with suppress(PermissionError):  # we lead a group of our own already
            os.setsid()


def _is_ros2_command(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_bytes().strip() == b"ros2" or any(
            os.path.basename(word) == b"ros2"
            for word in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[:2]
        )
    return False


def _is_running(pid: int) -> bool:
    with suppress(OSError):
        status = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return status[0] != b"Z"
    return False
