"""Derive a standing and a folded pose from the geometry of the legs."""

from __future__ import annotations

import itertools
from typing import Sequence

import numpy as np

from legbridge.errors import InputError
from legbridge.importers.descriptions.structure import Structure
from legbridge.robot.conventions import GRAVITY, LEFT
from legbridge.robot.kinematics import Kinematics

# Distances are shares of the leg's length.
_EXTENSIONS = (0.73, 0.77, 0.81, 0.85)  # the Go2's, then straighter for weaker knees
_OTHER_EXTENSIONS = (0.65, 0.55, 0.9, 0.45)  # for joints whose ranges allow no other
_SPLAYS = (0.0, 0.15, 0.35, 0.6)  # outwards, for legs that cannot hang straight down
_FOLDED_EXTENSION = 0.24  # the Go2's
_LEAN = 0.2  # how far the feet move towards the knees, as a share of the way
_REACHED = 1e-4
_SINGULAR = 0.02  # the Jacobian's determinant, in cubed leg lengths; a Go2's is 0.18

_KNEE_LOAD = 0.5  # the share of a knee's torque that standing on two legs may take
_STANDING_MARGIN = 0.15  # rad from the ends of a joint's range
_FOLDED_MARGIN = 0.05  # rad
_STARTS = np.array(list(itertools.product((0.2, 0.5, 0.8), repeat=3)))


