"""Fill in a robot's file from a description: measure what it has, assume the rest."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from legbridge.importers.descriptions import measuring
from legbridge.importers.descriptions.bodies import Description
from legbridge.importers.descriptions.poses import PoseFinder
from legbridge.importers.descriptions.structure import Structure
from legbridge.robot.conventions import LEGS, PARTS, REFLECTION, Scale
from legbridge.robot.file import FORMAT_VERSION, WIDEST_ANGLE
from legbridge.robot.names import shipped_names
from legbridge.robot.parts import Link, combined
from legbridge.robot.robot import Robot
from legbridge.rotations import quaternion_from_angles, roll_pitch_yaw

_FREE_TRAVEL = (1.0, math.pi, math.pi)  # rad from standing, for joints with no range
_PLACEHOLDER = 20.0  # a limit this many times the expected one stands for "unlimited"
_FASTEST = 150.0  # rad/s; likewise
_RESOLUTIONS = {"q_resolution": 1e-4, "dq_resolution": 4e-3}
_GYRO_RESOLUTION = 1e-3
# No description has these, or none that is as good as the shipped robot's.
_INHERITED_JOINT_KEYS = ("armature", "viscous_friction", "dry_friction", *_RESOLUTIONS)

# Typical of a geared motor with a peak torque of `_TYPICAL_TORQUE`.
_TYPICAL_TORQUE = 23.7  # N m
_TYPICAL_ARMATURE = 0.01  # kg m^2
_TYPICAL_VISCOUS_FRICTION = 0.1  # N m s
_TYPICAL_DRY_FRICTION = 0.2  # N m
_SLOW_DRIVE = 12.0  # rad/s at the Go2's size

_STIFFEST = 1.6  # policy_kp per N m of mean peak torque, 1/rad; the Go2 has 1.0
# A PD law that is sampled every 2 ms and arrives a sample late rings when kd stops a
# swinging calf in less time than this, s.
_SHORTEST_STOP = 0.008
_FALLEN_SHARE = 0.36  # of the hips' standing height, as on the Go2
_LYING_SHARE = 0.32  # of the way from folded to standing, as on the Go2


class Derivation:
    """Works out the sections of a robot's file, in the layout of `schema`."""

    def __init__(self, description: Description, structure: Structure) -> None:
        self._structure = structure
        self.assumed: dict[str, str] = {}
        """By the dotted name of a field: how its value was assumed."""
        measuring.require_metres(structure)
        self._q_min, self._q_max = self._ranges()
        self._finder = PoseFinder(structure, self._q_min, self._q_max)
        self._keyframe = self._finder.keyframe(description.poses)
        measuring.pose_arm(structure, self._keyframe, self.assumed)
        self._trunk, self._links = measuring.masses(structure, self.assumed)
        self._mass = self._trunk.mass + sum(link.mass for link in self._links)
        self._scale = Scale.of(structure.leg_length, self._mass)
        self._relative = self._find_relative()

    def values(self, name: str) -> dict[str, Any]:
        q_min, q_max = self._q_min, self._q_max
        finder = self._finder
        motors = self._motors()
        shapes = measuring.shapes(self._structure, self.assumed)
        standing, folded = self._poses(finder, motors, shapes, q_min, q_max)
        travel = np.tile(_FREE_TRAVEL, 4)
        names = [joint.name for joint in self._structure.joints]
        joints = {
            "names": names,
            "axes": _shortest(_fixed(self._structure.joint_axes)),
            "q_min": np.where(np.isfinite(q_min), q_min, standing - travel),
            "q_max": np.where(np.isfinite(q_max), q_max, standing + travel),
            **motors,
        }
        return {
            "format_version": FORMAT_VERSION,
            "name": name,
            **self._driver(names),
            "joints": {key: _per_joint(value) for key, value in joints.items()},
            "poses": {"standing": _per_joint(standing), "folded": _per_joint(folded)},
            "gains": self._gains(motors),
            "limits": self._limits(finder, motors, shapes, standing, folded),
            "imu": self._imu(),
            "shapes": {
                **{key: _fixed(value, 4) for key, value in shapes.items()},
                "details": measuring.details(self._structure, shapes),
            },
            "trunk": _link_values(self._trunk),
            "legs": self._legs(),
        }

    def _find_relative(self) -> Robot | None:
        """The shipped robot with the same legs and a like mass, if there is one."""
        for name in shipped_names():
            robot = Robot.load(name)
            has_same_legs = robot.leg_difference(self._structure.kinematics) is None
            if has_same_legs and 0.7 < self._mass / robot.mass < 1.8:
                return robot
        return None

    def _inherit(self, field: str) -> None:
        assert self._relative is not None
        self.assumed[field] = f"As on the {self._relative.name}, which has these legs."

    def _driver(self, joint_names: list[str]) -> dict[str, Any]:
        relative = self._relative
        if relative and list(map(relative.joint_index, joint_names)) == list(range(12)):
            self._inherit("driver")
            mode = {"motor_mode": relative.motor_mode} if relative.motor_mode else {}
            return {"driver": relative.driver, **mode}
        self.assumed["driver"] = "The robot offers JointState and Imu topics."
        return {"driver": "joint_state"}

    def _stated(self, key: str) -> np.ndarray:
        """One value of each joint, with NaN where the description has none."""
        return np.array(
            [getattr(joint, key) for joint in self._structure.joints], float
        )

    def _ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Infinite for a joint without a range."""
        q_min = self._stated("q_min")
        q_max = self._stated("q_max")
        is_limited = (q_min >= -WIDEST_ANGLE) & (q_max <= WIDEST_ANGLE)
        if not is_limited.all():
            joint = self._structure.joints[is_limited.argmin()].name
            self.assumed["joints.q_min"] = self.assumed["joints.q_max"] = (
                f"The joint {joint} has no range in radians. Enter the real one."
            )
        return np.where(is_limited, q_min, -np.inf), np.where(is_limited, q_max, np.inf)

    def _stated_or(
        self, key: str, usual: np.ndarray, reason: str, highest: Any = np.inf
    ) -> np.ndarray:
        stated = self._stated(key)
        is_given = (stated > 0) & (stated < highest)
        if not is_given.all():
            self.assumed[f"joints.{key}"] = f"Not given, or not plausible. {reason}"
        return np.where(is_given, stated, usual)

    def _motors(self) -> dict[str, np.ndarray]:
        relative = self._relative
        if relative:
            torque = relative.torque_limit
            speed = relative.speed_limit
            reason = f"These are the {relative.name}'s."
        else:
            go2 = Robot.load("go2")
            torque = go2.torque_limit * self._scale.torque
            speed = go2.speed_limit / self._scale.time
            reason = "These follow from the size. Enter the motors' real ones."
        torque = self._stated_or("torque_limit", torque, reason, _PLACEHOLDER * torque)
        speed = self._stated_or("speed_limit", speed, reason, _FASTEST)
        full_torque_speed = _full_torque_speed(speed, self._scale)
        motors = {
            "torque_limit": torque,
            "speed_limit": speed,
            "full_torque_speed": _significant(full_torque_speed, 3),
        }
        self.assumed["joints.full_torque_speed"] = "Torque falls linearly from here."
        if relative:
            for key in _INHERITED_JOINT_KEYS:
                motors[key] = getattr(relative, key)
                self._inherit(f"joints.{key}")
            return motors
        for key, usual in _typical_motors(torque).items():
            reason = "These are typical of the torque."
            motors[key] = self._stated_or(key, _significant(usual, 3), reason)
        for key, step in _RESOLUTIONS.items():
            motors[key] = np.full(12, step)
            self.assumed[f"joints.{key}"] = "A typical encoder."
        return motors

    def _poses(
        self,
        finder: PoseFinder,
        motors: dict[str, np.ndarray],
        shapes: dict[str, Any],
        q_min: np.ndarray,
        q_max: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Standing and folded."""
        if self._relative:
            poses = np.array([self._relative.standing_pose, self._relative.folded_pose])
            if ((q_min <= poses) & (poses <= q_max)).all():
                self._inherit("poses")
                return poses[0], poses[1]
        if self._keyframe:
            joints = self._structure.joints
            standing = np.array([self._keyframe[joint.name] for joint in joints])
            self.assumed["poses.standing"] = "A keyframe of the description."
        else:
            # The legs' mass is taken to be at the hips, over which they will stand.
            hips = self._structure.anchors[0::3].mean(0)
            legs = Link.box(self._mass - self._trunk.mass, hips, np.zeros(3))
            centre = np.array(combined([self._trunk, legs]).centre)
            standing = finder.standing(self._mass, centre, motors["torque_limit"])
            self.assumed["poses.standing"] = (
                "Feet under the thighs. Check that the knees point the right way."
            )
        belly = shapes["trunk_size"][2] / 2 - shapes["trunk_centre"][2]
        folded = finder.folded(standing, belly)
        self.assumed["poses.folded"] = "Straight down from standing, as far as is free."
        return standing.round(3), folded.round(3)

    def _gains(self, motors: dict[str, np.ndarray]) -> dict[str, Any]:
        if self._relative:
            self._inherit("gains")
            return asdict(self._relative.gains)
        inertias = []
        for knee in range(2, 12, 3):
            calf = self._links[knee]
            axis = self._structure.joint_axes[knee]
            lever = np.cross(calf.centre, axis)
            own = axis @ calf.tensor @ axis + calf.mass * lever @ lever
            inertias.append(own + motors["armature"][knee])
        gains = _scaled_gains(self._scale, motors["torque_limit"], min(inertias))
        self.assumed["gains"] = "Scaled from the Go2's by weight and leg length."
        return {key: _significant(value, 3).item() for key, value in gains.items()}

    def _limits(
        self,
        finder: PoseFinder,
        motors: dict[str, np.ndarray],
        shapes: dict[str, Any],
        standing: np.ndarray,
        folded: np.ndarray,
    ) -> dict[str, Any]:
        if self._relative and "poses" in self.assumed:
            self._inherit("limits")
            limits = self._relative.to_dict()["limits"]
            return {key: value for key, value in limits.items() if value is not None}
        feet = self._structure.kinematics.feet(np.array([standing, folded]))
        standing_depth, folded_depth = -feet[..., 2].mean(1)
        height = finder.hip_height + standing_depth
        speeds = _speed_limits(self._scale, motors["speed_limit"], height)
        heights = _height_limits(
            standing_depth, folded_depth, finder.hip_height, shapes["foot_radius"]
        )
        self.assumed["limits"] = (
            "Scaled from the Go2's. Add warn_temperature, max_temperature and "
            "min_voltage if your driver reports heat and voltage."
        )
        return {
            **{key: _fixed(value, 1) for key, value in speeds.items()},
            **{key: _fixed(value, 4) for key, value in heights.items()},
        }

    def _imu(self) -> dict[str, Any]:
        frame = measuring.imu_frame(self._structure, self.assumed)
        if frame is None and self._relative:
            self._inherit("imu")
            return self._relative.to_dict()["imu"]
        if frame is None:
            self.assumed["imu"] = (
                "The trunk has no IMU. It is put at the base origin, along the base's "
                "axes. Enter its real pose."
            )
            frame = measuring.BASE_FRAME
        angles = np.array(roll_pitch_yaw(frame.rotation))
        resolution = _GYRO_RESOLUTION
        self.assumed["imu.gyro_resolution"] = "A typical gyroscope."
        if self._relative:
            resolution = self._relative.gyro_resolution
            self._inherit("imu.gyro_resolution")
        return {
            "position": _fixed(frame.position),
            "quaternion": _fixed(quaternion_from_angles(*angles)),
            "gyro_resolution": resolution,
        }

    def _legs(self) -> dict[str, Any]:
        legs = {leg: self._leg(index, np.ones(3)) for index, leg in enumerate(LEGS)}
        for right in (0, 2):
            if legs[LEGS[right]] == self._leg(right + 1, REFLECTION):
                legs[LEGS[right]] = {"mirror_of": LEGS[right + 1]}
        return legs

    def _leg(self, leg: int, signs: np.ndarray) -> dict[str, Any]:
        """One leg's section, with each coordinate multiplied by its sign."""
        values: dict[str, Any] = {}
        for joint, part in enumerate(PARTS, 3 * leg):
            position = _fixed(signs * self._structure.joint_positions[joint])
            link = self._links[joint].transformed(np.diag(signs))
            values[part] = {"position": position, **_link_values(link)}
        values["foot"] = _fixed(signs * self._structure.foot_positions[leg])
        return values


