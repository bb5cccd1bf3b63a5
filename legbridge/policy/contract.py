"""What a policy was trained with: its robot, its observation and its action."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Mapping

from legbridge import validation
from legbridge.errors import InputError, unknown_name
from legbridge.policy.terms import History, Term
from legbridge.robot import Robot
from legbridge.validation import Bounds, from_mapping, numbers, store

COMMAND_AXES = ("vx", "vy", "wz")
PURPOSES = ("walk", "get-up")
# They are the other arguments of `Policy.step`.
_RESERVED_NAMES = (
    "state",
    "velocity",
    "command",
    "height_scan",
    "foot_contacts",
    "base_height",
)
_MOST_KP = 500.0  # N m/rad, on a robot of a Go2's size
_MOST_KD = 20.0  # N m s/rad


@dataclass(frozen=True)
class ActionFilter:
    """It gives `weight` times the new action, plus the rest times the `previous`."""

    weight: float
    previous: str
    """``action``, before the filter, or ``output``, the filter's own."""

    def __post_init__(self) -> None:
        store(
            self, weight=validation.number("action_filter.weight", self.weight, 0.01, 1)
        )
        validation.text("action_filter.previous", self.previous, ("action", "output"))


@dataclass(frozen=True)
class ExtraCommand:
    """A command beyond the velocity, such as the body's height."""

    name: str
    range: tuple[float, float]
    """What the policy was trained with."""
    default: float
    rate: float | None = None
    """The fastest change, per second. By default the range is crossed in a second."""

    def __post_init__(self) -> None:
        name = validation.identifier("the name of an extra command", self.name)
        low, high = numbers(f"{name}.range", self.range, 2)
        if low > high:
            raise InputError(f"{name}.range must be [low, high]; swap them")
        rate = high - low if self.rate is None else self.rate
        store(
            self,
            range=(low, high),
            default=validation.number(f"{name}.default", self.default, low, high),
            rate=validation.number(f"{name}.rate", rate, low=0),
        )


