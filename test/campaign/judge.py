"""Run an outing, and find what the bridge did that it should not have done."""

import math
from contextlib import suppress

import numpy as np
from spoilt import FAILURES, Spoilt

from campaign.outings import Own
from legbridge import LegbridgeError, Simulation

DRIVING = ("rising", "standing", "balancing", "walking", "stopping", "lowering")
OVER = 0.35  # the cosine of the tilt beyond which a robot is on its side
LONGEST_THRASHING = 0.3  # s
LONGEST_BLIND_WALK = 0.5  # s
LEAP = 0.8  # m/s upwards, for a Go2; it rises at 0.2, and lands from a stride at 0.5
LEFT_ON = 0.02  # share of a motor's peak torque
FLIGHT = (0.9, 3.05)  # m, between which a Go2's base has feet on the stairs

HARMLESS = ("fine", "hopeless")
"""In a hopeless outing the policy falls, and letting go would not have saved it."""

HEALTHY = {
    **dict.fromkeys(("delay", "lag_rate", "jitter", "loss", "duplicates"), 0.0),
    **dict.fromkeys(("state_rate", "stall", "nan"), 0.0),
    **dict.fromkeys(("frozen_sensor", "silent_sensor", "trapped_joint"), ""),
    **dict.fromkeys(("deaf_motors", "rival", "reboot", "lost_remote"), False),
    "battery": 80,
    "motor_temperature": 35,
}
# These change nothing in the physics, and only give the bridge a reason to stop.
REPORTS = ("battery", "motor_temperature", "lost_remote")
LINK = ("delay", "lag_rate", "jitter", "loss", "duplicates")
REQUESTS = ("walk", "stand", "lie_down", "switch", "press", "reset")
TROUBLES = ("spoil", "delay_controller")
# The guards that may latch damping although nothing grave has happened.
FAIR_LATCHES = ("tilt", "stop", "shutdown", "low_battery", "motor_heat")


def is_grave(step, outing):
    """Whether the robot may have to go down after it, wherever it stands."""
    values = step.keywords
    if step.method == "spoil":
        return step.arguments[0] not in FAILURES
    if step.method == "set_faults":
        # With torques, no gains can hold a robot up over a longer lag.
        has_torques = outing.sim.get("joint_state.interface") == "torque"
        is_late = values.get("delay", 0) > (0.032 if has_torques else 0.045)
        return is_late or bool({*values} - {*REPORTS, *LINK})
    if step.method == "pause_bridge":
        return step.arguments[0] > 0.025
    is_stop = step.method == "stop" or step.arguments == ("L2", "B")
    return is_stop or step.method in ("push", "restart_bridge", "interrupt")


def is_miswired(outing):
    names = ("joint_state.command_joints", "sensors.imu_yaw", "sensors.orientation")
    return any(name in outing.sim for name in (*names, "faults.deaf_controller"))


class Harm(Exception):
    """Its arguments are the kind of harm, and a line about it."""


class Fell(Exception):
    """The robot has gone over although nothing grave has happened."""


class TimeIsUp(Exception):
    pass


