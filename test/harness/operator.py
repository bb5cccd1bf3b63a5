"""An operator of real nodes, through their services, parameters and topics."""

import time
from contextlib import contextmanager, suppress

import numpy as np
import rclpy.node
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import Parameter as ParameterMessage
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
AT_REST = ("standing", "balancing")


class Operator(rclpy.node.Node):
    """Speaks in rclpy's typed messages, which share nothing with our codec."""

    def __init__(self, context, namespace=""):
        super().__init__(
            "operator",
            context=context,
            namespace=namespace,
            start_parameter_services=False,
        )
        self._spinner = SingleThreadedExecutor(context=context)
        self._spinner.add_node(self)
        self.modes, self.statuses, self._by_name = [], {}, {}
        self.create_subscription(String, "bridge/mode", self._on_mode, LATCHED)
        self.create_subscription(
            DiagnosticArray, "/diagnostics", self._on_diagnostics, 10
        )

    def _on_mode(self, message):
        if message.data != self.mode:
            self.modes.append(message.data)

    def _on_diagnostics(self, array):
        prefix = f"{self.get_namespace().rstrip('/')}/bridge: "[1:]
        for status in (
            status for status in array.status if status.name.startswith(prefix)
        ):
            values = {pair.key: pair.value for pair in status.values}
            self.statuses[status.name[len(prefix) :]] = {
                "message": status.message,
                **values,
            }

    @property
    def mode(self):
        return self.modes[-1] if self.modes else None

    @property
    def fault(self):
        return self.statuses.get("controller", {}).get("fault")

    def wait(self, condition, timeout=30.0):
        end = time.monotonic() + timeout
        while not (result := condition()):
            if time.monotonic() > end:
                raise TimeoutError(
                    f"modes: {self.modes[-5:]}; statuses: {self.statuses}"
                )
            self._spinner.spin_once(0.02)
        return result

    def wait_for(self, *modes):
        self.wait(lambda: self.mode in modes)

    def also_spin(self, node):
        self._spinner.add_node(node)

    def wait_until_ready(self):
        """Until the bridge has states and a watchdog, and no guard objects."""
        messages = {"estimator": "running", "guards": "all clear"}
        self.wait(
            lambda: (
                self.mode
                and all(
                    self.statuses.get(k, {}).get("message") == v
                    for k, v in messages.items()
                )
            )
        )

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= end, seconds + 1)

    def request(self, kind, name, patience=2.0, **fields):
        if name not in self._by_name:
            self._by_name[name] = self.create_client(kind, name)
        client = self._by_name[name]
        self.wait(client.service_is_ready)
        for _ in range(
            10
        ):  # a call is lost if it goes to a node that has just been replaced
            reply = client.call_async(kind.Request(**fields))
            with suppress(TimeoutError):
                return self.wait(reply.result, patience)
        raise TimeoutError(f"{name} does not answer")

    def call(self, action):
        return self.request(Trigger, f"bridge/{action}")

    def insist(self, action):
        """Call until it is accepted, as a guard takes a moment to clear."""
        self.wait(lambda: self.call(action).success or self.pause(0.1))

    def set(self, node, name, value, patience=2.0):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.request(
            SetParameters, f"{node}/set_parameters", patience, parameters=parameters
        ).results[0]

    def load_parameters(self, node, changes):
        """As ``ros2 param dump`` and ``load`` do. Returns each refusal, by name."""
        names = self.request(ListParameters, f"{node}/list_parameters").result.names
        values = self.request(
            GetParameters, f"{node}/get_parameters", names=names
        ).values
        parameters = [
            Parameter(name, value=changes[name]).to_parameter_msg()
            if name in changes
            else ParameterMessage(name=name, value=value)
            for name, value in zip(names, values)
        ]
        results = self.request(
            SetParameters, f"{node}/set_parameters", 10.0, parameters=parameters
        ).results
        return {
            name: one.reason for name, one in zip(names, results) if not one.successful
        }

    @contextmanager
    def listening(self, kind, topic, qos=100):
        messages = []
        subscription = self.create_subscription(kind, topic, messages.append, qos)
        try:
            yield messages
        finally:
            self.destroy_subscription(subscription)

    @contextmanager
    def sending(self, topic, message):
        publisher = self.create_publisher(type(message), topic, 1)
        timer = self.create_timer(0.05, lambda: publisher.publish(message))
        try:
            yield
        finally:
            self.destroy_timer(timer)
            self.destroy_publisher(publisher)

    def driving(self, vx):
        return self.sending("cmd_vel", Twist(linear=Vector3(x=vx)))

    def speed(self, topic, seconds):
        """The mean forward speed on an odometry topic over the next `seconds`."""
        with self.listening(Odometry, topic) as messages:
            self.wait(lambda: len(messages) >= 50 * seconds)
        return np.mean([message.twist.twist.linear.x for message in messages])

    def hold(self):
        """From any mode to one in which the motors are stiff."""

        def is_stand_accepted():
            # A guard that is still laying the robot down latches a moment later.
            if self.mode == "damping":
                self.insist("reset")
                self.wait_for("ready")
            return self.call("stand").success or self.pause(0.1)

        self.wait(lambda: self.mode)
        self.wait(is_stand_accepted)
        self.wait(lambda: self.mode in ("rising", *AT_REST) and not self.fault)

    def stand(self):
        for _ in range(
            3
        ):  # a stall of the whole machine can trip a guard on the way up
            self.hold()
            self.wait(lambda: self.mode in (*AT_REST, "damping"))
            if self.mode in AT_REST:
                return
        raise TimeoutError(f"cannot stand: {self.statuses}")

    def walk(self):
        self.stand()
        self.insist("walk")
        self.wait_for("walking")
