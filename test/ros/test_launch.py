"""The launch files under the real ros2 launch."""

import os
import re
import signal

import pytest
from harness.network import private_network
from harness.operator import Operator
from harness.rig import HAS_ROS2_LAUNCH, PATIENT
from harness.shell import as_from_a_shell, descendants, is_running
from rcl_interfaces.srv import GetParameters

from legbridge.ros.node import ros_context

pytestmark = [
    pytest.mark.dds,
    pytest.mark.skipif(
        not HAS_ROS2_LAUNCH, reason="needs ros2, with legbridge built and sourced"
    ),
]


def launch(*words):
    return as_from_a_shell(["ros2", "launch", "legbridge", *words])


@pytest.fixture(autouse=True)
def network(tmp_path):
    with private_network(tmp_path):
        yield


@pytest.mark.parametrize("name", ["sim", "robot"])
def test_a_launch_file_takes_a_hand_written_file_and_leaves_nothing_behind(
    tmp_path, name
):
    mine = (
        PATIENT
        + "/**:\n  ros__parameters:\n"
        + "    guards.max_tilt: 1\n    limits: {joint_margin: 1e-3}\n"
    )
    (tmp_path / "my file.yaml").write_text(mine, "utf-8-sig", newline="\r\n")
    process = launch(
        f"{name}.launch.py",
        f"params_file:={tmp_path / 'my file.yaml'}",
        "namespace:=go2",
    )
    try:
        with ros_context() as context:
            operator = Operator(context, "go2")
            names = ["guards.max_tilt", "limits.joint_margin"]
            values = operator.request(
                GetParameters, "bridge/get_parameters", names=names
            ).values
            assert [value.double_value for value in values] == [1.0, 0.001]
            if name == "sim":
                with operator.driving(0.5):
                    operator.walk()
                    operator.pause(1.0)
                    assert operator.speed("sim/truth", 1.0) > 0.25
            nodes = descendants(process.pid)
            operator.destroy_node()
    finally:
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        output = process.communicate(timeout=30)[0]
    assert len(nodes) == (3 if name == "sim" else 2) and not any(map(is_running, nodes))
    assert "Traceback" not in output and "has died" not in output


INCLUDING = """
from launch import LaunchDescription
from launch.actions import ExecuteProcess, GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

def other(name):
    report = f"echo {name} $ROS_DOMAIN_ID $CYCLONEDDS_URI"
    report += " $FASTRTPS_DEFAULT_PROFILES_FILE"
    return ExecuteProcess(cmd=["sh", "-c", report], output="screen")

def generate_launch_description():
    path = PathJoinSubstitution([FindPackageShare("legbridge"), "launch/sim.launch.py"])
    simulation = IncludeLaunchDescription(PythonLaunchDescriptionSource(path))
    group = GroupAction([simulation, other("beside")])
    return LaunchDescription([other("before"), group, other("after")])
"""


def test_all_that_is_launched_with_the_simulation_joins_it(tmp_path, monkeypatch):
    for name in ("ROS_DOMAIN_ID", "CYCLONEDDS_URI", "FASTRTPS_DEFAULT_PROFILES_FILE"):
        monkeypatch.delenv(
            name
        )  # the other processes are no ROS nodes, so a failure sends nothing
    (tmp_path / "mine.launch.py").write_text(INCLUDING)
    process = as_from_a_shell(["ros2", "launch", str(tmp_path / "mine.launch.py")])
    output = ""
    try:
        for line in process.stdout:
            output += line
            if "idle until" in line:
                break
    finally:
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=30)
    domain = re.search(r"in DDS domain (\d+)", output)[1]
    assert domain != "0"
    for name in ("before", "beside", "after"):
        assert re.search(
            rf"{name} {domain} \S+cyclonedds_loopback.xml \S+fastdds_loopback.xml",
            output,
        ), output


def test_a_misspelt_parameter_ends_the_launch(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "bridge:\n  ros__parameters:\n    shadw: true\n"
    )
    output = launch(
        "sim.launch.py", f"params_file:={tmp_path / 'mine.yaml'}"
    ).communicate(timeout=60)[0]
    assert (
        "line 3: unknown parameter 'shadw'; the nearest valid name is 'shadow'"
        in output
    )


def test_a_misspelt_argument_starts_nothing():
    process = launch("robot.launch.py", "shadw:=true")
    output = process.communicate(timeout=60)[0]
    assert "the nearest valid name is 'shadow'" in output
    assert "process started" not in output
    assert "Traceback" not in output
    assert process.returncode == 2
