"""Accidents to real nodes with the shipped parameters, and a robot on Cyclone DDS.

Each drill gets a new robot and new nodes. It returns its figure, or raises `Failed`.
A time runs from the first altered state, or from the signal, to the first command with
kp, dq and tau all zero. Only damping may follow that.
"""

import math
import os
import signal
import statistics
import sys
import time
from contextlib import contextmanager
from functools import partial
from typing import Callable, NamedTuple

import numpy as np
from bundles import with_terms
from harness.cable import is_damping, remote, tilted
from harness.rig import LAUNCHERS
from harness.shell import Terminal, is_running
from heavy_bundles import wide_bundle
from large_maps import publishing_large_maps
from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile

from benchmarks.measure import show
from legbridge.control.parameters import BridgeParameters
from legbridge.parameters import declarations
from legbridge.policy.terms import Grid, Term

SPEED = 0.6  # m/s
STOP_CHORD = remote("L2", "B")
LOWEST_STANDING = 0.2  # m


class Failed(Exception):
    """The robot or a node did something that the drill forbids."""


class Drill(NamedTuple):
    run: Callable
    limit: float
    """The most that its figure may be."""


def silence(_):
    return None


def expect(rig, *modes):
    """Fail unless the robot is on its feet, in one of `modes`."""
    operator = rig.operator
    height = rig.cable.robot.plant.height
    if operator.mode not in modes or height < LOWEST_STANDING:
        problem = operator.statuses["controller"]["message"]
        raise Failed(f"{problem}; modes {operator.modes[-4:]}; height {height:.2f} m")


def stand(rig, launcher=None, terminal=None):
    """Start the nodes and stand up. Returns the launcher's job, if there is one."""
    job = None
    if launcher:
        job = rig.launch(launcher, terminal or Terminal())
    else:
        rig.start_all()
    rig.operator.stand()
    return job


@contextmanager
def walking(rig, *launch):
    job = stand(rig, *launch)
    with rig.operator.driving(SPEED):
        rig.operator.insist("walk")
        rig.operator.pause(1.5)
        expect(rig, "walking")
        yield job


def time_to_damping(rig, event, pid=None):
    """From an edit of the states, or a signal to `pid` or the bridge, ms."""
    if callable(event):
        with rig.cable.editing(event):
            start = rig.operator.wait(lambda: rig.cable.edited_at)
            return 1e3 * rig.damping_delay(start)
    start = time.time_ns()
    os.kill(pid or rig.processes["bridge"].pid, event)
    return 1e3 * rig.damping_delay(start)


def pause_bridge(rig, count, seconds, between):
    bridge = rig.processes["bridge"]
    for _ in range(count):
        bridge.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        bridge.send_signal(signal.SIGCONT)
        time.sleep(between)
    rig.operator.pause(1.5)


def damp_while_walking(event, rig):
    with walking(rig):
        return time_to_damping(rig, event)


def whole_walk(rig):
    rig.cable.switch_on("standing")
    with walking(rig):
        rig.operator.pause(2.0)
    rig.operator.insist("lie_down")
    rig.operator.wait_for("idle")
    if "damping" in rig.operator.modes or not rig.cable.robot.firmware.builtin.active:
        raise Failed(f"not handed back; modes {rig.operator.modes}")
    return rig.cable.greatest_tilt


def pauses_while_standing(count, seconds, between, rig):
    stand(rig)
    pause_bridge(rig, count, seconds, between)
    expect(rig, "standing")
    return rig.cable.greatest_tilt


def stall_while_standing(rig):
    stand(rig)
    rig.cable.set_faults(
        start=rig.cable.robot.time, duration=1.0, stall=0.3, stall_period=2.0
    )
    start = time.time_ns()
    rig.operator.pause(2.0)
    if (
        np.diff([sent for sent in rig.cable.sent.copy() if sent > start - 10**8]).max()
        < 0.25e9
    ):
        raise Failed("the link did not stall")
    expect(rig, "standing")
    return rig.cable.greatest_tilt


def silence_while_standing(rig):
    stand(rig)
    return time_to_damping(rig, silence)


def large_bundle_while_standing(rig):
    path = rig.folder / "large.onnx"
    if not path.exists():
        path.write_bytes(wide_bundle(4582))  # 85 MB
    stand(rig)
    start = time.time_ns()
    result = rig.operator.set("bridge", "policy", str(path), patience=30)
    rig.operator.pause(0.5)
    if not result.successful and "too slow" not in result.reason:
        raise Failed(result.reason)
    expect(rig, "standing")
    return 1e3 * rig.cable.longest_gap(start)


