"""The settings of the tasks. A pair is the low and high end of a uniform draw.

The defaults are for a Go2. `legbridge.train.settings` scales them to other robots.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

from legbridge.errors import InputError
from legbridge.parameters import flatten, parameter
from legbridge.validation import number


def _span(
    default: tuple[float, float], meaning: str, unit: str, low: float, high: float
) -> tuple[float, float]:
    return parameter(default, meaning, unit, low, high, lengths=(2,))


def _share(default: float, meaning: str) -> float:
    return parameter(default, meaning, "", 0.0, 1.0)


def _weight(default: float, meaning: str) -> float:
    return parameter(default, meaning, "", 0.0, 100_000.0)


def weighted_names(what: str, entries: Iterable[str]) -> dict[str, float]:
    """The weight of each entry, which is ``name`` or ``name=weight``."""
    weights: dict[str, float] = {}
    for entry in filter(None, entries):
        name, equals, weight = (part.strip() for part in entry.partition("="))
        if name in weights:
            raise InputError(f"{what} lists {name} twice; keep one of them")
        weights[name] = number(f"{name} in {what}", weight if equals else 1)
    return weights


class _OrderedSpans:
    def __post_init__(self) -> None:
        for name, value in flatten(self).items():
            if isinstance(value, tuple) and value[0] > value[1]:
                raise InputError(
                    f"{name} must be [low, high], not {list(value)}; swap them"
                )


@dataclass(frozen=True)
class ControlParameters:
    """How the policy drives the motors. These go into the bundle."""

    period: float = parameter(0.02, "Time between policy steps.", "s", 0.005, 0.04)
    kp: float = parameter(
        30.0,
        "Joint stiffness. Low values sag; high ones shake.",
        "N m/rad",
        1.0,
        3000.0,
    )
    kd: float = parameter(
        0.7, "Joint damping. High values slow the legs.", "N m s/rad", 0.01, 100.0
    )
    action_scale: float = parameter(
        0.25, "Joint offset per unit of action.", "rad", 0.05, 1.0
    )
    gait_period: float = parameter(
        0.48,
        "One cycle of the trot. A shorter one is steadier and costs power.",
        "s",
        0.2,
        1.5,
    )


@dataclass(frozen=True)
class ObservationParameters:
    """What the policy sees."""

    terms: tuple[str, ...] = parameter(
        (
            "base_velocity",
            "angular_velocity",
            "gravity",
            "command",
            "gait_phase",
            "joint_position",
            "joint_velocity",
            "last_action",
        ),
        "Built-in terms and those from plugins, each as NAME or NAME=WEIGHT.",
    )
    history: int = parameter(1, "How many policy steps the policy sees.", "", 1, 50)

    def __post_init__(self) -> None:
        weighted_names("observation.terms", self.terms)


@dataclass(frozen=True)
class ActorParameters:
    """The policy's structure. Its layers are under ``ppo``."""

    trot: bool = parameter(
        True, "Learn a correction to a built-in trot, which needs the gait_phase term."
    )
    edges: bool = parameter(
        True, "With the built-in trot, lift a foot higher when it feels a step."
    )
    symmetric: bool = parameter(
        True, "Act alike to the left and the right, if the robot is symmetric."
    )
    gru: int = parameter(0, "Width of a recurrent memory; 0 for none.", "", 0, 1024)
    reach: float = parameter(
        0.0,
        "If not 0, targets stay this close to the joints, which limits their speed.",
        "rad",
        0.0,
        3.0,
    )


