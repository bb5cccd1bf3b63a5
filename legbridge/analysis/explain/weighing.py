"""Fit the robot's twin to a run, and find whether it is too heavy for its motors."""

from __future__ import annotations

import numpy as np

from legbridge.analysis.explain.anomalies import Anomaly
from legbridge.analysis.explain.balance import HealthyRobot
from legbridge.analysis.explain.overview import Overview
from legbridge.analysis.identification.dynamics import JOINT_VALUES, RigidBodies
from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.fitting import nominal_values
from legbridge.analysis.identification.identify import NoTwinError, identify
from legbridge.analysis.identification.twin import Fitted, Twin
from legbridge.sim.robot_model import build_spec

# The weight over the strength, as a multiple of the model's. The check's everyday robot
# has this much: motors at 83 %, and a payload of 13 %.
_HEAVIEST = 1.36


def weigh(run: Overview, excerpt: Excerpt | None) -> tuple[HealthyRobot, list[Anomaly]]:
    """A run that gives no twin is compared with the robot's model as it is."""
    spec = build_spec(run.robot)
    bodies = RigidBodies(spec, run.robot)
    as_modelled = HealthyRobot(bodies, nominal_values(bodies), 1.0)
    if excerpt is None or excerpt.in_air:
        return as_modelled, []
    try:
        twin = identify([excerpt], spec)
    except NoTwinError:
        return as_modelled, []
    # A faulty joint's own values would explain its fault away, so all legs are alike.
    values = twin.values.copy()
    by_leg = values[JOINT_VALUES].reshape(3, 4, 3)
    by_leg[:] = np.median(by_leg, axis=1, keepdims=True)
    healthy = HealthyRobot(bodies, values, excerpt.response.share)
    if twin.load.value - twin.load.uncertainty <= _HEAVIEST:
        return healthy, []
    text = _overload(twin, bodies.mass)
    return healthy, [Anomaly("load", run.time[0], run.time[-1], text)]


def _overload(twin: Twin, mass: float) -> str:
    load = twin.load.value
    if twin.strength.is_determined:
        weakest, strongest = 100 * _interval(twin.strength)
        lightest, heaviest = _interval(twin.payload)
        parts = (
            f"All motors give {weakest:.0f} to {strongest:.0f} % of their torque, and "
            f"the payload is {lightest:.0f} to {heaviest:.0f} kg."
        )
    else:
        parts = (
            f"This run cannot tell whether all motors give {100 / load:.0f} % of their "
            f"torque, the payload is {(load - 1) * mass:.0f} kg, or it is some of both."
        )
    return (
        f"The motors are too weak for the weight: weight over strength is {load:.1f} "
        f"times the model's. {parts} Check the load, the battery and the motors' heat."
    )


def _interval(fitted: Fitted) -> np.ndarray:
    return (fitted.value + fitted.uncertainty * np.array([-1, 1])).clip(0)
