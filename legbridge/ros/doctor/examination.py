"""What `legbridge doctor` learns by listening. It never writes a motor command."""

from __future__ import annotations

import time
from functools import partial
from typing import Callable, Iterator, NamedTuple

import numpy as np
from rclpy.context import Context

from legbridge.control.alarms import Alarms, Reaction
from legbridge.control.guards.states import INVALID_STATE
from legbridge.control.guards.suite import Guards
from legbridge.control.modes import Mode
from legbridge.control.parameters import BridgeParameters
from legbridge.drivers.registry import create_driver
from legbridge.drivers.wire.definitions import ros_name
from legbridge.errors import MalformedMessage
from legbridge.events import Finding, Level
from legbridge.robot import GRAVITY, Robot
from legbridge.ros.controllers import ControllerInquiry
from legbridge.ros.doctor.machine import command_readers, neighbours
from legbridge.ros.node import Node
from legbridge.rotations import gravity_direction
from legbridge.state import Health, Reading
from legbridge.topics import HEARTBEAT, Topic

_DISCOVERY_TIME = 4.0  # s
_LISTENING_TIME = 1.5  # s
_REPLY_TIME = 0.5  # s
_ATTEMPTS = 3
_USUAL_RATE = 400.0  # Hz; a Go2 sends 500
_LOWEST_RATE = 100.0  # Hz
_IMU_DISAGREEMENT = 2.0  # m/s^2
_RANGE_SLACK = 0.2  # rad


class _Heard(NamedTuple):
    arrival: float
    topic: str
    data: bytes


