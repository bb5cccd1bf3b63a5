"""`legbridge drive` and recordings, with real processes over DDS."""

import signal

import numpy as np
import pytest
from harness.network import private_network
from harness.rig import Rig
from harness.shell import legbridge
from mcap.reader import make_reader
from nav_msgs.msg import Odometry

from legbridge import Estimator, Policy
from legbridge.analysis.logs.bags import Mcap
from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.read import load
from legbridge.cli.main import main


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fly 2"], "unknown move 'fly'"),
        ([], "needs a terminal"),
        (["stand", "--namespace", "a b"], "not a ROS name"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(capsys, words, message):
    assert main(["drive", *words]) == 2
    assert message in capsys.readouterr().err


def has_all_topics(path):
    """Of a file that is still being written. DDS finds topics in any order."""
    wanted = {"/lowstate", "/sportmodestate", "/sim/truth"}
    return path.exists() and wanted <= set(Mcap(path).topics())


@pytest.mark.dds
@pytest.mark.long
def test_a_passive_recording_and_a_driven_one_read_back_whole(tmp_path, caplog):
    passive, driven = tmp_path / "passive.mcap", tmp_path / "driven.mcap"
    with private_network(tmp_path), Rig(tmp_path) as rig:
        rig.start("sim")
        rig.start("watchdog")
        rig.operator.wait(lambda: rig.cable.sent)
        rig.start("bridge", "passive:=true", f"record.path:={passive}")
        rig.operator.wait(lambda: has_all_topics(passive) or rig.operator.pause(0.3))
        rig.start("bridge", f"record.path:={driven}")
        with rig.operator.listening(Odometry, "sim/truth", 1000) as truth:
            drive = legbridge("drive", "stand; forward 0.5; back 20")
            rig.callback(drive.kill)
            rig.operator.wait(
                lambda: (
                    drive.poll() is not None
                    or (truth and truth[-1].twist.twist.linear.x < -0.3)
                ),
                60,
            )
        drive.send_signal(signal.SIGINT)
        output, _ = drive.communicate(timeout=10)
        assert drive.returncode == 130 and "forward 0.5: done" in output, output
        assert np.ptp(
            [message.pose.pose.position.x for message in truth]
        ) == pytest.approx(0.5, abs=0.15)
        rig.operator.wait_for("standing")
        rig.stop("bridge")

    caplog.clear()
    assert load(passive).reference.source == "/sim/truth"
    sport = load(passive, ReadOptions(reference="/sportmodestate"))
    samples = load(driven)
    assert sport.reference.source == "/sportmodestate"
    assert np.median(np.diff(sport.reference.time)) == pytest.approx(0.004, abs=0.002)
    assert len(samples) == Mcap(driven).topics()["/lowstate"].messages
    assert (
        np.nanmax(samples.kp) > 0 and not samples.kp[-1].any() and samples.kd[-1].all()
    )  # it ends in damping
    assert not caplog.text
    with open(driven, "rb") as stream:
        reader = make_reader(stream)
        (metadata,), topics = (
            reader.iter_metadata(),
            {one.topic for one in reader.get_summary().channels.values()},
        )
    assert {
        "/lowstate",
        "/lowcmd",
        "/odom",
        "/cmd_vel",
        "/bridge/mode",
        "/bridge/events",
    } <= topics
    hashes = [metadata.metadata[f"{name}_sha256"] for name in ("policy", "estimator")]
    assert hashes == [Policy.load().sha256, Estimator.load().sha256]
    assert len(list(tmp_path.rglob("blackbox-*-exit.mcap"))) == 2
