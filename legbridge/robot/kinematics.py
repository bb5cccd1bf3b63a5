"""Where the feet are, how they move and what they bear. Vectors are in the base frame.

At q = 0 every link's frame has the base's axes, so a joint is just a position and an
axis. Its rotation is a sum of three constant matrices, times 1, cos q and sin q. A
leg's three rotations are multiplied out once, which leaves 27 exact terms for each
vector. A pose then costs one matrix product, on NumPy arrays or on torch tensors.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Callable, NamedTuple

import numpy as np

from legbridge.arrays import Array, frozen, namespace
from legbridge.robot.conventions import OPPOSITE, REFLECTION

_FORCE_DAMPING = 1e-8  # m^2; keeps the force finite where a leg is straight
_STEP_DAMPING = 1e-6  # m^2; likewise for a step of the inverse kinematics
_LONGEST_STEP = 0.4  # rad; a longer step could jump to the other knee direction
_ITERATIONS = 40
_CONVERGED = 1e-9  # rad

_NO_ROTATION = np.array([np.eye(3), np.zeros((3, 3)), np.zeros((3, 3))])
# The derivative of a + b cos q + c sin q is c cos q - b sin q.
_DERIVATIVE = np.array([[0, 0, 0], [0, 0, 1], [0, -1, 0]])


class Legs(NamedTuple):
    """All four legs at one instant, with the batch axes of the joint angles first."""

    feet: Array
    """The centres of the feet, m, shape (..., 4, 3)."""
    jacobians: Array
    """[leg, xyz, joint]: a foot's velocity per unit of a joint's speed, m."""
    axes: Array
    """[leg, xyz, joint]: the joints' axes, the Jacobians of the feet's rotation."""


class Kinematics:
    """Four chains of three revolute joints. Angles `q` have shape (..., 12)."""

    def __init__(
        self,
        joint_positions: np.ndarray,
        joint_axes: np.ndarray,
        foot_positions: np.ndarray,
        q_min: np.ndarray | float = -np.inf,
        q_max: np.ndarray | float = np.inf,
        standing_pose: np.ndarray | None = None,
    ) -> None:
        """Each position is measured from the joint before it, at q = 0."""
        self._q_min = q_min
        self._q_max = q_max
        self._standing_pose = np.zeros(12) if standing_pose is None else standing_pose

        positions = joint_positions.reshape(4, 3, 3)
        axes = joint_axes.reshape(4, 3, 3)
        terms = [
            _leg_terms(positions[leg], axes[leg], foot_positions[leg])
            for leg in range(4)
        ]
        self._terms: dict[str, Array] = {
            name: np.array([leg[name] for leg in terms]) for name in terms[0]
        }

    def converted(self, convert: Callable[[np.ndarray], Array]) -> Kinematics:
        """A copy for another array type, such as ``convert=torch.tensor``."""
        other = copy.copy(self)
        other._terms = {name: convert(terms) for name, terms in self._terms.items()}
        return other

    @property
    def leg_terms(self) -> Array:
        """What `legs` multiplies, for graphs that do the same: shape (4, 27, 3, 7).

        The 27 rows are the products of 1, cos and sin of a leg's three angles. The
        seven columns are the foot, its Jacobian and the joints' axes.
        """
        return self._terms["legs"].reshape(4, 27, 3, 7)

    def feet(self, q: Array) -> Array:
        """The centres of the feet, m, shape (..., 4, 3)."""
        return self._evaluate("feet", q)[..., 0]

    def joints(self, q: Array) -> Array:
        """[leg, joint, xyz]: where the joints are, m, shape (..., 4, 3, 3)."""
        return self._evaluate("joints", q).swapaxes(-1, -2)

    def legs(self, q: Array) -> Legs:
        """The feet with their Jacobians."""
        columns = self._evaluate("legs", q)
        return Legs(columns[..., 0], columns[..., 1:4], columns[..., 4:])

    def inverse(
        self,
        feet: np.ndarray,
        start: np.ndarray | None = None,
        iterations: int = _ITERATIONS,
    ) -> np.ndarray:
        """The angles that put the feet at `feet` (..., 4, 3), on NumPy arrays only.

        The search begins at `start`, by default the standing pose, and keeps its knee
        directions. A foot that is out of reach, or beyond a joint's range, ends nearby.
        """
        q = self._standing_pose if start is None else start
        for _ in range(iterations):
            legs = self.legs(q)
            error = (feet - legs.feet)[..., None]
            # Damping that grows with the error keeps a leg that cannot reach calm.
            damping = _STEP_DAMPING + (error**2).sum(-2, keepdims=True)
            transposed = legs.jacobians.swapaxes(-1, -2)
            normal = transposed @ legs.jacobians + damping * np.eye(3)
            step = np.linalg.solve(normal, transposed @ error)[..., 0]
            longest = np.abs(step).max(-1, keepdims=True)
            step *= _LONGEST_STEP / np.maximum(longest, _LONGEST_STEP)
            q = q + step.reshape(*step.shape[:-2], 12)
            q = np.clip(q, self._q_min, self._q_max)
            if longest.max() < _CONVERGED:
                break
        return q

    def _evaluate(self, name: str, q: Array) -> Array:
        """The vectors `name` of `_leg_terms` as columns, shape (..., 4, 3, n)."""
        xp = namespace(q)
        # The batch goes last, where each operation runs over it in one pass.
        angles = q.reshape(-1, 12).T.reshape(4, 3, -1)
        factors = xp.stack([xp.ones_like(angles), xp.cos(angles), xp.sin(angles)], 2)
        hip = factors[:, 0, :, None, None]
        thigh = factors[:, 1, None, :, None]
        knee = factors[:, 2, None, None, :]
        products = (hip * thigh * knee).reshape(4, 27, -1)
        terms = self._terms[name]
        vectors = (products.swapaxes(1, 2) @ terms).swapaxes(0, 1)
        return vectors.reshape(*q.shape[:-1], 4, 3, terms.shape[-1] // 3)


def _leg_terms(
    positions: np.ndarray, axes: np.ndarray, foot: np.ndarray
) -> dict[str, np.ndarray]:
    """The vectors that `Kinematics` returns for one leg, each as 27 rows of terms."""
    rotations = [_rotation_terms(axis) for axis in axes]

    def turned(vector: np.ndarray, joints: int) -> np.ndarray:
        """`vector` turned by the leg's first `joints`: [hip, thigh, knee, xyz]."""
        chain = [*rotations[:joints], *[_NO_ROTATION] * (3 - joints)]
        return np.einsum("aij,bjk,ckl,l->abci", *chain, vector)

    segments = [turned(offset, i) for i, offset in enumerate([*positions, foot])]
    *joints, centre = np.cumsum(segments, axis=0)
    jacobian = [
        np.einsum("Aa,abci->Abci", _DERIVATIVE, centre),
        np.einsum("Bb,abci->aBci", _DERIVATIVE, centre),
        np.einsum("Cc,abci->abCi", _DERIVATIVE, centre),
    ]
    turned_axes = [turned(axis, i) for i, axis in enumerate(axes)]
    columns = {
        "feet": [centre],
        "joints": joints,
        "legs": [centre, *jacobian, *turned_axes],
    }
    return {name: np.stack(each, -1).reshape(27, -1) for name, each in columns.items()}


