"""Mirror a contract's hips, whose sign differs from one trainer to the next."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from legbridge.importers.policies.joints import part_of
from legbridge.policy.contract import Contract
from legbridge.policy.terms import KINDS, Term
from legbridge.validation import Bounds

FLIPS = ("none", "pose", "observed", "axis")


def flip_hips(contract: Contract, how: str) -> Contract:
    """The contract after one of `FLIPS`.

    ``pose`` mirrors the hips' default angles, and ``observed`` does so in the
    observation only. ``axis`` reverses the way in which the hips count.
    """
    if how == "none":
        return contract
    signs = _signs(contract.joints, contract)
    offset = contract.action_offset or contract.default_pose
    contract = replace(
        contract,
        default_pose=_flipped(contract.default_pose, signs),
        action_offset=offset if how == "observed" else _flipped(offset, signs),
    )
    if how != "axis":
        return contract
    return replace(
        contract,
        observation=tuple(_reversed(term, contract) for term in contract.observation),
        action_scale=_flipped(contract.action_scale, signs),
        target_clip=_mirrored(contract.target_clip, signs),
    )


def _signs(joints: Sequence[str], contract: Contract) -> np.ndarray:
    return np.array([1 if part_of(joint, contract.robot) else -1 for joint in joints])


def _flipped(values: Sequence[float], signs: np.ndarray) -> tuple[float, ...]:
    return tuple((signs * values + 0.0).tolist())  # adding zero turns -0 into 0


def _mirrored(limits: Bounds | None, signs: np.ndarray) -> Any:
    return limits and np.sort(signs[:, None] * limits).tolist()


def _reversed(term: Term, contract: Contract) -> Term:
    if KINDS[term.name].signal not in ("q", "dq", "tau"):
        return term
    signs = _signs(term.joints or contract.joints, contract)
    return replace(
        term, scale=_flipped(term.scale, signs), clip=_mirrored(term.clip, signs)
    )
