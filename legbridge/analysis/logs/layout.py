"""How a recording orders and measures its values, and the flags that say so."""

from __future__ import annotations

import argparse
import math
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

import numpy as np

from legbridge.errors import InputError, unknown_name
from legbridge.robot import GRAVITY, LEGS, Robot

JOINT_FIELDS = (
    "q",
    "dq",
    "tau",
    "q_target",
    "dq_target",
    "tau_target",
    "kp",
    "kd",
    "temperature",
)
ANGULAR_FIELDS = ("q", "dq", "q_target", "dq_target", "gyro", "rpy")
JOINT_ORDERS = ("by-leg", "by-part")
QUATERNION_ORDERS = ("wxyz", "xyzw")
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
ACCEL_UNITS = {"m/s2": 1.0, "g": GRAVITY}


@dataclass(frozen=True)
class ReadOptions:
    """What a user says about a recording. None leaves the choice to the recording."""

    robot: Robot | None = None
    reference: str | None = None
    """The topic of a bag that tells the true motion."""
    leg_order: tuple[str, ...] | None = None
    joint_order: str = "by-leg"
    """``by-part`` has four hips, then four thighs, then four calves."""
    quaternion_order: str | None = None
    degrees: tuple[str, ...] = ()
    """The fields that are in degrees, or in degrees per second."""
    time_unit: str = "s"
    accel_unit: str = "m/s2"
    columns: tuple[str, ...] = ()
    """What a table calls some of our keys, each as ``KEY=NAMES``."""
    state_topic: str | None = None
    imu_topic: str | None = None

    def __post_init__(self) -> None:
        if self.leg_order is not None and sorted(self.leg_order) != sorted(LEGS):
            raise InputError(
                f"--leg-order {','.join(self.leg_order)}: name each of "
                f"{', '.join(LEGS)} once, as in --leg-order FL,FR,RL,RR"
            )
        for flag, values, valid in (
            ("--joint-order", [self.joint_order], JOINT_ORDERS),
            (
                "--quaternion-order",
                [self.quaternion_order or "wxyz"],
                QUATERNION_ORDERS,
            ),
            ("--degrees", self.degrees, ANGULAR_FIELDS),
            ("--time-unit", [self.time_unit], TIME_UNITS),
            ("--accel-unit", [self.accel_unit], ACCEL_UNITS),
        ):
            for value in values:
                if value not in valid:
                    raise unknown_name(f"value of {flag}", value, valid)

    def factor(self, name: str) -> float:
        """What turns the field `name` into SI units."""
        if name in self.degrees:
            return math.pi / 180
        units = {
            "time": TIME_UNITS[self.time_unit],
            "accel": ACCEL_UNITS[self.accel_unit],
        }
        return units.get(name, 1.0)

    def converted(self, name: str, values: np.ndarray) -> np.ndarray:
        """The rows of the field `name`, in our own order and units."""
        if name in JOINT_FIELDS and self.joint_order == "by-part":
            values = from_parts(values)
        if name in JOINT_FIELDS and self.leg_order:
            values = with_legs(values, [self.leg_order.index(leg) for leg in LEGS])
        if name == "quaternion" and self.quaternion_order == "xyzw":
            values = np.roll(values, 1, axis=1)
        factor = self.factor(name)
        return values if factor == 1 else values * factor


@dataclass(frozen=True)
class TableLayout:
    """How a recording was read, so that a message can speak in the file's terms."""

    names: Mapping[str, str] = field(default_factory=dict)
    """What the file calls each field of `Samples`."""
    leg_order: tuple[str, ...] = LEGS
    is_order_stated: bool = True
    """Whether a flag, a message type or the columns' names gave the order of legs."""
    quaternion_order: str = "wxyz"

    def name(self, field_name: str) -> str:
        return self.names.get(field_name, field_name)


def with_legs(values: np.ndarray, legs: Sequence[int]) -> np.ndarray:
    """Rows of twelve whose leg i is the leg ``legs[i]`` of `values`."""
    return values.reshape(-1, 4, 3)[:, list(legs)].reshape(-1, 12)


def from_parts(values: np.ndarray) -> np.ndarray:
    """Rows of twelve leg by leg, from rows that begin with the four hips."""
    return values.reshape(-1, 3, 4).swapaxes(1, 2).reshape(-1, 12)


def file_order(layout: TableLayout, legs: Sequence[int]) -> list[str]:
    """The file's order of legs, if `with_legs` must apply `legs` to what was read."""
    return [LEGS[list(legs).index(LEGS.index(leg))] for leg in layout.leg_order]


def order_flag(layout: TableLayout, legs: Sequence[int]) -> str:
    """The flag that states `file_order`."""
    return f"--leg-order {','.join(file_order(layout, legs))}"


def add_arguments(
    parser: argparse.ArgumentParser, robot: bool = True, reference: bool = True
) -> None:
    """The flags of any command that reads recordings."""
    group = parser.add_argument_group("how to read the recording")
    if robot:
        group.add_argument(
            "--robot",
            metavar="NAME|FILE",
            help="the robot, if the recording does not name it (default: go2)",
        )
    if reference:
        group.add_argument(
            "--reference",
            metavar="TOPIC",
            help="the odometry, pose or sport-mode topic of a bag that tells the true "
            "motion (default: chosen and named)",
        )
    group.add_argument(
        "--state-topic",
        metavar="TOPIC",
        help="the LowState or JointState topic of a bag (default: the busiest)",
    )
    group.add_argument(
        "--imu-topic",
        metavar="TOPIC",
        help="the topic of the trunk's IMU, in a bag that has several",
    )
    group.add_argument(
        "--columns",
        action="append",
        metavar="KEY=NAMES",
        help="what a table calls a key: names with commas between them, or a pattern "
        "such as 'q=m*_q'; may be repeated",
    )
    group.add_argument(
        "--leg-order",
        type=lambda text: _words(text.upper()),
        metavar="LEGS",
        help="the order of the legs, such as FL,FR,RL,RR (default: FR,FL,RR,RL)",
    )
    group.add_argument(
        "--joint-order",
        choices=JOINT_ORDERS,
        default="by-leg",
        help="by-part if the four hips come first, as in Isaac Lab",
    )
    group.add_argument(
        "--quaternion-order",
        choices=QUATERNION_ORDERS,
        help="the order of the IMU's quaternion, whatever its columns are called",
    )
    group.add_argument(
        "--degrees",
        type=_words,
        action="extend",
        metavar="FIELDS",
        help=f"which of {','.join(ANGULAR_FIELDS)} are in degrees",
    )
    group.add_argument(
        "--time-unit",
        choices=TIME_UNITS,
        default="s",
        help="the unit of a table's time",
    )
    group.add_argument(
        "--accel-unit",
        choices=ACCEL_UNITS,
        default="m/s2",
        help="the unit of the accelerometer",
    )


def options_from(
    arguments: argparse.Namespace, robot: Robot | None = None
) -> ReadOptions:
    """The flags of `add_arguments`. `robot` stands in for a missing ``--robot``."""
    given: dict[str, Any] = vars(arguments)
    return ReadOptions(
        robot=Robot.load(given["robot"]) if given.get("robot") else robot,
        reference=given.get("reference"),
        leg_order=arguments.leg_order,
        joint_order=arguments.joint_order,
        quaternion_order=arguments.quaternion_order,
        degrees=tuple(arguments.degrees or ()),
        time_unit=arguments.time_unit,
        accel_unit=arguments.accel_unit,
        columns=tuple(arguments.columns or ()),
        state_topic=arguments.state_topic,
        imu_topic=arguments.imu_topic,
    )


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())
