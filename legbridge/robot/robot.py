"""Everything that depends on which quadruped is meant, as one immutable value."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Callable, ClassVar, Iterable, Mapping

import numpy as np

from legbridge import validation, yaml_files
from legbridge.arrays import Array, frozen
from legbridge.errors import InputError, blame, unknown_name
from legbridge.files import read_bytes, shipped
from legbridge.robot.conventions import FORE, LEFT, LEGS, PARTS, Scale
from legbridge.robot.file import (
    FORMAT_VERSION,
    JOINT_BOUNDS,
    RADII,
    merged,
    read_fields,
)
from legbridge.robot.kinematics import (
    Kinematics,
    Mirror,
    find_mirror,
    foot_distance,
    limb_length,
)
from legbridge.robot.names import joint_key, shipped_name_in, shipped_names
from legbridge.robot.parts import Capsule, Gains, Limits, Link

DEFAULT_ROBOT = "go2"
_DESCRIPTION_SUFFIXES = (".urdf", ".xml", ".mjcf", ".xacro", ".sdf")
# As a share of the leg's length. Descriptions of the Go2 differ by 0.5 %, and the Go1,
# which is its nearest relative, differs from it by 4 %.
_SAME_LEGS = 0.015


@dataclass(frozen=True, eq=False, repr=False)
class Robot:
    """A quadruped with three revolute joints in each leg.

    Arrays of twelve follow the legs FR, FL, RR, RL, each from the trunk outwards, with
    the description's own signs and zeros. A link's frame has its origin at its joint,
    and the base's axes when all angles are zero.
    """

    name: str
    driver: str
    """The driver that is used unless another one is asked for."""
    motor_mode: int | None
    """The mode byte that switches a motor on in Unitree's protocol."""

    joint_names: tuple[str, ...]
    joint_positions: np.ndarray
    """Each joint in the frame of the link before it, m, shape (12, 3)."""
    joint_axes: np.ndarray
    """Unit vectors, shape (12, 3)."""
    foot_positions: np.ndarray
    """The centre of each foot in its calf's frame, m, shape (4, 3)."""
    imu_position: np.ndarray
    """In the base frame, m."""
    imu_quaternion: np.ndarray
    """Turns a vector along the IMU's axes into one along the base's."""

    trunk: Link
    """With all that it carries, in the base frame."""
    links: tuple[Link, ...]
    """The link that each joint moves."""

    trunk_size: np.ndarray
    """Length, width and height of the box with which the trunk collides, m."""
    trunk_centre: np.ndarray
    thigh_radius: float
    calf_radius: float
    foot_radius: float
    details: tuple[Capsule, ...]
    """Further shapes, such as a head, which only a fall or an obstacle touches."""

    q_min: np.ndarray
    q_max: np.ndarray
    torque_limit: np.ndarray
    """N m."""
    speed_limit: np.ndarray
    """The speed at which a motor has no driving torque left, rad/s."""
    full_torque_speed: np.ndarray
    """The speed up to which a motor gives its whole torque, rad/s."""
    armature: np.ndarray
    """Rotor inertia seen at the joint, kg m^2."""
    viscous_friction: np.ndarray
    """N m s."""
    dry_friction: np.ndarray
    """N m."""
    q_resolution: np.ndarray
    """The step of the reported angle, rad."""
    dq_resolution: np.ndarray
    """The step of the reported speed, rad/s."""
    gyro_resolution: float
    """The step of the reported angular velocity, rad/s."""

    standing_pose: np.ndarray
    folded_pose: np.ndarray
    """Lying with the feet under the hips, from where it rises without dragging them."""
    gains: Gains
    limits: Limits

    assumed: Mapping[str, str] = field(default_factory=dict)
    """For a robot read from URDF or MJCF: the fields that were assumed, and how."""

    read_description: ClassVar[Callable[[Path], Robot]]
    """Reads URDF and MJCF. That is the desk's work, so `legbridge` itself sets it."""

    def __post_init__(self) -> None:
        for item in fields(self):
            if item.type == "np.ndarray":
                object.__setattr__(self, item.name, frozen(getattr(self, item.name)))

    @classmethod
    def load(cls, source: str | Path | Robot | None = None) -> Robot:
        """A shipped robot by name, or a YAML, URDF or MJCF file. The default is go2."""
        if isinstance(source, Robot):
            return source
        source = source or DEFAULT_ROBOT
        # A shipped name wins over a file of the same name, which ./ selects.
        if isinstance(source, str) and source.lower() in shipped_names():
            return _shipped(source.lower())
        path = Path(source).expanduser()
        if path.is_file():
            is_description = path.suffix.lower() in _DESCRIPTION_SUFFIXES
            return cls.read_description(path) if is_description else _read_yaml(path)
        if path.suffix or len(path.parts) > 1:
            raise InputError(
                f"{source}: no such file; give a robot's YAML, URDF or MJCF file, or "
                f"one of {', '.join(shipped_names())}"
            )
        unknown = unknown_name("robot", str(source), shipped_names())
        raise InputError(f"{unknown}; for another, give its YAML, URDF or MJCF file")

    @classmethod
    def from_dict(cls, values: Any, source: str = "the robot") -> Robot:
        """The inverse of `to_dict`. Error messages begin with `source`."""
        with blame(source):
            robot = cls(**read_fields(values))
            _check_joints(robot)
            _check_geometry(robot)
        return robot

    def to_dict(self) -> dict[str, Any]:
        """The whole robot as plain, versioned data for JSON or YAML."""
        return _to_dict(self)

    def __repr__(self) -> str:
        return f"<Robot {self.name}, {self.mass:.1f} kg>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Robot):
            return NotImplemented
        return self is other or self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.name, self.joint_names))

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a copy's arrays are read-only too.
        return Robot, tuple(getattr(self, item.name) for item in fields(self))

    @cached_property
    def kinematics(self) -> Kinematics:
        return Kinematics(
            self.joint_positions,
            self.joint_axes,
            self.foot_positions,
            self.q_min,
            self.q_max,
            self.standing_pose,
        )

    @cached_property
    def mirror(self) -> Mirror | None:
        """The map that exchanges left and right, or None if the two sides differ."""
        tolerance = _SAME_LEGS * self.leg_length
        return find_mirror(self.kinematics, self.standing_pose, tolerance)

    @cached_property
    def mass(self) -> float:
        """kg."""
        return self.trunk.mass + math.fsum(link.mass for link in self.links)

    @property
    def hip_positions(self) -> np.ndarray:
        """In the base frame, m, shape (4, 3)."""
        return self.joint_positions[0::3]

    @cached_property
    def thigh_length(self) -> float:
        """From the thigh's joint to the knee, in the plane of the leg, m."""
        return limb_length(self.joint_positions[2::3], self.joint_axes[2::3])

    @cached_property
    def calf_length(self) -> float:
        """From the knee to the centre of the foot, in the plane of the leg, m."""
        return limb_length(self.foot_positions, self.joint_axes[2::3])

    @property
    def leg_length(self) -> float:
        """m."""
        return self.thigh_length + self.calf_length

    @cached_property
    def standing_height(self) -> float:
        """Height of the base origin above the ground in the standing pose, m."""
        return self.foot_depth(self.standing_pose) + self.foot_radius

    @cached_property
    def standing_track(self) -> float:
        """Distance between the left and the right feet in the standing pose, m."""
        return float(np.ptp(self.kinematics.feet(self.standing_pose)[:, 1]))

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.leg_length, self.mass)

    def foot_depth(self, q: np.ndarray) -> float:
        """How far the centres of the feet are below the base origin on average, m."""
        return float(-self.kinematics.feet(q)[:, 2].mean())

    def lowest_foot_depth(self, q: np.ndarray, down: np.ndarray) -> float:
        """The same for the lowest foot, along the unit vector `down` (base frame)."""
        return float((self.kinematics.feet(q) @ down).max())

    def is_lying(self, q: np.ndarray) -> bool:
        """Whether the legs are too little extended to be holding the trunk up."""
        return self.foot_depth(q) < self.limits.lying_depth

    def has_no_leg_extended(self, q: np.ndarray) -> bool:
        """A robot on steep stairs may crouch as if it lay, but not with every leg."""
        return bool(-self.kinematics.feet(q)[:, 2].min() < self.limits.lying_depth)

    def is_fallen(self, height: Array, upright: Array) -> Array:
        """Whether the robot is down, which includes lying down on purpose.

        `height` is the base origin's above the ground, m, and `upright` is the cosine
        of the trunk's tilt. Both may be floats, NumPy arrays or torch tensors.
        """
        tilted = upright < math.cos(self.limits.fallen_tilt)
        return tilted | (height < self.limits.fallen_height)

    def joint_index(self, name: str) -> int | None:
        """Which joint `name` means, whatever its case, separators or ``_joint``."""
        if name in self.joint_names:
            return self.joint_names.index(name)
        keys = [joint_key(own) for own in self.joint_names]
        key = joint_key(name)
        return keys.index(key) if keys.count(key) == 1 else None

    def joint_indices(
        self, names: Iterable[str], what: str = "joint_names"
    ) -> list[int]:
        """`joint_index` of each name. Error messages call the list `what`."""
        indices: list[int] = []
        for name in names:
            index = self.joint_index(str(name))
            if index is None:
                raise InputError(
                    f"{what} has {name!r:.60}, which is not a joint of the robot "
                    f"{self.name} ({', '.join(self.joint_names[:3])}, ...); correct "
                    "the name, or choose the right robot with --robot"
                )
            if index in indices:
                raise InputError(
                    f"{what} names {self.joint_names[index]} twice; "
                    "name each joint once"
                )
            indices.append(index)
        return indices

    def all_joints(self, names: Any, what: str) -> tuple[str, ...]:
        """`names`, which must have each joint once, in the robot's own spelling."""
        indices = self.joint_indices(validation.names(what, names), what)
        if len(indices) != len(self.joint_names):
            raise InputError(
                f"{what} must name each of the 12 joints of the robot {self.name} once "
                f"({', '.join(self.joint_names)}), but {len(indices)} are named"
            )
        return tuple(self.joint_names[index] for index in indices)

    def leg_difference(self, other: Kinematics) -> str | None:
        """How the legs `other` differ from this robot's, or None if they do not."""
        distance = foot_distance(self.kinematics, other, self.standing_pose)
        if distance <= _SAME_LEGS * self.leg_length:
            return None
        return f"the same joint angles put their feet {1000 * distance:.0f} mm apart"

    @property
    def is_shipped(self) -> bool:
        """Whether it is one of ours, unchanged."""
        return self.name in shipped_names() and self == _shipped(self.name)

    def has_same_legs(self, other: Robot) -> bool:
        """Whether the same angles put the feet in the same places on both robots.

        Masses, motors and names do not count, so a Go2 with a mast has a Go2's legs.
        """
        return self.leg_difference(other.kinematics) is None

    def require_same_legs(self, other: Robot, what: str) -> None:
        """Refuse `what`, such as a bundle, if it is for a robot with other legs."""
        difference = self.leg_difference(other.kinematics)
        if difference:
            ours = self.name if self.name != other.name else f"this {self.name}"
            raise InputError(
                f"{what} is for the robot {other.name}, not {ours}: {difference}; "
                f"give one that was made for {ours}, or choose the other robot"
            )


