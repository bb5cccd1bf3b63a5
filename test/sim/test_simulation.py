import numpy as np
import pytest
from bundles import with_terms

from legbridge import LegbridgeError, Policy, Simulation
from legbridge.policy.contract import ExtraCommand
from legbridge.policy.terms import Term

HELD = {"builtin.start": "held"}


def test_a_script_stands_walks_pushes_and_lies_down():
    sim = Simulation(Policy.load())
    sim.stand()
    assert sim.mode == "standing"
    sim.walk((0.5, 0, 0))
    sim.run(1.5)
    assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.1)
    sim.push((0, 1, 0))
    assert sim.true_velocity[1] > 0.8
    sim.run(1.0)
    assert sim.estimate.velocity == pytest.approx(sim.true_velocity, abs=0.05)
    assert sim.policy.observation.shape == (3 * 50,)
    sim.lie_down()
    assert sim.mode == "idle"


def test_a_fault_stops_the_robot_and_a_refusal_is_an_error():
    sim = Simulation(sim=HELD)
    sim.walk()
    sim.set_faults(motor_fault=2)
    sim.run(0.2)
    assert sim.fault == "motor_fault"
    with pytest.raises(LegbridgeError, match="reset first"):
        sim.stand()


def test_commands_and_inputs_reach_the_observation(tmp_path):
    path = with_terms(
        tmp_path / "wide.onnx",
        Term("extra_commands", names=("pitch",), scale=(2.0,)),
        Term("external", source="goal", points=2),
        Term("base_height"),
        commands=(ExtraCommand("pitch", (-0.3, 0.3), 0.0),),
    )
    sim = Simulation(path, sim=HELD)
    with pytest.raises(LegbridgeError, match="goal is missing"):
        sim.walk()
    sim.set_inputs(goal=(3, 4))
    sim.walk(pitch=0.1)
    sim.run(0.5)
    expected = [0.2, 3, 4, sim.true_position[2]]
    assert sim.policy.observation[-4:] == pytest.approx(expected, abs=0.02)


def test_a_policy_for_other_legs_is_refused_by_name():
    with pytest.raises(LegbridgeError, match="is for the robot go2, not go1"):
        Simulation("trot", robot="go1")


def test_a_picture_shows_the_robot_and_the_stairs():
    flat = Simulation(sim=HELD).render()
    stairs = Simulation(sim={**HELD, "world.stair_height": 0.17}).render()
    assert flat.shape == (300, 480, 3)
    assert flat[100:200, 180:300].min() < 60  # its feet are black
    assert np.array_equal(flat[:, :200], stairs[:, :200])
    assert not np.array_equal(flat, stairs)


@pytest.mark.parametrize("shape", [(58, 87), (256, 256)])
def test_a_depth_image_reaches_a_walking_policy(shape, tmp_path):
    image = np.random.default_rng(0).random(shape)
    term = Term("external", source="depth", points=image.size)
    bundle = with_terms(tmp_path / "depth.onnx", term)
    sim = Simulation(bundle, sim=HELD)
    sim.set_inputs(depth=image)
    sim.walk((0.5, 0, 0))
    sim.run(0.3)
    assert sim.mode == "walking"
    np.testing.assert_allclose(
        sim.policy.observation[-image.size :], image.ravel(), atol=1e-6
    )
