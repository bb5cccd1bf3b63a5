"""Join the simulator's browser view to the bridge, as any other operator is joined."""

from __future__ import annotations

import math
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message
from std_srvs.srv import Trigger

from legbridge import topics
from legbridge.control.modes import Action
from legbridge.drivers.wire.standard import decode_odometry, decode_string, encode_twist
from legbridge.ros.configured import ConfiguredNode
from legbridge.sim.parameters import SimParameters
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.sim.view import View
from legbridge.sim.view_status import SILENT, BridgeStatus

_RATE = 25.0  # Hz
_SILENCE = 0.7  # s; the diagnostics come twice a second, even with no odometry
_LOG = topics.Topic("/rosout", "rcl_interfaces/Log", "", depth=50)
_ROUTINE = ("mode:", "loaded:", "start:")


class Page:
    def __init__(
        self, node: ConfiguredNode[SimParameters], simulated: SimulatedRobot
    ) -> None:
        self._node = node
        self._view = view = View(simulated, node.settings.view_port)
        is_isolated = node.settings.isolated
        bridge = "sim/bridge" if is_isolated else "bridge"
        self._estimate = np.zeros(3)
        self._mode = SILENT
        self._diagnosis = ""
        self._heard_at = -math.inf
        self._bridge = node.full_name("bridge")[1:]
        self._send_velocity = node.publisher(topics.CMD_VEL.in_simulation(is_isolated))
        self._clients = {
            action: node.create_client(Trigger, f"{bridge}/{action.value}")
            for action in Action
        }
        self._parameters = node.create_client(SetParameters, "bridge/set_parameters")
        node.subscribe(topics.ODOM._replace(depth=1), self._on_odom)
        node.subscribe(topics.DIAGNOSTICS, self._on_diagnostics)
        node.subscribe(_LOG, self._on_log)
        node.subscribe(topics.BRIDGE_MODE, self._on_mode)
        node.subscribe(
            topics.POLICIES._replace(name="bridge/policies"),
            lambda data: view.show_policies(decode_string(data).splitlines()),
        )
        node.subscribe(
            topics.ACTIVE_POLICY._replace(name="bridge/active_policy"),
            lambda data: view.show_active_policy(decode_string(data)),
        )
        node.every(1 / _RATE, self._update)
        node.log.info(f"watch and drive the robot at {view.url}")

    def _on_odom(self, data: bytes) -> None:
        self._estimate = decode_odometry(data).velocity
        self._heard_at = time.monotonic()

    def _on_diagnostics(self, data: bytes) -> None:
        for status in deserialize_message(data, DiagnosticArray).status:
            if status.name == f"{self._bridge}: controller":
                self._diagnosis = status.message
                self._heard_at = time.monotonic()

    def _on_log(self, data: bytes) -> None:
        line = deserialize_message(data, Log)
        is_bridges = line.name == self._bridge.replace("/", ".")
        if is_bridges and not line.msg.startswith(_ROUTINE):
            self._view.show_message(line.msg)

    def _on_mode(self, data: bytes) -> None:
        self._mode = decode_string(data)

    def _update(self) -> None:
        """No reply is awaited, since the bridge logs each of its answers."""
        view = self._view
        is_heard = time.monotonic() - self._heard_at < _SILENCE
        view.update(
            self._estimate,
            BridgeStatus.of(self._mode if is_heard else SILENT, self._diagnosis),
        )
        if view.command is not None:
            self._send_velocity(encode_twist(view.command))
        while view.actions:
            self._clients[view.actions.popleft()].call_async(Trigger.Request())
        while view.slots:
            choice = Parameter("active_policy", value=str(view.slots.popleft()))
            request = SetParameters.Request(parameters=[choice.to_parameter_msg()])
            self._parameters.call_async(request)
        while view.terrains:
            self._node.change_parameters(view.terrains.popleft())

    def close(self) -> None:
        self._view.close()
