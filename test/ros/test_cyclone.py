"""The bridge against a robot on Cyclone DDS, whose serialiser is not ours."""

import os
import signal
import threading
import time

import pytest
from cyclone_types import LowCmd, LowState, Request, Response, build, crc, sealed
from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from harness.network import private_network
from harness.operator import Operator
from harness.rig import PATIENT
from harness.shell import descendants, is_running, legbridge
from nav_msgs.msg import Odometry

from legbridge.ros.node import ros_context

pytestmark = pytest.mark.dds
LYING = [{"mode": 1, "q": q, "temperature": 40} for q in (0.0, 1.3, -2.8) * 4]


class Robot(threading.Thread):
    """Lies still with `buttons` held, and lets its built-in controller be released."""

    def __init__(self):
        super().__init__()
        self._participant = participant = DomainParticipant(
            int(os.environ["ROS_DOMAIN_ID"])
        )
        reliable = Qos(Policy.Reliability.Reliable(10**8), Policy.History.KeepLast(10))
        self._states = DataWriter(
            participant, Topic(participant, "rt/lowstate", LowState), reliable
        )
        self._requests = DataReader(
            participant,
            Topic(participant, "rt/api/motion_switcher/request", Request),
            reliable,
        )
        self._replies = DataWriter(
            participant, Topic(participant, "rt/api/motion_switcher/response", Response)
        )
        self.commands = DataReader(
            participant, Topic(participant, "rt/lowcmd", LowCmd), reliable
        )
        self.buttons, self.controller, self.asked, self.done = (
            0,
            "mcf",
            [],
            threading.Event(),
        )

    def run(self):
        imu = {"quaternion": [-1.0, 0, 0, 0], "accelerometer": [0, 0, 9.6]}
        state = build(
            LowState,
            {
                "imu_state": imu,
                "motor_state": LYING,
                "bms_state": {"soc": 70},
                "power_v": 30.0,
            },
        )
        while not self.done.wait(0.008):
            state.tick = int(time.monotonic() * 1000) % 2**32
            state.wireless_remote = (
                b"\x55\x51" + self.buttons.to_bytes(2, "little") + bytes(36)
            )
            self._states.write(sealed(state))
            for request in (
                sample
                for sample in self._requests.take(10)
                if isinstance(sample, Request)
            ):
                self.asked.append(request.header.identity.api_id)
                self.controller = "" if self.asked[-1] == 1003 else self.controller
                reply = build(
                    Response, {"data": f'{{"form":"0","name":"{self.controller}"}}'}
                )
                reply.header.identity = request.header.identity
                self._replies.write(reply)

    def command(self):
        return next(
            (
                sample
                for sample in reversed(self.commands.take(10))
                if isinstance(sample, LowCmd)
            ),
            None,
        )


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cyclone")
    (folder / "patient.yaml").write_text(PATIENT)
    with private_network(folder), ros_context() as context:
        robot = Robot()
        robot.start()
        yield robot, context, folder / "patient.yaml"
        robot.done.set()
        robot.join()


@pytest.fixture
def session(network):
    """Starts `legbridge robot`, and checks that Ctrl-C leaves nothing behind."""
    robot, context, parameters = network
    operator, started = Operator(context), []
    robot.buttons, robot.asked = 0, []

    def start(*flags):
        started.append(legbridge("robot", "--params", parameters, *flags))
        with operator.listening(Odometry, "odom") as odom:
            operator.wait(
                lambda: (
                    odom and {"bridge", "watchdog"} <= set(operator.get_node_names())
                )
            )
        return robot, operator

    yield start
    nodes = descendants(started[0].pid)
    started[0].send_signal(signal.SIGINT)
    output = started[0].communicate(timeout=30)[0]
    operator.destroy_node()
    assert started[0].returncode == 0 and "Traceback" not in output, output
    assert len(nodes) == 2 and not any(map(is_running, nodes))


@pytest.mark.parametrize("flag", ["--passive", "--shadow"])
def test_a_listening_bridge_has_no_writer_that_could_move_the_robot(session, flag):
    robot, operator = session(flag)
    robot.buttons = 1 << 5 | 1 << 8  # L2+A
    assert not operator.call("stand").success
    operator.pause(0.5)
    assert (
        operator.count_publishers("lowcmd")
        == operator.count_publishers("api/sport/request")
        == 0
    )
    assert robot.asked == [] and operator.modes == ["idle"]
    assert (operator.statuses["loop"]["policy steps"] != "0") == (flag == "--shadow")


def test_the_bridge_takes_over_and_commands_a_cyclone_robot(session):
    robot, operator = session()
    operator.wait_until_ready()
    assert robot.command() is None and robot.asked == []
    robot.buttons = 1 << 5 | 1 << 8  # L2+A
    operator.wait_for("rising")
    command = operator.wait(
        lambda: (last := robot.command()) and last.motor_cmd[0].kp > 0 and last
    )
    assert robot.asked[:3] == [1001, 1003, 1001]
    assert (bytes(command.head), command.level_flag, command.crc) == (
        b"\xfe\xef",
        0xFF,
        crc(command),
    )
    assert command.motor_cmd[2].mode == 1 and -2.81 < command.motor_cmd[2].q < -1
    robot.buttons = 1 << 5 | 1 << 9  # L2+B
    command = operator.wait(
        lambda: (last := robot.command()) and last.motor_cmd[0].kp == 0 and last
    )
    assert command.crc == crc(command) and all(
        motor.kd > 0 == motor.tau for motor in command.motor_cmd[:12]
    )