class Examination(Node):
    def __init__(
        self,
        context: Context,
        namespace: str,
        robot: Robot,
        parameters: BridgeParameters,
    ) -> None:
        super().__init__(
            "doctor",
            context,
            namespace=f"/{namespace.strip('/')}",
            start_parameter_services=False,
        )
        self._robot = robot
        self._resolved = parameters.for_robot(robot)
        self._limits = self._resolved.guards
        self._driver = create_driver(robot, parameters)
        self._states: list[_Heard] = []
        self._replies: list[_Heard] = []
        self._is_simulated = False

    def _connect(self) -> None:
        """To the robot, or to a running simulation if there is no robot."""
        driver = self._driver
        real = driver.state_topics[0]

        def is_published(topic: Topic) -> bool:
            return bool(self.count_publishers(self.full_name(topic.name)))

        either = (real, real.in_simulation())
        self._wait(_DISCOVERY_TIME, lambda: any(map(is_published, either)))
        self._is_simulated = is_published(either[1]) and not is_published(real)
        self._send = {
            topic: self.publisher(self._on_wire(topic))
            for topic in driver.request_topics
        }
        for topic in driver.response_topics:
            keep = partial(self._keep, self._replies, topic.name)
            self.subscribe(self._on_wire(topic), keep)
        subscriptions = [
            self.subscribe(
                self._on_wire(topic)._replace(depth=200),
                partial(self._keep, self._states, topic.name),
            )
            for topic in driver.state_topics
        ]
        self.wake_only_for(*subscriptions)

    def _on_wire(self, topic: Topic) -> Topic:
        return topic.in_simulation(self._is_simulated)

    def findings(self) -> Iterator[Finding]:
        self._connect()
        topics = self._driver.state_topics
        self._wait(_DISCOVERY_TIME / 2, lambda: all(map(self._is_heard, topics)))
        silent = [topic for topic in topics if not self._is_heard(topic)]
        if silent:
            yield from map(self._silence, silent)
            return
        self._wait(_LISTENING_TIME, lambda: False)
        # The first ones come unevenly, during discovery.
        states = self._states[len(self._states) // 4 :]
        first = [one for one in states if one.topic == topics[0].name]
        yield self._flow(np.array([one.arrival for one in first]))
        yield from self._driver.inspect([one.data for one in first], self._exchange)
        yield from self._health(states)
        if not self._driver.request_topics:
            yield self._controllers()
        loggers = self.get_publishers_info_by_topic("/rosout")
        yield neighbours(publisher.node_name for publisher in loggers)

    def _keep(self, messages: list[_Heard], topic: str, data: bytes) -> None:
        messages.append(_Heard(self.arrival() * 1e-9, topic, data))

    def _is_heard(self, topic: Topic) -> bool:
        return any(one.topic == topic.name for one in self._states)

    def _wait(self, duration: float, done: Callable[[], bool]) -> bool:
        end = time.monotonic() + duration
        while not done() and time.monotonic() < end:
            self.spin_once(0.02)
        return done()

    def _exchange(
        self,
        topic: Topic,
        request: bytes,
        replies: Topic,
        test: Callable[[bytes], bool],
    ) -> bytes | None:
        def reply() -> bytes | None:
            heard = (one.data for one in self._replies if one.topic == replies.name)
            return next(filter(test, heard), None)

        for _ in range(_ATTEMPTS):
            self._send[topic](request)
            if self._wait(_REPLY_TIME, lambda: reply() is not None):
                break
        return reply()

    def _silence(self, topic: Topic) -> Finding:
        name = self.full_name(topic.name)
        kinds = {info.topic_type for info in self.get_publishers_info_by_topic(name)}
        if not kinds:
            text = f"nothing publishes {name}"
            remedy = (
                "switch the robot on (a Go2 must be an EDU model), "
                "start its driver and "
                "mend the lines above; or join a running 'legbridge sim'"
            )
        elif ros_name(topic.kind) not in kinds:
            text = f"{name} carries {', '.join(sorted(kinds))}"
            remedy = f"connect a {self._robot.name}, or give the right --robot"
        else:
            text = f"{name} is listed, but no message arrives"
            remedy = "let UDP through the firewall, and use the same DDS as the robot"
        return Finding("data", Level.ERROR, text, remedy)

    def _flow(self, arrivals: np.ndarray) -> Finding:
        gaps = np.diff(arrivals) if len(arrivals) > 1 else np.array([_LISTENING_TIME])
        rate = len(gaps) / max(gaps.sum(), _LISTENING_TIME / 2)
        longest = gaps.max()
        level = Level.WARN if rate < _USUAL_RATE else Level.OK
        if rate < _LOWEST_RATE or longest > self._limits.state_timeout:
            level = Level.ERROR
        text = (
            f"{rate:.0f} states a second, with a longest gap of {longest * 1e3:.0f} ms"
        )
        remedy = "a Go2 sends 500: use a cable, not Wi-Fi, and end other work here"
        return Finding("data", level, text, remedy)

    def _controllers(self) -> Finding:
        inquiry = ControllerInquiry(self, {})
        try:
            self._wait(_REPLY_TIME, lambda: False)  # its node discovers the others
            ours = inquiry.own_nodes(self.full_name(HEARTBEAT.name))
            names = [
                self.full_name(self._on_wire(one).name)
                for one in self._driver.command_topics
            ]
            readers = {
                name: {node for _, node in inquiry.readers(name) - ours}
                for name in names
            }
            return command_readers(readers, inquiry.states())
        finally:
            inquiry.close()

    def _health(self, states: list[_Heard]) -> Iterator[Finding]:
        """As the bridge's own guards see it."""
        alarms = Alarms()
        guards = Guards(self._robot, self._driver)
        last: Reading | None = None
        problem = ""
        for arrival, topic, data in states:
            try:
                reading = self._driver.receive(topic, data, arrival)
            except MalformedMessage as error:
                problem = str(error)
                continue
            if reading is None:
                continue
            last = reading
            found = [INVALID_STATE]
            if guards.states.is_valid(reading.state):
                found = guards.check_reading(
                    arrival, reading, Mode.IDLE, self._resolved
                )
            alarms.sound(arrival, [one._replace(hold=np.inf) for one in found])
        if last is None:
            text = f"no state can be used: {problem or self._driver.problem}"
            yield Finding("health", Level.ERROR, text, "mend what the robot publishes")
            return
        remedy = "mend this before standing up; docs/safety.md explains each guard"
        for alarm in alarms.active.values():
            level = Level.WARN if alarm.reaction is Reaction.WARN else Level.ERROR
            yield Finding("health", level, str(alarm), remedy)
        if states[-1].arrival - guards.timing.fresh_at > self._limits.state_timeout:
            text = "the states do not change"
            yield Finding("health", Level.ERROR, text, "restart the robot")
        elif not alarms.active:
            yield Finding("health", Level.OK, _summary(self._driver.health()))
        yield from self._plausibility(last)
        yield self._remote(last)

    def _plausibility(self, reading: Reading) -> Iterator[Finding]:
        robot = self._robot
        state = reading.state
        beyond = np.maximum(robot.q_min - state.q, state.q - robot.q_max)
        if beyond.max() > _RANGE_SLACK:
            joint = int(beyond.argmax())
            name = robot.joint_names[joint]
            text = f"{name} is {beyond[joint]:.2f} rad out of its range"
            remedy = "give a robot file with the hardware's own signs and zeros"
            yield Finding("joints", Level.ERROR, text, remedy)
        error = state.accel + GRAVITY * gravity_direction(state.quaternion)
        is_still = np.abs(state.dq).max() < 0.5
        if is_still and np.linalg.norm(error) > _IMU_DISAGREEMENT:
            text = (
                "the accelerometer does not show gravity where the orientation has it"
            )
            remedy = "publish it in m/s^2, with gravity, along the orientation's axes"
            yield Finding("imu", Level.ERROR, text, remedy)

    def _remote(self, reading: Reading) -> Finding:
        if reading.remote:
            return Finding("remote", Level.OK, "connected")
        if self._driver.has_remote:
            remedy = "switch it on: L2+B is the emergency stop"
            return Finding("remote", Level.WARN, "none is connected", remedy)
        remedy = "start a gamepad's joy node, and keep the hardware's own stop at hand"
        return Finding(
            "remote", Level.WARN, "this driver carries no stop button", remedy
        )


def _summary(health: Health) -> str:
    parts = []
    if health.battery is not None:
        parts.append(f"battery {health.battery:.0f} %")
    if health.motor_temperature:
        parts.append(f"hottest motor {max(health.motor_temperature):.0f} degrees C")
    return ", ".join([*parts, "no fault"])
