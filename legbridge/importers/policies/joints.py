"""The joint orders that trainers use, and values given by joint, part or pattern."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from legbridge.errors import InputError, unknown_name
from legbridge.robot import PARTS, Robot
from legbridge.validation import count

ORDERS = ("by-joint", "by-leg", "motor", "motor-by-joint")
_MOST_REPEATS = 8  # in a regular expression; with more, matching can take for ever


def not_twelve_joints(evidence: str) -> InputError:
    return InputError(
        f"{evidence}: this policy is for another set of joints than a quadruped's 12; "
        "give one for three joints in each of four legs"
    )


def outputs_gains(evidence: str) -> InputError:
    return InputError(
        f"{evidence}, and a bundle has fixed gains; run a policy that outputs gains as "
        "a controller of your own, as docs/controllers.md shows"
    )


def not_twelve_actions(evidence: str, actions: int) -> InputError:
    """Gains come for each part, leg or joint, as kp alone or with kd."""
    if actions - 12 not in (3, 4, 6, 8, 12, 24):
        return not_twelve_joints(evidence)
    unless = "" if actions % 12 == 0 else " unless it drives wheels or an arm"
    return outputs_gains(
        f"{evidence} for 12 joints, so it seems to output their gains too{unless}"
    )


def named_order(name: str, robot: Robot) -> tuple[str, ...]:
    """The robot's joints in one of `ORDERS`."""
    legs = [robot.joint_names[start : start + 3] for start in range(0, 12, 3)]
    if not name.startswith("motor"):
        # NVIDIA's simulators sort legs by name: FL, FR, RL, RR or LF, LH, RF, RH.
        legs.sort()
    groups = zip(*legs) if name.endswith("by-joint") else legs
    return tuple(joint for group in groups for joint in group)


def order_name(joints: Sequence[str], robot: Robot) -> str:
    """What ``--joint-order`` takes for `joints`."""
    names = [name for name in ORDERS if named_order(name, robot) == tuple(joints)]
    return names[0] if names else ",".join(joints)


def read_order(name: str, value: Any, robot: Robot) -> tuple[str, ...]:
    """The robot's joint names, from an order's name or from other spellings of them."""
    if isinstance(value, str):
        order = value.replace("_", "-")
        if order not in ORDERS:
            raise unknown_name("joint order", value, ORDERS)
        return named_order(order, robot)
    if isinstance(value, (list, tuple)) and len(value) != 12:
        raise not_twelve_joints(f"{name} lists {len(value)} joints")
    return robot.all_joints(value, name)


def picked(name: str, indices: Sequence[Any], joints: Sequence[str]) -> list[str]:
    return [joints[count(name, index, 0, len(joints) - 1)] for index in indices]


def order_from_indices(
    name: str, indices: Sequence[Any], joints: Sequence[str]
) -> tuple[str, ...]:
    if len(indices) != 12:
        raise not_twelve_joints(f"{name} has {len(indices)} entries")
    order = tuple(picked(name, indices, joints))
    if len(set(order)) != 12:
        raise InputError(f"{name} must name each of the 12 joints once; correct it")
    return order


def part_of(joint: str, robot: Robot) -> int:
    """0 for a hip, 1 for a thigh and 2 for a calf."""
    return robot.joint_names.index(joint) % 3


def matching(name: str, pattern: Any, robot: Robot) -> list[str]:
    """The joints that `pattern` means, in motor order. There is at least one.

    It is a part such as ``hip``, a joint's name, or a regular expression.
    """
    found = _matches(name, str(pattern), robot)
    if not found:
        raise InputError(
            f"{name} has {str(pattern)!r:.60}, which matches no joint of the robot "
            f"{robot.name} ({', '.join(robot.joint_names[:3])}, ...); if the policy is "
            "for another set of joints, choose its robot with --robot"
        )
    return found


def beyond_the_legs(name: str, patterns: Sequence[Any], robot: Robot) -> list[Any]:
    """Those of `patterns` that are for other joints, such as an arm's.

    There are none unless the rest name every thigh and calf. Otherwise they are more
    likely another robot's names for those.
    """
    found = {pattern: _matches(name, str(pattern), robot) for pattern in patterns}
    named = {joint for joints in found.values() for joint in joints}
    if any(part_of(one, robot) and one not in named for one in robot.joint_names):
        return []
    return [pattern for pattern, joints in found.items() if not joints]


def _matches(name: str, text: str, robot: Robot) -> list[str]:
    if text in PARTS:
        return list(robot.joint_names[PARTS.index(text) :: 3])
    repeats = len(re.findall("[*+?{]", text))
    if re.search(r"\)[*+{]", text) or repeats > _MOST_REPEATS:
        raise InputError(
            f"{name}: the pattern {text!r:.60} is too intricate; name the joints"
        )
    try:
        expression = re.compile(text)
    except re.error as error:
        raise InputError(
            f"{name}: {text!r:.60} is not a regular expression ({error}); "
            "name the joints"
        ) from None
    found = [
        joint
        for joint in robot.joint_names
        if any(map(expression.fullmatch, _spellings(joint)))
    ]
    index = None if found else robot.joint_index(text)
    return found if index is None else [robot.joint_names[index]]


def _spellings(joint: str) -> tuple[str, str]:
    bare = re.sub("_joint$", "", joint)
    return bare, f"{bare}_joint"


def by_name(
    name: str, value: Any, joints: Sequence[str], robot: Robot, otherwise: Any = None
) -> dict[str, Any]:
    """A value for each of `joints`.

    `value` is one for all, one for each part, a list in the order of `joints`, or a
    mapping of patterns, in which the first that matches a joint decides.
    """
    if isinstance(value, Mapping):
        found: dict[str, Any] = {}
        for pattern, entry in value.items():
            for joint in matching(name, pattern, robot):
                found.setdefault(joint, entry)
        lacking = [joint for joint in joints if joint not in found]
        if lacking and otherwise is None:
            raise InputError(f"{name} has no value for {lacking[0]}; add one")
        return {joint: found.get(joint, otherwise) for joint in joints}
    values = list(value) if isinstance(value, (list, tuple)) else [value]
    if len(values) == len(joints):
        return dict(zip(joints, values))
    if len(values) not in (1, 3):
        raise InputError(
            f"{name} must be 1 value, 3 (hip, thigh, calf) or one per joint, "
            f"not {len(values)}"
        )
    return {joint: values[part_of(joint, robot) % len(values)] for joint in joints}
