"""The bridge as other ROS programs see it. Two robots share one network throughout."""

import gc
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from harness.network import private_network
from harness.operator import LATCHED
from harness.rig import PATIENT, Rig
from heavy_bundles import slow_bundle
from mcap.reader import make_reader
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.expand_topic_name import expand_topic_name
from rclpy.parameter import Parameter
from reference_pages import TOPICS
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from legbridge.control.modes import Action
from legbridge.drivers.unitree import topics as unitree
from legbridge.drivers.unitree.lowcmd import decode_lowcmd
from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.definitions import ros_name
from legbridge.drivers.wire.standard import encode_twist
from legbridge.files import shipped
from legbridge.robot import Robot
from legbridge.ros.launching.processes import start_node, stop_node
from legbridge.ros.messages import message_type
from legbridge.ros.node import Node
from legbridge.sim.parameters import SimParameters
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.topics import Topic

pytestmark = pytest.mark.dds


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    with private_network(folder), Rig(folder, PATIENT, "a") as rig:
        yield rig.start_all()


def command(operator):
    return float(operator.statuses["controller"]["command"].split()[0])


def test_odometry_joints_imu_and_transforms_describe_a_standing_robot(rig):
    operator, transforms = rig.operator, []
    operator.stand()
    operator.create_subscription(
        message_type("tf2_msgs/TFMessage"), "/tf", transforms.append, 10, raw=True
    )
    with ExitStack() as stack:
        kinds = (
            (Odometry, "odom"),
            (JointState, "joint_states"),
            (Imu, "imu"),
            (String, "robot_description", LATCHED),
        )
        odom, joints, imu, description = (
            stack.enter_context(operator.listening(*kind)) for kind in kinds
        )
        operator.wait(
            lambda: min(map(len, (odom, joints, imu, transforms))) > 10 and description
        )
    last = odom[-1]
    assert (last.header.frame_id, last.child_frame_id, imu[-1].header.frame_id) == (
        "a/odom",
        "a/base_link",
        "a/imu_link",
    )
    assert abs(last.header.stamp.sec - time.time()) < 10
    assert (
        0.22 < last.pose.pose.position.z < 0.4
        and abs(last.pose.pose.orientation.w) > 0.99
    )
    assert min(last.pose.covariance[::7]) > 0 and min(last.twist.covariance[::7]) > 0
    assert 9 < imu[-1].linear_acceleration.z < 10.6
    assert joints[-1].name[2] == "FR_calf_joint" and -2 < joints[-1].position[2] < -1
    assert all(f'name="{name}"' in description[0].data for name in joints[-1].name)
    heights = {
        one["child_frame_id"].rpartition("/")[2]: one["transform"]["translation"]["z"]
        for message in transforms
        for one in cdr.decode("tf2_msgs/TFMessage", message)["transforms"]
    }
    height = last.pose.pose.position.z
    expected = {"base_link": height, "base_footprint": -height}
    assert heights == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("node", ["bridge", "watchdog", "sim"])
def test_a_node_has_the_documented_topics_and_no_others(rig, node):
    graph = (
        rig.operator.get_subscriber_names_and_types_by_node,
        rig.operator.get_publisher_names_and_types_by_node,
    )
    for documented, look_up in zip(TOPICS[node], graph):
        found = {
            name.replace("cable", "lowstate"): kinds
            for name, kinds in look_up(node, "/a")
        }
        expected = {
            expand_topic_name(one.name, node, "/a"): [ros_name(one.kind)]
            for one in documented
        }
        for optional in ("/rosout", "/parameter_events", "/clock", "/a/trainer/bundle"):
            found.pop(optional, None), expected.pop(optional, None)
        assert found == expected


def test_gains_change_while_standing_without_a_jump(rig):
    operator = rig.operator
    operator.stand()
    start = time.time_ns()
    operator.pause(0.1)
    assert operator.set("bridge", "gains.kp_scale", 0.8).successful
    operator.wait(
        lambda: (
            decode_lowcmd(rig.cable.commands[-1][1]).kp[0] == 48 or operator.pause(0.1)
        )
    )
    kp = [decode_lowcmd(data).kp[0] for _, data in rig.cable.since(start)]
    assert kp[0] == 60 and np.abs(np.diff(kp)).max() < 6
    assert operator.set("bridge", "gains.kp_scale", 1).successful
    (value,) = operator.request(
        GetParameters, "bridge/get_parameters", names=["gains.kp_scale"]
    ).values
    assert value.double_value == 1.0 or not hasattr(
        operator, "add_pre_set_parameters_callback"
    )  # as before Iron


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("gains.kp_scale", 9.0, "1.5"),
        ("gains.kp_scale", 9, "from 0.5 to 1.5"),
        ("gains.kp_scale", "high", "finite number"),
        ("limits.velocity", [1.0], "3 values"),
        ("rate", 200.0, "read-only"),
        ("policy", "absent.onnx", "absent.onnx"),
    ],
)
def test_a_refused_change_says_why(rig, name, value, reason):
    result = rig.operator.set("bridge", name, value)
    assert not result.successful and reason in result.reason


