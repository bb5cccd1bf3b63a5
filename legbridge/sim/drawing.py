"""What a picture shows: in `render`, in the live view and in the reports' replays."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence

import mujoco
import numpy as np

from legbridge.robot import Robot, appearance, shapes
from legbridge.robot.conventions import LINKS
from legbridge.robot.shapes import Colour, Shape
from legbridge.rotations import quaternion_product, rotation_matrix, turn_about
from legbridge.sim.plant import Plant
from legbridge.sim.robot_model import find_robot
from legbridge.sim.terrain import Terrain

GROUND_COLOUR = (0.8, 0.76, 0.68)
_LEVEL = Terrain()
_GEOM = mujoco.mjtGeom
_ROUND_KINDS = {
    _GEOM.mjGEOM_SPHERE: "sphere",
    _GEOM.mjGEOM_ELLIPSOID: "sphere",
    _GEOM.mjGEOM_CYLINDER: "cylinder",
}


class Drawing(NamedTuple):
    """A robot and its ground, as plain shapes."""

    robot: Robot
    links: Mapping[str, Sequence[Shape]]
    """By the name of the link, and in its frame."""
    scenery: Sequence[Shape]
    """In the frame of the floor."""
    floor: np.ndarray
    """The quaternion that turns that frame into the world's."""

    @classmethod
    def on_terrain(cls, robot: Robot, terrain: Terrain = _LEVEL) -> Drawing:
        scenery = [
            Shape(
                "box",
                tuple(2 * half for half in box.half_size),
                box.centre,
                tuple(box.quaternion),
                GROUND_COLOUR,
            )
            for box in terrain.boxes
        ]
        return cls(robot, appearance.shapes(robot), scenery, terrain.quaternion)

    @classmethod
    def of(cls, plant: Plant) -> Drawing:
        """A user's own model is drawn by its shapes, and ours as the robot looks."""
        if not plant.is_users_model:
            return cls.on_terrain(plant.robot, plant.terrain)
        shown = model_shapes(plant.model, plant.robot, plant.terrain)
        return cls(plant.robot, *shown, plant.terrain.quaternion)

    def link_poses(
        self, position: np.ndarray, quaternion: np.ndarray, q: np.ndarray
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each link's position and quaternion, given the base's and the angles."""
        robot = self.robot
        poses = {"base": (position, quaternion)}
        for joint, name in enumerate(LINKS):
            origin, turn = poses[LINKS[joint - 1] if joint % 3 else "base"]
            poses[name] = (
                origin + rotation_matrix(turn) @ robot.joint_positions[joint],
                quaternion_product(turn, turn_about(robot.joint_axes[joint], q[joint])),
            )
        return poses


def model_shapes(
    model: mujoco.MjModel, robot: Robot, terrain: Terrain = _LEVEL
) -> tuple[dict[str, list[Shape]], list[Shape]]:
    """The robot's shapes by link, as in `appearance.shapes`, and the fixed scenery."""
    placement = find_robot(model, robot, "the model")
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[placement.joints]] = 0
    mujoco.mj_kinematics(model, data)
    # With all angles at zero, each link's frame has the base's axes.
    axes = data.xmat[placement.base].reshape(3, 3)
    offsets = robot.joint_positions.reshape(4, 3, 3).cumsum(1).reshape(12, 3)
    origins = dict(zip(("base", *LINKS), [np.zeros(3), *offsets]))
    names = dict(zip(model.jnt_bodyid[placement.joints], LINKS))
    names[model.body_rootid[placement.base]] = "base"

    links: dict[str, list[Shape]] = {name: [] for name in origins}
    scenery: list[Shape] = []
    for geom in filter(lambda index: _is_drawn(model, index), range(model.ngeom)):
        position = data.geom_xpos[geom]
        rotation = data.geom_xmat[geom].reshape(3, 3)
        body = model.geom_bodyid[geom]
        while body and body not in names:
            body = model.body_parentid[body]
        if body:
            name = names[body]
            local = (position - data.xpos[placement.base]) @ axes - origins[name]
            colour = shapes.SHELL if name == "base" else shapes.METAL
            links[name] += _shapes(model, geom, local, axes.T @ rotation, colour)
        elif not model.body_weldid[model.geom_bodyid[geom]]:
            to_floor = terrain.rotation.T
            pose = (to_floor @ position, to_floor @ rotation)
            scenery += _shapes(model, geom, *pose, GROUND_COLOUR)
    return links, scenery


def _is_drawn(model: mujoco.MjModel, geom: int) -> bool:
    """A mesh is drawn as its bounding box, and only if it can touch something."""
    kind = _GEOM(model.geom_type[geom])
    if kind == _GEOM.mjGEOM_MESH:
        return bool(model.geom_contype[geom] or model.geom_conaffinity[geom])
    return kind not in (_GEOM.mjGEOM_PLANE, _GEOM.mjGEOM_HFIELD)


def _shapes(
    model: mujoco.MjModel,
    geom: int,
    position: np.ndarray,
    rotation: np.ndarray,
    colour: Colour,
) -> Iterator[Shape]:
    kind = _GEOM(model.geom_type[geom])
    if kind == _GEOM.mjGEOM_CAPSULE:
        radius, half_length, _ = model.geom_size[geom]
        half = half_length * rotation[:, 2]
        yield from shapes.capsule(position - half, position + half, radius, colour)
        return
    centre, half_size = model.geom_aabb[geom].reshape(2, 3)
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, rotation.ravel())
    yield Shape(
        kind=_ROUND_KINDS.get(kind, "box"),
        size=tuple(2 * half_size),
        position=tuple(position + rotation @ centre),
        quaternion=tuple(quaternion),
        colour=colour,
    )
