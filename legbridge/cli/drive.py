"""``legbridge drive``."""

from __future__ import annotations

import argparse
import os
import select
import sys
from contextlib import ExitStack, contextmanager, suppress
from typing import Callable, Iterator

from legbridge.errors import InputError
from legbridge.ros.launching.plan import Options, ros_arguments
from legbridge.ros.teleop.key_pilot import HELP, KeyPilot
from legbridge.ros.teleop.pilot import DriveFailure, Pilot
from legbridge.ros.teleop.script import parse
from legbridge.ros.teleop.script_pilot import ScriptPilot

EXAMPLE = 'legbridge drive "stand; forward 2; turn 90; left 0.5 at 0.2; wait 1; lie"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "script",
        nargs="?",
        metavar="SCRIPT",
        help="moves, separated by semicolons: stand, walk, lie, wait SECONDS, "
        "forward|back|left|right METRES [at M/S], "
        "turn DEGREES [at DEGREES/S], to the left if positive "
        "(default: use the keyboard)",
    )
    parser.add_argument("--namespace", default="", help="the robot's ROS namespace")
    parser.add_argument(
        "--passive",
        action="store_true",
        help="another controller follows cmd_vel; need only odom",
    )


def run(arguments: argparse.Namespace) -> int:
    ros = ros_arguments(Options(namespace=arguments.namespace), {})
    with ExitStack() as stack:
        pilot: Pilot
        if arguments.script is None:
            pilot = KeyPilot(stack.enter_context(_keyboard()))
        else:
            pilot = ScriptPilot(parse(arguments.script), arguments.passive)

        from legbridge.ros.node import ros_context
        from legbridge.ros.signals import StopSignal
        from legbridge.ros.teleop.node import DriveNode

        stop, context = StopSignal(), stack.enter_context(ros_context(ros))
        node = DriveNode(context, arguments.passive)
        stack.callback(node.destroy_node)
        if arguments.script is None:
            _show(HELP)
        try:
            return (
                0 if node.drive(pilot, stop, _show) or arguments.script is None else 130
            )
        except DriveFailure as failure:
            print(f"legbridge drive: {failure}", file=sys.stderr)
            return 1


def _show(line: str) -> None:
    print(line, flush=True)


@contextmanager
def _keyboard() -> Iterator[Callable[[], str | None]]:
    """Keys as they are typed. Earlier ones are dropped, since they would act late."""
    import termios
    import tty

    if not sys.stdin.isatty():
        raise InputError("keyboard control needs a terminal; give a SCRIPT instead")
    terminal, started = sys.stdin.fileno(), False

    def read() -> str | None:
        nonlocal started
        try:
            if not started:
                termios.tcflush(terminal, termios.TCIFLUSH)
                started = True
            if not select.select([terminal], [], [], 0)[0]:
                return ""
            return os.read(terminal, 4096).decode(errors="replace") or None
        except (OSError, termios.error):
            return None

    saved = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)
    try:
        yield read
    finally:
        with suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, saved)
