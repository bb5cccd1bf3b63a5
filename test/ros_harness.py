"""Real nodes on a private network, with the operator and the cable in our hands."""

import ctypes
import fcntl
import gc
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
import time
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import rclpy.node
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import Parameter as ParameterMessage
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

from legbridge.drivers.unitree import lowstate
from legbridge.drivers.unitree import topics as unitree
from legbridge.drivers.unitree.lowcmd import decode_lowcmd
from legbridge.drivers.unitree.remote import Remote, encode_remote
from legbridge.launching.network import free_domain, simulation_environment
from legbridge.launching.plan import EXIT_TIME
from legbridge.launching.processes import start_node, stop_node
from legbridge.ros.node import Node, ros_context

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
AT_REST = ("standing", "balancing")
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
_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1


@contextmanager
def private_network(folder):
    """Keep all that this thread starts on loopback, in a namespace if permitted."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before, ExitStack() as stack:
        if libc.unshare(_CLONE_NEWNET) == 0:
            stack.callback(libc.setns, before.fileno(), _CLONE_NEWNET)
            with socket.socket() as any_socket:
                fcntl.ioctl(
                    any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP)
                )
        stack.enter_context(
            patch.dict(
                os.environ,
                simulation_environment(free_domain()),
                ROS_LOG_DIR=str(folder),
            )
        )
        yield


def favour(pid):
    """Give a node of ours priority over other work, where that is permitted."""
    with suppress(OSError):
        if (
            os.getsid(pid) == pid
        ):  # Linux shares the processor between sessions, and the node has its own
            Path(f"/proc/{pid}/autogroup").write_text("-10")


def with_field(path, content):
    """An edit for `Cable` that overwrites a LowState's field, and mends the CRC."""
    start = lowstate.LAYOUT.offsets[path][0]

    def edit(data):
        return lowstate.CHECKSUM.sealed(
            bytearray(data[:start] + content + data[start + len(content) :])
        )

    return edit


def remote(*buttons, **sticks):
    return with_field(
        "wireless_remote", encode_remote(Remote(frozenset(buttons), **sticks))
    )


def tilted(angle):
    return with_field(
        "imu_state.quaternion",
        struct.pack("<4f", np.cos(angle / 2), np.sin(angle / 2), 0, 0),
    )


def is_damping(data):
    command = decode_lowcmd(data)
    return (
        command.crc_ok
        and not np.any([command.kp, command.dq, command.tau])
        and bool(np.all(command.kd > 0))
    )


class Tap:
    """Sends states through `edit`, and notes the commands. Times are system ns."""

    def __init__(self):
        self.edit, self.edited_at = None, None
        """A function from a state's bytes to others, or to None for silence."""
        self.sent, self.commands, self.requests = (
            deque(maxlen=100_000),
            deque(maxlen=100_000),
            [],
        )

    def _relay(self, data):
        edit = self.edit
        data = edit(data) if edit else data
        now = time.time_ns()
        if edit and self.edited_at is None:
            self.edited_at = now
        if data:
            self._send(data)
            self.sent.append(now)

    def since(self, start):
        """The commands that have arrived since `start`, with their times."""
        return [
            (arrival, data)
            for arrival, data in self.commands.copy()
            if arrival >= start
        ]

    def longest_gap(self, start):
        """The longest time without a command, from `start` until now, s."""
        arrivals = [arrival for arrival, _ in self.since(start)]
        return np.diff([start, *arrivals, time.time_ns()]).max() * 1e-9

    @contextmanager
    def editing(self, edit):
        self.edited_at, self.edit = None, edit
        try:
            yield
        finally:
            self.edit = None


