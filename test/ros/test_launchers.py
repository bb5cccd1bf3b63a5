"""What accidents to a launcher do to a robot on Cyclone DDS."""

import os
import signal
import time

import pytest
from cyclone_robot import CycloneGo2
from harness.cable import is_damping, remote
from harness.network import private_network
from harness.rig import LAUNCHERS, PATIENT, Rig
from harness.shell import Terminal, is_running

pytestmark = pytest.mark.dds
DURATION = 4.5  # s of the watchdog's damping: longer than a launcher's own delay
PARAMETERS = PATIENT + f"/**: {{ros__parameters: {{duration: {DURATION}}}}}"


@pytest.fixture(params=LAUNCHERS)
def launched(request, tmp_path):
    """A robot that the bridge holds, and the launcher's job."""
    with private_network(tmp_path), Rig(tmp_path, PARAMETERS, cable=CycloneGo2) as rig:
        job = rig.launch(request.param, Terminal())
        rig.operator.hold()
        yield rig, job


def test_after_ctrl_z_the_chord_works_and_killing_the_job_leaves_the_watchdog(launched):
    rig, job = launched
    os.killpg(job.launcher.pid, signal.SIGTSTP)
    with rig.cable.editing(remote("L2", "B")):
        assert rig.operator.wait(lambda: rig.operator.fault, 5.0) == "stop"
    rig.operator.hold()
    os.killpg(job.launcher.pid, signal.SIGKILL)
    rig.damping_delay(time.time_ns())
    rig.operator.wait(
        lambda: not is_running(job.bridge) and not is_running(job.watchdog)
    )
    assert rig.cable.robot.plant.fallen


@pytest.mark.long
def test_the_launcher_lets_the_watchdog_damp_for_its_whole_duration(launched):
    rig, job = launched
    os.kill(job.bridge, signal.SIGKILL)
    start = time.time_ns()
    rig.operator.wait(lambda: job.launcher.poll() is not None)
    damping = [arrival for arrival, data in rig.cable.since(start) if is_damping(data)]
    assert (damping[-1] - damping[0]) * 1e-9 > DURATION - 0.3
    assert not is_running(job.watchdog)