@dataclass(frozen=True)
class EpisodeParameters(_OrderedSpans):
    """What the robots are asked to do, and on what ground."""

    duration: float = parameter(
        20.0, "Length of an episode that ends in no fall.", "s", 0.1, 600.0
    )
    substeps: int = parameter(4, "Physics steps per policy step.", "", 2, 20)
    vx: tuple[float, float] = _span((-1.0, 2.3), "Forward commands.", "m/s", -4.0, 4.0)
    vy: float = parameter(0.6, "Largest sideways command.", "m/s", 0.0, 2.0)
    wz: float = parameter(1.5, "Largest yaw rate command.", "rad/s", 0.0, 4.0)
    hold: tuple[float, float] = _span(
        (1.5, 5.0), "Time until the command jumps to another.", "s", 0.1, 600.0
    )
    stop_share: float = _share(0.15, "Share of commands that are a dead stop.")
    push: float = parameter(
        4.6, "Largest push, as a sudden change of velocity.", "m/s", 0.0, 10.0
    )
    push_interval: tuple[float, float] = _span(
        (1.5, 4.0), "Time between pushes.", "s", 0.1, 600.0
    )
    push_share: float = _share(
        0.34, "Share of episodes with hard pushes; the rest get slight ones."
    )
    stumble_share: float = _share(
        0.0, "Share of hard pushes that are mostly a moment of wrong targets."
    )
    slope: float = parameter(
        0.3, "Steepest ground, for a robot whose friction allows it.", "rad", 0.0, 0.6
    )
    slope_share: float = _share(0.18, "Share of episodes on a slope.")
    step: float = parameter(
        0.1,
        "Highest step up. In the trot task, stones are half as high.",
        "m",
        0.0,
        0.8,
    )
    step_down: float = parameter(
        0.3, "Highest step down, in the stairs task.", "m", 0.0, 1.0
    )
    tread: tuple[float, float] = _span(
        (0.25, 0.36), "Depth of a step, in the stairs task.", "m", 0.1, 1.0
    )
    step_share: float = _share(
        0.22, "Share of episodes on steps, stones, waves or stairs."
    )
    rough_share: float = _share(
        0.2, "Share of those with waves or stones and no flight, in the stairs task."
    )
    stone: float = parameter(0.1, "Highest stone, in the stairs task.", "m", 0.0, 0.8)
    backward_share: float = _share(0.2, "Share of robots that take stairs backwards.")
    curriculum_steps: int = parameter(
        3_000_000,
        "Fewest steps over which speed, pushes and terrain grow; 0 starts at the top.",
        "",
        0,
    )


@dataclass(frozen=True)
class RandomParameters(_OrderedSpans):
    """How the robots differ. Scales multiply the values under ``joints``."""

    friction: tuple[float, float] = _span(
        (0.2, 1.2), "Friction of the feet on the ground.", "", 0.05, 3.0
    )
    shell_friction: tuple[float, float] = _span(
        (0.4, 0.4),
        "That of the head, trunk and legs. With little, a policy learns to slide its "
        "head up each riser.",
        "",
        0.05,
        3.0,
    )
    mass_scale: tuple[float, float] = _span(
        (0.92, 1.08), "Scales the mass of each link.", "", 0.5, 2.0
    )
    payload: tuple[float, float] = _span(
        (-0.5, 3.0), "Mass added to the trunk.", "kg", -20.0, 100.0
    )
    centre_shift: float = parameter(
        0.025,
        "Largest shift of the trunk's centre of mass on each axis.",
        "m",
        0.0,
        0.3,
    )
    motor_strength: tuple[float, float] = _span(
        (0.8, 1.1), "Torque given over torque asked for.", "", 0.3, 2.0
    )
    kp_scale: tuple[float, float] = _span(
        (0.9, 1.1), "Scales stiffness, apart from the motors' strength.", "", 0.3, 2.0
    )
    kd_scale: tuple[float, float] = _span(
        (0.75, 1.25), "The same for kd.", "", 0.3, 2.0
    )
    speed_scale: tuple[float, float] = _span(
        (0.85, 1.15), "Scales the speeds at which motor torque fades.", "", 0.3, 2.0
    )
    armature_scale: tuple[float, float] = _span(
        (0.22, 1.3), "Scales rotor inertia.", "", 0.1, 5.0
    )
    viscous_friction_scale: tuple[float, float] = _span(
        (0.2, 1.4), "Scales joint drag.", "", 0.0, 5.0
    )
    dry_friction_scale: tuple[float, float] = _span(
        (0.2, 1.4), "Scales dry joint friction.", "", 0.0, 5.0
    )
    backlash: tuple[float, float] = _span(
        (0.0, 0.01), "Free play in each gear.", "rad", 0.0, 0.1
    )
    delay: tuple[float, float] = _span(
        (0.0, 0.025), "Age of the targets, beyond joints.delay.", "s", 0.0, 0.2
    )
    long_delay: float = parameter(
        0.06, "Longest such age, on the few robots with a bad link.", "s", 0.0, 0.2
    )
    long_delay_share: float = _share(0.1, "Share of robots with a bad link.")
    unfelt_push_share: float = _share(
        0.6, "Share of robots whose accelerometer misses pushes, as beyond its range."
    )
    encoder_offset: float = parameter(
        0.02, "Largest error of a joint's zero.", "rad", 0.0, 0.2
    )
    imu_tilt: float = parameter(
        0.03, "Largest error of the reported roll and pitch.", "rad", 0.0, 0.2
    )
    gyro_bias: float = parameter(0.015, "Largest gyro bias.", "rad/s", 0.0, 0.2)
    accel_bias: float = parameter(0.4, "Largest accelerometer bias.", "m/s^2", 0.0, 2.0)
    dq_noise: float = parameter(
        0.05, "Standard deviation of joint speeds at rest.", "rad/s", 0.0, 3.0
    )
    torque_noise: float = parameter(
        0.2, "Standard deviation of reported torques.", "N m", 0.0, 20.0
    )
    gyro_noise: float = parameter(
        0.015, "Standard deviation of the gyro at rest.", "rad/s", 0.0, 1.0
    )
    extra_dq_noise: float = parameter(
        1.5, "Added to dq_noise on the noisiest robots.", "rad/s", 0.0, 5.0
    )
    extra_gyro_noise: float = parameter(
        0.35, "Added to gyro_noise on the noisiest robots.", "rad/s", 0.0, 2.0
    )
    accel_noise: float = parameter(
        0.1, "Standard deviation of the accelerometer.", "m/s^2", 0.0, 3.0
    )


