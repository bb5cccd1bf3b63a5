"""The pieces of a check that run side by side.

Each returns only figures, so that their number costs no memory.
"""

from __future__ import annotations

import functools
import math
import zlib
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

import numpy as np

from legbridge.analysis.check.axes import AXES, Axis
from legbridge.analysis.check.episode import Episode, Runner, Subject
from legbridge.control.limits import STILL
from legbridge.policy.contract import Contract
from legbridge.robot import Robot
from legbridge.sim import terrain
from legbridge.sim.scoring.measures import (
    Measured,
    measure,
    peak_joint_speed,
    tracking_error,
)
from legbridge.sim.scoring.walk import Failure, Segment

runner_for = functools.lru_cache(2)(Runner)
"""A worker loads each subject once."""

# The period is not a whole number of strides.
_REPEATED_STALLS = {"faults.stall_period": 1.03, "faults.start": 1.0}
# Inertia and drag hide delay. These are the values that `legbridge identify` finds in
# two public recordings of a walking Go2, as shares of the Go2's own.
_LIGHT_ARMATURE = np.tile([0.005 / 0.0215, 0.006 / 0.0215, 0.018 / 0.0365], 4)
_LIGHT_DRAG = np.tile([0.07 / 0.245, 0.08 / 0.245, 0.04 / 0.34], 4)

_TOP_SPEED = (100.0, 0.0, 0.0)  # held to the trained range, as any command is
_LEFT = (0.0, 1.0, 0.0)
_RIGHT = (0.0, -1.0, 0.0)
_BACK = (-1.0, 0.0, 0.0)

MEASURED = (
    Segment(3.0, STILL),
    Segment(2.5, (0.5, 0.0, 0.0)),
    Segment(2.5, (1.0, 0.0, 0.0)),
    Segment(1.5, STILL),
    Segment(2.5, (-0.5, 0.0, 0.0)),
    Segment(2.5, (0.0, 0.4, 0.0)),
    Segment(2.5, (0.0, 0.0, 0.8)),
    Segment(2.5, (0.7, -0.3, -0.5)),
    Segment(1.5, STILL),
)
"""The part of the course that scores tracking, at speeds that any policy knows."""

COURSE = (
    *MEASURED,
    Segment(2.5, _TOP_SPEED, scored_after=math.inf),
    Segment(1.5, STILL, scored_after=math.inf),
)

TRIAL = (
    Segment(2.0, (1.0, 0.0, 0.0)),
    Segment(1.0, STILL),
    Segment(2.0, (0.5, 0.3, 0.6), push=_LEFT),
)
"""A run, a sudden stop and a curve, for one level of an axis or for one mix.

Here and below, a push is only a direction. The episode gives it its size.
"""

PROBE = (
    Segment(2.0, (0.5, 0.0, 0.0)),
    Segment(2.0, (1.0, 0.0, 0.0)),
    Segment(2.0, (0.0, 0.4, 0.0)),
)
"""This compares one contract with another."""

TRIES = 8

BY_AXIS = {
    "push": (
        Segment(0.8, (0.5, 0.0, 0.0)),
        Segment(1.6, (0.5, 0.0, 0.0), push=_LEFT),
        Segment(1.6, (0.5, 0.0, 0.0), push=_RIGHT),
        Segment(1.6, STILL, push=_BACK),
    ),
    "slope": (
        Segment(2.0, (0.7, 0.0, 0.0)),
        Segment(1.0, STILL),
        Segment(2.0, (-0.5, 0.0, 0.0)),
    ),
    "step": (Segment(5.0, (0.6, 0.0, 0.0)),),
}
"""These axes have a script of their own in place of `TRIAL`."""


@dataclass(frozen=True)
class Outcome:
    episode: Episode
    failure: Failure | None
    seconds: float
    """Simulated."""
    measures: Mapping[str, Measured]
    """Empty after a walk that failed."""

    @property
    def does_harm(self) -> bool:
        return self.failure is not None and self.failure.is_harmful


@dataclass(frozen=True)
class Rung:
    """One level of an axis. Its runs usually end with the first that does harm."""

    level: float
    outcomes: list[Outcome]
    is_rare: bool = False
    """Whether it was run `TRIES` times, and did harm in a quarter of them at most."""

    @property
    def harms(self) -> int:
        return sum(one.does_harm for one in self.outcomes)

    @property
    def failure(self) -> Failure | None:
        return self.worst.failure

    @property
    def worst(self) -> Outcome:
        """The last that failed, or else the last."""
        return [self.outcomes[-1], *(one for one in self.outcomes if one.failure)][-1]


def seeds(seed: int, count: int, purpose: str) -> list[int]:
    """Seeds that depend on nothing else, such as the bundle or the number of cores."""
    sequence = np.random.SeedSequence([seed, zlib.crc32(purpose.encode())])
    return (sequence.generate_state(count) >> 1).tolist()


def course(seed: int) -> Episode:
    return Episode("the course", COURSE, seed, is_whole=True)


def on_true_velocity(seed: int) -> Episode:
    return Episode("true velocity", MEASURED, seed, true_velocity=True)


def probe(seed: int, contract: Contract | None) -> Episode:
    return Episode("a probe", PROBE, seed, contract=contract)


def under(levels: Mapping[str, float], seed: int, **changes: Any) -> Episode:
    """An episode with each named axis at its level, and `changes` to the simulator."""
    conditions = dict(changes)
    for name, level in levels.items():
        if name != "push":
            conditions[AXES[name].parameter] = level
    if "stall" in levels:
        conditions.update(_REPEATED_STALLS)
    script: tuple[Segment, ...] = TRIAL
    if len(levels) == 1:
        script = BY_AXIS.get(next(iter(levels)), script)
    title = ", ".join(
        f"{AXES[name].label} {AXES[name].show(level)}" for name, level in levels.items()
    )
    return Episode(title, script, seed, conditions, levels.get("push", 0.0))


