"""Join drafts into a contract, or say what is missing and which flag gives it."""

from __future__ import annotations

import json
from typing import Any, Dict, Mapping, Sequence

from legbridge.errors import InputError, unknown_name
from legbridge.importers.policies.configs.conventions import STOCK_GRIDS
from legbridge.importers.policies.draft import NETWORK_KEYS, Draft, Overrides, stated
from legbridge.importers.policies.hips import flip_hips
from legbridge.importers.policies.inputs import Port, connect, unstated_history
from legbridge.importers.policies.joints import by_name, read_order
from legbridge.policy.contract import COMMAND_AXES, Contract
from legbridge.policy.terms import KINDS, LARGEST_TERM, Grid, require_kind
from legbridge.robot import Robot
from legbridge.robot.names import words
from legbridge.validation import count, from_mapping, numbers

CAUTIOUS_RANGES = ((-0.5, 0.5), (-0.3, 0.3), (-0.5, 0.5))
PER_JOINT = ("default_pose", "kp", "kd", "action_scale", "action_offset")
_NEEDED = {
    "period": "the control rate (--rate HZ)",
    "joints": "the joint order (--joint-order by-joint|by-leg|motor)",
    "default_pose": "the default pose (--default-pose)",
    "kp": "the stiffness (--kp)",
    "kd": "the damping (--kd)",
    "action_scale": "the action scale (--action-scale)",
    "observation": (
        "the observation's terms (--observation TERM,TERM,..., --preset or --config)"
    ),
}
_BELONG_TO_OBSERVATION = ("history", "input_histories")

Fields = Dict[str, Any]
"""Those of a `Term`."""


def merge(drafts: Sequence[Draft], overrides: Overrides) -> dict[str, Any]:
    """Later drafts win, and the overrides win over all."""
    values: dict[str, Any] = {}
    for layer in (*(draft.values for draft in drafts), overrides.values):
        if "observation" in layer:
            for key in _BELONG_TO_OBSERVATION:
                values.pop(key, None)
        history = dict(values.get("history", {}))
        changes = layer.get("history", {})
        if "length" in changes or "order" in changes:
            history.pop("ages", None)
        values.update(layer, history={**history, **changes})
    return stated(values)


def assemble(
    drafts: Sequence[Draft],
    overrides: Overrides,
    robot: Robot,
    ports: Sequence[Port] = (),
) -> Contract:
    """The contract. With `ports`, it is fitted to those inputs of the network."""
    values = merge(drafts, overrides)
    for key in NETWORK_KEYS:
        values.pop(key, None)
    terms = observation_terms(values.get("observation", []), overrides, robot)
    values["observation"] = terms
    _require_complete(values)

    joints = read_order("joints", values["joints"], robot)
    for key, value in values.items():
        is_clip = key in ("action_clip", "target_clip")
        if key in PER_JOINT or (is_clip and isinstance(value, Mapping)):
            values[key] = list(by_name(key, value, joints, robot).values())
    for term in terms:
        if term.get("joints") == joints:
            del term["joints"]
    values.update(
        robot=robot,
        joints=joints,
        command_ranges=_with_zero(values.get("command_ranges", CAUTIOUS_RANGES)),
        provenance=_as_json(values.get("provenance", {})),
    )
    open_terms = [term for term in terms if has_open_size(term)]
    if ports and open_terms:
        _close_size(open_terms, values, sum(port.size for port in ports))
    contract = flip_hips(_contract(values), overrides.flip_hips or "none")
    return connect(contract, ports, values["history"]) if ports else contract


def _contract(values: Mapping[str, Any]) -> Contract:
    """A term whose size is still open counts as one unscaled value."""
    terms = [
        {**term, "points": 1, "scale": 1} if has_open_size(term) else term
        for term in values["observation"]
    ]
    return Contract.from_dict({**values, "observation": terms})


def _close_size(
    open_terms: list[dict[str, Any]], values: Mapping[str, Any], network_size: int
) -> None:
    """Give the one term of unknown size the values that the others leave over."""
    contract = _contract(values)
    term = open_terms[0]
    steps = len(contract.ages_of(contract.terms(term["name"])[0]))
    extra, rest = divmod(network_size - contract.observation_size, steps)
    if rest or extra < 0 or (extra and len(open_terms) > 1):
        raise InputError(
            f"the size of the term {term.get('source') or term['name']} is not known; "
            f"give it as in --term THEIRS={term['name']}:4"
        )
    for term in open_terms:
        term["points"] = 1 + extra


def _require_complete(values: Mapping[str, Any]) -> None:
    missing = [what for key, what in _NEEDED.items() if values.get(key, []) == []]
    terms = values["observation"]
    unscaled = (term["name"] for term in terms if term.get("scale", 1) is None)
    missing += [
        f"the scale of {name} (--scale {name}=X)" for name in dict.fromkeys(unscaled)
    ]
    for clock in clocks(terms)[:1]:
        if clock.get("period") is None and not clock.get("frequency"):
            missing.append("the gait clock's period (--gait-period S)")
    history = values["history"]
    lengths = [history.get("length", 1), *(term.get("history") or 1 for term in terms)]
    longest = max(count("history.length", length, 1, 1 << 20) for length in lengths)
    if history.get("ages") or longest > 1:
        missing += unstated_history(history)
    if missing:
        raise InputError(f"does not give {', nor '.join(missing)}")


