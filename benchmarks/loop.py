"""The control loop while walking, beside three nodes that only echo."""

import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

from ros_harness import favour

from benchmarks.measure import memory, show, watch
from legbridge.ros.processes import stop_node

ROOT = Path(__file__).resolve().parent.parent
ECHOES = {"cyclone": "typed Cyclone DDS echo", "typed": "typed rclpy echo", "raw": "raw echo"}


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
        raise SystemExit(f"the walk ended in {operator.mode} ({operator.fault}); measure on an idle machine")
    loop, process = operator.statuses["loop"], operator.statuses["process"]
    figures = {
        "start_up_s": start_up,
        "peak_mb": memory(pair[1], "VmHWM"),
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
        command = ["bash", "-c", 'source build/rosidl/install/env.sh && exec "$@"', "bash", *command]
    path = os.pathsep.join(filter(None, [str(ROOT / "test"), os.environ.get("PYTHONPATH")]))
    started = time.time_ns()
    process = subprocess.Popen(command, cwd=ROOT, env={**os.environ, "PYTHONPATH": path}, start_new_session=True)
    favour(process.pid)
    try:
        rig.operator.wait(lambda: len(rig.cable.since(started)) > 500 or rig.operator.pause(0.2))
        return watch(rig, [process], seconds)
    finally:
        stop_node(process)


def prepare():
    """The typed rclpy echo needs unitree_go, which takes two minutes to build the first time."""
    if importlib.util.find_spec("unitree_go") is None:
        subprocess.run([ROOT / ".ci/rosidl", sys.executable, "--build-only"], check=True)


def run(rig, seconds):
    rig.start("sim", "builtin.start:=released")
    rig.operator.wait(lambda: rig.cable.sent)
    rows, figures = {}, {}
    rows["bridge and watchdog"], figures["wait set"] = _walk(rig, 3 * seconds)
    rows["the same, on rclpy's executor"], figures["executor"] = _walk(rig, seconds, "realtime.wait_set:=false")
    rows.update({name: _echo(rig, kind, seconds) for kind, name in ECHOES.items()})
    show("At 500 Hz", rows)
    show("The bridge", figures)
    ours = rows["bridge and watchdog"]
    cpu = ours["cpu_percent"] / rows[ECHOES["cyclone"]]["cpu_percent"]
    latency = ours["latency_p99_ms"] / rows[ECHOES["typed"]]["latency_p99_ms"]
    print(
        f"\nCPU: {cpu:.2f} of the typed Cyclone DDS echo's. 99th percentile: {latency:.2f} of the typed rclpy echo's."
    )
    return {"nodes": rows, "bridge": figures, "cpu_ratio": cpu, "latency_ratio": latency}
