"""A bundle or a controller while it runs, with all that it carries between steps.

A step has two halves, `ask` and `poll`, because a user's code answers in its own time.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple, Sequence

import numpy as np

from legbridge.control.alarms import Alarm, Reaction, note
from legbridge.control.inputs import Inputs
from legbridge.control.limits import Velocity, allowed_velocity, clamp
from legbridge.control.schedule import Schedule
from legbridge.control.situation import Situation
from legbridge.policy.bundle import Policy
from legbridge.policy.controller import AnyPolicy, Controller
from legbridge.policy.user_code import Answer
from legbridge.state import MotorCommand, PolicyStep

POLICY_FAILURES = ("controller_failed", "controller_late", "invalid_action")
"""The alarms which say that a policy or a controller gives no usable command."""
_ABSURD_TARGETS = 1e4  # rad^2, summed; a hard push draws a few rad from a policy
_TERM_PATIENCE = 0.003  # s, after which a policy goes on with a term's earlier values
_START_TIME = 3.0  # s for a controller's reset and first step, while the pose is held
_OVERRUN = 0.005  # s beyond its period, from which a controller's answer is late
_LATE_TIMES = (0.2, 2.0)  # s of late answers that warn, and that end the walk
_LONGEST_STEP = 0.01  # s; a longer pause is the bridge's own, and not the controller's
_NO_OBSERVATION = np.zeros(0)


class MotorRequest(NamedTuple):
    """What a mode asks of the motors in one step, before the limits."""

    command: MotorCommand | None = None
    alarms: Sequence[Alarm] = ()
    policy_step: PolicyStep | None = None


_NO_NEWS = MotorRequest()


class Running(ABC):
    def __init__(self, policy: AnyPolicy) -> None:
        self.policy = policy
        self.schedule = Schedule(policy.period)
        self.warm_up_time = 0.0
        """How long it takes to fill its history, s."""
        self.steps = 0
        self.motors: MotorCommand | None = None
        """Its last sound command."""
        self.is_posed = False
        """Whether an extra command, such as a height, may have changed its posture."""
        self._question: tuple[np.ndarray, Velocity] | None = None

    def allowed(self, wanted: Velocity, caps: Sequence[float]) -> Velocity:
        return allowed_velocity(wanted, self.policy.command_ranges, caps)

    def ask(self, seen: Situation, velocity: np.ndarray, command: Velocity) -> None:
        """Begin a step, in which it sees the base's `velocity`."""
        self._question = (velocity, command)

    @abstractmethod
    def poll(self, seen: Situation) -> MotorRequest:
        """Call at each step of the bridge. It gives the alarms, and any new step."""

    def follow(self, targets: np.ndarray) -> None:  # noqa: B027
        """The motors have got `targets` from another policy."""

    def _adopt(self, seen: Situation, motors: MotorCommand) -> None:
        self.steps += 1
        time_constant = seen.parameters.filters.action
        if self.motors and time_constant:
            q = low_pass(self.motors.q, motors.q, time_constant, self.policy.period)
            motors = replace(motors, q=q)
        self.motors = motors


def start_running(policy: AnyPolicy, inputs: Inputs) -> Running:
    if isinstance(policy, Controller):
        return _RunningController(policy)
    return _RunningBundle(policy, inputs)


class _RunningBundle(Running):
    policy: Policy

    def __init__(self, policy: Policy, inputs: Inputs) -> None:
        super().__init__(policy)
        policy.reset()
        self.warm_up_time = policy.warm_up_steps * policy.period
        self._inputs = inputs
        self._extra_commands: dict[str, float] = {}
        self._sound_inputs: dict[str, Any] = {}  # on which it can still stop the robot
        self._asked_at = -math.inf

    def ask(self, seen: Situation, velocity: np.ndarray, command: Velocity) -> None:
        if self._question is None:
            self._asked_at = seen.now
            names = self.policy.contract.external_inputs
            self._inputs.ask_terms(seen.now, names, seen.state, seen.estimate, command)
        super().ask(seen, velocity, command)

    def poll(self, seen: Situation) -> MotorRequest:
        if self._question is None:
            return _NO_NEWS
        policy = self.policy
        may_wait = seen.now - self._asked_at < _TERM_PATIENCE
        if may_wait and self._inputs.awaits_term(policy.contract.external_inputs):
            return _NO_NEWS
        (velocity, command), self._question = self._question, None
        alarms = self._step(seen, velocity, command)
        time = seen.state.time
        step = PolicyStep(time, policy.name, policy.observation, policy.action, command)
        return MotorRequest(None, alarms, step)

    def follow(self, targets: np.ndarray) -> None:
        self.policy.follow(targets)

    def _step(
        self, seen: Situation, velocity: np.ndarray, command: Velocity
    ) -> list[Alarm]:
        policy = self.policy
        contract = policy.contract
        state = seen.state
        inputs = self._inputs.read(seen.now, contract, state, seen.estimate, command)
        self._sound_inputs.update(inputs.values)
        if state.tau is None and contract.terms("joint_torque"):
            return [_failure("input_failed", inputs.problem)]
        alarms = self._advance_extra_commands()
        if inputs.problem:
            alarm = Alarm("input_failed", Reaction.STAND, inputs.problem)
            alarms.append(alarm._replace(details=inputs.traceback))
        motors = policy.step(
            state, velocity, command, **self._extra_commands, **self._sound_inputs
        )
        if motors.q.dot(motors.q) < _ABSURD_TARGETS:
            self._adopt(seen, motors)
            return alarms
        policy.reset()
        self.steps = 0
        problem = f"the output of {policy.name} is non-finite or absurd"
        alarm = _failure("invalid_action", problem)
        return [*alarms, alarm._replace(reaction=Reaction.DAMP)]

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
            self.is_posed |= goal != command.default
        return notes


