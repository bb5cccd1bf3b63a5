"""The parts that the launch files are made of."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import tempfile
from functools import wraps
from typing import Any, Callable, Mapping, TypeVar

from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnShutdown
from launch.events import matches_action
from launch.events.process import SignalProcess
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from legbridge.errors import InputError, LegbridgeError, explained, unknown_name
from legbridge.robot.urdf import robot_description
from legbridge.ros.launching import plan as launching
from legbridge.ros.launching.plan import HELP, Options, Plan
from legbridge.ros.network import joining_instructions
from legbridge.ros.signals import LAUNCHER_VARIABLE

T = TypeVar("T")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def refusing(
    build: Callable[..., T], wrap: Callable[[list[Any]], T]
) -> Callable[..., T]:
    """`build`, but bad input or a missing extra ends the launch with one message.

    Launch would show a traceback, and has no way to set its exit status.
    """

    @wraps(build)
    def guarded(*arguments: Any) -> T:
        try:
            return build(*arguments)
        except (LegbridgeError, ModuleNotFoundError) as error:
            print(f"legbridge: {explained(error)}", file=sys.stderr, flush=True)
            atexit.register(os._exit, launching.BAD_INPUT)
            return wrap([Shutdown(reason="legbridge has refused its input")])

    return guarded


def launch_file(
    generate: Callable[[], LaunchDescription],
) -> Callable[[], LaunchDescription]:
    """For a ``generate_launch_description`` that imports an extra."""
    return refusing(generate, LaunchDescription)


def launch_description(
    file_name: str,
    arguments: Mapping[str, tuple[str | bool, str]],
    actions: Callable[[dict[str, Any]], list[Any]],
) -> LaunchDescription:
    """`arguments` has each name's default and meaning. `actions` gets their values."""

    def build(context: Any) -> list[Any]:
        # A file that includes ours has arguments of its own.
        if any(word.endswith(file_name) for word in sys.argv):
            _refuse_unknown_arguments(context.argv, arguments)
        values = {name: context.launch_configurations[name] for name in arguments}
        for name, (default, _) in arguments.items():
            if isinstance(default, bool):
                values[name] = _boolean(name, values[name])
        return actions(values)

    declarations = [
        DeclareLaunchArgument(
            name,
            default_value="false" if default is False else str(default),
            description=meaning,
        )
        for name, (default, meaning) in arguments.items()
    ]
    return LaunchDescription(
        [*declarations, OpaqueFunction(function=refusing(build, list))]
    )


def _refuse_unknown_arguments(words: list[str], known: Mapping[str, Any]) -> None:
    """ros2 launch ignores an undeclared name, so shdow:=true would arm the robot."""
    for word in words:
        name, separator, _ = word.partition(":=")
        if separator and name not in known:
            raise unknown_name("launch argument", name, known)


