"""The bridge's modes, and what an operator can ask of it."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Mode(str, Enum):
    """Each equals its name as text, which is what the bridge publishes."""

    IDLE = "idle"
    """The bridge only estimates, and sends no motor command."""
    TAKING_OVER = "taking_over"
    """The driver acquires the robot, and verifies that nobody else controls it."""
    GETTING_UP = "getting_up"
    """The get-up policy turns a fallen robot upright."""
    RISING = "rising"
    STANDING = "standing"
    BALANCING = "balancing"
    """The policy holds the robot at rest, because a fixed pose would topple it."""
    WALKING = "walking"
    STOPPING = "stopping"
    """The policy brings the robot to rest. On level ground it is then faded out."""
    LOWERING = "lowering"
    HANDING_BACK = "handing_back"
    """The driver restores the built-in controller that it first found."""
    DAMPING = "damping"
    """Damping is latched. Only a reset leads out of it."""
    READY = "ready"
    """After a reset the robot is still damped, and can stand or be handed back."""


ON_POLICY = (Mode.WALKING, Mode.STOPPING, Mode.BALANCING)
"""The modes in which a walking policy drives the motors."""
FIXED_POSE = (Mode.STANDING, Mode.RISING, Mode.LOWERING)
"""The modes whose commands do not depend on the robot's state."""
STIFF = (*ON_POLICY, *FIXED_POSE, Mode.GETTING_UP)
"""The modes in which the motors get more than damping."""


class Action(Enum):
    """What an operator can ask for, from the highest priority to the lowest.

    The values are the names of the bridge's services.
    """

    STOP = "stop"
    LIE_DOWN = "lie_down"
    RESET = "reset"
    STAND = "stand"
    WALK = "walk"


ARRIVALS = {
    Action.STAND: (Mode.STANDING, Mode.BALANCING),
    Action.WALK: (Mode.WALKING,),
    Action.LIE_DOWN: (Mode.IDLE,),
}
"""The modes in which each action that takes time is complete."""


class Reply(NamedTuple):
    success: bool
    """Whether the request was accepted. It may take some seconds to complete."""
    message: str
