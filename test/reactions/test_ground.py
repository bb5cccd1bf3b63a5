"""Stopping, rising and going down, judged by what becomes of the simulated robot."""

import numpy as np
import pytest
from watched import GO2, GROUNDS, Watched, walking

from legbridge import LegbridgeError, Simulation


def climbing(ground, parameters=None, seed=0):
    world = {**GROUNDS[ground], "world.payload": 2.0, "seed": seed}
    return walking(["stairs", "trot"], world, parameters, seconds=3.5)


def stays_put(sim, seconds=2.5):
    start = sim.true_position
    sim.run(seconds)
    return sim.tilt < 0.8 and np.linalg.norm(sim.true_position - start) < 0.15


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_stop_on_stairs_or_a_slope_balances_and_lying_down_is_refused(ground):
    sim = climbing(ground)
    sim.stand()
    assert sim.mode == "balancing"
    assert stays_put(sim)
    with pytest.raises(LegbridgeError, match="too steep to lie down"):
        sim.lie_down()
    with pytest.raises(LegbridgeError, match="switch on level ground"):
        sim.switch("trot")
    assert stays_put(sim, 1.0)


@pytest.mark.parametrize(
    ("seed", "slope", "payload", "command", "seconds"),
    [
        (89, 0.114, 2.76, (0.014, 0.024, 0.481), 2.167),
        (158, -0.1145, 2.64, (0.416, 0.146, 0.583), 1.52),
    ],
)
def test_a_loaded_robot_that_stops_aslant_on_a_slight_slope_stays_up(
    seed, slope, payload, command, seconds
):
    sim = Watched(world={"seed": seed, "world.slope": slope, "world.payload": payload})
    sim.walk(command)
    sim.run(seconds)
    sim.stand()
    sim.run(3.0)
    assert sim.tilt < 0.25


def test_a_stop_with_all_feet_on_one_tread_still_balances():
    world = {"world.stair_height": 0.16, "seed": 1}
    for seconds in np.arange(3.0, 3.6, 0.1):
        sim = walking("stairs", world, seconds=seconds)
        sim.stand()
        assert sim.mode == "balancing"


def test_a_robot_that_crouches_on_steep_stairs_is_not_said_to_have_sunk():
    world = {"world.stair_height": 0.23, "world.payload": 2.0}
    crouches = 0
    for seconds in (3.0, 3.4, 3.8):
        sim = walking("stairs", world, seconds=seconds)
        sim.stand()
        crouches += GO2.is_lying(sim.true_q)
        assert stays_put(sim, 1.0)
    assert crouches


def test_a_robot_rises_on_a_slope_and_lies_down_on_a_gentle_one():
    sim = Watched(world={"world.slope": 0.17}, start="released")
    sim.stand()
    assert sim.mode == "balancing"
    assert stays_put(sim)
    sim.lie_down()
    assert sim.tilt < 0.35
    assert GO2.is_lying(sim.true_q)


def test_a_robot_that_lies_on_a_steep_slope_is_not_raised():
    sim = Watched(world={"world.slope": 0.36}, start="released")
    with pytest.raises(LegbridgeError, match="too steep to rise on"):
        sim.stand()
    assert stays_put(sim)


def test_with_a_low_battery_the_operator_creeps_off_the_stairs_and_it_lies_down():
    sim = climbing("up", seed=1)
    sim.set_faults(battery=9)
    sim.time_to("balancing")
    assert stays_put(sim, 1.0)
    sim.walk((1.0, 0, 0))
    start = sim.true_position[0]
    sim.run(1.5)
    assert 0.2 < sim.true_position[0] - start < 0.65
    sim.time_to("damping", 15.0)
    assert (sim.fault, sim.true_position[0] > 3.1) == ("low_battery", True)
    assert sim.tilt < 0.8
    assert GO2.is_lying(sim.true_q)


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("fault", [{"motor_temperature": 95}, {"state_rate": 11}])
def test_a_robot_that_must_go_down_on_steep_ground_sinks_in_place(ground, fault):
    sim = climbing(ground, {"motion.creep_time": 2.0})
    sim.stand()
    sim.set_faults(**fault)
    sim.time_to("damping")
    assert "standing" not in sim.logged("mode")[3:]
    assert stays_put(sim) or np.abs(sim.true_velocity).max() < 0.05
    assert sim.tilt < 1.0


def test_a_switch_is_cancelled_if_the_stairs_begin_while_it_is_prepared():
    sim = walking(["stairs", "trot"], GROUNDS["down"], seconds=2.0)
    sim.switch("trot")
    sim.run(3.0)
    assert "the switch to trot is cancelled" in sim.logged("policy")[-1]
    assert (sim.policy.name, sim.mode) == ("stairs", "walking")


@pytest.mark.parametrize("kick", [4.0, -3.5])
def test_a_robot_that_lies_on_its_legs_is_not_rolled_over_by_a_rise(kick):
    sim = Simulation()
    sim.stand()
    sim.push((0, kick, 0))
    sim.run(3.0)
    assert 0.4 < sim.plant.tilt < 0.8
    sim.reset()
    with pytest.raises(LegbridgeError, match="lies beside its feet"):
        sim.stand()
    sim.run(2.0)
    assert sim.plant.tilt < 0.8
