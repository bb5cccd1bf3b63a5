"""The node of ``legbridge drive``, which joins a pilot to the bridge."""

from __future__ import annotations

import math
import time
from collections import deque
from contextlib import suppress
from typing import Callable

from rclpy.context import Context
from std_srvs.srv import Trigger

from legbridge import topics
from legbridge.control.limits import STILL
from legbridge.control.modes import Action, Mode, Reply
from legbridge.drivers.wire.standard import decode_odometry, decode_string, encode_twist
from legbridge.ros.node import Node
from legbridge.ros.signals import StopSignal
from legbridge.ros.teleop.pilot import (
    ODOMETRY_TIMEOUT,
    DriveFailure,
    Pilot,
    PilotInput,
    Pose,
)
from legbridge.rotations import heading

_PERIOD = 0.02  # s
_CONNECT_WITHIN = 10.0  # s
_HALT_FOR = 0.3  # s of zero velocity at the end: the bridge subscribes as best effort


class DriveNode(Node):
    """With `passive` it needs only odometry, from whatever node."""

    def __init__(self, context: Context, passive: bool) -> None:
        super().__init__("drive", context)
        self._passive = passive
        self._mode: Mode | None = None
        self._pose: Pose | None = None
        self._pose_at = -math.inf
        self._replies: deque[Reply] = deque()
        self._send = self.publisher(topics.CMD_VEL)
        self._actions = {
            action: self.create_client(Trigger, f"bridge/{action.value}")
            for action in Action
        }
        self.subscribe(topics.ODOM._replace(depth=1, lossy=True), self._on_odometry)
        self.subscribe(topics.BRIDGE_MODE, self._on_mode)

    def drive(
        self, pilot: Pilot, stop: StopSignal, show: Callable[[str], None]
    ) -> bool:
        """Obey `pilot`, and say whether it finished before a signal came.

        However this ends, the robot is halted.
        """
        if not self._connect(stop):
            return False
        try:
            while not stop.received:
                orders = pilot.tick(self._seen())
                if orders.action:
                    self._call(orders.action)
                if orders.velocity:
                    self._send(encode_twist(orders.velocity))
                if orders.note:
                    show(orders.note)
                if orders.finished:
                    return True
                self._listen()
            return False
        finally:
            self._halt(pilot.began_walk)

    def _on_odometry(self, data: bytes) -> None:
        motion = decode_odometry(data)
        x, y, _ = motion.position.tolist()
        pose = Pose(x, y, heading(motion.quaternion))
        if math.isfinite(sum(pose)):
            self._pose = pose
            self._pose_at = time.monotonic()

    def _on_mode(self, data: bytes) -> None:
        with suppress(ValueError):
            self._mode = Mode(decode_string(data))

    def _seen(self) -> PilotInput:
        now = time.monotonic()
        pose = self._pose if now - self._pose_at < ODOMETRY_TIMEOUT else None
        reply = self._replies.popleft() if self._replies else None
        return PilotInput(now, self._mode, pose, reply)

    def _listen(self) -> None:
        end = time.monotonic() + _PERIOD
        while (left := end - time.monotonic()) > 0:
            self.spin_once(left)

    def _call(self, action: Action) -> None:
        future = self._actions[action].call_async(Trigger.Request())
        future.add_done_callback(lambda done: self._on_response(done.result()))

    def _on_response(self, response: Trigger.Response) -> None:
        self._replies.append(Reply(response.success, response.message))

    def _connect(self, stop: StopSignal) -> bool:
        end = time.monotonic() + _CONNECT_WITHIN
        while not stop.received:
            served = self._mode and all(
                client.service_is_ready() for client in self._actions.values()
            )
            has_bridge = served or self._passive
            if has_bridge and self._seen().pose:
                return True
            if time.monotonic() > end and has_bridge:
                raise DriveFailure(
                    f"nothing comes on {self.full_name(topics.ODOM.name)}; legbridge "
                    "doctor finds why"
                )
            if time.monotonic() > end:
                raise DriveFailure(
                    f"found no {self.full_name('bridge')}; start legbridge sim or "
                    "legbridge robot, and to join a simulation, run the export line "
                    "that it prints"
                )
            self._listen()
        return False

    def _halt(self, stand: bool) -> None:
        for _ in range(round(_HALT_FOR / _PERIOD)):
            self._send(encode_twist(STILL))
            # In any other mode, this would make the robot rise.
            if stand and self._mode is Mode.WALKING:
                self._call(Action.STAND)
                stand = False
            self._listen()
