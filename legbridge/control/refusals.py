"""When an operator's request is refused, and why. Nothing is changed here."""

from __future__ import annotations

import math

import numpy as np

from legbridge.control.activities import Activity, Idle
from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.gait import Gait, switch_obstacle
from legbridge.control.guards.hanging import MUST_HANG, bears_load
from legbridge.control.handover import Handover
from legbridge.control.inputs import Inputs
from legbridge.control.limits import STILL
from legbridge.control.modes import ON_POLICY, Action, Mode
from legbridge.control.operator import Operator
from legbridge.control.parameters import BridgeParameters
from legbridge.control.situation import Situation
from legbridge.control.slots import Slots
from legbridge.events import Finding, Level
from legbridge.policy.controller import AnyPolicy, Controller
from legbridge.policy.provenance import has_failed_trial, standing
from legbridge.robot import Robot
from legbridge.rotations import gravity_direction, tilt
from legbridge.state import RobotState

TOO_STEEP = "the ground is too steep to lie down on; walk to level ground first"
_FALLEN_TILT = 0.6  # rad; from further over, rising to the standing pose would tip it
_BESIDE = 0.42  # leg lengths from the trunk to the middle of the feet, sideways
_TUMBLING = 1.0  # rad/s
_MAY_WALK = (Mode.TAKING_OVER, Mode.RISING, Mode.STANDING, *ON_POLICY)


def needs_get_up(robot: Robot, slots: Slots, seen: Situation) -> bool:
    limit = min(_FALLEN_TILT, seen.parameters.guards.max_tilt)
    is_tilted = tilt(seen.state.quaternion) > limit
    return slots.get_up is not None and (
        is_tilted or _lies_beside_feet(robot, seen.state)
    )


def _lies_beside_feet(robot: Robot, state: RobotState) -> bool:
    """Its legs may prop it up at a small tilt. Drawing them in would roll it over."""
    leftward = np.cross((1.0, 0.0, 0.0), gravity_direction(state.quaternion))
    centre = robot.kinematics.feet(state.q).mean(0)
    return bool(abs(centre @ leftward) > _BESIDE * robot.leg_length)


def walking_obstacles(fault: Alarm | None, seen: Situation) -> list[Alarm]:
    """`fault` is the guard that has latched damping, or is laying the robot down."""
    return [*filter(None, [fault]), *seen.alarms.at_least(Reaction.STAND)]


