"""What is suspicious about a contract, whether or not its policy walks."""

from __future__ import annotations

import math
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from legbridge.errors import InputError
from legbridge.importers.policies.assemble import PER_JOINT, merge
from legbridge.importers.policies.draft import Draft, Overrides, flag_numbers
from legbridge.importers.policies.joints import by_name, order_name, read_order
from legbridge.policy.contract import COMMAND_AXES, Contract
from legbridge.robot import LEGS

_MOTIONS = ("forward", "sideways", "turning")
_PER_LEG = {"kp": "gains", "kd": "gains", "action_scale": "action scales"}
_STIFFEST = 4.0  # times the kp with which legbridge would train the robot


def cautions(
    contract: Contract, drafts: Sequence[Draft], overrides: Overrides
) -> list[str]:
    ranges = merge(drafts, overrides).get("command_ranges")
    files = [draft for draft in drafts if not draft.is_preset]
    return [
        *_contradictions(contract, files, overrides),
        *_command_ranges(contract, ranges),
        *_unequal_legs(contract),
        *_beyond_the_robot(contract),
        *_further_inputs(contract),
    ]


def is_close(first: Any, second: Any) -> bool:
    """Whether two values agree to the three digits to which exporters round."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(
            is_close(first[key], second[key]) for key in first
        )
    if isinstance(first, (list, tuple)) and isinstance(second, (list, tuple)):
        return len(first) == len(second) and all(map(is_close, first, second))
    if isinstance(first, (int, float)) and isinstance(second, (int, float)):
        return math.isclose(first, second, rel_tol=6e-3, abs_tol=6e-4)
    return bool(first == second)


def regrouped(contract: Contract, key: str) -> list[float] | None:
    """Hip, thigh and calf, if the list `key` suits the other grouping of joints.

    A list that goes joint by joint is often paired with an order that goes leg by leg.
    """
    if not _legs_differ(contract, key):
        return None
    values = np.array(getattr(contract, key))
    for legs in (values.reshape(4, 3), values.reshape(3, 4).T):
        if (legs == legs[0]).all():
            return legs[0].tolist()
    return None


def _legs(contract: Contract, key: str) -> np.ndarray:
    """Shape (4, 3), in motor order."""
    values = np.array(getattr(contract, key))
    return values[np.argsort(contract.motors)].reshape(4, 3)


def _legs_differ(contract: Contract, key: str) -> bool:
    sizes = abs(_legs(contract, key))
    return not np.allclose(sizes, sizes[0], rtol=0.01)


def _unequal_legs(contract: Contract) -> Iterator[str]:
    for key, what in _PER_LEG.items():
        if not _legs_differ(contract, key):
            continue
        legs = ", ".join(
            f"{leg} {flag_numbers(values)}"
            for leg, values in zip(LEGS, _legs(contract, key))
        )
        remedy = "check that the list follows the joint order"
        parts = regrouped(contract, key)
        if parts:
            flag = f"--{key.replace('_', '-')} {flag_numbers(parts)}"
            remedy = f"the list seems to be in another order, which {flag} corrects"
        yield f"the legs have different {what} ({key}: {legs}); {remedy}"


def _beyond_the_robot(contract: Contract) -> Iterator[str]:
    robot = contract.robot
    for motor, angle in zip(contract.motors, contract.default_pose):
        if not robot.q_min[motor] <= angle <= robot.q_max[motor]:
            yield (
                f"the default pose puts {robot.joint_names[motor]} at {angle:g} rad, "
                "out of its range; check the joint order and the robot"
            )
            break
    if min(contract.kp) > _STIFFEST * robot.gains.policy_kp:
        yield (
            f"a kp of {min(contract.kp):g} N m/rad suits a much heavier robot than the "
            f"{robot.name}; if the policy is for another, give --robot"
        )


def _command_ranges(contract: Contract, stated: Any) -> Iterator[str]:
    if contract.purpose != "walk":
        return
    if stated is None:
        limits = ", ".join(
            f"{axis} +-{high:g}"
            for axis, (_, high) in zip(COMMAND_AXES, contract.command_ranges)
        )
        yield (
            f"no command ranges are recorded, so cautious ones apply: {limits}; "
            "--command-ranges sets them"
        )
        return
    for axis, pair in zip(COMMAND_AXES, stated):
        low, high = map(float, pair)
        if low * high > 0:
            yield (
                f"{axis} was trained from {low:g} to {high:g} only: the robot may not "
                "stop at 0"
            )
    locked = [
        motion
        for motion, pair in zip(_MOTIONS, contract.command_ranges)
        if pair == (0, 0)
    ]
    if locked:
        yield (
            f"{' and '.join(locked)} commands are locked at zero; if the policy was "
            "trained on them, give --command-ranges"
        )


def _further_inputs(contract: Contract) -> Iterator[str]:
    if contract.scan_points is not None:
        yield (
            "the policy takes a height scan, so on a robot it needs an elevation map; "
            "--flat-ground fills in level ground instead"
        )
    elif contract.terms("height_scan"):
        yield (
            "the height scan is filled in as flat ground: the policy is blind to steps "
            "and slopes"
        )
    for name, size in contract.external_inputs.items():
        yield (
            f"you must supply the {size} values of the input {name}; unless "
            "--params names a class for it, the trial walk has only its default"
        )


def _contradictions(
    contract: Contract, files: Sequence[Draft], overrides: Overrides
) -> Iterator[str]:
    flags = _as_flags({**overrides.values, "observation": None}, contract)
    for name, scale in overrides.scales.items():
        flags[f"--scale {name}="] = flag_numbers(scale, ",")
    if overrides.observation:
        flags["--observation "] = ",".join(overrides.observation)
    stated = {}
    for draft in files:
        for flag, value in _as_flags(draft.values, contract).items():
            stated[flag] = (value, draft.origin)
    for flag, value in flags.items():
        other, origin = stated.get(flag, (value, ""))
        if other != value:
            unit = " Hz" if flag == "--rate " else ""
            yield (
                f"{flag.partition('#')[0]}{value} contradicts {origin}, which says "
                f"{other}{unit}; the flag is used"
            )


def _as_flags(values: Mapping[str, Any], contract: Contract) -> dict[str, str]:
    """What the flags would be that state `values`."""
    robot = contract.robot
    flags = {
        f"--history #{key}": str(value)
        for key, value in values.get("history", {}).items()
    }
    terms = values.get("observation") or []
    try:
        if values.get("period"):
            flags["--rate "] = f"{1 / float(values['period']):.3g}"
        if values.get("joints"):
            joints = read_order("joints", values["joints"], robot)
            flags["--joint-order "] = order_name(joints, robot)
        for key in PER_JOINT:
            if values.get(key) is not None:
                listed = by_name(key, values[key], contract.joints, robot).values()
                rounded = [round(float(value), 4) for value in listed]
                flags[f"--{key.replace('_', '-')} "] = flag_numbers(rounded)
        for term in terms:
            if term.get("scale", 1) is not None:
                scale = np.ravel(term.get("scale", 1)).astype(float).tolist()
                flags[f"--scale {term.get('name')}="] = flag_numbers(scale, ",")
    except (InputError, TypeError, ValueError):
        return flags  # a flag may be there to replace an unusable value
    if terms and all(term.get("name") for term in terms):
        flags["--observation "] = ",".join(term["name"] for term in terms)
    return flags
