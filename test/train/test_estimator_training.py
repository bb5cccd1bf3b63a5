import numpy as np
import pytest
import torch
from bench import GO2
from walks import planar_error, velocities, walk

from legbridge import Estimator, Policy, Robot
from legbridge.cli.main import main
from legbridge.errors import InputError
from legbridge.estimation.graph import StateSampler
from legbridge.robot import GRAVITY
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix
from legbridge.train.estimator import rollout
from legbridge.train.estimator.dataset import random_robot
from legbridge.train.estimator.file import export_network, load_network
from legbridge.train.estimator.instant import InstantReader, RobotTensors, make_sample
from legbridge.train.estimator.network import EstimatorNetwork
from legbridge.train.estimator.streams import thin
from legbridge.train.estimator.world import World


def tensors(samples):
    return [
        torch.tensor(getattr(samples, name)).float()
        for name in ("q", "dq", "tau", "quaternion", "gyro", "accel")
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_graphs_kinematics_are_the_robots_whatever_its_signs_and_knees(seed):
    rng = np.random.default_rng(seed)
    robot = random_robot(rng)
    samples = walk().samples(100)
    q = robot.standing_pose + rng.uniform(-0.3, 0.3, samples.q.shape)
    sample = make_sample(0.02, torch.tensor(q).float(), *tensors(samples)[1:])
    now = InstantReader()(sample, RobotTensors.of(robot))
    legs = robot.kinematics.legs(q)
    np.testing.assert_allclose(now.feet, legs.feet - robot.imu_position, atol=1e-5)
    forces = ground_forces(legs.jacobians, samples.tau)
    np.testing.assert_allclose(now.force, forces, atol=0.02)


def test_the_file_the_step_and_the_training_loop_agree():
    samples = walk().samples(10).take(slice(60))
    inputs = make_sample(0.02, *tensors(samples))
    network = load_network()
    robot = RobotTensors.of(GO2)
    state = network.initial_state[None]
    stepped = []
    with torch.no_grad():
        instants = network.reader(inputs, robot).flattened()[:, None]
        whole, last = network.run(instants, state, robot.to_origin)
        for sample in inputs:
            estimate, state = network(sample[None], state, *robot)
            stepped.append(estimate[0, :3])
    velocity = whole[:, 0, :3]
    torch.testing.assert_close(torch.stack(stepped), velocity, atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(state, last, atol=1e-3, rtol=1e-3)
    from_file = velocities(Estimator.load(), samples.states())
    np.testing.assert_allclose(from_file[10:], velocity[10:], atol=2e-3)


def test_an_exported_network_comes_back_the_same(tmp_path):
    network = EstimatorNetwork()
    (tmp_path / "new.onnx").write_bytes(export_network(network, {}))
    torch.testing.assert_close(
        load_network(tmp_path / "new.onnx").state_dict(), network.state_dict()
    )


def test_training_thins_states_as_the_robot_does():
    samples, sampler = (
        walk()
        .samples()
        .take(np.flatnonzero(np.random.default_rng(0).random(600) < 0.7)),
        StateSampler(),
    )
    periods = np.diff(samples.time)
    pushed = [None, *map(sampler.push, list(samples.states())[1:], periods)]
    readings = np.column_stack(
        [
            getattr(samples, name)
            for name in ("quaternion", "gyro", "accel", "q", "dq", "tau")
        ]
    )
    rows, thinned = thin(samples.time, readings)
    assert rows.tolist() == [
        row for row, sample in enumerate(pushed) if sample is not None
    ]
    np.testing.assert_allclose(thinned, [pushed[row][0] for row in rows], atol=1e-5)


@pytest.fixture
def short_walks(monkeypatch):
    monkeypatch.setattr(rollout, "DURATION", 1.5)


@pytest.mark.parametrize("policy", [None, "trot"])
def test_a_rollouts_truth_is_consistent_with_its_readings(short_walks, policy):
    rng = np.random.default_rng(3)
    world = World(rng, GO2, 2, False, 1)
    runs = rollout.simulate(rng, world, policy and Policy.load(policy))
    run = max(runs, key=lambda one: one.contacts.mean())  # some robots are carried
    np.testing.assert_allclose(np.diff(run.q, axis=0), run.dq[1:] * 0.002, atol=1e-4)
    accel, velocity = (
        np.einsum("tij,tj->ti", rotation_matrix(run.quaternion), v)
        for v in (run.accel, run.velocity)
    )
    np.testing.assert_allclose(
        (accel[1:] - [0, 0, GRAVITY]).sum(0) * 0.002,
        velocity[-1] - velocity[0],
        atol=0.3,
    )
    assert run.contacts[300:].mean() > 0.2


def test_the_command_trains_with_no_policy_and_resumes(short_walks, tmp_path):
    output, small = (
        tmp_path / "new.onnx",
        ["groups=1", "robots=3", "lanes=4", "shipped_policy=false", "threads=1"],
    )
    command = ["train", "estimator", "-o", str(output), "--set"]
    assert (
        main([*command, *(f"estimator.{setting}" for setting in [*small, "updates=2"])])
        == 0
    )
    first = load_network(output).state_dict()
    assert main([*command, "estimator.updates=4", "--resume"]) == 0
    estimator, second = Estimator.load(output), load_network(output).state_dict()
    assert estimator.description["provenance"]["updates"] == 4
    assert estimator.description["provenance"]["gaits_from"] == []
    assert (
        0
        < (second["judge.first.weight"] - first["judge.first.weight"]).abs().max()
        < 0.05
    )
    assert (
        planar_error(
            velocities(estimator, walk().states[:1500]), walk().velocity[:1500]
        )
        < 0.1
    )


def test_an_estimator_trained_for_one_robot_refuses_another(short_walks, tmp_path):
    output = tmp_path / "a1.onnx"
    small = ["groups=1", "robots=3", "lanes=4", "updates=1", "threads=1"]
    command = ["train", "estimator", "-o", str(output), "--robot", "a1", "--set"]
    assert main([*command, *(f"estimator.{setting}" for setting in small)]) == 0
    Estimator.load(output, Robot.load("a1"))
    with pytest.raises(InputError, match="a1"):
        Estimator.load(output, Robot.load("b2"))


def test_a_missing_policy_is_named_before_any_work(tmp_path, capsys):
    assert (
        main(
            [
                "train",
                "estimator",
                "-o",
                str(tmp_path / "new.onnx"),
                "--set",
                "estimator.policies=[no.onnx]",
            ]
        )
        == 2
    )
    assert "no.onnx" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
