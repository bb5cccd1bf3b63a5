"""A lab's set of policies, with real processes over DDS."""

import math
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest
from bundles import with_terms
from geometry_msgs.msg import Twist, Vector3
from harness.cable import remote
from harness.network import favour, private_network
from harness.operator import AT_REST, LATCHED
from harness.rig import PATIENT, Rig
from harness.shell import descendants
from large_maps import publishing_large_maps
from mcap.reader import make_reader
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import BatteryState
from shared_data import SHARED, needs_shared
from std_msgs.msg import Float32MultiArray, Float64, String
from std_srvs.srv import Trigger

from legbridge.cli.main import main
from legbridge.policy.contract import ExtraCommand
from legbridge.policy.terms import Grid, Term

pytestmark = pytest.mark.dds
GRID = Grid(np.linspace(-0.4, 1.2, 9), (-0.2, 0.2))
SCAN = slice(53, 53 + len(GRID.points))  # in the newest frame of the observation
A1_TRAINING_POSE = "--default-pose .1 .8 -1.5 -.1 .8 -1.5 .1 1 -1.5 -.1 1 -1.5"
RISER = 0.06
TERM = """
from pathlib import Path
class Flaky:
    def __init__(self, robot): pass
    def __call__(self, state, estimate, command):
        return [1 / (not Path(__file__).with_suffix(".broken").exists())]
"""


@pytest.fixture
def rig(tmp_path):
    with private_network(tmp_path), Rig(tmp_path, PATIENT) as rig:
        yield rig


def start(rig, *bridge, sim=("builtin.start:=held",)):
    rig.start("sim", *sim)
    rig.start("bridge", *bridge)
    return rig.start_all().operator


def imported(folder, source, *flags):
    path = folder / "public.onnx"
    source = SHARED / "policies" / source
    assert main(["import", str(source), *flags, "-o", str(path)]) == 0
    return path


def arrive(operator, action):
    return operator.request(Trigger, f"bridge/{action}_and_wait", patience=20)


def tilt(odometry):
    turn = odometry.pose.pose.orientation
    return 2 * math.asin(math.hypot(turn.x, turn.y))


@pytest.mark.parametrize("is_public", [False, pytest.param(True, marks=needs_shared)])
@pytest.mark.long
def test_the_remote_switches_policies_four_times_at_a_walk(rig, is_public):
    other = imported(rig.folder, "unitree-rl-lab") if is_public else "stairs"
    name = "public" if is_public else "stairs"
    operator = start(rig, f"policies:=[trot, {other}]")
    operator.walk()
    active = operator.listening(String, "bridge/active_policy", LATCHED)
    true_motion = operator.listening(Odometry, "sim/truth")
    with operator.driving(0.6), true_motion as truth, active as names:
        operator.pause(1.0)
        for count, button in enumerate(("Right", "Up") * 2, start=2):
            for buttons in (("R1", button), ()):
                with rig.cable.editing(remote(*buttons)):
                    operator.pause(0.15)
            operator.wait(lambda count=count: len(names) == count, timeout=3)
            operator.pause(0.4)
    assert [message.data for message in names] == ["trot", name] * 2 + ["trot"]
    assert operator.modes[-2:] == ["standing", "walking"]
    assert max(map(tilt, truth)) < 0.3
    assert min(one.twist.twist.linear.x for one in truth[-100:]) > 0.25


