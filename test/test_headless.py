"""The systemd unit's commands and parameters, and chords of one's own."""

import configparser
import shlex
import subprocess

import pytest

from legbridge import LegbridgeError, Robot, Simulation
from legbridge.control.chords import BUTTONS
from legbridge.control.parameters import BridgeParameters
from legbridge.drivers.unitree import lowstate
from legbridge.files import shipped
from legbridge.parameter_files import load_parameters

FOLDER = shipped("config/systemd")


def command(key, interface):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(FOLDER / "legbridge@.service")
    return shlex.split(unit["Service"][key].replace("%i", interface))


def test_the_unit_waits_until_its_interface_has_an_address():
    subprocess.run(command("ExecStartPre", "lo"), check=True, timeout=10)
    with pytest.raises(subprocess.TimeoutExpired):
        subprocess.run(command("ExecStartPre", "absent0"), timeout=0.5)


def test_the_unit_starts_the_robots_nodes_with_its_own_files(tmp_path):
    (tmp_path / "setup.bash").write_text(f"PATH={tmp_path}\n")
    (tmp_path / "legbridge").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "legbridge").chmod(0o755)
    words = subprocess.check_output(command("ExecStart", "lo"), cwd=tmp_path, text=True)
    assert words.split() == ["robot", "--params", "headless.yaml"]
    subprocess.run(["bash", "-n", FOLDER / "setup.bash"], check=True)


def test_the_stock_chords_leave_the_robot_to_its_own_controller():
    sim = Simulation(params=FOLDER / "headless.yaml", sim={"builtin.start": "standing"})
    for chord in ("L2+A", "Start", "L2+X", "L2+Y", "L2+B", "R1+Up"):
        sim.press(chord)
        sim.run(0.3)
        assert sim.mode == "idle"
        assert not sim.fallen

    sim.press("L1", "L2", "R1", "R2")
    sim.run(8.0)
    sim.command = (0.5, 0, 0)
    sim.press("Start")
    sim.run(2.0)
    assert sim.true_velocity[0] > 0.3
    sim.press("L2", "A")
    sim.run(3.0)
    assert sim.mode == "standing"
    sim.press("L2", "B")
    sim.run(3.0)
    assert sim.fallen


def test_a_remapped_chord_replaces_the_usual_one():
    sim = Simulation(parameters={"operator.chords.walk": "l1 + y"})
    sim.stand()
    sim.press("Start")
    assert sim.mode == "standing"
    sim.press("L1", "Y")
    assert sim.mode == "walking"


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("operator.chords.walk", "B", "also presses B"),
        ("operator.chords.take_over", "L2+B+R1", r"also presses B\+L2"),
        ("operator.chords.take_over", "L1+Start", "also presses Start"),
        ("operator.chords.reset", "L2+A", "also presses"),
        ("operator.chords.stand", "L3+A", "unknown button 'L3'"),
        ("operator.chords.stand", "", "unknown button"),
        ("kp", 25, "contract, in its bundle"),
        ("gains.action_scale", 0.5, "contract, in its bundle"),
        ("default_pose", [0, 1, -2], "contract, in its bundle"),
        ("guards.min_battery", 0.2, "write 20 for 20 %"),
        ("guards.max_temperature", 70, "below the warning at 80"),
    ],
)
def test_a_parameter_that_would_not_do_what_was_meant_is_refused(
    tmp_path, name, value, words
):
    path = tmp_path / "mine.yaml"
    path.write_text(f"bridge:\n  ros__parameters:\n    {name}: {value!r}\n")
    with pytest.raises(LegbridgeError, match=words):
        load_parameters(BridgeParameters, "bridge", [path]).for_robot(Robot.load())


def test_chords_are_made_of_the_remotes_own_buttons():
    assert set(BUTTONS) == set(lowstate.BUTTONS)