class Refusals:
    """Each method gives the reason, or nothing if the request may go ahead."""

    def __init__(
        self, robot: Robot, operator: Operator, inputs: Inputs, handover: Handover
    ) -> None:
        self._robot = robot
        self._operator = operator
        self._inputs = inputs
        self._handover = handover

    def of_action(
        self,
        action: Action,
        activity: Activity,
        fault: Alarm | None,
        slots: Slots,
        seen: Situation,
    ) -> str:
        mode = activity.mode
        if self._operator.stop_is_held(seen.now):
            return "the stop chord is held"
        # With a get-up policy, lying on its back does not keep a robot from standing.
        excused = "tilt" if slots.get_up else ""
        if action is Action.RESET:
            return _alarm(seen, Reaction.DAMP, excused) if mode is Mode.DAMPING else ""
        if isinstance(activity, Idle) and activity.stop_asked_at < math.inf:
            return "a stop is being carried out"
        if action is Action.LIE_DOWN:
            return (
                _latch(fault, mode)
                if mode is Mode.DAMPING
                else self._lie_down(mode, seen)
            )
        if action is Action.WALK:
            return self._walk(activity, fault, slots, seen)
        if mode in ON_POLICY:  # the operator can always end a walk
            return ""
        refusal = _latch(fault, mode) or _alarm(seen, Reaction.LIE_DOWN, excused)
        if refusal or mode not in (Mode.IDLE, Mode.READY):
            return refusal
        if slots.get_up and needs_get_up(self._robot, slots, seen):
            if math.hypot(*seen.state.gyro.tolist()) > _TUMBLING:
                return "the robot is still moving; wait until it lies still"
            if seen.parameters.bars(slots.get_up):
                return _failed_trial(slots.get_up, seen)
        elif _lies_beside_feet(self._robot, seen.state):
            return "the robot lies beside its feet, and would roll over; set it upright"
        return str(self._operator.missing_stop_button(seen.now) or "")

    def of_switch(
        self, number: int, mode: Mode, gait: Gait, slots: Slots, seen: Situation
    ) -> str:
        """For a switch while a policy has the motors."""
        if gait.incoming:
            return "another switch is under way"
        if gait.policy.hangs or slots.policies[number].hangs:
            return "one of the two is for a hanging robot; stand first"
        if mode is Mode.STOPPING or gait.weight < 1:
            return "the robot is starting or stopping; try again in a moment"
        if not slots.can_run_beside(number, seen.parameters.guards.deadline):
            return "this computer cannot run both policies at once; stand first"
        return (
            switch_obstacle(seen)
            or _alarm(seen, Reaction.SLOW)
            or self.of_policy(slots.policies[number], seen)
        )

    def of_policy(self, policy: AnyPolicy | None, seen: Situation) -> str:
        """Why `policy` cannot start."""
        if policy is None:
            return f"no policy is loaded for the robot {self._robot.name}"
        if isinstance(policy, Controller):
            obstacle = policy.host.obstacle()
            return obstacle and f"{policy.name} {obstacle}"
        if seen.parameters.bars(policy):
            return _failed_trial(policy, seen)
        contract = policy.contract
        sample = (seen.state, seen.estimate, STILL)
        self._inputs.ask_terms(seen.now, contract.external_inputs, *sample)
        return self._inputs.read(seen.now, contract, *sample).problem

    def _of_footing(
        self, policy: AnyPolicy | None, activity: Activity, seen: Situation
    ) -> str:
        """A robot that still rises is asked again when it stands."""
        command = activity.command
        if not (policy and policy.hangs and command) or activity.mode is Mode.RISING:
            return ""
        is_loaded = bears_load(self._robot, seen.state, command)
        return f"{policy.name} {MUST_HANG}" if is_loaded else ""

    def _lie_down(self, mode: Mode, seen: Situation) -> str:
        if mode is Mode.BALANCING and not seen.footholds.ground().is_gentle:
            return TOO_STEEP
        if mode is not Mode.IDLE or self._handover.controller_to_restore:
            return ""
        if self._robot.is_lying(seen.state.q):
            return ""
        reason = "the robot is not lying, and the bridge does not hold it"
        return _alarm(seen, Reaction.DAMP) or f"{reason}; call stand first"

    def _walk(
        self, activity: Activity, fault: Alarm | None, slots: Slots, seen: Situation
    ) -> str:
        mode = activity.mode
        is_caught = bool(activity.gait and activity.gait.is_fallback)
        if is_caught and mode is Mode.STOPPING:
            return "the fallback policy is bringing the robot to rest"
        obstacles = walking_obstacles(fault, seen)
        may_creep = (
            mode in ON_POLICY
            and all(alarm.allows_creeping for alarm in obstacles)
            and not seen.footholds.ground().is_level
        )
        if obstacles and not may_creep:
            return _latch(fault, mode) or _alarm(seen, Reaction.STAND)
        if mode not in _MAY_WALK:
            return f"the robot must stand first, and the mode is {mode.value}"
        missing = self._operator.missing_stop_button(seen.now)
        policy = slots.fallback if is_caught else slots.active
        return (
            self.of_policy(policy, seen)
            or (self.of_policy(slots.fallback, seen) if slots.fallback else "")
            or self._of_footing(policy, activity, seen)
            or str(missing or "")
        )


def policy_finding(policy: AnyPolicy, parameters: BridgeParameters) -> Finding:
    """Its name, its hash and its standing. An error means that it may not start."""
    text = f"{policy.name} (SHA-256 {policy.sha256[:12]})"
    if policy.contract is None:
        return Finding("policy", Level.OK, f"{text} is a controller")
    text += f" {standing(policy.contract)}"
    if not has_failed_trial(policy.contract):
        return Finding("policy", Level.OK, text)
    remedy = "mend it and import it again, or get a go from `legbridge check`"
    if not parameters.bars(policy):
        return Finding("policy", Level.WARN, text, remedy)
    remedy += f"; to run it anyway, add {policy.name} to allow_failed_trial"
    return Finding("policy", Level.ERROR, text, remedy)


def _failed_trial(policy: AnyPolicy, seen: Situation) -> str:
    finding = policy_finding(policy, seen.parameters)
    return f"{finding.text}; {finding.remedy}"


def _alarm(seen: Situation, at_least: Reaction, apart_from: str = "") -> str:
    return str(seen.alarms.worst(at_least, apart_from) or "")


def _latch(fault: Alarm | None, mode: Mode) -> str:
    if fault is None:
        return ""
    if mode is not Mode.DAMPING:
        return f"{fault.name} is laying the robot down ({fault.message})"
    return f"{fault.name} has latched damping ({fault.message}); reset first"
