"""Tell which inputs of a network are its state, and which output is the action."""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from legbridge.errors import InputError, unknown_name
from legbridge.importers.policies.joints import not_twelve_actions, outputs_gains
from legbridge.importers.policies.weights.actor import ActorRequest
from legbridge.robot.names import words

_FLAG = re.compile(r"(^|_)(is_init|is_first|first(_step)?|reset|episode_starts?)($|_)")
_DATA = re.compile(r"obs|hist|command|cmd|prop|policy|scan|height|depth")
_STATE = re.compile(r"(^|_)([hc][0nt1x]?|hidden|cell|memory|rnn|gru|lstm|carry)($|_)")
_MEAN = re.compile(r"(^|_)(mu|means?|loc)($|_)")
_SIDE_RESULT = re.compile(r"std|sigma|var|value|prob|scale|entropy|sampled")
_GAINS = re.compile(r"(^|_)(kps?|kds?|stiffness|damping|gains)($|_)")
_DIRECTION = re.compile(r"(in|out)(put)?|next|new|prev")

Arrays = Mapping[str, np.ndarray]


def _plain(name: str) -> str:
    return "_".join(words(name))


def _preferring(names: list[str], is_preferred: Callable[[str], Any]) -> list[str]:
    return [name for name in names if is_preferred(_plain(name))] or names


def _stem(name: str) -> str:
    """What ``h_in``, ``h0``, ``hn`` and ``next_h`` have in common."""
    kept = [word for word in words(name) if not _DIRECTION.fullmatch(word)]
    return re.sub(r"^([hc])_?[0nt1x]$", r"\1", "_".join(kept))


def is_flag(name: str, value: np.ndarray) -> bool:
    """Whether an input says that an episode begins."""
    is_named = bool(_FLAG.search(_plain(name)))
    return value.size == 1 and (value.dtype == bool or is_named)


def chosen(kind: str, choice: Any, names: Sequence[str]) -> str:
    """The name that `choice` means. It is a name, or a position from 0."""
    text = str(choice)
    if text in names:
        return text
    if text.isdecimal() and len(text) < 9 and int(text) < len(names):
        return names[int(text)]
    raise unknown_name(f"{kind} of the network,", text, set(names))


def pair_states(
    inputs: Arrays, outputs: Arrays, output_names: Sequence[str], request: ActorRequest
) -> dict[str, str]:
    """The output that feeds each input that is state."""
    stated = request.settings.get("state_outputs", {})
    if not isinstance(stated, Mapping):
        raise InputError("state_outputs must map each state input to its output")
    pairs = {
        chosen("input", name, list(inputs)): chosen("output", output, output_names)
        for name, output in stated.items()
    }
    for name, output in pairs.items():
        if inputs[name].size != outputs[output].size:
            raise InputError(
                f"state_outputs pairs {name!r} with {output!r}, which has another "
                "size; choose another"
            )
    main = next((name for name in inputs if _DATA.search(name.lower())), None)
    for name, zeros in inputs.items():
        is_fed = name in request.fed_inputs or name == (main or next(iter(inputs)))
        if not (is_fed or name in pairs or is_flag(name, zeros)):
            free = {
                output: value
                for output, value in outputs.items()
                if value.size == zeros.size and output not in pairs.values()
            }
            pairs.update(_state_output(name, zeros, free))
    return pairs


def _state_output(name: str, zeros: np.ndarray, outputs: Arrays) -> dict[str, str]:
    """The output that is named like the input, or else the only one of its shape."""
    named = [output for output in outputs if _stem(output) == _stem(name)]
    if len(named) == 1:
        return {name: named[0]}
    is_state = bool(_STATE.search(_plain(name)))
    if _DATA.search(name.lower()) and not is_state:
        return {}
    shaped = [
        output
        for output, value in outputs.items()
        if value.shape == zeros.shape and "action" not in output.lower()
    ]
    if len(shaped) == 1:
        return {name: shaped[0]}
    if shaped or is_state:
        raise InputError(
            f"its input {name!r} seems to be state, but no one output clearly feeds "
            "it; say which with state_outputs in a --config, or name state inputs and "
            "outputs alike, such as h_in and h_out"
        )
    return {}


def choose_result(
    outputs: Arrays, output_names: Sequence[str], request: ActorRequest
) -> str:
    """The action, or an encoder's latent. `outputs` holds no state."""
    for name in outputs:
        if _GAINS.search(_plain(name)) and not request.is_encoder:
            raise outputs_gains(f"its output {name!r:.60} sets the joints' gains")
    choice = request.settings.get("action_output")
    if choice is not None:
        names = [chosen("output", choice, output_names)]
    else:
        names = _preferring(list(outputs), lambda name: not _SIDE_RESULT.search(name))
        names = _preferring(names, lambda name: "action" in name)
    sizes = [outputs[name].size if name in outputs else 0 for name in names]
    fitting = [
        name for name, size in zip(names, sizes) if size == 12 or request.is_encoder
    ]
    if not fitting:
        counts = " and ".join(map(str, sizes)) or "no"
        raise not_twelve_actions(f"it gives {counts} actions", max(sizes, default=0))
    if not request.is_encoder:
        fitting = _preferring(fitting, _MEAN.search)
    first = outputs[fitting[0]]
    if all(np.array_equal(outputs[name], first) for name in fitting[1:]):
        return fitting[0]
    if request.is_encoder:
        raise InputError(
            f"any of its outputs {', '.join(fitting)} could be the latent; export it "
            "with one"
        )
    raise InputError(
        f"any of its outputs {', '.join(fitting)} could be the action; choose one with "
        "--action-output"
    )
