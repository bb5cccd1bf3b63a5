"""A topic is declared once, for both of its ends and for the reference page."""

from __future__ import annotations

from typing import NamedTuple, Tuple

Message = Tuple[str, bytes]
"""A topic's name, and a message on it as CDR."""


class Topic(NamedTuple):
    name: str
    """Relative names follow the node's namespace."""
    kind: str
    meaning: str
    depth: int = 10
    latched: bool = False
    """Transient local: a late subscriber gets the last message."""
    lossy: bool = False
    """Whether we subscribe as best effort, which matches every writer.

    Our own writers are always reliable.
    """
    is_shared: bool = False
    """Whether it may also carry messages that are not for us."""

    def in_simulation(self, is_simulated: bool = True) -> Topic:
        """Under ``sim/``, where no hardware reads or writes."""
        name = f"sim/{self.name.lstrip('/')}" if is_simulated else self.name
        return self._replace(name=name)


CMD_VEL = Topic(
    "cmd_vel",
    "geometry_msgs/Twist",
    "Velocity in the base frame. TwistStamped works too.",
    1,
    lossy=True,
)
JOY = Topic(
    "joy",
    "sensor_msgs/Joy",
    "Sticks and buttons. `frame_id` tells gamepads apart.",
    1000,
    lossy=True,
)
TRUTH = Topic(
    "sim/truth",
    "nav_msgs/Odometry",
    "The true pose, and the true velocity in the base frame.",
)
