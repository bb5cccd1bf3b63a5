"""The bridge: the robot's messages and the time in, and commands and events out.

Read `Bridge.step` first. docs/safety.md describes the modes and the guards.
"""

from __future__ import annotations

import json
import math
from typing import NamedTuple, Sequence

from legbridge.control import diagnostics, heartbeat
from legbridge.control.activities import is_at_rest
from legbridge.control.actuation import CommandWriter, StiffMotors
from legbridge.control.alarms import Alarm, Alarms, Reaction
from legbridge.control.chords import ChordRequest
from legbridge.control.driver import Driver
from legbridge.control.guards.states import INVALID_STATE
from legbridge.control.guards.suite import Guards
from legbridge.control.inputs import Inputs, command_values
from legbridge.control.limits import STILL, Velocity
from legbridge.control.loading import LoadedModels
from legbridge.control.machine import ModeMachine
from legbridge.control.modes import STIFF, Action, Mode, Reply
from legbridge.control.operator import Operator
from legbridge.control.parameters import BridgeParameters
from legbridge.control.running import MotorRequest
from legbridge.control.situation import NO_ESTIMATE, NO_STATE, Estimation, Situation
from legbridge.control.slots import Slot, Slots
from legbridge.errors import InputError, MalformedMessage
from legbridge.events import Event, Level, Status
from legbridge.parameters import check_change, flatten
from legbridge.policy.controller import AnyPolicy
from legbridge.state import Estimate, MotorCommand, PolicyStep, Reading, RobotState
from legbridge.topics import Message

# How long damping goes on at exit, s. A damped robot sinks within three seconds.
_SHORTEST_EXIT = 1.0
_BLIND_EXIT = 3.0
_LONGEST_EXIT = 5.0
_IDLE_STOP_PERIOD = 1.0  # s between queries, for a chord that is held while we are idle
_REPEAT_TIME = 1.0  # s within which the same answer to the operator is logged once
_OVERRULED = Alarm(
    "watchdog",
    Reaction.DAMP,
    "the bridge paused for too long, and the watchdog stepped in",
)


class Output(NamedTuple):
    """All that one step has for the world."""

    commands: Sequence[Message]
    requests: Sequence[Message]
    """The handover's calls to the robot."""
    heartbeats: Sequence[str]
    events: Sequence[Event]
    """With those of the requests since the last step."""
    motors: MotorCommand | None
    """What `commands` carry."""
    policy_step: PolicyStep | None


