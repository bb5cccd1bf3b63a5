"""A short simulated walk, which tests a bundle's contract and not its robustness."""

from __future__ import annotations

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np

from legbridge.control.limits import allowed_velocity
from legbridge.control.schedule import Schedule
from legbridge.estimation.estimator import Estimator
from legbridge.importers.policies.assemble import CAUTIOUS_RANGES
from legbridge.parameters import updated
from legbridge.policy.bundle import Policy
from legbridge.robot import Robot
from legbridge.rotations import tilt
from legbridge.sim.parameters import SimParameters
from legbridge.sim.plant import Plant
from legbridge.sim.scoring import measures
from legbridge.sim.scoring.trace import SAMPLE_PERIOD, Trace, Tracer
from legbridge.sim.scoring.walk import Failure, Segment, Walk, get_up
from legbridge.sim.simulation import Simulation
from legbridge.state import MotorCommand, RobotState

MOVES = (
    Segment(2.0, (0.5, 0.0, 0.0), scored_after=0.8),
    Segment(2.0, (0.0, 0.4, 0.0), scored_after=0.8),
    Segment(2.0, (0.0, 0.0, 0.8), scored_after=0.8),
    Segment(1.8, (-0.5, 0.0, 0.0), scored_after=0.8),
)
SHORT_TRIAL = (Segment(1.3, (0.5, 0.25, 0.5), scored_after=0.6),)
"""Enough to tell a hopeless contract from a promising one."""
DROPS = 4
"""Getting up is chaotic, so that one try would clear a policy that fails in half."""

# The trial judges the contract. What noise does to a policy is for the check to judge.
_WORLD = {"timestep": 0.005, "builtin.start": "released", "sensors.noise": 0.2}
# The joints are nearly as free and as light as in the trainers.
_FRICTION_SHARE = 0.25
_ARMATURE_SHARE = 0.5
_BRIDGE = {"motion.stand_time": 1.0, "takeover.quiet_time": 0.05, "fallback_policy": ""}
_FALLS = {"side": math.pi / 2, "back": math.pi}  # the roll, rad
_FARTHEST = 100.0  # rad; every motor gives its whole torque long before

_ROUGH = ("shakes", "thrashes", "staggers")
_AXES = (("forwards", "m/s"), ("sideways", "m/s"), ("turning", "rad/s"))
# All figures here are for a Go2, and are scaled to the robot.
_USUAL_COMMAND = np.array([0.5, 0.5, 1.0])  # m/s, m/s and rad/s
_LEAST_COMMAND = 0.25  # of the usual one; many policies rightly stand still for less
# These limits lie just beyond the worst that 15 public policies do under their own
# contracts.
_REACH = (0.4, 1.6)
_MOST_ERROR = 0.55  # of the usual command
_MOST_POWER = 125.0  # W
_MOST_CHATTER = 6.5  # N m
_LOWEST = 0.42  # leg lengths
_MOST_TILT = 0.2  # rad
_MOST_COST = 0.8
# Half of those policies stay below this cost, which a wrong contract seldom does.
_SMOOTH_COST = 0.36
# So much of each costs as much as missing the usual command by all of it.
_COSTLY_POWER = 400.0  # W
_COSTLY_CHATTER = 50.0  # N m


def try_walking(
    policy: Policy, estimator: Estimator, terms: Sequence[str] = ()
) -> Trial:
    """Stand up and follow `MOVES`, through the bridge that drives the real robot.

    `terms` is the bridge's parameter ``inputs.terms``.
    """
    state_rate = 200 if policy.period >= 0.01 else 500
    policy = policy.with_contract(
        replace(policy.contract, command_ranges=_ranges(policy))
    )
    parameters = {**_BRIDGE, "inputs.terms": list(terms)}
    world = {**_WORLD, **_free_joints(policy.robot), "state_rate": state_rate}
    walk = Walk(Simulation(policy, None, estimator, parameters, world))
    if not walk.play(_for_policy(MOVES, policy)):
        return Trial(failure=str(walk.failure))
    return judge(walk.trace())


