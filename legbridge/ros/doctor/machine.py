"""What `legbridge doctor` can tell about this machine, with no network and no ROS."""

from __future__ import annotations

import ipaddress
import os
import socket
import statistics
import time
from typing import Collection, Iterable, Mapping

import numpy as np

from legbridge.control.situation import StateEstimator
from legbridge.events import Finding, Level
from legbridge.policy import onnx_runtime
from legbridge.policy.bundle import Policy
from legbridge.robot import GRAVITY
from legbridge.ros.network import (
    ROBOT_DOMAIN,
    current_domain,
    cyclone_configuration,
    discovery_harms_robot,
    distribution,
)
from legbridge.state import RobotState

_ROBOT_NETWORK = ipaddress.ip_network("192.168.123.0/24")
_STATE_PERIOD = 0.002  # s
_ROBOT_CYCLONE = (0, 10)
_INTERFACES_SINCE = (0, 9)  # the first Cyclone DDS that knows the element Interfaces
_UNITREE_WORKSPACE = (
    "source Unitree's cyclonedds_ws/install/setup.bash, which has Cyclone DDS 0.10 "
    "(the stock Jetson's shell does so if you answer its prompt with 1)"
)
# What ROS calls a node whose entry in the graph it has not been able to read.
_UNREAD_NODES = ("_NODE_NAME_UNKNOWN_", "_CREATED_BY_BARE_DDS_APP_")


def runtime() -> Finding:
    """Must come before any model is loaded, since that may abort the process."""
    cause = onnx_runtime.abort_cause()
    if cause:
        return Finding("onnxruntime", Level.ERROR, cause, onnx_runtime.REMEDY)
    version = onnx_runtime.installed_version() or "an unknown version"
    if onnx_runtime.may_need_all_cores():
        text = f"{version} works now, but may abort in a power mode with fewer cores"
        remedy = f"install onnxruntime=={onnx_runtime.ROBOT_VERSION}"
        return Finding("onnxruntime", Level.WARN, text, remedy)
    return Finding("onnxruntime", Level.OK, version)


def inference(policy: Policy, estimator: StateEstimator) -> Finding:
    """One estimator update and one policy step should fit between two states."""
    times = []
    for step in range(200):
        state = RobotState(
            time=step * policy.period,
            q=policy.default_pose,
            dq=np.zeros(12),
            tau=np.zeros(12),
            quaternion=np.array([1.0, 0, 0, 0]),
            gyro=np.zeros(3),
            accel=np.array([0, 0, GRAVITY]),
        )
        start = time.perf_counter()
        policy.step(state, estimator.update(state).velocity, (0.0, 0.0, 0.0))
        times.append(time.perf_counter() - start)
    median = statistics.median(times)
    level = Level.OK
    if median >= _STATE_PERIOD:
        level = Level.WARN if median < policy.period / 2 else Level.ERROR
    text = (
        f"estimator and policy take {median * 1e3:.2f} ms "
        f"of each {policy.period * 1e3:g} ms step"
    )
    return Finding(
        "inference",
        level,
        text,
        "end other work, choose the highest power mode, or use a smaller policy",
    )


def middleware(implementation: str) -> Finding:
    if distribution() >= "kilted" and "fastrtps" in implementation:
        level = Level.ERROR if discovery_harms_robot(implementation) else Level.WARN
        text = (
            f"{implementation}: from Kilted on, its default discovery crashes the "
            "robot's Cyclone DDS 0.10.2"
        )
        remedy = (
            "export RMW_IMPLEMENTATION=rmw_cyclonedds_cpp, or set "
            "fastdds.type_propagation to disabled in a profile"
        )
        return Finding("middleware", level, text, remedy)
    if "cyclonedds" in implementation or current_domain() != ROBOT_DOMAIN:
        return Finding("middleware", Level.OK, implementation)
    text = f"{implementation}, while Unitree supports Cyclone DDS"
    return Finding(
        "middleware",
        Level.WARN,
        text,
        "install rmw_cyclonedds_cpp and export RMW_IMPLEMENTATION=rmw_cyclonedds_cpp",
    )


def cyclone(version: tuple[int, ...]) -> Finding:
    """`version` is that of the Cyclone DDS in use. Foxy's own is 0.7."""
    name = f"Cyclone DDS {'.'.join(map(str, version))}"
    if version < _INTERFACES_SINCE and "<interfaces" in cyclone_configuration().lower():
        text = f"{name} cannot start: it does not know Interfaces, in CYCLONEDDS_URI"
        return Finding("cyclone", Level.ERROR, text, _UNITREE_WORKSPACE)
    if version < _ROBOT_CYCLONE and current_domain() == ROBOT_DOMAIN:
        text = f"{name}, while Unitree supports 0.10"
        return Finding("cyclone", Level.WARN, text, _UNITREE_WORKSPACE)
    return Finding("cyclone", Level.OK, name)


