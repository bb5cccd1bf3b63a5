"""The parts that an observation can be made of, and how earlier steps are stacked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from legbridge import validation
from legbridge.errors import InputError
from legbridge.validation import Bounds, store

LONGEST_HISTORY = 200  # steps
LARGEST_TERM = 65_536  # values; an image of 256 by 256


class Kind(NamedTuple):
    size: int
    """Values per step. For a clock it is per offset, and for a list per entry."""
    signal: str
    """The field of `Signals` that it is made from."""
    origin: str
    """Where it comes from on the robot."""
    options: tuple[str, ...] = ()


_JOINTS = ("joints",)
_CLOCK = ("period", "offsets", "stand_below", "frequency", "offset_commands")
KINDS = {
    "base_velocity": Kind(3, "velocity", "the estimator, m/s"),
    "angular_velocity": Kind(3, "gyro", "the IMU's gyroscope, rad/s"),
    "gravity": Kind(
        3, "gravity", "the IMU's orientation, as the unit vector that points down"
    ),
    "rpy": Kind(
        3, "quaternion", "the IMU's orientation, as roll, pitch and yaw within pi, rad"
    ),
    "orientation": Kind(
        4, "quaternion", "the IMU's orientation, as the quaternion w, x, y, z"
    ),
    "acceleration": Kind(
        3, "accel", "the IMU's accelerometer, gravity included, m/s^2"
    ),
    "command": Kind(3, "command", "the operator: vx and vy in m/s, yaw rate in rad/s"),
    "extra_commands": Kind(
        1, "named", "the operator: commands that the contract declares", ("names",)
    ),
    "joint_position": Kind(
        12, "q", "the joint encoders, minus the default pose, rad", _JOINTS
    ),
    "absolute_joint_position": Kind(12, "q", "the joint encoders, rad", _JOINTS),
    "joint_velocity": Kind(12, "dq", "the joint encoders, rad/s", _JOINTS),
    "joint_torque": Kind(12, "tau", "the motors' torque estimates, N m", _JOINTS),
    "last_action": Kind(
        12, "last_action", "the policy's previous output, after action_clip"
    ),
    "earlier_action": Kind(12, "last_action", "the policy's output before that one"),
    "gait_phase": Kind(
        2,
        "time",
        "the policy's clock, as sines and then cosines; 0 while standing",
        _CLOCK,
    ),
    "gait_sine": Kind(
        1, "time", "the policy's clock, as sines; 0 while standing", _CLOCK
    ),
    "leg_clock": Kind(
        1,
        "time",
        "the policy's clock, as saw-teeth from 0 to 1; -1 while standing",
        _CLOCK,
    ),
    "first_step": Kind(1, "time", "1 at the policy's first step, and then 0"),
    "foot_contacts": Kind(
        4, "contacts", "the estimator: 1 for a foot that bears load", _JOINTS
    ),
    "base_height": Kind(1, "height", "the estimator: the base above the ground, m"),
    "height_scan": Kind(
        1,
        "scan",
        "the base's height over an elevation map, m; with no grid, over flat ground",
        ("points", "offset", "grid"),
    ),
    "external": Kind(
        1, "named", "a topic, or a class of your own", ("source", "points", "values")
    ),
    "constant": Kind(1, "time", "no sensor: fixed values", ("values",)),
}
_OPTIONS = {option for kind in KINDS.values() for option in kind.options}


def require_kind(name: object) -> None:
    """No name is suggested: a policy may seem to walk on another quantity."""
    if not isinstance(name, str) or name not in KINDS:
        raise InputError(
            f"unknown observation term {name!r:.60}; give the one that is the same "
            f"quantity as in training, of {', '.join(KINDS)}"
        )


@dataclass(frozen=True)
class Grid:
    """Where a height scan looks. It turns with the robot's heading, and stays level."""

    x: tuple[float, ...]
    """Ahead of the base, m."""
    y: tuple[float, ...]
    """To its left, m."""
    fastest: str = "x"
    """The axis that changes from one value to the next.

    It is x in Isaac Lab, and y in legged_gym.
    """

    def __post_init__(self) -> None:
        store(
            self,
            x=validation.numbers("grid.x", self.x, low=-10, high=10, unit="m"),
            y=validation.numbers("grid.y", self.y, low=-10, high=10, unit="m"),
            fastest=validation.text("grid.fastest", self.fastest, ("x", "y")),
        )

    @property
    def points(self) -> np.ndarray:
        """In the order of the scan's values, m, shape (n, 2)."""
        indexing = "xy" if self.fastest == "x" else "ij"
        mesh = np.meshgrid(self.x, self.y, indexing=indexing)  # type: ignore[call-overload]
        return np.stack(mesh, -1).reshape(-1, 2)


