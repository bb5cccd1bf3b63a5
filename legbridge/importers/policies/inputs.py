"""Decide which observation terms feed which of a network's inputs."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any, Mapping, NamedTuple, Sequence

from legbridge.errors import InputError, unknown_name
from legbridge.policy.contract import Contract
from legbridge.policy.terms import History, Term
from legbridge.robot.names import words

# What an input that holds a single term is called.
_TERM_NAMES = {
    "command": r"(.*_)?(commands?|cmds?)(_.*)?",
    "base_velocity": r"(base_)?lin(ear)?_vel(ocity)?",
    "angular_velocity": r"(base_)?ang(ular)?_vel(ocity)?|gyro",
    "gravity": r"(projected_)?gravity(_vec)?",
    "joint_position": r"joint_pos_rel",
    "joint_velocity": r"(joint|dof)_vel(_rel)?",
    "last_action": r"(last|prev|previous)_actions?",
    "height_scan": r"(height_)?scan|heights?(_map)?",
}
_SAY_WHICH = (
    "write a --config that gives each term an `input`, as docs/importing.md shows"
)


class Port(NamedTuple):
    """An input of a network that is not its own state."""

    name: str
    shape: tuple[int, ...]
    is_flag: bool = False
    """Whether it says that an episode begins."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class SizeMismatchError(InputError):
    """The contract is sound, but it is not for this network."""


def unstated_history(history: Mapping[str, Any]) -> list[str]:
    """What must still be said about a history of several steps, with its flag."""
    stated = {*history, "order"} if history.get("ages") else set(history)
    return [
        f"the history's {key} (--history {'|'.join(choices)})"
        for key, choices in History.CHOICES.items()
        if key not in stated
    ]


def connect(
    contract: Contract, ports: Sequence[Port], stated_history: Mapping[str, Any]
) -> Contract:
    """The contract with its terms in the order of `ports`, each naming its port."""
    if len(ports) == 1:
        _require_size(contract, ports[0].size)
        return contract
    data = [port for port in ports if not port.is_flag]
    if any(term.input for term in contract.observation):
        contract = _with_port_names(contract, ports)
    else:
        contract = _by_size(contract, data, stated_history)

    terms = list(contract.observation)
    histories = dict(contract.input_histories)
    for port in ports:
        if port.is_flag and port.name not in contract.inputs:
            terms.append(Term("first_step", input=port.name))
            histories[port.name] = History()
    names = [port.name for port in ports]
    terms.sort(key=lambda term: names.index(term.input))
    contract = replace(contract, observation=tuple(terms), input_histories=histories)
    for port in ports:
        given = contract.inputs.get(port.name, 0)
        if given != port.size:
            raise SizeMismatchError(
                f"the network's input {port.name!r} takes {port.size} values, but the "
                f"terms that feed it give {given}; {_SAY_WHICH}"
            )
    return contract


def _require_size(contract: Contract, size: int) -> None:
    if contract.observation_size == size:
        return
    terms = ", ".join(f"{term.name} {term.size}" for term in contract.observation)
    if contract.history.length > 1:
        terms += f", over {contract.history.length} steps"
    frames, rest = divmod(size, _frame_size(contract.observation))
    remedy = "state it with --observation and --history, or --config"
    if not rest:
        remedy = f"if it takes {frames} frames, say so with --history {frames}"
    raise SizeMismatchError(
        f"the network takes {size} values, but the observation has "
        f"{contract.observation_size} ({terms}). A size does not tell a layout: "
        f"{remedy}"
    )


def _frame_size(terms: Sequence[Term]) -> int:
    return sum(term.size for term in terms)


def _with_port_names(contract: Contract, ports: Sequence[Port]) -> Contract:
    """A contract may leave the main input unnamed."""
    names = [port.name for port in ports]
    unnamed = [
        port.name
        for port in ports
        if not port.is_flag and port.name not in contract.inputs
    ]

    def port_name(name: str) -> str:
        if name in names:
            return name
        if not name and len(unnamed) == 1:
            return unnamed[0]
        raise unknown_name("input of the network,", name, names)

    terms = [
        replace(term, input=port_name(term.input)) for term in contract.observation
    ]
    histories = {
        port_name(name): history for name, history in contract.input_histories.items()
    }
    return replace(contract, observation=tuple(terms), input_histories=histories)


def _by_size(
    contract: Contract, ports: Sequence[Port], stated_history: Mapping[str, Any]
) -> Contract:
    """The one reading in which each input is a named term, a frame or a history."""
    own = {port.name: _term_for(port, contract) for port in ports}
    terms = [replace(term, input=name) for name, term in own.items() if term]
    histories = {term.input: History() for term in terms}
    others = [port for port in ports if not own[port.name]]
    frame = _frame_for(others, contract, list(own.values()))
    history = contract.history
    for port in others:
        steps = port.size // _frame_size(frame)
        layout = frame
        if steps == 1:
            layout = [replace(term, history=None) for term in frame]
            histories[port.name] = History()
        else:
            history, layout = _stacked(port, frame, contract.history, stated_history)
        terms += [replace(term, input=port.name) for term in layout]
    return replace(
        contract, observation=tuple(terms), history=history, input_histories=histories
    )


def _term_for(port: Port, contract: Contract) -> Term | None:
    name = "_".join(words(port.name))
    for term in contract.observation:
        is_named = name in (term.name, term.source) or re.fullmatch(
            _TERM_NAMES.get(term.name, ""), name
        )
        if is_named and term.size == port.size:
            return replace(term, history=None) if term.history else term
    return None


def _frame_for(
    ports: Sequence[Port], contract: Contract, separate: Sequence[Term | None]
) -> list[Term]:
    """The terms of one frame: all, or those that have no input of their own."""
    apart = {(term.name, term.source) for term in separate if term}
    everything = list(contract.observation)
    rest = [term for term in everything if (term.name, term.source) not in apart]
    if not ports and not rest:
        return []
    fitting = []
    for frame in [everything, rest] if apart and rest else [everything]:
        steps = [port.size / _frame_size(frame) for port in ports]
        is_whole = all(number.is_integer() for number in steps)
        stacks = [number for number in steps if number > 1]
        if ports and is_whole and len(stacks) <= 1 and steps.count(1) <= 1:
            fitting.append(frame)
    if len(fitting) != 1:
        sizes = " and ".join(f"{port.name!r} {port.size}" for port in ports)
        raise SizeMismatchError(
            f"the sizes of the network's inputs ({sizes}) do not tell how they share "
            f"a frame of {_frame_size(everything)} values; {_SAY_WHICH}"
        )
    return fitting[0]


def _stacked(
    port: Port, frame: Sequence[Term], history: History, stated: Mapping[str, Any]
) -> tuple[History, list[Term]]:
    """The history that fills `port`, and its terms. A shape can tell the layout."""
    size = _frame_size(frame)
    steps = port.size // size
    is_transposed = port.shape[-2:] == (size, steps) and size != steps
    stated = dict(stated)
    if is_transposed:
        stated["layout"] = "term"
    elif port.shape[-2:] == (steps, size):
        stated["layout"] = "frame"
    missing = unstated_history(stated)
    if missing:
        raise InputError(
            f"does not give {', nor '.join(missing)}, for the {steps} frames in the "
            f"network's input {port.name!r}"
        )
    length = history.length if "length" in stated else steps
    history = replace(history, length=length, layout=stated["layout"])
    return history, [replace(term, interleaved=is_transposed) for term in frame]
