"""The simulated Go2 on Cyclone DDS, the real robot's middleware."""

import os
import time
from collections import deque
from dataclasses import replace

import numpy as np
from cyclone_types import LowCmd, LowState, Request, Response
from cyclonedds._clayer import ddspy_take, ddspy_write
from cyclonedds.core import InstanceState, Policy, Qos, SampleState, ViewState
from cyclonedds.domain import DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from harness.cable import Tap

from legbridge.drivers.unitree.services import SERVICES
from legbridge.robot import Robot
from legbridge.sim.parameters import BuiltinParameters, SimParameters
from legbridge.sim.simulated_robot import SimulatedRobot

_ANY = SampleState.Any | ViewState.Any | InstanceState.Any
_QOS = Qos(
    Policy.Reliability.Reliable(10**8),
    Policy.History.KeepLast(100),
    Policy.IgnoreLocal.Participant,
)
_LONGEST_LAG = 0.02  # s; beyond it the simulation runs slow


class CycloneGo2(Tap):
    """Takes the place of both a `Rig`'s cable and its simulator.

    Messages stay bytes, since Cyclone's Python serialiser cannot keep up with 500 Hz.
    A command's time is that of the physics step that takes it, up to 2 ms late.
    """

    def __init__(self, *_):
        super().__init__()
        self._participant = DomainParticipant(int(os.environ["ROS_DOMAIN_ID"]))
        commands = self._topic("lowcmd", LowCmd)
        outputs = {"lowstate": self._topic("lowstate", LowState), "lowcmd": commands}
        self._commands = DataReader(self._participant, commands, _QOS)
        self._requests = {}
        for service in SERVICES:
            requests = self._topic(f"api/{service}/request", Request)
            self._requests[service] = DataReader(self._participant, requests, _QOS)
            name = f"api/{service}/response"
            outputs[name] = self._topic(name, Response)
        self._writers = {
            name: DataWriter(self._participant, topic, _QOS)
            for name, topic in outputs.items()
        }
        self._due = 0.0
        self._commands_sent_at = deque(maxlen=100_000)
        self.switch_on("held")

    def switch_on(self, start):
        """Begin with a new robot, in one of `builtin.start`'s postures."""
        self.robot = SimulatedRobot(
            Robot.load(), SimParameters(builtin=BuiltinParameters(start=start))
        )
        self.greatest_tilt = 0.0

    def longest_silence(self, start):
        """As `longest_gap`, by the writer's stamps, which our pauses do not move."""
        stamps = [stamp for stamp in self._commands_sent_at.copy() if stamp > start]
        return np.diff(stamps).max() * 1e-9

    def set_faults(self, **faults):
        parameters = self.robot.parameters
        changed = replace(parameters.faults, **faults)
        self.robot.set_parameters(replace(parameters, faults=changed))

    def spin_once(self):
        robot = self.robot
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = max(self._due, time.monotonic() - _LONGEST_LAG) + robot.period
        for data, sent_at in _take(self._commands):
            self.commands.append((time.time_ns(), data))
            self._commands_sent_at.append(sent_at)
            robot.on_message("lowcmd", data)
        for service, reader in self._requests.items():
            for data, _ in _take(reader):
                self.requests.append(data)
                robot.on_message(f"api/{service}/request", data)
        for topic, data in robot.step():
            if topic == "lowstate":
                self._relay(data)
            elif topic in self._writers:
                self._write(topic, data)
        if robot is self.robot:
            self.greatest_tilt = max(self.greatest_tilt, robot.plant.tilt)

    def destroy_node(self):
        self._participant.__del__()

    def _topic(self, name, kind):
        return Topic(self._participant, f"rt/{name}", kind)

    def _send(self, data):
        self._write("lowstate", data)

    def _write(self, topic, data):
        ddspy_write(self._writers[topic]._ref, data + bytes(-len(data) % 4))


def _take(reader):
    samples = ddspy_take(reader._ref, _ANY, 100)
    return [(data, info.source_timestamp) for data, info in samples if info.valid_data]