@dataclass(frozen=True)
class Term:
    """One part of the observation: the signal is clipped, scaled, and clipped again."""

    name: str
    scale: tuple[float, ...] = (1.0,)
    """One factor for the whole term, or one per value."""
    period: float | None = None
    """Of a gait clock, s."""
    clip: Bounds | None = None
    clip_after_scale: Bounds | None = None
    history: int | None = None
    """This term's own number of steps, where history is stacked by term."""
    joints: tuple[str, ...] | None = None
    """This term's own joint order, if it is not the action's. Feet follow the knees."""
    offsets: tuple[float, ...] = (0.0,)
    """Of a gait clock's outputs, in cycles."""
    stand_below: float = 0.0
    """A gait clock reads as standing while the command's norm is below this."""
    points: int = 1
    """The size of a height scan or of an external input."""
    offset: float = 0.0
    """Subtracted from each point of a height scan, m."""
    values: tuple[float, ...] = ()
    """Of a constant; or what an external input is in Python unless it is given."""
    grid: Grid | None = None
    frequency: str = ""
    """The extra command that gives a gait clock's rate in Hz, in place of `period`."""
    offset_commands: tuple[tuple[str, ...], ...] = ()
    """For each of `offsets`, the extra commands that are added to it."""
    names: tuple[str, ...] = ()
    """Of extra commands."""
    source: str = ""
    """The name of an external input."""
    interleaved: bool = False
    """Whether each value is followed by its own history, where that is by term."""
    input: str = ""
    """Which of the network's inputs it feeds, if there are several."""

    def __post_init__(self) -> None:
        require_kind(self.name)
        name = self.name
        self._convert_options()
        for option in _OPTIONS.difference(KINDS[name].options):
            if getattr(self, option) != getattr(Term, option):
                raise InputError(f"{name} takes no {option}; remove it")
        if not 0 < self.size <= LARGEST_TERM:
            lists = {"constant": "values", "extra_commands": "names"}
            what = lists.get(name, "points" if self.grid else "offsets")
            raise InputError(f"{name} needs from 1 to {LARGEST_TERM} {what}")
        if "period" in KINDS[name].options:
            self._check_clock()
        if name == "external":
            validation.identifier("external.source", self.source)
            validation.numbers("external.values", self.values, 0, 1, self.size)
        scale = validation.numbers(f"{name}.scale", self.scale, 1, self.size)
        store(self, scale=scale[:1] if len(set(scale)) == 1 else scale)
        for option in ("clip", "clip_after_scale"):
            limits = validation.bounds(
                f"{name}.{option}", getattr(self, option), self.size
            )
            store(self, **{option: limits})

    def _convert_options(self) -> None:
        name = self.name
        if not isinstance(self.offset_commands, (list, tuple)):
            raise InputError(f"{name}.offset_commands must be a list of lists of names")
        store(
            self,
            offsets=validation.numbers(f"{name}.offsets", self.offsets),
            stand_below=validation.number(
                f"{name}.stand_below", self.stand_below, low=0
            ),
            points=validation.count(f"{name}.points", self.points, 1, LARGEST_TERM),
            offset=validation.number(f"{name}.offset", self.offset),
            values=validation.numbers(f"{name}.values", self.values),
            frequency=validation.text(f"{name}.frequency", self.frequency),
            names=validation.names(f"{name}.names", self.names),
            input=validation.text(f"{name}.input", self.input),
            offset_commands=tuple(
                validation.names(f"{name}.offset_commands", entry)
                for entry in self.offset_commands
            ),
        )
        validation.flag(f"{name}.interleaved", self.interleaved)
        if self.history is not None:
            steps = validation.count(
                f"{name}.history", self.history, 1, LONGEST_HISTORY
            )
            store(self, history=steps)
        if self.joints is not None:
            store(self, joints=validation.names(f"{name}.joints", self.joints))
        if self.grid is not None:
            grid = validation.from_mapping(Grid, f"{name}.grid", self.grid)
            points = len(grid.x) * len(grid.y)
            if self.points not in (1, points):
                raise InputError(
                    f"{name}.points is {self.points}, but its grid has {points}; "
                    "correct the grid, or leave points out"
                )
            store(self, grid=grid, points=points)

    def _check_clock(self) -> None:
        name = self.name
        if self.frequency and self.period is not None:
            raise InputError(f"{name} takes a period or a frequency; remove one")
        if not self.frequency:
            period = validation.number(f"{name}.period", self.period, 0.01, 1000, "s")
            store(self, period=period)
        if len(self.offset_commands) not in (0, len(self.offsets)):
            raise InputError(
                f"{name}.offset_commands must have one list for each of its "
                f"{len(self.offsets)} offsets"
            )

    @property
    def size(self) -> int:
        """Values per step."""
        if self.name == "constant":
            return len(self.values)
        if self.name == "extra_commands":
            return len(self.names)
        return KINDS[self.name].size * len(self.offsets) * self.points

    @property
    def commands(self) -> set[str]:
        """The extra commands that it depends on."""
        added = (name for entry in self.offset_commands for name in entry)
        return {*self.names, *added, self.frequency} - {""}


@dataclass(frozen=True)
class History:
    """How the latest steps are stacked into one observation."""

    length: int = 1
    layout: str = "frame"
    """``frame`` puts all terms of a step together, ``term`` all steps of a term."""
    order: str = "oldest_first"
    fill: str = "zeros"
    """What stands for the steps before the start: ``zeros`` or the ``first`` one."""
    ages: tuple[int, ...] | None = None
    """The steps to stack, 0 being the newest. They replace `length` and `order`."""

    CHOICES = {  # noqa: RUF012
        "layout": ("frame", "term"),
        "order": ("oldest_first", "newest_first"),
        "fill": ("zeros", "first"),
    }

    def __post_init__(self) -> None:
        store(
            self,
            length=validation.count("history.length", self.length, 1, LONGEST_HISTORY),
        )
        for name, choices in self.CHOICES.items():
            validation.text(f"history.{name}", getattr(self, name), choices)
        if self.ages is not None:
            ages = tuple(
                validation.count("history.ages", age, 0, LONGEST_HISTORY - 1)
                for age in validation.listed("history.ages", self.ages)
            )
            what = "the length of history.ages"
            length = validation.count(what, len(ages), 1, LONGEST_HISTORY)
            store(self, ages=ages, length=length)

    def ages_of(self, term: Term) -> tuple[int, ...]:
        """How many steps old each of the term's stacked samples is."""
        if self.ages and not term.history:
            return self.ages
        ages = tuple(range(term.history or self.length))
        return ages[::-1] if self.order == "oldest_first" else ages
