"""Safety drills over DDS, which share a real bridge, watchdog and simulator."""

import signal
import time

import numpy as np
import pytest
from harness.cable import is_damping, remote, tilted
from harness.network import private_network
from harness.rig import Rig
from harness.shell import Terminal
from mcap.reader import make_reader
from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Joy
from std_srvs.srv import Trigger

from legbridge import Policy
from legbridge.analysis.logs.read import load
from legbridge.drivers.unitree.lowcmd import decode_lowcmd
from legbridge.drivers.unitree.services import decode_request
from legbridge.drivers.wire.standard import decode_string

pytestmark = pytest.mark.dds


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drills")
    with private_network(folder), Rig(folder) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    return shared_rig.start_all()


def press(rig, *buttons, until):
    with rig.cable.editing(remote()):
        rig.operator.pause(0.1)
        rig.cable.edit = remote(*buttons)
        rig.operator.wait_for(until)


def stiffness(rig, start):
    """The highest kp in each command since `start`."""
    return [decode_lowcmd(data).kp.max() for _, data in rig.cable.since(start)]


def test_nothing_is_asked_of_the_robot_until_an_operator_asks_and_a_watchdog_runs(
    shared_rig,
):
    rig, operator = shared_rig, shared_rig.operator
    rig.start("sim", "builtin.start:=standing")
    rig.start("bridge")
    operator.wait(
        lambda: operator.statuses.get("estimator", {}).get("message") == "running"
    )
    reply = operator.call("stand")
    assert not reply.success and "watchdog" in reply.message
    assert not operator.call("walk").success
    assert rig.cable.requests == [] and operator.modes == ["idle"]


@pytest.mark.long
def test_a_refused_release_leaves_the_robot_to_its_own_controller(shared_rig):
    shared_rig.start("sim", "builtin.refuse_release:=true")
    shared_rig.start("bridge", "takeover.attempts:=2", "takeover.reply_timeout:=2")
    rig = shared_rig.start_all()
    rig.operator.insist("stand")
    rig.operator.wait(
        lambda: "takeover failed" in rig.operator.statuses["controller"]["message"]
    )
    assert "7008" in rig.operator.statuses["controller"]["message"]
    assert rig.operator.mode == "idle" and "rising" not in rig.operator.modes


def test_the_remote_takes_a_standing_robot_over_walks_it_and_hands_it_back(shared_rig):
    shared_rig.start("sim", "builtin.start:=standing")
    shared_rig.start("bridge")
    rig, operator = shared_rig.start_all(), shared_rig.operator
    rig.cable.requests.clear()
    press(rig, "L2", "A", until="standing")
    press(rig, "Start", until="walking")
    with rig.cable.editing(remote(ly=0.5)):
        operator.pause(0.7)
        assert operator.speed("sim/truth", 1.0) > 0.25
        press(rig, "L2", "X", until="idle")
    actions = [
        request
        for request in map(decode_request, rig.cable.requests)
        if request.api_id != 1001
    ]
    assert [request.api_id for request in actions] == [
        1005,
        1003,
        1002,
    ]  # lie down, release, select
    assert "mcf" in actions[-1].parameter


@pytest.mark.parametrize(
    ("guard", "edit"),
    [
        ("stop", remote("L2", "B")),
        ("tilt", tilted(1.2)),
        ("stale_state", lambda _: None),
        ("bad_crc", lambda data: data[:100]),
    ],
    ids=["stop chord", "tilt", "silent robot", "malformed states"],
)
def test_a_bad_state_latches_damping(rig, guard, edit):
    rig.hold()
    with rig.cable.editing(edit):
        rig.damping_delay(rig.operator.wait(lambda: rig.cable.edited_at))
        assert rig.operator.wait(lambda: rig.operator.fault) == guard
    assert not rig.operator.call("stand").success