def test_parameters_describe_themselves(rig):
    (tilt,) = rig.operator.request(
        DescribeParameters, "bridge/describe_parameters", names=["guards.max_tilt"]
    ).descriptors
    assert (
        "rad" in tilt.description
        and tilt.floating_point_range[0].to_value == 1.5
        and not tilt.read_only
    )


def test_cmd_vel_works_in_either_type_and_expires(rig):
    operator = rig.operator
    operator.walk()
    with operator.sending("cmd_vel", TwistStamped(twist=Twist(linear=Vector3(x=0.3)))):
        operator.wait(lambda: command(operator) == 0.3)
    with operator.driving(0.4):
        operator.wait(lambda: command(operator) == 0.4)
    operator.wait(lambda: command(operator) == 0)
    assert operator.mode in ("walking", "stopping", "standing")


def test_a_malformed_cmd_vel_moves_nothing(rig):
    operator = rig.operator
    operator.walk()
    publisher = operator.create_publisher(Twist, "cmd_vel", 1)
    operator.wait(publisher.get_subscription_count)
    for data in (encode_twist((1.0, 0, 0))[:20], encode_twist((np.nan, 0, 0))):
        publisher.publish(data)
        operator.pause(0.25)
        assert (command(operator), operator.mode) == (0, "walking")
    operator.destroy_publisher(publisher)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        (f"policy:={shipped('package.xml')}", "not a readable ONNX model"),
        ("rate:=5", "rate must be from 100 to 1000 Hz"),
    ],
    ids=["damaged model", "out of range"],
)
def test_a_node_refuses_bad_input_with_one_message(rig, assignment, message):
    node = start_node(
        "bridge",
        ["--ros-args", "-p", assignment],
        {},
        stderr=subprocess.PIPE,
        text=True,
    )
    errors = node.communicate(timeout=60)[1]
    assert node.returncode == 2 and errors.count("\n") == 1 and message in errors


@pytest.mark.long
def test_a_policy_that_is_too_slow_is_refused_at_the_start_and_as_a_change(
    rig, tmp_path
):
    path = tmp_path / "slow.onnx"
    path.write_bytes(slow_bundle())
    arguments = ["--ros-args", "-p", f"policy:={path}"]
    node = start_node("bridge", arguments, {}, stderr=subprocess.PIPE, text=True)
    assert (
        "slow.onnx: too slow" in node.communicate(timeout=60)[1]
        and node.returncode == 2
    )
    rig.operator.stand()
    assert (
        "slow.onnx: too slow"
        in rig.operator.set("bridge", "policy", str(path), patience=30).reason
    )
    assert rig.operator.mode == "standing"


UNSTAMPED = """
import sys, time
from legbridge.ros.bridge import BridgeNode

class OnCyclone(BridgeNode):
    def arrival(self):  # as with rmw_cyclonedds, which does not stamp arrivals
        return time.time_ns()

sys.exit(OnCyclone.main())
"""


def test_a_passive_recording_has_the_true_arrival_of_what_others_write(rig, tmp_path):
    record, sent = tmp_path / "passive.mcap", {}
    options = [
        "-r",
        "__ns:=/passive",
        "-p",
        "passive:=true",
        "-p",
        f"record.path:={record}",
    ]
    bridge = subprocess.Popen([sys.executable, "-c", UNSTAMPED, "--ros-args", *options])
    writer = Node("writer", rig.operator.context, namespace="passive")
    try:
        publishers = [
            writer.advertise(topic) for topic in (unitree.LOWCMD, unitree.SPORT_STATE)
        ]
        rig.operator.wait(
            lambda: all(one.get_subscription_count() for one in publishers)
        )
        rig.operator.pause(0.5)
        for number in range(100):
            data = b"\0\1\0\0" + bytes([number]) * 812
            sent[data[:8]] = time.time_ns()
            publishers[number % 2].publish(data)
            time.sleep(0.007)
    finally:
        stop_node(bridge)
        writer.destroy_node()
    with record.open("rb") as file:
        reader = make_reader(file)
        for name in ("/passive/lowcmd", "/passive/sportmodestate"):
            delays = [
                one.log_time - sent[one.data[:8]]
                for *_, one in reader.iter_messages([name])
            ]
            assert (
                len(delays) > 25 and np.median(delays) < 4e6
            )  # polling makes it 10 ms


