"""Run a bundle over a recording, and compare its actions with the recorded ones."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import NamedTuple, Sequence

import numpy as np

from legbridge.analysis.logs.rows import Rows
from legbridge.analysis.logs.samples import PolicySteps, Samples
from legbridge.control.limits import allowed_velocity
from legbridge.control.schedule import Schedule
from legbridge.errors import InputError
from legbridge.policy.bundle import Policy
from legbridge.policy.contract import Contract
from legbridge.policy.network import ActionDecoder
from legbridge.robot import Robot
from legbridge.rotations import tilt
from legbridge.state import Estimate, RobotState

FOCUS = 30.0  # s of steps whose observations are kept: the last, or those to a fault
_BREAK = 0.3  # s without a step, after which a policy starts afresh
_FORGETTING = 2.0  # s for a recurrent network to forget a start that it did not see
_COMMAND_TIME = 0.5  # s over which the robot's own motion stands in for a command
_NO_CAPS = (math.inf,) * 3
# These leave the meaning of an observation and of an action alone.
_FREE_FIELDS = ("provenance", "robot", "kp", "kd", "command_ranges", "purpose")


@dataclass(eq=False)
class Differences(Rows):
    """The bundle's joint targets less the recorded ones, rad, in motor order."""

    time: np.ndarray
    targets: np.ndarray


class PolicyRun(NamedTuple):
    policy: Policy
    is_fed_recorded: bool
    """Whether it got the recorded observations, and not ones built from the states."""
    is_own: bool
    """Whether it is the very bundle that made the steps."""
    has_missed_start: bool
    """Whether its network has a memory, whose start the recording does not hold."""
    is_commanded: bool
    """Whether the recording tells the commands."""
    differences: Differences
    focus: PolicySteps | None
    """What it saw in the stretch that matters most."""


class _Step(NamedTuple):
    time: float
    command: Sequence[float] | np.ndarray
    observation: np.ndarray
    action: np.ndarray
    difference: np.ndarray