@pytest.mark.parametrize(
    ("guard", "fault", "on", "off"),
    [
        ("stale_state", "frozen", True, False),
        ("invalid_state", "nan", 1.0, 0.0),
        ("bad_crc", "bad_crc", 0.5, 0.0),
        ("motor_fault", "motor_fault", 1, 0),
        ("motor_heat", "motor_temperature", 95, 35),
        ("low_battery", "battery", 3, 80),
    ],
)
def test_an_injected_fault_ends_in_damping(rig, guard, fault, on, off):
    rig.hold()
    start = time.time_ns()
    assert rig.operator.set("sim", f"faults.{fault}", on).successful
    try:
        rig.damping_delay(start)
        rig.operator.wait_for("damping")
        assert rig.operator.wait(lambda: rig.operator.fault).startswith(guard)
    finally:
        rig.operator.set("sim", f"faults.{fault}", off)


def test_a_rival_writer_stops_the_bridge_and_keeps_it_from_arming(rig):
    operator = rig.operator
    operator.hold()
    operator.set("sim", "faults.rival", True)
    try:
        assert operator.wait(lambda: operator.fault) == "rival_writer"
        operator.insist("reset")
        operator.insist("stand")
        operator.wait(
            lambda: (
                "takeover failed: rival_writer"
                in operator.statuses["controller"]["message"]
            )
        )
        assert operator.modes[-3:] == ["ready", "taking_over", "ready"]
    finally:
        operator.set("sim", "faults.rival", False)


def test_a_gamepad_stops_the_robot(rig):
    rig.hold()
    with rig.operator.sending(
        "joy", Joy(axes=[0.0] * 6, buttons=[0, 1, 0, 0, 1, 0, 0, 0])
    ):
        assert rig.operator.wait(lambda: rig.operator.fault) == "stop"


def test_a_flood_on_joy_does_not_hide_one_press_of_another_pads_stop(rig):
    operator = rig.operator
    flooding, stopping = (operator.create_publisher(Joy, "joy", 10) for _ in range(2))
    operator.hold()
    operator.wait(stopping.get_subscription_count)
    operator.pause(0.2)
    idle = Joy(axes=[0.0] * 6, buttons=[0] * 8)
    rig.processes["bridge"].send_signal(
        signal.SIGSTOP
    )  # so that all of it arrives between two reads
    stopping.publish(Joy(axes=[0.0] * 6, buttons=[0, 1, 0, 0, 1, 0, 0, 0]))
    for _ in range(100):
        flooding.publish(idle)
    rig.processes["bridge"].send_signal(signal.SIGCONT)
    assert operator.wait(lambda: operator.fault, 5.0) == "stop"
    operator.destroy_publisher(flooding)
    operator.destroy_publisher(stopping)


def test_callers_that_cannot_be_answered_are_served_and_hold_nothing_up(rig):
    operator = rig.operator
    operator.hold()
    # Its requests arrive, but its reader never matches, as when a lossy link drops the
    # discovery data.
    deaf = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    getter = operator.create_client(
        GetParameters, "bridge/get_parameters", qos_profile=deaf
    )
    stopper = operator.create_client(Trigger, "bridge/stop", qos_profile=deaf)
    operator.pause(0.3)
    start = time.time_ns()
    for _ in range(10):
        getter.call_async(GetParameters.Request(names=["rate"]))
    operator.pause(1.0)
    assert (
        len(rig.cable.since(start)) > 150
    )  # waiting for each response leaves about 20
    stopper.call_async(Trigger.Request())
    assert operator.wait(lambda: operator.fault, 5.0) == "stop"
    operator.destroy_client(getter)
    operator.destroy_client(stopper)


