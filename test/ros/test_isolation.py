"""A simulation beside a laboratory's real robot, in one DDS domain."""

import shutil
import subprocess

import pytest
from geometry_msgs.msg import Twist
from harness.network import private_network
from harness.operator import LATCHED
from harness.rig import PATIENT, Rig
from harness.shell import legbridge
from rcl_interfaces.srv import GetParameters
from std_msgs.msg import String

from legbridge.control.parameters import JointStateParameters
from legbridge.drivers.joint_state import commands
from legbridge.drivers.unitree import topics as unitree
from legbridge.files import shipped
from legbridge.ros.launching.processes import start_node
from legbridge.ros.messages import message_type
from legbridge.topics import JOY

pytestmark = pytest.mark.dds
HARDWARE = {
    "joint_state": [
        *commands.command_topics(JointStateParameters()).values(),
        *commands.state_topics(JointStateParameters()),
    ],
    "unitree": [unitree.LOWCMD, unitree.LOWSTATE, *unitree.REQUESTS.values()],
}


@pytest.fixture
def rig(tmp_path):
    with private_network(tmp_path), Rig(tmp_path, PATIENT) as rig:
        yield rig


def simulate(rig, *words):
    process = legbridge("sim", "--params", rig.folder / "rig.yaml", *words)
    rig.callback(process.communicate)
    rig.callback(process.terminate)
    return process


@pytest.mark.parametrize("driver", HARDWARE)
@pytest.mark.long
def test_a_simulated_walk_puts_nothing_on_the_hardwares_topics(rig, driver):
    operator, heard = rig.operator, []
    for topic in (*HARDWARE[driver], JOY):
        kind = message_type(topic.kind)
        operator.create_subscription(kind, topic.name, heard.append, 10, raw=True)
    operator.create_subscription(Twist, "cmd_vel", heard.append, 10)
    simulate(rig, "--driver", driver, "--command", 0.5, 0, 0)
    operator.wait_for("walking")
    operator.pause(1.0)
    assert operator.speed("sim/truth", 0.5) > 0.25
    assert not heard


@pytest.mark.long
def test_a_simulation_ends_beside_a_real_bridge_and_leaves_its_robot_alone(rig):
    rig.start_all()
    process = simulate(rig, "--command", 0.5, 0, 0)
    rig.operator.wait(lambda: process.poll() is not None)
    assert process.returncode == 2
    assert "a real robot's bridge runs" in process.stdout.read()
    assert not rig.cable.requests


@pytest.mark.parametrize(
    ("node", "assignment", "reason"),
    [
        ("sim", "seed:=1", "a robot already publishes /lowstate"),
        ("bridge", "follow_trainer:=true", "follow_trainer is for simulation"),
    ],
)
def test_beside_a_robot_no_simulator_starts_and_no_bridge_follows_a_trainer(
    rig, node, assignment, reason
):
    rig.start("sim")
    rig.operator.wait(lambda: rig.cable.sent)
    arguments = ["--ros-args", "-p", assignment]
    process = start_node(node, arguments, {}, stderr=subprocess.PIPE, text=True)
    rig.callback(process.kill)
    assert reason in process.communicate(timeout=30)[1]
    assert process.returncode == 2


@pytest.mark.long
def test_a_simulator_gives_way_to_a_robot_that_appears_later(rig):
    process = start_node("sim", [], {}, stderr=subprocess.PIPE, text=True)
    rig.callback(process.kill)
    rig.operator.wait(lambda: rig.operator.count_publishers("/sim/fallen"))
    rig.start("sim")
    assert "a robot already publishes" in process.communicate(timeout=30)[1]


@pytest.mark.long
def test_a_simulated_bridge_loads_an_announced_bundle_once_the_robot_stands(rig):
    operator = rig.operator
    bundle = str(
        shutil.copy(shipped("models/go2_policy.onnx"), rig.folder / "new.onnx")
    )

    def policy():
        reply = operator.request(
            GetParameters, "bridge/get_parameters", names=["policy"]
        )
        return reply.values[0].string_value

    simulate(rig, "--command", 0, 0, 0)
    operator.wait_for("walking")
    announce = operator.create_publisher(String, "trainer/bundle", LATCHED).publish
    announce(String(data=bundle))
    assert "walks" in operator.set("bridge", "policy", bundle).reason
    operator.pause(0.5)
    assert policy() == ""
    operator.stand()
    operator.wait(lambda: policy() == bundle or operator.pause(0.1))
    assert operator.mode == "standing"
