"""Run a user's controller or term in a process of its own.

There it can import torch, hold the interpreter's lock, crash or hang, and the control
loop goes on. A helper thread takes its answers, and replaces a process that has ended.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from legbridge.errors import InputError
from legbridge.policy.user_code import Adapter, Answer, Host, build, read_source
from legbridge.robot import Robot
from legbridge.ros.log import buffer_output
from legbridge.ros.realtime import leave_real_time, start_helper
from legbridge.ros.signals import end_with_parent

_BUILD_TIME = 60.0  # s
_HUNG_TIME = 5.0  # s for one call, after which the process is killed
_RESTART_DELAY = 2.0  # s, so that the start does not disturb the catching of the robot
_EXIT_TIME = 1.0  # s
_LOOK_PERIOD = 0.2  # s


class ProcessHost(Host):
    """It returns once the class has been built, or raises `InputError`."""

    def __init__(self, kind: type[Adapter], source: str, robot: Robot) -> None:
        self._recipe = (kind, source, robot)
        self._code = read_source(source)[2]
        self._connection: Connection | None = None
        self._lock = threading.Lock()  # against closing that in the middle of a call
        self._obstacle = "is starting"
        self._answer: Answer | None = None
        self._called_at: float | None = None
        self._is_wanted = threading.Event()
        self._is_closed = False
        started: Future[Any] = Future()
        self._thread = start_helper("user code", lambda: self._keep_running(started))
        self.description = started.result()

    def call(self, *arguments: Any) -> None:
        self._answer = None
        self.is_busy = True
        self._is_wanted.set()
        with self._lock, suppress(OSError):  # the helper then finds the process gone
            if self._connection is None:
                self._answer = Answer(problem=self._obstacle or "has ended")
                return
            self._called_at = time.monotonic()
            # The last call has been read, and this one is small, so it cannot block.
            self._connection.send(arguments)

    def take(self) -> Answer | None:
        answer = self._answer
        if answer is not None:
            self.is_busy = False
            self._answer = None
        return answer

    def obstacle(self) -> str:
        self._is_wanted.set()
        called_at = self._called_at
        if called_at and time.monotonic() - called_at > _LOOK_PERIOD:
            return "has not answered its last call"
        return self._obstacle

    def close(self) -> None:
        self._is_closed = True
        self._is_wanted.set()
        self._thread.join(_LOOK_PERIOD + 2 * _EXIT_TIME)

    def _keep_running(self, started: Future[Any]) -> None:
        """Only a process that was in use is replaced, so none crashes in a loop."""
        while not self._is_closed:
            self._is_wanted.clear()
            try:
                problem = self._run_one(started)
            except (InputError, OSError) as error:
                if not started.done():
                    started.set_exception(error)
                    return
                problem = f"cannot start again: {error}"
            self._obstacle = problem
            if self.is_busy and self._answer is None:
                self._answer = Answer(problem=problem)
            self._called_at = None
            self._is_wanted.wait()
            time.sleep(0 if self._is_closed else _RESTART_DELAY)

    def _run_one(self, started: Future[Any]) -> str:
        """Until the process ends. It returns how that came about."""
        source = self._recipe[1]
        if read_source(source)[2] != self._code:
            raise InputError(f"{source} has changed; restart the bridge")
        ours, theirs = Pipe()
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        theirs.close()
        leave_real_time(process.pid, niceness=0)
        try:
            self._await_build(ours, started)
            self._take_answers(ours, process)
        except (EOFError, OSError):
            pass
        finally:
            was_ready = self._connection is not None
            with self._lock:
                self._connection = None
            ours.close()
            ending = _end(process)
        if not was_ready:
            raise InputError(f"{source}: {ending} while it was built; mend it")
        return f"{ending}, and will be started again"

    def _await_build(self, connection: Connection, started: Future[Any]) -> None:
        connection.send(self._recipe)
        if not connection.poll(_BUILD_TIME):
            raise InputError(
                f"{self._recipe[1]}: is not built after {_BUILD_TIME:g} s; "
                "do not wait for messages in __init__"
            )
        description = connection.recv()
        if isinstance(description, InputError):
            raise description
        if not started.done():
            started.set_result(description)
        self._connection = connection
        self._obstacle = ""

    def _take_answers(self, connection: Connection, process: subprocess.Popen) -> None:
        # A child of the user's may keep the connection open, so watch the process too.
        while not self._is_closed and process.poll() is None:
            called_at = self._called_at
            if connection.poll(_LOOK_PERIOD):
                answer = connection.recv()
                self._called_at = None
                self._answer = answer
            elif called_at and time.monotonic() - called_at > _HUNG_TIME:
                return


def _end(process: subprocess.Popen) -> str:
    """End `process` with all that it has started, and say how it has ended."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_TIME)
    status = process.returncode
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    if status is None:
        return "has hung"
    if status < 0:
        return f"has been ended by a signal ({signal.strsignal(-status)})"
    return f"has exited with status {status}"


def _serve(bridge: Connection) -> None:
    """Until the bridge's end of the connection is closed."""
    end_with_parent(signal.SIGKILL)
    with suppress(OSError):  # the bridge's processors are for the bridge
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
    sys.argv[1:] = []
    try:
        adapter = build(*bridge.recv())
    except InputError as error:
        bridge.send(error)
        return
    buffer_output()
    bridge.send(adapter.description)
    while True:
        bridge.send(adapter.answer(bridge.recv()))


if __name__ == "__main__":
    with suppress(ConnectionError, EOFError):
        _serve(Connection(int(sys.argv[1])))