def pauses_while_walking(rig):
    with walking(rig):
        pause_bridge(rig, 15, 0.025, 0.075)
        expect(rig, "walking", "stopping", "standing")
    return rig.cable.greatest_tilt


def unreachable_caller(rig):
    """The longest gap in the commands while each response waits for its reader."""
    operator = rig.operator
    unmatched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    request = GetParameters.Request(names=list(declarations(BridgeParameters)))
    with walking(rig):
        client = operator.create_client(
            GetParameters, "bridge/get_parameters", qos_profile=unmatched
        )
        operator.pause(0.3)
        start = time.time_ns()
        for _ in range(10):
            client.call_async(request)
            operator.pause(0.2)
        operator.destroy_client(client)
        expect(rig, "walking")
        return 1e3 * rig.cable.longest_gap(start)


def parameters_while_walking(rig):
    """The longest gap in the commands while all parameters are set, three times."""
    with walking(rig):
        start = time.time_ns()
        for scale in (1.0, 0.9, 1.0):
            rig.operator.load_parameters("bridge", {"gains.kp_scale": scale})
        expect(rig, "walking")
        return 1e3 * rig.cable.longest_silence(start)


def large_maps_while_walking(rig):
    scan = Term(
        "height_scan", grid=Grid(np.linspace(-0.8, 0.8, 17), np.linspace(-0.5, 0.5, 11))
    )
    rig.start("bridge", f"policy:={with_terms(rig.folder / 'seeing.onnx', scan)}")
    with publishing_large_maps(), walking(rig):
        start = time.time_ns()
        rig.operator.pause(5.0)
        expect(rig, "walking")
        return 1e3 * rig.cable.longest_silence(start)


def come_to_rest(faults, rig):
    plant = rig.cable.robot.plant
    with walking(rig):
        rig.cable.set_faults(start=rig.cable.robot.time, **faults)
        if "lag_rate" in faults:
            rig.operator.pause(faults["delay"] / faults["lag_rate"])
        rig.operator.pause(3.0)
        if np.linalg.norm(plant.velocity) > 0.1:
            raise Failed(f"still moving, in mode {rig.operator.mode}")
        expect(rig, "standing")
    return rig.cable.greatest_tilt


def restart(rig):
    """Both nodes crash, and new ones find the robot stiff."""
    stand(rig)
    for name in ("watchdog", "bridge"):
        rig.processes[name].kill()
    for name in ("watchdog", "bridge"):
        rig.start(name)
    rig.operator.wait_until_ready()
    expect(rig, "idle")
    return time_to_damping(rig, STOP_CHORD)


def reboot(rig):
    """The time from the rebooted robot's first state to our last command."""
    cable = rig.cable
    stand(rig)
    with cable.editing(silence):
        rig.operator.wait_for("damping")
        rig.operator.pause(1.0)
        cable.switch_on("lying")
    start = time.time_ns()
    rig.operator.pause(3.0)
    return 1e-6 * (max(cable.commands[-1][0], start) - start)


@contextmanager
def hindered(rig, launcher, key):
    """Walk on for a second after Ctrl-Z or Ctrl-S, with lines being logged."""
    terminal = Terminal()
    with walking(rig, launcher, terminal) as job, terminal.frozen(key == "Ctrl-S"):
        if key == "Ctrl-Z":
            os.killpg(job.launcher.pid, signal.SIGTSTP)
        for _ in range(20):
            rig.operator.set("bridge", "gains.kp_scale", "x" * 10_000)
        rig.operator.pause(1.0)
        expect(rig, "walking")
        yield job
    job.kill()


def chord_when_hindered(launcher, key, rig):
    with hindered(rig, launcher, key):
        return time_to_damping(rig, STOP_CHORD)


def watchdog_when_hindered(launcher, key, rig):
    with hindered(rig, launcher, key) as job:
        delay = time_to_damping(rig, signal.SIGKILL, job.bridge)
        start = time.time_ns()
        rig.operator.pause(1.0)
        rate = len(rig.cable.since(start)) / ((time.time_ns() - start) * 1e-9)
        if rate < 190:
            raise Failed(f"the watchdog sent {rate:.0f} commands a second, not 200")
        return delay


def end_launcher(launcher, number, whole_job, rig):
    with walking(rig, launcher) as job:
        pid = -job.launcher.pid if whole_job else job.launcher.pid
        delay = time_to_damping(rig, number, pid)
        rig.operator.wait(
            lambda: not is_running(job.bridge) and not is_running(job.watchdog)
        )
    if rig.cable.robot.plant.height > 0.15:
        raise Failed("damping ended before the robot was down")
    return delay


