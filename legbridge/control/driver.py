"""What the bridge needs from one kind of hardware."""

from __future__ import annotations

from abc import ABC, abstractmethod
from concurrent.futures import Future
from typing import Callable, Mapping, Optional, Sequence

from legbridge.control.handover import Handover
from legbridge.control.wiring import Nudge
from legbridge.events import Finding
from legbridge.state import Health, MotorCommand, Reading, RobotState
from legbridge.topics import Message, Topic

DAMPING_LAG = 0.012
"""The lag, s, that damping bears if the bridge computes it from the states."""
RELEASE_TIME = 0.1
"""For how long a writer repeats its last messages, since any one may be lost, s."""
ControllerJoints = Mapping[str, Optional[Sequence[str]]]
"""By command topic, its reader's joints; empty if untold, and None if it is unread."""
Exchange = Callable[[Topic, bytes, Topic, Callable[[bytes], bool]], Optional[bytes]]
"""It publishes a request, and gives the first reply that passes a test, if any."""

_REMEMBERED = 2000  # distinct commands, at least: four seconds' worth


class Driver(ABC):
    """Turns the hardware's messages into readings, and commands into its messages.

    A driver does no I/O and reads no clock. Its node carries the bytes.
    """

    state_topics: tuple[Topic, ...]
    """They wake the control loop. Of what has come, only the `newest` is received."""
    command_topics: tuple[Topic, ...]
    """What `encode` writes. The bridge also listens to them, for other writers."""
    report_topics: tuple[Topic, ...] = ()
    """Further inputs, which are recorded like the states and the commands."""
    request_topics: tuple[Topic, ...] = ()
    """The handover's calls to the robot."""
    response_topics: tuple[Topic, ...] = ()
    sends_torques = False
    """Whether `encode` runs the PD law itself. The watchdog then needs states too."""
    has_remote = False
    """Whether a remote's buttons travel with the state."""
    is_wired_by_user = False
    """Whether a user's own programs serve the topics, which then need verifying."""
    handover: Handover

    @property
    def problem(self) -> str:
        """In words, why the messages that arrive give no state, if that is known."""
        return ""

    def newest(self, states: Sequence[Message]) -> Sequence[Message]:
        """Of the states that have arrived together, those that are worth reading."""
        return states if len(states) == 1 else list(dict(states).items())

    @abstractmethod
    def receive(self, topic: str, data: bytes, now: float) -> Reading | None:
        """Take a state, report or response, and return the reading that it completes.

        Raises:
            MalformedMessage: A state is damaged.
        """

    @abstractmethod
    def health(self) -> Health:
        """The slow part of the newest state, which is asked for 25 times a second."""

    @abstractmethod
    def encode(self, command: MotorCommand, now: float) -> Sequence[Message]:
        """The messages that carry `command`. An unchanged one is the same object."""

    def expect_controllers(self, answers: Future[ControllerJoints]) -> None:  # noqa: B027
        """If it `is_wired_by_user`, the present takeover waits for these answers."""

    def can_nudge(self, state: RobotState) -> bool:
        """Whether the takeover is to shake the joints, in order to verify them."""
        return False

    def encode_nudge(self, nudge: Nudge) -> Sequence[Message]:
        return ()

    def encode_release(self) -> Sequence[Message]:
        """A writer's last messages, for hardware that would keep a torque on."""
        return ()

    @abstractmethod
    def is_other_writer(self, topic: str, data: bytes) -> bool:
        """Whether a command message is someone else's, and is more than damping."""

    def shows_stop(self, topic: str, data: bytes) -> bool:
        """Whether a state that is otherwise passed over carries the stop chord."""
        return False

    def inspect(self, states: Sequence[bytes], exchange: Exchange) -> list[Finding]:
        """What else the doctor can learn. Requests must change nothing."""
        return []

    def take_requests(self) -> list[Message]:
        """The handover's calls that are waiting to be sent."""
        return []


class OwnMessages:
    """Our commands carry no mark, since no field is known to be ignored by a robot."""

    def __init__(self) -> None:
        self._recent: set[bytes] = set()
        self._earlier: set[bytes] = set()

    def add(self, key: bytes) -> None:
        if len(self._recent) >= _REMEMBERED:
            self._earlier = self._recent
            self._recent = set()
        self._recent.add(key)

    def __contains__(self, key: bytes) -> bool:
        return key in self._recent or key in self._earlier