def on_stairs(riser: float, seed: int, robot: Robot) -> Episode:
    """Across a flight, which leads down if `riser` is negative."""
    top = terrain.stairs(abs(riser))[-1]
    last_edge = top.centre[0] - top.half_size[0]
    wait = np.random.default_rng(seed).uniform(0.1, 0.5)
    script = across_stairs(wait, goal=last_edge + robot.leg_length)
    axis = AXES["stairs"]
    title = f"{axis.label} {axis.show(abs(riser))}"
    doing = "on the way up" if riser > 0 else "on the way down"
    return Episode(title, script, seed, {axis.parameter: riser}, doing=doing)


def fall(seed: int) -> Episode:
    return Episode("a fall", (), seed)


def combination(axes: Sequence[Axis], seed: int) -> Episode:
    """Half of the axes, each somewhere between its nominal and its real level."""
    rng = np.random.default_rng(seed)
    chosen = sorted(rng.permutation(len(axes))[: (len(axes) + 1) // 2])
    levels = {}
    for index in chosen:
        axis = axes[index]
        share = rng.uniform(0.3, 1)
        levels[axis.name] = axis.nominal + share * (axis.real - axis.nominal)
    return under(levels, seed)


def run(subject: Subject, episode: Episode) -> Outcome:
    failure, trace, seconds, _ = runner_for(subject).run(episode)
    measures = {}
    if episode.is_fall:
        measures = {"get_up_joint_speed": peak_joint_speed(trace)}
    elif not failure and episode.is_whole:
        measures = measure(trace)
    elif not failure:
        measures = {"tracking_error": tracking_error(trace)}
    return Outcome(episode, failure, seconds, measures)


def get_up_measures(falls: Sequence[Outcome]) -> dict[str, float]:
    speeds = [outcome.measures["get_up_joint_speed"].value for outcome in falls]
    return {
        "failed_get_ups": sum(bool(outcome.failure) for outcome in falls) / len(falls),
        "get_up_joint_speed": float(np.median(speeds)),
    }


def search(
    subject: Subject, axis: Axis, required: float, run_seeds: Sequence[int]
) -> list[Rung]:
    """The rungs that bracket the hardest level survived, from the mildest on.

    It tries the hardest level, then the one that decides the verdict, and then bisects.
    """
    levels = {*axis.ladder, axis.real, required}
    ladder = sorted(
        (one for one in levels if axis.severity(one) > 0), key=axis.severity
    )
    deciding = required if required in ladder else axis.real
    first_tries = [len(ladder) - 1, ladder.index(deciding)]
    survived = -1
    failed = len(ladder)
    rungs = []
    while survived + 1 < failed:
        index = first_tries.pop(0) if first_tries else (survived + failed + 1) // 2
        if not survived < index < failed:
            continue
        rungs.append(_climb(subject, axis, ladder[index], run_seeds))
        is_assumed = axis.ground.startswith("assumed") and ladder[index] == axis.real
        if is_assumed and rungs[-1].harms and len(run_seeds) == 1:
            rungs[-1] = _repeated(subject, axis, rungs[-1])
        if rungs[-1].failure:
            failed = index
        else:
            survived = index
    return sorted(rungs, key=lambda rung: axis.severity(rung.level))


def hardest_survived(axis: Axis, rungs: Sequence[Rung]) -> float:
    levels = [rung.level for rung in rungs if not rung.failure]
    return max(levels, key=axis.severity, default=axis.nominal)


def _climb(
    subject: Subject, axis: Axis, level: float, run_seeds: Sequence[int]
) -> Rung:
    outcomes = []
    for sign in axis.signs:
        for seed in run_seeds:
            outcomes.append(run(subject, _episode(subject, axis, sign * level, seed)))
            if outcomes[-1].does_harm:
                return Rung(level, outcomes)
    return Rung(level, outcomes)


def _repeated(subject: Subject, axis: Axis, rung: Rung) -> Rung:
    """Falls are chaotic, and one at a level that nobody has measured proves little.

    Real robots' joints differ too, so every other try has the light ones.
    """
    outcomes = list(rung.outcomes)
    for index, seed in enumerate(seeds(outcomes[0].episode.seed, TRIES - 1, "again")):
        episode = _episode(subject, axis, rung.level, seed, is_light=index % 2 == 0)
        outcomes.append(run(subject, episode))
        if Rung(rung.level, outcomes).harms > TRIES / 4:
            return Rung(rung.level, outcomes)
    return Rung(rung.level, outcomes, is_rare=True)


def _episode(
    subject: Subject, axis: Axis, level: float, seed: int, is_light: bool = False
) -> Episode:
    robot = runner_for(subject).robot
    if axis.name == "stairs":
        return on_stairs(level, seed, robot)
    knows_joints = subject.sim.model or subject.sim.joints.changes_to(robot)
    if knows_joints or not (is_light or axis.name == "delay"):
        return under({axis.name: level}, seed)
    light_joints = {
        "joints.armature": tuple(_LIGHT_ARMATURE * robot.armature),
        "joints.viscous_friction": tuple(_LIGHT_DRAG * robot.viscous_friction),
    }
    return under({axis.name: level}, seed, **light_joints)


def across_stairs(wait: float, goal: float) -> tuple[Segment, ...]:
    """`wait`, s, decides at which point of its stride the robot meets the flight."""
    return Segment(wait, STILL), Segment(15.0, (0.6, 0.0, 0.0), goal=goal)
