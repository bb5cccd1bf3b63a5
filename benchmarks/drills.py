"""The time from an event, while walking, to damping on the wire."""

import signal
import statistics
import time

from ros_harness import is_damping, remote, tilted

from benchmarks.measure import show

EVENTS = {
    "stop chord": (remote("L2", "B"), 40),
    "tilt": (tilted(1.2), 60),
    "silent robot": (lambda _: None, 200),
    "SIGINT": (signal.SIGINT, 100),
    "SIGTERM": (signal.SIGTERM, 100),
    "SIGKILL": (signal.SIGKILL, 150),
    "SIGSTOP": (signal.SIGSTOP, 150),
}
"""What happens to the states or to the bridge, and the limit in ms."""


def _drill(rig, event):
    operator, cable = rig.operator, rig.cable
    rig.start("sim", "builtin.start:=held")
    rig.start_all()
    with operator.driving(0.5):
        operator.walk()
        operator.pause(0.5)
        if callable(event):
            with cable.editing(event):
                start = operator.wait(lambda: cable.edited_at)
                delay = rig.damping_delay(start)
        else:
            start = time.time_ns()
            rig.processes["bridge"].send_signal(event)
            delay = rig.damping_delay(start)
    if is_damping([data for arrival, data in cable.since(0) if arrival < start][-1]):
        raise SystemExit("a guard stopped the robot before the event; measure on an idle machine")
    for process in rig.processes.values():  # each trial has nodes of its own
        process.kill()
        process.wait()
    return delay


def run(rig, repeats):
    rows = {}
    for name, (event, limit) in EVENTS.items():
        delays = [1e3 * _drill(rig, event) for _ in range(repeats)]
        rows[name] = {"median_ms": statistics.median(delays), "worst_ms": max(delays), "limit_ms": limit}
    show(f"Event to damping, {repeats} times each", rows)
    return rows
