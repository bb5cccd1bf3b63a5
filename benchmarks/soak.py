"""A long walk with injected faults, in which the bridge's memory must not grow."""

import itertools
import time

import numpy as np

from benchmarks.measure import memory, show

LINK = (
    "faults.loss:=0.01",
    "faults.duplicates:=0.01",
    "faults.bad_crc:=0.001",
    "faults.jitter:=0.002",
)
"""Present throughout, and to be walked through."""
STOPS = (
    ("faults.nan", 1.0, 0.0),
    ("faults.bad_crc", 1.0, 0.001),
    ("faults.motor_fault", 1, 0),
    ("faults.rival", True, False),
)
"""Taken in turn: each with the value that stops the robot, and its usual one."""
_WALK = 20.0  # s between stops
_WARM_UP = 120.0  # s in which the black box fills and is first saved


def _own_memory(process):
    """In MB. The kernel may drop a library's pages, which would hide a leak in RSS."""
    return memory(process, "RssAnon") + memory(process, "VmSwap")


def run(rig, seconds):
    operator = rig.operator
    start = time.monotonic()
    samples = []
    unplanned = []
    for name, stopping, usual in itertools.cycle(STOPS):
        with operator.driving(0.5):
            # A robot that has fallen is replaced, since nobody is there to right it.
            if "sim" not in rig.processes or "tilt" in operator.statuses["guards"]:
                rig.start("sim", "builtin.start:=released", *LINK)
            rig.start_all().operator.walk()
            operator.pause(_WALK)
        if operator.mode != "walking":
            unplanned.append(operator.fault or operator.mode)
        samples.append(
            (
                time.monotonic() - start,
                *(_own_memory(rig.processes[node]) for node in ("bridge", "watchdog")),
            )
        )
        if samples[-1][0] >= seconds:
            break
        operator.set("sim", name, stopping)
        operator.wait_for("damping")
        operator.set("sim", name, usual)
        operator.pause(3.0)  # to sink to the ground
    warm = np.array(
        [sample for sample in samples if sample[0] >= min(_WARM_UP, seconds / 2)]
    )
    first, last = (
        part.mean(axis=0) for part in np.array_split(np.repeat(warm, 4, axis=0), 4)[::3]
    )
    rows = {
        node: {
            "first_quarter_mb": first[i],
            "last_quarter_mb": last[i],
            "peak_rss_mb": memory(rig.processes[node], "VmHWM"),
        }
        for i, node in enumerate(("bridge", "watchdog"), 1)
    }
    show(f"Memory over {samples[-1][0] / 60:.1f} minutes", rows)
    loop = operator.statuses["loop"]
    others = ", ".join(unplanned) or "none"
    print(f"\n{len(samples) - 1} planned stops; others: {others}.")
    print(f"{loop['late policy steps']} of {loop['policy steps']} steps were late.")
    return {"memory": rows, "unplanned_stops": unplanned, "samples": samples}