class Cable(Node, Tap):
    """Relays the simulator's states to ``lowstate``."""

    def __init__(self, context, namespace):
        Node.__init__(
            self, "cable", context, namespace=namespace, start_parameter_services=False
        )
        Tap.__init__(self)
        self._send = self.publisher(unitree.LOWSTATE)
        self.subscribe(
            unitree.LOWCMD._replace(depth=500),
            lambda data: self.commands.append((self.arrival(), data)),
        )
        for topic in unitree.REQUESTS.values():
            self.subscribe(topic, self.requests.append)
        self.wake_only_for(
            self.subscribe(unitree.LOWSTATE._replace(name="cable"), self._relay)
        )


class Operator(rclpy.node.Node):
    """Speaks in rclpy's typed messages, which share nothing with our codec."""

    def __init__(self, context, namespace=""):
        super().__init__(
            "operator",
            context=context,
            namespace=namespace,
            start_parameter_services=False,
        )
        self._spinner = SingleThreadedExecutor(context=context)
        self._spinner.add_node(self)
        self.modes, self.statuses, self._by_name = [], {}, {}
        self.create_subscription(String, "bridge/mode", self._on_mode, LATCHED)
        self.create_subscription(
            DiagnosticArray, "/diagnostics", self._on_diagnostics, 10
        )

    def _on_mode(self, message):
        if message.data != self.mode:
            self.modes.append(message.data)

    def _on_diagnostics(self, array):
        prefix = f"{self.get_namespace().rstrip('/')}/bridge: "[1:]
        for status in (
            status for status in array.status if status.name.startswith(prefix)
        ):
            values = {pair.key: pair.value for pair in status.values}
            self.statuses[status.name[len(prefix) :]] = {
                "message": status.message,
                **values,
            }

    @property
    def mode(self):
        return self.modes[-1] if self.modes else None

    @property
    def fault(self):
        return self.statuses.get("controller", {}).get("fault")

    def wait(self, condition, timeout=30.0):
        end = time.monotonic() + timeout
        while not (result := condition()):
            if time.monotonic() > end:
                raise TimeoutError(
                    f"modes: {self.modes[-5:]}; statuses: {self.statuses}"
                )
            self._spinner.spin_once(0.02)
        return result

    def wait_for(self, *modes):
        self.wait(lambda: self.mode in modes)

    def also_spin(self, node):
        self._spinner.add_node(node)

    def wait_until_ready(self):
        """Until the bridge has states and a watchdog, and no guard objects."""
        messages = {"estimator": "running", "guards": "all clear"}
        self.wait(
            lambda: (
                self.mode
                and all(
                    self.statuses.get(k, {}).get("message") == v
                    for k, v in messages.items()
                )
            )
        )

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= end, seconds + 1)

    def request(self, kind, name, patience=2.0, **fields):
        if name not in self._by_name:
            self._by_name[name] = self.create_client(kind, name)
        client = self._by_name[name]
        self.wait(client.service_is_ready)
        for _ in range(
            10
        ):  # a call is lost if it goes to a node that has just been replaced
            reply = client.call_async(kind.Request(**fields))
            with suppress(TimeoutError):
                return self.wait(reply.result, patience)
        raise TimeoutError(f"{name} does not answer")

    def call(self, action):
        return self.request(Trigger, f"bridge/{action}")

    def insist(self, action):
        """Call until it is accepted, as a guard takes a moment to clear."""
        self.wait(lambda: self.call(action).success or self.pause(0.1))

    def set(self, node, name, value, patience=2.0):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.request(
            SetParameters, f"{node}/set_parameters", patience, parameters=parameters
        ).results[0]

    def load_parameters(self, node, changes):
        """As ``ros2 param dump`` and ``load`` do. Returns each refusal, by name."""
        names = self.request(ListParameters, f"{node}/list_parameters").result.names
        values = self.request(
            GetParameters, f"{node}/get_parameters", names=names
        ).values
        parameters = [
            Parameter(name, value=changes[name]).to_parameter_msg()
            if name in changes
            else ParameterMessage(name=name, value=value)
            for name, value in zip(names, values)
        ]
        results = self.request(
            SetParameters, f"{node}/set_parameters", 10.0, parameters=parameters
        ).results
        return {
            name: one.reason for name, one in zip(names, results) if not one.successful
        }

    @contextmanager
    def listening(self, kind, topic, qos=100):
        messages = []
        subscription = self.create_subscription(kind, topic, messages.append, qos)
        try:
            yield messages
        finally:
            self.destroy_subscription(subscription)

    @contextmanager
    def sending(self, topic, message):
        publisher = self.create_publisher(type(message), topic, 1)
        timer = self.create_timer(0.05, lambda: publisher.publish(message))
        try:
            yield
        finally:
            self.destroy_timer(timer)
            self.destroy_publisher(publisher)

    def driving(self, vx):
        return self.sending("cmd_vel", Twist(linear=Vector3(x=vx)))

    def speed(self, topic, seconds):
        """The mean forward speed on an odometry topic over the next `seconds`."""
        with self.listening(Odometry, topic) as messages:
            self.wait(lambda: len(messages) >= 50 * seconds)
        return np.mean([message.twist.twist.linear.x for message in messages])

    def hold(self):
        """From any mode to one in which the motors are stiff."""

        def is_stand_accepted():
            # A guard that is still laying the robot down latches a moment later.
            if self.mode == "damping":
                self.insist("reset")
                self.wait_for("ready")
            return self.call("stand").success or self.pause(0.1)

        self.wait(lambda: self.mode)
        self.wait(is_stand_accepted)
        self.wait(lambda: self.mode in ("rising", *AT_REST) and not self.fault)

    def stand(self):
        for _ in range(
            3
        ):  # a stall of the whole machine can trip a guard on the way up
            self.hold()
            self.wait(lambda: self.mode in (*AT_REST, "damping"))
            if self.mode in AT_REST:
                return
        raise TimeoutError(f"cannot stand: {self.statuses}")

    def walk(self):
        self.stand()
        self.insist("walk")
        self.wait_for("walking")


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
                [sys.executable, "-m", f"legbridge.ros.{name}", *arguments]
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
        job = Job(process, *sorted(descendants(process.pid), key=_is_watchdog))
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


