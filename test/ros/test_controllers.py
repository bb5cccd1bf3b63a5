"""A user's controller in its own process, beside real nodes over DDS."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness.cable import remote
from harness.network import favour, private_network
from harness.rig import PATIENT, Rig
from harness.shell import descendants, is_running
from nav_msgs.msg import Odometry

pytestmark = pytest.mark.dds
EXAMPLE = f"{Path(__file__).parents[2]}/examples/own_controller.py:Trot"
SLOW = '''
import time
from pathlib import Path
from legbridge import Policy

class Slow:
    """It holds the interpreter's lock for 15 ms of its 20."""
    period = 0.02
    def __init__(self, robot): self.trot = Policy.load("trot")
    def reset(self, state): self.trot.reset()
    def step(self, state, estimate, command):
        end = time.monotonic() + 0.015
        motors = self.trot.step(state, estimate.velocity, command)
        while time.monotonic() < end: pass
        assert not Path(__file__).with_suffix(".broken").exists()
        return motors
'''
# A busy test machine must not count as a late controller.
OPTIONS = ("fallback_policy:=stairs", "guards.controller_timeout:=0.15")


@pytest.fixture
def rig(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    log = (tmp_path / "log.txt").open("w")
    with log, private_network(tmp_path), Rig(tmp_path, PATIENT, output=log) as rig:
        yield rig


def start(rig, policy):
    rig.start("sim", "builtin.start:=held")
    folder = f"record.folder:={rig.folder}/boxes"
    rig.start("bridge", f"policy:={policy}", folder, *OPTIONS)
    return rig.start_all().operator


def controller_process(rig):
    (pid,) = descendants(rig.processes["bridge"].pid)
    favour(pid)
    return pid


def assert_standing(rig):
    rig.operator.wait_for("standing")
    with rig.operator.listening(Odometry, "sim/truth") as messages:
        rig.operator.wait(lambda: messages)
    assert messages[-1].pose.pose.position.z > 0.25


def test_the_example_walks_at_250_hz_and_can_be_stopped_while_it_hangs(rig):
    operator = start(rig, EXAMPLE)
    pid = controller_process(rig)
    with operator.driving(0.5):
        operator.walk()
        operator.pause(1.5)
        assert operator.speed("sim/truth", 1.0) == pytest.approx(0.5, abs=0.12)
        assert float(operator.statuses["loop"]["policy rate (Hz)"]) > 150
        os.kill(pid, signal.SIGSTOP)
        with rig.cable.editing(remote("L2", "B")):
            assert rig.damping_delay(time.time_ns()) < 0.1
    rig.processes["bridge"].kill()
    operator.wait(lambda: not is_running(pid))


@pytest.mark.long
def test_a_slow_one_walks_and_the_robot_stands_however_it_fails(rig):
    operator = start(rig, f"{rig.folder}/slow.py:Slow")
    broken = rig.folder / "slow.broken"
    failures = {
        "raised AssertionError": lambda pid: broken.touch(),
        "has been ended by a signal": lambda pid: os.kill(pid, signal.SIGKILL),
        "has not answered": lambda pid: os.kill(pid, signal.SIGSTOP),
    }
    with operator.driving(0.5):
        for words, fail in failures.items():
            operator.walk()
            pid = controller_process(rig)
            operator.pause(1.0)
            assert operator.speed("sim/truth", 1.0) == pytest.approx(0.5, abs=0.12)
            fail(pid)
            assert_standing(rig)
            status = operator.statuses
            operator.wait(lambda w=words, s=status: w in s["controller"]["message"])
            broken.unlink(missing_ok=True)
        assert not operator.call("walk").success
        operator.walk()  # once the hung process has been replaced
    assert "damping" not in operator.modes
    assert 'slow.py", line 15' in (rig.folder / "log.txt").read_text()
    assert len(list(rig.folder.glob("boxes/blackbox-*-fallback.mcap"))) == 3


def test_no_caller_on_the_network_can_make_the_bridge_run_a_file(rig):
    slow = f"{rig.folder}/slow.py:Slow"
    operator = start(rig, slow)
    (rig.folder / "other.py").write_text(f"open({str(rig.folder / 'ran')!r}, 'w')")
    for name in ("policy", "policies"):
        source = f"{rig.folder}/other.py:Mine"
        value = source if name == "policy" else ["trot", source]
        assert (
            "only when the bridge starts" in operator.set("bridge", name, value).reason
        )
    assert not (rig.folder / "ran").exists()
    assert operator.set("bridge", "policies", [slow, "sweep"], 10.0).successful
    assert operator.set("bridge", "active_policy", "sweep").successful
