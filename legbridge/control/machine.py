"""The one owner of the mode. docs/safety.md draws what leads from one to another.

`request` is what an operator does to the mode, and `update` is what the guards and the
passing of time do to it. Every change goes through `_enter`.
"""

from __future__ import annotations

import math
from typing import Callable, NamedTuple

import numpy as np

from legbridge.control.activities import (
    Activity,
    Balancing,
    Catching,
    Damping,
    GettingUp,
    HandingBack,
    Idle,
    Lowering,
    OnPolicy,
    Ready,
    Rising,
    Shadowing,
    Standing,
    Stopping,
    TakingOver,
    Walking,
)
from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.driver import Driver
from legbridge.control.gait import Gait
from legbridge.control.inputs import Inputs
from legbridge.control.modes import ARRIVALS, ON_POLICY, STIFF, Action, Mode, Reply
from legbridge.control.operator import Operator
from legbridge.control.parameters import BridgeParameters
from legbridge.control.postures import Postures
from legbridge.control.refusals import (
    TOO_STEEP,
    Refusals,
    needs_get_up,
    walking_obstacles,
)
from legbridge.control.situation import Situation
from legbridge.control.slots import Slots
from legbridge.events import Event, Level
from legbridge.policy.controller import AnyPolicy
from legbridge.robot import Robot
from legbridge.rotations import gravity_direction
from legbridge.state import MotorCommand

_OTHER_WRITER_TIME = 0.1  # s since its last message, within which a writer is driving
_STOP_QUERY_TIME = 0.1  # s that a stop waits to learn whether the built-in one runs
_HANDOVERS = (Mode.TAKING_OVER, Mode.HANDING_BACK)


class Goal(NamedTuple):
    """What the robot is on its way to. Each change of mode passes it on or drops it."""

    action: Action | None = None
    fault: Alarm | None = None
    """The guard that has latched damping, or is laying the robot down in order to."""
    deadline: float = math.inf
    """When that guard stops waiting for level ground."""
    problem: str = ""
    """Why the last goal was missed."""
    is_interrupted: bool = False
    """Whether that is because the policy or the controller went wrong."""

    def unless_fault(self, action: Action | None) -> Goal:
        """An operator's request does not replace a guard's."""
        return self if self.fault else Goal(action)

    def interrupted(self, problem: str) -> Goal:
        """The robot may still stand or lie down, but walks only when asked again."""
        is_kept = self.fault or self.action in (Action.STAND, Action.LIE_DOWN)
        return self if is_kept else Goal(problem=problem, is_interrupted=True)


