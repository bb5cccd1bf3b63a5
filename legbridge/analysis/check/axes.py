"""The ways in which a real robot differs from the model, and how far each one goes.

Levels are given for a Go2, which is the robot that public recordings show.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

from legbridge.analysis.wording import plain
from legbridge.robot import Robot

_SHOWN_PER_SI = {"ms": 1000, "%": 100, "cm": 100, "deg": math.degrees(1)}


@dataclass(frozen=True)
class Axis:
    """One quantity to sweep. Levels are in SI units."""

    name: str
    label: str
    parameter: str
    """The simulator's parameter that sets it."""
    unit: str
    """The unit in which a level is shown."""
    ladder: tuple[float, ...]
    """The levels to try, from the mildest to the hardest."""
    real: float
    """The level that real robots show, or meet."""
    ground: str
    """Where `real` comes from."""
    remedy: str
    nominal: float = 0.0
    """The level that does no harm."""
    scales_with: str = ""
    """The attribute of `Scale` by which the levels grow with the robot."""
    signs: tuple[int, ...] = (1,)
    """A level is survived only if it is survived with each of these signs."""
    reserve: float | None = None
    """A level beyond the real one, which a policy does well to survive too."""

    def severity(self, level: float) -> float:
        """How far `level` is from `nominal`, positive towards harm."""
        return math.copysign(1, self.ladder[-1] - self.nominal) * (level - self.nominal)

    def show(self, level: float) -> str:
        digits = 2 if self.unit == "deg" else 3
        number = plain(level * _SHOWN_PER_SI.get(self.unit, 1), digits)
        return f"{number} {self.unit}".rstrip()

    def scaled_level(self, level: float, robot: Robot) -> float:
        """What a Go2's `level` amounts to for `robot`."""
        if not self.scales_with:
            return level
        return float(f"{level * getattr(robot.scale, self.scales_with):.2g}")

    def for_robot(self, robot: Robot) -> Axis:
        ladder = tuple(self.scaled_level(level, robot) for level in self.ladder)
        # Sills and stairs are as high as they are, whichever robot meets them.
        is_built = self.scales_with == "length"
        real = self.real if is_built else self.scaled_level(self.real, robot)
        reserve = self.reserve and self.scaled_level(self.reserve, robot)
        return dataclasses.replace(self, ladder=ladder, real=real, reserve=reserve)