def as_from_a_shell(command, output=subprocess.PIPE):
    """In its own process group, and open to SIGINT even under background tests."""

    def prepare():
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    streams = {
        "stdin": subprocess.DEVNULL,
        "stdout": output,
        "stderr": subprocess.STDOUT,
    }
    return subprocess.Popen(command, text=True, preexec_fn=prepare, **streams)


class Terminal:
    """A pseudo-terminal, which can be frozen as by Ctrl-S."""

    def __init__(self):
        self.text = ""
        self._screen, self._device = os.openpty()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def run(self, command):
        return as_from_a_shell(command, self._device)

    @contextmanager
    def frozen(self, frozen=True):
        termios.tcflow(self._device, termios.TCOOFF if frozen else termios.TCOON)
        try:
            yield
        finally:
            termios.tcflow(self._device, termios.TCOON)

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._screen, 4096):
                self.text += data.decode(errors="replace")


def legbridge(*words):
    """The command, once it has started its nodes."""
    process = as_from_a_shell([sys.executable, "-m", "legbridge", *map(str, words)])
    while process.poll() is None and len(descendants(process.pid)) < {
        "sim": 3,
        "robot": 2,
    }.get(words[0], 0):
        time.sleep(0.05)
    time.sleep(0.1)
    for node in descendants(process.pid):
        favour(node)
    return process


def descendants(pid):
    """The ids of a process's children, and of theirs."""
    children = [
        int(word)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for word in path.read_text().split()
    ]
    return children + [inner for child in children for inner in descendants(child)]


def _is_watchdog(pid):
    return any(
        word.endswith("watchdog")
        for word in Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    )


def is_running(pid):
    with suppress(OSError):
        return (
            Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        )
    return False
