"""Twins of walking robots, which are planted in our simulator or in plain MuJoCo."""

from collections import deque

import mujoco
import numpy as np
import pytest
from chirp_rig import GO2, KD, KP, chirp, follow
from planted import COMMANDS, record_walk, speed_and_height
from shared_data import SHARED, needs_shared

from legbridge import Estimator, Policy, RobotState
from legbridge.analysis.check.parameters import CheckParameters
from legbridge.analysis.identification.dynamics import RigidBodies
from legbridge.analysis.identification.excerpt import load_excerpt
from legbridge.analysis.identification.identify import identify
from legbridge.cli.main import main
from legbridge.parameter_files import load_parameters
from legbridge.parameters import flatten
from legbridge.sim.parameters import SimParameters
from legbridge.sim.robot_model import JOINTS, build_spec
from legbridge.train.parameters import TrainParameters

TIRED = {
    "world.motor_strength": 0.75,
    "world.payload": 4.0,
    "world.centre_shift": [0.03, -0.01, 0.0],
    "joints.delay": 0.016,
}
LOAD = (1 + 4 / GO2.mass) / 0.75
KEYS = ("t", "q", "dq", "tau_est", "quat_wxyz", "gyro", "accel", "q_target", "kp", "kd")


def holds(fitted, truth):
    return abs(fitted.value - truth) <= fitted.uncertainty


def share_that_holds(twin, truth):
    fitted = [one for row in twin.joints.values() for one in row]
    return np.mean(list(map(holds, fitted, np.ravel(truth))))


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return record_walk(TIRED, tmp_path_factory.mktemp("tired") / "walk.mcap")


def test_weak_motors_a_load_and_a_delay_are_found_together(walk):
    twin = identify([load_excerpt(walk)], build_spec(GO2))
    assert holds(twin.strength, 0.75) and holds(twin.payload, 4.0)
    assert twin.load.value == pytest.approx(LOAD, rel=0.02)
    assert twin.delay.value == pytest.approx(0.016, abs=0.001)
    assert holds(twin.centre_shift[0], 0.03) and holds(twin.centre_shift[1], -0.01)
    assert share_that_holds(twin, RigidBodies(build_spec(GO2), GO2).joint_values) >= 0.9


@pytest.mark.long
def test_another_policy_walks_the_twin_as_it_walks_the_robot(walk, tmp_path):
    files = [tmp_path / "twin.yaml"]
    assert main(["identify", str(walk), "-o", str(files[0])]) == 0
    sim = load_parameters(SimParameters, "sim", files)
    own = {k: v for k, v in flatten(sim).items() if k.startswith(("world", "joints"))}
    speed, height = speed_and_height(own)
    true_speed, true_height = speed_and_height(TIRED)
    assert speed == pytest.approx(true_speed, rel=0.05)
    assert height == pytest.approx(true_height, abs=0.005)
    for kind, node in ((CheckParameters, "check"), (TrainParameters, "trainer")):
        assert load_parameters(kind, node, files).world.payload == sim.world.payload


def test_a_sweep_tells_apart_the_strength_and_the_load_that_a_walk_cannot(
    walk, tmp_path, capsys
):
    """The walk is thinned to 50 Hz, as many logs are."""
    samples = load_excerpt(walk).samples[::10]
    names = ("time", "q", "dq", "tau", "quaternion", "gyro", "accel", *KEYS[-3:])
    thinned = tmp_path / "walk.npz"
    np.savez(thinned, **{k: getattr(samples, name) for k, name in zip(KEYS, names)})
    assert main(["identify", str(thinned), "-o", str(tmp_path / "twin.yaml")]) == 0
    assert "Only the ratio of weight to strength" in capsys.readouterr().out

    time, targets = chirp(4.2)
    spec = build_spec(GO2)
    joints = RigidBodies(spec, GO2).joint_values
    gains = (0.75 * KP, 0.75 * KD)
    angles = follow(spec, joints, 0.016, time, targets, targets[0], gains=gains)
    np.savez(tmp_path / "sweep.npz", t=time, q=angles, q_target=targets, kp=KP, kd=KD)
    twin = identify([load_excerpt(thinned), load_excerpt(tmp_path / "sweep.npz")], spec)
    assert twin.strength.is_determined and twin.payload.is_determined
    assert holds(twin.strength, 0.75) and holds(twin.payload, 4.0)
    assert holds(twin.delay, 0.016) and twin.delay.uncertainty < 0.004


def walk_in_plain_mujoco(model, strength, delay):
    """With an explicit PD law, and an accelerometer that reads 3 % high."""
    data = mujoco.MjData(model)
    policy, estimator = Policy.load(), Estimator.load()
    dofs = np.array([model.joint(name).dofadr[0] for name in JOINTS])
    driven = list(model.jnt_dofadr[model.actuator_trnid[:, 0]])
    motors = [driven.index(dof) for dof in dofs]
    data.qpos[2], data.qpos[dofs + 1] = 0.33, policy.default_pose
    bias = np.array([0, 0, 0.3])
    sent, rows = deque(maxlen=round(delay / 0.002) + 1), []
    mujoco.mj_forward(model, data)
    for step in range(6000):
        q, dq = data.qpos[dofs + 1], data.qvel[dofs]
        imu = (data.qpos[3:7], data.qvel[3:6], data.sensor("accel").data + bias)
        state = RobotState(data.time, q, dq, data.ctrl[motors], *map(np.array, imu))
        velocity = estimator.update(state).velocity
        if step % 10 == 0:
            command = policy.step(state, velocity, COMMANDS[step // 1000])
        sent.append(command)
        rows.append([*vars(state).values(), command.q, command.kp, command.kd])
        data.ctrl[motors] = strength * (sent[0].kp * (sent[0].q - q) - sent[0].kd * dq)
        mujoco.mj_step(model, data)
    return dict(zip(KEYS, map(np.array, zip(*rows))))


@needs_shared
def test_a_robot_in_another_model_is_found_too(tmp_path):
    model = mujoco.MjModel.from_xml_path(str(SHARED / "go2/reference.xml"))
    model.body_mass[1] += 3.0
    mujoco.mj_setConst(model, mujoco.MjData(model))
    np.savez(tmp_path / "walk.npz", **walk_in_plain_mujoco(model, 0.8, 0.01))
    twin = identify([load_excerpt(tmp_path / "walk.npz")], build_spec(GO2))
    load = model.body_mass.sum() / GO2.mass / 0.8
    assert twin.load.value == pytest.approx(load, rel=0.02)
    assert twin.delay.value == pytest.approx(0.01, abs=0.001)
    assert holds(twin.strength, 0.8) and holds(twin.payload, 3.0)
    assert share_that_holds(twin, np.repeat([0.01, 0.1, 0.2], 12)) >= 0.9


@needs_shared
def test_two_real_walks_of_one_robot_give_twins_that_agree():
    logs = sorted((SHARED / "logs/vicon").glob("*.npz"))
    first, second = (identify([load_excerpt(log)], build_spec(GO2)) for log in logs)
    assert 1.0 < first.load.value < 1.25
    pairs = [(first.load, second.load), (first.strength, second.strength)]
    pairs += zip(first.joints["armature"], second.joints["armature"])
    for one, other in pairs:
        assert abs(one.value - other.value) < np.hypot(
            one.uncertainty, other.uncertainty
        )
