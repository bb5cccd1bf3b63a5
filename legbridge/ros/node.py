"""What all our nodes share: a context of their own, raw topics, periodic jobs, and an orderly stop at a signal."""

from __future__ import annotations

import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Iterator, Sequence

import rclpy
import rclpy.node
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.context import Context
from rclpy.expand_topic_name import expand_topic_name
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from legbridge.core.errors import InputError
from legbridge.ros.messages import message_type
from legbridge.ros.waiting import HAS_WAIT_SET, ExecutorWaiter, WaitSetWaiter

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_LONGEST_WAIT = 0.1  # s; a signal is seen only between waits


def best_effort(depth: int) -> QoSProfile:
    """For a subscription that matches every kind of writer and acknowledges nothing."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class StopSignal:
    """From its creation on, SIGINT, SIGTERM and SIGHUP only set `received`, however often they come."""

    def __init__(self) -> None:
        self.received = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup keeps its meaning
                signal.signal(number, self._receive)

    def _receive(self, *_: Any) -> None:
        self.received = True


@contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[Context]:
    """rclpy's signal handlers shut only its default context down, so in this one a last command can still be sent."""
    context = Context()
    try:
        rclpy.init(args=list(arguments), context=context)
    except RuntimeError as error:
        reason = str(error).partition(", at ")[0]
        raise InputError(f"ROS cannot start: {reason}; check --ros-args and ROS_DOMAIN_ID") from None
    try:
        yield context
    finally:
        context.try_shutdown()


@dataclass
class _Job:
    period: float
    work: Callable[[], object]
    due: float


class Node(rclpy.node.Node):
    """Message types go by names such as ``unitree_go/LowState``. All callbacks and jobs run in the calling thread."""

    slack = 0.0
    """How long a job may wait for a message to wake the loop, s. That spares a wake-up of its own."""

    def __init__(self, name: str, context: Context, **options: Any) -> None:
        try:
            super().__init__(name, context=context, **options)
        except RuntimeError as error:
            raise InputError(
                f"the middleware cannot start ({str(error).partition(', at ')[0]}); check that the interface named in "
                "CYCLONEDDS_URI is up and that ROS_DOMAIN_ID is at most 232"
            ) from None
        self._group = ReentrantCallbackGroup()  # so that a slow callback may call `spin_once` while it waits
        self._jobs: list[_Job] = []
        self._next_job = 0.0
        self._waiter: ExecutorWaiter | WaitSetWaiter | None = None

    def publisher(self, kind: str, topic: str, qos: QoSProfile | int = 10) -> Callable[[Any], None]:
        """A function that publishes CDR bytes, or a typed message of an installed package."""
        return self.create_publisher(message_type(kind), topic, qos).publish

    def subscribe(self, kind: str, topic: str, callback: Callable[[bytes], object], qos: QoSProfile | int = 10) -> Any:
        """Hand each message to `callback` as CDR bytes."""
        return self.create_subscription(message_type(kind), topic, callback, qos, callback_group=self._group, raw=True)

    def serve(self, name: str, action: Callable[[], tuple[bool, str]]) -> None:
        """Offer a std_srvs/Trigger service. `action` gives its success and message."""

        def answer(_: Any, response: Any) -> Any:
            response.success, response.message = action()
            return response

        self.create_service(Trigger, name, answer, callback_group=self._group)

    def every(self, period: float, work: Callable[[], object]) -> None:
        """Call `work` each `period` seconds of steady time, without drift. Calls missed in a stall are dropped."""
        self._jobs.append(_Job(period, work, time.monotonic()))
        self._next_job = 0.0

    def wake_only_for(self, *subscriptions: Any) -> None:
        """Use a bare wait set where rclpy has one. The node must then do without ROS timers and service clients."""
        if HAS_WAIT_SET:
            self._waiter = WaitSetWaiter(self, subscriptions)

    def stamp(self) -> float:
        """ROS time, s, which follows ``use_sim_time``."""
        clock = self.get_clock()
        if isinstance(self._waiter, WaitSetWaiter) and clock.ros_time_is_active:
            self._waiter.poll()  # for the newest /clock
        return clock.now().nanoseconds * 1e-9

    def full_name(self, name: str) -> str:
        """The topic `name` as an absolute one, before remapping."""
        return expand_topic_name(name, self.get_name(), self.get_namespace())

    def spin_once(self, timeout: float = _LONGEST_WAIT) -> None:
        """Wait for a message, but no longer than `timeout` seconds or the next job; then do the jobs that are due."""
        if self._waiter is None:
            self._waiter = ExecutorWaiter(self)
        self._waiter.wait(min(timeout, self._next_job + self.slack - time.monotonic()))
        now = time.monotonic()
        if now >= self._next_job:
            for job in self._jobs:
                if now >= job.due:
                    job.due += job.period * (1 + (now - job.due) // job.period)
                    job.work()
            self._next_job = min((job.due for job in self._jobs), default=now + _LONGEST_WAIT)

    def run(self, stop: StopSignal) -> None:
        """Work until told to stop."""
        while not stop.received:
            self.spin_once()

    def close(self) -> None:
        """Called after `run`, also when that raised, while messages can still be sent."""