@dataclass(frozen=True)
class RewardParameters:
    """Each term in ``rewards.py`` has the weight of its name. Zero turns it off."""

    body_height: float = parameter(
        0.3, "Wanted height of the base above the feet's ground.", "m", 0.05, 1.5
    )
    splay: float = parameter(
        0.1,
        "Wanted outward angle of the hips. A wide stance resists pushes.",
        "rad",
        0.0,
        0.4,
    )
    foot_lift: float = parameter(
        0.06, "Wanted height of a foot in mid-swing.", "m", 0.01, 0.4
    )
    track_width: float = parameter(
        0.26, "Wanted least distance between left and right feet.", "m", 0.0, 2.0
    )
    gentle_speed: float = parameter(
        8.0, "Joint speed above which joint_speed costs.", "rad/s", 0.0, 50.0
    )
    alive: float = _weight(1.0, "For each step without a fall.")
    tracking: float = _weight(3.2, "For the commanded velocity.")
    stall: float = _weight(
        0.0, "Against falling behind the command on stairs, per m/s."
    )
    turning: float = _weight(1.2, "For the commanded yaw rate.")
    clearance: float = _weight(0.7, "Against a swinging foot below its arc.")
    scuffing: float = _weight(
        0.0, "Against a foot that travels below foot_lift, per m/s."
    )
    narrow_track: float = _weight(6.0, "Against feet closer than track_width, per m.")
    collision: float = _weight(0.3, "Against each thigh or calf that hits something.")
    rhythm: float = _weight(
        0.25, "Against a foot that is up when it should be down, or the reverse."
    )
    slip: float = _weight(0.15, "Against a loaded foot that moves.")
    power: float = _weight(0.025, "Against mechanical power, per W.")
    torque: float = _weight(2e-4, "Against squared torque, which heats the motors.")
    action_rate: float = _weight(0.025, "Against changes of action.")
    smoothness: float = _weight(
        0.02, "Against chatter: the squared second difference of the action."
    )
    tilt: float = _weight(8.0, "Against leaning relative to the ground.")
    sway: float = _weight(0.04, "Against roll rate, pitch rate and bounce.")
    height: float = _weight(60.0, "Against a base above or below its wanted height.")
    nose: float = _weight(
        0.0, "Against a head that is too low for the step ahead, per m."
    )
    posture: float = _weight(
        0.8, "Against hips away from their splay, and any odd pose while standing."
    )
    joint_limits: float = _weight(5.0, "Against joints near their stops.")
    target_limits: float = _weight(
        0.7, "Against targets beyond the joints' range, per rad."
    )
    joint_speed: float = _weight(0.0, "Against joints faster than gentle_speed.")
    upright: float = _weight(0.0, "For turning the back towards the sky.")
    standing: float = _weight(0.0, "Once upright, for the standing height and pose.")
    custom: tuple[str, ...] = parameter((), "Terms from plugins, each as NAME=WEIGHT.")

    def __post_init__(self) -> None:
        weighted_names("reward.custom", self.custom)
