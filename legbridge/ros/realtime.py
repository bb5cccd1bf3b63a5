"""Keep the operating system and the garbage collector out of a control loop's way."""

from __future__ import annotations

import gc
import os
import queue
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Callable, Generic, TypeVar

from legbridge.errors import InputError

T = TypeVar("T")
# How long a helper thread may keep the interpreter. Python's default is 5 ms.
_SWITCH_INTERVAL = 0.0005  # s


def parse_cpus(text: str) -> set[int]:
    """A list such as ``0,2-3``, as taskset takes it."""
    try:
        spans = [
            [int(end) for end in part.split("-", 1)]
            for part in text.split(",")
            if part.strip()
        ]
        if all(span[0] <= span[-1] < 4096 for span in spans):
            return {cpu for span in spans for cpu in range(span[0], span[-1] + 1)}
    except ValueError:
        pass
    raise InputError(
        f"realtime.cpus must list CPU numbers, such as '2,3' or '2-3', not {text!r}"
    )


def schedule(priority: int, cpus: str) -> list[str]:
    """Apply both to every thread, the middleware's included.

    It returns a warning for each that the system refuses.
    """
    allowed = parse_cpus(cpus)
    warnings = []
    try:
        if priority:
            _set_priority(priority)
    except OSError as error:
        warnings.append(
            f"realtime.priority {priority} is not permitted ({error.strerror}), so "
            "this node has ordinary priority; add the line "
            f"'USER - rtprio {priority}' to /etc/security/limits.conf and log in again"
        )
    try:
        if allowed:
            _pin(allowed)
    except OSError as error:
        warnings.append(
            f"realtime.cpus {cpus} is not permitted ({error.strerror}), so this node "
            f"is not pinned; choose from {sorted(os.sched_getaffinity(0))}"
        )
    return warnings


def _threads() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/task")]


def _set_priority(priority: int) -> None:
    main = threading.main_thread()
    helpers = {one.native_id for one in threading.enumerate() if one is not main}
    for thread in _threads():
        # Our helpers share the interpreter's lock with the loop, so nothing ordinary
        # may pre-empt them either.
        own = max(priority - 1, 1) if thread in helpers else priority
        with suppress(ProcessLookupError):
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(own))


def _pin(cpus: set[int]) -> None:
    for thread in _threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cpus)


def yield_to_loop() -> None:
    """Put the calling thread just below the real-time priority that it inherited."""
    with suppress(AttributeError, OSError):  # Linux only
        priority = os.sched_getparam(0).sched_priority
        if priority > 1:
            os.sched_setparam(0, os.sched_param(priority - 1))


def leave_real_time(pid: int, niceness: int = 10) -> None:
    """Keep a process that we have started from competing with the control loop."""
    with suppress(OSError):
        os.sched_setscheduler(pid, os.SCHED_OTHER, os.sched_param(0))
        os.setpriority(os.PRIO_PROCESS, pid, niceness)


def start_helper(name: str, work: Callable[[], object]) -> threading.Thread:
    """Start a thread that yields to the control loop, and never delays the exit."""

    def run() -> None:
        yield_to_loop()
        work()

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


class Worker:
    """Does jobs in order, in a helper thread."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Job[Any]] = queue.SimpleQueue()
        start_helper("worker", self._run)

    def submit(self, work: Callable[[], T]) -> Future[T]:
        job = Job(work)
        self._jobs.put(job)
        return job.result

    def _run(self) -> None:
        while True:
            self._jobs.get()()


class Job(Generic[T]):
    """Work for another thread. Calling it there sets its `result`."""

    def __init__(self, work: Callable[[], T]) -> None:
        self.result: Future[T] = Future()
        self._work = work

    def __call__(self) -> None:
        try:
            self.result.set_result(self._work())
        except Exception as error:  # whoever takes the result gets it
            self.result.set_exception(error)


class Collector:
    """Hides all that exists now from the collector, and times the collections left."""

    def __init__(self) -> None:
        self.longest = 0.0
        self._start = 0.0
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.collect()
        gc.freeze()
        gc.callbacks.append(self._time)

    def _time(self, phase: str, _: Any) -> None:
        if phase == "start":
            self._start = time.thread_time()
        else:
            self.longest = max(self.longest, time.thread_time() - self._start)