class _RunningController(Running):
    """After its first failure it is not called again, until it is started anew."""

    policy: Controller

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._host = controller.host
        self._asked: tuple[float, Velocity] | None = None  # a state's time, a command
        self._waited = 0.0
        self._polled_at = math.inf
        self._time_late = 0.0
        self._failure: Alarm | None = None

    def poll(self, seen: Situation) -> MotorRequest:
        if self._failure:
            return MotorRequest(None, [self._failure])
        host = self._host
        self._waited += clamp(seen.now - self._polled_at, 0.0, _LONGEST_STEP)
        self._polled_at = seen.now
        news = self._collect(seen)
        if self._question and seen.is_new and not (host.is_busy or self._failure):
            self._call(seen, *self._question)
            news = news or self._collect(seen)
        if not (news or self._failure):
            self._check_silence(seen)
        return (
            MotorRequest(None, [self._failure]) if self._failure else news or _NO_NEWS
        )

    def _call(self, seen: Situation, velocity: np.ndarray, command: Velocity) -> None:
        estimate = replace(seen.estimate, velocity=velocity)
        is_first = self._asked is None
        self._host.call(is_first, seen.state, estimate, np.array(command))
        self._asked = (seen.state.time, command)
        self._question = None
        self._waited = 0.0

    def _collect(self, seen: Situation) -> MotorRequest | None:
        answer = self._host.take() if self._host.is_busy else None
        if answer is None or self._asked is None:  # that answer is an earlier walk's
            return None
        if answer.problem:
            self._fail_for(answer)
            return None
        alarms = self._check_pace() if self.steps else []
        self._adopt(seen, answer.value)
        time, command = self._asked
        name = self.policy.name
        step = PolicyStep(time, name, _NO_OBSERVATION, answer.value.q, command)
        return MotorRequest(None, alarms, step)

    def _fail_for(self, answer: Answer) -> None:
        name = "invalid_action" if answer.is_invalid else "controller_failed"
        alarm = _failure(name, f"{self.policy.name} {answer.problem}")
        self._failure = alarm._replace(details=answer.traceback)

    def _check_silence(self, seen: Situation) -> None:
        patience = self.policy.period + seen.parameters.guards.controller_timeout
        if not self.steps:
            patience = _START_TIME
        if self._host.is_busy and self._waited > patience:
            problem = f"has not answered for {self._waited * 1e3:.0f} ms"
            self._failure = _failure("controller_late", f"{self.policy.name} {problem}")

    def _check_pace(self) -> list[Alarm]:
        """Timely answers only count back, so that they do not hide many late ones."""
        period = self.policy.period
        change = self._waited if self._waited > period + _OVERRUN else -period
        self._time_late = max(self._time_late + change, 0.0)
        warning_time, longest = _LATE_TIMES
        if self._time_late < warning_time or change < 0:
            return []
        problem = (
            f"{self.policy.name} needs {self._waited * 1e3:.0f} ms for a step of "
            f"{period * 1e3:g} ms; make it faster, or lengthen its period"
        )
        if self._time_late >= longest:
            self._failure = _failure("controller_late", problem)
        return [Alarm("controller_slow", Reaction.WARN, problem)]


def _failure(name: str, problem: str) -> Alarm:
    return Alarm(name, Reaction.HOLD, problem, blames_policy=True)


def low_pass(
    old: np.ndarray, new: np.ndarray, time_constant: float, dt: float
) -> np.ndarray:
    return new + math.exp(-dt / time_constant) * (old - new) if time_constant else new
