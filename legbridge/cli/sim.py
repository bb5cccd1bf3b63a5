"""Run what sim.launch.py starts, with a live status line and a closing summary."""

from __future__ import annotations

import argparse
import math
import os
import shutil
import sys
import time
from contextlib import suppress

from legbridge.cli.nodes import add_options, checked_options
from legbridge.errors import InputError
from legbridge.files import shipped
from legbridge.parameter_files import load_parameters
from legbridge.policy.bundle import robot_of
from legbridge.robot import Robot
from legbridge.ros.launching import plan as launching
from legbridge.ros.launching.processes import Processes
from legbridge.ros.network import joining_instructions
from legbridge.ros.signals import StopSignal
from legbridge.sim.launching import SimulationPlan
from legbridge.sim.parameters import SimParameters

EXAMPLE = "legbridge sim --duration 15 --command 0.5 0 0"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--command",
        nargs=3,
        type=float,
        metavar=("VX", "VY", "WZ"),
        help="stand up and walk at this velocity (m/s, m/s, rad/s); "
        "without it the robot waits for an operator",
    )
    parser.add_argument(
        "--duration",
        type=float,
        default=math.inf,
        metavar="S",
        help="seconds; until Ctrl-C by default",
    )
    add_options(parser, SimulationPlan.OPTIONS)


def _check(
    arguments: argparse.Namespace, options: launching.Options, robot: Robot
) -> None:
    if not arguments.duration > 0:
        raise InputError(
            f"--duration must be above 0 seconds, not {arguments.duration:g}"
        )
    if not all(map(math.isfinite, arguments.command or ())):
        raise InputError("--command must be three finite numbers, such as 0.5 0 0")
    if options.alone and arguments.command:
        raise InputError("--alone starts no bridge, so leave out --command")

    files = (shipped("config/sim.yaml"), options.params)
    given = {"world.harness": options.harness} if options.harness else {}
    world = load_parameters(SimParameters, "sim", files, given, options.namespace)
    if world.robot:
        robot.require_same_legs(
            robot_of(world.robot), "the simulator's parameter robot"
        )


def _show(text: str, end: str = "\n") -> None:
    # The terminal may have gone, and the nodes must still be stopped in order.
    with suppress(OSError):
        print(f"\r\033[K{text}" if sys.stdout.isatty() else text, end=end, flush=True)


def run(arguments: argparse.Namespace) -> int:
    options, _, models = checked_options(arguments, SimulationPlan.OPTIONS)
    _check(arguments, options, models.robot)
    plan = SimulationPlan(options)
    os.environ.update(plan.environment)
    from legbridge.ros.node import ros_context
    from legbridge.sim.observer import Observer

    _show(joining_instructions(plan.environment))
    if options.alone:
        return _run_alone(plan, arguments.duration)
    if arguments.command is None:
        _show(
            "The robot waits for an operator, such as 'legbridge drive' there. "
            "Ctrl-C ends the simulation."
        )
    stop = StopSignal()
    with Processes(plan, stop) as processes, ros_context() as context:
        observer = Observer(context, options.namespace, arguments.command)

        def show_status() -> None:
            if sys.stdout.isatty():
                _show(observer.status_line(shutil.get_terminal_size().columns), "")
            elif observer.elapsed:
                _show(observer.status_line())

        observer.every(0.1 if sys.stdout.isatty() else 1.0, show_status)
        while not (observer.is_over(arguments.duration) or processes.over()):
            observer.spin_once()
        summary = observer.summary()
        failed = bool(observer.trouble())
        observer.destroy_node()
    if processes.status == 2:
        return 2
    _show(summary)
    return int(failed or processes.status)


def _run_alone(plan: SimulationPlan, duration: float) -> int:
    from legbridge.ros.node import ros_context
    from legbridge.sim.rehearsal import TypedRemote

    _show(
        "Run 'legbridge doctor' and 'legbridge robot' there. To press the remote's "
        "buttons, type a chord such as L2+A here, and Enter. Ctrl-C ends this."
    )
    end = time.monotonic() + duration
    with Processes(plan, StopSignal()) as processes, ros_context() as context:
        remote = TypedRemote(context, plan.options.namespace)
        while time.monotonic() < end and not processes.over():
            remote.spin_once()
        remote.destroy_node()
    return processes.status
