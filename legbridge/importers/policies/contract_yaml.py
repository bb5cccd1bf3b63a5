"""Write a contract as commented YAML that ``legbridge import --config`` reads back."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping

from legbridge import yaml_files
from legbridge.importers.policies.configs.native import FORMAT_VERSION
from legbridge.policy.contract import COMMAND_AXES, Contract
from legbridge.policy.terms import KINDS, History, Term

_COMMENTS = {
    "purpose": "walk, or get-up.",
    "period": "Between policy steps, s.",
    "joints": "The order of the actions, of joint terms, and of every list of twelve.",
    "default_pose": "rad.",
    "kp": "N m/rad.",
    "kd": "N m s/rad.",
    "action_scale": "rad per unit of action.",
    "action_offset": "The joint targets at zero action, rad.",
    "action_clip": "On the network's output.",
    "action_filter": "weight x action + (1 - weight) x previous.",
    "target_clip": "On the joint targets, rad.",
    "observation_clip": "On every value of the observation, after its scale.",
    "command_ranges": "As trained: m/s, m/s and rad/s.",
    "commands": "Commands beyond the velocity.",
    "observation": "The network's {} inputs, and where each comes from on the robot.",
    "history": "How the latest steps are stacked.",
    "input_histories": "The inputs that are stacked differently.",
    "robot": "The robot that it is for.",
}


def contract_yaml(contract: Contract, with_provenance: bool = False) -> str:
    data = contract.to_dict()
    data["command_ranges"] = dict(zip(COMMAND_AXES, contract.command_ranges))
    data["observation"] = [_term(term) for term in contract.observation]
    has_history = contract.history != History() or any(
        term.history for term in contract.observation
    )
    data["history"] = _history(contract.history) if has_history else None
    data["input_histories"] = {
        name: _history(history) for name, history in contract.input_histories.items()
    }
    if contract.robot.is_shipped:
        data["robot"] = contract.robot.name
    keys = [*_COMMENTS, *["provenance"] * with_provenance]
    values = {key: _plain(data[key]) for key in keys if data[key]}

    comments = dict(_COMMENTS)
    comments["observation"] = comments["observation"].format(contract.observation_size)
    for index, term in enumerate(contract.observation):
        comments[f"observation.{index}"] = f"{term.size} from {KINDS[term.name].origin}"
    return yaml_files.dump({"format_version": FORMAT_VERSION, **values}, comments)


def _term(term: Term) -> dict[str, Any]:
    fields = dataclasses.asdict(term)
    given = {
        key: value
        for key, value in fields.items()
        if key == "name" or value != getattr(Term, key)
    }
    if len(given.get("scale", ())) == 1:
        given["scale"] = term.scale[0]
    return given


def _history(history: History) -> dict[str, Any]:
    return {key: value for key, value in vars(history).items() if value is not None}


def _plain(value: Any) -> Any:
    """With lists for tuples, and one pair of bounds for a list of one."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if not isinstance(value, (list, tuple)):
        return value
    items = [_plain(item) for item in value]
    is_one_pair = len(value) == 1 and isinstance(value[0], tuple)
    is_numeric = is_one_pair and all(isinstance(end, float) for end in items[0])
    return items[0] if is_numeric else items