class GetUpTrial(NamedTuple):
    failures: dict[str, list[Failure]]
    """In `DROPS` tries from its side, and in as many from its back."""

    @property
    def passes(self) -> bool:
        return all(2 * len(failures) <= DROPS for failures in self.failures.values())

    def __str__(self) -> str:
        outcomes = [
            f"from its {start} in {DROPS - len(failures)} of {DROPS} tries"
            for start, failures in self.failures.items()
        ]
        failures = [one for failures in self.failures.values() for one in failures]
        otherwise = f"; in a failed try it {failures[0]}" if failures else ""
        return f"gets up {', and '.join(outcomes)}{otherwise}"


def try_getting_up(bundle: bytes, robot: Robot, estimator: Estimator) -> GetUpTrial:
    def attempt(roll: float, seed: int) -> Failure | None:
        parameters = {**_BRIDGE, "get_up_policy": str(path)}
        world = {**_WORLD, "state_rate": 200, "seed": seed}
        return get_up(Simulation([], robot, estimator, parameters, world), roll)[0]

    with tempfile.TemporaryDirectory(prefix="legbridge-") as folder:
        path = Path(folder, "get_up.onnx")
        path.write_bytes(bundle)
        failures = {
            name: [failure for seed in range(DROPS) if (failure := attempt(roll, seed))]
            for name, roll in _FALLS.items()
        }
    return GetUpTrial(failures)


def _free_joints(robot: Robot) -> dict[str, Any]:
    return {
        "world.joint_friction": _FRICTION_SHARE,
        "joints.armature": [_ARMATURE_SHARE * float(robot.armature.min())] * 3,
    }


def _ranges(policy: Policy) -> tuple[tuple[float, float], ...]:
    """Cautious ranges are only a guess, and some policies ignore so small a command."""
    ranges = policy.contract.command_ranges
    caps = policy.robot.limits.velocity
    return tuple((-cap, cap) for cap in caps) if ranges == CAUTIOUS_RANGES else ranges


def _for_policy(segments: Sequence[Segment], policy: Policy) -> list[Segment]:
    """At the robot's size, and within the commands of training."""
    robot = policy.robot
    ranges = _ranges(policy)
    fitted = []
    for segment in segments:
        scaled = segment.scaled(robot.scale)
        # A policy that was trained in one direction only is asked to go that way.
        signs = [1 if high > 0 else -1 for _, high in ranges]
        vx, vy, wz = np.multiply(signs, scaled.command).tolist()
        command = allowed_velocity((vx, vy, wz), ranges, robot.limits.velocity)
        fitted.append(scaled._replace(command=command))
    return fitted


class QuickTrials:
    """Policies on the bare plant, with true sensors and no bridge.

    A diagnosis compares hundreds of contracts, and `try_walking` would take minutes.
    """

    estimate = None

    def __init__(
        self, policy: Policy, robot: Robot | None = None, has_free_joints: bool = True
    ) -> None:
        robot = robot or policy.robot
        world = {**_WORLD, "state_rate": 100 if policy.period >= 0.01 else 500}
        world.update(_free_joints(robot) if has_free_joints else {})
        self.plant = Plant(robot, updated(SimParameters(), world), policy.default_pose)

    def walk(self, policy: Policy, segments: Sequence[Segment] = MOVES) -> Trial:
        policy.reset()
        self.time = 0.0
        self._policy = policy
        self._schedule = Schedule(policy.period)
        self._command(policy.default_pose)
        self.plant.place(policy.default_pose)
        tracer = Tracer(self)
        for index, segment in enumerate(_for_policy(segments, policy)):
            self.limited_command = segment.command
            for sample in range(round(segment.seconds / SAMPLE_PERIOD)):
                tracer.advance(index, sample * SAMPLE_PERIOD >= segment.scored_after)
                if self.plant.fallen:
                    return Trial(failure="falls")
        return judge(tracer.trace())

    def step(self) -> None:
        plant = self.plant
        if self._schedule.is_due(self.time):
            imu = (plant.quaternion, plant.angular_velocity, plant.specific_force)
            state = RobotState(self.time, plant.q, plant.dq, plant.torque, *imu)
            targets = self._policy.step(state, plant.velocity, self.limited_command).q
            # A network that feeds on its own actions can run away.
            self._command(np.fmin(np.fmax(targets, -_FARTHEST), _FARTHEST))
        plant.advance()
        self.time += plant.period

    def _command(self, targets: np.ndarray) -> None:
        kp, kd = self._policy.kp, self._policy.kd
        self.motors = MotorCommand(targets, kp, kd)
        self.plant.command(kp, kd, kp * targets)


