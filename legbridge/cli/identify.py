"""``legbridge identify``: fit the joints' armature, friction and delay to a log."""

from __future__ import annotations

import argparse
from pathlib import Path

from legbridge.analysis.logs import read
from legbridge.files import refuse_overwriting, write_atomically

EXAMPLE = (
    "legbridge identify walk.mcap -o joints.yaml && "
    "legbridge check policy.onnx --params joints.yaml"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log",
        metavar="LOG",
        help="MCAP, a ROS 2 bag, NPZ or CSV, with the joint targets",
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
    from legbridge.analysis.identification import joint_file
    from legbridge.analysis.identification.excerpt import load_excerpt
    from legbridge.analysis.identification.identify import identify
    from legbridge.sim.joints import JointParameters
    from legbridge.sim.scene import load_spec

    output = arguments.output or f"{Path(arguments.log).resolve().stem}_joints.yaml"
    refuse_overwriting([output], [arguments.log, arguments.model, arguments.robot])
    options = read.options_from(arguments)
    excerpt = load_excerpt(arguments.log, arguments.kp, arguments.kd, options)
    spec = load_spec(excerpt.robot, arguments.model, JointParameters())
    result = identify(excerpt, spec)
    print(joint_file.describe(excerpt, result))
    write_atomically(output, joint_file.parameter_file(excerpt, result))
    print(f"Wrote {output}. Give it to legbridge sim, check or train with --params.")
    return 0
