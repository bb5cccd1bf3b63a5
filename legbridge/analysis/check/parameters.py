"""What the check runs, and its thresholds. config/check.yaml gives their grounds."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.metrics import MEASURES
from legbridge.parameters import group, parameter
from legbridge.robot import Robot
from legbridge.sim.body import BodyParameters
from legbridge.sim.joints import JointParameters

AS_TRAINED = -1.0


def _level(default: float, meaning: str, unit: str, low: float, high: float) -> Any:
    return parameter(default, f"A go needs this survived: {meaning}", unit, low, high)


def _limit(default: float, meaning: str, unit: str = "") -> Any:
    return parameter(default, f"A go allows at most this {meaning}", unit, 0.0)


def _most(default: float, meaning: str, unit: str = "") -> Any:
    return parameter(default, f"There is a caution above this {meaning}", unit, 0.0)


def _least(default: float, meaning: str, unit: str) -> Any:
    return parameter(default, f"There is a caution below this {meaning}", unit, 0.0)


@dataclass(frozen=True)
class Required:
    """The level of each axis that must be survived. Its nominal level asks nothing."""

    push: float = _level(1.0, "a kick to the trunk while walking.", "m/s", 0, 10)
    delay: float = _level(0.015, "the age of motor commands.", "s", 0, 0.2)
    jitter: float = _level(0.014, "the most that a message is late.", "s", 0, 0.2)
    loss: float = _level(0.1, "the share of messages that are lost.", "", 0, 0.95)
    stall: float = _level(0.11, "a silence about once a second.", "s", 0, 0.5)
    friction: float = _level(0.4, "the friction of the floor.", "", 0.05, 0.8)
    payload: float = _level(2.0, "a load on the trunk.", "kg", 0, 100)
    motor_strength: float = _level(
        0.83, "the share of the commanded torque that motors give.", "", 0.3, 1
    )
    motor_damping: float = _level(0.75, "the share of kd that acts.", "", 0.1, 1)
    joint_friction: float = _level(1.4, "a factor on the joints' friction.", "", 1, 5)
    backlash: float = _level(0.01, "the free play of each joint.", "rad", 0, 0.1)
    encoder_offset: float = _level(
        0.03, "an error of each joint's zero.", "rad", 0, 0.2
    )
    imu_tilt: float = _level(0.04, "a misalignment of the IMU.", "rad", 0, 0.3)
    accel_bias: float = _level(0.4, "a bias of the accelerometer.", "m/s^2", 0, 3)
    gyro_bias: float = _level(0.011, "a bias of the gyro.", "rad/s", 0, 0.5)
    noise: float = _level(1.4, "a factor on the sensors' noise.", "", 1, 20)
    slope: float = _level(0.0, "the slope of the floor.", "rad", 0, 0.6)
    step: float = _level(0.0, "the height of slabs on the floor.", "m", 0, 0.4)
    stairs: float = _level(
        AS_TRAINED,
        "the risers of a flight, up and down. With -1, that is 0.17 m for a policy "
        "that was trained for such stairs, and nothing for one trained for none.",
        "m",
        AS_TRAINED,
        0.4,
    )
    combinations: float = _level(0.75, "the share of the random mixes.", "", 0, 1)


@dataclass(frozen=True)
class MeasureLimits:
    """Beyond these the robot is harmed, or is not under the operator's control.

    Here and in `Cautions`, each is named after its measure in `metrics`.
    """

    tracking_error: float = _limit(0.5, "RMS error of the planar velocity.", "m/s")
    yaw_error: float = _limit(0.8, "RMS error of the yaw rate.", "rad/s")
    response_error: float = _limit(1.25, "share by which a mean speed misses.")
    drift: float = _limit(0.3, "speed at zero command.", "m/s")
    yaw_drift: float = _limit(0.5, "yaw rate at zero command.", "rad/s")
    estimator_error: float = _limit(0.5, "RMS error of the estimated velocity.", "m/s")
    estimator_cost: float = _limit(
        0.5, "tracking error from not knowing the true velocity.", "m/s"
    )
    peak_torque: float = _limit(1.0, "torque, as a share of the motor's peak.")
    sustained_torque: float = _limit(0.5, "RMS torque, as a share of the motor's peak.")
    joint_limit_use: float = _limit(0.5, "share of the time at a joint's stop.")
    chatter: float = _limit(8.0, "RMS second difference of targets, times kp.", "N m")
    foot_slip: float = _limit(1.0, "mean sliding speed of loaded feet.", "m/s")
    power: float = _limit(400.0, "mean mechanical power.", "W")
    failed_get_ups: float = _limit(0.1, "share of falls that a get-up policy fails at.")
    get_up_joint_speed: float = _limit(
        15.0, "peak joint speed in the median get-up.", "rad/s"
    )


@dataclass(frozen=True)
class Cautions:
    """Beyond these a policy walks poorly, which by itself does no harm."""

    tracking_error: float = _most(0.25, "RMS error of the planar velocity.", "m/s")
    yaw_error: float = _most(0.3, "RMS error of the yaw rate.", "rad/s")
    response_error: float = _most(0.4, "share by which a mean speed misses.")
    drift: float = _most(0.1, "speed at zero command.", "m/s")
    yaw_drift: float = _most(0.15, "yaw rate at zero command.", "rad/s")
    estimator_error: float = _most(0.15, "RMS error of the estimated velocity.", "m/s")
    estimator_cost: float = _most(
        0.08, "tracking error from not knowing the true velocity.", "m/s"
    )
    joint_limit_use: float = _most(0.02, "share of the time at a joint's stop.")
    chatter: float = _most(4.0, "RMS second difference of targets, times kp.", "N m")
    foot_slip: float = _most(0.3, "mean sliding speed of loaded feet.", "m/s")
    power: float = _most(150.0, "mean mechanical power.", "W")
    leg_contact: float = _most(0.01, "share of the time that legs hit each other.")
    foot_lift: float = _least(0.02, "height of the lowest-stepping foot's swing.", "m")
    track_width: float = _least(0.18, "distance between left and right feet.", "m")
    trunk_pitch: float = _most(0.15, "mean pitch of the trunk.", "rad")


@dataclass(frozen=True)
class CheckParameters:
    seed: int = parameter(
        0, "Seeds all noise and choices. One seed gives one result.", "", 0, 2**31 - 1
    )
    episodes: int = parameter(
        1,
        "How often each episode is run, with other noise. All runs must be survived.",
        "",
        1,
        1000,
    )
    axes: tuple[str, ...] = parameter(
        tuple(AXES),
        "The axes to sweep. A go says nothing about those left out.",
        choices=tuple(AXES),
    )
    combinations: int = parameter(
        12,
        "How many episodes mix the axes at random, up to what real robots show.",
        "",
        0,
        10_000,
    )
    trained_rate: float = parameter(
        50.0,
        "The rate that the policy was trained at. A bundle at another rate is suspect.",
        "Hz",
        5.0,
        500.0,
    )
    joints: JointParameters = group(JointParameters)
    world: BodyParameters = group(BodyParameters)
    required: Required = group(Required)
    limits: MeasureLimits = group(MeasureLimits)
    cautions: Cautions = group(Cautions)

    def knows_robot(self, robot: Robot) -> bool:
        """Whether `joints` or `world` say how one robot differs from its model."""
        changes = self.joints.changes_to(robot) or self.joints.delay
        return bool(changes) or self.world != BodyParameters()

    def scaled_to(self, robot: Robot) -> CheckParameters:
        """These thresholds, which are a Go2's, for a robot of another size."""
        levels = {
            name: axis.scaled_level(getattr(self.required, name), robot)
            for name, axis in AXES.items()
            if getattr(self.required, name) > 0
        }
        return dataclasses.replace(
            self,
            required=dataclasses.replace(self.required, **levels),
            limits=MeasureLimits(**_scaled(self.limits, robot)),
            cautions=Cautions(**_scaled(self.cautions, robot)),
        )


def _scaled(limits: MeasureLimits | Cautions, robot: Robot) -> dict[str, float]:
    return {
        name: MEASURES[name].scaled_limit(limit, robot)
        for name, limit in dataclasses.asdict(limits).items()
    }
