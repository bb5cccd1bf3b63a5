"""The one loop that walks a policy and notes what happens.

It runs the deployed path, with codec, estimator, policy, guards and modes, against a
simulated robot and with no clock.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Iterable

import numpy as np

from legbridge.control.limits import STILL, Velocity, allowed_velocity
from legbridge.control.modes import Action, Mode
from legbridge.events import Level
from legbridge.policy.bundle import BundlePolicy
from legbridge.rotations import heading
from legbridge.scoring.segment import Segment, describe_command
from legbridge.scoring.topic_inputs import TopicInputs
from legbridge.scoring.trace import SAMPLE_PERIOD, Trace, Tracer
from legbridge.sim.lockstep import Lockstep

_STRIDE = 0.4  # s on a Go2
_LIE_DOWN_TIME = 12.0  # s, with the hand-back
# On the way to a goal:
_STEERING = 1.5  # rad/s per rad
_LOOK_AHEAD = 1.5  # m
_STUCK_TIME = 3.0  # s in which the robot must get further than ever before
_LEAST_GAIN = 0.05  # m


@dataclass(frozen=True)
class Failure:
    what: str
    """Completes "the robot ..."."""
    when: str = ""
    time: float | None = None
    """Since the simulation began, s."""
    detail: str = ""
    """What the bridge said, which names the joint or the input at fault."""

    def __str__(self) -> str:
        return f"{self.what} {self.when}".rstrip()


class Walk:
    """Call `start`, and then `follow`. Each returns False once the walk has failed."""

    def __init__(self, loop: Lockstep, policy: BundlePolicy) -> None:
        """`loop` has not run yet, and `policy` is the one that it runs."""
        self.loop = loop
        self.plant = loop.simulated.plant
        self.failure: Failure | None = None
        self._robot = loop.simulated.robot
        self._ranges = policy.contract.command_ranges
        self._tracer = Tracer(loop)
        self._rng = np.random.default_rng(loop.simulated.parameters.seed)
        self._commands: list[Velocity] = []

    def start(self) -> bool:
        """Take the robot over, stand up and start the policy."""
        self.loop.command = STILL
        if not self.loop.stand_up():
            self._tracer.advance()
            return self._fail("while standing up")
        TopicInputs(self.loop).feed()
        reply = self.loop.act(Action.WALK)
        if not reply.success:
            self._tracer.advance()
            self.failure = Failure("may not walk", "", self.loop.time, reply.message)
        return reply.success

    def play(self, segments: Iterable[Segment]) -> bool:
        """`start`, and `follow` each segment."""
        return self.start() and all(map(self.follow, segments))

    def follow(self, segment: Segment) -> bool:
        self._commands.append(self.allowed(segment.command))
        self.loop.command = self._commands[-1]
        index = len(self._commands) - 1
        push_at = self._push_sample(segment)
        distances = []
        for sample in range(round(segment.seconds / SAMPLE_PERIOD)):
            if sample == push_at:
                self.plant.push(segment.push)
            if segment.goal is not None:
                distances.append(self.plant.position[0])
                if distances[-1] >= segment.goal:
                    return True
                if _is_stuck(distances):
                    break
                self.loop.command = self._steered(segment.command)
            self._tracer.advance(index, sample * SAMPLE_PERIOD >= segment.scored_after)
            if self.plant.fallen or self.loop.bridge.mode is not Mode.WALKING:
                is_pushed = push_at is not None and push_at <= sample
                return self._fail(_kicked(segment.push) if is_pushed else self._doing())
        if segment.goal is not None:
            self.failure = Failure("gets stuck", self._doing(), self.loop.time)
        return self.failure is None

    def lie_down(self) -> bool:
        """Lie down, and hand the robot back."""
        is_accepted = self.loop.act(Action.LIE_DOWN).success
        if is_accepted and self.loop.run_until(Mode.IDLE, _LIE_DOWN_TIME):
            return True
        return self._fail("while lying down", may_lie=True)

    def allowed(self, command: Velocity) -> Velocity:
        """`command` as the bridge will limit it."""
        caps = self.loop.bridge.resolved.limits.velocity
        return allowed_velocity(command, self._ranges, caps)

    def trace(self) -> Trace:
        """All that has happened since the policy started."""
        return self._tracer.trace()

    def _push_sample(self, segment: Segment) -> int | None:
        if not any(segment.push):
            return None
        stride = _STRIDE * self._robot.scale.time
        return int(self._rng.uniform(0, stride) / SAMPLE_PERIOD)

    def _steered(self, command: Velocity) -> Velocity:
        wanted = np.arctan2(-self.plant.position[1], _LOOK_AHEAD)
        error = float(wanted - heading(self.plant.quaternion))
        return command[0], command[1], _STEERING * error

    def _doing(self) -> str:
        previous, command = [STILL, *self._commands][-2:]
        if any(previous) and not any(command):
            return "in a sudden stop"
        return describe_command(command)

    def _fail(self, when: str, may_lie: bool = False) -> bool:
        failure = explain_stop(self.loop, self.plant.fallen and not may_lie)
        self.failure = dataclasses.replace(failure, when=when)
        return False


def explain_stop(loop: Lockstep, is_fallen: bool) -> Failure:
    """Why the robot in `loop` is no longer doing what it was asked to."""
    fault = loop.bridge.fault
    if fault == "tilt" or (is_fallen and not fault):
        return Failure("falls", time=loop.time)
    alarms = [event for event in loop.events if event.level is not Level.OK]
    if not fault and not alarms:
        return Failure("makes no headway", time=loop.time)
    name = fault or alarms[-1].name
    detail = {event.name: event.message for event in alarms}.get(name, "")
    return Failure(f"is stopped by the guard {name}", time=loop.time, detail=detail)


def _is_stuck(distances: list[float]) -> bool:
    recent = round(_STUCK_TIME / SAMPLE_PERIOD)
    if len(distances) <= recent:
        return False
    return max(distances[-recent:]) < max(distances[:-recent]) + _LEAST_GAIN


def _kicked(push: Velocity) -> str:
    if abs(push[1]) >= abs(push[0]):
        return "when kicked sideways"
    return f"when kicked {'forwards' if push[0] > 0 else 'backwards'}"