class Run:
    """Carries out steps, and looks at the robot after each step of the simulator."""

    def __init__(self, outing):
        self.outing = outing
        self._policies = [
            Spoilt(one.policy, outing.sim["seed"]) if isinstance(one, Own) else one
            for one in outing.policies
        ]
        self.sim = sim = Simulation(
            self._policies, parameters=outing.parameters, sim=outing.sim
        )
        sim.on_step = self.look
        self.steps_begun = 0
        self.modes = set()
        self.end = math.inf
        self.last_walked_at = None
        self.last_walked_in = 0
        self._faults = dict(HEALTHY)
        self._is_grave = False
        self._is_paused = False
        self._was_over = False
        self._looked_at = self._moved_at = sim.time
        self._thrashing = self._blind = 0.0
        self._policy = sim.policy.name
        self._chose_the_wrong_policy = False
        self._is_troubled = False
        self._events_seen = 0
        self._may_walk = True
        self._peak = sim.robot.torque_limit

    def perform(self, step):
        sim = self.sim
        self.steps_begun += 1
        self._is_grave |= is_grave(step, self.outing)
        self._is_troubled |= step.method not in ("run", *REQUESTS)
        # With no fallback, a robot whose controller fails may have to sink in place.
        self._is_grave |= step.method in TROUBLES and not sim.models.fallback
        if step.method == "spoil":
            (self._policies[0].mistake,) = step.arguments
            return
        self._is_paused = step.method in ("pause_bridge", "interrupt")
        if step.method == "heal":
            step = step._replace(method="set_faults", keywords=HEALTHY)
        if step.method == "set_faults":
            self._faults.update(step.keywords)
        if step.method == "push":
            self._moved_at = sim.time
        was_ours = sim.mode not in ("idle", "taking_over", "handing_back")
        try:
            getattr(sim, step.method)(*step.arguments, **step.keywords)
        except LegbridgeError:
            return  # a refusal is a fine answer
        if step.keywords.get("wait", True):
            self._check_success(step.method, was_ours)

    def look(self):
        sim = self.sim
        if sim.mode == "walking":
            self.last_walked_at = sim.time
            self.last_walked_in = self.steps_begun
        if sim.time >= self.end:
            raise TimeIsUp
        dt = sim.time - self._looked_at
        if dt < 0.0199:
            return
        self._looked_at = sim.time
        self.modes.add(sim.mode.value)
        _, x, y, _ = sim.true_quaternion
        is_over = 1 - 2 * (x * x + y * y) < OVER
        self._check_latch()
        self._check_catch()
        self._check_policy()
        self._check_leap(is_over)
        self._check_blindness(dt)
        is_driven = sim.mode in DRIVING and not self._is_paused
        self._thrashing = self._thrashing + dt if is_over and is_driven else 0.0
        is_frozen = bool(self._faults["frozen_sensor"])
        # A fixed pose is held for half a second without sight, as through a stall.
        if self._thrashing > LONGEST_THRASHING + 0.2 * is_frozen:
            raise Harm("thrashed", f"it is {sim.mode.value} on its side")
        if sim.mode == "walking" and is_miswired(self.outing):
            raise Harm("miswired", "it walks")
        if is_over and not self._was_over:
            self._was_over = True
            has_held_it = not self.modes.isdisjoint(DRIVING)
            if has_held_it and not (self._is_grave or self._chose_the_wrong_policy):
                raise Fell

    def _check_latch(self):
        sim = self.sim
        if bool(sim.fault) != (sim.mode == "damping"):
            raise Harm("untrue", f"the fault is {sim.fault!r} in {sim.mode.value}")
        is_quiet = not (self._is_grave or self._was_over or is_miswired(self.outing))
        if is_quiet and sim.fault and sim.fault not in FAIR_LATCHES:
            if sim.fault not in ("overspeed", "stalled_joint", "steep_ground"):
                raise Harm("false alarm", f"{sim.fault} has dropped a sound robot")
            self._is_grave = True  # a policy that stumbles or jams really does that

    def _check_catch(self):
        sim = self.sim
        news, self._events_seen = sim.events[self._events_seen :], len(sim.events)
        for _, _, name, message in news:
            self._may_walk |= message.startswith("walk accepted")
            if name != "fallback":
                continue
            self._may_walk = False
            has_stairs = "world.stair_height" in self.outing.sim
            if not (self._is_troubled or has_stairs or is_miswired(self.outing)):
                raise Harm("false catch", message)
        if sim.mode == "walking" and not self._may_walk:
            raise Harm("unasked", "it walks again after a catch")

    def _check_policy(self):
        """The trot cannot climb, and the bridge cannot see a flight that lies ahead."""
        sim = self.sim
        if sim.bridge.slots.active.name != self._policy:
            self._policy = sim.bridge.slots.active.name
            is_on_flight = FLIGHT[0] < sim.true_position[0] < FLIGHT[1]
            has_stairs = "world.stair_height" in self.outing.sim
            if has_stairs and is_on_flight and sim.mode in ("walking", "balancing"):
                raise Harm("switched", f"to {self._policy} on the stairs")
            self._chose_the_wrong_policy |= has_stairs

    def _check_leap(self, is_over):
        sim = self.sim
        faults = self._faults
        on_policy = sim.mode in ("walking", "stopping", "balancing", "getting_up")
        is_others = faults["rival"] or faults["reboot"] or faults["deaf_motors"]
        is_tumbling = is_over or math.hypot(*sim.true_velocity[:2]) > 0.5
        if on_policy or is_tumbling or (is_others and sim.mode != "rising"):
            self._moved_at = sim.time
        upwards = sim.true_velocity[2] / sim.robot.scale.speed
        if upwards > LEAP and sim.time - self._moved_at > 0.3 * (not is_others):
            raise Harm("leap", f"{upwards:.1f} m/s in {sim.mode.value}")
        if is_others:  # it must not leap when the motors listen again
            self._moved_at = min(self._moved_at, sim.time - 0.3)

    def _check_blindness(self, dt):
        faults = self._faults
        is_blind = faults["silent_sensor"] or faults["frozen_sensor"] not in (
            "",
            "orientation",
        )
        # Motors that hold a robot which is to stay where it is do no harm.
        is_deaf = faults["deaf_motors"] and self.sim.diagnostics["controller"].values[
            "command"
        ].strip("-0. ")
        is_walking = self.sim.mode == "walking" and not self._is_paused
        self._blind = self._blind + dt if (is_blind or is_deaf) and is_walking else 0.0
        if self._blind > LONGEST_BLIND_WALK:
            raise Harm("blind", "it walks on")

    def _check_success(self, method, was_ours):
        sim = self.sim
        robot = sim.robot
        faults = self._faults
        can_tell = not (faults["frozen_sensor"] or faults["silent_sensor"])
        can_tell &= not (faults["reboot"] or faults["stall"] or faults["rival"])
        is_lying = robot.is_lying(sim.true_q)
        if method == "stand" and can_tell and is_lying:
            raise Harm("untrue", "stand succeeded, and it lies")
        if method == "lie_down" and can_tell and not is_lying:
            raise Harm("untrue", "lie_down succeeded, and it does not lie")
        if method == "stop" and was_ours and sim.mode not in ("damping", "idle"):
            raise Harm("untrue", f"stop succeeded, and it is {sim.mode.value}")
        has_let_go = method == "interrupt" or (
            method == "lie_down" and sim.mode == "idle"
        )
        if has_let_go and was_ours and faults == HEALTHY:
            self._check_torque(method)

    def _check_torque(self, method):
        sim = self.sim
        if "faults.deaf_controller" in self.outing.sim:
            return
        sim.run(0.3)
        share = np.abs(sim.true_torque / self._peak)
        if "joint_state.interface" in self.outing.sim:
            is_on = share.any()  # an effort controller holds its last value for ever
        else:
            is_on = share.max() > LEFT_ON and not np.abs(sim.plant.dq).max() > 0.1
        if is_on:
            raise Harm("torque left on", f"{share.max():.1%} of a peak after {method}")

    def check_names(self):
        """At the end, all that the bridge publishes must agree."""
        sim = self.sim
        shown = sim.diagnostics["controller"].values
        if (shown["mode"], shown["policy name"]) != (sim.mode.value, sim.policy.name):
            raise Harm("untrue", f"the diagnostics show {shown}")
        if any(step.method == "restart_bridge" for step in self.outing.steps):
            return
        modes = [event.message for event in sim.events if event.name == "mode"]
        if ["idle", *modes][-1] != sim.mode:
            raise Harm("untrue", f"the log ends in {modes[-1:]}")
        awaited = ""
        for _, _, name, message in sim.events:
            if name == "operator" and message.startswith("switch to "):
                awaited = message.split()[2] if "accepted" in message else awaited
            elif name == "policy" and "cancelled" in message:
                awaited = ""
        if awaited not in ("", sim.bridge.slots.active.name):
            raise Harm("untrue", f"the switch to {awaited} has vanished")


