import numpy as np
import pytest

from legbridge import Estimator, Policy
from legbridge.config.parameters import updated
from legbridge.control.modes import Action, Mode
from legbridge.drivers.unitree.lowcmd import encode_lowcmd
from legbridge.events import Level
from legbridge.robot import Robot
from legbridge.sim.lockstep import Lockstep
from legbridge.sim.parameters import SimParameters
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.state import MotorCommand


def make(changes):
    parameters = updated(
        SimParameters(), {"state_rate": 200, "timestep": 0.005, **changes}
    )
    return Lockstep(
        SimulatedRobot(Robot.load(), parameters), Policy.load(), Estimator.load()
    )


def test_a_whole_session_from_sport_mode_and_back_is_gentle_and_quiet():
    loop = make(
        {
            "builtin.start": "standing",
            "faults.jitter": 0.004,
            "faults.loss": 0.02,
            "faults.duplicates": 0.02,
        }
    )
    assert loop.start_walking()
    loop.command = (0.5, 0, 0)
    loop.run(1.5)
    start = loop.simulated.plant.position
    loop.run(2)
    assert np.linalg.norm(loop.simulated.plant.position - start) == pytest.approx(
        1, abs=0.2
    )
    loop.act(Action.LIE_DOWN)
    assert loop.run_until(Mode.LOWERING)
    while loop.bridge.mode is not Mode.IDLE:
        loop.step()
        assert (
            abs(loop.simulated.plant.velocity[2]) < 0.35
            and loop.simulated.plant.tilt < 0.15
        )
    assert loop.simulated.firmware.builtin.active and not loop.simulated.rejected
    assert all(event.level is Level.OK for event in loop.events)


def test_damping_lowers_the_robot_softly_and_it_can_stand_again():
    loop = make({"builtin.start": "held"})
    assert loop.start_walking()
    loop.run(1)
    loop.act(Action.STOP)
    for _ in range(400):
        loop.step()
        assert loop.simulated.plant.velocity[2] > -0.6
    assert loop.simulated.plant.height < 0.13
    assert (
        loop.act(Action.RESET).success
        and loop.stand_up()
        and loop.simulated.plant.height > 0.24
    )


def test_it_stands_up_from_a_nose_down_collapse():
    loop = make({"builtin.start": "held"})
    pose = np.array([0, 2.0, -2.5] * 2 + [0, 0.6, -1.0] * 2)
    loop.simulated.on_message(
        "lowcmd", encode_lowcmd(MotorCommand(pose, np.full(12, 30.0), np.full(12, 3.0)))
    )
    loop.run(1.5)
    assert loop.simulated.plant.tilt > 0.35
    assert loop.stand_up() and loop.simulated.plant.tilt < 0.15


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
    loop = make({"builtin.start": "held", "faults.start": 1.5, **fault})
    assert loop.start_walking() and loop.run_until(Mode.DAMPING, 8)
    assert loop.bridge.fault == guard and loop.time > 1.5


def test_a_refused_release_ends_the_attempt():
    assert not make({"builtin.refuse_release": True}).start_walking()


@pytest.mark.parametrize(
    "fault", [{"faults.delay": 0.2, "faults.lag_rate": 0.2}, {"faults.state_rate": 11}]
)
def test_a_robot_whose_states_grow_old_or_sparse_comes_to_rest_upright(fault):
    loop = make({"builtin.start": "held"})
    assert loop.start_walking()
    loop.command = (0.6, 0, 0)
    loop.run(1.5)
    loop.simulated.set_parameters(updated(loop.simulated.parameters, fault))
    for _ in range(400):
        loop.step()
        assert loop.simulated.plant.tilt < 0.5
    assert (
        loop.bridge.mode is Mode.STANDING
        and np.linalg.norm(loop.simulated.plant.velocity) < 0.1
    )


def test_a_rebooted_robot_is_left_to_its_own_controller():
    loop = make({"faults.reboot": True, "faults.start": 4.0, "faults.duration": 1.0})
    assert loop.stand_up()
    loop.run(4.9 - loop.time)
    assert loop.bridge.mode is Mode.DAMPING
    loop.run(0.2)
    assert loop.bridge.mode is Mode.IDLE and loop.simulated.firmware.builtin.active


def test_damping_at_exit_lasts_until_the_robot_is_down():
    loop = make({"builtin.start": "held"})
    assert loop.stand_up()
    loop.bridge.shut_down(loop.time)
    while not loop.bridge.is_finished(loop.time):
        loop.step()
    assert (
        loop.simulated.plant.height < 0.12
        and abs(loop.simulated.plant.velocity[2]) < 0.03
    )
