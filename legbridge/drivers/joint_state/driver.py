"""Joint states and an IMU in, and the forward command controllers' topics out."""

from __future__ import annotations

import math
from concurrent.futures import Future
from typing import Iterator, Sequence

import numpy as np

from legbridge.control.driver import DAMPING_LAG, ControllerJoints, Driver, OwnMessages
from legbridge.control.handover import Handover, HandoverError, TakeoverParameters
from legbridge.control.parameters import BridgeParameters
from legbridge.control.wiring import Nudge
from legbridge.drivers.joint_state import commands
from legbridge.drivers.joint_state.readings import JointStateReader
from legbridge.drivers.timing import LagMeter, Liveness, RobotClock
from legbridge.errors import MalformedMessage
from legbridge.robot import Robot
from legbridge.state import Health, MotorCommand, Reading, RobotState
from legbridge.topics import Message

_REORDERING = 0.1  # s; a longer step back is a restart of the hardware's clock
_LONGEST_STEP = 10.0  # s; a longer one is a clock being set
_OLDEST_SPEED = 0.02  # s; damping by an older speed would drive the joint
_TARGETS_LEAD = 0.03  # s for which targets are sent before any stiffness
_ZEROS = np.zeros(12)


class _CheckedHandover(Handover):
    """It fails if the controllers say that they do not suit the commands."""

    def __init__(
        self, parameters: TakeoverParameters, robot: Robot, order: np.ndarray
    ) -> None:
        super().__init__(parameters)
        self.answers: Future[ControllerJoints] | None = None
        self._robot = robot
        self._order = order.tolist()

    def _acquire(self) -> Iterator[None]:
        yield from super()._acquire()
        while self.answers and not self.answers.done():
            yield
        for topic, joints in self.answers.result().items() if self.answers else ():
            if joints is None:
                raise HandoverError(f"nothing reads {topic}; start its controller")
            if joints and list(map(self._robot.joint_index, joints)) != self._order:
                raise HandoverError(
                    f"the controller that reads {topic} has the joints {joints}; set "
                    "joint_state.command_joints to that order"
                )


