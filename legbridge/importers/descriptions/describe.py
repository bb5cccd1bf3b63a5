"""Turn a URDF or MJCF into a robot and its file, with a note on each assumption."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from legbridge import yaml_files
from legbridge.errors import InputError
from legbridge.importers.descriptions.bodies import Description
from legbridge.importers.descriptions.derivation import Derivation
from legbridge.importers.descriptions.structure import find_structure
from legbridge.importers.descriptions.urdf import read_urdf
from legbridge.robot.robot import Robot

_COMMENTS = {
    "driver": "unitree, or joint_state for ROS's JointState and Imu messages.",
    "joints": (
        "Twelve values are for the legs FR, FL, RR and RL, each from the trunk "
        "outwards. Three values serve every leg."
    ),
    "gains": "kp in N m/rad and kd in N m s/rad.",
    "limits.velocity": "Caps on the commanded vx, vy and yaw rate.",
    "limits.max_joint_speed": "Speeds of hip, thigh and calf that stop the robot.",
    "imu": "Its pose in the base frame. The quaternion is w, x, y, z.",
    "shapes": "What touches the ground in simulation.",
    "trunk": "Inertias are xx, yy, zz, xy, xz, yz about the centre of mass.",
    "legs": (
        "Each position is measured from the joint before it, along the base's axes, "
        "with all joints at zero."
    ),
}


class Described(NamedTuple):
    robot: Robot
    values: dict[str, Any]
    """The content of the robot's YAML file, in its shortest form."""


def describe(path: str | Path, name: str | None = None) -> Described:
    """The robot in the URDF or MJCF at `path`, named `name` or as the file says."""
    file = Path(path).expanduser()
    description = _read(file)
    try:
        derivation = Derivation(description, find_structure(description))
        values = derivation.values(name or _robot_name(description, file))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    robot = Robot.from_dict(values, str(path))
    return Described(replace(robot, assumed=derivation.assumed), values)


def _robot_name(description: Description, file: Path) -> str:
    name = "_".join(description.name.split())
    if name.lower() in ("", "robot", "mujoco_model"):
        name = file.stem
    return name.replace("_description", "") or name


def _read(file: Path) -> Description:
    try:
        top = _parse_xml(file)
        if top.tag == "robot":
            return read_urdf(top)
        if top.tag != "mujoco":
            raise InputError(
                f"its top element is <{top.tag}>; give a URDF (<robot>) or an MJCF "
                "model (<mujoco>)"
            )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except RecursionError:
        raise InputError(f"{file}: its links nest too deeply; simplify it") from None

    from legbridge.importers.descriptions import mjcf

    spec = mjcf.load_spec(file)
    return mjcf.read_model(spec.compile(), spec.modelname)


def _parse_xml(file: Path) -> Element:
    # Like ROS's parser, and unlike ElementTree's, this one allows undeclared prefixes.
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    try:
        parser.Parse(file.read_bytes().lstrip(), True)
    except OSError as error:
        raise InputError(
            f"cannot be read ({error.strerror}); give a URDF or MJCF file"
        ) from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(
            f"not valid XML ({error}); correct it there, or give a URDF or MJCF file"
        ) from None
    top = builder.close()
    macros = [element.tag for element in top.iter() if element.tag.startswith("xacro:")]
    if macros:
        raise InputError(
            f"it is a xacro template (it has <{macros[0]}>); expand it first, with "
            f"`xacro {file.name} > robot.urdf`"
        )
    return top


def robot_yaml(described: Described, source: str) -> str:
    """The text of the robot's file. `source` names the description that it is from."""
    robot = described.robot
    heading = (
        f"Made by `legbridge describe` from {source}. The robot weighs "
        f"{robot.mass:.1f} kg and stands {robot.standing_height:.2f} m high. Units are "
        "SI. Check each value marked ASSUMED before you run a real robot. "
        "docs/your-robot.md explains every field."
    )
    comments = {"": heading, **_COMMENTS}
    for name, how in robot.assumed.items():
        comments[name] = f"{comments.get(name, '')}\nASSUMED: {how}".lstrip()
    return yaml_files.dump(described.values, comments)
