"""Nodes that answer each LowState with a LowCmd, and do no control at all.

Run: python -m benchmarks.echo KIND
"""

import sys


def cyclone():
    """Typed Cyclone DDS messages, as in Unitree's Python SDK, but with no CRC.

    It waits on a WaitSet, which costs less than the SDK's listener.
    """
    from cyclone_types import LowCmd, LowState, build
    from cyclonedds.core import ReadCondition, SampleState, WaitSet
    from cyclonedds.domain import DomainParticipant
    from cyclonedds.pub import DataWriter
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
    from cyclonedds.util import duration

    from legbridge.ros.network import current_domain

    participant = DomainParticipant(current_domain())
    writer = DataWriter(participant, Topic(participant, "rt/lowcmd", LowCmd))
    reader = DataReader(participant, Topic(participant, "rt/lowstate", LowState))
    wait_set = WaitSet(participant)
    unread = ReadCondition(reader, SampleState.NotRead)
    wait_set.attach(unread)
    command = build(LowCmd)
    while True:
        wait_set.wait(duration(seconds=1))
        for state in reader.take():
            if isinstance(state, LowState):
                writer.write(_holding(command, state))


def typed():
    """Typed rclpy messages under the default executor, as in ROS's tutorials."""
    import rclpy
    from rclpy.qos import QoSProfile, ReliabilityPolicy
    from rclpy.signals import SignalHandlerOptions
    from unitree_go.msg import LowCmd, LowState

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("echo")
    command = LowCmd()
    publisher = node.create_publisher(LowCmd, "lowcmd", 1)
    newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(
        LowState,
        "lowstate",
        lambda state: publisher.publish(_holding(command, state)),
        newest,
    )
    rclpy.spin(node)


def raw():
    """The floor: bytes that are never read, on a bare wait set."""
    from legbridge.drivers.unitree import topics as unitree
    from legbridge.drivers.unitree.lowcmd import LAYOUT
    from legbridge.ros.node import Node, ros_context

    with ros_context() as context:
        node = Node("echo", context)
        command = bytes(LAYOUT.template)
        send = node.publisher(unitree.LOWCMD._replace(depth=1))
        node.wake_only_for(
            node.subscribe(unitree.LOWSTATE._replace(depth=1), lambda _: send(command)),
            poll_period=1.0,
        )
        while True:
            node.spin_once()


def _holding(command, state):
    for target, motor in zip(command.motor_cmd[:12], state.motor_state):
        target.q = motor.q
    return command


if __name__ == "__main__":
    {"cyclone": cyclone, "typed": typed, "raw": raw}[sys.argv[1]]()