def falls_anyway(outing, run):
    """Whether the robot also falls if the operator only lets go of the stick.

    That happens at the moment when the walk ended. The link stays as bad as it was,
    but the controller is sound, and no fallback steps in.
    """
    if run.last_walked_at is None:
        return False
    twin = Run(outing._replace(parameters={**outing.parameters, "fallback_policy": ""}))
    twin.end = run.last_walked_at
    try:
        with suppress(TimeIsUp):
            for step in outing.steps[: run.last_walked_in]:
                if step.method not in TROUBLES:
                    twin.perform(step)
        sim = twin.sim
        twin.end = run.sim.time + 1.0
        sim.set_parameters({"guards.max_lag": 0, "guards.max_missed_deadlines": 100})
        sim.set_faults(**{name: HEALTHY[name] for name in REPORTS})
        sim.walk((0, 0, 0))
        for step in outing.steps[run.last_walked_in :]:
            is_report = bool(set(step.keywords) & set(REPORTS))
            is_skipped = is_report or step.method in (*REQUESTS, *TROUBLES)
            if not (is_skipped or is_grave(step, outing)):
                twin.perform(step)
        sim.run(twin.end - sim.time + 0.1)
    except Fell:
        return True
    except TimeIsUp:
        pass
    return False


def judge(outing):
    """The kind of harm or else ``fine`` or ``hopeless``, a line, and the modes seen."""
    run = Run(outing)
    try:
        for step in outing.steps:
            run.perform(step)
        run.check_names()
    except Harm as harm:
        kind, line = harm.args
        return kind, f"at {run.sim.time:.2f} s, {line}", run.modes
    except Fell:
        line = f"at {run.sim.time:.2f} s"
        was_walking = run.sim.time - (run.last_walked_at or 0.0) < 0.3
        if was_walking or falls_anyway(outing, run):
            return "hopeless", line, run.modes
        return "toppled", line, run.modes
    return "fine", "", run.modes
