"""Check a recording's joints: their angles, speeds and targets.

Each check returns the contradiction in words, or None.
"""

from __future__ import annotations

import itertools

import numpy as np

from legbridge.analysis.logs.layout import from_parts, with_legs
from legbridge.analysis.logs.rates import Agreement, Spans
from legbridge.analysis.logs.samples import Samples
from legbridge.robot import Robot

_BEYOND_RANGE = 0.35  # rad; more than a wrong zero or a soft stop explains
_LEAST_MOTION = 0.01  # rad RMS within a span
_FEWEST_ROWS = 25
_FARTHEST_TARGET = 1.0  # rad from the angle, for most of the time
_RESPONSE_TIME = 0.039  # s by which a joint roughly follows its target
_CLEARLY_BETTER = 0.3  # gain in correlation


def check_angles(samples: Samples) -> str | None:
    robot = samples.robot
    name = samples.layout.name("q")
    usual = np.median(samples.q, axis=0)
    excess = _excess(robot, usual)
    if np.abs(usual).max() > 2 * np.pi:
        return (
            f"the joint angles in {name} reach {np.abs(usual).max():.3g}; "
            "give them in radians, or add --degrees q"
        )
    if excess.max() < _BEYOND_RANGE:
        return None
    if _excess(robot, from_parts(usual)[0]).max() < _BEYOND_RANGE:
        return (
            f"{name} seems to list four hips, then four thighs, then four calves; add "
            "--joint-order by-part, and --leg-order if the legs are not FR, FL, RR, RL"
        )
    joint = int(excess.argmax())
    return (
        f"{name} has {robot.joint_names[joint]} at {usual[joint]:.2f} rad for most of "
        f"the time, outside its range on the robot {robot.name} "
        f"({robot.q_min[joint]:.2f} to {robot.q_max[joint]:.2f}); give absolute "
        "angles, and name the robot with --robot and the order with --leg-order"
    )


def _excess(robot: Robot, q: np.ndarray) -> np.ndarray:
    return np.maximum(robot.q_min - q, q - robot.q_max)


def check_speeds(samples: Samples) -> str | None:
    spans = Spans.of(samples.time)
    if samples.dq is None or not spans.are_enough:
        return None
    agreement = Agreement.of(spans.integrals(samples.dq), spans.changes(samples.q))
    wrong = np.flatnonzero(agreement.contradicts(_LEAST_MOTION))
    if not len(wrong):
        return None
    joint = wrong[agreement.motion[wrong].argmax()]
    name = samples.layout.name("dq")
    angles = samples.layout.name("q")
    if agreement.is_in_degrees(joint):
        return (
            f"the joint speeds in {name} seem to be in degrees a second; "
            "add --degrees dq"
        )
    return (
        f"the joint speeds in {name} contradict the angles in {angles}: beside the "
        f"change of its angle, the speed of {samples.robot.joint_names[joint]} "
        f"{agreement.in_words(joint)}; give rad/s in the order of {angles}, and check "
        "that time is in seconds"
    )


def check_targets(samples: Samples) -> str | None:
    if samples.q_target is None:
        return None
    is_driven = np.isfinite(samples.q_target).all(axis=1)
    # Unitree's examples mark "no target" with a huge value beside a zero gain.
    if samples.kp is not None:
        is_driven &= (samples.kp > 0).all(axis=1)
    is_driven &= samples.q_target.any(axis=1)
    if is_driven.sum() < _FEWEST_ROWS:
        return None
    target = samples.q_target[is_driven]
    q = samples.q[is_driven]
    name = samples.layout.name("q_target")
    angles = samples.layout.name("q")
    distance = np.median(np.abs(target - q), axis=0)
    if np.median(np.abs(np.radians(target) - q), axis=0).max() < distance.max() / 5:
        return f"the targets in {name} seem to be in degrees; add --degrees q_target"
    # One joint that is far from its target is a fault of the robot, not of the file.
    if np.sum(distance > _FARTHEST_TARGET) >= 3:
        joint = int(distance.argmax())
        return (
            f"the targets in {name} are far from the angles in {angles}, by "
            f"{distance[joint]:.2g} rad at {samples.robot.joint_names[joint]}; give "
            f"absolute angles in radians and in the order of {angles}, not actions"
        )
    if _follows_other_legs(samples.time[is_driven], target, q):
        return (
            f"the angles in {angles} follow the targets in {name} better with the legs "
            "in another order; save both in the same order"
        )
    return None


def _follows_other_legs(time: np.ndarray, target: np.ndarray, q: np.ndarray) -> bool:
    spans = Spans.of(time)
    later = np.searchsorted(time[spans.first], time[spans.first] + _RESPONSE_TIME)
    later = later[later < len(later)]
    if not spans.are_enough:
        return False
    asked = spans.changes(target)[: len(later)]
    moved = spans.changes(q)[later]
    if moved.std() < _LEAST_MOTION:
        return False
    as_read, *others = (
        np.corrcoef(with_legs(asked, legs).ravel(), moved.ravel())[0, 1]
        for legs in itertools.permutations(range(4))
    )
    return bool(max(others) > as_read + _CLEARLY_BETTER)