def test_the_stop_service_latches_damping_and_leaves_a_black_box(shared_rig):
    shared_rig.stop("bridge")  # an earlier stop's black box may still be on its way
    rig = shared_rig.start_all()
    rig.hold()
    assert rig.operator.set("bridge", "guards.max_tilt", 0.8).successful
    assert rig.operator.set("bridge", "limits.velocity", [0.3, 0.2, 0.6]).successful
    assert rig.operator.set("bridge", "policy", "stairs").successful
    start, before = time.time_ns(), set(rig.folder.rglob("*.mcap"))
    assert rig.operator.call("stop").success
    rig.damping_delay(start)
    assert "reset first" in rig.operator.call("stand").message
    (box,) = rig.operator.wait(lambda: set(rig.folder.rglob("*.mcap")) - before)
    rig.stop("bridge")  # which waits for the file
    recorded = load(box)
    assert recorded.kp[-1].max() == 0 and (recorded.kp > 0).any()
    with box.open("rb") as file:
        events = [
            decode_string(one.data)
            for *_, one in make_reader(file).iter_messages(["/bridge/events"])
        ]
    assert "parameter: guards.max_tilt is now 0.8" in events
    assert "parameter: limits.velocity is now [0.3, 0.2, 0.6]" in events
    assert f"policy: now stairs ({Policy.load('stairs').sha256[:12]})" in events


def test_neither_job_control_nor_a_frozen_terminal_holds_the_nodes_up(shared_rig):
    rig, operator, terminal = shared_rig, shared_rig.operator, Terminal()
    nodes = [rig.start(name, terminal=terminal) for name in ("watchdog", "bridge")]
    rig.start_all()
    operator.hold()
    with terminal.frozen():
        for number in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
            for node in nodes:
                node.send_signal(number)
        for _ in range(30):  # more than the node keeps for the terminal
            assert not operator.set("bridge", "gains.kp_scale", "x" * 50_000).successful
        press(rig, "L2", "B", until="damping")
        assert operator.wait(lambda: operator.fault) == "stop"
        operator.hold()
        rig.processes["bridge"].kill()
        rig.damping_delay(time.time_ns() + 10**8)
        start = time.time_ns()
        operator.wait(lambda: len(rig.cable.since(start)) > 50, 5.0)
    operator.wait(lambda: "the bridge has fallen silent" in terminal.text)


def test_a_bridge_that_hangs_is_damped_by_the_watchdog_and_stays_so_when_it_wakes(rig):
    bridge = rig.processes["bridge"]
    rig.hold()
    start = time.time_ns()
    bridge.send_signal(signal.SIGSTOP)
    try:
        damped = start + int(rig.damping_delay(start) * 1e9)
    finally:
        bridge.send_signal(signal.SIGCONT)
    assert rig.operator.wait(lambda: rig.operator.fault) == "watchdog"
    rig.operator.pause(0.3)
    *earlier, last = stiffness(rig, damped)
    assert (
        last == 0 and np.count_nonzero(earlier) <= 1
    )  # a send that the pause interrupted cannot be called back


def test_without_its_watchdog_the_bridge_lays_the_robot_down(rig):
    rig.hold()
    rig.processes["watchdog"].kill()
    rig.operator.wait_for("damping")
    assert rig.operator.modes[-2] == "lowering" and rig.operator.fault == "no_watchdog"


def test_a_killed_bridge_is_damped_by_the_watchdog(rig):
    rig.hold()
    start = time.time_ns()
    rig.processes["bridge"].kill()
    rig.damping_delay(start)
    assert rig.processes["bridge"].wait() == -signal.SIGKILL


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT])
def test_a_bridge_that_is_told_to_end_damps_the_robot_itself(rig, number):
    rig.hold()
    bridge, start = rig.processes["bridge"], time.time_ns()
    for _ in range(2):  # as under ros2 launch
        bridge.send_signal(number)
        rig.operator.pause(0.05)
    rig.operator.wait(lambda: bridge.poll() is not None)
    assert (bridge.returncode, rig.operator.mode, rig.operator.fault) == (
        0,
        "damping",
        "shutdown",
    )
    assert is_damping(rig.cable.since(start)[-1][1])