def shipped_robot_named(text: str) -> Robot | None:
    """The shipped robot that a name such as ``Unitree-Go2-Flat`` means, if any."""
    name = shipped_name_in(text)
    return Robot.load(name) if name else None


@lru_cache(maxsize=None)
def _shipped(name: str) -> Robot:
    return _read_yaml(shipped(f"config/robots/{name}.yaml"))


def _read_yaml(path: Path) -> Robot:
    with blame(path):
        content = read_bytes(path, yaml_files.LARGEST_YAML)
        values = yaml_files.parse(content, as_text=True)
        if not isinstance(values, dict):
            raise InputError("does not describe a robot; give its YAML, URDF or MJCF")
        if "based_on" in values:
            name = validation.text("based_on", values.pop("based_on")).lower()
            if name not in shipped_names():
                raise unknown_name("robot in based_on", name, shipped_names())
            values = merged({**_shipped(name).to_dict(), "name": path.stem}, values)
    return Robot.from_dict(values, str(path))


def _check_joints(robot: Robot) -> None:
    poses = {"standing": robot.standing_pose, "folded": robot.folded_pose}
    for index, name in enumerate(robot.joint_names):
        low = robot.q_min[index]
        high = robot.q_max[index]
        if low >= high:
            raise InputError(f"joints.q_min of {name} must be below its joints.q_max")
        if robot.full_torque_speed[index] >= robot.speed_limit[index]:
            raise InputError(
                f"joints.full_torque_speed of {name} must be below its "
                "joints.speed_limit"
            )
        for key, pose in poses.items():
            if not low <= pose[index] <= high:
                raise InputError(
                    f"poses.{key} puts {name} at {pose[index]:g} rad; "
                    f"keep it within its range, from {low:g} to {high:g}"
                )


