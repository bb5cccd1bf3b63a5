"""Rehearsing on the robot alone, an adapter to an SDK, and a changed rclpy."""

import os
import re
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from harness.network import favour, private_network
from harness.operator import Operator
from harness.rig import PATIENT, Rig
from harness.shell import descendants, is_running, is_watchdog, legbridge
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from legbridge import Robot
from legbridge.cli import doctor
from legbridge.cli.main import main
from legbridge.events import Level
from legbridge.ros import rcl
from legbridge.ros.doctor.machine import command_readers
from legbridge.ros.node import ros_context
from legbridge.sim.parameters import SimParameters
from legbridge.sim.plant import Plant
from legbridge.train.probe import Probe

pytestmark = pytest.mark.dds
ADAPTER = Path(__file__).parents[2] / "examples/go1_adapter.py"


@pytest.fixture
def started():
    """A list of processes, which are ended with their children after the test."""
    processes = []
    yield processes
    for process in processes:
        for pid in filter(is_running, (process.pid, *descendants(process.pid))):
            os.kill(pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def operator(tmp_path):
    (tmp_path / "patient.yaml").write_text(PATIENT)
    with private_network(tmp_path), ros_context() as context:
        operator = Operator(context)
        yield operator
        operator.destroy_node()


@pytest.mark.long
def test_the_checklist_is_rehearsed_on_the_robot_alone(operator, started, tmp_path):
    command = [sys.executable, "-m", "legbridge", "sim", "--alone", "--harness", "0.22"]
    alone = subprocess.Popen(command, stdin=subprocess.PIPE, text=True)

    def press(chord, mode):
        print(chord, file=alone.stdin, flush=True)
        operator.wait_for(mode)

    robot = legbridge("robot", "--params", tmp_path / "patient.yaml")
    started += [alone, robot]
    with operator.listening(Odometry, "sim/truth") as truth:
        operator.wait_until_ready()
        for node in descendants(alone.pid):
            favour(node)
        press("L2+A", "standing")
        assert truth[-1].pose.pose.position.z > 0.27
        press("l2+b", "damping")
        operator.pause(2.0)
        assert 0.18 < truth[-1].pose.pose.position.z < 0.24

        (watchdog,) = filter(is_watchdog, descendants(robot.pid))
        os.kill(watchdog, signal.SIGKILL)
        operator.wait(lambda: "no_watchdog" in operator.statuses["guards"]["message"])
        operator.wait(
            lambda: "no_watchdog" not in operator.statuses["guards"]["message"]
        )
        press("L2+Y", "ready")
        press("L2+X", "idle")


class SimulatedSdk:
    """What the example's `Go1` offers, on the simulator's bare physics."""

    def __init__(self):
        robot = Robot.load("go1")
        self._plant = Plant(robot, SimParameters(), robot.folded_pose)
        self._noise = np.random.default_rng(0)
        self._time = time.monotonic()

    def send(self, position, velocity, effort, kp, kd):
        kp, kd = np.array(kp), np.array(kd)
        self._plant.command(kp, kd, kp * position + kd * velocity + effort)

    def receive(self):
        plant = self._plant
        self._time = max(self._time, time.monotonic() - 0.05)
        while self._time < time.monotonic():
            plant.advance()
            self._time += plant.period
        imu = (plant.quaternion, plant.angular_velocity, plant.specific_force)
        state = (plant.q, plant.dq, plant.torque, *imu)
        return [one + self._noise.normal(0, 1e-4, one.shape) for one in state]


@pytest.mark.long
def test_a_go1_walks_behind_the_adapter_and_sinks_if_the_computer_is_lost(
    operator, started, tmp_path
):
    parameters = tmp_path / "go1.yaml"
    parameters.write_text(
        PATIENT
        + "/**: {ros__parameters: {rate: 200, operator.require_stop_button: false}}"
    )
    tests = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    adapter = subprocess.Popen([sys.executable, __file__], env=tests)
    favour(adapter.pid)
    robot = legbridge("robot", "--robot", "go1", "--params", parameters)
    started += [adapter, robot]
    operator.wait_until_ready()
    with operator.driving(0.4):
        operator.walk()
        operator.pause(1.0)
        assert operator.speed("odom", 1.0) > 0.25
    operator.stand()
    for node in (robot.pid, *descendants(robot.pid)):
        os.kill(node, signal.SIGKILL)
    operator.pause(4.0)
    with operator.listening(
        JointState, "joint_states", qos_profile_sensor_data
    ) as states:
        operator.wait(lambda: states)
    assert Robot.load("go1").is_lying(np.array(states[-1].position))


def test_the_bridge_is_no_reader_of_its_own_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(doctor, "probe_gpu", lambda: Probe(True, "", ""))
    text = PATIENT + "/**: {ros__parameters: {driver: joint_state}}"
    with private_network(tmp_path), Rig(tmp_path, text) as rig:
        rig.start("sim", "joint_state.command_topic:=elsewhere/{}_commands")
        rig.start("bridge")
        rig.operator.wait(lambda: rig.operator.mode)
        assert main(["doctor", "--driver", "joint_state"]) == 1
    assert re.search("FAIL +commands +nothing reads /", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("states", "level"),
    [
        ({"forward": "active"}, Level.OK),
        ({"forward": "inactive"}, Level.ERROR),
        ({}, Level.OK),
        (None, Level.WARN),
    ],
)
def test_a_reader_of_commands_must_be_an_active_controller(states, level):
    assert command_readers({"/a": {"forward", "rosbag"}}, states).level is level


def test_the_bridge_works_where_rclpys_private_parts_are_not_found(tmp_path):
    assert rcl.is_available()
    assert rcl.bind("libc.so.6") is None
    code = (
        "import sys, legbridge.ros.rcl as rcl; rcl._library = None; "
        "from legbridge.ros.bridge import main; sys.exit(main())"
    )
    with private_network(tmp_path), Rig(tmp_path) as rig, open(
        tmp_path / "log", "w"
    ) as log:
        words = ["--ros-args", "--params-file", tmp_path / "rig.yaml"]
        bridge = subprocess.Popen([sys.executable, "-c", code, *words], stderr=log)
        rig.processes["bridge"] = bridge
        favour(bridge.pid)
        operator = rig.start_all().operator
        assert operator.request(Trigger, "bridge/stand_and_wait", 20.0).success
        assert operator.set("bridge", "gains.kp_scale", 0.9).successful
        assert not operator.set("bridge", "use_sim_time", None).successful
        assert operator.call("stop").success
        operator.wait_for("damping")
    assert (
        "this rclpy is not one that legbridge knows" in (tmp_path / "log").read_text()
    )


if __name__ == "__main__":
    runpy.run_path(str(ADAPTER))["main"](SimulatedSdk(), rate=250.0)