def _boolean(name: str, text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise InputError(
            f"the launch argument {name} must be true or false, not {text!r}"
        )
    return _BOOLEANS[text.lower()]


def node(
    name: str,
    arguments: list[str],
    environment: Mapping[str, str],
    on_exit: Any = None,
    exit_time: float = launching.EXIT_TIME,
) -> Node:
    """One of our nodes. Parameter files go to it unread, for its own reader."""
    return Node(
        package="legbridge",
        executable=name,
        arguments=arguments,
        additional_env={**environment, LAUNCHER_VARIABLE: str(os.getpid())},
        output="screen",
        on_exit=on_exit,
        sigterm_timeout=str(exit_time),
    )


def enter_simulation(environment: Mapping[str, str]) -> list[Any]:
    """Put the whole launch into the simulation, with any file that includes ours.

    Setting the variables reaches only what follows us in the same group. Launch has no
    public way to reach the rest, where a teleoperation node would drive a real robot.
    """

    def enter(context: Any) -> None:
        outer_groups = getattr(context, "_LaunchContext__environment_stack", [])
        for variables in (os.environ, *outer_groups):
            variables.update(environment)
        for candidate in gc.get_objects():
            if issubclass(type(candidate), ExecuteProcess):
                _move_into_simulation(candidate, environment)

    return [
        OpaqueFunction(function=enter),
        LogInfo(msg=joining_instructions(environment)),
    ]


def _move_into_simulation(
    action: ExecuteProcess, environment: Mapping[str, str]
) -> None:
    """Launch fixes each environment as it reads the file, before any start."""
    details = action.process_details
    if details is None:
        return
    variables = details["env"]  # on Foxy, None stands for our own
    if "pid" not in details:
        if variables is not None:
            variables.update(environment)
    elif (
        isinstance(action, Node)
        and (variables or {}).get("ROS_DOMAIN_ID") != environment["ROS_DOMAIN_ID"]
    ):
        raise InputError(
            f"{details['name']} was started before the simulation, in another DDS "
            "domain; include the simulation without a delay, or set ROS_DOMAIN_ID to a "
            "domain other than 0"
        )


def node_actions(plan: Plan, with_rviz: bool = False) -> list[Any]:

    def end(event: Any, context: Any) -> Any:
        if context.is_shutdown:
            return None
        shutdown = Shutdown(reason=f"{event.process_name} has ended")
        if event.returncode == launching.BAD_INPUT:
            return shutdown
        return TimerAction(period=launching.SHUTDOWN_DELAY, actions=[shutdown])

    environment = plan.environment
    actions = enter_simulation(environment) if environment else []
    for name, arguments in plan.nodes().items():
        # What the loss of the watchdog means is for the bridge to decide.
        on_exit = None if name == "watchdog" else end
        exit_time = plan.exit_time(name)
        action = node(name, arguments, environment, on_exit, exit_time)
        actions.append(action)
        if name == "watchdog":
            actions.append(_pass_on_ctrl_c(action))
    return actions + (_rviz_actions(plan) if with_rviz else [])


def _pass_on_ctrl_c(action: Node) -> RegisterEventHandler:
    """Launch leaves Ctrl-C to the terminal, which cannot reach another session."""

    def interrupt(event: Any, context: Any) -> Any:
        if not event.due_to_sigint or "pid" not in (action.process_details or {}):
            return None
        matcher = matches_action(action)
        sigint = SignalProcess(signal_number=signal.SIGINT, process_matcher=matcher)
        return EmitEvent(event=sigint)

    return RegisterEventHandler(OnShutdown(on_shutdown=interrupt))


def _rviz_actions(plan: Plan) -> list[Any]:
    for package in ("robot_state_publisher", "rviz2"):
        try:
            get_package_prefix(package)
        except PackageNotFoundError:
            raise InputError(
                f"rviz:=true needs the package {package}; install it, or leave rviz out"
            ) from None
    options = plan.options
    frames = plan.bridge.frames
    namespace = options.namespace.strip("/")
    prefix = f"{namespace}/" if namespace and frames.use_namespace else ""
    with tempfile.NamedTemporaryFile(
        "w", prefix="legbridge-", suffix=".rviz", delete=False
    ) as view:
        view.write(launching.rviz_configuration(frames, prefix))
    atexit.register(os.unlink, view.name)
    clock = {"use_sim_time": options.use_sim_time}
    links = {
        "robot_description": robot_description(plan.robot, frames.base, frames.imu),
        "frame_prefix": prefix,
        "publish_frequency": 50.0,
    }
    common = {"namespace": f"/{namespace}"}
    return [
        Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            parameters=[links, clock],
            remappings=[("joint_states", plan.joint_states_topic)],
            **common,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", view.name],
            parameters=[clock],
            **common,
        ),
    ]


def bridge_launch(file_name: str, kind: type[Plan]) -> LaunchDescription:
    """The whole of ``sim.launch.py`` or ``robot.launch.py``."""
    arguments = {
        name.replace("params", "params_file"): (getattr(Options, name), HELP[name])
        for name in kind.OPTIONS
    }
    arguments["rviz"] = (False, "start robot_state_publisher and RViz")

    def actions(values: dict[str, Any]) -> list[Any]:
        with_rviz = values.pop("rviz")
        params = values.pop("params_file")
        return node_actions(kind(Options(params=params, **values)), with_rviz)

    return launch_description(file_name, arguments, actions)
