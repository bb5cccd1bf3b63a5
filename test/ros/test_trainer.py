import os
import signal

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from harness.network import private_network
from harness.operator import LATCHED, Operator
from harness.shell import is_running
from std_msgs.msg import String
from std_srvs.srv import Trigger
from training import TINY_WORDS

from legbridge import Policy
from legbridge.ros.launching.processes import start_node, stop_node
from legbridge.ros.node import ros_context
from legbridge.train.node import Trainer
from legbridge.train.settings import load_settings

pytestmark = pytest.mark.dds


def test_the_nodes_settings_follow_the_task_the_robot_and_the_preset(tmp_path):
    given = ["task:=stairs", "robot:=b2", "node.preset:=quick"]
    with private_network(tmp_path), ros_context() as context:
        node = Trainer(context, assignments=given)
        node.close()
        node.destroy_node()
    expected = load_settings("quick", overrides={"task": "stairs", "robot": "b2"})
    assert node.settings.episode == expected.episode
    assert node.settings.control.kp > 60
    assert not node.settings.actor.trot


@pytest.mark.long
def test_the_node_starts_exports_restarts_and_stops_training(tmp_path):
    output, status = tmp_path / "walk.onnx", {}
    arguments = [
        "--ros-args",
        *(f"--param={word}" for word in [*TINY_WORDS, f"node.output={output}"]),
    ]

    def on_diagnostics(array):
        status.update(
            {pair.key: float(pair.value) for pair in array.status[0].values},
            state=array.status[0].message,
        )

    with private_network(tmp_path), ros_context() as context:
        node, operator = start_node("trainer", arguments, {}), Operator(context)
        operator.create_subscription(
            DiagnosticArray, "/diagnostics", on_diagnostics, 10
        )
        try:
            assert not operator.request(Trigger, "trainer/export").success
            assert operator.request(Trigger, "trainer/start").success
            assert not operator.request(Trigger, "trainer/start").success
            operator.wait(
                lambda: status.get("state") == "training" and status["eta"] > 0, 120
            )

            with operator.listening(String, "trainer/bundle", LATCHED) as bundles:
                assert operator.request(Trigger, "trainer/export").success
                operator.wait(lambda: bundles)
            exported = Policy.load(bundles[0].data).contract.provenance["runs"][0][
                "steps"
            ]

            killed = int(status["pid"])
            os.kill(killed, signal.SIGKILL)
            operator.wait(lambda: status["pid"] != killed, 120)
            assert status["restarts"] == 1 and status["steps"] > exported

            assert operator.request(Trigger, "trainer/stop").success
            operator.wait(lambda: status["state"] == "stopped")
            assert (
                Policy.load(output).contract.provenance["runs"][0]["steps"]
                == status["steps"]
            )
            assert not is_running(int(status["pid"]))
        finally:
            stop_node(node)
            operator.destroy_node()
    assert node.returncode == 0
