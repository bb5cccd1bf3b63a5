"""Check this machine, the network and the robot. It exits with 1 if anything fails."""

from __future__ import annotations

import argparse
import importlib.util
import platform
from pathlib import Path
from typing import Iterator

from legbridge.cli.nodes import add_options, checked_options
from legbridge.control.parameters import BridgeParameters
from legbridge.control.refusals import policy_finding
from legbridge.control.slots import Slots
from legbridge.drivers.registry import create_driver
from legbridge.errors import LegbridgeError
from legbridge.events import Finding, Level
from legbridge.policy.bundle import Policy
from legbridge.robot import Robot
from legbridge.ros.doctor import machine
from legbridge.ros.network import cyclone_version, discovery_harms_robot, distribution
from legbridge.train.probe import probe_gpu

EXAMPLE = "legbridge doctor --policy policy.onnx"
_OPTIONS = ("policy", "robot", "driver", "estimator", "params", "namespace")
_MARKS = {Level.OK: "ok", Level.WARN: "warn", Level.ERROR: "FAIL"}
_ROUTES = Path("/proc/net/route")
_MEMORY_MAP = Path("/proc/self/maps")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, _OPTIONS)


def _kernel_text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _network(
    namespace: str, robot: Robot, parameters: BridgeParameters, needs_map: bool
) -> Iterator[Finding]:
    try:
        import rclpy

        from legbridge.ros.doctor.examination import Examination
        from legbridge.ros.map_reader import map_topic
        from legbridge.ros.messages import message_type
        from legbridge.ros.node import ros_context
    except ImportError as error:
        remedy = (
            "source your ROS 2 installation's setup.bash; "
            "or, to simulate, pip install '.[ros]' in legbridge's folder"
        )
        yield Finding(
            "ros",
            Level.ERROR,
            f"cannot be loaded ({str(error).splitlines()[0]})",
            remedy,
        )
        return
    yield Finding(
        "ros",
        Level.OK,
        f"{distribution() or 'an unknown distribution'}, "
        f"on Python {platform.python_version()}",
    )
    implementation = rclpy.get_rmw_implementation_identifier()
    yield machine.middleware(implementation)
    # Asking for the implementation has loaded its libraries.
    version = cyclone_version(_kernel_text(_MEMORY_MAP))
    is_unitree = (parameters.driver or robot.driver) == "unitree"
    if is_unitree:
        yield machine.domain()
        yield machine.interface(_kernel_text(_ROUTES), implementation, version)
    if version and "cyclonedds" in implementation:
        cyclone = machine.cyclone(version)
        if is_unitree or cyclone.level == Level.ERROR:
            yield cyclone
        if cyclone.level == Level.ERROR:
            return
    if discovery_harms_robot(implementation):
        return
    try:
        driver = create_driver(robot, parameters)
        kinds = [topic.kind for topic in (*driver.state_topics, *driver.request_topics)]
        maps = [map_topic(parameters.inputs).kind] if needs_map else []
        for kind in (*kinds, *maps, "tf2_msgs/TFMessage"):
            message_type(kind)
        package = kinds[0].partition("/")[0]
        text = f"built-in types stand in for {package}"
        if importlib.util.find_spec(package):
            text = f"{package} is installed"
        yield Finding("messages", Level.OK, text)
        with ros_context() as context:
            node = Examination(context, namespace, robot, parameters)
            try:
                yield from node.findings()
            finally:
                node.destroy_node()
    except LegbridgeError as error:
        yield Finding("ros", Level.ERROR, *str(error).rsplit("; ", 1))


def _gpu() -> Finding:
    """Only training uses one, so its absence is no failure."""
    if importlib.util.find_spec("torch") is None:
        return Finding(
            "gpu",
            Level.OK,
            "not tried: only training uses one, and torch is not installed",
        )
    probe = probe_gpu()
    if probe.works:
        return Finding("gpu", Level.OK, probe.finding)
    return Finding(
        "gpu", Level.WARN, f"training will use the CPU: {probe.finding}", probe.remedy
    )


def _examine(arguments: argparse.Namespace) -> Iterator[Finding]:
    runtime = machine.runtime()
    if runtime.level == Level.ERROR:  # the options cannot be read without their models
        yield runtime
        return
    options, bridge, models = checked_options(arguments, _OPTIONS)
    yield runtime
    others = filter(None, [models.fallback, models.get_up])
    for policy in (*(slot.policy for slot in models.slots), *others):
        yield policy_finding(policy, bridge)
        if isinstance(policy, Policy):
            yield machine.inference(policy, models.estimator)
    contracts = Slots(tuple(models.slots), models.get_up).contracts
    needs_map = any(contract.scan_points is not None for contract in contracts)
    yield from _network(options.namespace, models.robot, bridge, needs_map)
    yield _gpu()


def run(arguments: argparse.Namespace) -> int:
    failures = 0
    for finding in _examine(arguments):
        failures += finding.level == Level.ERROR
        print(
            f"{_MARKS[finding.level]:<5} {finding.name:<11} {finding.text}", flush=True
        )
        if finding.level != Level.OK:
            print(f"{'':<17} remedy: {finding.remedy}", flush=True)
    print(f"{failures} of the checks failed." if failures else "No check failed.")
    return int(failures > 0)
