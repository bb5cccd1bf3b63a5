"""What all our nodes share: a context, raw topics, periodic jobs, an orderly stop."""

from __future__ import annotations

import math
import threading
import time
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable, Iterator, Sequence, Tuple, TypeVar

import rclpy
import rclpy.node
import rclpy.task
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.context import Context
from rclpy.expand_topic_name import expand_topic_name
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from legbridge import topics
from legbridge.control.driver import RELEASE_TIME
from legbridge.drivers.wire.standard import encode_diagnostics
from legbridge.errors import InputError, MalformedMessage
from legbridge.events import Event, Status
from legbridge.ros import rcl, waiting
from legbridge.ros.log import Log, logging_arguments
from legbridge.ros.messages import message_type
from legbridge.ros.rcl import Responder
from legbridge.ros.realtime import Job, Worker
from legbridge.ros.signals import StopSignal
from legbridge.ros.waiting import ExecutorWaiter, WaitSetWaiter
from legbridge.topics import Message, Topic

T = TypeVar("T")
Outcome = Tuple[bool, str]
"""A service's success and message."""
_LONGEST_WAIT = 0.1  # s; a signal is seen only between waits
_COMPLAINT_PERIOD = 5.0  # s between warnings about one topic's malformed messages
_LAST_REPEATS = 5
_BUSY_TURN = 0.0005  # s; after a longer `react`, chores would run into the next state


def _qos(topic: Topic, lossy: bool) -> QoSProfile:
    reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
    durability = DurabilityPolicy.VOLATILE
    if topic.latched:
        durability = DurabilityPolicy.TRANSIENT_LOCAL
    return QoSProfile(depth=topic.depth, reliability=reliability, durability=durability)


@contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[Context]:
    """A context in which a last command can still be sent after a signal.

    rclpy's signal handlers shut only its default context down.
    """
    context = Context()
    try:
        rclpy.init(args=[*logging_arguments(), *arguments], context=context)
    except RuntimeError as error:
        raise InputError(
            f"ROS cannot start: {_reason(error)}; check --ros-args and ROS_DOMAIN_ID"
        ) from None
    try:
        yield context
    finally:
        context.try_shutdown()


def repeat_last(
    messages: Sequence[Message], send: Callable[[Sequence[Message]], None]
) -> None:
    """A node's last messages, of which a best-effort reader may miss some."""
    for _ in range(_LAST_REPEATS if messages else 0):
        send(messages)
        time.sleep(RELEASE_TIME / _LAST_REPEATS)


def _reason(error: RuntimeError) -> str:
    """Without the place in rcl's source."""
    return str(error).partition(", at ")[0]


def _filled(response: Any, outcome: Outcome) -> Any:
    response.success, response.message = outcome
    return response


@dataclass
class _Job:
    period: float
    work: Callable[[], object]
    due: float


