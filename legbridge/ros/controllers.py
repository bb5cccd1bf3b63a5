"""Find out who reads the command topics, with which joints, and whether they obey."""

from __future__ import annotations

import importlib.util
import time
from typing import Any, Callable, Mapping, Sequence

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
        self._wait(lambda: all(map(self.readers, self._topics.values())))
        answers: dict[str, Sequence[str] | None] = {}
        for topic, name in self._topics.items():
            readers = self.readers(name)
            lists = (self._joints(*reader) for reader in readers)
            answers[topic] = next(filter(None, lists), ()) if readers else None
        return answers

    def own_nodes(self, heartbeat: str) -> set[tuple[str, str]]:
        """A bridge reads its command topics too. It is known by its `heartbeat`."""
        writers = self._node.get_publishers_info_by_topic(heartbeat)
        return {(one.node_namespace, one.node_name) for one in writers}

    def states(self) -> dict[str, str] | None:
        """Of the controllers of ros2_control, or None if a manager cannot be asked."""
        self._end = time.monotonic() + _PATIENCE
        states = {}
        for service, kinds in self._node.get_service_names_and_types():
            if "controller_manager_msgs/srv/ListControllers" not in kinds:
                continue
            if importlib.util.find_spec("controller_manager_msgs") is None:
                return None
            from controller_manager_msgs.srv import ListControllers

            reply = self._call(ListControllers, service)
            if reply is None:
                return None
            states.update({one.name: one.state for one in reply.controller})
        return states

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()

    def readers(self, topic: str) -> set[tuple[str, str]]:
        readers = self._node.get_subscriptions_info_by_topic(topic)
        return {(one.node_namespace, one.node_name) for one in readers} - {self._bridge}

    def _joints(self, namespace: str, name: str) -> Sequence[str]:
        service = f"{namespace.rstrip('/')}/{name}/get_parameters"
        if service not in dict(self._node.get_service_names_and_types()):
            return ()
        reply = self._call(GetParameters, service, names=["joints"])
        return (
            list(reply.values[0].string_array_value) if reply and reply.values else ()
        )

    def _call(self, kind: Any, service: str, **fields: Any) -> Any:
        """The reply, or None if none comes in time."""
        client = self._node.create_client(kind, service)
        try:
            self._wait(client.service_is_ready)
            call = client.call_async(kind.Request(**fields))
            self._wait(call.done)
            return call.result() if call.done() else None
        finally:
            self._node.destroy_client(client)

    def _wait(self, is_done: Callable[[], bool]) -> None:
        while not is_done() and time.monotonic() < self._end:
            self._executor.spin_once(0.01)