class Bridge:
    """Call `step` when states have come, after each request, and at `deadline`.

    `session` tells this bridge from others, and is a random number below 2**31.
    """

    def __init__(
        self,
        parameters: BridgeParameters,
        models: LoadedModels,
        driver: Driver,
        session: int,
    ) -> None:
        self.robot = robot = models.robot
        self.driver = driver
        self.parameters = parameters
        """As they were given, with -1 for the robot's own values."""
        self.resolved = resolved = parameters.for_robot(robot)
        """The same, with the robot's own values filled in."""
        self.state: RobotState | None = None
        self.motors: MotorCommand | None = None
        """The last command; in shadow, the one that was withheld."""
        self.alarms = Alarms()
        self.guards = Guards(robot, driver)
        self.estimation = Estimation(robot, models.estimator, resolved.estimator_rate)
        self.inputs = Inputs(
            robot, resolved.inputs, self.estimation.odometry, models.terms
        )
        slots = Slots.checked(robot, models.slots, models.get_up, models.fallback)
        slots = slots.choosing(slots.find(parameters.active_policy))
        self.inputs.extra_commands = command_values(
            parameters.commands, slots.contracts
        )
        self._events: list[Event] = []
        self._heard_alarms: list[Alarm] = []  # of messages that came between steps
        self._operator = Operator(resolved.operator)
        self._machine = ModeMachine(
            robot, resolved, driver, self._operator, self.inputs, slots, self._log
        )
        self._stiff: StiffMotors | None = None
        self._writer = CommandWriter(driver, parameters.rate)
        self._meter = diagnostics.LoopMeter()
        hold_timeout = parameters.guards.hold_timeout
        self._heartbeat = heartbeat.Heartbeat(session, hold_timeout, self._setup())
        self._shut_down_at = math.inf
        self._idle_stop_at = -math.inf
        self._last_answer = (-math.inf, "")

    def step(self, now: float, states: Sequence[Message]) -> Output:
        """`states` have arrived since the last step."""
        machine = self._machine
        self._heed_watchdog(now)

        # The state, and the guards.
        reading = self._read(now, states) if states else None
        follows_gap = now - self.guards.timing.fresh_at > self.resolved.guards.deadline
        alarms = self._heard_alarms
        self._heard_alarms = []
        if reading:
            self.state = reading.state
            alarms += self.guards.check_reading(now, reading, self.mode, self.resolved)
        alarms += self._check_time(now)

        if self.is_shutting_down:  # it may be after an error in what follows
            machine.watch_builtin(now)
            return self._output(self._situation(now, bool(reading)), MotorRequest())

        # The estimate.
        if reading:
            self.estimation.update(reading.state, follows_gap)
        seen = self._situation(now, bool(reading))
        if reading and self._stiff and self.mode in STIFF:
            alarms += self._stiff.check(seen, reading.lag, machine.activity)

        # The mode.
        self._sound(now, alarms)
        machine.update(seen)

        # The policy or the posture. Its own alarms may still change the mode.
        activity = machine.activity
        wanted = activity.step(seen)
        if wanted.alarms:
            self._sound(now, wanted.alarms)
            machine.react(seen)
            if machine.activity is not activity:
                wanted = wanted._replace(command=machine.activity.command)

        # The limits, and the command.
        return self._output(seen, wanted)

    def _output(self, seen: Situation, wanted: MotorRequest) -> Output:
        machine = self._machine
        activity = machine.activity
        if wanted.command is None:
            self._stiff = None
            motors = machine.postures.damping
        else:
            if self._stiff is None:
                self._stiff = StiffMotors(self.robot, self.resolved, self.driver)
            motors, notes = self._stiff.limit(
                wanted.command, seen, activity.torque_share
            )
            if notes:
                self._sound(seen.now, notes)
        self.motors = motors if activity.has_control or wanted.command else None
        step = wanted.policy_step
        sent = self._writer.write(seen, activity, motors, is_news=step is not None)
        if step:
            self._meter.on_policy_step(seen.now, activity.gait)
        events = self.take_events()
        if self.parameters.listens_only:
            return Output((), (), (), events, None, step)
        requests = self.driver.take_requests()
        heartbeats = self._beat(seen.now)
        return Output(sent.messages, requests, heartbeats, events, sent.motors, step)

    def take_events(self) -> list[Event]:
        """For a caller that wants those of its request before the next step."""
        events = self._events
        self._events = []
        return events

    def _read(self, now: float, states: Sequence[Message]) -> Reading | None:
        """The newest valid state. One that is passed over may carry a brief stop."""
        driver = self.driver
        machine = self._machine
        guards = self.guards
        newest = driver.newest(states)
        if len(newest) < len(states) and any(driver.shows_stop(*one) for one in states):
            self._on_chord(Action.STOP, now, "remote")
        reading = None
        for topic, data in newest:
            try:
                reading = driver.receive(topic, data, now) or reading
            except MalformedMessage as error:
                self._heard_alarms += guards.states.on_bad_message(
                    now, str(error), self.resolved.guards
                )
        if reading is None:
            return None
        self._meter.on_reading(reading)
        request = self._operator.on_remote(now, reading.remote, self.has_control)
        if request is not None:
            self._on_chord(request, now, "remote")
        if reading.robot_restarted:
            machine.on_restart(now)
        elif now - guards.timing.fresh_at > self.resolved.guards.hold_timeout:
            driver.handover.watch(now)
        if guards.states.is_valid(reading.state):
            return reading
        self._heard_alarms.append(INVALID_STATE)
        return None

    def _check_time(self, now: float) -> list[Alarm]:
        alarms = self.guards.check_time(now, self.mode, self.resolved)
        return (
            alarms if self.resolved.listens_only else alarms + self._heartbeat.check()
        )

    def _heed_watchdog(self, now: float) -> None:
        if self._heartbeat.overruled(now):
            self._machine.latch(now, _OVERRULED)

    def _sound(self, now: float, alarms: Sequence[Alarm]) -> None:
        if alarms or self.alarms.active:
            self._events += self.alarms.sound(now, alarms)

    def _log(self, event: Event) -> None:
        self._events.append(event)

    def _situation(self, now: float, is_new: bool = False) -> Situation:
        estimation = self.estimation
        return Situation(
            now,
            self.state or NO_STATE,
            is_new,
            estimation.estimate or NO_ESTIMATE,
            estimation.footholds,
            self.alarms,
            self.resolved,
        )

    def _beat(self, now: float) -> list[str]:
        activity = self._machine.activity
        mode = activity.mode
        if not activity.has_control:
            return self._heartbeat.beat(now, heartbeat.FREE, posed=False)
        if mode is Mode.DAMPING:
            return self._heartbeat.beat(now, heartbeat.LATCHED, posed=False)
        is_damped = mode not in STIFF and not activity.nudge
        posed = self.guards.is_held(mode) or (
            is_damped and not self.driver.sends_torques
        )
        return self._heartbeat.beat(now, heartbeat.HOLDING, posed)

    def _setup(self) -> str:
        """What the watchdog needs to damp this robot."""
        parameters = {
            name: value
            for name, value in flatten(self.parameters).items()
            if name == "driver" or name.startswith("joint_state.")
        }
        return json.dumps({"robot": self.robot.to_dict(), "parameters": parameters})

    # Messages other than states.

    def on_report(self, topic: str, data: bytes, now: float) -> None:
        """A message on one of the driver's report or response topics."""
        self.driver.receive(topic, data, now)

    def on_command(self, topic: str, data: bytes, now: float) -> None:
        """A message on one of the driver's command topics, from anyone."""
        if self.parameters.listens_only or not self.driver.is_other_writer(topic, data):
            return
        self.driver.handover.on_other_writer(now)
        if self.mode in STIFF:
            problem = f"another program sends stiff commands on {topic}"
            self._heard_alarms.append(Alarm("rival_writer", Reaction.DAMP, problem))

    def on_joy(
        self, axes: Sequence[float], buttons: Sequence[int], pad: str, now: float
    ) -> None:
        """`pad` tells one gamepad from another."""
        request = self._operator.on_joy(now, axes, buttons, pad)
        if request is not None:
            self._on_chord(request, now, "joy")

    def on_cmd_vel(self, velocity: Sequence[float], now: float) -> None:
        self._heard_alarms += self._operator.on_cmd_vel(now, velocity)

    def on_extra_command(self, name: str, value: float) -> None:
        self._heard_alarms += self.inputs.on_extra_command(name, value)

    def refresh_terms(self, now: float) -> None:
        """Users' terms that answer late must be asked ahead of a request to walk."""
        if self.state and self.estimate and self.has_control:
            self.inputs.ask_idle_terms(now, self.state, self.estimate)

    def on_watchdog(self, text: str) -> None:
        self._heartbeat.on_status(text)

    # Requests.

    def act(self, action: Action, now: float, source: str = "service") -> Reply:
        """Do as the operator asks, or say why not."""
        if self.is_shutting_down:
            return Reply(False, "the bridge is shutting down")
        if self.parameters.listens_only:
            role = "passive" if self.parameters.passive else "in shadow"
            return Reply(False, f"the bridge is {role}: it only listens")
        # The last step may have been before a pause.
        self._heed_watchdog(now)
        self._sound(now, self._check_time(now))
        refusal = self._machine.request(action, self._situation(now))
        return self._reply(now, action.value, refusal, source)

    def outcome(self, action: Action, now: float) -> Reply | None:
        """How an accepted `action` has ended, or None while it is under way."""
        return self._machine.outcome(action, self._situation(now))

    def choose_policy(self, choice: str, now: float) -> None:
        """By name or slot number. Raises `InputError` if the switch is refused."""
        number = self.slots.find(choice)
        if number != self.chosen_slots().number:
            reply = self._choose(number, now, "parameter")
            if not reply.success:
                raise InputError(reply.message)

    def set_parameters(
        self,
        now: float,
        parameters: BridgeParameters,
        walking: Sequence[Slot] | None = None,
        choice: str | None = None,
    ) -> None:
        """Raises `InputError`, and changes nothing, if a change cannot be made.

        `walking` replace the loaded policies. `choice` is the active policy, if that is
        to be chosen even though the parameter has not changed.
        """
        resolved = parameters.for_robot(self.robot)
        check_change(self.resolved, resolved)
        if parameters.active_policy != self.parameters.active_policy:
            choice = parameters.active_policy
        slots = self.slots
        if walking is not None:
            number = slots.number if slots.number < len(walking) else 0
            slots = Slots.checked(self.robot, walking, slots.get_up, slots.fallback)
            slots = slots.choosing(number if choice is None else slots.find(choice))
        extra_commands = self.inputs.extra_commands
        if parameters.commands != self.parameters.commands:
            extra_commands = command_values(parameters.commands, slots.contracts)

        if walking is not None:
            if refusal := self._machine.load(slots, self._situation(now)):
                raise InputError(refusal)
        elif choice is not None:
            self.choose_policy(choice, now)
        self.parameters = parameters
        self.resolved = resolved
        self.inputs.extra_commands = extra_commands
        self.inputs.parameters = resolved.inputs
        self._operator.parameters = resolved.operator

    def _on_chord(self, request: ChordRequest, now: float, source: str) -> None:
        if self.parameters.listens_only:
            return
        if isinstance(request, int):
            self._choose(request, now, source)
        elif request is not Action.STOP:
            self.act(request, now, source)
        elif self.mode is not Mode.IDLE:
            self._machine.stop(now, f"the stop chord on the {source}")
        elif now - self._idle_stop_at >= _IDLE_STOP_PERIOD:
            self._idle_stop_at = now
            self.act(request, now, source)

    def _choose(self, number: int, now: float, source: str) -> Reply:
        names = [policy.name for policy in self.slots.policies]
        what = f"switch to {names[number]}" if number < len(names) else f"slot {number}"
        refusal = self._machine.choose(number, self._situation(now))
        return self._reply(now, what, refusal, source)

    def _reply(self, now: float, what: str, refusal: str, source: str) -> Reply:
        message = f"{what} refused: {refusal}" if refusal else f"{what} accepted"
        answered_at, answer = self._last_answer
        if message != answer or now - answered_at > _REPEAT_TIME:
            self._last_answer = (now, message)
            level = Level.WARN if refusal else Level.OK
            self._log(Event(now, level, "operator", f"{message} ({source})"))
        return Reply(not refusal, message)

    # The exit.

    def shut_down(self, now: float) -> None:
        """From here on `step` only damps, so it also serves after an error."""
        if self.is_shutting_down:
            return
        self._shut_down_at = now
        alarm = Alarm("shutdown", Reaction.DAMP, "the bridge is exiting")
        self._machine.latch(now, alarm, Level.WARN)
        released = self.driver.handover.controller_to_restore
        if released:
            advice = (
                f"the built-in controller ({released}) stays released; "
                "restart the robot to have it back"
            )
            self._log(Event(now, Level.WARN, "takeover", advice))

    def is_finished(self, now: float) -> bool:
        """After `shut_down`, a robot that is ours is damped until it is down."""
        damped_for = now - self._shut_down_at
        if not self.has_control:
            return damped_for >= 0
        state = self.state
        silence = now - self.guards.timing.fresh_at
        if state is None or silence > self.parameters.guards.state_timeout:
            return damped_for >= _BLIND_EXIT
        is_down = self.robot.is_lying(state.q) and is_at_rest(state)
        return damped_for >= (_SHORTEST_EXIT if is_down else _LONGEST_EXIT)

    def last_messages(self, now: float) -> Sequence[Message]:
        """What to publish once it `is_finished`, so that no torque is left on."""
        return self._writer.release(now)

    # What it shows.

    @property
    def deadline(self) -> float:
        return self._writer.deadline

    @property
    def is_shutting_down(self) -> bool:
        return self._shut_down_at < math.inf

    @property
    def mode(self) -> Mode:
        return self._machine.activity.mode

    @property
    def has_control(self) -> bool:
        """Whether it writes motor commands."""
        return self._machine.activity.has_control

    @property
    def fault(self) -> str:
        """The guard that latched damping, or ``stop`` or ``shutdown``."""
        fault = self._machine.goal.fault
        return fault.name if fault and self.mode is Mode.DAMPING else ""

    @property
    def estimate(self) -> Estimate | None:
        return self.estimation.estimate

    @property
    def command(self) -> Velocity:
        """What the policy is asked for, after the limits."""
        gait = self._machine.activity.gait
        return gait.command if gait else STILL

    @property
    def slots(self) -> Slots:
        return self._machine.slots

    def chosen_slots(self) -> Slots:
        """As they will be when a switch that is under way has finished."""
        gait = self._machine.activity.gait
        if gait is None or gait.incoming is None:
            return self.slots
        return self.slots.choosing(self.slots.policies.index(gait.incoming))

    @property
    def policy(self) -> AnyPolicy | None:
        """The one in the active slot, or the fallback while that has the robot."""
        return self._machine.policy

    def diagnostics(self, now: float) -> list[Status]:
        """Rates are averages since the call before."""
        others = {
            "robot": self.robot.name,
            "released controller": self.driver.handover.controller_to_restore,
            "command source": self._operator.source,
        }
        return [
            diagnostics.mode_status(self._machine, self.parameters, others),
            diagnostics.guards_status(
                self.alarms, self.guards.health, self.driver.problem
            ),
            self._meter.status(now, self._writer.count, self.guards),
            diagnostics.estimator_status(self.estimate),
        ]
