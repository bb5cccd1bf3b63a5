"""The faults that the simulated robot can be given, also while it runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from legbridge.parameters import parameter
from legbridge.robot import LEGS

T = TypeVar("T")


def _fault(
    default: T,
    meaning: str,
    unit: str = "",
    low: float | None = 0.0,
    high: float | None = None,
) -> T:
    return parameter(default, meaning, unit, low, high, live=True)


def _joint(meaning: str) -> str:
    return parameter("", f"The name of a joint {meaning}; empty for none.", live=True)


@dataclass(frozen=True)
class FaultParameters:
    start: float = _fault(
        0.0,
        "Simulated time at which the faults begin. Some keep the robot from standing "
        "up if they begin before it has.",
        "s",
    )
    duration: float = _fault(
        0.0,
        "How long the faults last; 0 for ever. A reset is refused while a fault's "
        "cause lasts.",
        "s",
    )
    delay: float = _fault(
        0.0,
        "Delay of each state; joints.delay delays the commands. A long one makes the "
        "robot stumble, and one that grows trips the guard state_lag.",
        "s",
        high=1.0,
    )
    lag_rate: float = _fault(
        0.0,
        "How fast the delay grows to faults.delay; 0 for at once. A sudden long delay "
        "also looks like a stall.",
        "s/s",
        high=10.0,
    )
    state_rate: float = _fault(
        0.0,
        "Rate at which states get through; 0 for all. A low one trips the guard "
        "sparse_state.",
        "Hz",
        high=1000.0,
    )
    jitter: float = _fault(
        0.0,
        "Largest random extra delay of each state and command. Much of it roughens "
        "the gait.",
        "s",
        high=1.0,
    )
    loss: float = _fault(
        0.0,
        "Share of states and commands that are lost. Heavy loss spoils the gait, and "
        "trips the guards on timing.",
        high=1.0,
    )
    stall: float = _fault(
        0.0,
        "The link carries nothing for this long in each stall_period. Beyond the "
        "bridge's guards.state_timeout, a walking robot is damped.",
        "s",
        high=60.0,
    )
    stall_period: float = _fault(
        2.0,
        "Time from the start of one stall to the next. If it is no longer than a "
        "stall, the link is dead.",
        "s",
        0.01,
    )
    duplicates: float = _fault(
        0.0,
        "Share of states that are sent twice. The robot should walk as before.",
        high=1.0,
    )
    bad_crc: float = _fault(
        0.0,
        "Share of states that are damaged. The bridge drops them, and damps the robot "
        "if there are many.",
        high=1.0,
    )
    nan: float = _fault(
        0.0,
        "Share of states with a non-finite value. The first one damps the robot.",
        high=1.0,
    )
    frozen: bool = _fault(
        False,
        "Repeat one state, with its time. The guard stale_state then damps the robot.",
        low=None,
    )
    frozen_sensor: str = parameter(
        "",
        "A sensor that repeats its last values under new stamps: the IMU, only its "
        "orientation, all joints, or one leg's. It trips the guard frozen_sensor.",
        choices=("", "imu", "orientation", "joints", *LEGS),
        live=True,
    )
    silent_sensor: str = parameter(
        "",
        "With the joint_state driver, a sensor whose topic stops. That trips the guard "
        "stale_state.",
        choices=("", "imu", "joints"),
        live=True,
    )
    deaf_motors: bool = _fault(
        False,
        "The motors keep their last command and ignore new ones. That trips the guard "
        "not_following.",
        low=None,
    )
    deaf_controller: str = parameter(
        "",
        "With the joint_state driver, one controller that ignores its topic. The "
        "takeover or the rise then fails.",
        choices=("", "position", "velocity", "effort", "kp", "kd"),
        live=True,
    )
    command_skew: float = _fault(
        0.0,
        "Largest extra delay of each command topic, so that they overtake each other. "
        "The robot should move as before.",
        "s",
        high=0.1,
    )
    lost_remote: bool = _fault(
        False,
        "The remote or the gamepad is off. The robot then may not stand up or walk.",
        low=None,
    )
    map_offset: float = _fault(
        0.0,
        "How much too high the elevation map has the ground. A large error trips the "
        "guard input_failed.",
        "m",
        -5.0,
        5.0,
    )
    motor_temperature: int = _fault(
        35,
        "Temperature of all motors. A high one trips the guard motor_heat.",
        "deg C",
        high=127,
    )
    battery: int = _fault(
        80, "Charge that is left. A low one trips the guard low_battery.", "%", high=100
    )
    motor_fault: int = _fault(
        0,
        "Fault bits that the first motor reports. Any but 0 trip the guard "
        "motor_fault.",
        high=255,
    )
    weak_joint: str = _joint("whose motor is weak")
    weak_strength: float = _fault(
        0.5,
        "Share of its torque that the weak joint gives. With little, the robot limps "
        "or falls.",
        high=1.0,
    )
    encoder_joint: str = _joint("whose encoder has slipped")
    encoder_error: float = _fault(
        0.2,
        "How much too high the slipped encoder reads. The robot then limps and veers.",
        "rad",
        -1.0,
        1.0,
    )
    trapped_joint: str = _joint("that cannot move")
    rival: bool = _fault(
        False,
        "Another program sends stiff commands. The guard rival_writer then damps the "
        "robot, or fails the takeover.",
        low=None,
    )
    reboot: bool = _fault(
        False,
        "While this is true, the robot is off and collapses. It then boots with its "
        "built-in controller.",
        low=None,
    )
    push: tuple[float, ...] = parameter(
        (0.0, 0.0, 0.0),
        "A kick to the base's velocity, in its own frame. A hard one topples the "
        "robot.",
        "m/s",
        -10.0,
        10.0,
        lengths=(3,),
        live=True,
    )
    push_period: float = _fault(
        0.0,
        "Time between kicks; 0 for a single one. With a short one, the robot cannot "
        "recover between them.",
        "s",
    )
