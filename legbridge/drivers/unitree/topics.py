"""The topics of a Unitree robot, as unitree_ros2 names them."""

from __future__ import annotations

from legbridge.drivers.unitree.services import SERVICES
from legbridge.topics import Topic

LOWSTATE = Topic(
    "lowstate", "unitree_go/LowState", "Joints, IMU, health and remote.", 16, lossy=True
)
LOWCMD = Topic(
    "lowcmd",
    "unitree_go/LowCmd",
    "Motor commands. The bridge listens, to notice another writer.",
    40,
    lossy=True,
)
SPORT_STATE = Topic(
    "sportmodestate",
    "unitree_go/SportModeState",
    "The built-in controller's estimate, for recordings.",
    20,
    lossy=True,
)
REQUESTS = {
    name: Topic(f"api/{name}/request", "unitree_api/Request", f"Calls to {name}.")
    for name in SERVICES
}
RESPONSES = {
    name: Topic(
        f"api/{name}/response",
        "unitree_api/Response",
        f"Replies from {name}.",
        lossy=True,
    )
    for name in SERVICES
}
