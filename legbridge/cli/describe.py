"""``legbridge describe``: write a robot's YAML file from its URDF or MJCF."""

from __future__ import annotations

import argparse
from pathlib import Path

from legbridge.files import refuse_overwriting, write_atomically
from legbridge.importers.descriptions.describe import describe, robot_yaml

EXAMPLE = "legbridge describe my_robot.urdf -o my_robot.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a URDF or an MJCF model, with or without meshes"
    )
    parser.add_argument(
        "-o", "--output", metavar="YAML", help="the file to write; default: print it"
    )
    parser.add_argument("--name", help="the robot's name; default: as FILE says")


def run(arguments: argparse.Namespace) -> int:
    refuse_overwriting([arguments.output], [arguments.file])
    described = describe(arguments.file, arguments.name)
    text = robot_yaml(described, Path(arguments.file).name)
    if not arguments.output:
        print(text, end="")
        return 0
    write_atomically(arguments.output, text)
    robot = described.robot
    print(
        f"Wrote {arguments.output}: {robot.name} weighs {robot.mass:.1f} kg and stands "
        f"{robot.standing_height:.2f} m high."
    )
    print(f"Its front right leg is {', '.join(robot.joint_names[:3])}.")
    print("Before you run a real robot, check the values that are marked ASSUMED.")
    return 0
