"""The joint_state driver over DDS, beside controllers that can be asked."""

import signal

import pytest
import rclpy.node
from harness.network import private_network
from harness.rig import PATIENT, Rig
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from legbridge import Robot

pytestmark = pytest.mark.dds
JOINTS = list(Robot.load().joint_names)


@pytest.fixture
def rig(tmp_path):
    with private_network(tmp_path), Rig(tmp_path, PATIENT) as rig:
        yield rig


def start(rig, *assignments):
    shared = ("driver:=joint_state", *assignments)
    rig.start("sim", "builtin.start:=held", "sensors.arm:=true", *shared)
    rig.start("bridge", *shared)
    return rig.start_all().operator


def test_a_controller_with_another_order_of_joints_gets_no_command(rig):
    controller = rclpy.node.Node("kp_controller", context=rig.operator.context)
    rig.callback(controller.destroy_node)
    controller.declare_parameter("joints", sorted(JOINTS))
    heard = []
    controller.create_subscription(Float64MultiArray, "~/commands", heard.append, 10)
    rig.operator.also_spin(controller)
    operator = start(rig)

    reply = operator.request(Trigger, "bridge/stand_and_wait", patience=10)
    assert f"kp_controller/commands has the joints {sorted(JOINTS)}" in reply.message
    assert not heard

    controller.set_parameters([rclpy.Parameter("joints", value=JOINTS)])
    assert operator.request(Trigger, "bridge/stand_and_wait", patience=10).success
    rate = operator.statuses["loop"]["state rate (Hz)"]
    assert float(rate) > 250  # with an arm's message after each of the legs'


def test_with_torques_alone_the_last_message_at_exit_is_zero(rig):
    operator = start(rig, "joint_state.interface:=torque")
    with operator.listening(Float64MultiArray, "effort_controller/commands", 1) as sent:
        operator.hold()
        operator.wait(lambda: sent and any(sent[-1].data))
        nodes = [rig.processes[name] for name in ("bridge", "watchdog")]
        for node in nodes:
            node.send_signal(signal.SIGINT)
        operator.wait(lambda: all(node.poll() is not None for node in nodes))
        operator.pause(0.2)
    assert not any(sent[-1].data)
