"""Moves on a `Simulation`, and the example that learns to choose them."""

import math
import re
import runpy
from pathlib import Path

import pytest

from legbridge import LegbridgeError, Simulation
from legbridge.rotations import heading

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/reach_goal.py"


@pytest.fixture
def sim():
    return Simulation(
        sim={"state_rate": 200, "timestep": 0.005, "builtin.start": "held"}
    )


def test_a_file_of_moves_is_carried_out_and_the_robot_then_stands(sim, tmp_path):
    path = tmp_path / "moves.txt"
    path.write_text("stand  # first\nforward 0.5\nturn 45\n")
    notes = sim.drive(path)
    assert notes[-1].startswith("step 3 of 3, turn 45: done in")
    assert sim.true_position[:2] == pytest.approx([0.5, 0], abs=0.12)
    assert math.degrees(heading(sim.true_quaternion)) == pytest.approx(45, abs=6)
    assert sim.mode == "standing"


def test_a_move_that_fails_raises_and_names_itself(sim):
    sim.stand()
    sim.set_faults(start=sim.time + 1.2, push=(0, 9, 0))
    with pytest.raises(LegbridgeError, match="step 2 of 2, forward 3"):
        sim.drive(["wait 0.1", "forward 3"])
    with pytest.raises(LegbridgeError, match=r"absent\.txt: cannot be read"):
        sim.drive(Path("absent.txt"))


@pytest.mark.long
def test_the_example_learns_to_reach_its_goals(capsys):
    runpy.run_path(str(EXAMPLE))
    misses = re.findall(r"ended (\S+) m", capsys.readouterr().out)
    assert len(misses) == 2
    assert max(map(float, misses)) <= 0.15
