"""The parts that the launch files are made of."""

from __future__ import annotations

import sys
from typing import Any, Callable, Mapping

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown, TimerAction
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from legbridge.core.errors import InputError, unknown_name
from legbridge.core.urdf import robot_description
from legbridge.files.resources import shipped
from legbridge.ros import launching
from legbridge.ros.launching import HELP, Options
from legbridge.ros.network import joining_instructions, simulation_environment

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def launch_description(
    file_name: str, arguments: Mapping[str, tuple[str | bool, str]], actions: Callable[[dict[str, Any]], list[Any]]
) -> LaunchDescription:
    """`arguments` maps each name to its default and meaning. `actions` gets their values, as text or bool."""

    def build(context: Any) -> list[Any]:
        # ros2 launch ignores a name that nothing declares, so shdow:=true would arm the robot. A file that includes
        # ours has names of its own.
        if any(word.endswith(file_name) for word in sys.argv):
            for name in {word.partition(":=")[0] for word in context.argv if ":=" in word} - set(arguments):
                raise unknown_name("launch argument", name, arguments)
        values = {name: context.launch_configurations[name] for name in arguments}
        for name in (name for name, (default, _) in arguments.items() if isinstance(default, bool)):
            if values[name].lower() not in _BOOLEANS:
                raise InputError(f"the launch argument {name} must be true or false, not {values[name]!r}")
            values[name] = _BOOLEANS[values[name].lower()]
        return actions(values)

    declarations = [
        DeclareLaunchArgument(name, default_value="false" if default is False else str(default), description=meaning)
        for name, (default, meaning) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=build)])


def node(name: str, arguments: list[str], environment: Mapping[str, str], on_exit: Any = None) -> Node:
    """One of our nodes. Parameter files go to it unread, so that its own reader sees them as they were written."""
    return Node(
        package="legbridge",
        executable=name,
        arguments=arguments,
        additional_env=dict(environment),
        output="screen",
        on_exit=on_exit,
    )


def robot_actions(options: Options, environment: Mapping[str, str], rviz: bool = False) -> list[Any]:
    """The bridge and the watchdog; and, given a simulation's `environment`, the simulator."""

    def end(event: Any, context: Any) -> Any:
        if context.is_shutdown:
            return None
        shutdown = Shutdown(reason=f"{event.process_name} has ended")
        return shutdown if event.returncode == 2 else TimerAction(period=launching.AFTERMATH, actions=[shutdown])

    actions = [LogInfo(msg=joining_instructions(environment))] if environment else []
    for name, arguments in launching.nodes(options, simulated=bool(environment)).items():
        # What the loss of the watchdog means is for the bridge to decide.
        actions.append(node(name, arguments, environment, None if name == "watchdog" else end))
    return actions + (_rviz_actions(options, environment) if rviz else [])


def _rviz_actions(options: Options, environment: Mapping[str, str]) -> list[Any]:
    namespace = options.namespace.strip("/")
    prefix = f"{namespace}/" if namespace else ""
    common = {"namespace": f"/{namespace}", "additional_env": dict(environment)}
    clock = {"use_sim_time": options.use_sim_time}
    links = {"robot_description": robot_description(), "frame_prefix": prefix, "publish_frequency": 50.0}
    view = ["-d", str(shipped("config/go2.rviz")), "-f", f"{prefix}odom"]
    return [
        Node(package="robot_state_publisher", executable="robot_state_publisher", parameters=[links, clock], **common),
        Node(package="rviz2", executable="rviz2", arguments=view, parameters=[clock], **common),
    ]


def bridge_launch(file_name: str, simulated: bool) -> LaunchDescription:
    """The whole of ``sim.launch.py`` or ``robot.launch.py``."""
    names = launching.SIM_OPTIONS if simulated else launching.ROBOT_OPTIONS
    arguments = {name.replace("params", "params_file"): (getattr(Options, name), HELP[name]) for name in names}
    arguments["rviz"] = (False, "start robot_state_publisher and RViz")

    def actions(values: dict[str, Any]) -> list[Any]:
        rviz, params = values.pop("rviz"), values.pop("params_file")
        return robot_actions(Options(params=params, **values), simulation_environment() if simulated else {}, rviz)

    return launch_description(file_name, arguments, actions)
