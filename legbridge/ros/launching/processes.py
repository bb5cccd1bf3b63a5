"""Start nodes without ros2 launch, and leave none of them behind."""

from __future__ import annotations

import math
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, Mapping, Sequence

from legbridge.ros.launching import plan as launching
from legbridge.ros.signals import LAUNCHER_VARIABLE, StopSignal, end_with_parent

NODE_MODULES = {
    "bridge": "legbridge.ros.bridge",
    "watchdog": "legbridge.ros.watchdog",
    "sim": "legbridge.sim.node",
    "trainer": "legbridge.train.node",
}


def start_node(
    name: str, arguments: Sequence[str], environment: Mapping[str, str], **options: Any
) -> subprocess.Popen:
    return start_module(
        NODE_MODULES[name],
        arguments,
        {"OPENBLAS_NUM_THREADS": "1", **environment},
        **options,
    )


def start_module(
    module: str,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    **options: Any,
) -> subprocess.Popen:
    """It gets a session of its own, so that Ctrl-C reaches only us.

    If we are killed, it gets SIGTERM.
    """
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        env={**os.environ, **environment, LAUNCHER_VARIABLE: str(os.getpid())},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=end_with_parent,
        **options,
    )


def stop_node(process: subprocess.Popen, patience: float = launching.EXIT_TIME) -> None:
    """Ask it to stop, and kill it if it has not done so after `patience` seconds."""
    process.terminate()
    process.send_signal(signal.SIGCONT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(patience)
    process.kill()
    process.wait()


class Processes:
    """Runs the nodes of a plan."""

    def __init__(self, plan: launching.Plan, stop: StopSignal) -> None:
        self._nodes = nodes = plan.nodes()
        self._exit_times = {name: plan.exit_time(name) for name in nodes}
        erase = "\r\033[K" if sys.stderr.isatty() else ""  # a status line may be there
        logging = {
            "RCUTILS_CONSOLE_OUTPUT_FORMAT": erase + "[{severity}] [{name}] {message}"
        }
        self._variables = {**logging, **os.environ, **plan.environment}
        self._running = {name: self._start(name) for name in nodes}
        self._end = math.inf
        self._watchdog_due = math.inf
        self.status = 0
        """2 if a node refused its input, 1 if one ended unasked in any other way."""
        self._stop = stop
        # At once, since our caller may be stuck writing to a full pipe.
        stop.on_receipt = self._ask_to_stop

    def _start(self, name: str) -> subprocess.Popen:
        return start_node(name, self._nodes[name], self._variables)

    def _ask_to_stop(self) -> None:
        """The watchdog stays while it is needed, and the simulator outlives both."""
        for name in {"bridge", "watchdog"} & set(self._running):
            self._running[name].terminate()

    def over(self) -> bool:
        """Whether to stop, after a signal or the end of a node. Call it often."""
        if self._stop.received:
            return True
        for name, process in list(self._running.items()):
            code = process.poll()
            if code is None:
                continue
            del self._running[name]
            if code == launching.BAD_INPUT:
                self.status = launching.BAD_INPUT
                self._end = 0.0
                continue
            self.status = max(self.status, 1)
            cause = f"signal {-code}" if code < 0 else f"status {code}"
            print(f"legbridge: the {name} has ended ({cause})", file=sys.stderr)
            later = time.monotonic() + launching.SHUTDOWN_DELAY
            if name == "watchdog":  # what its loss means is for the bridge to decide
                self._watchdog_due = later
            else:
                self._end = min(self._end, later)
        if time.monotonic() >= self._watchdog_due and self._end == math.inf:
            self._watchdog_due = math.inf
            self._running["watchdog"] = self._start("watchdog")
        return time.monotonic() >= self._end

    def __enter__(self) -> Processes:
        return self

    def __exit__(self, *_: Any) -> None:
        self._ask_to_stop()
        for name, process in self._running.items():
            stop_node(process, self._exit_times[name])
