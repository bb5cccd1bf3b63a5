"""Solve the equations of one or more recordings, and say how sure the answer is.

This is Bayesian linear regression with outliers weighted down. A model's errors come
back in every stride, so a longer recording does not average them away. Each channel
therefore counts as a limited number of observations, however long it is.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.optimize import lsq_linear

from legbridge.analysis.identification import dynamics, equations
from legbridge.analysis.identification.dynamics import RigidBodies
from legbridge.analysis.identification.equations import Equations, Rows
from legbridge.robot import Robot
from legbridge.sim.joints import PER_JOINT

_ROUNDS = 6
_OUTLIER = 3.0  # usual errors, at which a row's weight has halved
_NORMAL_MEDIAN = 0.6745  # of the size of a standard normal variable
_ERROR_MEMORY = 0.05  # s, for which errors are alike
_MOST_OBSERVATIONS = 40

# Assumed: how far a robot is from its model, as standard deviations.
_STRENGTH_SPREAD = 0.7
_PAYLOAD_SPREAD = 0.7  # of the robot's mass
_SHIFT_SPREAD = np.array([0.08, 0.04, 0.03])  # m on a Go2
# In typical sizes: for all legs alike, and from leg to leg. The motors are all alike,
# but IIT's published dry friction differs by a factor of two between a Go2's calves.
_COMMON_SPREAD = 0.7
_LEG_SPREADS = (0.1, 0.2, 0.35)
_LEAST_TYPICAL = np.array([0.003, 0.06, 0.18])  # on a Go2
_LEAST_ARMATURE = 0.04  # of the typical one
_LEAST_MODEL = 0.5  # which is twice the rated strength


class Fit(NamedTuple):
    values: np.ndarray
    """As `dynamics` orders them."""
    covariance: np.ndarray
    shifts: np.ndarray
    """Each recording's `equations.SHIFT`, and its standard deviation."""
    errors: np.ndarray
    """Per recording, the usual error of a free joint's torque, and that torque, N m."""
    misfit: float
    """The RMS error of the free joints' torques with no offsets taken off, N m."""


def nominal_values(bodies: RigidBodies) -> np.ndarray:
    values = np.zeros(dynamics.SIZE)
    values[dynamics.MODEL] = 1
    values[dynamics.JOINT_VALUES] = bodies.joint_values.ravel()
    return values


def typical_joint_values(robot: Robot) -> np.ndarray:
    """The robot's own 36 values, but never so small that a fit could not leave them."""
    scale = robot.scale
    least = _LEAST_TYPICAL * scale.torque * np.array([scale.time**2, scale.time, 1])
    own = np.array([getattr(robot, name) for name in PER_JOINT])
    return np.maximum(own, least[:, None]).ravel()


def fit(
    bodies: RigidBodies,
    recordings: Sequence[Equations],
    strength_spread: float = _STRENGTH_SPREAD,
) -> Fit:
    shared = dynamics.SIZE
    own = equations.SIZE - shared
    size = shared + own * len(recordings)
    columns = [
        np.r_[:shared, start : start + own] for start in range(shared, size, own)
    ]
    mean = np.append(nominal_values(bodies), np.zeros(size - shared))
    spreads = [np.diag(one.own_spreads() ** 2) for one in recordings]
    prior = cholesky(block_diag(_prior(bodies, strength_spread), *spreads), lower=True)
    lowest = np.append(_lowest(bodies.robot), np.full(size - shared, -np.inf))

    values = mean
    for _ in range(_ROUNDS):
        # In units of the prior's spreads, the problem is well conditioned.
        information, pull = np.eye(size), np.zeros(size)
        for recording, used in zip(recordings, columns):
            rows = recording.rows(values[used][equations.SHIFT])
            weights = _weights(recording, rows, rows.asked - rows.terms @ values[used])
            terms = rows.terms @ prior[used]
            information += (terms.T * weights) @ terms
            pull += (terms.T * weights) @ (rows.asked - rows.terms @ mean[used])
        root = cholesky(information)
        design = solve_triangular(prior, root.T, trans="T", lower=True).T
        goal = solve_triangular(root, pull, trans="T") + design @ mean
        values = lsq_linear(design, goal, (lowest, np.inf), method="bvls").x
    covariance = prior @ np.linalg.inv(information) @ prior.T

    at = [used[equations.SHIFT] for used in columns]
    return Fit(
        values=values[:shared],
        covariance=covariance[:shared, :shared],
        shifts=np.column_stack([values[at], np.sqrt(covariance[at, at])]),
        errors=np.array(
            [joint_error(r, values[c]) for r, c in zip(recordings, columns)]
        ),
        misfit=float(np.sqrt(np.mean(_bare_errors(rows, values[used]) ** 2))),
    )


def joint_error(recording: Equations, values: np.ndarray) -> tuple[float, float]:
    """The usual error of a free joint's torque, and that torque's usual size, N m."""
    values = np.append(values, np.zeros(equations.SIZE - len(values)))
    rows = recording.rows(values[equations.SHIFT])
    asked = rows.asked - rows.terms[:, equations.SHIFT] * values[equations.SHIFT]
    errors = rows.asked - rows.terms @ values
    return _usual(errors[rows.is_joint]), _usual(asked[rows.is_joint])


def _bare_errors(rows: Rows, values: np.ndarray) -> np.ndarray:
    used = slice(equations.SHIFT + 1)
    return (rows.asked - rows.terms[:, used] @ values[used])[rows.is_joint]


def _usual(errors: np.ndarray) -> float:
    """Their standard deviation, but for outliers."""
    return float(np.median(abs(errors))) / _NORMAL_MEDIAN if len(errors) else 0.0


def _weights(recording: Equations, rows: Rows, errors: np.ndarray) -> np.ndarray:
    weights = np.empty(len(errors))
    for channel, least in enumerate(recording.least_errors()):
        is_its = rows.channel == channel
        count = max(is_its.sum(), 1)
        usual = np.hypot(_usual(errors[is_its]), least)
        observations = count * recording.row_period / _ERROR_MEMORY
        share = min(observations, _MOST_OBSERVATIONS) / count
        weights[is_its] = share / (usual**2 + (errors[is_its] / _OUTLIER) ** 2)
    return weights


def _prior(bodies: RigidBodies, strength_spread: float) -> np.ndarray:
    robot = bodies.robot
    same_part = np.tile(np.eye(3), (4, 4))
    blocks = [_COMMON_SPREAD**2 * same_part + s**2 * np.eye(12) for s in _LEG_SPREADS]
    typical = typical_joint_values(robot)
    apart_from_strength = block_diag(
        0.0,
        block_diag(*blocks) * np.outer(typical, typical),
        (_PAYLOAD_SPREAD * bodies.mass) ** 2,
        np.diag((_SHIFT_SPREAD * robot.scale.length) ** 2),
    )
    together = strength_spread * nominal_values(bodies)
    return apart_from_strength + np.outer(together, together)


def _lowest(robot: Robot) -> np.ndarray:
    lowest = np.zeros(dynamics.SIZE)
    lowest[dynamics.MODEL] = _LEAST_MODEL
    shares = np.repeat([_LEAST_ARMATURE, 0, 0], 12)
    lowest[dynamics.JOINT_VALUES] = shares * typical_joint_values(robot)
    lowest[dynamics.CENTRE_SHIFT] = -np.inf
    return lowest
