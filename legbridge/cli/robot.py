"""Run what robot.launch.py starts, with no need for ros2 launch."""

from __future__ import annotations

import argparse
import time

from legbridge.cli.nodes import add_options, checked_options
from legbridge.ros.launching.plan import Plan
from legbridge.ros.launching.processes import Processes
from legbridge.ros.network import current_domain
from legbridge.ros.signals import StopSignal

EXAMPLE = "legbridge robot --policy policy.onnx --shadow"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Plan.OPTIONS)


def run(arguments: argparse.Namespace) -> int:
    options, *_ = checked_options(arguments, Plan.OPTIONS)
    domain = current_domain()
    stop = StopSignal()
    print(
        f"Listening in DDS domain {domain}. "
        "Ctrl-C ends this, and lets a robot that we hold sink down.",
        flush=True,
    )
    with Processes(Plan(options), stop) as processes:
        while not processes.over():
            time.sleep(0.1)
    return processes.status
