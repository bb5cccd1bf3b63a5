"""Start nodes without ros2 launch, and leave none of them behind."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, Mapping, Sequence

from legbridge.ros.launching import AFTERMATH

_PR_SET_PDEATHSIG = 1
_PATIENCE = 8.0  # s for a node to damp the robot and save its black box


def start_node(name: str, arguments: Sequence[str], environment: Mapping[str, str], **options: Any) -> subprocess.Popen:
    return start_module(f"legbridge.ros.{name}", arguments, {"OPENBLAS_NUM_THREADS": "1", **environment}, **options)


def start_module(
    module: str, arguments: Sequence[str], environment: Mapping[str, str], **options: Any
) -> subprocess.Popen:
    """In a session of its own, so that Ctrl-C reaches only us. If we are killed, it gets SIGTERM."""
    prctl = getattr(ctypes.CDLL(None), "prctl", lambda *_: None)  # Linux only
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        **options,
    )


def stop_node(process: subprocess.Popen) -> None:
    process.terminate()
    process.send_signal(signal.SIGCONT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_PATIENCE)
    process.kill()
    process.wait()


class Processes:
    """A context in which `nodes`, the result of `launching.nodes`, run."""

    def __init__(self, nodes: Mapping[str, Sequence[str]], environment: Mapping[str, str]) -> None:
        erase = "\r\033[K" if sys.stderr.isatty() else ""  # a status line may be there
        logging = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": erase + "[{severity}] [{name}] {message}"}
        variables = {**logging, **os.environ, **environment}
        self._running = {name: start_node(name, arguments, variables) for name, arguments in nodes.items()}
        self._end = float("inf")
        self.status = 0
        """2 if a node refused its input, 1 if one ended unasked in any other way."""

    def over(self) -> bool:
        """Whether to stop now because a node has ended. Call it often."""
        for name, process in list(self._running.items()):
            code = process.poll()
            if code is None:
                continue
            del self._running[name]
            self.status = max(self.status, 2 if code == 2 else 1)
            if code == 2:  # it has said why
                self._end = 0.0
                continue
            print(
                f"legbridge: the {name} has ended ({f'signal {-code}' if code < 0 else f'status {code}'})",
                file=sys.stderr,
            )
            if name != "watchdog":  # what its loss means is for the bridge to decide
                self._end = min(self._end, time.monotonic() + AFTERMATH)
        return time.monotonic() >= self._end

    def __enter__(self) -> Processes:
        return self

    def __exit__(self, *_: Any) -> None:
        if "watchdog" in self._running:  # it stays until the bridge is damping
            self._running["watchdog"].terminate()
        for process in self._running.values():
            stop_node(process)
