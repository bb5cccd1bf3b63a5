"""How far a real robot is from the simulated one, and from a policy's training."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Mapping

import mujoco
import numpy as np

from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.identify import NoFreeMotionError, identify
from legbridge.analysis.identification.joint_file import gain_note
from legbridge.analysis.identification.measurements import (
    Measurement,
    joint_measurements,
    sensor_measurements,
)
from legbridge.analysis.identification.replay import (
    OUTPUTS,
    CommandReplay,
    joint_values,
)
from legbridge.analysis.identification.selection import LONGEST_PERIOD
from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.rotations import rotation_matrix
from legbridge.sim.joints import PER_JOINT
from legbridge.state import RobotState

WINDOW = 0.2
"""About one swing, s. In a longer window, a replay without feedback just diverges."""

_WARM_UP = 0.3  # s for the estimator, which supplies each window's starting velocity
_JOINT_UNITS = {"q": "rad", "dq": "rad/s", "tau": "N m"}
_IMU_UNITS = {"gyro": "rad/s", "accel": "m/s^2", "tilt": "rad"}


@dataclass(frozen=True)
class Difference:
    """Replayed against recorded values of one signal, per joint or per axis."""

    unit: str
    gap: list[float]
    """The RMS difference."""
    motion: list[float]
    """The gap of a model that predicts no change from each window's start."""


@dataclass(frozen=True)
class Gap:
    log: str
    seconds: float
    """Replayed."""
    in_air: bool
    joint_names: tuple[str, ...]
    joints: dict[str, Difference]
    imu: dict[str, Difference]
    """Empty when the robot is carried, since the IMU then drives the replay."""
    measurements: list[Measurement]
    incidents: list[str]
    """A sentence on each fall and fault in the recording."""
    notes: list[str]

    def without_ranges(self) -> Gap:
        """For another bundle than the one whose training ranges were used."""
        measurements = [one.placed({}) for one in self.measurements]
        return dataclasses.replace(self, measurements=measurements)


def measure_gap(
    excerpt: Excerpt,
    spec: mujoco.MjSpec,
    estimator: Estimator,
    provenance: Mapping[str, Any],
) -> Gap:
    """Replay `excerpt` through the model `spec`, at the delay that it shows."""
    notes = gain_note(excerpt)
    measurements = sensor_measurements(excerpt.quiet)
    try:
        fit = identify(excerpt, spec)
    except NoFreeMotionError:
        delay = excerpt.lag
        notes.append(
            "The legs hardly move free of the ground, so delay and joint friction are "
            "not measured."
        )
    else:
        delay = fit.replay_delay
        measurements = joint_measurements(fit, excerpt.robot, provenance) + measurements
        notes += [
            f"The recording cannot determine {name.replace('_', ' ')}."
            for name, is_known in zip(PER_JOINT, fit.determined[:-1].reshape(3, 12))
            if not is_known.any()
        ]

    replay = _replay(excerpt, spec, estimator)
    replayed = _with_tilt(replay.run(joint_values(spec), delay))
    # The quiet stretch is as it was read, so it tells recorded columns from made ones.
    names = [name for name in OUTPUTS if getattr(excerpt.quiet, name) is not None]
    recorded = {name: getattr(excerpt.signals, name)[replay.rows] for name in names}
    recorded = _with_tilt(recorded)
    return Gap(
        log=excerpt.path,
        seconds=len(replay.rows) * WINDOW,
        in_air=excerpt.in_air,
        joint_names=excerpt.robot.joint_names,
        joints=_differences(replayed, recorded, _JOINT_UNITS),
        imu={} if excerpt.in_air else _differences(replayed, recorded, _IMU_UNITS),
        measurements=[one.placed(provenance) for one in measurements],
        incidents=excerpt.incidents,
        notes=notes,
    )


def _replay(
    excerpt: Excerpt, spec: mujoco.MjSpec, estimator: Estimator
) -> CommandReplay:
    count = round(WINDOW / excerpt.period)
    starts = np.flatnonzero(excerpt.can_start(count, _WARM_UP))[::count]
    if not len(starts):
        raise InputError(
            f"{excerpt.path}: too short to replay; record at least a second without "
            "gaps"
        )
    velocity = None if excerpt.in_air else _velocities(excerpt, estimator)[starts]
    return CommandReplay(spec, excerpt, starts, count, velocity)


def _velocities(excerpt: Excerpt, estimator: Estimator) -> np.ndarray:
    signals = excerpt.signals
    is_after_gap = np.diff(signals.time, prepend=-np.inf) > LONGEST_PERIOD
    velocities = np.empty((len(signals.time), 3))
    for row, time in enumerate(signals.time.tolist()):
        if is_after_gap[row]:
            estimator.reset()
        state = RobotState(
            time=time,
            q=signals.q[row],
            dq=signals.dq[row],
            tau=signals.tau[row],
            quaternion=signals.quaternion[row],
            gyro=signals.gyro[row],
            accel=signals.accel[row],
        )
        velocities[row] = estimator.update(state).velocity
    return velocities


def _with_tilt(signals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Adds the vertical in the base's x and y: pitch and roll, for small angles."""
    if "quaternion" not in signals:
        return signals
    return {**signals, "tilt": rotation_matrix(signals["quaternion"])[..., 2, :2]}


def _differences(
    replayed: Mapping[str, np.ndarray],
    recorded: Mapping[str, np.ndarray],
    units: Mapping[str, str],
) -> dict[str, Difference]:
    return {
        name: Difference(
            unit=unit,
            gap=_rms(replayed[name] - recorded[name]),
            motion=_rms(recorded[name] - recorded[name][:, :1]),
        )
        for name, unit in units.items()
        if name in recorded
    }


def _rms(differences: np.ndarray) -> list[float]:
    # In each window's first sample, the replay is given the answer.
    return np.sqrt(np.square(differences[:, 1:]).mean((0, 1))).tolist()
