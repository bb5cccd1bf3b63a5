"""Which buttons, held together, ask for what."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import FrozenSet, Mapping, Union

from legbridge.control.modes import Action
from legbridge.errors import InputError, blame, unknown_name
from legbridge.parameters import parameter

BUTTONS = (
    *("L1", "L2", "R1", "R2", "A", "B", "X", "Y", "Up", "Right", "Down", "Left"),
    *("Start", "Select", "F1", "F2"),
)
STOP_CHORD = frozenset({"L2", "B"})

ChordRequest = Union[Action, int]
"""What a chord asks for: an action, or the policy in a slot."""
Chords = Mapping[ChordRequest, FrozenSet[str]]
"""From the highest priority to the lowest."""


def read_chord(text: str) -> frozenset[str]:
    """From words such as ``L2+A``, in either case."""
    known = {button.lower(): button for button in BUTTONS}
    words = [word.strip() for word in text.split("+")]
    for word in words:
        if word.lower() not in known:
            raise unknown_name("button", word, BUTTONS)
    return frozenset(known[word.lower()] for word in words)


@dataclass(frozen=True)
class ChordParameters:
    """Those of the robot's remote. A gamepad keeps the defaults."""

    take_over: str = parameter(
        "",
        "The remote's chord that takes the robot over; empty for that of stand. The "
        "built-in controller has its own uses for short chords, which would then also "
        "take it over.",
    )
    stand: str = parameter("L2+A", "The remote's chord that stands up, or ends a walk.")
    walk: str = parameter("Start", "The remote's chord that starts the policy.")
    lie_down: str = parameter(
        "L2+X", "The remote's chord that lies down and hands back."
    )
    reset: str = parameter("L2+Y", "The remote's chord that clears the latch.")
    slots: tuple[str, ...] = parameter(
        ("R1+Up", "R1+Right", "R1+Down", "R1+Left"),
        "The remote's chords that choose each policy. The stop is always L2+B.",
        lengths=(4,),
    )

    def __post_init__(self) -> None:
        """A chord within another would act while that one is being pressed."""
        for chords in (self.in_control, self.when_idle):
            for inner, outer in itertools.permutations(chords.values(), 2):
                if inner <= outer:
                    first, second = ("+".join(sorted(one)) for one in (inner, outer))
                    raise InputError(
                        f"operator.chords: pressing {second} also presses {first}; "
                        "give chords of which none holds another, or the stop's L2+B"
                    )

    @cached_property
    def in_control(self) -> Chords:
        texts: dict[ChordRequest, str] = {
            Action.LIE_DOWN: self.lie_down,
            Action.RESET: self.reset,
            Action.STAND: self.stand,
            Action.WALK: self.walk,
        }
        texts.update(enumerate(self.slots))
        with blame("operator.chords"):
            chords = {request: read_chord(text) for request, text in texts.items()}
        return {Action.STOP: STOP_CHORD, **chords}

    @cached_property
    def when_idle(self) -> Chords:
        with blame("operator.chords.take_over"):
            return {
                **self.in_control,
                Action.STAND: read_chord(self.take_over or self.stand),
            }


DEFAULT_CHORDS = ChordParameters().in_control