def _with_zero(ranges: Any) -> Any:
    """The command ranges, widened so that the robot can be asked to stop."""
    if not isinstance(ranges, (list, tuple)) or len(ranges) != 3:
        return ranges  # for the contract to refuse
    widened = []
    for axis, pair in zip(COMMAND_AXES, ranges):
        low, high = numbers(f"command_ranges.{axis}", pair, 2)
        widened.append((min(low, 0), max(high, 0)) if low <= high else (low, high))
    return widened


def _as_json(provenance: Any) -> Any:
    try:
        return json.loads(json.dumps(provenance, default=str))
    except TypeError:
        raise InputError("provenance must have text for keys") from None


def observation_terms(
    stated: Sequence[Mapping[str, Any]], overrides: Overrides, robot: Robot
) -> list[Fields]:
    terms = [dict(term) for term in stated]
    for label, meaning in overrides.terms.items():
        _identify(terms, label, meaning)
    if overrides.observation:
        terms = _in_order(terms, overrides.observation)
    for term in terms:
        _require_name(term)
        _order_joints(term, overrides, robot)
        if term["name"] == "height_scan":
            _lay_grid(term, overrides)
    _scale(terms, overrides.scales)
    _set_clocks(terms, overrides)
    return terms


def has_open_size(term: Fields) -> bool:
    """Whether only the network's size can tell how many values the term has."""
    is_sized = term.get("points") or term.get("grid")
    return "points" in KINDS[term["name"]].options and not is_sized


def clocks(terms: Sequence[Fields]) -> list[Fields]:
    return [term for term in terms if "period" in KINDS[term["name"]].options]


def _label(term: Fields) -> str:
    return str(term.get("label", term.get("name")))


def _identify(terms: list[Fields], label: str, meaning: str) -> None:
    """Apply ``--term label=meaning``."""
    name, _, size = meaning.partition(":")
    require_kind(name)
    labelled = [term for term in terms if _label(term) == label]
    if not labelled:
        raise unknown_name("term in --term,", label, map(_label, terms))
    is_sized = "points" in KINDS[name].options
    if size and not is_sized:
        raise InputError(f"{name} has a size of its own; leave :{size} out of --term")
    for term in labelled:
        if term.get("name") != name:
            dropped = set(KINDS[term["name"]].options if term.get("name") else ())
            term.setdefault("size", term.get("points"))
            for option in dropped.difference(KINDS[name].options):
                term.pop(option, None)
        term["name"] = name
        points = size or term.get("size")
        if is_sized and points:
            term["points"] = count(f"--term {label}", points, 1, LARGEST_TERM)
        if name == "external":
            term["source"] = "_".join(words(label))


def _in_order(terms: list[Fields], names: Sequence[str]) -> list[Fields]:
    ordered: list[Fields] = []
    for name in names:
        namesakes = [term for term in terms if term.get("name") == name]
        earlier = sum(term["name"] == name for term in ordered)
        known = namesakes[earlier % len(namesakes)] if namesakes else {"name": name}
        ordered.append(dict(known))
    return ordered


def _require_name(term: Fields) -> None:
    label = term.pop("label", None)
    problem = term.pop("problem", "is not one that legbridge knows")
    term.pop("size", None)
    if not term.get("name"):
        known = ", ".join(name for name in KINDS if name != "external")
        raise InputError(
            f"the observation term {label!r} {problem}. If it is one of {known}, say "
            f"which with --term {label}=NAME. If you will supply it yourself, give "
            f"--term {label}=external"
        )
    require_kind(term["name"])


def _order_joints(term: Fields, overrides: Overrides, robot: Robot) -> None:
    name = term["name"]
    if overrides.observed_joints and "joints" in KINDS[name].options:
        term["joints"] = overrides.observed_joints
    if term.get("joints") is not None:
        term["joints"] = read_order(f"{name}.joints", term["joints"], robot)


def _lay_grid(term: Fields, overrides: Overrides) -> None:
    if overrides.scan_grid:
        term["grid"] = STOCK_GRIDS[overrides.scan_grid]
    if overrides.flat_ground and term.get("grid"):
        grid = from_mapping(Grid, "height_scan.grid", term.pop("grid"))
        term["points"] = len(grid.x) * len(grid.y)


def _scale(terms: list[Fields], scales: Mapping[str, Sequence[float]]) -> None:
    for name, scale in scales.items():
        scaled = [term for term in terms if name in (term["name"], term.get("source"))]
        if not scaled:
            names = {term["name"] for term in terms}
            raise unknown_name("term in --scale,", name, names)
        for term in scaled:
            term["scale"] = scale


def _set_clocks(terms: list[Fields], overrides: Overrides) -> None:
    flags = (overrides.gait_period, overrides.stand_below)
    if terms and not clocks(terms) and flags != (None, None):
        raise InputError(
            "the observation has no gait clock; leave out --gait-period and "
            "--stand-below"
        )
    for term in clocks(terms):
        if overrides.gait_period is not None:
            term.update(period=overrides.gait_period, frequency="")
        if overrides.stand_below is not None:
            term["stand_below"] = overrides.stand_below
