"""The simulated Go2 is no kinder than a real one."""

import mujoco
import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt
from shared_data import SHARED, needs_shared

from legbridge import MotorCommand, Recording, Robot, Simulation
from legbridge.sim.parameters import SimParameters, WorldParameters
from legbridge.sim.plant import Plant
from legbridge.sim.scoring.gait import gait_shape
from legbridge.sim.scoring.walk import Segment, Walk

GO2 = Robot.load()
HELD = {"builtin.start": "held"}
REAL_WALKS = ["stock/walking5.csv", "stock/stop3.npz", "vicon-more/sideways-1.npz"]


def above_25_hz(time, dq, gyro):
    """The RMS of the joint speeds and of each gyro axis, while the legs move."""
    rate = (len(time) - 1) / (time[-1] - time[0])
    fast = sosfiltfilt(butter(4, 25, "high", fs=rate, output="sos"), [*dq.T, *gyro.T])
    moves = np.convolve(abs(dq).mean(1), np.ones(50) / 50, "same") > 0.7
    squares = np.square(fast[:, moves]).mean(1)
    return np.sqrt([squares[:12].mean(), *squares[12:]])


@pytest.fixture(scope="module")
def simulated_noise():
    """The noise grows with the speed, and the real robots did not keep to one."""
    sim = Simulation(sim=HELD)
    sim.walk((1.0, 0, 0))
    sim.run(1.0)
    states = []
    for speed in (1.0, 0.5):
        sim.walk((speed, 0, 0))
        states += [sim.run(0.002) or sim.state for _ in range(750)]
    columns = [
        [getattr(one, name) for one in states] for name in ("time", "dq", "gyro")
    ]
    return above_25_hz(*map(np.array, columns))


def test_a_walking_robot_is_as_noisy_as_real_ones_were_measured(simulated_noise):
    joint_speeds, roll, *_ = simulated_noise
    assert 0.24 < joint_speeds < 0.5 and 0.1 < roll < 0.14


@needs_shared
def test_its_noise_lies_among_that_of_the_real_runs(simulated_noise):
    runs = [Recording.load(SHARED / "logs" / name) for name in REAL_WALKS]
    real = np.array([above_25_hz(run.time, run.dq, run.gyro) for run in runs])
    assert (real.min(0) < simulated_noise).all()
    assert (simulated_noise < real.max(0)).all()


def test_a_standing_robot_is_quiet():
    sim = Simulation(sim=HELD)
    sim.stand()
    sim.run(0.5)
    assert np.std([sim.run(0.002) or sim.state.dq for _ in range(200)], 0).max() < 0.06


def hanging(**world):
    parameters = SimParameters(world=WorldParameters(harness=0.8, **world))
    return Plant(GO2, parameters, GO2.standing_pose)


@pytest.mark.parametrize(("speed", "peak"), [(2, 20.2), (-2, 23.4), (21.8, 10.1)])
def test_a_hip_drives_and_brakes_as_unitrees_model_of_it_does(speed, peak):
    plant = hanging()
    plant.data.qvel[6] = speed
    plant.command(np.zeros(12), np.zeros(12), 100 * np.eye(12)[0])
    plant.advance()
    assert plant.torque[0] == pytest.approx(peak, abs=0.05)


def test_kd_can_be_off_by_itself():
    plant = hanging(damping=0.5)
    plant.data.qvel[7] = 2.0
    plant.command(np.zeros(12), np.ones(12), np.eye(12)[1] * 3)
    plant.advance()
    assert plant.torque[1] == pytest.approx(3 - 0.5 * plant.dq[1])


def test_legs_that_are_driven_across_each_other_meet():
    plant = hanging()
    inwards = GO2.standing_pose + np.kron([1, -1, 1, -1], [0.9, 0, 0])
    command = MotorCommand(inwards, np.full(12, 10.0), np.ones(12))
    plant.command(command.kp, command.kd, command.drive())
    for _ in range(300):
        plant.advance()
        right, left = plant.foot_positions[:2]
        assert left[1] > right[1]
    assert left[1] - right[1] > 1.8 * GO2.foot_radius
    assert plant.legs_touch and not hanging().legs_touch


def test_waves_have_the_height_that_mujocos_rays_find():
    plant = hanging(wave_height=0.2)
    points = np.column_stack([np.linspace(0.6, 7, 200), np.zeros(200)])
    rays = [
        mujoco.mj_ray(
            plant.model, plant.data, [*p, 5], [0, 0, -1], None, True, -1, None
        )
        for p in points
    ]
    heights = plant.terrain.height(points)
    assert heights == pytest.approx(5 - np.array(rays), abs=1e-6)
    assert heights.max() == pytest.approx(0.2, abs=0.005)


def test_the_shape_of_a_gait_is_that_which_its_feet_show():
    example = f"{__file__.rpartition('/test/')[0]}/examples/own_controller.py:Trot"
    walk = Walk(Simulation(example, sim=HELD))
    assert walk.play([Segment(2.5, (0.3, 0, 0))])
    shape = gait_shape(walk.trace())
    feet = walk.trace().scored().feet
    soles = feet[..., 2].max(0) - GO2.foot_radius
    assert shape.lift == pytest.approx(soles[::2], abs=0.01)
    assert shape.track == pytest.approx(np.diff(feet[..., 1].mean(0))[::2], abs=0.002)
    assert abs(shape.pitch) < 0.03


@pytest.mark.parametrize("robot", ["a1", "go1", "b2"])
def test_each_shipped_robot_walks_with_no_policy_named(robot):
    sim = Simulation(robot=robot, sim={**HELD, "state_rate": 250.0, "timestep": 0.004})
    sim.walk((0.5, 0, 0))
    sim.run(2.0)
    assert sim.policy.name == f"{robot}-trot"
    assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.12)