def _check_geometry(robot: Robot) -> None:
    if min(robot.thigh_length, robot.calf_length) < 1e-3:
        raise InputError(
            "legs: a calf's position and its foot must lie off the knee's axis; "
            "check them and joints.axes"
        )
    feet = robot.kinematics.feet(robot.standing_pose)
    corners = np.sign(feet - feet.mean(0))[:, :2]
    if not np.array_equal(corners, np.stack([FORE, LEFT], 1)):
        raise InputError(
            f"legs: in poses.standing the feet are not at the corners {', '.join(LEGS)}"
            "; measure with x forwards and y to the left"
        )
    if np.ptp(feet[:, 2]) > 0.25 * robot.leg_length:
        raise InputError(
            "poses.standing puts the feet at different heights; check the signs of "
            "its angles against joints.axes"
        )
    folded = robot.foot_depth(robot.folded_pose)
    standing = robot.foot_depth(robot.standing_pose)
    if not folded < robot.limits.lying_depth < standing:
        raise InputError(
            "limits.lying_depth must be between the feet's depth in poses.folded "
            f"({folded:.3f} m) and in poses.standing ({standing:.3f} m)"
        )
    if robot.limits.fallen_height >= robot.standing_height:
        raise InputError(
            "limits.fallen_height must be below the height in poses.standing "
            f"({robot.standing_height:.3f} m)"
        )


