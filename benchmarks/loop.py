"""The control loop while walking, beside three nodes that only echo.

A shared machine's speed drifts, so the bridge and the typed echoes take turns, and each
figure is the median of the rounds. CPU is the kernel's count for all threads.
"""

import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from harness.network import favour

from benchmarks.measure import memory, proportional_memory, show, watch
from legbridge.ros.launching.processes import stop_node

ROOT = Path(__file__).resolve().parent.parent
ECHOES = {
    "cyclone": "typed Cyclone DDS echo",
    "typed": "typed rclpy echo",
    "raw": "raw echo",
}
ROUNDS = 3


def _walk(rig, seconds, *assignments):
    operator = rig.operator
    pair = [rig.start("watchdog", *assignments)]
    operator.pause(1.0)
    started = time.monotonic()
    pair.append(rig.start("bridge", *assignments))
    operator.wait(lambda: operator.mode)
    start_up = time.monotonic() - started
    with operator.driving(0.5):
        operator.walk()
        operator.pause(1.0)
        row = watch(rig, pair, seconds)
    if operator.mode != "walking":
        raise SystemExit(
            f"the walk ended in {operator.mode} ({operator.fault}); "
            "measure on an idle machine"
        )
    loop = operator.statuses["loop"]
    process = operator.statuses["process"]
    figures = {
        "start_up_s": start_up,
        "peak_mb": sum(memory(node, "VmHWM") for node in pair),
        "proportional_mb": sum(map(proportional_memory, pair)),
        "policy_steps": int(loop["policy steps"]),
        "over_5_ms_late": int(loop["late policy steps"]),
        "longest_collection_ms": float(process["longest garbage collection (ms)"]),
    }
    rig.stop("bridge")
    rig.stop("watchdog")
    return row, figures


def _echo(rig, kind, seconds):
    command = [sys.executable, "-m", "benchmarks.echo", kind]
    if kind == "typed" and importlib.util.find_spec("unitree_go") is None:
        command = [
            "bash",
            "-c",
            'source build/rosidl/install/env.sh && exec "$@"',
            "bash",
            *command,
        ]
    path = os.pathsep.join(
        filter(None, [str(ROOT / "test"), os.environ.get("PYTHONPATH")])
    )
    started = time.time_ns()
    process = subprocess.Popen(
        command,
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": path},
        start_new_session=True,
    )
    favour(process.pid)
    try:
        rig.operator.wait(
            lambda: len(rig.cable.since(started)) > 500 or rig.operator.pause(0.2)
        )
        return watch(rig, [process], seconds)
    finally:
        stop_node(process)


def prepare():
    """The typed rclpy echo needs unitree_go, which takes two minutes to build."""
    if importlib.util.find_spec("unitree_go") is None:
        subprocess.run(
            [ROOT / ".ci/rosidl", sys.executable, "--build-only"], check=True
        )


def _median(rows):
    return {name: float(np.median([row[name] for row in rows])) for name in rows[0]}


def run(rig, seconds):
    """A shared machine's speed drifts, so the nodes take turns, in rounds."""
    rig.start("sim", "builtin.start:=released")
    rig.operator.wait(lambda: rig.cable.sent)
    rounds = []
    walks = []
    ratios = {}
    for number in range(1, ROUNDS + 1):
        cyclone = _echo(rig, "cyclone", seconds)
        ours, figures = _walk(rig, 2 * seconds)
        typed = _echo(rig, "typed", seconds)
        rounds.append(
            {
                "bridge and watchdog": ours,
                ECHOES["cyclone"]: cyclone,
                ECHOES["typed"]: typed,
            }
        )
        walks.append(figures)
        ratios[f"round {number}"] = {
            "cpu_over_cyclone_echo": ours["cpu_percent"] / cyclone["cpu_percent"],
            "p99_over_rclpy_echo": ours["latency_p99_ms"] / typed["latency_p99_ms"],
        }
    ratios["median"] = _median(list(ratios.values()))
    rows = {name: _median([one[name] for one in rounds]) for name in rounds[0]}
    rows[ECHOES["raw"]] = _echo(rig, "raw", seconds)
    figures = {f"round {number}": walk for number, walk in enumerate(walks, 1)}
    rows["bridge and watchdog, on the executor"], figures["executor"] = _walk(
        rig, seconds, "realtime.wait_set:=false"
    )
    show("At 500 Hz", rows)
    show("The bridge", figures)
    show("Ours against the echoes", ratios)
    return {"nodes": rows, "bridge": figures, "ratios": ratios}