def test_the_browser_view_can_stop_the_robot(rig):
    pytest.importorskip("viser")
    from legbridge.sim.view_operator import Page

    rig.operator.stand()
    node = Node("page", rig.operator.context, namespace="a")
    node.settings = SimParameters()
    page = Page(node, SimulatedRobot(Robot.load()))
    try:
        rig.operator.wait(lambda: node.spin_once(0.02) or page._mode == "standing")
        rig.operator.wait(
            lambda: all(client.service_is_ready() for client in node.clients)
        )
        page._view.actions.append(Action.STOP)
        assert (
            rig.operator.wait(lambda: node.spin_once(0.02) or rig.operator.fault)
            == "stop"
        )
    finally:
        page.close()
        node.destroy_node()


@pytest.mark.long
def test_a_second_robot_walks_beside_the_first_in_simulated_time_and_on_the_executor(
    rig, tmp_path
):
    with Rig(tmp_path, namespace="b") as other:
        other.start("sim", "publish_clock:=true", "builtin.start:=held")
        other.start(
            "bridge",
            "use_sim_time:=true",
            "realtime.wait_set:=false",
            "realtime.cpus:=4000",
        )
        other.start(
            "watchdog",
            "realtime.wait_set:=false",
            f"realtime.cpus:={min(os.sched_getaffinity(0))}",
        )
        operator = other.operator
        operator.stand()
        rig.operator.stand()  # no sooner, since three nodes that start stall its link
        assert operator.set(
            "bridge", "policy", str(shipped("models/go2_policy.onnx"))
        ).successful
        with operator.driving(0.5):
            operator.walk()
            operator.pause(0.7)
            assert operator.speed("sim/truth", 1.0) > 0.25
        with operator.listening(Clock, "/clock", 1) as clock, operator.listening(
            Odometry, "odom"
        ) as odom:
            operator.wait(lambda: clock and odom)
        assert (
            0 < odom[-1].header.stamp.sec == pytest.approx(clock[-1].clock.sec, abs=2)
        )
        assert odom[-1].child_frame_id == "b/base_link"
        assert (
            "realtime.cpus 4000 is not permitted"
            in operator.statuses["process"]["message"]
        )
        assert len(os.sched_getaffinity(other.processes["watchdog"].pid)) == 1
        start = time.time_ns()
        other.processes["bridge"].kill()
        other.damping_delay(start)
    assert (
        abs(rig.operator.speed("sim/truth", 0.3)) < 0.05
        and rig.operator.mode == "standing"
    )


def test_a_stamp_in_simulated_time_is_fresh_and_runs_no_other_callback(rig):
    simulated = [Parameter("use_sim_time", value=True)]
    node = Node(
        "stamper", rig.operator.context, namespace="c", parameter_overrides=simulated
    )
    heard, text = [], Topic("text", "std_msgs/String", "")
    node.subscribe(text, heard.append)
    node.wake_only_for(node.subscribe(text._replace(name="urgent"), heard.append))
    node.spin_once(0)
    with rig.operator.sending("/c/text", String()), rig.operator.sending(
        "/clock", Clock(clock=Time(sec=77))
    ):
        rig.operator.wait(lambda: node.stamp() == 77)
        rig.operator.pause(0.3)
        assert node.stamp() == 77 and not heard
        rig.operator.wait(lambda: node.spin_once(0) or heard)
    node.destroy_node()


def test_answering_a_service_leaves_no_class_behind_for_the_collector(rig):
    node = Node("server", rig.operator.context, namespace="c")
    node.serve("ping", lambda: (True, "pong"))
    client = node.create_client(Trigger, "ping")

    def classes_after_a_call():
        reply = client.call_async(Trigger.Request())
        answer = rig.operator.wait(lambda: node.spin_once(0.01) or reply.result())
        assert answer.message == "pong"
        return sum(issubclass(type(one), type) for one in gc.get_objects())

    gc.disable()
    try:
        rig.operator.wait(client.service_is_ready)
        assert len({classes_after_a_call() for _ in range(3)}) == 1
    finally:
        gc.enable()
        node.destroy_node()
