"""Turn a bag's messages into `Samples`."""

from __future__ import annotations

import dataclasses
import logging
import math
from collections import Counter
from functools import partial
from typing import Any, Callable, Iterator

import numpy as np

from legbridge.analysis.logs import bag_clock, sources, topics
from legbridge.analysis.logs.bag_clock import SECOND, BagClock, SideMessage, in_order
from legbridge.analysis.logs.bags import Bag, Contents
from legbridge.analysis.logs.layout import ReadOptions, TableLayout
from legbridge.analysis.logs.samples import CHUNK, SENSORS, Reference, Samples
from legbridge.drivers.wire.standard import decode_string
from legbridge.errors import InputError, MalformedMessage
from legbridge.recording import format
from legbridge.recording.format import recorded_robot
from legbridge.robot import LEGS

_log = logging.getLogger(__name__)

_COMMAND_LIFE = 0.5  # s for which a velocity command holds
_NO_COMMAND = (math.nan,) * 3


def assemble(bag: Bag, options: ReadOptions) -> Iterator[Samples]:
    if options.time_unit != "s":
        raise InputError("is a bag, which has its own clock; leave out --time-unit")
    if options.columns:
        raise InputError("is a bag, which has no columns; leave out --columns")
    contents = bag.contents()
    choice = topics.choose(contents.topics, options)
    rows = _Assembler(str(bag.path), contents, choice, options)
    damaged: Counter[str] = Counter()
    for time, topic, data in in_order(bag.messages(rows.handlers)):
        if topic == choice.states and rows.is_full:
            yield rows.finish()
        try:
            rows.handlers[topic](time, data)
        except MalformedMessage as error:
            damaged[topic] += 1
            is_needed = topic in (choice.states, choice.imu)
            if is_needed and damaged[topic] == contents.topics[topic].messages:
                raise InputError(
                    f"no message on {topic} can be used: {error}"
                ) from None
    if rows.has_states:
        yield rows.finish()
    elif rows.problem:
        raise InputError(
            f"holds no whole state, since {rows.problem}; record both topics, and "
            "name the robot with --robot"
        )
    for topic, count in damaged.items():
        _log.warning(
            "warning: %s: left out %d messages on %s that are malformed or fail "
            "their CRC",
            bag.path,
            count,
            topic,
        )


