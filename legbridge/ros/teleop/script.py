"""Parse a list of moves, such as ``stand; forward 2 at 0.3; turn -90; wait 1; lie``."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from legbridge.control.modes import Action
from legbridge.errors import InputError, unknown_name
from legbridge.files import decode_text

ACTIONS = {"stand": Action.STAND, "walk": Action.WALK, "lie": Action.LIE_DOWN}
DIRECTIONS = {"forward": (1, 0), "back": (-1, 0), "left": (0, 1), "right": (0, -1)}
"""In the base frame."""
_SYNONYMS = {
    "lie_down": "lie",
    "forwards": "forward",
    "backward": "back",
    "backwards": "back",
}


class _Quantity(NamedTuple):
    unit: str
    low: float
    high: float
    default: float = 0.0


_DISTANCE = _Quantity("metres", -1000, 1000)
_LENGTHWAYS = (_DISTANCE, _Quantity("m/s", 0.1, 3, 0.5))
_SIDEWAYS = (_DISTANCE, _Quantity("m/s", 0.1, 1.5, 0.3))
_GRAMMAR: dict[str, tuple[_Quantity, ...]] = {
    **dict.fromkeys(ACTIONS, ()),
    "forward": _LENGTHWAYS,
    "back": _LENGTHWAYS,
    "left": _SIDEWAYS,
    "right": _SIDEWAYS,
    "turn": (_Quantity("degrees", -3600, 3600), _Quantity("degrees/s", 10, 180, 45)),
    "wait": (_Quantity("seconds", 0, 3600),),
}
# By the number of a verb's quantities:
_WORD_COUNTS = (0, 1, 3)
_FORMS = ("", " <{}>", " <{}> [at <{}>]")


class ScriptStep(NamedTuple):
    text: str
    verb: str
    amount: float = 0.0
    """m, degrees to the left, or s."""
    speed: float = 0.0
    """m/s or degrees/s."""


def parse(script: str) -> list[ScriptStep]:
    """Steps are separated by semicolons or lines, and ``#`` starts a comment.

    The whole script is checked before anything moves.
    """
    pieces = re.split("[;\n]", re.sub("#.*", "", script))
    texts = [" ".join(piece.split()) for piece in pieces if piece.strip()]
    if not texts:
        raise InputError('the script has no moves; try "stand; forward 1; lie"')
    steps = []
    for number, text in enumerate(texts, 1):
        try:
            steps.append(_step(text))
        except InputError as error:
            raise InputError(f"step {number}, {text!r}: {error}") from None
    return steps


def _step(text: str) -> ScriptStep:
    verb, *words = text.lower().replace("lie down", "lie").split()
    verb = _SYNONYMS.get(verb, verb)
    if verb not in _GRAMMAR:
        raise unknown_name("move", verb, _GRAMMAR)
    quantities = _GRAMMAR[verb]
    if len(quantities) == 2 and len(words) == 1:
        words += ["at", str(quantities[1].default)]
    has_speed = words[1:2] == ["at"]
    if len(words) != _WORD_COUNTS[len(quantities)] or (words[1:] and not has_speed):
        form = _FORMS[len(quantities)].format(*(one.unit for one in quantities))
        raise InputError(
            f"write it as '{verb}{form}', with a semicolon before the next move"
        )
    return ScriptStep(text, verb, *map(_number, words[::2], quantities))


def _number(word: str, quantity: _Quantity) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not quantity.low <= value <= quantity.high:
        raise InputError(
            f"{word!r} must be a number of {quantity.unit} from {quantity.low:g} to "
            f"{quantity.high:g}"
        )
    return value


def script_text(script: str | Path | Sequence[str]) -> str:
    if isinstance(script, str):
        return script
    if not isinstance(script, Path):
        return "\n".join(map(str, script))
    try:
        return decode_text(script.expanduser().read_bytes())
    except OSError as error:
        raise InputError(
            f"{script}: cannot be read ({error.strerror}); give a file of moves"
        ) from None
