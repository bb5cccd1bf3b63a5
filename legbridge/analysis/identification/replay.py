"""Replay recorded motor commands in MuJoCo, in windows that start from the record."""

from __future__ import annotations

from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch

from legbridge.analysis.identification.commands import interpolated
from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.robot import Robot
from legbridge.rotations import rotation_matrix
from legbridge.sim.cores import cores
from legbridge.sim.motor_law import add_motor, add_servo, batch_servos
from legbridge.sim.robot_model import JOINTS
from legbridge.sim.scene import level_floor

_LEAST_INERTIA = 1e-3  # kg m^2

OUTPUTS = {"q": 12, "dq": 12, "tau": 12, "gyro": 3, "accel": 3, "quaternion": 4}
"""The model's sensors in order, each with its size."""

_TIMESTEP = 0.002  # s
_CARRIER = 1e6  # kg and kg m^2 on a Go2: so much that the legs cannot move the base
_IMU = "replay_imu"
_SENSOR = mujoco.mjtSensor


class CommandReplay:
    """Windows of `count` samples from each of the rows `starts`.

    Without `velocity`, the base is carried along the path that the IMU recorded, and
    nothing touches the legs. With it, the whole robot stands on a level floor. It is
    the base's velocity at each start, in the base frame, m/s.
    """

    def __init__(
        self,
        spec: mujoco.MjSpec,
        excerpt: Excerpt,
        starts: np.ndarray,
        count: int,
        velocity: np.ndarray | None = None,
    ) -> None:
        self.rows = starts[:, None] + np.arange(count)
        """Of the excerpt's signals, shape (windows, count)."""
        self._excerpt = excerpt
        self._rig = replay_model(spec, excerpt.robot, is_carried=velocity is None)
        model = self._rig.model
        self._timestep = model.opt.timestep

        time = excerpt.signals.time
        self._sample_steps = (time[self.rows] - time[starts, None]) / self._timestep
        steps = int(self._sample_steps.max()) + 2
        self._step_times = time[starts, None] + self._timestep * np.arange(steps + 1)
        self._initial = self._initial_states(starts, velocity)
        self._carrier = np.zeros((len(starts), steps, model.nu - len(JOINTS)))
        """The base's linear and angular acceleration at each step, if it is carried."""
        if velocity is None:
            self._carry()

    def run(self, delay: float, strength: float) -> dict[str, np.ndarray]:
        """`OUTPUTS` at the recorded times, each of shape (windows, count, size).

        The torques are as motors report them, which do not know their `strength`.
        """
        sensed = self._simulate(delay, strength)
        window = np.arange(len(sensed))[:, None]
        step = self._sample_steps.astype(int)
        weight = (self._sample_steps - step)[..., None]
        values = (1 - weight) * sensed[window, step] + weight * sensed[window, step + 1]
        edges = np.cumsum(list(OUTPUTS.values()))[:-1]
        outputs = dict(zip(OUTPUTS, np.split(values, edges, axis=2)))
        outputs["tau"] *= self._excerpt.response.share / strength
        return outputs

    def _simulate(self, delay: float, strength: float) -> np.ndarray:
        """The sensors before each step, shape (windows, steps, size)."""
        rig = self._rig
        robot = self._excerpt.robot
        windows, steps, _ = self._carrier.shape
        batch = Batch(rig.model, windows, min(cores(), windows))
        servos = batch_servos(batch)
        qvel, sensors, carrier = (
            batch.qvel,
            batch.sensordata,
            batch.ctrl[:, len(JOINTS) :],
        )
        batch.qpos[:], qvel[:] = self._initial
        commands = self._excerpt.commands
        assert commands
        motors = [strength * one for one in commands.means(self._step_times - delay)]
        curve = (
            strength * robot.torque_limit,
            robot.full_torque_speed,
            robot.speed_limit,
        )
        sensed = np.empty((windows, steps, sensors.shape[1]))
        for step in range(steps):
            drive, kp, kd = (values[:, step] for values in motors)
            servos.set_gains(kp, kd)
            servos.drive(drive)
            servos.limit(qvel[:, rig.dofs], *curve)
            carrier[:] = self._carrier[:, step]
            batch.step()
            sensed[:, step] = sensors
        return sensed

    def _initial_states(
        self, starts: np.ndarray, velocity: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        rig = self._rig
        signals = self._excerpt.signals
        qpos = np.tile(rig.model.qpos0, (len(starts), 1))
        qvel = np.zeros((len(starts), rig.model.nv))
        qpos[:, rig.angles] = signals.q[starts]
        qvel[:, rig.dofs] = signals.dq[starts]
        pose = qpos[:, rig.pose]
        twist = qvel[:, rig.twist]
        pose[:, 3:] = signals.quaternion[starts]
        twist[:, 3:] = signals.gyro[starts]
        if velocity is not None:
            lowest = self._excerpt.foot_heights[starts].min(1)
            pose[:, 2] = self._excerpt.robot.foot_radius - lowest
            rotation = rotation_matrix(signals.quaternion[starts])
            twist[:, :3] = (rotation @ velocity[..., None])[..., 0]
        return qpos, qvel

    def _carry(self) -> None:
        signals = self._excerpt.signals
        self._carrier[..., :3] = self._at_steps(signals.accel)[:, :-1]
        turns = np.diff(self._at_steps(signals.gyro), axis=1)
        self._carrier[..., 3:] = turns / self._timestep

    def _at_steps(self, values: np.ndarray) -> np.ndarray:
        return interpolated(self._step_times, self._excerpt.signals.time, values)


class ReplayModel(NamedTuple):
    model: mujoco.MjModel
    angles: list[int]
    """Where the twelve joints are in ``qpos``."""
    dofs: list[int]
    """Where they are in ``qvel``."""
    pose: slice
    """Where the base is in ``qpos``."""
    twist: slice


def replay_model(spec: mujoco.MjSpec, robot: Robot, is_carried: bool) -> ReplayModel:
    """`spec` comes from `load_spec`, and is left as it is."""
    spec = spec.copy()
    for element in (*spec.sensors, *spec.actuators):
        spec.delete(element)
    spec.option.timestep = _TIMESTEP
    base = spec.joint(JOINTS[0]).parent
    while base.parent.name != "world":
        base = base.parent
    base.add_site(name=_IMU, pos=robot.imu_position)
    level_floor(spec)
    for name in JOINTS:
        add_servo(spec, name, name)
    _add_sensors(spec)
    if is_carried:
        _add_carrier(spec, base, robot)

    model = spec.compile()
    # This scales the solver's tolerance, which a carrier's mass would swamp.
    model.stat.meaninertia = max(robot.armature.mean(), _LEAST_INERTIA)
    joints = [model.joint(name) for name in JOINTS]
    root = model.joint(model.body_jntadr[model.site(_IMU).bodyid[0]])
    return ReplayModel(
        model=model,
        angles=[joint.qposadr[0] for joint in joints],
        dofs=[joint.dofadr[0] for joint in joints],
        pose=slice(root.qposadr[0], root.qposadr[0] + 7),
        twist=slice(root.dofadr[0], root.dofadr[0] + 6),
    )


def _add_sensors(spec: mujoco.MjSpec) -> None:
    on_joints = (
        _SENSOR.mjSENS_JOINTPOS,
        _SENSOR.mjSENS_JOINTVEL,
        _SENSOR.mjSENS_JOINTACTFRC,
    )
    on_imu = (
        _SENSOR.mjSENS_GYRO,
        _SENSOR.mjSENS_ACCELEROMETER,
        _SENSOR.mjSENS_FRAMEQUAT,
    )
    for kind in on_joints:
        for name in JOINTS:
            spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_JOINT, objname=name)
    for kind in on_imu:
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=_IMU)


def _add_carrier(spec: mujoco.MjSpec, base: mujoco.MjsBody, robot: Robot) -> None:
    """Make the base follow six more controls: its linear and its angular acceleration.

    An accelerometer reads acceleration less gravity, so its reading supplies both.
    """
    mass = _CARRIER * robot.scale.mass
    base.explicitinertial = True
    base.mass = mass
    base.ipos = robot.imu_position
    base.fullinertia = [np.nan, 0, 0, 0, 0, 0]  # this is how MuJoCo marks it as unset
    base.inertia = [mass] * 3
    for gear in mass * np.eye(6):
        add_motor(spec, target=_IMU, trntype=mujoco.mjtTrn.mjTRN_SITE, gear=gear)
    spec.option.gravity = [0, 0, 0]
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_LIMIT