class PoseFinder:
    """Searches within the joints' ranges, which are infinite where there are none."""

    def __init__(
        self, structure: Structure, q_min: np.ndarray, q_max: np.ndarray
    ) -> None:
        self._structure = structure
        self._length = structure.leg_length
        self._q_min = q_min
        self._q_max = q_max
        self._kinematics = Kinematics(
            structure.joint_positions,
            structure.joint_axes,
            structure.foot_positions,
            q_min,
            q_max,
        )
        self.hip_height = float(structure.anchors[0::3, 2].mean())
        """The height of the hips in the base frame, m."""

    def keyframe(self, poses: Sequence[dict[str, float]]) -> dict[str, float]:
        """The first of a description's own `poses` in which it stands, or nothing."""
        for angles in poses:
            pose = np.array([angles[joint.name] for joint in self._structure.joints])
            feet = self._kinematics.feet(pose)
            extensions = (self.hip_height - feet[:, 2]) / self._length
            is_level = np.ptp(extensions) < 0.05 and 0.55 < extensions.mean() < 0.9
            if is_level and self._is_inside(pose, _STANDING_MARGIN).all():
                return angles
        return {}

    def standing(
        self, mass: float, centre: np.ndarray, torque_limit: np.ndarray
    ) -> np.ndarray:
        """Feet under the thighs and around the `centre` of mass, with bent knees."""
        for splay in _SPLAYS:
            straightest = None
            for extension in _EXTENSIONS:
                pose = self._balanced(self._stance(centre, extension, splay))
                if pose is None:
                    continue
                straightest = pose
                levers = np.abs(self._kinematics.legs(pose).jacobians[:, 2, 2])
                load = mass * GRAVITY / 2 * levers / torque_limit[2::3]
                if load.max() <= _KNEE_LOAD:
                    break
            if straightest is not None:
                return straightest
            for extension in _OTHER_EXTENSIONS:
                pose = self._balanced(self._stance(centre, extension, splay))
                if pose is not None:
                    return pose
        raise InputError(
            "no pose within the joints' ranges puts the feet below the hips; check "
            f"the ranges and axes, and that {self._structure.base.name} has z up"
        )

    def folded(self, standing: np.ndarray, least_depth: float) -> np.ndarray:
        """Sink straight down, at most until the feet are `least_depth` deep, m."""
        feet = self._kinematics.feet(standing)
        highest = min(self.hip_height - _FOLDED_EXTENSION * self._length, -least_depth)
        pose = standing
        for height in np.linspace(feet[:, 2].mean(), highest, 25)[1:]:
            feet[:, 2] = height
            lower = self._kinematics.inverse(feet, pose)
            is_inside = self._is_inside(lower, _FOLDED_MARGIN)
            if not (self._reaches(lower, feet) & is_inside).all():
                break
            pose = lower
        if pose is standing:
            raise InputError(
                "the joints' ranges, or the trunk's shape, leave the standing robot "
                "no room to sink; check them"
            )
        return pose

    def _stance(self, centre: np.ndarray, extension: float, splay: float) -> np.ndarray:
        """Where the feet should be, shape (4, 3)."""
        structure = self._structure
        hips = structure.anchors[0::3]
        thighs = structure.anchors[1::3]
        # No joint changes how far a foot is from its hip along the knee's axis.
        feet = self._kinematics.feet(np.zeros(12))
        offsets = np.abs(((feet - hips) * structure.joint_axes[2::3]).sum(1))
        width = min(offsets.mean(), 0.5 * self._length) + splay * self._length
        farthest = 0.1 * self._length
        shift = np.clip(centre[0] - thighs[:, 0].mean(), -farthest, farthest)
        x = np.repeat(thighs[:, 0].reshape(2, 2).mean(1), 2) + shift
        y = hips[:, 1] + LEFT * width
        z = np.full(4, self.hip_height - extension * self._length)
        return np.stack([x, y, z], 1)

    def _balanced(self, feet: np.ndarray) -> np.ndarray | None:
        """A pose with the feet moved from `feet` a little towards the knees.

        The legs' own mass lies that way, and so does the trunk once the joints give.
        """
        pose = self._solve(feet)
        if pose is None:
            return None
        knees = self._kinematics.joints(pose)[:, 2]
        shift = _LEAN * (knees - feet)[:, 0].mean()
        shifted = self._solve(feet + np.array([shift, 0, 0]))
        return pose if shifted is None else shifted

    def _solve(self, feet: np.ndarray) -> np.ndarray | None:
        """The most natural pose with these `feet`, or None if there is none."""
        limited = np.isfinite(self._q_min)
        middle = np.zeros(12)
        middle[limited] = (self._q_min[limited] + self._q_max[limited]) / 2
        width = np.minimum(self._q_max - self._q_min, 2 * np.pi)
        starts = middle + (np.tile(_STARTS, 4) - 0.5) * width
        poses = self._kinematics.inverse(feet, starts)
        poses = middle + (poses - middle + np.pi) % (2 * np.pi) - np.pi

        legs = self._kinematics.legs(poses)
        knees = self._kinematics.joints(poses)[..., 2, :]
        usable = self._reaches(poses, feet) & self._is_inside(poses, _STANDING_MARGIN)
        usable &= np.abs(np.linalg.det(legs.jacobians)) > _SINGULAR * self._length**3
        usable &= knees[..., 2] > feet[:, 2] + 0.1 * self._length
        if not usable.any(0).all():
            return None

        # Prefer a leg whose plane is upright, then joints in the middle of their
        # ranges, and then, if that leaves a tie, a knee that points backwards.
        backwards = knees[..., 0] < feet[:, 0]
        cost = 20 * np.abs(legs.axes[..., 2, 2])
        cost += np.abs(poses - middle).reshape(-1, 4, 3).sum(-1)
        cost += 0.2 * ~backwards
        cost[~usable] = np.inf
        # The two knees of a pair point the same way, if they can.
        for pair in (slice(0, 2), slice(2, 4)):
            options = [
                np.where(backwards[:, pair] == direction, cost[:, pair], np.inf)
                for direction in (True, False)
            ]
            best = min(options, key=lambda option: option.min(0).sum())
            if np.isfinite(best.min(0)).all():
                cost[:, pair] = best
        return poses.reshape(-1, 4, 3)[cost.argmin(0), range(4)].ravel()

    def _reaches(self, pose: np.ndarray, feet: np.ndarray) -> np.ndarray:
        """For each leg, shape (..., 4)."""
        error = np.linalg.norm(self._kinematics.feet(pose) - feet, axis=-1)
        return error < _REACHED * self._length

    def _is_inside(self, pose: np.ndarray, margin: float) -> np.ndarray:
        """For each leg, whether all its joints have room to move, shape (..., 4)."""
        room = np.minimum(pose - self._q_min, self._q_max - pose)
        inside = room >= np.minimum(margin, 0.2 * (self._q_max - self._q_min))
        return inside.reshape(*pose.shape[:-1], 4, 3).all(-1)
