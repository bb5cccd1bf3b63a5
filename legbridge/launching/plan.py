"""Which nodes run with which arguments, for the launch files and the commands alike."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from typing import Mapping, TypeVar

from legbridge.config.parameters import flatten
from legbridge.config.reader import load_parameters
from legbridge.control.bridge_parameters import BridgeParameters
from legbridge.control.watchdog import WatchdogParameters
from legbridge.drivers.joint_state.commands import state_topics
from legbridge.errors import InputError
from legbridge.files.resources import shipped
from legbridge.policy.loading import SHIPPED_POLICIES, robot_of
from legbridge.robot import Robot, shipped_names
from legbridge.sim.parameters import SimParameters

T = TypeVar("T")
_FILES = {"sim": "config/sim.yaml"}
BAD_INPUT = 2
"""The exit status of a node that has refused its input, and said why."""
SHUTDOWN_DELAY = 3.0
"""How long after a node's death the others are asked to stop, s."""
EXIT_TIME = 12.0
"""How long a node may take to exit, s: 5 of damping, and 4 to save the black box."""
HELP = {
    "policy": "a bundle, or the shipped trot or stairs; the trot by default",
    "robot": "a robot's name or file; by default the one that the policy is for",
    "driver": "unitree or joint_state; by default as the robot's file says",
    "estimator": "an estimator file; the shipped one by default",
    "params": "a ROS parameter file, applied over the shipped ones",
    "record": "record to this new MCAP file, or to a new one in this folder/",
    "namespace": "a ROS namespace for all nodes and topics",
    "shadow": "run estimator, policy and guards, but send nothing to the robot",
    "passive": "only estimate, publish and record, while another controller drives",
    "view": "show the robot in a browser",
    "use_sim_time": "publish /clock, and stamp messages with it",
}
_COMMON = ("policy", "robot", "driver", "estimator", "params", "record", "namespace")
SIM_OPTIONS = (*_COMMON, "view", "use_sim_time")
ROBOT_OPTIONS = (*_COMMON, "shadow", "passive")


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

    def __post_init__(self) -> None:
        if not re.fullmatch(
            r"(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?", self.namespace, re.ASCII
        ):
            raise InputError(
                f"the namespace {self.namespace!r} is not a ROS name; "
                "use letters, digits and _, as in go2_a"
            )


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
    files = (shipped(_FILES.get(node, "config/bridge.yaml")), options.params)
    try:
        return load_parameters(kind, node, files, namespace=options.namespace)
    except InputError:
        return kind()


def exit_time(node: str, options: Options) -> float:
    """How long a launcher must wait for a node that it has asked to stop, s."""
    if node == "watchdog":
        return EXIT_TIME + shared_settings(WatchdogParameters, node, options).duration
    return EXIT_TIME


def bridge_values(options: Options) -> dict[str, str | bool]:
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


def nodes(options: Options, simulated: bool) -> dict[str, list[str]]:
    """The arguments of each node, in the order in which the nodes should stop."""
    values = {"bridge": bridge_values(options), "watchdog": {}}
    if simulated:
        bridge, sim = _simulated_values(options)
        values["bridge"].update(bridge)
        values["watchdog"]["simulated"] = True
        values["sim"] = sim
    return {name: ros_arguments(options, own) for name, own in values.items()}


def _simulated_values(
    options: Options,
) -> tuple[dict[str, str | bool], dict[str, str | bool]]:
    """For the bridge and for the simulator, which must agree on robot and driver."""
    given = shared_settings(BridgeParameters, "bridge", options)
    world = shared_settings(SimParameters, "sim", options)
    robot = name_or_path(options.robot) or given.robot
    driver = options.driver or given.driver or world.driver
    policy = name_or_path(options.policy) or next(iter(given.policy_files), "")
    bridge: dict[str, str | bool] = {
        "simulated": True,
        "follow_trainer": True,
        "driver": driver,
    }
    if not policy and (robot or world.robot).lower() in ("", "go2"):
        bridge["policies"] = "[trot, stairs]"
        bridge["get_up_policy"] = "" if given.get_up_policy else "get-up"
    sim: dict[str, str | bool] = {
        "robot": "" if world.robot else robot or policy,
        "driver": driver,
        "isolated": True,
        "view": options.view,
        "publish_clock": options.use_sim_time,
    }
    if given.inputs.map_type != BridgeParameters().inputs.map_type:
        sim["map.type"] = given.inputs.map_type
    defaults = flatten(BridgeParameters().joint_state)
    for name, value in flatten(given.joint_state).items():
        if value != defaults[name]:
            sim[f"joint_state.{name}"] = json.dumps(value)
    return bridge, sim


def joint_states_topic(options: Options, simulated: bool) -> str:
    """Where a display finds the angles: on the hardware's topic, or the bridge's."""
    given = shared_settings(BridgeParameters, "bridge", options)
    world = shared_settings(SimParameters, "sim", options)
    drivers = (options.driver, given.driver, world.driver if simulated else "")
    if next(filter(None, drivers), chosen_robot(options).driver) != "joint_state":
        return "joint_states"
    return state_topics(given.joint_state)[0].in_simulation(simulated).name


def chosen_robot(options: Options) -> Robot:
    given = shared_settings(BridgeParameters, "bridge", options)
    sources = (options.robot, given.robot, options.policy, *given.policy_files)
    return robot_of(next(filter(None, sources), ""))


def name_or_path(source: str) -> str:
    is_name = source in SHIPPED_POLICIES or source.lower() in shipped_names()
    return source if is_name else absolute(source)