def _link_values(link: Link) -> dict[str, Any]:
    decimals = 5 - math.floor(math.log10(max(link.inertia)))
    return {
        "mass": _significant(link.mass, 6).item(),
        "centre": _fixed(link.centre),
        "inertia": _fixed(link.inertia, decimals),
    }


def _fixed(values: Any, decimals: int = 6) -> Any:
    """Plain rounded numbers. Adding zero turns -0.0 into 0.0."""
    return (np.round(values, decimals) + 0.0).tolist()


def _significant(values: Any, digits: int) -> np.ndarray:
    rounded = [float(f"{value:.{digits}g}") + 0.0 for value in np.ravel(values)]
    return np.reshape(rounded, np.shape(values))


def _shortest(values: list[Any]) -> list[Any]:
    """Three values in place of twelve, if all legs have the same."""
    return values[:3] if values == values[:3] * 4 else values


def _per_joint(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return values
    return _shortest(_significant(values, 6).tolist())


def _typical_motors(torque_limit: np.ndarray) -> dict[str, np.ndarray]:
    """Armature and friction for motors with these peak torques."""
    size = torque_limit / _TYPICAL_TORQUE
    return {
        "armature": _TYPICAL_ARMATURE * size,
        "viscous_friction": _TYPICAL_VISCOUS_FRICTION * np.sqrt(size),
        "dry_friction": _TYPICAL_DRY_FRICTION * np.sqrt(size),
    }


def _full_torque_speed(speed_limit: np.ndarray, scale: Scale) -> np.ndarray:
    """A low top speed is set by the drive's controller, not by its voltage."""
    is_slow = speed_limit * scale.time < _SLOW_DRIVE
    return speed_limit * np.where(is_slow, 0.8, 0.45)


def _scaled_gains(
    scale: Scale, torque_limit: np.ndarray, knee_inertia: float
) -> dict[str, float]:
    """Gains with which the robot sags by the same angles as a Go2 does.

    `knee_inertia` is that of a calf with its rotor, about the knee, kg m^2.
    """
    go2 = Robot.load("go2").gains
    stiffness = min(scale.torque, _STIFFEST * torque_limit.mean() / go2.policy_kp)
    damping = stiffness * scale.time
    highest_kd = knee_inertia / _SHORTEST_STOP
    return {
        "stand_kp": go2.stand_kp * stiffness,
        "stand_kd": min(go2.stand_kd * damping, highest_kd),
        "damping_kd": min(go2.damping_kd * damping, highest_kd),
        "policy_kp": go2.policy_kp * stiffness,
        "policy_kd": min(go2.policy_kd * damping, highest_kd),
    }


def _speed_limits(
    scale: Scale, speed_limit: np.ndarray, height: float
) -> dict[str, Any]:
    """Caps on the command and on the joints, for hips that stand `height` high, m."""
    go2 = Robot.load("go2").limits
    motors = speed_limit.reshape(4, 3)
    # A thigh sweeps forwards and back, so it carries the trunk at half its top speed.
    fastest = 0.5 * motors[:, 1].min() * height
    share = min(1.0, fastest / (go2.velocity[0] * scale.speed))
    velocity = share * np.multiply(go2.velocity, [scale.speed] * 2 + [1 / scale.time])
    # A landing drives a joint faster than a slow motor could.
    landing = np.array([20.0, 20.0, go2.max_joint_speed[2]]) / scale.time
    return {
        "velocity": velocity,
        "max_joint_speed": np.maximum(1.1 * motors.max(0), landing),
    }


def _height_limits(
    standing_depth: float, folded_depth: float, hip_height: float, foot_radius: float
) -> dict[str, float]:
    """Depths are the feet's below the base origin, and the hips are above it, m."""
    hips_above_ground = hip_height + standing_depth + foot_radius
    return {
        "fallen_tilt": Robot.load("go2").limits.fallen_tilt,
        "fallen_height": _FALLEN_SHARE * hips_above_ground - hip_height,
        "lying_depth": folded_depth + _LYING_SHARE * (standing_depth - folded_depth),
    }
