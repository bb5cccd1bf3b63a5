"""Which observation term feeds each input of a LEAPP export.

The kinds are those of the `leapp` package. The connections and the elements' names are
those of Isaac Lab's isaaclab/utils/leapp and of its data classes.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple, Sequence

from legbridge.importers.policies.leapp.manifest import Manifest, Tensor
from legbridge.policy.terms import KINDS

ZERO = -1
"""In place of an index into a term."""

_AS_THEY_ARE = {
    "state/joint/position": "absolute_joint_position",
    "state/joint/velocity": "joint_velocity",
    "state/joint/effort": "joint_torque",
    "state/body/linear_velocity": "base_velocity",
    "state/body/angular_velocity": "angular_velocity",
    "state/body/linear_acceleration": "acceleration",
}
_RAY_HITS = "state/sensor/ray_hit_position"
_COMMAND_ELEMENTS = {
    "lin.*x|v_?x": 0,
    "lin.*y|v_?y": 1,
    "ang.*z|w_?z|yaw_(rate|vel)": 2,
    "lin.*z|v_?z|ang.*[xy]|w_?[xy]": ZERO,
}


class Feed(NamedTuple):
    term: dict[str, Any] | None
    """As a `Draft` holds it. An input of zeros needs none."""
    size: int
    """The term's."""
    picks: Sequence[int]
    """For each value of the input, its index in the term."""


def feeds(manifest: Manifest) -> list[Feed]:
    """One for each of the manifest's inputs."""
    scanners = {_owner(one) for one in manifest.inputs if one.kind == _RAY_HITS}
    return [_feed(tensor, scanners) for tensor in manifest.inputs]


def _feed(tensor: Tensor, scanners: set[str]) -> Feed:
    source = tensor.connection or tensor.name
    is_command = tensor.kind == "command/body/velocity" or (
        not tensor.kind and re.fullmatch("command:.*vel.*", tensor.connection)
    )
    if is_command:
        return _command(tensor)
    if tensor.kind == "state/body/rotation" and tensor.size == 4:
        return _orientation(tensor)
    # Only heights are known on the robot, so the scanner is put at the origin.
    if tensor.kind == _RAY_HITS and tensor.shape[-1:] == (3,):
        points = tensor.size // 3
        picks = [pick for point in range(points) for pick in (ZERO, ZERO, point)]
        return Feed(
            _term(tensor, "height_scan", points=points, scale=-1), points, picks
        )
    if tensor.kind == "state/body/position" and tensor.size == 3:
        if _owner(tensor) in scanners:
            return Feed(None, 0, [ZERO] * 3)
        if not scanners and re.search("root_(link_)?pos_w$", source):
            return Feed(_term(tensor, "base_height"), 1, [ZERO, ZERO, 0])

    name = _AS_THEY_ARE.get(tensor.kind)
    if tensor.kind == "state/vector3d" and "gravity" in source:
        name = "gravity"
    if (
        not name
        or KINDS[name].size != tensor.size
        or re.search("default|target", source)
    ):
        kind = f"the kind {tensor.kind:.60}" if tensor.kind else "no kind"
        return _unknown(tensor, f"has {kind} and {tensor.size} values")
    if source.endswith("_w"):
        return _unknown(tensor, "is in the world frame, and a robot knows only its own")
    joints = {"joints": tensor.elements} if "joint" in name and tensor.elements else {}
    return Feed(_term(tensor, name, **joints), tensor.size, range(tensor.size))


def _command(tensor: Tensor) -> Feed:
    picks = [
        index
        for element in tensor.elements
        for pattern, index in _COMMAND_ELEMENTS.items()
        if re.fullmatch(pattern, element)
    ]
    if not tensor.elements and tensor.size == 3:
        picks = [0, 1, 2]
    if len(picks) != tensor.size:
        return _unknown(tensor, "is not a command of vx, vy and yaw rate")
    return Feed(_term(tensor, "command"), 3, picks)


def _orientation(tensor: Tensor) -> Feed:
    """Isaac Lab has changed the order of its quaternions, so none is assumed."""
    parts = [element[-1:] for element in tensor.elements]
    if sorted(parts) != sorted("wxyz"):
        return _unknown(tensor, "is a quaternion whose elements have no names")
    return Feed(_term(tensor, "orientation"), 4, ["wxyz".index(one) for one in parts])


def _owner(tensor: Tensor) -> str:
    return tensor.connection.rpartition(":")[0]


def _term(tensor: Tensor, name: str | None, **options: Any) -> dict[str, Any]:
    return {"label": tensor.name, "name": name, **options}


def _unknown(tensor: Tensor, problem: str) -> Feed:
    term = _term(tensor, None, problem=problem, size=tensor.size)
    return Feed(term, tensor.size, range(tensor.size))