@dataclass(frozen=True)
class Contract:
    """All that is needed to run a network as it was trained.

    Lists of twelve follow `joints`. An action is held to `action_clip`, filtered,
    scaled, added to the offset, and held to `target_clip`.
    """

    period: float
    """Between policy steps, s."""
    joints: tuple[str, ...]
    default_pose: tuple[float, ...]
    """rad."""
    kp: tuple[float, ...]
    kd: tuple[float, ...]
    action_scale: tuple[float, ...]
    """rad per unit of action."""
    observation: tuple[Term, ...]
    command_ranges: tuple[tuple[float, float], ...]
    """The trained (low, high) of vx, vy and the yaw rate. Each includes zero."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Where the weights came from, with the ``training_ranges`` if they are known."""
    history: History = field(default_factory=History)
    observation_clip: Bounds | None = None
    """On every value, after its term's scale."""
    action_clip: Bounds | None = None
    action_filter: ActionFilter | None = None
    action_offset: tuple[float, ...] | None = None
    """The joint targets at zero action, rad, if they are not the default pose."""
    target_clip: Bounds | None = None
    """rad."""
    robot: Robot = field(default_factory=Robot.load)
    """Contracts of format version 1 name none, and are for a Go2."""
    purpose: str = "walk"
    commands: tuple[ExtraCommand, ...] = ()
    input_histories: Mapping[str, History] = field(default_factory=dict)
    """For a network with several inputs, those whose history is not `history`."""

    def __post_init__(self) -> None:
        for name in ("provenance", "input_histories"):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must be a mapping of names to values")
        if not isinstance(self.robot, Robot):
            store(self, robot=Robot.from_dict(self.robot, "robot"))
        store(
            self,
            period=validation.number("period", self.period, 0.002, 0.2, "s"),
            purpose=validation.text("purpose", self.purpose, PURPOSES),
            command_ranges=read_command_ranges(self.command_ranges),
        )
        self._convert_action()
        self._convert_observation()
        self._convert_commands()

    def _convert_action(self) -> None:
        most_kp, most_kd = highest_gains(self.robot)
        pose = {"unit": "rad", "low": -7, "high": 7}
        offsets = {"unit": "rad", "low": -10, "high": 10}
        store(
            self,
            joints=self.robot.all_joints(self.joints, "joints"),
            default_pose=numbers("default_pose", self.default_pose, 12, **pose),
            kp=numbers("kp", self.kp, 12, unit="N m/rad", low=0.1, high=most_kp),
            kd=numbers("kd", self.kd, 12, unit="N m s/rad", low=0, high=most_kd),
            action_scale=numbers("action_scale", self.action_scale, 12, **offsets),
            action_clip=validation.bounds("action_clip", self.action_clip, 12),
            target_clip=validation.bounds("target_clip", self.target_clip, 12),
        )
        if self.action_filter is not None:
            smoothing = from_mapping(ActionFilter, "action_filter", self.action_filter)
            store(self, action_filter=smoothing)
        if self.action_offset is not None:
            offset = numbers("action_offset", self.action_offset, 12, **offsets)
            store(self, action_offset=None if offset == self.default_pose else offset)

    def _convert_observation(self) -> None:
        if not isinstance(self.observation, (list, tuple)) or not self.observation:
            raise InputError("observation must be a list of terms")
        store(
            self,
            observation=tuple(map(self._converted_term, self.observation)),
            history=from_mapping(History, "history", self.history),
            observation_clip=validation.bounds(
                "observation_clip", self.observation_clip, 1
            ),
            input_histories={
                name: from_mapping(History, f"input_histories.{name}", history)
                for name, history in self.input_histories.items()
            },
        )
        for name in self.input_histories:
            if name not in self.inputs:
                raise unknown_name("input in input_histories,", name, self.inputs)
        for term in self.observation:
            by_frame = self.history_of(term.input).layout == "frame"
            if by_frame and (term.history or term.interleaved):
                raise InputError(
                    "a term has a history of its own, which needs history.layout: term"
                )
        if len({term.grid for term in self.terms("height_scan")}) > 1:
            raise InputError("all height scans must have the same grid")

    def _converted_term(self, entry: Any) -> Term:
        term = from_mapping(Term, "an observation term", entry)
        if term.joints is None:
            return term
        joints = self.robot.all_joints(term.joints, f"{term.name}.joints")
        return dataclasses.replace(term, joints=joints)

    def _convert_commands(self) -> None:
        if not isinstance(self.commands, (list, tuple)):
            raise InputError("commands must be a list, each with name, range, default")
        commands = tuple(
            from_mapping(ExtraCommand, "an extra command", command)
            for command in self.commands
        )
        store(self, commands=commands)
        declared = [command.name for command in commands]
        taken = [*declared, *self.external_inputs, *_RESERVED_NAMES]
        for name in taken:
            if taken.count(name) > 1:
                raise InputError(f"the name {name} is already in use; choose another")
        for term in self.observation:
            for name in sorted(term.commands.difference(declared)):
                raise InputError(
                    f"{term.name} uses the extra command {name!r:.60}; "
                    "declare it under commands"
                )
        for term in self.terms("external"):
            if term.size != self.external_inputs[term.source]:
                raise InputError(f"the input {term.source} has two sizes; keep one")

    def terms(self, *names: str) -> list[Term]:
        return [term for term in self.observation if term.name in names]

    def history_of(self, network_input: str) -> History:
        return self.input_histories.get(network_input, self.history)

    def ages_of(self, term: Term) -> tuple[int, ...]:
        """How many steps old each of the term's stacked samples is."""
        return self.history_of(term.input).ages_of(term)

    @property
    def motors(self) -> list[int]:
        """The motor index of each policy joint."""
        return self.robot.joint_indices(self.joints)

    @cached_property
    def uses_estimate(self) -> bool:
        """Whether the policy observes anything that the estimator supplies."""
        return self.uses_ground or bool(self.terms("base_velocity"))

    @cached_property
    def uses_ground(self) -> bool:
        return bool(self.terms("height_scan", "foot_contacts", "base_height"))

    @cached_property
    def scan_points(self) -> Any:
        """Where the policy reads an elevation map, shape (n, 2), or None."""
        scans = self.terms("height_scan")
        return scans[0].grid.points if scans and scans[0].grid else None

    @cached_property
    def external_inputs(self) -> dict[str, int]:
        """The size of each input that comes from a topic or from a user's class."""
        return {term.source: term.size for term in self.terms("external")}

    @property
    def needs_outside_inputs(self) -> bool:
        return self.scan_points is not None or bool(self.external_inputs)

    @property
    def inputs(self) -> dict[str, int]:
        """The size of each of the network's inputs. The observation joins them."""
        sizes: dict[str, int] = {}
        for term in self.observation:
            size = term.size * len(self.ages_of(term))
            sizes[term.input] = sizes.get(term.input, 0) + size
        return sizes

    @property
    def observation_size(self) -> int:
        """With its history."""
        return sum(self.inputs.values())

    def to_dict(self) -> dict[str, Any]:
        values = {
            item.name: _plain(getattr(self, item.name))
            for item in dataclasses.fields(self)
            if item.name != "robot"
        }
        return {**values, "robot": self.robot.to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Contract:
        return from_mapping(cls, "the contract", data)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return dataclasses.asdict(value)  # type: ignore[arg-type]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value


def highest_gains(robot: Robot) -> tuple[float, float]:
    """The kp and the kd beyond which a value is surely a mistake."""
    size = max(robot.scale.torque, 1.0)
    return _MOST_KP * size, _MOST_KD * size


def read_command_ranges(value: Any) -> Bounds:
    if not isinstance(value, (list, tuple)) or len(value) != 3:
        raise InputError(
            "command_ranges must be three pairs of [low, high]: vx, vy and wz"
        )
    ranges = []
    for axis, pair in zip(COMMAND_AXES, value):
        low, high = numbers(f"command_ranges.{axis}", pair, 2, low=-20, high=20)
        # A command that is held within a range without 0 could never stop the robot.
        if not low <= 0 <= high:
            raise InputError(
                f"command_ranges.{axis} must be [low, high] and include 0, "
                f"not [{low:g}, {high:g}]"
            )
        ranges.append((low, high))
    return tuple(ranges)