class ModeMachine:
    def __init__(
        self,
        robot: Robot,
        parameters: BridgeParameters,
        driver: Driver,
        operator: Operator,
        inputs: Inputs,
        slots: Slots,
        log: Callable[[Event], None],
    ) -> None:
        self.slots = slots
        self.goal = Goal()
        self.postures = Postures(robot, parameters.motion, parameters.gains)
        self._robot = robot
        self._driver = driver
        self._handover = driver.handover
        self._operator = operator
        self._inputs = inputs
        self._refusals = Refusals(robot, operator, inputs, driver.handover)
        self._log = log
        self._is_imu_verified = not driver.is_wired_by_user
        self._shadows = parameters.shadow and not parameters.passive
        self.activity = self._idle()

    @property
    def policy(self) -> AnyPolicy | None:
        """The one in use."""
        gait = self.activity.gait
        return gait.policy if gait and gait.is_fallback else self.slots.active

    # What an operator asks for. Each request returns why it is refused, if it is.

    def request(self, action: Action, seen: Situation) -> str:
        """Begin `action`, or keep it until it can begin."""
        now = seen.now
        if action is Action.STOP:
            return self.stop(now, "the operator asked")
        activity = self.activity
        fault = self.goal.fault
        refusal = self._refusals.of_action(action, activity, fault, self.slots, seen)
        if refusal:
            return refusal
        goal = self.goal.unless_fault(action)
        if action is Action.RESET:
            if isinstance(activity, Damping):
                self._enter(now, Ready(), Goal())
        elif action is Action.LIE_DOWN:
            self._go_down(seen, goal)
        elif action is Action.STAND:
            self._go_to_rest(seen, goal)
        else:
            self._go_walking(seen, goal)
        return ""

    def stop(self, now: float, cause: str) -> str:
        """The emergency stop."""
        alarm = Alarm("stop", Reaction.DAMP, cause)
        handover = self._handover
        activity = self.activity
        if isinstance(activity, HandingBack):
            self._damp(now, alarm, Level.WARN, stops_builtin=True)
            handover.watch(now)
            return ""
        self.latch(now, alarm, Level.WARN)
        was_idle = isinstance(activity, Idle)
        if activity.has_control or (handover.builtin_found and not was_idle):
            return ""
        heard_at = handover.other_writer_at
        if now - heard_at >= _OTHER_WRITER_TIME:
            # A bridge that crashed may have left the robot stiff.
            asked_at = activity.stop_asked_at if isinstance(activity, Idle) else now
            self._enter(now, Idle(min(asked_at, now)), self.goal)
            handover.watch(now)
            heard_at = handover.builtin_reported_at
        if was_idle and now - heard_at < _OTHER_WRITER_TIME:
            return "the bridge does not hold the robot, and another controller does"
        return ""

    def choose(self, number: int, seen: Situation) -> str:
        """Use the policy in the slot `number`."""
        slots = self.slots
        mode, gait = self.activity.mode, self.activity.gait
        if number >= len(slots.walking):
            return "it is empty"
        if gait is None or mode not in ON_POLICY:
            is_active = number == slots.number
            return "" if is_active else self.load(slots.choosing(number), seen)
        policy = slots.policies[number]
        if policy is (gait.incoming or gait.policy):
            return ""
        refusal = self._refusals.of_switch(number, mode, gait, slots, seen)
        if not refusal:
            gait.switch_to(policy)
        return refusal

    def load(self, slots: Slots, seen: Situation) -> str:
        """Replace the slots, and stand as their active policy does."""
        activity = self.activity
        if activity.mode in ON_POLICY:
            return "the policy cannot change while the robot walks; call stand first"
        self._use(seen.now, slots)
        if isinstance(activity, Rising):
            self._rise(seen, self.goal)
        elif isinstance(activity, Standing):
            self._arrive(seen, self._standing(seen))
        elif self._shadows:
            self._enter(seen.now, self._idle(), Goal())
        return ""

    def outcome(self, action: Action, seen: Situation) -> Reply | None:
        """How an accepted `action` has ended, or None while it is under way."""
        goal = self.goal
        mode = self.activity.mode
        if goal.action is action and not goal.fault:
            return None
        reason = goal.problem
        if mode not in ARRIVALS[action] or (goal.action and not goal.fault):
            alarm = goal.fault or seen.alarms.worst(Reaction.STAND)
            reason = reason or str(alarm or "another request came between")
        elif action is Action.LIE_DOWN and not self._robot.is_lying(seen.state.q):
            reason = reason or "the legs have not folded"
        elif action is Action.STAND and self._has_collapsed(seen):
            reason = reason or "the policy has let the robot sink; call stop"
        where = f"the mode is {mode.value}"
        if reason:
            return Reply(False, f"{action.value} did not finish, and {where}: {reason}")
        return Reply(True, where)

    def _has_collapsed(self, seen: Situation) -> bool:
        """A crouch on steep stairs is no collapse: a foot stands far below there."""
        robot, q = self._robot, seen.state.q
        if self.activity.mode not in ON_POLICY or not robot.is_lying(q):
            return False
        depth = robot.lowest_foot_depth(q, gravity_direction(seen.state.quaternion))
        return depth < robot.standing_height or robot.has_no_leg_extended(q)

    # What the guards, the built-in controller and the passing of time do.

    def update(self, seen: Situation) -> None:
        now = seen.now
        self.watch_builtin(now)
        if seen.alarms.active:
            self.react(seen)
        activity = self.activity
        if activity.mode in ON_POLICY and activity.gait:
            self._follow_switch(activity.gait, seen)
        if activity.failure:
            self._give_up(now, activity.failure)
        elif activity.is_finished:
            self._move_on(seen)
        elif now >= self.goal.deadline and self.goal.fault:
            if isinstance(activity, Walking):
                self._stop_walking(now, activity, self.goal)
            elif isinstance(activity, Balancing):
                self._sink(now, self.goal.fault)

    def react(self, seen: Situation) -> None:
        """Do what the worst alarm asks for. A robot that is not stiff needs nothing."""
        activity = self.activity
        excused = "tilt" if activity.gets_up else ""
        alarm = seen.alarms.worst(Reaction.STAND, excused)
        if alarm is None:
            return
        if isinstance(activity, TakingOver):
            if alarm.reaction >= Reaction.LIE_DOWN:
                self.latch(seen.now, alarm)
        elif activity.mode not in STIFF:
            return
        elif alarm.reaction is Reaction.DAMP or isinstance(activity, GettingUp):
            self.latch(seen.now, alarm)
        else:
            self._fall_back(seen)
            if alarm.reaction is Reaction.LIE_DOWN:
                self._lie_down_for_guard(seen)
            self._end_walk_for_guard(seen)

    def latch(self, now: float, alarm: Alarm, level: Level = Level.ERROR) -> None:
        """Damp until a reset. A robot that is not ours is left alone."""
        activity = self.activity
        if activity.has_control and not isinstance(activity, Damping):
            self._damp(now, alarm, level)
        elif isinstance(activity, TakingOver):
            self._give_up(now, str(alarm))

    def on_restart(self, now: float) -> None:
        """A robot that has booted belongs to its built-in controller."""
        if isinstance(self.activity, (Damping, Ready)) and self._handover.HAS_BUILTIN:
            self._yield_to_builtin(now, "the robot has restarted")
        else:
            self._handover.watch(now)

    def watch_builtin(self, now: float) -> None:
        """Never write against the built-in controller, nor leave a stop unanswered."""
        activity = self.activity
        if activity.has_control:
            is_taking_over = activity.mode is Mode.TAKING_OVER
            if not is_taking_over and self._handover.builtin_is_running(now):
                self._yield_to_builtin(now, "the built-in controller is running")
        elif isinstance(activity, Idle) and activity.stop_asked_at < math.inf:
            self._answer_stop(now, activity.stop_asked_at)

    def _fall_back(self, seen: Situation) -> None:
        alarm = seen.alarms.asking_for(Reaction.FALL_BACK)
        gait = self.activity.gait
        fallback = self.slots.fallback
        if not (alarm and gait and fallback) or gait.is_fallback:
            return
        problem = f"{fallback.name} has taken over from {gait.policy.name}: {alarm}"
        self._log(Event(seen.now, Level.WARN, "fallback", problem))
        command = self.activity.command
        catching = Gait(fallback, self._inputs, self._command(seen), fallback)
        stopping = Stopping(catching, command, self.postures)
        self._enter(seen.now, stopping, self.goal.interrupted(problem))

    def _lie_down_for_guard(self, seen: Situation) -> None:
        """Of several such guards, one that cannot wait for level ground prevails."""
        alarms = seen.alarms.at_least(Reaction.LIE_DOWN)
        alarm = min(alarms, key=lambda one: one.allows_creeping)
        fault = self.goal.fault
        if fault is None or (fault.allows_creeping and not alarm.allows_creeping):
            patience = seen.parameters.motion.creep_time if alarm.allows_creeping else 0
            self._go_down(seen, Goal(Action.LIE_DOWN, alarm, seen.now + patience))

    def _end_walk_for_guard(self, seen: Situation) -> None:
        activity = self.activity
        distrust = self._distrust(seen)
        if distrust:
            self._leave_policy(seen, distrust)
        elif isinstance(activity, Walking):
            alarms = seen.alarms.at_least(Reaction.STAND)
            if not all(activity.is_creeping and one.allows_creeping for one in alarms):
                self._stop_walking(seen.now, activity, self.goal)

    def _distrust(self, seen: Situation) -> Alarm | None:
        """The alarm for which the policy must be left now, if one is running."""
        gait = self.activity.gait
        if not gait or self.activity.mode not in ON_POLICY:
            return None
        for alarm in seen.alarms.at_least(Reaction.HOLD):
            must_brake = alarm.allows_braking and gait.is_fast
            if alarm.reaction is Reaction.HOLD and not must_brake:
                return alarm
        return None

    def _leave_policy(self, seen: Situation, alarm: Alarm) -> None:
        """At once, since it cannot be relied on to stop the robot."""
        gait = self.activity.gait
        assert gait
        command = self._command(seen)
        if alarm.blames_policy:
            self.goal = self.goal.interrupted(str(alarm))
        if gait.weight == 0:  # the pose that has held so far is still on the motors
            self._arrive(seen, Standing(command, ()))
        elif gait.policy.hangs or seen.footholds.ground().is_level:
            catch = self.postures.catch(self._pose)
            self._arrive(seen, Catching(seen.now, command, catch))
        else:
            self._sink(seen.now, alarm)

    def _follow_switch(self, gait: Gait, seen: Situation) -> None:
        if gait.policy is not self.slots.active and not gait.is_fallback:
            number = self.slots.policies.index(gait.policy)
            self._use(seen.now, self.slots.choosing(number))
        elif gait.incoming and (objection := gait.objection_to_switch(seen)):
            self._cancel_switch(seen.now, gait, objection)

    def _move_on(self, seen: Situation) -> None:
        """From a mode whose own work is finished."""
        now = seen.now
        activity = self.activity
        goal = self.goal
        if isinstance(activity, TakingOver):
            self._log(Event(now, Level.OK, "takeover", self._handover.SUCCESS))
            if activity.gets_up:
                self._get_up(seen)
            else:
                self._rise(seen, goal)
        elif isinstance(activity, GettingUp):
            self._rise(seen, goal)
        elif isinstance(activity, Rising):
            self._is_imu_verified |= activity.has_verified_imu
            self._arrive(seen, self._at_rest_after_rising(seen))
        elif isinstance(activity, Walking):
            self._stop_walking(now, activity, goal)
        elif isinstance(activity, Stopping) and activity.has_left_policy:
            self._arrive(seen, self._standing(seen))
        elif isinstance(activity, Stopping):
            self._arrive(seen, Balancing(activity.gait, activity.command))
        elif isinstance(activity, HandingBack):
            self._enter(now, Idle(), Goal())
            if goal.action is Action.STAND:
                self._request_kept(Action.STAND, seen)
        elif goal.fault:  # the robot is down
            self.latch(now, goal.fault)
        elif goal.action is Action.LIE_DOWN:
            self._enter(now, HandingBack(self._handover), goal)

    def _arrive(self, seen: Situation, at_rest: Activity) -> None:
        """Stand or balance, and then go on to what has been waiting for that."""
        goal = self.goal
        self._enter(seen.now, at_rest, goal.unless_fault(None) if goal.action else goal)
        if goal.action is Action.LIE_DOWN:
            self._go_down(seen, goal)
        elif goal.action is Action.WALK:
            self.goal = goal
            self._request_kept(Action.WALK, seen)

    def _request_kept(self, action: Action, seen: Situation) -> None:
        refusal = self.request(action, seen)
        if refusal:
            self._miss_goal(seen.now, f"{action.value} refused: {refusal}")

    def _miss_goal(self, now: float, problem: str) -> None:
        self.goal = Goal(problem=problem)
        self._log(Event(now, Level.WARN, "operator", problem))

    def _give_up(self, now: float, reason: str) -> None:
        activity = self.activity
        what = "takeover" if isinstance(activity, TakingOver) else "hand-back"
        problem = f"{what} failed: {reason}"
        self._log(Event(now, Level.ERROR, "takeover", problem))
        stays_damped = activity.has_control and activity.nudge is None
        self._enter(now, Ready() if stays_damped else Idle(), Goal(problem=problem))

    def _answer_stop(self, now: float, asked_at: float) -> None:
        is_running = self._handover.builtin_is_running(now)
        if is_running:
            self._handover.stop_watching()
            self._enter(now, Idle(), self.goal)
            advice = "the built-in controller has the robot; use its own stop"
            self._log(Event(now, Level.WARN, "stop", advice))
        elif is_running is False or now >= asked_at + _STOP_QUERY_TIME:
            cause = "the operator stopped a robot that nobody was controlling"
            self._damp(now, Alarm("stop", Reaction.DAMP, cause), Level.WARN)

    def _yield_to_builtin(self, now: float, reason: str) -> None:
        if isinstance(self.activity, Damping) and self.activity.stops_builtin:
            self._handover.stop_builtin()
        self._handover.forget_builtin()
        problem = f"{reason}, so the bridge has stopped writing commands"
        self._log(Event(now, Level.WARN, "takeover", problem))
        self._enter(now, Idle(), Goal(problem=problem))

    # The next step from the present mode towards each goal.

    def _go_to_rest(self, seen: Situation, goal: Goal) -> None:
        activity = self.activity
        if isinstance(activity, (Idle, Ready)):
            gets_up = needs_get_up(self._robot, self.slots, seen)
            takeover = TakingOver(
                self._robot, self._driver, activity.has_control, gets_up
            )
            self._enter(seen.now, takeover, goal)
        elif isinstance(activity, Lowering):
            self._rise(seen, goal)
        elif isinstance(activity, (Walking, Balancing)):
            self._stop_walking(seen.now, activity, goal)
        else:
            self.goal = Goal() if isinstance(activity, Standing) else goal

    def _go_walking(self, seen: Situation, goal: Goal) -> None:
        activity = self.activity
        # A nod shows nothing in a harness, so it is repeated before each walk.
        has_just_nodded = self.goal.action is Action.WALK
        needs_nod = not (self._is_imu_verified or has_just_nodded)
        if isinstance(activity, (TakingOver, Rising)):
            self.goal = goal
        elif isinstance(activity, Standing) and needs_nod:
            self._rise(seen, goal)
        elif not isinstance(activity, Walking):
            self._operator.begin_motion(seen.now)
            gait = activity.gait or self._new_gait(seen)
            is_creeping = bool(walking_obstacles(goal.fault, seen))
            if gait.is_fallback and not self._resume_policy(gait, seen):
                is_creeping = True
            walking = Walking(gait, activity.command, self._operator, is_creeping)
            self._enter(seen.now, walking, goal.unless_fault(None))

    def _resume_policy(self, gait: Gait, seen: Situation) -> bool:
        """Switch from the fallback to the active slot, if that is safe here."""
        slots = self.slots
        assert slots.active
        refusal = self._refusals.of_switch(
            slots.number, Mode.WALKING, gait, slots, seen
        )
        if refusal:
            advice = f"{gait.policy.name} keeps the robot, at a slow walk: {refusal}"
            self._log(Event(seen.now, Level.WARN, "policy", advice))
        else:
            gait.switch_to(slots.active)
        return not refusal

    def _go_down(self, seen: Situation, goal: Goal) -> None:
        now = seen.now
        activity = self.activity
        if isinstance(activity, (Stopping, Lowering, HandingBack, Ready)):
            self.goal = goal
        elif isinstance(activity, Walking):
            self._stop_walking(now, activity, goal)
        elif isinstance(activity, GettingUp):
            alarm = Alarm("stop", Reaction.DAMP, "the operator ended the getting up")
            self.latch(now, alarm, Level.WARN)
        elif isinstance(activity, Idle) and not self._handover.controller_to_restore:
            self.goal = Goal()
        elif not activity.has_control:
            self._enter(now, HandingBack(self._handover), goal)
        elif isinstance(activity, TakingOver):
            self._enter(now, Ready(), goal)
        elif seen.footholds.ground().is_gentle:
            first = self._command(seen)
            self._enter(now, Lowering(first, self.postures.lower(first.q)), goal)
        elif not isinstance(activity, Balancing):  # folding the legs would tip it
            self._enter(now, Lowering(self.postures.damping, ()), goal)
        elif goal.fault:
            self.goal = goal
            seconds = max(goal.deadline - now, 0.0)
            advice = f"{TOO_STEEP}, or it sinks in place in {seconds:.0f} s"
            self._log(Event(now, Level.WARN, goal.fault.name, advice))
        else:
            self._miss_goal(now, TOO_STEEP)

    # The ways into the modes.

    def _get_up(self, seen: Situation) -> None:
        assert self.slots.get_up
        self._operator.begin_motion(seen.now)
        limp = self.postures.hold(seen.state.q, stiffness=0.0)
        gait = Gait(self.slots.get_up, self._inputs, limp)
        self._enter(seen.now, GettingUp(gait, self._operator, seen), Goal(Action.STAND))

    def _rise(self, seen: Situation, goal: Goal) -> None:
        first = self._command(seen)
        verifies = not self._is_imu_verified
        rising = Rising(self._robot, self.postures, seen, first, self._pose, verifies)
        self._enter(seen.now, rising, goal)

    def _at_rest_after_rising(self, seen: Situation) -> Activity:
        """Without a policy that can run, it stays as it rose: leaning into a slope."""
        policy = self.slots.active
        command = self._command(seen)
        if (
            seen.footholds.ground().is_level
            or seen.alarms.asking_for(Reaction.HOLD)
            or self._refusals.of_policy(policy, seen)
            or (policy and policy.hangs)
        ):
            return Standing(command, ())
        return Balancing(self._new_gait(seen), command)

    def _standing(self, seen: Situation) -> Standing:
        first = self._command(seen)
        pose = self._pose
        ground = seen.footholds.ground()
        if not ground.is_level:
            pose = self.postures.leaning(pose, ground.gradient)
        return Standing(first, self.postures.rise(first.q, pose))

    def _stop_walking(self, now: float, activity: OnPolicy, goal: Goal) -> None:
        self._enter(now, Stopping(activity.gait, activity.command, self.postures), goal)

    def _sink(self, now: float, alarm: Alarm) -> None:
        """Of all ways down on stairs, damping topples a robot least often."""
        reason = f"{alarm.message}. A fixed pose would topple the robot on this ground"
        self.latch(now, alarm._replace(message=reason))

    def _damp(
        self, now: float, alarm: Alarm, level: Level, stops_builtin: bool = False
    ) -> None:
        message = f"damping until reset: {alarm.message}"
        self._log(Event(now, level, alarm.name, message))
        self._enter(now, Damping(stops_builtin), Goal(fault=alarm))

    def _idle(self) -> Activity:
        policy = self.slots.active
        if not (policy and self._shadows):
            return Idle()
        posture = self.postures.hold(policy.default_pose)
        return Shadowing(Gait(policy, self._inputs, posture), None, self._operator)

    def _enter(self, now: float, activity: Activity, goal: Goal) -> None:
        before = self.activity
        self.activity = activity
        self.goal = goal
        mode = activity.mode
        if before.gait and before.gait is not activity.gait:
            self._cancel_switch(now, before.gait, f"the mode is now {mode.value}")
        if mode is before.mode:
            return
        if mode is Mode.IDLE or mode in _HANDOVERS or before.mode in _HANDOVERS:
            self._handover.stop_watching()
        self._log(Event(now, Level.OK, "mode", mode.value))

    # The policy and the pose that a mode goes on with.

    def _use(self, now: float, slots: Slots) -> None:
        self.slots = slots
        if slots.active:
            message = f"now {slots.active.name} ({slots.active.sha256[:12]})"
            self._log(Event(now, Level.OK, "policy", message))

    def _cancel_switch(self, now: float, gait: Gait, reason: str) -> None:
        if gait.incoming:
            message = f"the switch to {gait.incoming.name} is cancelled: {reason}"
            self._log(Event(now, Level.WARN, "policy", message))
            gait.cancel_switch()

    def _new_gait(self, seen: Situation) -> Gait:
        slots = self.slots
        assert slots.active
        return Gait(slots.active, self._inputs, self._command(seen), slots.fallback)

    @property
    def _pose(self) -> np.ndarray:
        policy = self.slots.active
        return policy.default_pose if policy else self._robot.standing_pose

    def _command(self, seen: Situation) -> MotorCommand:
        """The last stiff command, or else one that moves nothing."""
        command = self.activity.command
        if command is not None and not command.is_damping:
            return command
        return self.postures.at_rest(seen.state.q)
