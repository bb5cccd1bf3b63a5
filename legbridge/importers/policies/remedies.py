"""The usual mistakes in a contract, each as the flags that would mend it."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from legbridge.errors import InputError
from legbridge.importers.policies import habits
from legbridge.importers.policies.assemble import PER_JOINT, assemble
from legbridge.importers.policies.bundle import Imported
from legbridge.importers.policies.cautions import regrouped
from legbridge.importers.policies.draft import Overrides, flag_numbers
from legbridge.importers.policies.hips import FLIPS
from legbridge.importers.policies.joints import ORDERS, order_name
from legbridge.importers.policies.network_evidence import (
    JOINT_TERMS,
    NetworkEvidence,
    least_locality,
)
from legbridge.policy.contract import Contract

JOINT_ORDER = "the joint order"
HIP_SIGN = "the hip sign"
TERM_ORDER = "the order of the observation's terms"
HISTORY = "the history"
SCALES = "the observation's scales"
ACTION_SCALE = "the action scale"
GAINS = "the gains"
POSE = "the default pose"
RATE = "the control rate"
MATTERS_OF_DEGREE = (SCALES, ACTION_SCALE, GAINS, POSE)
"""For these, a value near the right one is nearly right."""

FIELDS = {
    JOINT_ORDER: ("joints", "observation"),
    HIP_SIGN: ("joints",),
    TERM_ORDER: ("observation",),
    HISTORY: ("observation",),
    SCALES: ("observation",),
    ACTION_SCALE: ("action_scale",),
    GAINS: ("kp", "kd"),
    POSE: ("default_pose",),
    RATE: ("period",),
}
"""The fields of the contract in which each mistake may lie."""

_VECTORS = ("base_velocity", "angular_velocity", "gravity", "rpy", "command")
_USUAL_JOINTS = ("joint_position", "joint_velocity", "last_action")
_MOST_TERMS = 8  # that are moved; they have 40,320 orders
_MOST_ORDERS = 720  # all those of six terms
_FLAGGED = {
    "period": RATE,
    "default_pose": POSE,
    "kp": GAINS,
    "kd": GAINS,
    "action_scale": ACTION_SCALE,
}


@dataclass(frozen=True)
class Remedy:
    """Its fields are those of `Overrides`."""

    mistakes: tuple[str, ...]
    values: Mapping[str, Any] = field(default_factory=dict)
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict)
    observation: Sequence[str] = ()
    observed_joints: str | None = None
    flip_hips: str | None = None

    def __add__(self, other: Remedy) -> Remedy:
        return Remedy(
            self.mistakes + other.mistakes,
            {**self.values, **other.values},
            {**self.scales, **other.scales},
            other.observation or self.observation,
            other.observed_joints or self.observed_joints,
            other.flip_hips or self.flip_hips,
        )

    def applied_to(self, given: Overrides) -> Overrides:
        history = {**given.values.get("history", {}), **self.values.get("history", {})}
        values = {**given.values, **self.values, "history": history}
        if "," in str(self.values.get("joints", "")):
            values["joints"] = self.values["joints"].split(",")
        observed: Any = self.observed_joints or given.observed_joints
        return replace(
            given,
            values=values,
            scales={**given.scales, **self.scales},
            observation=self.observation or given.observation,
            observed_joints=observed.split(",")
            if "," in (observed or "")
            else observed,
            flip_hips=self.flip_hips or given.flip_hips,
        )

    @property
    def is_of_degree(self) -> bool:
        return set(self.mistakes).issubset(MATTERS_OF_DEGREE)

    @property
    def flags(self) -> str:
        """What to add to the command line."""
        period = self.values.get("period")
        texts = {
            "joint-order": self.values.get("joints"),
            "observed-joint-order": self.observed_joints,
            "flip-hips": self.flip_hips,
            "observation": ",".join(self.observation),
            "history": ",".join(self.values.get("history", {}).values()),
            "rate": period and f"{1 / period:g}",
        }
        for key in PER_JOINT:
            if key in self.values:
                texts[key.replace("_", "-")] = flag_numbers(self.values[key])
        flags = [f"--{name} {text}" for name, text in texts.items() if text]
        for name, scale in self.scales.items():
            flags.append(f"--scale {name}={flag_numbers(scale, ',')}")
        return " ".join(flags)


def remedies(imported: Imported, evidence: NetworkEvidence) -> list[Remedy]:
    """Those for one mistake each. Of two with the same effect, the plainer is first."""
    contract = imported.contract
    return [
        *_joint_orders(imported),
        *_hips(imported),
        *_term_orders(imported, evidence),
        *_histories(contract),
        *_scales(contract),
        *_action_scales(contract),
        *_gains(contract),
        *_poses(imported),
        *(Remedy((RATE,), {"period": period}) for period in (habits.PERIOD, 0.01)),
        *_files_own(imported),
    ]


def _shortest(values: Any, contract: Contract) -> list[float]:
    """Hip, thigh and calf if all legs are alike, or else all twelve."""
    rounded = np.round(values, 6)
    legs = rounded[np.argsort(contract.motors)].reshape(4, 3)
    return (legs[0] if (legs == legs[0]).all() else rounded).tolist()


def _joint_orders(imported: Imported) -> Iterator[Remedy]:
    contract = imported.contract
    robot = contract.robot
    own = [term.joints for term in contract.observation if term.joints]
    observed = order_name(own[0] if own else contract.joints, robot)
    for order in ORDERS:
        remedy = Remedy((JOINT_ORDER,), observed_joints=order)
        yield remedy
        # Training code that mixes two orders applies one list of angles to both.
        if not imported.overrides.flip_hips:
            yield replace(remedy, flip_hips="observed")
    for order in ORDERS:
        whole = Remedy((JOINT_ORDER,), {"joints": order})
        for remedy in _with_lists(whole, imported):
            yield replace(remedy, observed_joints=order if own else None)
            yield replace(remedy, observed_joints=observed)


def _with_lists(remedy: Remedy, imported: Imported) -> Iterator[Remedy]:
    """Lists stay in place under a new order, but they may suit the old one."""
    yield remedy
    with suppress(InputError):
        unflipped = replace(imported.overrides, flip_hips=None)
        old = imported.contract_with(unflipped)
        new = imported.contract_with(remedy.applied_to(unflipped))
        places = [old.joints.index(name) for name in new.joints]
        moved = {}
        for key in PER_JOINT:
            values = getattr(old, key)
            listed = values and tuple(values[place] for place in places)
            if listed and listed != getattr(new, key):
                moved[key] = _shortest(listed, new)
        yield replace(remedy, values={**remedy.values, **moved})


def _hips(imported: Imported) -> Iterator[Remedy]:
    for how in FLIPS:
        is_axis = "axis" in (how, imported.overrides.flip_hips)
        yield Remedy((HIP_SIGN if is_axis else POSE,), flip_hips=how)


def _term_orders(imported: Imported, evidence: NetworkEvidence) -> list[Remedy]:
    """Every order that the network does not rule out, the likeliest first."""
    # Before it is fitted to the network's inputs, the contract lists each term once.
    terms = assemble(
        imported.drafts, imported.overrides, imported.contract.robot
    ).observation
    known: dict[tuple[str, int], float] = {}

    def locality_at(names: list[str], name: str, start: int) -> float:
        """It depends only on where the term begins, so few contracts are needed."""
        if (name, start) not in known:
            known[name, start] = math.nan
            with suppress(InputError):
                contract = imported.contract_with(
                    replace(imported.overrides, observation=names)
                )
                is_misplaced = name == "gravity" and name in evidence.objections(
                    contract
                )
                if not is_misplaced:
                    known[name, start] = evidence.locality(
                        contract, [name] if name in JOINT_TERMS else []
                    )
        return known[name, start]

    localities = {}
    for first in itertools.permutations(terms[:_MOST_TERMS]):
        order = (*first, *terms[_MOST_TERMS:])
        names = [term.name for term in order]
        starts = itertools.accumulate((term.size for term in order), initial=0)
        found = {
            name: locality_at(names, name, start)
            for name, start in zip(names, starts)
            if name in (*JOINT_TERMS, "gravity")
        }
        if not any(map(math.isnan, found.values())):
            found.pop("gravity", None)
            localities[tuple(names)] = sum(found.values()) / max(len(found), 1)
    least = least_locality(list(localities.values()))
    orders = [order for order, locality in localities.items() if locality >= least]
    orders.sort(key=lambda order: (_oddness(order), -localities[order]))
    return [Remedy((TERM_ORDER,), observation=order) for order in orders[:_MOST_ORDERS]]


def _oddness(order: Sequence[str]) -> int:
    """Most policies have the base's vectors first, and the joints' terms as usual."""
    order = order[:-1] if order[-1] == "command" else order  # as in MuJoCo Playground
    rest = [name for name in order if name not in _VECTORS]
    is_mixed = list(order[len(order) - len(rest) :]) != rest
    places = [_USUAL_JOINTS.index(name) for name in rest if name in _USUAL_JOINTS]
    return is_mixed + (places != sorted(places))


def _histories(contract: Contract) -> Iterator[Remedy]:
    history = contract.history
    if history.length == 1:
        return
    order = {"order": _other(history.order, history.CHOICES["order"])}
    layout = {"layout": _other(history.layout, history.CHOICES["layout"])}
    for changes in (order, layout, {**order, **layout}):
        yield Remedy((HISTORY,), {"history": changes})


def _other(choice: str, choices: Sequence[str]) -> str:
    return choices[1 - choices.index(choice)]


def _scales(contract: Contract) -> Iterator[Remedy]:
    changes = [habits.scales_under(habit, contract) for habit in habits.SCALES]
    single = [{name: scale} for change in changes for name, scale in change.items()]
    return (Remedy((SCALES,), scales=scales) for scales in (*changes, *single))


def _action_scales(contract: Contract) -> Iterator[Remedy]:
    multiples = [
        _shortest(np.multiply(factor, contract.action_scale), contract)
        for factor in (0.5, 2)
    ]
    scales = (*habits.ACTION_SCALES, *multiples, regrouped(contract, "action_scale"))
    return (Remedy((ACTION_SCALE,), {"action_scale": one}) for one in scales if one)


def _gains(contract: Contract) -> Iterator[Remedy]:
    robot = contract.robot
    kp = regrouped(contract, "kp") or _shortest(contract.kp, contract)
    kd = regrouped(contract, "kd") or _shortest(contract.kd, contract)
    pairs: list[Any] = [(kp, kd)]
    if 0.5 < robot.scale.torque < 2:
        pairs += habits.GAINS
    else:
        pairs.append(([robot.gains.policy_kp], [robot.gains.policy_kd]))
    for factor in (0.5, 2):
        stiffer = np.multiply(factor, kp).tolist()
        more_damped = np.multiply(factor, kd).tolist()
        pairs += [(stiffer, more_damped), (stiffer, kd), (kp, more_damped)]
    return (Remedy((GAINS,), {"kp": kp, "kd": kd}) for kp, kd in pairs)


def _poses(imported: Imported) -> Iterator[Remedy]:
    contract = imported.contract
    unflip = "none" if imported.overrides.flip_hips == "pose" else None
    for pose in habits.poses(contract):
        values = {"default_pose": _shortest(pose, contract)}
        if contract.action_offset and not imported.overrides.flip_hips:
            shift = np.subtract(contract.action_offset, contract.default_pose)
            values["action_offset"] = _shortest(pose + shift, contract)
        yield Remedy((POSE,), values, flip_hips=unflip)


def _files_own(imported: Imported) -> Iterator[Remedy]:
    """What the files or the preset say, where a flag says otherwise."""
    given = imported.overrides
    for key, mistake in _FLAGGED.items():
        others = {name: value for name, value in given.values.items() if name != key}
        with suppress(InputError):
            plain = imported.contract_with(
                replace(given, values=others, flip_hips=None)
            )
            value = getattr(plain, key)
            if key in given.values:
                listed = value if key == "period" else _shortest(value, plain)
                yield Remedy((mistake,), {key: listed})
