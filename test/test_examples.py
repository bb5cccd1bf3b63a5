"""Run each file in examples/. test/ros/teleop/test_simulated.py runs reach_goal.py."""

import re
import runpy
import sys
import textwrap
from pathlib import Path

import mujoco
import numpy as np
import pytest
from bundles import with_terms
from PIL import Image

from legbridge import Policy, Simulation
from legbridge.cli.main import main
from legbridge.policy.terms import Term
from legbridge.sim.robot_model import build_spec

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A function that runs a script in an empty folder, and gives its variables."""
    monkeypatch.chdir(tmp_path)

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run_script


@pytest.fixture
def parameter_file(tmp_path, monkeypatch):
    """A function that saves the parameter file with which a docstring ends."""
    monkeypatch.chdir(ROOT)

    def save(name):
        docstring = runpy.run_path(str(EXAMPLES / name))["__doc__"]
        path = tmp_path / "parameters.yaml"
        path.write_text(textwrap.dedent(docstring.split("\n\n")[-1]))
        return path

    return save


def test_the_index_lists_every_example():
    listed = re.findall(r"\]\((\w+\.py)\)", (EXAMPLES / "README.md").read_text())
    assert sorted(listed) == sorted(path.name for path in EXAMPLES.glob("*.py"))


def test_walk_follows_its_command_and_saves_a_picture(run):
    sim = run("walk.py")["sim"]
    assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.15)
    assert np.asarray(Image.open("walk.png").convert("L")).min() < 100


def test_fault_ends_in_a_standing_robot_and_names_the_guard(run, capsys):
    sim = run("fault.py")["sim"]
    assert sim.mode == "standing"
    assert not sim.fallen
    assert "state_lag" in capsys.readouterr().out


def test_switch_policies_climbs_with_the_second_policy(run):
    sim = run("switch_policies.py")["sim"]
    assert sim.policy.name == "stairs"
    assert sim.mode == "walking"
    assert sim.true_position[2] > sim.robot.standing_height + 2 * 0.12


def test_read_recording_gets_back_what_the_policy_saw(run):
    variables = run("read_recording.py")
    seen = variables["sim"].policy.observation
    np.testing.assert_allclose(variables["run"].observations[-1], seen, atol=1e-5)


def test_another_robot_walks_with_its_mast(run):
    sim = run("another_robot.py")["sim"]
    assert sim.robot.mass == pytest.approx(sim.policy.robot.mass + 2)
    assert sim.robot.driver == "joint_state"
    assert sim.true_position[0] > 0.6


@pytest.mark.long
def test_animation_films_a_robot_that_gets_up(run):
    sim = run("animation.py", "film.gif", "0.5")["sim"]
    assert Image.open("film.gif").n_frames == 5
    assert "getting_up" in [event.message for event in sim.events]
    assert not sim.fallen


def test_failing_controller_is_caught(run, capsys):
    assert not run("failing_controller.py")["sim"].fallen
    assert "standing: stairs has taken over" in capsys.readouterr().out


def test_own_controller_walks(run, capsys):
    run("own_controller.py")
    assert re.search(r"walking at 0\.[45]", capsys.readouterr().out)


def test_own_term_gives_the_policy_the_feet_as_mujoco_places_them(
    parameter_file, tmp_path
):
    term = Term("external", source="foot_positions", points=12)
    bundle = with_terms(tmp_path / "feet.onnx", term)
    sim = Simulation(bundle, params=parameter_file("own_term.py"))
    sim.walk()
    seen_before = sim.policy.observation
    while sim.policy.observation is seen_before:
        sim.run(0.002)

    model = build_spec(sim.robot).compile()
    data = mujoco.MjData(model)
    data.qpos[:] = [0, 0, 0, 1, 0, 0, 0, *sim.state.q]
    mujoco.mj_kinematics(model, data)
    feet = [data.geom(leg).xpos for leg in ("FR", "FL", "RR", "RL")]
    np.testing.assert_allclose(sim.policy.observation[-12:], np.ravel(feet), atol=1e-3)


def test_custom_terms_are_trained_with_and_need_nothing_on_the_robot(
    parameter_file, tmp_path
):
    from training import TINY_WORDS

    output = tmp_path / "custom.onnx"
    params = parameter_file("custom_terms.py")
    words = f"train policy -o {output} --params {params} --steps 32 --set".split()
    assert main([*words, *TINY_WORDS]) == 0

    contract = Policy.load(output).contract
    settings = contract.provenance["settings"]
    assert settings["reward.custom"] == ["flight=0.5"]
    assert "velocity_error" in settings["observation.terms"]
    assert not contract.external_inputs
