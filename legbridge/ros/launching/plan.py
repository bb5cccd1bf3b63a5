"""Which nodes run with which arguments, for the launch files and the commands alike."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from typing import Dict, Mapping, TypeVar, Union

import yaml

from legbridge.control.parameters import BridgeParameters, FrameParameters
from legbridge.control.watchdog import WatchdogParameters
from legbridge.drivers.joint_state.commands import state_topics
from legbridge.errors import InputError
from legbridge.files import shipped
from legbridge.parameter_files import load_parameters
from legbridge.policy.bundle import (
    SHIPPED_CONTROLLERS,
    SHIPPED_POLICIES,
    is_controller,
    robot_of,
)
from legbridge.robot import Robot, shipped_names
from legbridge.topics import JOINT_STATES

T = TypeVar("T")
Values = Dict[str, Union[str, bool]]

CONFIGS = {
    "bridge": "config/bridge.yaml",
    "watchdog": "config/bridge.yaml",
    "sim": "config/sim.yaml",
}
COMMON_OPTIONS = (
    *("policy", "robot", "driver", "estimator", "params", "record", "namespace"),
)
BAD_INPUT = 2
"""The exit status of a node that has refused its input, and said why."""
SHUTDOWN_DELAY = 3.0
"""How long after a node's death the others are asked to stop, s."""
EXIT_TIME = 12.0
"""How long a node may take to exit, s: 5 of damping, and 4 to save the black box."""
HELP = {
    "policy": "a bundle, a controller as FILE.py:CLASS, or the shipped trot, stairs or "
    "sweep; the robot's trot by default",
    "robot": "a robot's name or file; by default the one that the policy is for",
    "driver": "unitree or joint_state; by default as the robot's file says",
    "estimator": "an estimator file; the shipped one by default",
    "params": "a ROS parameter file, applied over the shipped ones",
    "record": "record to this new MCAP file, or to a new one in this folder/",
    "namespace": "a ROS namespace for all nodes and topics",
    "shadow": "run estimator, policy and guards, but send nothing to the robot",
    "passive": "only estimate, publish and record, while another controller drives",
    "view": "show the robot in a browser",
    "harness": "hang the simulated robot's trunk at this height, m",
    "alone": "start only the robot, on the hardware's own topics, to rehearse "
    "`legbridge robot`",
    "use_sim_time": "publish /clock, and stamp messages with it",
}


@dataclass(frozen=True)
class Options:
    """See `HELP`. What is empty or false is left to the parameter files."""

    policy: str = ""
    estimator: str = ""
    params: str = ""
    record: str = ""
    namespace: str = ""
    shadow: bool = False
    passive: bool = False
    view: bool = False
    use_sim_time: bool = False
    robot: str = ""
    driver: str = ""
    harness: str = ""
    alone: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(
            r"(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?", self.namespace, re.ASCII
        ):
            raise InputError(
                f"the namespace {self.namespace!r} is not a ROS name; "
                "use letters, digits and _, as in go2_a"
            )


class Plan:
    """The nodes for a real robot."""

    OPTIONS: tuple[str, ...] = (*COMMON_OPTIONS, "shadow", "passive")

    def __init__(self, options: Options) -> None:
        self.options = options
        self.environment: dict[str, str] = {}
        """The variables that the nodes get on top of our own."""
        self.bridge = shared_settings(BridgeParameters, "bridge", options)

    def nodes(self) -> dict[str, list[str]]:
        """The arguments of each node, in the order in which the nodes should stop."""
        values = self._values().items()
        return {name: ros_arguments(self.options, own) for name, own in values}

    def _values(self) -> dict[str, Values]:
        return {"bridge": bridge_values(self.options), "watchdog": {}}

    def exit_time(self, node: str) -> float:
        """How long a launcher must wait for a node that it has asked to stop, s."""
        if node != "watchdog":
            return EXIT_TIME
        watchdog = shared_settings(WatchdogParameters, node, self.options)
        return EXIT_TIME + watchdog.duration

    @property
    def robot(self) -> Robot:
        return robot_of(self.robot_source)

    @property
    def robot_source(self) -> str:
        """The name or the file that says which robot it is, if any does."""
        options, bridge = self.options, self.bridge
        files = replace(bridge, policy=name_or_path(options.policy) or bridge.policy)
        sources = (name_or_path(options.robot), bridge.robot, *files.policy_files)
        return next((one for one in sources if one and not is_controller(one)), "")

    @property
    def named_driver(self) -> str:
        """It is empty if that is left to the robot's file."""
        return self.options.driver or self.bridge.driver

    @property
    def joint_states_topic(self) -> str:
        """Where a display finds the angles: the hardware's topic, or the bridge's."""
        if (self.named_driver or self.robot.driver) != "joint_state":
            return JOINT_STATES.name
        topic = state_topics(self.bridge.joint_state)[0]
        return topic.in_simulation(bool(self.environment)).name


def absolute(path: str) -> str:
    """Keeps a closing slash, which marks a folder that may not exist yet."""
    return os.path.join(os.getcwd(), os.path.expanduser(path)) if path else ""


def ros_arguments(options: Options, values: Mapping[str, str | bool]) -> list[str]:
    """One node's command line. Values that are empty or false are left out."""
    words = ["--ros-args"]
    if options.namespace:
        words += ["-r", f"__ns:=/{options.namespace.strip('/')}"]
    if options.params:
        words += ["--params-file", absolute(options.params)]
    for name, value in {**values, "use_sim_time": options.use_sim_time}.items():
        if value:
            words += ["-p", f"{name}:={'true' if value is True else value}"]
    return words


def shared_settings(kind: type[T], node: str, options: Options) -> T:
    """What a node will read; or the defaults, if it will refuse the file itself."""
    files = (shipped(CONFIGS[node]), options.params)
    try:
        return load_parameters(kind, node, files, namespace=options.namespace)
    except InputError:
        return kind()


def bridge_values(options: Options) -> Values:
    """The bridge's parameters that the options set, each empty or false if unset."""
    return {
        "policy": name_or_path(options.policy),
        "robot": name_or_path(options.robot),
        "driver": options.driver,
        "estimator": absolute(options.estimator),
        "record.path": absolute(options.record),
        "shadow": options.shadow,
        "passive": options.passive,
    }


def name_or_path(source: str) -> str:
    is_shipped = source in (*SHIPPED_POLICIES, *SHIPPED_CONTROLLERS)
    is_name = is_shipped or source.lower() in shipped_names()
    return source if is_name else absolute(source)


def rviz_configuration(frames: FrameParameters, prefix: str) -> str:
    """RViz's view as YAML. `prefix` stands before each frame, as in ``go2/``."""
    view = yaml.safe_load(shipped("config/go2.rviz").read_text(encoding="utf-8"))
    manager = view["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = prefix + frames.odom
    manager["Views"]["Current"]["Target Frame"] = prefix + frames.base
    for display in manager["Displays"]:
        if display["Class"] == "rviz_default_plugins/RobotModel":
            display["TF Prefix"] = prefix.rstrip("/")
    return yaml.safe_dump(view, sort_keys=False)