class AxisResponse(NamedTuple):
    """The mean command and velocity along one axis."""

    axis: int
    asked: float
    reached: float

    def __str__(self) -> str:
        name, unit = _AXES[self.axis]
        sign = math.copysign(1, self.asked)
        if self.axis == 0 and sign < 0:
            name = "backwards"
        return f"{name} {sign * self.reached:.2f} of {abs(self.asked):.2g} {unit}"


@dataclass(frozen=True)
class Trial:
    failure: str = ""
    """How it ended early, if it did. It completes "the robot ..."."""
    fault: str = ""
    """Otherwise, why nobody would accept the walk."""
    moves: tuple[AxisResponse, ...] = ()
    error: float = math.inf
    """The RMS error on all three axes, as a share of the usual command."""
    power: float = math.inf
    """Mechanical, W."""
    chatter: float = math.inf
    """The RMS second difference of the joint targets times kp, N m."""
    cost: float = math.inf
    """Error, power and chatter in one figure. The lower, the better."""

    @property
    def walks(self) -> bool:
        return not (self.failure or self.fault)

    passes = walks

    @property
    def follows(self) -> bool:
        """Whether it goes where it is told, however roughly."""
        return not self.failure and self.fault in ("", *_ROUGH)

    @property
    def is_smooth(self) -> bool:
        return self.walks and self.cost <= _SMOOTH_COST

    def __str__(self) -> str:
        if self.failure:
            return self.failure
        verdict = self.fault or ("walks" if self.moves else "stands")
        figures = [
            *map(str, self.moves),
            f"power {self.power:.0f} W",
            f"chatter {self.chatter:.1f} N m",
        ]
        return f"{verdict} ({', '.join(figures)})"


def judge(trace: Trace) -> Trial:
    samples = trace.scored()
    robot = trace.robot
    scale = robot.scale
    usual = _USUAL_COMMAND * [scale.speed, scale.speed, 1 / scale.time]
    moves = _moves(samples, usual)
    error = _rms(np.linalg.norm((samples.velocity - samples.command) / usual, axis=1))
    power = measures.power(samples).value
    chatter = measures.chatter(samples).value
    go2_power = power / (scale.force * scale.speed)
    go2_chatter = chatter / scale.torque
    cost = error + go2_power / _COSTLY_POWER + go2_chatter / _COSTLY_CHATTER

    shares = [move.reached / move.asked for move in moves]
    faults = {
        "ignores its command": min(shares, default=1) < _REACH[0],
        "overshoots its command": max(shares, default=1) > _REACH[1],
        "crawls": samples.position[:, 2].mean() < _LOWEST * robot.leg_length,
        "leans over": _rms(tilt(samples.quaternion)) > _MOST_TILT,
        "strays from its command": error > _MOST_ERROR,
        "shakes": go2_chatter > _MOST_CHATTER,
        "thrashes": go2_power > _MOST_POWER,
        "staggers": not cost <= _MOST_COST,
    }
    fault = next((name for name, applies in faults.items() if applies), "")
    return Trial("", fault, tuple(moves), error, power, chatter, cost)


def _moves(samples: Trace, usual: np.ndarray) -> list[AxisResponse]:
    moves = []
    for segment in np.unique(samples.segment):
        rows = samples.segment == segment
        asked = samples.command[rows].mean(0)
        reached = samples.velocity[rows].mean(0)
        for axis in np.flatnonzero(abs(asked) >= _LEAST_COMMAND * usual).tolist():
            moves.append(AxisResponse(axis, float(asked[axis]), float(reached[axis])))
    return moves


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))