def test_commands_inputs_and_the_map_reach_the_policy_and_failures_stand_it(rig):
    (rig.folder / "term.py").write_text(TERM)
    bundle = with_terms(
        rig.folder / "seeing.onnx",
        Term("extra_commands", names=("pitch",)),
        Term("external", source="depth"),
        Term("external", source="own"),
        Term("height_scan", grid=GRID),
        commands=(ExtraCommand("pitch", (-0.3, 0.3), 0.0),),
    )
    operator = start(
        rig,
        f"policy:={bundle}",
        f"inputs.terms:=[own={rig.folder}/term.py:Flaky]",
        "inputs.timeout:=0.5",
        sim=("builtin.start:=held", f"world.stair_height:={RISER}"),
    )
    operator.stand()
    assert "depth is missing" in operator.call("walk").message

    def depth(*values):
        return operator.sending("inputs/depth", Float32MultiArray(data=values))

    turning = Twist(linear=Vector3(x=0.4), angular=Vector3(z=0.3))
    observations = operator.listening(Float32MultiArray, "bridge/policy/observation", 1)
    with depth(7.0), observations as seen, operator.listening(
        Odometry, "sim/truth"
    ) as truth:
        operator.walk()
        errors = []
        with operator.sending("commands/pitch", Float64(data=0.2)), operator.sending(
            "cmd_vel", turning
        ):
            for _ in range(25):
                operator.pause(0.1)
                errors += scan_errors(seen[-1].data, truth[-1]) if seen else []
        assert seen[-1].data[50:53].tolist() == pytest.approx([0.2, 7, 1])
        assert np.ptp(seen[-1].data[SCAN]) > 2 * RISER
        assert len(errors) > 200
        assert np.percentile(np.abs(errors), 99) < 0.02
        assert operator.set("bridge", "commands", ["pitch=-0.1"]).successful
        operator.wait(lambda: seen[-1].data[50] == pytest.approx(-0.1))
    operator.wait_for(*AT_REST)  # the input has gone stale

    for values in ((1.0, 2.0), (math.nan,)):
        with depth(1.0):
            operator.walk()
        with depth(*values):
            operator.wait_for(*AT_REST)
    with depth(1.0):
        operator.walk()
        (rig.folder / "term.broken").touch()
        operator.wait_for(*AT_REST)
    assert "damping" not in operator.modes


def test_large_maps_and_all_parameters_at_once_leave_a_walk_alone(rig):
    bundle = with_terms(rig.folder / "seeing.onnx", Term("height_scan", grid=GRID))
    rig.start("sim", "builtin.start:=held", remap="elevation_map:=unused")
    rig.start("bridge", f"policy:={bundle}")
    operator = rig.start_all().operator
    for helper in descendants(rig.processes["bridge"].pid):
        favour(helper)
    with publishing_large_maps(), operator.driving(0.4):
        operator.walk()
        start = time.time_ns()
        refused = operator.load_parameters("bridge", {"gains.kp_scale": 0.9})
        operator.pause(1.5)
        # Done in the loop, each of the two takes longer than this.
        assert rig.cable.longest_gap(start) < 0.1
        assert operator.mode == "walking"
    assert all("read-only" in reason for reason in refused.values())
    assert "policy" not in refused


def test_the_parameter_follows_a_switch_that_is_cancelled(rig):
    operator = start(rig, "policies:=[trot, stairs]")
    operator.walk()
    operator.pause(0.6)
    assert operator.set("bridge", "active_policy", "stairs").successful
    assert operator.call("stop").success

    def active():
        names = ["active_policy"]
        reply = operator.request(GetParameters, "bridge/get_parameters", names=names)
        return reply.values[0].string_value

    operator.wait(lambda: active() == "trot", timeout=5)
    assert operator.statuses["controller"]["policy name"] == "trot"


WITHOUT_GRID_MAP = """
import sys
import time
from importlib.util import find_spec
from legbridge.ros import bridge, messages
del messages.DEFINITIONS["grid_map_msgs/GridMap"]  # so that no stand-in is made
sys.exit(bridge.main())
"""


@pytest.mark.skipif(
    bool(find_spec("grid_map_msgs")), reason="grid_map_msgs is installed"
)
def test_a_policy_whose_message_package_is_missing_is_refused_and_not_loaded(rig):
    bundle = with_terms(rig.folder / "seeing.onnx", Term("height_scan", grid=GRID))
    rig.processes["bridge"] = subprocess.Popen([sys.executable, "-c", WITHOUT_GRID_MAP])
    operator = rig.start_all().operator
    assert "grid_map_msgs is missing" in operator.set("bridge", "policy", bundle).reason
    operator.pause(0.6)
    assert operator.statuses["controller"]["policy name"] == "trot"


def scan_errors(observation, truth):
    """Against the flight's own formula, at the points that are not near an edge."""
    pose = truth.pose.pose
    heading = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
    x = pose.position.x + GRID.points @ [math.cos(heading), -math.sin(heading)]
    steps = (x - 1.0) / 0.28
    expected = pose.position.z - RISER * np.clip(np.floor(steps) + 1, 0, 8)
    is_clear = (np.abs(steps - np.rint(steps)) > 0.2) | (steps < -0.2)
    return (np.array(observation[SCAN]) - expected)[is_clear].tolist()


