"""What is checked, and how one episode of it is run."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any, Mapping, NamedTuple

from legbridge.analysis.check.axes import AXES
from legbridge.control.limits import allowed_velocity
from legbridge.control.parameters import BridgeParameters
from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.parameters import assignments, flatten, updated
from legbridge.policy.bundle import DEFAULT_POLICY, Policy
from legbridge.policy.contract import Contract
from legbridge.policy.controller import AnyPolicy, load_policy
from legbridge.robot import Robot
from legbridge.sim.parameters import SimParameters
from legbridge.sim.plant import Plant
from legbridge.sim.scoring.measures import chatter
from legbridge.sim.scoring.trace import Trace
from legbridge.sim.scoring.walk import Failure, Segment, Walk, get_up
from legbridge.sim.simulation import Simulation
from legbridge.state import Estimate, RobotState

_LEAST_PROGRESS = 0.4  # of the commanded distance
_HELD = {"builtin.start": "held"}
_LIMP = {"builtin.start": "released"}
_IDENTIFIED = [AXES[name] for name in ("delay", "payload", "motor_strength")]
_QUICK_TAKEOVER = {"takeover.quiet_time": 0.05}


@dataclass(frozen=True)
class Subject:
    """What is being checked. An empty path stands for the shipped file."""

    policy: str = ""
    estimator: str = ""
    bridge: BridgeParameters = field(default_factory=BridgeParameters)
    sim: SimParameters = field(default_factory=SimParameters)
    robot: Robot | None = None
    """In place of the bundle's robot, whose legs it must have."""
    command_ranges: tuple[tuple[float, float], ...] = ()
    """In place of the policy's own, and within them."""
    most_chatter: float = math.inf
    """Beyond this, the policy does not cope with added sensor noise, N m."""
    hashes: tuple[str, ...] = ()
    """Of the policy and the estimator as first loaded. A trainer may replace them."""


@dataclass(frozen=True)
class Episode:
    """All that decides an episode, apart from its subject."""

    title: str
    script: tuple[Segment, ...]
    """As for a Go2."""
    seed: int
    conditions: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the simulator's parameters."""
    push: float = 0.0
    """The size of the script's pushes, m/s."""
    is_whole: bool = False
    """Whether it takes over, stands up and lies down again, or just starts upright."""
    true_velocity: bool = False
    contract: Contract | None = None
    """In place of the bundle's."""
    doing: str = ""
    """Says when a failure happened, in place of the command."""

    @property
    def is_fall(self) -> bool:
        """Whether the robot is dropped and must get up, in place of a walk."""
        return not self.script


class Run(NamedTuple):
    failure: Failure | None
    trace: Trace
    seconds: float
    """Simulated."""
    plant: Plant