class Node(rclpy.node.Node):
    """Callbacks and jobs run in the loop's thread, which calls `spin_once`.

    The parameter services run beside it, since a request may name hundreds.
    """

    slack = 0.0
    """How long a job may wait for a quiet turn, s. That spares it a wake-up."""

    def __init__(self, name: str, context: Context, **options: Any) -> None:
        try:
            super().__init__(name, context=context, **options)
        except RuntimeError as error:
            raise InputError(
                f"the middleware cannot start ({_reason(error)}); check that the "
                "interface named in CYCLONEDDS_URI is up and that ROS_DOMAIN_ID is at "
                "most 232"
            ) from None
        self._group = ReentrantCallbackGroup()
        self.log = Log(self.get_logger().name)
        """Use it in place of rclpy's logger, which waits for terminal and disk."""
        self._responder = Responder(self.log.warning)
        self._worker = Worker()
        self._loop_thread = threading.current_thread()
        self._requests: dict[str, Future[None]] = {}
        self._jobs: list[_Job] = []
        self._chores: list[Callable[[], object]] = []
        self._next_job = 0.0
        self._waiter: ExecutorWaiter | WaitSetWaiter | None = None

    def advertise(self, topic: Topic) -> Publisher:
        return self.create_publisher(
            message_type(topic.kind), topic.name, _qos(topic, lossy=False)
        )

    def publisher(self, topic: Topic) -> Callable[[bytes], None]:
        """A function that publishes CDR bytes."""
        publisher = self.advertise(topic)
        # Foxy lacks the short way.
        return getattr(publisher.handle, "publish_raw", publisher.publish)

    def subscribe(self, topic: Topic, callback: Callable[[bytes], object]) -> Any:
        """`callback` gets CDR bytes. A message that it finds malformed is reported."""
        warned_at = -math.inf

        def receive(data: bytes) -> None:
            nonlocal warned_at
            try:
                callback(data)
            except MalformedMessage as error:
                if time.monotonic() - warned_at >= _COMPLAINT_PERIOD:
                    warned_at = time.monotonic()
                    self.log.warning(f"{topic.name}: {error}")

        kind = message_type(topic.kind)
        qos = _qos(topic, topic.lossy)
        return self.create_subscription(
            kind, topic.name, receive, qos, callback_group=self._group, raw=True
        )

    def serve(self, name: str, action: Callable[[], Outcome | Future[Outcome]]) -> None:
        """Offer a Trigger service. `action` gives its outcome, now or later."""

        def answer(_: Any, response: Any) -> Any:
            outcome = action()
            if not isinstance(outcome, Future):
                return _filled(response, outcome)
            later: Future[Any] = Future()
            outcome.add_done_callback(
                lambda done: later.set_result(_filled(response, done.result()))
            )
            return later

        async def answer_in_executor(request: Any, response: Any) -> Any:
            result = answer(request, response)
            if not isinstance(result, Future):
                return result
            later = rclpy.task.Future()
            result.add_done_callback(lambda done: later.set_result(done.result()))
            return await later

        callback = answer if rcl.is_available() else answer_in_executor
        self.create_service(Trigger, name, callback, callback_group=self._group)

    def every(self, period: float, work: Callable[[], object]) -> None:
        """Call `work` every `period` s, with no drift. A stall's calls are dropped."""
        self._jobs.append(_Job(period, work, time.monotonic()))
        self._next_job = 0.0

    def soon(self, work: Callable[[], object]) -> None:
        """Have the loop call `work` once, at its next turn. Any thread may ask."""
        self._chores.append(work)

    def beside_loop(self, work: Callable[[], T]) -> Future[T]:
        """Have another thread call `work`. An error that it raises ends the loop."""
        future = self._worker.submit(work)
        future.add_done_callback(lambda done: self.soon(done.result))
        return future

    def in_loop(self, work: Callable[[], T]) -> T:
        """Wait until the loop has called `work`, and return or raise what it does."""
        if threading.current_thread() is self._loop_thread:
            return work()
        job = Job(work)
        self.soon(job)
        return job.result.result()

    def _serve(self, service: Any) -> None:
        if not service.srv_type.__module__.startswith("rcl_interfaces."):
            self._responder.serve(service)
            return
        pending = self._requests.get(service.srv_name)
        if pending is None or pending.done():
            serve = partial(self._responder.serve, service)
            self._requests[service.srv_name] = self.beside_loop(serve)

    def wake_only_for(
        self, *subscriptions: Any, poll_period: float = 0.02, use_wait_set: bool = True
    ) -> None:
        """Let other topics and the services wait up to `poll_period` seconds.

        The node then gets no ROS timers and no replies to its own calls. Call it again
        to wake for others.
        """
        serve = self._serve
        kind = waiting.AVAILABLE if use_wait_set and rcl.is_available() else None
        if kind and not isinstance(self._waiter, WaitSetWaiter):
            if self._waiter:
                self._waiter.close()
            self._waiter = WaitSetWaiter(self, kind, serve, subscriptions, poll_period)
        self._waiter = self._waiter or self._executor_waiter()
        self._waiter.wake_for(subscriptions)

    def _executor_waiter(self) -> ExecutorWaiter:
        return ExecutorWaiter(self, self._serve if rcl.is_available() else None)

    def stamp(self) -> float:
        """ROS time, s, which follows ``use_sim_time``."""
        if not self.get_parameter_or("use_sim_time").value:
            return time.time()
        if self._waiter:
            self._waiter.read_clock()
        return self.get_clock().now().nanoseconds * 1e-9

    def arrival(self) -> int:
        """When the message in hand arrived, in ns of system time."""
        return (self._waiter and self._waiter.arrival) or time.time_ns()

    def full_name(self, name: str) -> str:
        """The topic `name` as an absolute one, before remapping."""
        return expand_topic_name(name, self.get_name(), self.get_namespace())

    def resolved_name(self, topic: Topic) -> str:
        """The absolute name after remapping, which Foxy tells only of an entity."""
        subscription = self.subscribe(topic, lambda _: None)
        name: str = subscription.topic_name
        self.destroy_subscription(subscription)
        return name

    def spin_once(self, timeout: float = _LONGEST_WAIT) -> None:
        """Wait for a message, `timeout` or the next job, and do what is due."""
        if self._waiter is None:
            self._waiter = self._executor_waiter()
        self._waiter.wait(min(timeout, self._next_job + self.slack - time.monotonic()))
        woken = time.monotonic()
        self.react()
        now = time.monotonic()
        grace = self.slack if now - woken > _BUSY_TURN else 0.0
        if now >= self._waiter.next_poll + grace:
            self._waiter.poll()
        while self._chores:
            self._chores.pop(0)()
        if now >= self._next_job + grace:
            for job in self._jobs:
                if now >= job.due:
                    job.due += job.period * (1 + (now - job.due) // job.period)
                    job.work()
            self._next_job = min(
                (job.due for job in self._jobs), default=now + _LONGEST_WAIT
            )

    def react(self) -> None:
        """Called after each wait, ahead of all that is not urgent."""

    def run(self, stop: StopSignal) -> None:
        """Work until told to stop."""
        while not stop.received:
            self.spin_once()

    def close(self) -> None:
        """Called after `run`, even if that raised, while messages can be sent."""

    def destroy_node(self) -> None:
        # A request that is being served must not outlive its service.
        wait(self._requests.values(), _LONGEST_WAIT)
        self._responder.close()
        self.log.close()
        if self._waiter:
            self._waiter.close()
            self._waiter = None
        super().destroy_node()


def log_event(node: Node, event: Event) -> None:
    node.log.write(event.level, f"{event.name}: {event.message}")


def diagnostics_publisher(node: Node) -> Callable[[Sequence[Status]], None]:
    """It publishes each status under the node's name, as in ``go2/bridge: guards``."""
    send = node.publisher(topics.DIAGNOSTICS)
    source = node.full_name("~")[1:]
    return lambda statuses: send(encode_diagnostics(node.stamp(), source, statuses))
