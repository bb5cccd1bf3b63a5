"""A simulated robot that speaks its driver's protocol, with no clock but its own."""

from __future__ import annotations

import math
import random
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Sequence

import numpy as np

from legbridge.control.postures import Postures
from legbridge.errors import MalformedMessage
from legbridge.parameters import check_change
from legbridge.robot import Robot
from legbridge.sim.faults import FaultParameters
from legbridge.sim.firmware.interface import Drive, Firmware
from legbridge.sim.firmware.joint_state import JointStateFirmware
from legbridge.sim.firmware.unitree import UnitreeFirmware
from legbridge.sim.mapping import Mapper
from legbridge.sim.parameters import SimParameters
from legbridge.sim.plant import Plant
from legbridge.sim.sensors import Sensors
from legbridge.state import ElevationMap
from legbridge.topics import Message

_NO_FAULTS = FaultParameters()
_SLACK = Drive(*np.zeros((3, 12)))
_FIRMWARES = {"unitree": UnitreeFirmware, "joint_state": JointStateFirmware}
_JOINT_FAULTS = ("weak_joint", "encoder_joint", "trapped_joint")


class SimulatedRobot:
    def __init__(self, robot: Robot, parameters: SimParameters | None = None) -> None:
        self.robot = robot
        self.parameters = parameters = parameters or SimParameters()
        self.period = 1 / parameters.state_rate
        self.time = 0.0
        self.rejected = 0
        """Commands dropped for a bad CRC, a wrong shape or a non-finite value."""
        self.driver = parameters.driver or robot.driver
        self.firmware: Firmware = _FIRMWARES[self.driver](robot, parameters)
        self._mapper = Mapper(parameters.map, parameters.seed)
        self._faulty_joints(parameters.faults)
        rng = np.random.default_rng(parameters.seed)
        self._sensors = Sensors(robot, parameters.sensors, rng)
        self._encoder_offsets = self._sensors.encoder_offsets
        self._rng = random.Random(parameters.seed)
        self._states = NetworkLink(self.period, self._rng)
        # DDS keeps the order within a topic, and not between topics.
        self._commands = {
            topic.name: NetworkLink(self.period, self._rng)
            for topic in self.firmware.command_topics
        }
        skews = np.random.default_rng([parameters.seed, 2]).random(len(self._commands))
        self._skews = dict(zip(self._commands, skews.tolist()))
        self._postures = Postures(robot)
        self._outbox: list[Message] = []
        self._steps = 0
        self._clock_offset = 0.0  # s
        self._state_delay = 0.0
        self._state: Sequence[Message] = ()
        self._sent_at = -math.inf
        self._pushed_at = -math.inf
        self._obeyed_at = -math.inf
        self._drive = _SLACK
        self._build()

    def reset(self) -> None:
        """Put the robot back at its start, on the present terrain. Time runs on."""
        self._build()

    def set_parameters(self, parameters: SimParameters) -> None:
        """A new push is given at once, and a new terrain puts the robot back."""
        check_change(self.parameters, parameters)
        self._faulty_joints(parameters.faults)
        before = self.parameters
        self.parameters = parameters
        if parameters.faults.push != before.faults.push:
            self._pushed_at = -math.inf
        self.plant.harness = parameters.world.harness
        if parameters.world != replace(before.world, harness=self.plant.harness):
            self._build(self.plant.q)

    def skip(self, duration: float) -> None:
        """Let the robot's clock run through time that the simulation had no CPU for."""
        self._clock_offset += duration

    def on_message(self, topic: str, data: bytes) -> None:
        """A command or a request."""
        faults = self._faults
        if topic in self._commands:
            skew = faults.command_skew * self._skews[topic]
            delay = self.parameters.joints.delay + skew
            self._commands[topic].send(self.time, (topic, data), delay, faults)
        elif not faults.reboot:
            with suppress(MalformedMessage):
                self._outbox += self.firmware.answer(topic, data, self.time, self.plant)

    def step(self) -> list[Message]:
        """Advance by `period`, and return what the robot publishes."""
        faults = self._faults
        messages = self._outbox
        self._outbox = []
        if faults.reboot:
            self._stay_off()
            return []
        if faults is not self._applied_faults:
            self._apply_joint_faults(faults)
        messages += self._drive_motors(faults)
        is_due = self.time - self._pushed_at >= (faults.push_period or math.inf)
        if faults.push != _NO_FAULTS.push and is_due:
            self._pushed_at = self.time
            self.plant.push(faults.push)
        self._advance()
        self._send_state(faults)
        messages += self._states.receive(self.time)
        messages += self.firmware.reports(self.time, self.plant, faults)
        return messages

    def poll_map(self) -> ElevationMap | None:
        """The elevation map that is to be published now, if any."""
        return self._mapper.poll(self.time, self.plant, self._faults.map_offset)

    @property
    def _faults(self) -> FaultParameters:
        faults = self.parameters.faults
        is_on = 0 <= self.time - faults.start < (faults.duration or math.inf)
        return faults if is_on else _NO_FAULTS

    def _build(self, pose: np.ndarray | None = None) -> None:
        robot = self.robot
        start = self.parameters.builtin.start
        is_first = not self._steps
        is_stiff = start in ("standing", "held") if is_first else self._drive.kp.any()
        if pose is None:
            pose = robot.standing_pose if is_stiff else robot.folded_pose
        slope = self.parameters.world.slope
        if is_first and start == "held" and slope:  # or it could not have stayed up
            pose = self._postures.leaning(pose, (math.tan(slope), 0.0))
        self.plant = Plant(robot, self.parameters, pose)
        self._applied_faults = _NO_FAULTS
        self._obeyed: Message | None = None
        if is_first and is_stiff:
            self.firmware.hold(self._postures.hold(pose))
            self._drive = Drive.of(self._postures.hold(pose))
        if is_first and start == "fallen":
            self.plant.place(pose, roll=math.pi)
        self._set_drive(self._drive)

    def _faulty_joints(self, faults: FaultParameters) -> list[int | None]:
        names = {field: getattr(faults, field) for field in _JOINT_FAULTS}
        return [
            self.robot.joint_indices([name], f"faults.{field}")[0] if name else None
            for field, name in names.items()
        ]

    def _apply_joint_faults(self, faults: FaultParameters) -> None:
        self._applied_faults = faults
        weak, slipped, trapped = self._faulty_joints(faults)
        joints = np.arange(12)
        shares = np.where(joints == weak, faults.weak_strength, 1.0)
        self.plant.set_strength(self.parameters.world.motor_strength * shares)
        errors = (joints == slipped) * faults.encoder_error
        self._sensors.encoder_offsets = self._encoder_offsets + errors
        self.plant.trap(trapped)
        self._set_drive(self._drive)

    def _advance(self) -> None:
        self.plant.advance()
        self._steps += 1
        self.time = self._steps * self.period

    def _stay_off(self) -> None:
        self._arrived_commands()
        self._go_slack()
        self._advance()
        self._clock_offset = -self.time
        self.firmware.boot()

    def _go_slack(self) -> None:
        self._obeyed = None
        self._set_drive(_SLACK)

    def _set_drive(self, drive: Drive) -> None:
        self._drive = drive
        offsets = self._sensors.encoder_offsets
        self.plant.command(drive.kp, drive.kd, drive.torque - drive.kp * offsets)

    def _drive_motors(self, faults: FaultParameters) -> list[Message]:
        """The motors obey whoever spoke last. Returns the other writers' commands."""
        others: list[Message] = []
        builtin = self.firmware.builtin_command(self.time)
        if builtin:
            others += self.firmware.encode_command(builtin)
        if faults.rival:
            crouch = self._postures.hold(self.robot.folded_pose, stiffness=0.6)
            others += self.firmware.encode_command(crouch)
        commands = self._arrived_commands()
        if faults.deaf_motors:
            return others
        # Writers that fight take turns, which makes the legs shudder.
        for message in commands + others if self._steps % 2 else others + commands:
            self._obey(message, faults)
        timeout = self.parameters.builtin.command_timeout
        if timeout and self._obeyed and self.time - self._obeyed_at > timeout:
            self._go_slack()
        return others

    def _arrived_commands(self) -> list[Message]:
        links = self._commands.values()
        return [message for link in links for message in link.receive(self.time)]

    def _obey(self, message: Message, faults: FaultParameters) -> None:
        if message != self._obeyed:
            try:
                drive = self.firmware.decode_command(*message, faults)
            except MalformedMessage:
                self.rejected += 1
                return
            if not math.isfinite(drive.torque.dot(drive.torque)):
                self.rejected += 1
                return
            self._set_drive(drive)
        self._obeyed = message
        self._obeyed_at = self.time

    def _send_state(self, faults: FaultParameters) -> None:
        if not (faults.frozen and self._state):
            time = self.time + self._clock_offset
            state = self._sensors.read(self.plant, time, faults.frozen_sensor)
            if self._happens(faults.nan):
                state = replace(state, dq=state.dq.copy())
                state.dq[self._rng.randrange(12)] = math.nan
            self._state = self.firmware.encode_state(state, self.plant, faults)
        growth = (faults.lag_rate or math.inf) * self.period
        self._state_delay = min(faults.delay, self._state_delay + growth)
        if faults.state_rate and self.time - self._sent_at < 1 / faults.state_rate:
            return
        self._sent_at = self.time
        messages = list(self._state)
        if self._happens(faults.bad_crc):
            messages = [
                (topic, self.firmware.damaged(data)) for topic, data in messages
            ]
        for message in messages * (2 if self._happens(faults.duplicates) else 1):
            self._states.send(self.time, message, self._state_delay, faults)

    def _happens(self, chance: float) -> bool:
        return bool(chance) and self._rng.random() < chance


class NetworkLink:
    """Delays and loses messages, and keeps their order, as DDS does."""

    def __init__(self, period: float, rng: random.Random) -> None:
        self._slack = period / 2
        self._rng = rng
        self._queue: deque[tuple[float, Message]] = deque()

    def send(
        self, now: float, message: Message, delay: float, faults: FaultParameters
    ) -> None:
        if faults.loss and self._rng.random() < faults.loss:
            return
        in_period = math.fmod(now - faults.start, faults.stall_period)
        if faults.stall and in_period < faults.stall:
            return
        jitter = faults.jitter * self._rng.random() if faults.jitter else 0.0
        self._queue.append((now + delay + jitter, message))

    def receive(self, now: float) -> list[Message]:
        """What has arrived, with times rounded to the period."""
        arrived = []
        while self._queue and self._queue[0][0] < now + self._slack:
            arrived.append(self._queue.popleft()[1])
        return arrived
