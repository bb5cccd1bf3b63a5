"""A policy that is running: its velocity command, its fading, and a switch from it."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from legbridge.control.alarms import Alarm, Reaction, note
from legbridge.control.guards.falling import FallGuard
from legbridge.control.guards.hanging import HangingGuard
from legbridge.control.inputs import Inputs
from legbridge.control.limits import (
    STILL,
    Velocity,
    accelerated,
    clamp,
)
from legbridge.control.postures import faded
from legbridge.control.running import MotorRequest, Running, low_pass, start_running
from legbridge.control.situation import Situation
from legbridge.policy.bundle import Policy
from legbridge.policy.controller import AnyPolicy
from legbridge.rotations import tilt
from legbridge.state import MotorCommand

_REST_SPEED = 0.2  # m/s
_REST_TIME = 0.3  # s below that speed; a robot that rocks is slow at each turning point
# How long the command is zero before the robot counts as at rest, s.
_STOPPING_TIME = 0.5
_LONGEST_STOPPING_TIME = 2.0
# How long a new policy watches the old one, s. The shortest lets each foot land once,
# which shows whether the robot is just stepping onto stairs.
_SHORTEST_WARM_UP = 0.5
_LONGEST_WARM_UP = 1.0
_TRIPPING_SPEED = 0.5  # m/s on a Go2; one that is much faster trips over a fixed pose
_SWITCH_TILT = 0.4  # rad; a robot that leans further is catching itself
_COMMAND_LIMIT = note(
    "command_limit", "the command is held to the trained range and limits.velocity"
)
_ACCELERATION_LIMIT = note(
    "acceleration_limit", "the command changes no faster than limits.acceleration"
)


def switch_obstacle(seen: Situation) -> str:
    """No bundle says which ground its policy can walk on, so we assume the easiest."""
    if not seen.footholds.ground().is_gentle:
        return "the robot is on stairs or a steep slope; switch on level ground"
    if tilt(seen.state.quaternion) > _SWITCH_TILT:
        return "the trunk leans too far; switch on level ground"
    return ""


class _Switch:
    """The next policy first watches the present one walk, and is then faded in."""

    def __init__(self, incoming: Running) -> None:
        self.incoming = incoming
        self.fading_since = math.inf
        self.obstacle = ""

    @property
    def is_watching(self) -> bool:
        return self.fading_since == math.inf

    def step(
        self,
        seen: Situation,
        velocity: np.ndarray,
        command: Velocity,
        present: MotorCommand,
    ) -> Sequence[Alarm]:
        incoming = self.incoming
        allowed = incoming.allowed(command, seen.parameters.limits.velocity)
        if incoming.schedule.is_due(seen.state.time):
            if self.is_watching:
                self.obstacle = switch_obstacle(seen)
                incoming.follow(present.q)
            incoming.ask(seen, velocity, allowed)
        _, alarms, step = incoming.poll(seen)
        if not self.is_watching:
            return alarms
        warm_up = clamp(incoming.warm_up_time, _SHORTEST_WARM_UP, _LONGEST_WARM_UP)
        is_warm = incoming.steps * incoming.policy.period >= warm_up
        is_sound = all(alarm.reaction < Reaction.STAND for alarm in alarms)
        if step and is_warm and is_sound and allowed == command and not self.obstacle:
            self.fading_since = seen.now
        # The present policy still has the motors, and can stop the robot.
        return [
            one._replace(
                reaction=min(one.reaction, Reaction.STAND), blames_policy=False
            )
            for one in alarms
        ]


class Gait:
    """It is made when a policy starts, and dropped when none drives the motors.

    The policy is faded in from `posture`. It is watched for falls, if there is a
    `fallback` to catch them.
    """

    def __init__(
        self,
        policy: AnyPolicy,
        inputs: Inputs,
        posture: MotorCommand,
        fallback: Policy | None = None,
    ) -> None:
        self.command = STILL
        """What the policy is being asked for."""
        self.weight = 1.0 if policy is fallback else 0.0
        """The policy's share of the motor command. The rest is the posture's."""
        self._inputs = inputs
        self._posture = posture
        self._fallback = fallback
        self._fall_guard = FallGuard(policy.robot)
        self._hanging_guard = HangingGuard(policy.robot)
        self._running = start_running(policy, inputs)
        self._switch: _Switch | None = None
        self._velocity = np.zeros(3)
        self._blended_at = math.inf
        self._still_for = 0.0
        self._slow_for = 0.0

    @property
    def is_fallback(self) -> bool:
        return self.policy is self._fallback

    @property
    def policy(self) -> AnyPolicy:
        return self._running.policy

    @property
    def incoming(self) -> AnyPolicy | None:
        """The policy that it is switching to."""
        return self._switch.incoming.policy if self._switch else None

    @property
    def is_at_rest(self) -> bool:
        """Whether the policy has had its time to stop the robot."""
        is_slow = self._slow_for >= _REST_TIME
        needed = _STOPPING_TIME if is_slow else _LONGEST_STOPPING_TIME
        return self._still_for >= needed and self._switch is None

    @property
    def is_fast(self) -> bool:
        """It ends soon after the command does, whatever becomes of the estimate."""
        speed = math.hypot(self.command[0], self.command[1])
        if self._still_for < _STOPPING_TIME:
            speed = max(speed, math.hypot(self._velocity[0], self._velocity[1]))
        return speed > _TRIPPING_SPEED * self.policy.robot.scale.speed

    def switch_to(self, policy: AnyPolicy) -> None:
        self._switch = _Switch(start_running(policy, self._inputs))

    def objection_to_switch(self, seen: Situation) -> str:
        """Why the switch should be cancelled. Once the fading has begun, it goes on."""
        switch = self._switch
        if not (switch and switch.is_watching):
            return ""
        return str(seen.alarms.worst(Reaction.STAND) or switch.obstacle)

    def cancel_switch(self) -> None:
        self._switch = None

    def is_due(self, seen: Situation) -> bool:
        """Whether to call `ask_policy` now."""
        return seen.is_new and self._running.schedule.is_due(seen.state.time)

    def ask_policy(self, seen: Situation, wanted: Velocity) -> list[Alarm]:
        """Begin a step of the policy, which `poll` completes."""
        period = self.policy.period
        notes = self._limit_command(seen, wanted)
        time_constant = seen.parameters.filters.velocity
        self._velocity = low_pass(
            self._velocity, seen.estimate.velocity, time_constant, period
        )
        is_slow = math.hypot(self._velocity[0], self._velocity[1]) < _REST_SPEED
        self._slow_for = self._slow_for + period if is_slow else 0.0
        self._running.ask(seen, self._velocity, self.command)
        return notes

    def poll(self, seen: Situation) -> MotorRequest:
        """The alarms, and any new step. `blended` gives what the motors get."""
        news = self._running.poll(seen)
        policy = self.policy
        if not (seen.is_new and (self._switch or self._fallback or policy.hangs)):
            return news if not news.alarms else self._with_remedies(news, [])
        alarms = [*self._step_switch(seen)]
        motors = self._running.motors
        if motors and policy.hangs:
            alarms += self._hanging_guard.check(seen, motors)
        elif motors and self._fallback and self._fallback.sha256 != policy.sha256:
            alarms += self._fall_guard.check(seen, motors, self._running.is_posed)
        return self._with_remedies(news, alarms)

    def _with_remedies(self, news: MotorRequest, more: list[Alarm]) -> MotorRequest:
        """Where there is a fallback, it answers for what the policy is to blame for."""
        alarms = [*news.alarms, *more]
        if self._fallback and not (self.is_fallback or self.policy.hangs):
            alarms = [
                one._replace(reaction=Reaction.FALL_BACK) if one.blames_policy else one
                for one in alarms
            ]
        return MotorRequest(None, alarms, news.policy_step)

    def _step_switch(self, seen: Situation) -> Sequence[Alarm]:
        """For each state, since the two rates may differ."""
        switch = self._switch
        present = self._running.motors
        if not (switch and present):
            return []
        alarms = switch.step(seen, self._velocity, self.command, present)
        if seen.now - switch.fading_since >= seen.parameters.motion.switch_time:
            self._running = switch.incoming
            self._fall_guard = FallGuard(self.policy.robot)
            self._switch = None
        return alarms

    def blended(self, seen: Situation, fade_to: MotorCommand | None) -> MotorCommand:
        """The policy's command as it fades in, or out again towards `fade_to`."""
        motors = self._running.motors
        if motors is None:
            return self._posture
        motion = seen.parameters.motion
        switch = self._switch
        if switch and switch.incoming.motors and not switch.is_watching:
            progress = min((seen.now - switch.fading_since) / motion.switch_time, 1.0)
            motors = faded(motors, switch.incoming.motors, progress)
        if fade_to or self.weight < 1:
            if fade_to and self.weight == 1:
                self._posture = fade_to
            change = max(seen.now - self._blended_at, 0.0) / motion.blend_time
            self.weight = clamp(self.weight + (-change if fade_to else change), 0, 1)
        self._blended_at = seen.now
        return motors if self.weight == 1 else faded(self._posture, motors, self.weight)

    def _limit_command(self, seen: Situation, wanted: Velocity) -> list[Alarm]:
        limits = seen.parameters.limits
        period = self.policy.period
        goal = self._running.allowed(wanted, limits.velocity)
        if self._switch:
            goal = self._switch.incoming.allowed(goal, limits.velocity)
        notes = [] if goal == wanted else [_COMMAND_LIMIT]
        if seen.alarms.active and seen.alarms.asking_for(Reaction.SLOW):
            goal = (goal[0] / 2, goal[1] / 2, goal[2] / 2)
        if self.command != goal:
            self.command = accelerated(self.command, goal, limits, period)
        if self.command != goal:
            notes.append(_ACCELERATION_LIMIT)
        self._still_for = self._still_for + period if self.command == STILL else 0.0
        return notes
