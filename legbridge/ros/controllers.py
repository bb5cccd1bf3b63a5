"""Ask the readers of the command topics for their parameter ``joints``."""

from __future__ import annotations

import time
from typing import Callable, Mapping, Sequence

import rclpy.node
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor

from legbridge.control.driver import ControllerJoints

_PATIENCE = 1.5  # s, for the discovery of the readers and for all their answers


class ControllerInquiry:
    """It has a node of its own, since the bridge's gets no replies to its calls.

    `topics` has each command topic's resolved name, by the driver's name for it.
    """

    def __init__(self, bridge: rclpy.node.Node, topics: Mapping[str, str]) -> None:
        self._bridge = (bridge.get_namespace(), bridge.get_name())
        self._topics = topics
        self._node = rclpy.node.Node(
            f"{bridge.get_name()}_inquiry",
            namespace=bridge.get_namespace(),
            context=bridge.context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor(context=bridge.context)
        self._executor.add_node(self._node)

    def ask(self) -> ControllerJoints:
        """It waits, so call it beside the control loop."""
        self._end = time.monotonic() + _PATIENCE
        self._wait(lambda: all(map(self._readers, self._topics.values())))
        answers: dict[str, Sequence[str] | None] = {}
        for topic, name in self._topics.items():
            readers = self._readers(name)
            lists = (self._joints(*reader) for reader in readers)
            answers[topic] = next(filter(None, lists), ()) if readers else None
        return answers

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()

    def _readers(self, topic: str) -> set[tuple[str, str]]:
        readers = self._node.get_subscriptions_info_by_topic(topic)
        return {(one.node_namespace, one.node_name) for one in readers} - {self._bridge}

    def _joints(self, namespace: str, name: str) -> Sequence[str]:
        service = f"{namespace.rstrip('/')}/{name}/get_parameters"
        if service not in dict(self._node.get_service_names_and_types()):
            return ()
        client = self._node.create_client(GetParameters, service)
        try:
            self._wait(client.service_is_ready)
            call = client.call_async(GetParameters.Request(names=["joints"]))
            self._wait(call.done)
            values = call.result().values if call.done() else []
            return list(values[0].string_array_value) if values else ()
        finally:
            self._node.destroy_client(client)

    def _wait(self, is_done: Callable[[], bool]) -> None:
        while not is_done() and time.monotonic() < self._end:
            self._executor.spin_once(0.01)
