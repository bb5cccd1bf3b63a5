"""Fit one twin to recordings of a robot, and refuse those that no twin explains."""

from __future__ import annotations

from typing import Sequence

import mujoco

from legbridge.analysis.identification.dynamics import RigidBodies
from legbridge.analysis.identification.equations import Equations
from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.fitting import fit
from legbridge.analysis.identification.twin import RecordingFit, Twin
from legbridge.analysis.logs.layout import order_flag
from legbridge.errors import InputError
from legbridge.robot.conventions import OPPOSITE

_LEAST_FREE_TIME = 2.0  # s of a robot that hangs
_LEAST_WALKING_TIME = 0.5  # s
# A share of a free joint's torque. Fits to public recordings leave 0.07 to 0.17 of it.
_MOST_UNEXPLAINED = 0.4
_LEAST_LOAD = 0.7  # a robot cannot be much lighter or stronger than its model
_CLEARLY_BETTER = 0.5  # a share of the error
_KNOWN_STRENGTH = 1e-3  # a spread; else weaker motors could explain gravity away


class NoTwinError(InputError):
    """The recording is sound, but cannot tell what the robot is like."""


def identify(excerpts: Sequence[Excerpt], spec: mujoco.MjSpec) -> Twin:
    """`spec` is the model of the robot, from `load_spec`."""
    bodies = RigidBodies(spec, excerpts[0].robot)
    recordings = [_equations(bodies, excerpt) for excerpt in excerpts]
    twin = Twin.of(bodies, recordings, fit(bodies, recordings))
    for excerpt, result in zip(excerpts, twin.recordings):
        _require_explained(excerpt, result)
    if twin.load.value + twin.load.uncertainty < _LEAST_LOAD:
        paths = ", ".join(excerpt.path for excerpt in excerpts)
        raise NoTwinError(
            f"{paths}: the legs bear only {100 * twin.load.value:.0f} % of the weight "
            f"of the robot {bodies.robot.name}. Let any harness go slack, and check "
            "the gains (--kp and --kd) and the robot (--robot)"
        )
    return twin


def _equations(bodies: RigidBodies, excerpt: Excerpt) -> Equations:
    equations = Equations(bodies, excerpt)
    is_long_enough = equations.walking_seconds >= _LEAST_WALKING_TIME
    if excerpt.in_air:
        is_long_enough = equations.free_seconds >= _LEAST_FREE_TIME
    if not is_long_enough:
        raise NoTwinError(
            f"{excerpt.path}: the legs hardly move, so it determines nothing; record "
            "at least 5 s of walking, or of the legs swinging in the air"
        )
    if not excerpt.in_air:
        return equations
    as_read, equations = _best_way_up(bodies, excerpt)
    swapped, _ = _best_way_up(bodies, excerpt.with_legs(OPPOSITE))
    # A leg's weight pulls its hip inwards, which is one way on the left and the other
    # way on the right. Nothing in such a recording tells a front leg from a rear one.
    if swapped < _CLEARLY_BETTER * as_read:
        layout = excerpt.quiet.layout
        raise InputError(
            f"{excerpt.path}: {layout.name('q')} was read with its legs in the order "
            f"{', '.join(layout.leg_order)}, but it fits {as_read / swapped:.1f} "
            "times better with left and right swapped; add "
            f"{order_flag(layout, OPPOSITE)}"
        )
    return equations


def _best_way_up(bodies: RigidBodies, excerpt: Excerpt) -> tuple[float, Equations]:
    """With its error. A robot with no IMU may have hung, or lain on its back."""
    ways = [excerpt] if excerpt.has_imu else [excerpt, excerpt.turned_over()]
    tried = [Equations(bodies, one) for one in ways]
    errors = [fit(bodies, [one], _KNOWN_STRENGTH).misfit for one in tried]
    return min(zip(errors, tried), key=lambda pair: pair[0])


def _require_explained(excerpt: Excerpt, result: RecordingFit) -> None:
    if result.error_after <= _MOST_UNEXPLAINED * result.torque:
        return
    raise NoTwinError(
        f"{excerpt.path}: no joint values explain it. The best fit misses a free "
        f"joint's torque by {result.error_after:.2f} N m, of {result.torque:.2f} N m. "
        "Check the unit and the order of the targets (q_target), the gains (--kp and "
        f"--kd), and that the robot is the {excerpt.robot.name} (--robot)"
    )