class PolicyReplayer:
    """Takes a recording part by part. `first` is its first part."""

    def __init__(self, policy: Policy, first: Samples) -> None:
        if first.tau is None and policy.contract.terms("joint_torque"):
            raise InputError(
                f"{first.path}: has no torques, which the policy {policy.name} "
                "observes; leave out --policy"
            )
        self._policy = policy
        entries = {
            name: entry
            for record in first.metadata
            for name, entry in record.policies.items()
            if entry.get("contract") != {}  # a controller has none
        }
        contracts = {
            name: _contract(one, first, policy) for name, one in entries.items()
        }
        self._decoders = {name: ActionDecoder(one) for name, one in contracts.items()}
        self._decoder = ActionDecoder(policy.contract)
        own = [name for name in entries if entries[name].get("sha256") == policy.sha256]
        alike = [
            name for name in entries if _is_alike(contracts[name], policy.contract)
        ]
        self._own = own
        self._alike = alike
        self._fed: list[str] = []
        """The recorded policies whose observations the bundle is given."""
        self._schedule = Schedule(policy.period)
        self._stepped_at = -math.inf
        self._compared_from = -math.inf
        self._recorded = np.full(12, np.nan)
        self._motion = np.zeros(3)
        self._is_commanded = False
        self._has_missed_start = False
        self._differences: list[Differences] = []
        self._recent: PolicySteps | None = None
        self._at_fault: PolicySteps | None = None
        self._was_stop = False

    def add(self, part: Samples, estimates: Sequence[Estimate]) -> None:
        if part.steps is not None:
            self._choose_steps(set(part.steps.policy))
        if not self._fed:
            steps = self._from_states(part, estimates)
        else:
            steps = self._from_observations(part) if part.steps else []
        if steps:
            self._keep(steps)
        for event in part.events:
            # As in the explanation, the first fault counts, or else the first stop.
            is_first = not self._at_fault or (self._was_stop and event.name != "stop")
            if event.is_fault and self._recent and is_first:
                self._was_stop = event.name == "stop"
                self._at_fault = self._recent.between(event.time - FOCUS, event.time)
        if self._recent:
            self._recent = self._recent.between(self._recent.time[-1] - FOCUS, math.inf)

    def finish(self) -> PolicyRun:
        nothing = Differences(np.empty(0), np.empty((0, 12), np.float32))
        return PolicyRun(
            self._policy,
            is_fed_recorded=bool(self._fed),
            is_own=bool(self._fed) and self._fed == self._own,
            has_missed_start=self._has_missed_start,
            is_commanded=self._is_commanded or bool(self._fed),
            differences=Differences.join([nothing, *self._differences]),
            focus=self._at_fault or self._recent,
        )

    def _choose_steps(self, names: set[str]) -> None:
        """Prefer steps that this bundle made, and then steps with the same contract."""
        for candidates in (self._own, self._alike):
            if self._fed == candidates and candidates:
                return
            if names.intersection(candidates):
                self._fed = candidates
                self._differences = []
                self._recent = None
                self._at_fault = None
                self._stepped_at = -math.inf
                return

    def _keep(self, steps: list[_Step]) -> None:
        time, command, observation, action, difference = map(np.array, zip(*steps))
        is_known = np.isfinite(difference).all(axis=1)
        differences = Differences(time, difference.astype(np.float32))
        self._differences.append(differences.take(is_known))
        names = np.full(len(time), self._policy.name)
        new = PolicySteps(time, names, command, action, observation.astype(np.float32))
        self._recent = PolicySteps.join([self._recent, new]) if self._recent else new

    def _restart_after_break(self, time: float) -> bool:
        is_break = time - self._stepped_at > _BREAK
        self._stepped_at = time
        if is_break:
            self._policy.reset()
            self._decoder.reset()
        return is_break

    def _recorded_targets(self, steps: PolicySteps) -> np.ndarray:
        targets = np.full((len(steps), 12), np.nan)
        for row, name in enumerate(steps.policy):
            if name in self._decoders:
                targets[row] = self._decoders[name].targets(steps.action[row, None])[0]
        return targets

    def _from_observations(self, part: Samples) -> list[_Step]:
        assert part.steps is not None
        contract = self._policy.contract
        steps = part.steps.take(np.isin(part.steps.policy, self._fed))
        scale = np.array(contract.action_scale)
        starts = _walk_starts(part)
        results = []
        for row, time in enumerate(steps.time.tolist()):
            if self._restart_after_break(time) and self._policy.is_recurrent:
                # A black box, or a switch of policies, hides the network's first steps.
                is_start = any(0 <= time - start < _BREAK for start in starts)
                self._has_missed_start |= not is_start
                self._compared_from = time + (0 if is_start else _FORGETTING)
            observation = steps.observation[row, : contract.observation_size]
            action = self._policy.act(observation)
            difference = (scale * (action - steps.action[row]))[self._decoder.to_motors]
            if time < self._compared_from:
                difference[:] = np.nan
            results.append(
                _Step(time, steps.command[row], observation, action, difference)
            )
        return results

    def _from_states(self, part: Samples, estimates: Sequence[Estimate]) -> list[_Step]:
        policy = self._policy
        recorded, commands = self._recorded_at_states(part)
        starts = _walk_starts(part)
        results = []
        for row, state in enumerate(part.states()):
            # As in the bridge, so that a gait clock keeps the recorded phase.
            if starts and state.time >= starts[0]:
                starts.pop(0)
                self._schedule = Schedule(policy.period)
                self._stepped_at = -math.inf
            if not self._schedule.is_due(state.time) or not _can_walk(part, state):
                continue
            if self._restart_after_break(state.time):
                self._compared_from = state.time + policy.warm_up_steps * policy.period
            elif np.isfinite(self._recorded).all():
                policy.follow(self._recorded)
            velocity = estimates[row].velocity
            command = self._command(commands[row], state, velocity)
            motors = policy.step(state, velocity, command)
            self._recorded = recorded[row]
            difference = motors.q - self._recorded
            if state.time < self._compared_from:
                difference[:] = np.nan
            step = (policy.observation, policy.action, difference)
            results.append(_Step(state.time, command, *step))
        return results

    def _recorded_at_states(self, part: Samples) -> tuple[np.ndarray, np.ndarray]:
        """The targets that answer each state, and the commands. NaN where unknown."""
        steps = part.steps
        half_period = self._policy.period / 2
        unknown = np.full((len(part), 12), np.nan)
        commands = unknown[:, :3] if part.command is None else part.command
        if steps:
            rows = np.searchsorted(steps.time, part.time - half_period)
            rows = rows.clip(max=len(steps) - 1)
            is_near = (np.abs(steps.time[rows] - part.time) < _BREAK / 3)[:, None]
            targets = np.where(is_near, self._recorded_targets(steps)[rows], np.nan)
            return targets, np.where(is_near, steps.command[rows], commands)
        if part.q_target is None:
            return unknown, commands
        targets = part.q_target
        if part.kp is not None:
            targets = np.where(part.kp > 0, targets, np.nan)
        rows = np.searchsorted(part.time, part.time + half_period, "right") - 1
        return targets[rows], commands

    def _command(
        self, recorded: np.ndarray, state: RobotState, velocity: np.ndarray
    ) -> Sequence[float]:
        own = np.append(velocity[:2], state.gyro[2])
        self._motion += (own - self._motion) * self._policy.period / _COMMAND_TIME
        is_known = bool(np.isfinite(recorded).all())
        self._is_commanded |= is_known
        vx, vy, yaw_rate = (recorded if is_known else self._motion).tolist()
        ranges = self._policy.contract.command_ranges
        return allowed_velocity((vx, vy, yaw_rate), ranges, _NO_CAPS)


def _walk_starts(part: Samples) -> list[float]:
    """When the bridge started a policy. The mode in which a recording opens is none."""
    changes = [event for event in part.events if event.name == "mode"]
    return [one.time for one in changes if one.message == "walking" and one.time > 0.1]


def _can_walk(part: Samples, state: RobotState) -> bool:
    is_upright = tilt(state.quaternion) < part.robot.limits.fallen_tilt
    depth = -part.robot.kinematics.feet(state.q)[:, 2].min()
    return is_upright and depth > part.robot.limits.lying_depth


def _contract(entry: dict, samples: Samples, policy: Policy) -> Contract:
    """It names the joints as its bundle did, which the recorded robot need not."""
    values = entry.get("contract", {})
    try:
        known = [one.joint_names for one in (policy.robot, Robot.load(), samples.robot)]
        fitting = [names for names in known if set(names) == set(values["joints"])]
        names = entry.get("joint_names") or [*fitting, known[-1]][0]
        robot = dataclasses.replace(samples.robot, joint_names=tuple(names))
        return Contract.from_dict({**values, "robot": robot})
    except (InputError, KeyError, TypeError) as error:
        raise InputError(
            f"{samples.path}: the contract of its policy cannot be read ({error}); "
            "update legbridge, or leave out --policy"
        ) from None


def _is_alike(first: Contract, second: Contract) -> bool:
    names = (field.name for field in dataclasses.fields(Contract))
    return all(
        getattr(first, name) == getattr(second, name)
        for name in names
        if name not in _FREE_FIELDS
    )