class _Assembler:
    """Collects messages, and decodes them a chunk at a time."""

    def __init__(
        self,
        path: str,
        contents: Contents,
        choice: topics.TopicChoice,
        options: ReadOptions,
    ) -> None:
        self._path = path
        self._choice = choice
        self._options = options
        self._metadata = contents.metadata
        self._robot = recorded_robot(contents.metadata, options.robot)
        self._kinds = {name: topic.kind for name, topic in contents.topics.items()}
        kind = self._kind(choice.states)
        self._states = sources.state_source(kind, self._robot)
        self._commands = sources.command_source(self._kind(choice.motor_commands))
        self._clock = BagClock()
        self._arrivals: list[int] = []
        self._motor_commands: list[SideMessage] = []
        self._velocity_commands: list[SideMessage] = []
        self._references: list[SideMessage] = []
        self._steps: list[SideMessage] = []
        self._events: list[SideMessage] = []
        self._knows_mode = False
        self._has_finished_any = False
        self._last_reference = -math.inf
        handlers: dict[str | None, Callable[[int, bytes], None]] = {
            choice.states: partial(self._add_state, kind),
            choice.imu: partial(self._add_state, self._kind(choice.imu)),
            choice.motor_commands: self._add_motor_command,
            choice.velocity_commands: self._add_velocity_command,
            choice.reference: self._add_reference,
            choice.steps: self._add_step,
            choice.events: self._add_event,
            choice.modes: self._add_mode,
        }
        self.handlers = {topic: handler for topic, handler in handlers.items() if topic}

    @property
    def is_full(self) -> bool:
        return len(self._arrivals) >= CHUNK

    @property
    def has_states(self) -> bool:
        return bool(self._arrivals)

    @property
    def problem(self) -> str:
        """Why there has never been a state, if that is known."""
        return "" if self._has_finished_any else self._states.problem

    def _kind(self, topic: str | None) -> str:
        return self._kinds[topic] if topic else ""

    def _side_message(self, time: int, value: Any) -> SideMessage:
        return SideMessage(len(self._arrivals) - 1, time, value)

    def _add_state(self, kind: str, time: int, data: bytes) -> None:
        if self._states.add(kind, data, time / SECOND):
            self._arrivals.append(time)

    def _add_motor_command(self, time: int, data: bytes) -> None:
        commands = self._motor_commands
        if not commands or data != commands[-1].value:
            data = self._commands.checked(data)
        bag_clock.append_newest(commands, self._side_message(time, data))

    def _add_velocity_command(self, time: int, data: bytes) -> None:
        kind = self._kind(self._choice.velocity_commands)
        command = sources.decode_velocity_command(kind, data)
        bag_clock.append_newest(
            self._velocity_commands, self._side_message(time, command)
        )

    def _add_reference(self, time: int, data: bytes) -> None:
        if self._arrivals and 0 <= time - self._arrivals[-1] < SECOND:
            motion = sources.decode_motion(self._kind(self._choice.reference), data)
            self._references.append(self._side_message(time, motion))

    def _add_step(self, time: int, data: bytes) -> None:
        self._steps.append(self._side_message(time, format.decode_policy_step(data)))

    def _add_event(self, time: int, data: bytes) -> None:
        text = decode_string(data)
        self._knows_mode |= text.startswith("mode: ")
        self._events.append(self._side_message(time, text))

    def _add_mode(self, time: int, data: bytes) -> None:
        """The events tell each change, but not the mode in which a recording begins."""
        if not self._knows_mode:
            self._knows_mode = True
            self._events.append(
                self._side_message(time, f"mode: {decode_string(data)}")
            )

    def finish(self) -> Samples:
        """The states so far, with all that came among them."""
        arrivals = np.array(self._arrivals)
        robot_steps, fields = self._states.take()
        time, arrival = self._clock.times(arrivals, robot_steps)
        if self._choice.motor_commands:
            fields.update(self._targets(arrivals))
        if self._choice.velocity_commands:
            fields["command"] = self._velocities(arrivals)
        converted: dict[str, Any] = {
            name: self._options.converted(name, rows) for name, rows in fields.items()
        }
        timed = partial(bag_clock.on_state_clock, arrivals=arrivals, state_times=time)
        samples = Samples(
            self._path,
            time,
            **converted,
            arrival=arrival,
            reference=self._reference(timed(self._references)),
            steps=bag_clock.policy_steps(self._steps, timed(self._steps)),
            events=bag_clock.recorded_events(self._events, timed(self._events)),
            metadata=self._metadata,
            robot=self._robot,
            layout=self._layout(),
        )
        self._has_finished_any = True
        self._arrivals = []
        self._references = []
        self._steps = []
        self._events = []
        self._motor_commands = bag_clock.carried_over(self._motor_commands)
        self._velocity_commands = bag_clock.carried_over(self._velocity_commands)
        return samples

    def _layout(self) -> TableLayout:
        choice = self._choice
        names = {name: f"{name} on {choice.states}" for name in SENSORS}
        for name in ("quaternion", "gyro", "accel"):
            names[name] = f"{name} on {choice.imu or choice.states}"
        names["q_target"] = f"q_target on {choice.motor_commands}"
        return TableLayout(
            names,
            leg_order=self._options.leg_order or LEGS,
            quaternion_order=self._options.quaternion_order or "wxyz",
        )

    def _targets(self, arrivals: np.ndarray) -> dict[str, np.ndarray]:
        commands = self._motor_commands
        rows, age = bag_clock.in_force(commands, arrivals)
        fields = self._commands.decode([command.value for command in commands])
        missing = np.full((1, 12), np.nan)
        held = {name: np.vstack([one, missing])[rows] for name, one in fields.items()}
        return {**held, "command_age": age}

    def _velocities(self, arrivals: np.ndarray) -> np.ndarray:
        commands = self._velocity_commands
        rows, age = bag_clock.in_force(commands, arrivals)
        values = np.array([*(command.value for command in commands), _NO_COMMAND])
        return values[np.where(age < _COMMAND_LIFE, rows, -1)]

    def _reference(self, time: np.ndarray) -> Reference | None:
        topic = self._choice.reference
        if topic is None:
            return None
        rows = np.array([one.value for one in self._references]).reshape(-1, 11)
        stamps, position, quaternion, velocity = np.split(rows, [1, 4, 8], axis=1)
        time = bag_clock.spaced_by_stamps(time, stamps[:, 0])
        highest = np.maximum.accumulate(np.append(self._last_reference, time))
        self._last_reference = highest[-1]
        frame = "base" if topic.endswith(topics.TRUTH) else "unknown"
        reference = Reference(topic, frame, time, velocity, position, quaternion)
        if self._kind(topic).startswith("geometry_msgs/"):
            reference = dataclasses.replace(reference, velocity=None)
        return reference.take(time > highest[:-1])
