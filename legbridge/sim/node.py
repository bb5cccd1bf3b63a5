"""The simulator node, which steps a `SimulatedRobot` in real time."""

from __future__ import annotations

import sys
import time
from collections import deque
from functools import partial

from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool

from legbridge import topics
from legbridge.control.chords import read_chord
from legbridge.drivers.wire.standard import OdometryEncoder, decode_string
from legbridge.errors import InputError
from legbridge.policy.bundle import robot_of
from legbridge.ros.configured import ConfiguredNode
from legbridge.ros.network import ROBOT_DOMAIN, current_domain
from legbridge.ros.node import Outcome
from legbridge.ros.realtime import Collector
from legbridge.ros.signals import StopSignal
from legbridge.sim.mapping import ENCODERS, WORLD_FRAME
from legbridge.sim.parameters import SimParameters
from legbridge.sim.recorder import encode_truth
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.topics import Message, Topic

_TRUTH_RATE = 50.0  # Hz
_LONGEST_LAG = 0.02  # s; beyond it the simulation runs slow, and never catches up
_PRESS_TIME = 0.15  # s
_REMEMBERED = 200  # of its own commands, and of its own states
_LISTENING_TIME = 0.6  # s, which covers discovery unless a packet is lost


class SimNode(ConfiguredNode[SimParameters]):
    """Play a robot in real time, speaking its own protocol."""

    NAME = "sim"
    KIND = SimParameters
    CONFIG = "config/sim.yaml"
    REAL_TIME = True

    @classmethod
    def check_environment(cls) -> None:
        if current_domain() == ROBOT_DOMAIN:
            raise InputError(
                "DDS domain 0 is where real robots live; set ROS_DOMAIN_ID to another, "
                "or start with 'legbridge sim'"
            )

    def start(self) -> None:
        settings = self.settings
        self._simulated = SimulatedRobot(robot_of(settings.robot), settings)
        self._own_states: deque[bytes] = deque(maxlen=_REMEMBERED)
        if not settings.isolated:
            self._refuse_hardware()
        self._connect_firmware()
        self._send_clock = None
        if settings.publish_clock:
            self._send_clock = self.advertise(topics.CLOCK).publish
        self._send_truth = self.publisher(topics.TRUTH)
        self._send_fallen = self.advertise(topics.FALLEN).publish
        kind, self._encode_map = ENCODERS[settings.map.type]
        self._map = self.advertise(topics.MAP._replace(kind=kind))
        self._send_map_pose = self.publisher(topics.MAP_POSE)
        true_base = self.full_name("true_base")[1:]
        self._truth_encoder = OdometryEncoder(WORLD_FRAME, true_base)
        self._fallen: bool | None = None
        self.every(1 / _TRUTH_RATE, self._publish_truth)
        self.serve("~/reset", self._reset)
        self._chords: deque[frozenset[str]] = deque(maxlen=topics.PRESS.depth)
        self.subscribe(topics.PRESS, self._on_press)
        self.every(_PRESS_TIME, self._press)
        self._page = None
        if settings.view:
            from legbridge.sim.view_operator import Page

            self._page = Page(self, self._simulated)
        Collector()

    def _refuse_hardware(self) -> None:
        """Our states would reach its controller, and our commands its motors.

        It listens before it speaks, and ever after for a robot that is found late.
        """
        subscriptions = {
            topic: self.subscribe(
                topic._replace(depth=1), partial(self._on_state, topic.name)
            )
            for topic in self._simulated.firmware.state_topics
        }
        end = time.monotonic() + _LISTENING_TIME
        while time.monotonic() < end:
            self.spin_once()
        for topic, subscription in subscriptions.items():
            if topic.is_shared:  # an arm may join it later
                self.destroy_subscription(subscription)

    def _on_state(self, topic: str, data: bytes) -> None:
        if data not in self._own_states:
            raise InputError(
                f"a robot already publishes {self.full_name(topic)}; give the "
                "simulator another ROS_DOMAIN_ID, or start it with 'legbridge sim'"
            )

    def _on_wire(self, topic: Topic) -> Topic:
        return topic.in_simulation(self.settings.isolated)

    def _connect_firmware(self) -> None:
        firmware = self._simulated.firmware
        outputs = (
            *firmware.state_topics,
            *firmware.command_topics,
            *firmware.report_topics,
            *firmware.response_topics,
        )
        self._send = {
            topic.name: self.publisher(self._on_wire(topic)) for topic in outputs
        }
        self._command_topics = {topic.name for topic in firmware.command_topics}
        self._own_commands: deque[Message] = deque(maxlen=_REMEMBERED)
        for topic in firmware.request_topics:
            answer = partial(self._simulated.on_message, topic.name)
            self.subscribe(self._on_wire(topic)._replace(lossy=True), answer)
        commands = [
            self.subscribe(self._on_wire(topic), partial(self._on_command, topic.name))
            for topic in firmware.command_topics
        ]
        self.wake_only_for(*commands)

    def _on_command(self, topic: str, data: bytes) -> None:
        # The built-in controller's commands come back, and have been obeyed already.
        if (topic, data) in self._own_commands:
            self._own_commands.remove((topic, data))
        else:
            self._simulated.on_message(topic, data)

    def _on_press(self, data: bytes) -> None:
        try:
            self._chords.append(read_chord(decode_string(data)))
        except InputError as error:
            self.log.warning(f"{topics.PRESS.name}: {error}")

    def _press(self) -> None:
        """Each chord is held for one period, and then all is let go for one."""
        firmware = self._simulated.firmware
        is_due = self._chords and not firmware.buttons
        firmware.buttons = self._chords.popleft() if is_due else frozenset()

    def _reset(self) -> Outcome:
        self._simulated.reset()
        return True, "the robot is back at its start"

    def _publish_truth(self) -> None:
        simulated = self._simulated
        plant = simulated.plant
        stamp = simulated.time if self._send_clock else self.stamp()
        truth = encode_truth(self._truth_encoder, stamp, plant)
        self._send_truth(truth)
        if plant.fallen != self._fallen:
            self._fallen = plant.fallen
            self._send_fallen(Bool(data=self._fallen))
        if self._map.get_subscription_count():
            self._send_map_pose(truth)
            elevation = simulated.poll_map()
            if elevation:
                made_at = max(stamp - self.settings.map.lag, 0.0)
                self._map.publish(self._encode_map(elevation, made_at))

    def retune(self, settings: SimParameters, changed: set[str]) -> None:
        if settings != self.settings:
            self.in_loop(partial(self._simulated.set_parameters, settings))

    def run(self, stop: StopSignal) -> None:
        simulated = self._simulated
        due = time.monotonic()
        while not stop.received:
            self.spin_once(due - time.monotonic())
            now = time.monotonic()
            if now < due:
                continue
            lost = max(now - _LONGEST_LAG - due, 0.0)
            simulated.skip(lost)
            due += lost + simulated.period
            messages = simulated.step()
            if self._send_clock:
                stamp = Time(nanoseconds=round(simulated.time * 1e9))
                self._send_clock(Clock(clock=stamp.to_msg()))
            for topic, data in messages:
                if topic in self._command_topics:
                    self._own_commands.append((topic, data))
                else:
                    self._own_states.appendleft(data)
                self._send[topic](data)

    def close(self) -> None:
        if self._page:
            self._page.close()


main = SimNode.main

if __name__ == "__main__":
    sys.exit(main())