def _rotation_terms(axis: np.ndarray) -> np.ndarray:
    """Rodrigues' formula: the matrices that multiply 1, cos q and sin q."""
    along = np.outer(axis, axis)
    return np.array([along, np.eye(3) - along, np.cross(np.eye(3), axis)])


def ground_forces(jacobians: np.ndarray, tau: np.ndarray) -> np.ndarray:
    """The ground's force on each foot that balances `tau`, N, shape (..., 4, 3)."""
    normal = jacobians @ jacobians.swapaxes(-1, -2) + _FORCE_DAMPING * np.eye(3)
    torques = tau.reshape(*tau.shape[:-1], 4, 3, 1)
    return -np.linalg.solve(normal, jacobians @ torques)[..., 0]


def poses_around(pose: np.ndarray) -> np.ndarray:
    """`pose`, and poses that turn each joint of a leg either way, shape (7, 12)."""
    turns = 0.5 * np.concatenate([np.zeros((1, 3)), np.eye(3), -np.eye(3)])
    return pose + np.tile(turns, 4)


def foot_distance(first: Kinematics, second: Kinematics, pose: np.ndarray) -> float:
    """How far apart two sets of legs put a foot for the same angles near `pose`, m."""
    poses = poses_around(pose)
    return float(np.linalg.norm(first.feet(poses) - second.feet(poses), axis=-1).max())


def limb_length(segments: np.ndarray, axes: np.ndarray) -> float:
    """The mean length of four `segments` across their joints' `axes`, m."""
    return float(np.linalg.norm(np.cross(segments, axes), axis=-1).mean())


@dataclass(frozen=True, eq=False)
class Mirror:
    """Each joint takes the value of the joint `order`, times `sign`, plus `offset`."""

    order: np.ndarray
    sign: np.ndarray
    offset: np.ndarray
    """rad. It is zero unless opposite joints have different zeros."""

    def angles(self, q: np.ndarray) -> np.ndarray:
        """The mirror image of the pose `q`, shape (..., 12)."""
        return self.rates(q) + self.offset

    def rates(self, values: np.ndarray) -> np.ndarray:
        """The mirror image of speeds, torques or differences of angles."""
        return self.sign * values[..., self.order]


def find_mirror(
    kinematics: Kinematics, pose: np.ndarray, tolerance: float
) -> Mirror | None:
    """None unless the mirrored feet are within `tolerance` (m) around `pose`."""
    order = np.arange(12).reshape(4, 3)[OPPOSITE, :].ravel()
    order.flags.writeable = False
    legs = kinematics.legs(pose)
    image = kinematics.inverse(_reflected(legs.feet), pose)
    # A reflection reverses the sense of a rotation.
    image_axes = -REFLECTION[:, None] * legs.axes[OPPOSITE, :, :]
    sign = np.sign((kinematics.legs(image).axes * image_axes).sum(-2)).ravel()
    offset = image - sign * pose[order]
    offset = (offset - sign * offset[order]) / 2  # so that mirroring twice is exact

    poses = poses_around(pose)
    wanted = _reflected(kinematics.feet(poses))
    # Small offsets only make up for the rounding of a description, so try without.
    for candidate in (np.zeros(12), offset):
        mirror = Mirror(order, frozen(sign), frozen(candidate))
        error = kinematics.feet(mirror.angles(poses)) - wanted
        if np.linalg.norm(error, axis=-1).max() < tolerance:
            return mirror
    return None


def _reflected(feet: np.ndarray) -> np.ndarray:
    return REFLECTION * feet[..., OPPOSITE, :]
