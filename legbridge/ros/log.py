"""A node's log, which never makes its caller wait for a terminal, a pipe or a disk."""

from __future__ import annotations

import atexit
import fcntl
import os
import queue
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from legbridge.events import Level
from legbridge.ros import rcl
from legbridge.ros.realtime import start_helper

_SEVERITIES = {Level.OK: 20, Level.WARN: 30, Level.ERROR: 40}  # as rcutils has them
_BACKLOG = 1000  # lines
_FLUSH_TIME = 1.0  # s
_F_SETPIPE_SZ = 1031  # Python names it from 3.10 on
_PIPE_SIZE = 2**20  # bytes; the most that Linux grants an ordinary user


class Log:
    """A thread hands each line to ROS. If it falls far behind, new lines are lost."""

    def __init__(self, logger: str) -> None:
        self._logger = logger
        self._lines: queue.SimpleQueue[tuple[Level, str] | None] = queue.SimpleQueue()
        self._thread = start_helper("log", self._run)

    def write(self, level: Level, text: str) -> None:
        if self._lines.qsize() < _BACKLOG:
            self._lines.put((level, text))

    def info(self, text: str) -> None:
        self.write(Level.OK, text)

    def warning(self, text: str) -> None:
        self.write(Level.WARN, text)

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(_FLUSH_TIME)

    def _run(self) -> None:
        for level, text in iter(self._lines.get, None):
            rcl.log(self._logger, _SEVERITIES[level], text)


def buffer_output() -> None:
    """From here on, no write to stdout or stderr blocks, not even one by a library.

    While the reader is stuck, as after Ctrl-S, a megabyte is kept and the rest is lost.
    """
    for descriptor in (1, 2):
        with suppress(OSError):  # it may be closed
            _Relay(descriptor)


class _Relay:
    """Puts a pipe that never blocks its writers in front of a file descriptor."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._destination = os.dup(descriptor)
        self._source, entrance = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(entrance, _F_SETPIPE_SZ, _PIPE_SIZE)
        os.set_blocking(entrance, False)
        os.dup2(entrance, descriptor)
        os.close(entrance)
        self._thread = start_helper("output", self._run)
        atexit.register(self._flush)

    def _run(self) -> None:
        while data := os.read(self._source, 4096):
            with suppress(OSError):  # the terminal or the launcher may have gone
                while data:
                    data = data[os.write(self._destination, data) :]

    def _flush(self) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), self._descriptor)  # ends the pipe
        self._thread.join(_FLUSH_TIME)


def log_folder() -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros")
    return Path(os.environ.get("ROS_LOG_DIR") or home / "log").expanduser()


def logging_arguments() -> list[str]:
    """ROS arguments that turn its log file off, with a warning, if it cannot be made.

    Otherwise ROS refuses to start, as on a disk that errors have made read-only.
    """
    folder = log_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        print(
            f"warning: ROS's log folder {folder} cannot be written "
            f"({error.strerror}), so the log goes to the terminal alone",
            file=sys.stderr,
        )
        return ["--ros-args", "--disable-external-lib-logs", "--"]
    return []