class JointStateDriver(Driver):
    is_wired_by_user = True
    handover: _CheckedHandover

    def __init__(
        self, robot: Robot, parameters: BridgeParameters, session: int
    ) -> None:
        own = parameters.joint_state
        topics = commands.command_topics(own)
        self.state_topics = commands.state_topics(own)
        self.command_topics = tuple(topics.values())
        self.sends_torques = own.interface == "torque"
        self._robot = robot
        self._names = {interface: topic.name for interface, topic in topics.items()}
        self._order = commands.command_order(robot, own)
        self.handover = _CheckedHandover(parameters.takeover, robot, self._order)
        self._reader = JointStateReader(robot)
        self._clock = RobotClock()
        self._lag_meter = LagMeter()
        self._lag = 0.0
        self._liveness = Liveness()
        self._own = OwnMessages()
        self._stamp = math.nan
        self._received_at = -math.inf
        self._angles = _ZEROS
        self._legs_moved_at = np.full(4, -math.inf)
        self._command: MotorCommand | None = None
        self._messages: Sequence[Message] = ()
        self._stiff_since = math.inf

    @property
    def problem(self) -> str:
        return self._reader.problem

    def newest(self, states: Sequence[Message]) -> Sequence[Message]:
        joints_topic = self.state_topics[0].name
        newest: dict[str, bytes] = {}
        for topic, data in reversed(states):
            is_wanted = topic not in newest
            if is_wanted and not (
                topic == joints_topic and self._reader.is_for_others(data)
            ):
                newest[topic] = data
        return list(newest.items())[::-1]

    def receive(self, topic: str, data: bytes, now: float) -> Reading | None:
        if topic == self.state_topics[0].name:
            state = self._reader.on_joint_state(data, now)
            if self.sends_torques:
                self._note_motion(now)
        else:
            state = self._reader.on_imu(data, now)
        if state is None:
            return None
        step = state.time - self._stamp
        if -_REORDERING < step < 0:
            # Stamps that jitter backwards are timed by their arrival.
            step = max(now - self._received_at, 1e-6)
        else:
            self._stamp = state.time
        if not abs(step) < _LONGEST_STEP:
            step = -1.0 if math.isfinite(step) else 0.0
        state.time = self._clock.advance(step, now)
        self._received_at = now
        is_fresh = self._liveness.is_alive(step)
        self._lag = self._lag_meter.measure(step, now)
        return Reading(state, is_fresh, self._lag)

    def health(self) -> Health:
        return Health()

    def expect_controllers(self, answers: Future[ControllerJoints]) -> None:
        self.handover.answers = answers

    def encode(self, command: MotorCommand, now: float) -> Sequence[Message]:
        """The topics apply in no fixed order, so any mix of old and new must be mild.

        Damping leaves the old targets in place, and stiffness waits for the new ones.
        """
        is_stiff = not command.is_damping
        if self.sends_torques:
            return [self._message("effort", self._torque(command, now), not is_stiff)]
        self._stiff_since = min(self._stiff_since, now) if is_stiff else math.inf
        if command is self._command:
            return self._messages
        values = {"velocity": command.dq, "effort": command.tau, "kd": command.kd}
        self._command = command
        if not is_stiff:
            values = {"kp": command.kp, **values}
        elif now - self._stiff_since >= _TARGETS_LEAD:
            values = {"position": command.q, **values, "kp": command.kp}
        else:
            values = {"position": command.q, **values}
            self._command = None
        self._messages = [self._message(*one) for one in values.items()]
        return self._messages

    def can_nudge(self, state: RobotState) -> bool:
        """With torques alone, a robot on its legs would drop while it is probed."""
        return not self.sends_torques or self._robot.is_lying(state.q)

    def encode_nudge(self, nudge: Nudge) -> Sequence[Message]:
        """Targets and stiffness stay as they are, in case they hold the robot up."""
        self._stiff_since = math.inf
        self._command = None
        if self.sends_torques:
            return [self._message("effort", nudge.kd * nudge.speeds)]
        return [self._message("kd", nudge.kd), self._message("velocity", nudge.speeds)]

    def encode_release(self) -> Sequence[Message]:
        interface = "effort" if self.sends_torques else "velocity"
        return [self._message(interface, _ZEROS)]

    def is_other_writer(self, topic: str, data: bytes) -> bool:
        is_harmless = data.startswith(commands.HARMLESS_PREFIX)
        if is_harmless or data in self._own or topic == self._names.get("kd"):
            return False
        try:
            values = commands.decode_values(data)
        except MalformedMessage:
            return False
        if topic == self._names.get("position"):
            return self._stiff_since < math.inf
        return bool(values.any())

    def _note_motion(self, now: float) -> None:
        if self._reader.joints:
            angles = self._reader.joints.values[:12]
            self._legs_moved_at[(angles != self._angles).reshape(4, 3).any(1)] = now
            self._angles = angles

    def _torque(self, command: MotorCommand, now: float) -> np.ndarray:
        """The joints alone suffice. A leg whose angles stand still is not damped."""
        if self._reader.joints is None:
            return _ZEROS
        values = self._reader.joints.values
        is_live = np.repeat(now - self._legs_moved_at <= _OLDEST_SPEED, 3)
        speeds = np.where(is_live, values[12:24], 0.0)
        if self._lag > DAMPING_LAG and command.is_damping:  # or it would shake
            speeds *= DAMPING_LAG / self._lag
        torque = command.torque(values[:12], speeds)
        limit = self._robot.torque_limit
        return np.clip(np.where(np.isfinite(torque), torque, 0.0), -limit, limit)

    def _message(
        self, interface: str, values: np.ndarray, is_harmless: bool = False
    ) -> Message:
        if is_harmless:
            data = commands.encode_values(values[self._order], commands.HARMLESS_PREFIX)
        else:
            data = commands.encode_values(values[self._order])
            self._own.add(data)
        return self._names[interface], data
