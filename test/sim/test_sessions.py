import numpy as np
import pytest

from legbridge import LegbridgeError, Simulation
from legbridge.control.modes import Action, Mode
from legbridge.drivers.unitree.lowcmd import encode_lowcmd
from legbridge.events import Level
from legbridge.parameters import updated
from legbridge.state import MotorCommand


def make(changes):
    return Simulation(sim={"state_rate": 200, "timestep": 0.005, **changes})


def reaches(sim, mode, timeout=30):
    end = sim.time + timeout
    while sim.mode is not mode and sim.time < end:
        sim.step()
    return sim.mode is mode


def test_a_whole_session_from_sport_mode_and_back_is_gentle_and_quiet():
    sim = make(
        {
            "builtin.start": "standing",
            "faults.jitter": 0.004,
            "faults.loss": 0.02,
            "faults.duplicates": 0.02,
        }
    )
    sim.walk()
    sim.command = (0.5, 0, 0)
    sim.run(1.5)
    start = sim.plant.position
    sim.run(2)
    assert np.linalg.norm(sim.plant.position - start) == pytest.approx(1, abs=0.2)
    sim.act(Action.LIE_DOWN)
    assert reaches(sim, Mode.LOWERING)
    while sim.mode is not Mode.IDLE:
        sim.step()
        assert abs(sim.plant.velocity[2]) < 0.35 and sim.plant.tilt < 0.15
    assert sim.simulated.firmware.builtin.active and not sim.simulated.rejected
    assert all(event.level is Level.OK for event in sim.events)


def test_damping_lowers_the_robot_softly_and_it_can_stand_again():
    sim = make({"builtin.start": "held"})
    sim.walk()
    sim.run(1)
    sim.act(Action.STOP)
    for _ in range(400):
        sim.step()
        assert sim.plant.velocity[2] > -0.6
    assert sim.plant.height < 0.13
    sim.reset()
    sim.stand()
    assert sim.plant.height > 0.24


def test_it_stands_up_from_a_nose_down_collapse():
    sim = make({"builtin.start": "held"})
    pose = np.array([0, 2.0, -2.5] * 2 + [0, 0.6, -1.0] * 2)
    sim.simulated.on_message(
        "lowcmd", encode_lowcmd(MotorCommand(pose, np.full(12, 30.0), np.full(12, 3.0)))
    )
    sim.run(1.5)
    assert sim.plant.tilt > 0.35
    sim.stand()
    assert sim.plant.tilt < 0.15


@pytest.mark.parametrize(
    ("fault", "guard"),
    [
        ({"faults.push": [0, 9, 2]}, "tilt"),
        ({"faults.stall": 0.3}, "stale_state"),
        ({"faults.frozen": True}, "stale_state"),
        ({"faults.nan": 0.1}, "invalid_state"),
        ({"faults.bad_crc": 0.5}, "bad_crc"),
        ({"faults.rival": True}, "rival_writer"),
        ({"faults.motor_fault": 1}, "motor_fault"),
        ({"faults.motor_temperature": 95}, "motor_heat"),
        ({"faults.battery": 5}, "low_battery"),
    ],
)
def test_each_simulated_fault_meets_its_guard(fault, guard):
    sim = make({"builtin.start": "held", "faults.start": 1.5, **fault})
    sim.walk()
    assert reaches(sim, Mode.DAMPING, 8)
    assert sim.fault == guard and sim.time > 1.5


def test_a_refused_release_ends_the_attempt():
    with pytest.raises(LegbridgeError, match="takeover failed"):
        make({"builtin.refuse_release": True}).walk()


@pytest.mark.parametrize(
    "fault", [{"faults.delay": 0.2, "faults.lag_rate": 0.2}, {"faults.state_rate": 11}]
)
def test_a_robot_whose_states_grow_old_or_sparse_comes_to_rest_upright(fault):
    sim = make({"builtin.start": "held"})
    sim.walk()
    sim.command = (0.6, 0, 0)
    sim.run(1.5)
    sim.simulated.set_parameters(updated(sim.simulated.parameters, fault))
    for _ in range(400):
        sim.step()
        assert sim.plant.tilt < 0.5
    assert sim.mode is Mode.STANDING and np.linalg.norm(sim.plant.velocity) < 0.1


def test_a_rebooted_robot_is_left_to_its_own_controller():
    sim = make({"faults.reboot": True, "faults.start": 4.0, "faults.duration": 1.0})
    sim.stand()
    sim.run(4.9 - sim.time)
    assert sim.mode is Mode.DAMPING
    sim.run(0.2)
    assert sim.mode is Mode.IDLE and sim.simulated.firmware.builtin.active


def test_damping_at_exit_lasts_until_the_robot_is_down():
    sim = make({"builtin.start": "held"})
    sim.stand()
    sim.bridge.shut_down(sim.time)
    while not sim.bridge.is_finished(sim.time):
        sim.step()
    assert sim.plant.height < 0.12 and abs(sim.plant.velocity[2]) < 0.03