@pytest.mark.parametrize("is_public", [False, pytest.param(True, marks=needs_shared)])
@pytest.mark.long
def test_a_robot_on_its_back_gets_up_when_it_is_asked_to(rig, is_public):
    parameters = ["get_up_policy:=get-up"]
    if is_public:
        bundle = imported(rig.folder, "robot-lab/policy/go2/robot_lab")
        raised = ["get_up.max_joint_speed:=60", "get_up.torque:=1"]
        parameters = [f"get_up_policy:={bundle}", *raised]
    for name, own in (
        ("sim", ["builtin.start:=fallen"]),
        ("watchdog", []),
        ("bridge", parameters),
    ):
        rig.start(name, *own)
    operator = rig.operator
    operator.wait(
        lambda: "tilt" in operator.statuses.get("guards", {}).get("message", "")
    )
    operator.pause(0.5)
    assert operator.modes == ["idle"]
    operator.insist("stand")
    operator.wait(lambda: operator.mode in ("standing", "damping"))
    assert operator.modes[-3:] == ["getting_up", "rising", "standing"]
    with operator.listening(Odometry, "sim/truth") as truth:
        operator.wait(lambda: truth)
    assert truth[-1].pose.pose.position.z > 0.25


@pytest.mark.long
def test_a_state_machine_can_wait_for_each_mode_record_and_reset_the_robot(rig):
    operator = start(rig, f"record.folder:={rig.folder}/runs", sim=())
    path = operator.call("start_recording").message
    operator.insist("stand")
    assert arrive(operator, "walk").success
    with operator.listening(BatteryState, "battery_state") as battery, operator.driving(
        0.5
    ), operator.listening(Float32MultiArray, "foot_contacts") as contacts:
        operator.wait(lambda: battery and len(contacts) > 50)
    assert battery[-1].percentage == pytest.approx(0.8)
    assert 0.3 < np.mean([message.data for message in contacts[-25:]]) < 0.8
    assert arrive(operator, "stand").message == "the mode is standing"
    assert operator.call("stop_recording").message == path
    with open(path, "rb") as stream:
        channels = make_reader(stream).get_summary().channels.values()
    assert {"/bridge/policy_step", "/sim/truth"} <= {one.topic for one in channels}

    assert operator.request(Trigger, "sim/reset").success
    with operator.listening(Odometry, "sim/truth") as truth:
        operator.wait(lambda: len(truth) > 3)
    assert abs(truth[-1].pose.pose.position.x) < 0.05
    operator.call("stop")
    with operator.listening(String, "bridge/fault", LATCHED) as faults:
        operator.wait(lambda: faults and faults[-1].data == "stop")
    assert "reset first" in arrive(operator, "stand").message


@pytest.mark.long
def test_the_stairs_policy_climbs_a_flight_of_a_building(rig):
    world = ("builtin.start:=held", "world.stair_height:=0.17")
    operator = start(rig, "policy:=stairs", sim=world)
    operator.walk()
    with operator.driving(0.7), operator.listening(Odometry, "sim/truth") as truth:
        operator.wait(
            lambda: truth and truth[-1].pose.pose.position.x > 3.4, timeout=20
        )
    assert truth[-1].pose.pose.position.z > 8 * 0.17 + 0.2
    assert operator.mode == "walking"


@needs_shared
@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("robot-lab/policy/b2", ""),
        ("quadruped-ros2-control/a1_description", A1_TRAINING_POSE),
    ],
    ids=["b2 over unitree", "a1 over joint_state"],
)
@pytest.mark.long
def test_a_public_policy_walks_its_own_robot_in_legbridge_sim(
    tmp_path, source, options
):
    (tmp_path / "patient.yaml").write_text(PATIENT)
    bundle = imported(tmp_path, source, *options.split())
    flags = f"--duration 9 --command 0.5 0 0 --params {tmp_path}/patient.yaml".split()
    command = [sys.executable, "-m", "legbridge", "sim", "--policy", bundle, *flags]
    with private_network(tmp_path):
        result = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert result.returncode == 0, result.stdout + result.stderr
    last = [line for line in result.stdout.splitlines() if " walking " in line][-2]
    assert float(last.split("true")[1].split()[0]) == pytest.approx(0.5, abs=0.25)