def neighbours(node_names: Iterable[str]) -> Finding:
    """`node_names` are those of the publishers of /rosout, which every ROS node has."""
    unread = sum(name in _UNREAD_NODES for name in node_names)
    if not unread:
        return Finding("nodes", Level.OK, "none is from an incompatible distribution")
    text = (
        f"{unread} cannot be identified, as when Foxy or Humble meets Iron or later; "
        "that floods the log with 'invalid data size'"
    )
    remedy = (
        "use one ROS distribution in this domain; run 'ros2 daemon stop' on the other"
    )
    return Finding("nodes", Level.WARN, text, remedy)


def command_readers(
    readers: Mapping[str, Collection[str]], states: Mapping[str, str] | None
) -> Finding:
    """`readers` names each command topic's nodes, apart from our own.

    `states` has ros2_control's controllers. It is empty without a controller manager,
    and None if that cannot be asked.
    """
    for topic, nodes in readers.items():
        if not nodes:
            remedy = "start a forward command controller for it; see docs/your-robot.md"
            return Finding("commands", Level.ERROR, f"nothing reads {topic}", remedy)
        # A controller subscribes when it is configured, and obeys only once active.
        known = {node: states[node] for node in nodes if states and node in states}
        if known and "active" not in known.values():
            node, state = known.popitem()
            remedy = f"run ros2 control set_controller_state {node} active"
            return Finding(
                "commands", Level.ERROR, f"{node} reads {topic}, but is {state}", remedy
            )
    if states is None:
        text = "the controller manager does not tell whether the readers are active"
        remedy = "install controller_manager_msgs, or see ros2 control list_controllers"
        return Finding("commands", Level.WARN, text, remedy)
    return Finding("commands", Level.OK, "each command topic has a reader")


def domain() -> Finding:
    if current_domain() == ROBOT_DOMAIN:
        return Finding("domain", Level.OK, "0, the robot's")
    text = f"{current_domain()}, which suits a simulation; a real Go2 is in domain 0"
    return Finding(
        "domain",
        Level.WARN,
        text,
        "for a real robot, use a new terminal and unset ROS_DOMAIN_ID",
    )


def interface(
    routes: str, implementation: str, cyclone_version: tuple[int, ...] | None = None
) -> Finding:
    """`routes` is the text of /proc/net/route."""
    if current_domain() != ROBOT_DOMAIN:
        return Finding(
            "interface", Level.OK, "none is needed outside the robot's domain"
        )
    wired = [
        name
        for name, destination, *_ in map(str.split, routes.splitlines()[1:])
        if ipaddress.ip_address(socket.ntohl(int(destination, 16))) in _ROBOT_NETWORK
    ]
    if not wired:
        remedy = (
            "plug in the cable, and give that interface a fixed address such as "
            "192.168.123.99/24"
        )
        return Finding(
            "interface",
            Level.ERROR,
            f"none is on the robot's network, {_ROBOT_NETWORK}",
            remedy,
        )
    for name, values in (
        ("ROS_LOCALHOST_ONLY", ("1",)),
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", ("LOCALHOST", "OFF")),
    ):
        if os.environ.get(name) in values:
            return Finding(
                "interface",
                Level.ERROR,
                f"{name} keeps ROS off {wired[0]}",
                f"unset {name}",
            )
    configuration = cyclone_configuration()
    is_named = any(word in configuration for word in (*wired, "192.168.123."))
    if "cyclonedds" in implementation and not is_named:
        choice = f'<Interfaces><NetworkInterface name="{wired[0]}"/></Interfaces>'
        if cyclone_version and cyclone_version < _INTERFACES_SINCE:
            choice = f"<NetworkInterfaceAddress>{wired[0]}</NetworkInterfaceAddress>"
        xml = f"<CycloneDDS><Domain><General>{choice}</General></Domain></CycloneDDS>"
        remedy = f"export CYCLONEDDS_URI='{xml}'"
        return Finding(
            "interface",
            Level.WARN,
            f"CYCLONEDDS_URI does not name {wired[0]}, the robot's",
            remedy,
        )
    return Finding("interface", Level.OK, f"{wired[0]} is on the robot's network")
