"""Real nodes on a private network, with the operator and the cable in our hands."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from harness.cable import Cable, is_damping
from harness.network import favour
from harness.operator import Operator
from harness.shell import descendants, is_running, is_watchdog
from legbridge.ros.launching.plan import EXIT_TIME
from legbridge.ros.launching.processes import NODE_MODULES, start_node, stop_node
from legbridge.ros.node import ros_context

PATIENT = """
bridge:
  ros__parameters:
    guards: {state_timeout: 0.5, deadline: 0.1, max_missed_deadlines: 100}
    publish.diagnostics_rate: 5
watchdog:
  ros__parameters: {timeout: 0.6}
"""
"""A parameter file under which a busy test machine trips no guard."""
HAS_ROS2_LAUNCH = bool(
    shutil.which("ros2")
    and not subprocess.run(
        ["ros2", "pkg", "prefix", "legbridge"], capture_output=True
    ).returncode
)
LAUNCHERS = ["legbridge robot", *["ros2 launch"] * HAS_ROS2_LAUNCH]


class Job(NamedTuple):
    """A launcher, and the process ids of its nodes."""

    launcher: subprocess.Popen
    bridge: int
    watchdog: int

    def kill(self):
        for pid in (self.bridge, self.watchdog):
            if is_running(pid):
                os.kill(pid, signal.SIGKILL)
        self.launcher.kill()
        self.launcher.wait()


class Rig(ExitStack):
    """An operator, a cable, and nodes that all read the given parameter text."""

    def __init__(
        self, folder, parameters=PATIENT, namespace="", output=None, cable=Cable
    ):
        super().__init__()
        self.folder, self.processes, self._output = Path(folder), {}, output
        self._jobs = []
        self._arguments = [
            "--ros-args",
            "--params-file",
            str(self.folder / "rig.yaml"),
            "-r",
            f"__ns:=/{namespace}",
        ]
        (self.folder / "rig.yaml").write_text(parameters)
        context = self.enter_context(ros_context())
        self.operator, self.cable = (
            Operator(context, namespace),
            cable(context, namespace),
        )
        self.callback(self.operator.destroy_node)
        self.callback(self.cable.destroy_node)
        # Neither the other thread nor a collection may hold the cable up.
        self.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.0005)
        gc.freeze()
        self.callback(gc.unfreeze)
        done = threading.Event()
        relay = threading.Thread(target=self._relay, args=(done,))
        relay.start()
        self.callback(relay.join)
        self.callback(done.set)
        self.callback(self.kill_all)

    def _relay(self, done):
        while not done.is_set():
            self.cable.spin_once()

    def start(self, name, *assignments, terminal=None, remap=None):
        """Start a node in place of its namesake; in a `terminal`, as a shell's job."""
        self.stop(name)
        arguments = [
            *self._arguments,
            *(word for one in assignments for word in ("-p", one)),
        ]
        if remap:
            arguments += ["-r", remap]
        if name == "sim":
            arguments += ["-r", "lowstate:=cable"]
            self.cable.sent.clear()
        if name == "bridge":
            self.operator.pause(0.05)
            self.operator.modes.clear()
            self.operator.statuses.clear()
        if terminal:
            self.processes[name] = terminal.run(
                [sys.executable, "-m", NODE_MODULES[name], *arguments]
            )
        else:
            self.processes[name] = start_node(name, arguments, {}, stderr=self._output)
        favour(self.processes[name].pid)
        return self.processes[name]

    def start_all(self):
        for name in (
            ("sim", "watchdog", "bridge")
            if isinstance(self.cable, Cable)
            else ("watchdog", "bridge")
        ):
            if name not in self.processes or self.processes[name].poll() is not None:
                self.start(name)
        self.operator.wait_until_ready()
        return self

    def launch(self, launcher, terminal):
        """Start the bridge and the watchdog by one of `LAUNCHERS`, as a shell's job."""
        parameters = self.folder / "rig.yaml"
        if launcher == "ros2 launch":
            command = [
                "ros2",
                "launch",
                "legbridge",
                "robot.launch.py",
                f"params_file:={parameters}",
            ]
        else:
            command = [
                sys.executable,
                "-m",
                "legbridge",
                "robot",
                "--params",
                str(parameters),
            ]
        self.operator.pause(0.05)
        self.operator.modes.clear()
        self.operator.statuses.clear()
        process = terminal.run(command)
        self.callback(process.kill)
        self.operator.wait_until_ready()
        job = Job(process, *sorted(descendants(process.pid), key=is_watchdog))
        self._jobs.append(job)
        favour(job.bridge)
        favour(job.watchdog)
        return job

    def stop(self, name):
        if name in self.processes:  # no test need sit out a watchdog's damping
            stop_node(
                self.processes.pop(name), 0.0 if name == "watchdog" else EXIT_TIME
            )

    def kill_all(self):
        for process in self.processes.values():
            process.kill()
            process.wait()
        while self._jobs:
            self._jobs.pop().kill()

    def hold(self):
        """Until stiff commands are on the wire. A rise begins with a kp of zero."""
        self.operator.hold()
        start = time.time_ns()
        self.operator.wait(
            lambda: not all(is_damping(data) for _, data in self.cable.since(start))
        )

    def damping_delay(self, start):
        """Seconds from `start`, in system ns, until damping is on the wire for good."""

        def first_damping():
            return next(
                (
                    arrival
                    for arrival, data in self.cable.since(start)
                    if is_damping(data)
                ),
                None,
            )

        arrival = self.operator.wait(first_damping)
        self.operator.pause(0.2)
        assert all(is_damping(data) for _, data in self.cable.since(arrival))
        return (arrival - start) * 1e-9
