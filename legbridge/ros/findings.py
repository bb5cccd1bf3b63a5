"""What `legbridge doctor` can tell about this machine without joining a network. This module needs no ROS."""

from __future__ import annotations

import ipaddress
import os
import socket
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from legbridge.core.events import Level
from legbridge.core.robot import GO2, GRAVITY
from legbridge.core.state import RobotState
from legbridge.files.estimator import Estimator
from legbridge.files.policy import Policy
from legbridge.ros.network import ROBOT_DOMAIN, current_domain, discovery_harms_robot, distribution

_ROBOT_NETWORK = ipaddress.ip_network("192.168.123.0/24")
_STATE_PERIOD = 0.002  # s


class Finding(NamedTuple):
    name: str
    level: Level
    text: str
    remedy: str = ""


def inference(policy: Policy, estimator: Estimator) -> Finding:
    """One estimator update and one policy step should fit between two states."""
    times = []
    for step in range(200):
        rest = np.zeros(12), np.zeros(12), np.array([1.0, 0, 0, 0]), np.zeros(3), np.array([0, 0, GRAVITY])
        state = RobotState(step * policy.period, GO2.standing_pose, *rest)
        start = time.perf_counter()
        policy.step(state, estimator.update(state).velocity, (0.0, 0.0, 0.0))
        times.append(time.perf_counter() - start)
    median = statistics.median(times)
    level = Level.OK if median < _STATE_PERIOD else Level.WARN if median < policy.period / 2 else Level.ERROR
    text = f"estimator and policy take {median * 1e3:.2f} ms of each {policy.period * 1e3:g} ms step"
    return Finding("inference", level, text, "end other work, choose the highest power mode, or use a smaller policy")


def middleware(implementation: str) -> Finding:
    if distribution() >= "kilted" and "fastrtps" in implementation:
        level = Level.ERROR if discovery_harms_robot(implementation) else Level.WARN
        text = f"{implementation}: from Kilted on, its default discovery crashes the robot's Cyclone DDS 0.10.2"
        remedy = (
            "export RMW_IMPLEMENTATION=rmw_cyclonedds_cpp, or set fastdds.type_propagation to disabled in a profile"
        )
        return Finding("middleware", level, text, remedy)
    if "cyclonedds" in implementation or current_domain() != ROBOT_DOMAIN:
        return Finding("middleware", Level.OK, implementation)
    text = f"{implementation}, while Unitree supports Cyclone DDS"
    return Finding(
        "middleware", Level.WARN, text, "install rmw_cyclonedds_cpp and export RMW_IMPLEMENTATION=rmw_cyclonedds_cpp"
    )


def domain() -> Finding:
    if current_domain() == ROBOT_DOMAIN:
        return Finding("domain", Level.OK, "0, the robot's")
    text = f"{current_domain()}, which suits a simulation; a real Go2 is in domain 0"
    return Finding("domain", Level.WARN, text, "for a real robot, use a new terminal and unset ROS_DOMAIN_ID")


def interface(routes: str, implementation: str) -> Finding:
    """`routes` is the text of /proc/net/route."""
    if current_domain() != ROBOT_DOMAIN:
        return Finding("interface", Level.OK, "none is needed outside the robot's domain")
    wired = [
        name
        for name, destination, *_ in map(str.split, routes.splitlines()[1:])
        if ipaddress.ip_address(socket.ntohl(int(destination, 16))) in _ROBOT_NETWORK
    ]
    if not wired:
        remedy = "plug in the cable, and give that interface a fixed address such as 192.168.123.99/24"
        return Finding("interface", Level.ERROR, f"none is on the robot's network, {_ROBOT_NETWORK}", remedy)
    for name, values in (("ROS_LOCALHOST_ONLY", ("1",)), ("ROS_AUTOMATIC_DISCOVERY_RANGE", ("LOCALHOST", "OFF"))):
        if os.environ.get(name) in values:
            return Finding("interface", Level.ERROR, f"{name} keeps ROS off {wired[0]}", f"unset {name}")
    configuration = os.environ.get("CYCLONEDDS_URI", "")
    with suppress(OSError):
        configuration = Path(configuration.replace("file://", "")).read_text(errors="replace")
    if "cyclonedds" in implementation and not any(word in configuration for word in (*wired, "192.168.123.")):
        xml = f'<General><Interfaces><NetworkInterface name="{wired[0]}"/></Interfaces></General>'
        remedy = f"export CYCLONEDDS_URI='<CycloneDDS><Domain>{xml}</Domain></CycloneDDS>'"
        return Finding("interface", Level.WARN, f"CYCLONEDDS_URI does not name {wired[0]}, the robot's", remedy)
    return Finding("interface", Level.OK, f"{wired[0]} is on the robot's network")