def _to_dict(robot: Robot) -> dict[str, Any]:
    values = {
        "format_version": FORMAT_VERSION,
        "name": robot.name,
        "driver": robot.driver,
        "motor_mode": robot.motor_mode,
        "joints": {
            "names": robot.joint_names,
            "axes": robot.joint_axes,
            **{key: getattr(robot, key) for key in JOINT_BOUNDS},
        },
        "poses": {"standing": robot.standing_pose, "folded": robot.folded_pose},
        "gains": asdict(robot.gains),
        "limits": asdict(robot.limits),
        "imu": {
            "position": robot.imu_position,
            "quaternion": robot.imu_quaternion,
            "gyro_resolution": robot.gyro_resolution,
        },
        "shapes": {
            "trunk_size": robot.trunk_size,
            "trunk_centre": robot.trunk_centre,
            **{key: getattr(robot, key) for key in RADII},
            "details": [_plain(asdict(capsule)) for capsule in robot.details],
        },
        "trunk": asdict(robot.trunk),
        "legs": {leg: _leg_to_dict(robot, index) for index, leg in enumerate(LEGS)},
    }
    return _plain(values)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (tuple, np.ndarray, np.generic)):
        return np.asarray(value).tolist()
    return value


def _leg_to_dict(robot: Robot, leg: int) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for joint, part in enumerate(PARTS, 3 * leg):
        position = robot.joint_positions[joint]
        values[part] = {"position": position, **asdict(robot.links[joint])}
    values["foot"] = robot.foot_positions[leg]
    return values
