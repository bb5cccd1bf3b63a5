"""Sum up the bridge's condition for /diagnostics."""

from __future__ import annotations

import math
from typing import Iterable

from legbridge.control.alarms import Alarms
from legbridge.control.gait import Gait
from legbridge.control.guards.suite import Guards
from legbridge.control.limits import STILL
from legbridge.control.machine import ModeMachine
from legbridge.control.modes import Mode
from legbridge.control.parameters import BridgeParameters
from legbridge.events import Level, Status
from legbridge.state import Estimate, Health, Reading

_LATE = 0.005  # s by which a policy step must overshoot its period to count as late


def mode_status(
    machine: ModeMachine, parameters: BridgeParameters, others: dict[str, str]
) -> Status:
    activity = machine.activity
    goal = machine.goal
    policy = machine.policy
    message = activity.mode.value
    if parameters.listens_only:
        message += " (passive)" if parameters.passive else " (shadow)"
    level = Level.OK
    if goal.fault or goal.problem:
        message += f": {goal.fault or goal.problem}"
        level = Level.ERROR if activity.mode is Mode.DAMPING else Level.WARN
    values = {
        "mode": activity.mode.value,
        "fault": goal.fault.name if goal.fault else "",
        "interrupted by": goal.problem if goal.is_interrupted else "",
        "command": _numbers(activity.gait.command if activity.gait else STILL),
        "policy": policy.sha256[:12] if policy else "",
        "policy name": policy.name if policy else "",
    }
    return Status("controller", level, message, {**values, **others})


def guards_status(alarms: Alarms, health: Health, driver_problem: str) -> Status:
    values = {alarm.name: alarm.message for alarm in alarms.active.values()}
    for name, count in alarms.interventions.items():
        values[name] = f"acted {count} times"
    if "stale_state" in values and driver_problem:
        values["driver"] = driver_problem
    if health.motor_temperature:
        values["hottest motor (deg C)"] = f"{max(health.motor_temperature):.0f}"
    if health.battery is not None:
        values["battery (%)"] = f"{health.battery:.0f}"
    worst = alarms.worst()
    level = Level.WARN if worst else Level.OK
    return Status("guards", level, str(worst or "all clear"), values)


def estimator_status(estimate: Estimate | None) -> Status:
    if estimate is None:
        return Status("estimator", Level.WARN, "waiting for a state", {})
    values = {
        "velocity (m/s)": _numbers(estimate.velocity),
        "std (m/s)": _numbers(estimate.std),
        "height (m)": f"{estimate.height:.3f}",
    }
    if estimate.fallback:
        message = "the classical filter stands in for the learned estimator"
        return Status("estimator", Level.WARN, message, values)
    return Status("estimator", Level.OK, "running", values)


class LoopMeter:
    """Counts the states and the policy's steps."""

    def __init__(self) -> None:
        self._states = 0
        self._lag = 0.0
        self._steps = 0
        self._late_steps = 0
        self._gait: Gait | None = None
        self._stepped_at = math.inf
        self._reported_at = -math.inf
        self._reported = (0, 0, 0)

    def on_reading(self, reading: Reading) -> None:
        self._states += 1
        self._lag = reading.lag

    def on_policy_step(self, now: float, gait: Gait | None) -> None:
        self._steps += 1
        if gait and gait is self._gait:
            self._late_steps += now - self._stepped_at > gait.policy.period + _LATE
        self._gait = gait
        self._stepped_at = now

    def status(self, now: float, commands_sent: int, guards: Guards) -> Status:
        """Rates are averages since the status before."""
        counts = (self._states, commands_sent, self._steps)
        elapsed = max(now - self._reported_at, 1e-3)
        states, commands, steps = (
            (new - old) / elapsed for new, old in zip(counts, self._reported)
        )
        self._reported_at = now
        self._reported = counts
        values = {
            "state rate (Hz)": f"{states:.0f}",
            "command rate (Hz)": f"{commands:.0f}",
            "policy rate (Hz)": f"{steps:.0f}",
            "policy steps": str(self._steps),
            "late policy steps": str(self._late_steps),
            "missed deadlines": str(guards.timing.missed_deadlines),
            "dropped states": str(guards.states.dropped_states),
            "state lag (ms)": f"{self._lag * 1e3:.0f}",
        }
        message = f"{states:.0f} states and {commands:.0f} commands a second"
        return Status("loop", Level.OK, message, values)


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.2f}" for value in values)