class Runner:
    """Runs episodes of one subject."""

    def __init__(self, subject: Subject) -> None:
        self.policy = load_policy(subject.policy, subject.robot)
        self.robot = subject.robot or self.policy.robot
        name = subject.policy or "the shipped policy"
        self.robot.require_same_legs(self.policy.robot, name)
        self.estimator = Estimator.load(subject.estimator, self.robot)
        if self.policy.hangs:
            raise InputError(f"{name} is for a hanging robot; check one that walks")
        hashes = (self.policy.sha256, self.estimator.sha256)
        if subject.hashes not in ((), hashes):
            raise InputError(
                f"{name} or its estimator changed during the check; check a copy"
            )
        self.subject = dataclasses.replace(subject, hashes=hashes)

    def run(self, episode: Episode) -> Run:
        if episode.is_fall:
            return self._get_up(episode)
        walk = self.prepare(episode)
        script = [self._segment(segment, episode.push) for segment in episode.script]
        if walk.play(script) and episode.is_whole:
            walk.lie_down()
        trace = walk.trace()
        failure = walk.failure
        if not failure and not episode.push and script[-1].goal is None:
            failure = self._chatter(episode, trace) or _lack_of_progress(trace)
        if failure and episode.doing:
            failure = dataclasses.replace(failure, when=episode.doing)
        return Run(failure, trace, walk.sim.time, walk.plant)

    def prepare(self, episode: Episode) -> Walk:
        """A walk under the conditions of `episode`, which has not started yet."""
        policy = self.policy
        if isinstance(policy, Policy):
            policy = policy.with_contract(episode.contract or policy.contract)
        else:  # a new object, so that no episode depends on another
            policy = load_policy(self.subject.policy, self.robot)
            if policy.sha256 != self.policy.sha256:
                raise InputError(
                    f"{policy.name} changed during the check; check a copy"
                )
        changes, start = ({}, {}) if episode.is_whole else (_QUICK_TAKEOVER, _HELD)
        sim = self._simulation(episode, [policy], changes, start)
        return Walk(sim, self.subject.command_ranges)

    def require_runnable(self) -> None:
        """Raise now what every episode would, such as an error in the model."""
        episode = Episode("", (), 0)
        if self.policy.purpose == "walk":
            self.prepare(episode)
        else:
            self._fall_simulation(episode)

    def topic_inputs(self) -> list[str]:
        """The policy's inputs that would come from topics, and have their defaults."""
        terms = assignments("inputs.terms", self.subject.bridge.inputs.terms)
        contract = self.policy.contract
        names = contract.external_inputs if contract else {}
        return [one for one in names if one not in terms]

    def command_ranges(self) -> list[tuple[float, float]]:
        """What each part of a command is held to, the bridge's own limits included."""
        ranges = self.subject.command_ranges or self.policy.command_ranges
        caps = self.subject.bridge.for_robot(self.robot).limits.velocity
        low, high = (
            allowed_velocity((far, far, far), ranges, caps)
            for far in (-math.inf, math.inf)
        )
        return list(zip(low, high))

    @property
    def provenance(self) -> Mapping[str, Any]:
        return self.policy.contract.provenance if self.policy.contract else {}

    def _chatter(self, episode: Episode, trace: Trace) -> Failure | None:
        """Other conditions, such as a late state, rightly make the targets jump."""
        if list(episode.conditions) != [AXES["noise"].parameter]:
            return None
        torque = chatter(trace).value
        is_calm = torque <= self.subject.most_chatter
        return None if is_calm else Failure(f"chatters at {torque:.1f} N m")

    def _get_up(self, episode: Episode) -> Run:
        sim = self._fall_simulation(episode)
        failure, trace = get_up(sim)
        return Run(failure, trace, sim.time, sim.plant)

    def _fall_simulation(self, episode: Episode) -> Simulation:
        source = self.subject.policy or DEFAULT_POLICY
        changes = {**_QUICK_TAKEOVER, "get_up_policy": source}
        sim = self._simulation(episode, [], changes, _LIMP)
        loaded = sim.models.get_up
        if not loaded or loaded.sha256 != self.policy.sha256:
            raise InputError(f"{source} changed during the check; check a copy")
        return sim

    def _simulation(
        self,
        episode: Episode,
        policies: list[AnyPolicy],
        changes: Mapping[str, Any],
        start: Mapping[str, str],
    ) -> Simulation:
        bridge = self._bridge(changes)
        world = dataclasses.replace(
            self.subject.sim, driver=bridge.driver, joint_state=bridge.joint_state
        )
        own = flatten(world)
        conditions = {**own, **start, **episode.conditions, "seed": episode.seed}
        for axis in _IDENTIFIED:  # a level never makes a robot better than it is
            if axis.severity(own[axis.parameter]) > 0:
                both = own[axis.parameter], conditions[axis.parameter]
                conditions[axis.parameter] = max(both, key=axis.severity)
        truthful = _TrueVelocity(self.estimator)
        estimator = truthful if episode.true_velocity else self.estimator
        sim = Simulation(policies, self.robot, estimator, flatten(bridge), conditions)
        truthful.plant = sim.plant
        return sim

    def _bridge(self, changes: Mapping[str, Any]) -> BridgeParameters:
        """The user's parameters, less those that are meant for other policies."""
        bridge = self.subject.bridge
        contract = self.policy.contract
        declared = (
            {command.name for command in contract.commands} if contract else set()
        )
        commands = [
            f"{name}={value}"
            for name, value in assignments("commands", bridge.commands).items()
            if name in declared
        ]
        alone = dict.fromkeys(("active_policy", "get_up_policy", "fallback_policy"), "")
        own = {"commands": commands, "allow_failed_trial": [self.policy.name]}
        return updated(bridge, {**alone, **own, **changes})

    def _segment(self, segment: Segment, push: float) -> Segment:
        x, y, z = (push * part for part in segment.push)
        return segment.scaled(self.robot.scale)._replace(push=(x, y, z))


def _lack_of_progress(trace: Trace) -> Failure | None:
    share = max(trace.progress(), 0)
    if share >= _LEAST_PROGRESS:
        return None
    what = f"covers only {100 * share:.0f} % of the commanded distance"
    return Failure(what, is_harmful=False)


class _TrueVelocity:
    """An estimator that is never wrong about the velocity."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self.plant: Plant | None = None

    def reset(self) -> None:
        self._estimator.reset()

    def update(self, state: RobotState) -> Estimate:
        estimate = self._estimator.update(state)
        if self.plant is None:
            return estimate
        return dataclasses.replace(estimate, velocity=self.plant.velocity)
