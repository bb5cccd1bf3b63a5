import json
import re
import subprocess
import sys

import numpy as np
import pytest
from browser import opened
from matplotlib.image import imread
from recordings import table
from shared_data import SHARED, needs_shared
from simulated_runs import clean_run, fall
from walks import walk

from legbridge.analysis.logs.samples import SENSORS
from legbridge.cli.main import main
from legbridge.robot import Robot

ROWS = 1000
NAME = "$run$.npz"


def constant(row):
    return np.tile(row, (ROWS, 1))


@pytest.fixture
def replay(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its status and its output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["replay", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def still(tmp_path):
    """Saves two seconds of a robot that stands still, at 500 Hz, with changes."""

    def save(**changes):
        arrays = {
            **table(ROWS),
            "q": constant(Robot.load("go2").standing_pose),
            "dq": constant([0] * 12),
            "tau_est": constant([0, 0, 6] * 4),
            "gyro": constant([0] * 3),
            "accel": constant([0, 0, 9.81]),
            **changes,
        }
        present = {key: rows for key, rows in arrays.items() if rows is not None}
        np.savez(tmp_path / NAME, **present)
        return NAME

    return save


def errors(output, name):
    line = re.search(rf"^{name} +(.*)", output, re.MULTILINE)[1]
    return [float(word) for word in line.split()[:4]]


def test_scores_are_the_distance_from_the_reference(replay, still):
    status, output = replay(still(base_lin_vel_body=constant([0.3, -0.4, 0.1])))
    assert status == 0
    assert "1000 states in 2.0 s" in output
    assert errors(output, "classical filter") == [0.5, 0.3, 0.4, 0.1]
    assert errors(output, "estimator") == pytest.approx([0.5, 0.3, 0.4, 0.1], abs=0.02)
    assert imread("$run$_replay.png").std() > 0.05


def test_the_filters_drift_with_no_loaded_foot_is_not_scored(replay, still):
    lifted = constant([0, 0, 6] * 4) * (np.arange(ROWS) < 500)[:, None]
    biased = constant([0.5, 0, 9.81])
    at_rest = constant([0, 0, 0])
    _, output = replay(still(tau_est=lifted, accel=biased, base_lin_vel_body=at_rest))
    assert 25 <= int(re.search(r"Scored: (\d+) %", output)[1]) <= 50
    assert errors(output, "classical filter")[0] < 0.15


def test_a_log_without_torques_gives_the_pose_error_of_a_known_scale(replay):
    samples = walk().samples(10)
    arrays = {key: getattr(samples, name) for name, key in SENSORS.items()}
    del arrays["tau_est"]
    # A reference that reads a quarter high is 20 cm ahead after each of its metres.
    reference = 1.25 * walk().velocity[::10]
    np.savez("walk.npz", t=samples.time, base_lin_vel_body=reference, **arrays)
    status, output = replay("walk.npz", "--plot", "walk.svg")
    assert status == 0
    error = float(re.search(r"per metre: (\S+) cm with the estimator", output)[1])
    assert 14 < error < 22


def test_another_robot_without_a_reference_gets_a_plot_and_a_page(
    replay, still, tmp_path
):
    path = still(q=constant(Robot.load("b2").standing_pose), base_lin_vel_body=None)
    outputs = ("--plot", "new/plot.svg", "--report", "new/page.html")
    status, output = replay(path, "--robot", "b2", *outputs)
    assert status == 0
    assert "on the robot b2" in output
    assert "No scores" in output
    assert "</svg>" in (tmp_path / "new" / "plot.svg").read_text()
    assert "Nothing unusual" in (tmp_path / "new" / "page.html").read_text()


def test_a_fall_is_told_in_order_and_its_page_opens_at_the_fault(replay, tmp_path):
    log = tmp_path / "<img src=x>.mcap"
    log.write_bytes(fall().read_bytes())
    status, output = replay(log, "--policy", "trot", "--report", "fall.html")
    assert status == 0
    story = (
        "Operator: stand accepted",
        "The mode is walking",
        "First out of the ordinary: A push",
        "FAULT tilt",
        "The mode is damping",
        "reproduces the actions of all",
        "anything seen in simulation",
        "RMS error",
    )
    assert re.search(".*".join(story), output, re.DOTALL)
    assert not re.search(r"\bnan\b", output)
    fault_time = float(re.search(r"(\S+) s  FAULT", output)[1])

    with opened(tmp_path / "fall.html") as page:
        assert log.name in page.locator("h1").inner_text()
        assert not page.locator("img").count()
        cursor = "clocks.get('run').time"
        assert page.evaluate(cursor) == pytest.approx(fault_time, abs=0.01)
        titles = " ".join(page.locator(".chart b").all_inner_texts())
        for title in ("Tilt", "Velocity", "RL_calf", "Torque", "Temperature", "Wait"):
            assert title in titles
        page.locator("header ol .moment").first.click()
        assert page.evaluate(cursor) < fault_time - 0.1


def test_a_bundle_or_a_robot_that_is_not_the_recordings_is_refused(replay):
    status, output = replay(clean_run(), "--robot", "b2")
    assert status == 2
    assert "was recorded on the robot go2, not b2" in output
    status, output = replay(clean_run(), "--robot", "b2", "--policy", "trot")
    assert status == 2
    assert "trot is for the robot go2, not b2" in output


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ({"gyro": None}, [], "has no gyro"),
        ({"gyro": constant([0, 0, 40])}, [], "add --degrees gyro"),
        ({}, ["--plot", NAME], "must end in .png"),
        ({}, ["--report", NAME], "this command also uses"),
        ({}, ["--report", "other.mcap"], "must end in .html"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(
    replay, still, tmp_path, changes, flags, message
):
    status, output = replay(still(**changes), *flags)
    assert status == 2
    assert message in output
    assert output.count("\n") == 1
    assert len(list(tmp_path.iterdir())) == 1


@needs_shared
def test_scores_on_a_real_run_are_the_yardsticks(replay):
    run = SHARED / "logs" / "vicon" / "standard-replay-position.npz"
    command = [sys.executable, SHARED / "course.py", "log", run]
    (expected,) = json.loads(subprocess.check_output(command)).values()
    _, output = replay(run)
    learned = errors(output, "estimator")[0]
    classical = errors(output, "classical filter")[0]
    assert learned == pytest.approx(expected["estimator_error"], abs=0.001)
    assert classical == pytest.approx(expected["filter_error"], abs=0.003)
