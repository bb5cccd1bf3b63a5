"""A policy that is running: its velocity command, its fading, and a switch from it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

import numpy as np

from legbridge.control.alarms import Alarm, Reaction, note
from legbridge.control.inputs import Inputs
from legbridge.control.limits import (
    STILL,
    Velocity,
    accelerated,
    allowed_velocity,
    clamp,
)
from legbridge.control.postures import mixed
from legbridge.control.schedule import Schedule
from legbridge.control.situation import Situation
from legbridge.policy.bundle import Policy
from legbridge.rotations import tilt
from legbridge.state import MotorCommand, PolicyStep

_ABSURD_TARGETS = 1e4  # rad^2, summed; a hard push draws a few rad from a policy
_REST_SPEED = 0.2  # m/s
_REST_TIME = 0.3  # s below that speed; a robot that rocks is slow at each turning point
# How long the command is zero before the robot counts as at rest, s.
_STOPPING_TIME = 0.5
_LONGEST_STOPPING_TIME = 2.0
# How long a new policy watches the old one, s. The shortest lets each foot land once,
# which shows whether the robot is just stepping onto stairs.
_SHORTEST_WARM_UP = 0.5
_LONGEST_WARM_UP = 1.0
_SWITCH_TILT = 0.4  # rad; a robot that leans further is catching itself
_COMMAND_LIMIT = note(
    "command_limit", "the command is held to the trained range and limits.velocity"
)
_ACCELERATION_LIMIT = note(
    "acceleration_limit", "the command changes no faster than limits.acceleration"
)


class MotorRequest(NamedTuple):
    """What a mode asks of the motors in one step, before the limits."""

    command: MotorCommand | None = None
    alarms: Sequence[Alarm] = ()
    policy_step: PolicyStep | None = None


def switch_obstacle(seen: Situation) -> str:
    """No bundle says which ground its policy can walk on, so we assume the easiest."""
    if not seen.footholds.ground().is_gentle:
        return "the robot is on stairs or a steep slope; switch on level ground"
    if tilt(seen.state.quaternion) > _SWITCH_TILT:
        return "the trunk leans too far; switch on level ground"
    return ""


class _RunningPolicy:
    """A policy with all that it carries from one step to the next."""

    def __init__(self, policy: Policy, inputs: Inputs) -> None:
        policy.reset()
        self.policy = policy
        self.schedule = Schedule(policy.period)
        self.steps = 0
        self.motors: MotorCommand | None = None
        """Its last sound command."""
        self._inputs = inputs
        self._extra_commands: dict[str, float] = {}
        self._sound_inputs: dict[str, Any] = {}  # on which it can still stop the robot

    def allowed(self, wanted: Velocity, caps: Sequence[float]) -> Velocity:
        return allowed_velocity(wanted, self.policy.contract.command_ranges, caps)

    def step(
        self, seen: Situation, velocity: np.ndarray, command: Velocity
    ) -> list[Alarm]:
        policy = self.policy
        contract = policy.contract
        state = seen.state
        inputs = self._inputs.read(seen.now, contract, state, seen.estimate, command)
        self._sound_inputs.update(inputs.values)
        if state.tau is None and contract.terms("joint_torque"):
            return [Alarm("input_failed", Reaction.HOLD, inputs.problem)]
        alarms = self._advance_extra_commands()
        if inputs.problem:
            alarms.append(Alarm("input_failed", Reaction.STAND, inputs.problem))
        motors = policy.step(
            state, velocity, command, **self._extra_commands, **self._sound_inputs
        )
        self.steps += 1
        if not motors.q.dot(motors.q) < _ABSURD_TARGETS:
            policy.reset()
            self.steps = 0
            problem = f"the output of {policy.name} is non-finite or absurd"
            return [*alarms, Alarm("invalid_action", Reaction.DAMP, problem)]
        time_constant = seen.parameters.filters.action
        if self.motors and time_constant:
            q = _low_pass(self.motors.q, motors.q, time_constant, policy.period)
            motors = MotorCommand(q, motors.kp, motors.kd)
        self.motors = motors
        return alarms

    def _advance_extra_commands(self) -> list[Alarm]:
        """Each begins at its default, and stays within its range and its rate."""
        notes = []
        for command in self.policy.contract.commands:
            name = command.name
            wanted = self._inputs.extra_commands.get(name, command.default)
            goal = clamp(wanted, *command.range)
            if goal != wanted:
                notes.append(note("command_limit", f"{name} is held to its range"))
            value = self._extra_commands.get(name, command.default)
            reach = (command.rate or 0.0) * self.policy.period
            self._extra_commands[name] = clamp(goal, value - reach, value + reach)
        return notes


class _Switch:
    """The next policy first watches the present one walk, and is then faded in."""

    def __init__(self, incoming: _RunningPolicy) -> None:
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
    ) -> list[Alarm]:
        incoming = self.incoming
        policy = incoming.policy
        if not incoming.schedule.is_due(seen.state.time):
            return []
        allowed = incoming.allowed(command, seen.parameters.limits.velocity)
        if not self.is_watching:
            return incoming.step(seen, velocity, allowed)
        self.obstacle = switch_obstacle(seen)
        policy.follow(present.q)
        alarms = incoming.step(seen, velocity, allowed)
        history = policy.warm_up_steps * policy.period
        warm_up = clamp(history, _SHORTEST_WARM_UP, _LONGEST_WARM_UP)
        is_sound = all(alarm.reaction < Reaction.STAND for alarm in alarms)
        is_sound &= not self.obstacle
        if (
            is_sound
            and allowed == command
            and incoming.steps * policy.period >= warm_up
        ):
            self.fading_since = seen.now
        # The present policy still has the motors, and can stop the robot.
        return [
            alarm._replace(reaction=min(alarm.reaction, Reaction.STAND))
            for alarm in alarms
        ]


class Gait:
    """It is made when a policy starts, and dropped when none drives the motors."""

    def __init__(self, policy: Policy, inputs: Inputs, posture: MotorCommand) -> None:
        self.command = STILL
        """What the policy is being asked for."""
        self.weight = 0.0
        """The policy's share of the motor command. The rest is the posture's."""
        self._inputs = inputs
        self._posture = posture
        self._running = _RunningPolicy(policy, inputs)
        self._switch: _Switch | None = None
        self._velocity = np.zeros(3)
        self._blended_at = math.inf
        self._still_for = 0.0
        self._slow_for = 0.0

    @property
    def policy(self) -> Policy:
        return self._running.policy

    @property
    def incoming(self) -> Policy | None:
        """The policy that it is switching to."""
        return self._switch.incoming.policy if self._switch else None

    @property
    def is_at_rest(self) -> bool:
        """Whether the policy has had its time to stop the robot."""
        is_slow = self._slow_for >= _REST_TIME
        needed = _STOPPING_TIME if is_slow else _LONGEST_STOPPING_TIME
        return self._still_for >= needed and self._switch is None

    def switch_to(self, policy: Policy) -> None:
        self._switch = _Switch(_RunningPolicy(policy, self._inputs))

    def objection_to_switch(self, seen: Situation) -> str:
        """Why the switch should be cancelled. Once the fading has begun, it goes on."""
        switch = self._switch
        if not (switch and switch.is_watching):
            return ""
        return str(seen.alarms.worst(Reaction.STAND) or switch.obstacle)

    def cancel_switch(self) -> None:
        self._switch = None

    def is_due(self, seen: Situation) -> bool:
        """Whether to call `step_policy` now."""
        return seen.is_new and self._running.schedule.is_due(seen.state.time)

    def step_policy(self, seen: Situation, wanted: Velocity) -> MotorRequest:
        """Its command is the policy's alone. `blended` gives what the motors get."""
        running = self._running
        policy = running.policy
        notes = self._limit_command(seen, wanted)
        time_constant = seen.parameters.filters.velocity
        self._velocity = _low_pass(
            self._velocity, seen.estimate.velocity, time_constant, policy.period
        )
        is_slow = math.hypot(self._velocity[0], self._velocity[1]) < _REST_SPEED
        self._slow_for = self._slow_for + policy.period if is_slow else 0.0
        alarms = running.step(seen, self._velocity, self.command)
        step = PolicyStep(
            seen.state.time,
            policy.name,
            policy.observation,
            policy.action,
            self.command,
        )
        return MotorRequest(running.motors, notes + alarms, step)

    def step_switch(self, seen: Situation) -> list[Alarm]:
        """Call for each state during a switch. The two rates may differ."""
        switch = self._switch
        present = self._running.motors
        if not (switch and present):
            return []
        alarms = switch.step(seen, self._velocity, self.command, present)
        if seen.now - switch.fading_since >= seen.parameters.motion.switch_time:
            self._running = switch.incoming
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
            motors = mixed(motors, switch.incoming.motors, progress)
        if fade_to or self.weight < 1:
            if fade_to and self.weight == 1:
                self._posture = fade_to
            change = max(seen.now - self._blended_at, 0.0) / motion.blend_time
            self.weight = clamp(self.weight + (-change if fade_to else change), 0, 1)
        self._blended_at = seen.now
        return motors if self.weight == 1 else mixed(self._posture, motors, self.weight)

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


def _low_pass(
    old: np.ndarray, new: np.ndarray, time_constant: float, dt: float
) -> np.ndarray:
    return new + math.exp(-dt / time_constant) * (old - new) if time_constant else new
