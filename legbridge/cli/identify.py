"""``legbridge identify``: fit a simulated twin of the robot to recordings of it."""

from __future__ import annotations

import argparse
from pathlib import Path

from legbridge.analysis.logs import read
from legbridge.files import refuse_overwriting, write_atomically

EXAMPLE = (
    "legbridge identify walk.mcap sweep.mcap -o twin.yaml && "
    "legbridge check policy.onnx --params twin.yaml"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "logs",
        nargs="+",
        metavar="LOG",
        help="MCAP, a ROS 2 bag, NPZ or CSV, with the joint targets; several must be "
        "of one robot with one load",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="the parameter file (default: LOG_joints.yaml, here)",
    )
    add_replay_arguments(parser)
    read.add_arguments(parser, robot=True, reference=False)


def add_replay_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="XML",
        default="",
        help="an MJCF model of the robot, to use instead of our own",
    )
    for name in ("kp", "kd"):
        parser.add_argument(
            f"--{name}",
            type=float,
            nargs="+",
            metavar="X",
            help=f"the motors' {name}, if LOG lacks it: 1, 3 or 12 values",
        )


def run(arguments: argparse.Namespace) -> int:
    from legbridge.analysis.identification import twin_file
    from legbridge.analysis.identification.excerpt import load_excerpt
    from legbridge.analysis.identification.identify import identify
    from legbridge.sim.joints import JointParameters
    from legbridge.sim.scene import load_spec

    logs = list(dict.fromkeys(arguments.logs))  # one recording must not count twice
    output = arguments.output or f"{Path(logs[0]).resolve().stem}_joints.yaml"
    refuse_overwriting([output], [*logs, arguments.model, arguments.robot])
    options = read.options_from(arguments)
    excerpts = [load_excerpt(log, arguments.kp, arguments.kd, options) for log in logs]
    robot = excerpts[0].robot
    for excerpt in excerpts:
        robot.require_same_legs(excerpt.robot, excerpt.path)
    twin = identify(excerpts, load_spec(robot, arguments.model, JointParameters()))
    print(twin_file.describe(excerpts, twin))
    write_atomically(output, twin_file.parameter_file(excerpts, twin))
    print(f"Wrote {output}. Give it to legbridge sim, check or train with --params.")
    return 0
