"""What each measure is called, how it grows with the robot, and what improves it."""

from __future__ import annotations

from typing import NamedTuple

from legbridge.robot import Robot


class Measure(NamedTuple):
    label: str
    unit: str
    remedy: str
    decimals: int = 3
    is_more_better: bool = False
    is_track: bool = False
    """Whether it grows with the robot's track, and not with the length of its legs."""

    def is_beyond(self, value: float, limit: float) -> bool:
        return value < limit if self.is_more_better else value > limit

    def show(self, value: float) -> str:
        shown = 100 * value if "%" in self.unit else value
        return f"{round(shown, self.decimals) + 0.0:.{self.decimals}f} {self.unit}"

    def scaled_limit(self, limit: float, robot: Robot) -> float:
        """What a Go2's `limit` amounts to for `robot`."""
        scale = robot.scale
        track = robot.standing_track / Robot.load().standing_track
        factors = {
            "m": track if self.is_track else scale.length,
            "m/s": scale.speed,
            "rad/s": 1 / scale.time,
            "N m": scale.torque,
            "W": scale.force * scale.speed,
        }
        return float(f"{limit * factors.get(self.unit, 1):.3g}")


_TRACKING = "train for longer, or with more weight on tracking"
_ZERO_COMMANDS = "train with more zero commands"
MEASURES = {
    "tracking_error": Measure("tracking error", "m/s", _TRACKING),
    "yaw_error": Measure("yaw rate error", "rad/s", _TRACKING),
    "response_error": Measure("largest miss of a mean speed", "%", _TRACKING, 0),
    "drift": Measure("drift at zero command", "m/s", _ZERO_COMMANDS),
    "yaw_drift": Measure("turning at zero command", "rad/s", _ZERO_COMMANDS),
    "estimator_error": Measure(
        "estimator error", "m/s", "train the estimator with this policy's gait"
    ),
    "estimator_cost": Measure(
        "tracking lost to the estimator", "m/s", "train with noise on the base velocity"
    ),
    "peak_torque": Measure(
        "peak torque", "% of max", "train with a penalty on torque", 0
    ),
    "sustained_torque": Measure(
        "sustained torque",
        "% of max",
        "train with a penalty on torque, or a taller stance",
        0,
    ),
    "joint_limit_use": Measure(
        "time at a joint's stop", "%", "train with a penalty on joint limits", 1
    ),
    "chatter": Measure(
        "action chatter",
        "N m",
        "train with a penalty on action rate, or set filters.action",
        1,
    ),
    "foot_slip": Measure(
        "foot slip", "m/s", "train with a penalty on slip, and on slipperier ground"
    ),
    "power": Measure("mechanical power", "W", "train with a penalty on power", 0),
    "leg_contact": Measure(
        "time with legs hitting each other",
        "%",
        "train with legs that collide, and a penalty on that",
        1,
    ),
    "foot_lift": Measure(
        "foot lift",
        "m",
        "train with a penalty on dragging feet, which catch on any edge",
        is_more_better=True,
    ),
    "track_width": Measure(
        "track width",
        "m",
        "train with a penalty on a narrow track, which topples easily",
        is_more_better=True,
        is_track=True,
    ),
    "trunk_pitch": Measure("trunk pitch", "rad", "train with a penalty on tilt"),
    "failed_get_ups": Measure(
        "share of failed attempts to get up",
        "%",
        "train for longer, or raise the bridge's limits for getting up",
        0,
    ),
    "get_up_joint_speed": Measure(
        "median peak joint speed", "rad/s", "train with a penalty on joint speed", 1
    ),
}
"""By the names of their limits."""
