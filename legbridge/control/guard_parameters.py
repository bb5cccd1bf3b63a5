"""The thresholds of all guards. docs/safety.md says how the bridge reacts to each."""

from __future__ import annotations

from dataclasses import dataclass

from legbridge.errors import InputError
from legbridge.parameters import FROM_ROBOT_FILE, parameter


@dataclass(frozen=True)
class GuardParameters:
    max_tilt: float = parameter(
        0.9,
        "Lean of the trunk that damps the robot. A low value drops it on stairs or "
        "after a push, and a high one lets it thrash on its side.",
        "rad",
        0.2,
        1.5,
        live=True,
    )
    state_timeout: float = parameter(
        0.15,
        "Time without a new state that damps a walking robot. Healthy links stall for "
        "0.11 s, so less drops it without need. With more it walks blind for longer.",
        "s",
        0.02,
        0.5,
    )
    hold_timeout: float = parameter(
        0.5,
        "Time without a new state that damps a robot in a fixed pose. With less, a "
        "short stall drops it. With more, the remote's stop chord goes unseen for "
        "longer.",
        "s",
        0.02,
        2.0,
    )
    max_lag: float = parameter(
        0.04,
        "Lag of the states, by the robot's clock, that ends a walk. With more, the "
        "robot may fall first. 0 turns the guard off, for a simulator that runs slow.",
        "s",
        0.0,
        1.0,
        live=True,
    )
    max_state_gap: float = parameter(
        0.035,
        "Several gaps between states in a row that are longer than this end a walk. "
        "With more, the robot may fall first.",
        "s",
        0.01,
        0.5,
        live=True,
    )
    max_stall_torque: float = parameter(
        0.6,
        "Share of its peak torque with which a joint may keep pushing without moving. "
        "A low value lays a loaded robot down, and a high one heats a trapped leg.",
        "",
        0.2,
        1.0,
        live=True,
    )
    check_crc: bool = parameter(
        True,
        "Drop Unitree states with a wrong CRC. Turn it off only for a simulator that "
        "sends none, since a damaged state could otherwise move the robot.",
    )
    max_bad_states: int = parameter(
        10,
        "Bad CRCs or malformed states within 0.5 s that damp the robot. With a low "
        "value, a noisy cable drops it.",
        "",
        1,
        250,
    )
    max_joint_speed: tuple[float, ...] = parameter(
        (FROM_ROBOT_FILE,) * 3,
        "Speeds of hip, thigh and calf that damp the robot; -1 for the robot's own. "
        "Low values drop it in a fast stride.",
        "rad/s",
        FROM_ROBOT_FILE,
        lengths=(3,),
        shares=(0.03, 2.5),
    )
    max_lost_packets: int = parameter(
        50,
        "Packets that one motor may lose within a second. Healthy motors lose a few, "
        "so a low value drops the robot.",
        "",
        1,
        500,
    )
    deadline: float = parameter(
        0.02,
        "A pause of the control loop that counts as a miss. With a low value, ordinary "
        "jitter ends a walk.",
        "s",
        0.005,
        0.1,
    )
    max_missed_deadlines: int = parameter(
        8,
        "Misses within 2 s that end a walk. With more, a busy computer spoils the gait "
        "for longer.",
        "",
        1,
        100,
        live=True,
    )
    controller_timeout: float = parameter(
        0.05,
        "Time beyond its period after which a controller of your own has failed. "
        "Meanwhile its last command stays on, so with more the robot may fall first.",
        "s",
        0.005,
        0.5,
        live=True,
    )
    warn_temperature: float = parameter(
        FROM_ROBOT_FILE,
        "Motor temperature that warns; -1 for the robot's own. If it is too high, the "
        "robot lies down with no warning.",
        "deg C",
        FROM_ROBOT_FILE,
        200.0,
        live=True,
        shares=(0.45, 1.25),
    )
    max_temperature: float = parameter(
        FROM_ROBOT_FILE,
        "Motor temperature that lays the robot down; -1 for the robot's own. If it is "
        "too high, a drive may cut out under a standing robot.",
        "deg C",
        FROM_ROBOT_FILE,
        200.0,
        live=True,
        shares=(0.45, 1.2),
    )
    warn_battery: float = parameter(
        20.0,
        "Battery charge that warns. If it is too low, the robot lies down with no "
        "warning.",
        "%",
        0.0,
        100.0,
        live=True,
    )
    min_battery: float = parameter(
        10.0,
        "Charge that lays the robot down. If it is too low, the battery may switch off "
        "under a standing robot.",
        "%",
        0.0,
        100.0,
        live=True,
    )
    min_voltage: float = parameter(
        FROM_ROBOT_FILE,
        "Battery voltage that lays the robot down; -1 for the robot's own, and 0 for "
        "none. If it is too high, the sag under load lays down a charged robot.",
        "V",
        FROM_ROBOT_FILE,
        1000.0,
        live=True,
    )
    max_velocity_std: float = parameter(
        0.4,
        "The estimator is unsure above this planar standard deviation. A low value "
        "slows or stops the robot on ordinary ground.",
        "m/s",
        0.01,
        10.0,
        live=True,
    )
    unsure_time: float = parameter(
        1.0,
        "Time for which the estimator may be unsure before the speed is halved. Three "
        "times as long ends the walk. With a low value, one slip does that.",
        "s",
        0.1,
        10.0,
        live=True,
    )

    def __post_init__(self) -> None:
        for name in ("warn_battery", "min_battery"):
            charge = getattr(self, name)
            if 0 < charge < 1:
                raise InputError(
                    f"guards.{name} is in percent, and {charge:g} % is an empty "
                    f"battery; write {100 * charge:g} for {100 * charge:g} %"
                )
        if 0 <= self.max_temperature < self.warn_temperature:
            raise InputError(
                f"guards.max_temperature, {self.max_temperature:g}, is below the "
                f"warning at {self.warn_temperature:g}, so the robot would lie down "
                "with no warning; lower guards.warn_temperature too"
            )


@dataclass(frozen=True)
class GetUpParameters:
    timeout: float = parameter(
        8.0,
        "How long the get-up policy may try before the robot is damped. With more, a "
        "trapped robot struggles for longer.",
        "s",
        1.0,
        30.0,
    )
    torque: float = parameter(
        0.85,
        "Share of each motor's peak torque that it may use. With too little the robot "
        "cannot turn over.",
        "",
        0.2,
        1.0,
    )
    max_joint_speed: float = parameter(
        22.0,
        "Speed of any joint that damps the robot meanwhile. A high value lets a policy "
        "fling the legs about.",
        "rad/s",
        1.0,
        100.0,
    )
