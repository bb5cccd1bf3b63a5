"""`legbridge sim` from end to end, over DDS."""

import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from harness.network import private_network
from harness.rig import PATIENT
from harness.shell import descendants, is_running, legbridge
from shared_data import SHARED, needs_shared

from legbridge.analysis.logs.read import load
from legbridge.cli.main import main


@pytest.fixture
def simulate(tmp_path):
    started = []

    def simulate(*words, parameters=""):
        (tmp_path / "mine.yaml").write_text(PATIENT + parameters)
        started.append(legbridge("sim", "--params", tmp_path / "mine.yaml", *words))
        return started[-1]

    with private_network(tmp_path):
        yield simulate
        for process in started:
            process.kill()
            process.communicate()


def udp_addresses(pid):
    own = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [
        row.split() for row in Path(f"/proc/{pid}/net/udp").read_text().splitlines()[1:]
    ]
    return {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in own}


def means(output):
    return {
        name: float(vx)
        for name, vx in re.findall(
            r"^  (commanded|true|estimated) +(\S+)", output, re.MULTILINE
        )
    }


@pytest.mark.dds
def test_the_robot_stands_up_and_walks_at_the_commanded_speed(simulate, tmp_path):
    process = simulate(
        "--duration", 10, "--command", 0.5, 0, 0, "--record", tmp_path / "run.mcap"
    )
    output = process.communicate(timeout=90)[0]
    assert process.returncode == 0, output
    assert "export ROS_DOMAIN_ID=" in output and re.search(
        r"walking +commanded \+0\.50", output
    )
    assert means(output) == pytest.approx(
        {"commanded": 0.5, "true": 0.5, "estimated": 0.5}, abs=0.1
    )
    recording = load(tmp_path / "run.mcap")
    assert len(recording) > 2000
    steps = recording.steps
    at_speed = steps.time[steps.command[:, 0] > 0.49][-100:]
    truth = recording.reference
    speeds = np.interp(at_speed, truth.time, truth.velocity[:, 0])
    assert speeds.mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.dds
@needs_shared
@pytest.mark.long
def test_an_imported_public_policy_walks(simulate, tmp_path):
    assert (
        main(
            [
                "import",
                str(SHARED / "policies/playground-go1"),
                "--preset",
                "playground",
                "-o",
                str(tmp_path / "public.onnx"),
            ]
        )
        == 0
    )
    process = simulate(
        "--duration", 8, "--command", 0.5, 0, 0, "--policy", tmp_path / "public.onnx"
    )
    output = process.communicate(timeout=90)[0]
    assert process.returncode == 0 and means(output)["true"] == pytest.approx(
        0.5, abs=0.15
    ), output


@pytest.mark.dds
@pytest.mark.long
def test_a_fall_is_a_failure(simulate):
    faults = "{start: 2.5, push: [0, 8, 0], push_period: 0.5}"
    shove = f"sim:\n  ros__parameters:\n    faults: {faults}\n"
    process = simulate("--duration", 5, "--command", 0.5, 0, 0, parameters=shove)
    output = process.communicate(timeout=90)[0]
    assert process.returncode == 1 and re.search(
        "robot fell|guard '.*' stopped the robot", output
    ), output


@pytest.mark.dds
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_nodes_stay_on_loopback_and_do_not_outlive_the_command(simulate, number):
    process = simulate()
    assert any(" idle " in line and "commanded" in line for line in process.stdout)
    nodes = descendants(process.pid)
    assert {
        address for pid in (process.pid, *nodes) for address in udp_addresses(pid)
    } == {"0100007F"}  # 127.0.0.1
    process.send_signal(number)
    output = process.communicate(timeout=30)[0]
    time.sleep(0.2)
    assert len(nodes) == 3 and not any(map(is_running, nodes))
    assert (
        process.returncode == (0 if number == signal.SIGINT else -number)
        and "Traceback" not in output
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--policy", "absent.onnx"], "absent.onnx"),
        (["--estimator", "mine.yaml"], "mine.yaml"),
        (
            ["--params", "mine.yaml"],
            "line 3: unknown parameter 'sed'; the nearest valid name is 'seed'",
        ),
        (["--duration", "-1"], "--duration"),
        (["--command", "nan", "0", "0"], "--command"),
        (["--namespace", "my robot"], "not a ROS name"),
    ],
)
def test_bad_input_gives_one_message_and_starts_nothing(
    tmp_path, monkeypatch, capsys, words, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("sim:\n  ros__parameters:\n    sed: 1\n")
    assert main(["sim", *words]) == 2
    output = capsys.readouterr()
    assert output.out == "" and output.err.count("\n") == 1 and message in output.err