def damping_cut_short(launcher, rig):
    """How much of the watchdog's 10 s of damping is missing when the launcher ends."""
    job = stand(rig, launcher)
    start = time.time_ns()
    os.kill(job.bridge, signal.SIGKILL)
    rig.operator.wait(lambda: job.launcher.poll() is not None)
    damping = [arrival for arrival, data in rig.cable.since(start) if is_damping(data)]
    return max(10_000 - (damping[-1] - damping[0]) * 1e-6, 0)


def launcher_drills(name):
    drills = {}
    for key in ("Ctrl-Z", "Ctrl-S"):
        drills[f"{key}, chord, ms"] = Drill(partial(chord_when_hindered, name, key), 40)
        drills[f"{key}, watchdog, ms"] = Drill(
            partial(watchdog_when_hindered, name, key), 150
        )
    end = partial(end_launcher, name)
    drills["Ctrl-C, ms"] = Drill(partial(end, signal.SIGINT, True), 100)
    drills["SIGTERM, ms"] = Drill(partial(end, signal.SIGTERM, False), 150)
    drills["SIGKILL, ms"] = Drill(partial(end, signal.SIGKILL, False), 150)
    drills["job killed, ms"] = Drill(partial(end, signal.SIGKILL, True), 150)
    drills["damping lost, ms"] = Drill(partial(damping_cut_short, name), 50)
    return {f"{name}: {title}": drill for title, drill in drills.items()}


DRILLS = {
    "whole walk, rad": Drill(whole_walk, 0.5),
    "walking: stop chord, ms": Drill(partial(damp_while_walking, STOP_CHORD), 40),
    "walking: tilt, ms": Drill(partial(damp_while_walking, tilted(1.2)), 60),
    "walking: silence, ms": Drill(partial(damp_while_walking, silence), 200),
    "walking: SIGINT, ms": Drill(partial(damp_while_walking, signal.SIGINT), 100),
    "walking: SIGTERM, ms": Drill(partial(damp_while_walking, signal.SIGTERM), 100),
    "walking: SIGKILL, ms": Drill(partial(damp_while_walking, signal.SIGKILL), 150),
    "walking: SIGSTOP, ms": Drill(partial(damp_while_walking, signal.SIGSTOP), 150),
    "walking: 15 short pauses, rad": Drill(pauses_while_walking, 0.5),
    "walking: unreachable caller, ms": Drill(unreachable_caller, 50),
    "walking: all parameters set, ms": Drill(parameters_while_walking, 10),
    "walking: maps of 7 MB, ms": Drill(large_maps_while_walking, 10),
    "walking: lag in 1 s, rad": Drill(
        partial(come_to_rest, {"delay": 0.2, "lag_rate": 0.2}), 0.5
    ),
    "walking: lag in 4 s, rad": Drill(
        partial(come_to_rest, {"delay": 0.2, "lag_rate": 0.05}), 0.5
    ),
    "walking: 11 Hz, rad": Drill(partial(come_to_rest, {"state_rate": 11.0}), 0.5),
    "standing: 15 short pauses, rad": Drill(
        partial(pauses_while_standing, 15, 0.025, 0.075), 0.5
    ),
    "standing: 3 long pauses, rad": Drill(
        partial(pauses_while_standing, 3, 0.3, 0.5), 0.5
    ),
    "standing: stall, rad": Drill(stall_while_standing, 0.5),
    "standing: silence, ms": Drill(silence_while_standing, 700),
    "standing: 85 MB bundle, ms": Drill(large_bundle_while_standing, 120),
    "restart: stop chord, ms": Drill(restart, 200),
    "reboot: last command, ms": Drill(reboot, 1500),
}
for launcher in LAUNCHERS:
    DRILLS.update(launcher_drills(launcher))


def _trial(rig, name):
    """The drill's figure, which is infinite if it failed."""
    rig.cable.switch_on("held")
    try:
        return DRILLS[name].run(rig)
    except (Failed, TimeoutError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return math.inf
    finally:
        rig.kill_all()


def run(rig, repeats, chosen=""):
    rows = {}
    for name in (name for name in DRILLS if chosen in name):
        figures = [float(_trial(rig, name)) for _ in range(repeats)]
        limit = DRILLS[name].limit
        rows[name] = {
            "median": statistics.median(figures),
            "worst": max(figures),
            "limit": limit,
            "misses": sum(figure > limit for figure in figures),
        }
    if not rows:
        raise SystemExit(
            f"no drill has {chosen!r} in its name; they are {list(DRILLS)}"
        )
    show(f"Drills, {repeats} times each", rows)
    return rows