_AXES = (
    Axis(
        name="push",
        label="push",
        parameter="faults.push",
        unit="m/s",
        ladder=(0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0),
        real=1.0,
        ground="assumed: a firm push with a foot",
        remedy="train with harder pushes",
        reserve=1.5,
        scales_with="speed",
    ),
    Axis(
        name="delay",
        label="delay",
        parameter="joints.delay",
        unit="ms",
        ladder=(0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1),
        real=0.015,
        ground="assumed: 10 ms to compute, on top of the 5 ms that two public "
        "recordings of a walking Go2 suggest",
        remedy="train with random action delay, and with little armature and joint "
        "damping",
        reserve=0.02,
    ),
    Axis(
        name="jitter",
        label="jitter",
        parameter="faults.jitter",
        unit="ms",
        ladder=(0.014, 0.03, 0.06),
        real=0.014,
        ground="the longest gap between states in two public recordings of a Go2",
        remedy="train with random action delay",
    ),
    Axis(
        name="loss",
        label="message loss",
        parameter="faults.loss",
        unit="%",
        ladder=(0.1, 0.4, 0.7),
        real=0.1,
        ground="assumed: a busy computer that skips states",
        remedy="train with random action delay",
    ),
    Axis(
        name="stall",
        label="link stall",
        parameter="faults.stall",
        unit="ms",
        ladder=(0.03, 0.06, 0.11, 0.14),
        real=0.11,
        ground="the longest stall reported on a Go2's link",
        remedy="train with random action delay and pushes, and use a wired link",
    ),
    Axis(
        name="friction",
        label="foot friction",
        parameter="world.friction",
        unit="",
        nominal=0.8,
        ladder=(0.6, 0.4, 0.3, 0.2, 0.1),
        real=0.4,
        ground="the feet of Unitree's own MuJoCo model of the Go2",
        remedy="train on slipperier ground, or keep to carpet and rubber",
    ),
    Axis(
        name="payload",
        label="payload",
        parameter="world.payload",
        unit="kg",
        ladder=(1.0, 2.0, 4.0, 7.0, 10.0),
        real=2.0,
        ground="assumed: 13 % of the robot's mass, as a computer and a lidar are on a "
        "Go2",
        remedy="train with added mass",
        scales_with="mass",
    ),
    Axis(
        name="motor_strength",
        label="motor strength",
        parameter="world.motor_strength",
        unit="%",
        nominal=1.0,
        ladder=(0.9, 0.83, 0.7, 0.6, 0.5),
        real=0.83,
        ground="stiffness fitted to a public recording of a Go2 is as low as 29 for a "
        "nominal 35",
        remedy="train with random motor strength",
    ),
    Axis(
        name="motor_damping",
        label="motor damping",
        parameter="world.damping",
        unit="%",
        nominal=1.0,
        ladder=(0.75, 0.5, 0.25),
        real=0.75,
        ground="assumed: the drives filter the speed that kd acts on",
        remedy="train with kd drawn apart from kp",
    ),
    Axis(
        name="joint_friction",
        label="joint friction",
        parameter="world.joint_friction",
        unit="x",
        nominal=1.0,
        ladder=(1.4, 2.0, 3.0, 4.0),
        real=1.4,
        ground="the stiffest joint that IIT identified on a Go2, against the middle of "
        "their range",
        remedy="run legbridge identify on your robot, and train with its values",
    ),
    Axis(
        name="backlash",
        label="backlash",
        parameter="world.backlash",
        unit="deg",
        ladder=(0.01, 0.03, 0.06, 0.1),
        real=0.01,
        ground="assumed: a worn planetary gear and knee linkage",
        remedy="train with backlash",
    ),
    Axis(
        name="encoder_offset",
        label="encoder offset",
        parameter="sensors.encoder_offset",
        unit="deg",
        ladder=(0.03, 0.06, 0.1, 0.15),
        real=0.03,
        ground="assumed: legs that lie a little askew when the robot is switched on",
        remedy="train with random joint offsets, and calibrate the legs",
    ),
    Axis(
        name="imu_tilt",
        label="IMU tilt",
        parameter="sensors.imu_tilt",
        unit="deg",
        ladder=(0.02, 0.04, 0.1, 0.2),
        real=0.04,
        ground="accelerometer and quaternion disagree by up to 0.4 m/s^2 in public "
        "recordings of three Go2s",
        remedy="train with a tilted IMU",
    ),
    Axis(
        name="accel_bias",
        label="accelerometer bias",
        parameter="sensors.accel_bias",
        unit="m/s^2",
        ladder=(0.4, 1.0, 2.0),
        real=0.4,
        ground="public recordings of three Go2s at rest",
        remedy="run legbridge calibrate",
    ),
    Axis(
        name="gyro_bias",
        label="gyro bias",
        parameter="sensors.gyro_bias",
        unit="rad/s",
        ladder=(0.011, 0.1, 0.3),
        real=0.011,
        ground="a public recording of a standing Go2",
        remedy="train with gyro bias",
    ),
    Axis(
        name="noise",
        label="sensor noise",
        parameter="sensors.noise",
        unit="x",
        nominal=1.0,
        ladder=(1.4, 2.0, 3.0, 5.0),
        real=1.4,
        ground="the noisier of two public recordings of a walking Go2, against the "
        "simulator's usual noise",
        remedy="train with more sensor noise and a penalty on chatter",
    ),
    Axis(
        name="slope",
        label="slope",
        parameter="world.slope",
        unit="deg",
        ladder=(0.0873, 0.1745, 0.2618, 0.349, 0.436),
        real=0.0873,
        ground="assumed: a wheelchair ramp",
        remedy="train on slopes, or keep to level ground",
    ),
    Axis(
        name="step",
        label="step",
        parameter="world.step_height",
        unit="cm",
        ladder=(0.01, 0.02, 0.04, 0.06, 0.08, 0.12),
        real=0.02,
        ground="assumed: a door sill or a cable cover",
        remedy="train on rough ground, or keep to a smooth floor",
        scales_with="length",
    ),
    Axis(
        name="stairs",
        label="stair risers",
        parameter="world.stair_height",
        unit="cm",
        ladder=(0.04, 0.08, 0.12, 0.2, 0.24),
        real=0.17,
        ground="the stairs of a building",
        remedy="train with --task stairs, or keep off stairs",
        scales_with="length",
        signs=(1, -1),
    ),
)
AXES = {axis.name: axis for axis in _AXES}
