"""How far a real robot is from the simulated one, and from a policy's training."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

import mujoco
import numpy as np

from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.identify import NoTwinError, identify
from legbridge.analysis.identification.measurements import (
    Measurement,
    sensor_measurements,
    twin_measurements,
)
from legbridge.analysis.identification.replay import (
    OUTPUTS,
    CommandReplay,
)
from legbridge.analysis.identification.selection import LONGEST_PERIOD
from legbridge.analysis.identification.twin import Twin
from legbridge.analysis.identification.twin_file import gain_note
from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.rotations import rotation_matrix
from legbridge.sim.body import add_load
from legbridge.sim.joints import JointParameters
from legbridge.sim.parameters import SimParameters
from legbridge.sim.scene import find_parts, load_spec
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


@dataclass(frozen=True)
class RecordedRobot:
    """What a recording shows of the robot, whatever policy is checked."""

    excerpt: Excerpt
    twin: Twin | None
    notes: list[str]

    @classmethod
    def of(cls, excerpt: Excerpt, model: str) -> RecordedRobot:
        """`model` is the path of an MJCF model, or empty for our own."""
        spec = load_spec(excerpt.robot, model, JointParameters())
        notes = gain_note(excerpt)
        try:
            twin = identify([excerpt], spec)
        except NoTwinError as error:
            return cls(
                excerpt, None, [*notes, f"The robot is not identified. {error}."]
            )
        notes += [
            f"The recording cannot determine {name.replace('_', ' ')}."
            for name, values in twin.joints.items()
            if not any(one.is_determined for one in values)
        ]
        if twin.recordings[0].is_on_back:
            excerpt = excerpt.turned_over()
        return cls(excerpt, twin, notes)

    def gap(self, sim: SimParameters, estimator: Estimator) -> Gap:
        """To the simulated robot, at the recording's own delay. It has no standings."""
        excerpt = self.excerpt
        spec = load_spec(excerpt.robot, sim.model, sim.joints)
        base = find_parts(spec, excerpt.robot, sim.model).base
        add_load(spec, base, excerpt.robot, sim.world)
        delay = (
            self.twin.recordings[0].delay.value if self.twin else excerpt.response.lag
        )
        replay = _replay(excerpt, spec, estimator)
        replayed = _with_tilt(replay.run(delay, sim.world.motor_strength))
        # The quiet stretch is as it was read, so it has only the recorded columns.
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
            measurements=[],
            incidents=excerpt.incidents,
            notes=self.notes,
        )

    def measurements(self, provenance: Mapping[str, Any]) -> list[Measurement]:
        """Placed against the training ranges of a bundle."""
        found = sensor_measurements(self.excerpt.quiet)
        if self.twin:
            found = twin_measurements(self.twin, self.excerpt.robot, provenance) + found
        return [one.placed(provenance) for one in found]


def _replay(
    excerpt: Excerpt, spec: mujoco.MjSpec, estimator: Estimator
) -> CommandReplay:
    count = round(WINDOW / excerpt.period)
    starts = np.flatnonzero(excerpt.is_whole(_WARM_UP, WINDOW))[::count]
    starts = starts[starts + count <= len(excerpt.samples)]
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
