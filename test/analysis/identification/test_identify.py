import mujoco
import numpy as np
import pytest
from chirp_rig import GO2, KD, KP, LEFT_FIRST, chirp, follow, save
from shared_data import SHARED, needs_shared

from legbridge.analysis.check.parameters import CheckParameters
from legbridge.analysis.identification.dynamics import RigidBodies
from legbridge.analysis.identification.excerpt import load_excerpt
from legbridge.analysis.identification.identify import identify
from legbridge.cli.main import main
from legbridge.parameter_files import load_parameters
from legbridge.robot import Robot
from legbridge.sim.parameters import SimParameters
from legbridge.sim.robot_model import build_spec
from legbridge.train.parameters import TrainParameters

SPREAD = np.random.default_rng(1).uniform(0.85, 1.15, (3, 12))
TRUTH = SPREAD * np.tile([[0.012, 0.03, 0.05], [0.12, 0.4, 0.2], [0.4, 0.15, 1.0]], 4)
GAINS = ["--kp", str(KP), "--kd", str(KD)]


@pytest.fixture(scope="module")
def sweep():
    """Time, angles and targets of a Go2 on its back, with 12 ms of delay."""
    time, targets = chirp(4.2)
    spec = build_spec(GO2)
    return time, follow(spec, TRUTH, 0.012, time, targets, targets[0], 9.81), targets


def run_identify(log, *words):
    """The exit status, and the joints in the file if one was written."""
    output = log.with_name("joints.yaml")
    status = main(["identify", str(log), "-o", str(output), *words])
    if not output.exists():
        return status, None
    return status, load_parameters(SimParameters, "sim", [output]).joints


def as_array(joints):
    return np.array([joints.armature, joints.viscous_friction, joints.dry_friction])


def test_known_values_come_back_in_a_file_that_all_three_nodes_read(
    sweep, tmp_path, capsys
):
    status, joints = run_identify(save(tmp_path / "chirp.npz", *sweep), *GAINS)
    assert status == 0
    assert " of any joint" not in capsys.readouterr().out
    np.testing.assert_allclose(as_array(joints), TRUTH, rtol=0.1)
    assert joints.delay == pytest.approx(0.012, rel=0.1)
    files = [tmp_path / "joints.yaml"]
    assert load_parameters(CheckParameters, "check", files).joints == joints
    assert load_parameters(TrainParameters, "trainer", files).joints == joints


@pytest.mark.long
def test_a_robot_five_times_as_heavy_is_identified_too(tmp_path):
    robot = Robot.load("b2")
    spec = build_spec(robot)
    truth = 1.4 * SPREAD * RigidBodies(spec, robot).joint_values
    time, targets = chirp(4.2, 2.5, robot)
    angles = follow(spec, truth, 0.006, time, targets, targets[0], gains=(160, 5))
    log = save(tmp_path / "b2.npz", time, angles, targets)
    status, joints = run_identify(log, "--robot=b2", "--kp=160", "--kd=5")
    assert status == 0
    np.testing.assert_allclose(as_array(joints), truth, rtol=0.15)


@pytest.mark.long
def test_legs_in_the_other_order_are_refused_with_the_flag_that_reads_them(
    sweep, tmp_path, capsys
):
    log = save(tmp_path / "chirp.npz", *sweep, order=np.arange(12))
    assert run_identify(log, *GAINS) == (2, None)
    assert "--leg-order FR,FL,RR,RL" in capsys.readouterr().err
    _, joints = run_identify(log, *GAINS, "--leg-order", "FR,FL,RR,RL")
    np.testing.assert_allclose(as_array(joints), TRUTH, rtol=0.1)


def test_a_fit_that_explains_nothing_is_not_written(sweep, tmp_path, capsys):
    time, angles, _ = sweep
    # These targets are as far from the angles as plausible ones, but are no cause.
    ahead = angles + 0.2 * np.sin(20 * time[:, None] + np.arange(12))
    log = save(tmp_path / "chirp.npz", time, angles, ahead)
    assert run_identify(log, *GAINS) == (2, None)
    assert "no joint values explain it" in capsys.readouterr().err


def test_a_leg_that_does_not_move_is_undetermined_and_like_the_others(tmp_path):
    time, targets = chirp(4.2)
    targets[:, 9:] = targets[0, 9:]
    angles = follow(build_spec(GO2), TRUTH, 0.0, time, targets, targets[0])
    angles[:, 9:] = angles[-1, 9:]
    log = save(tmp_path / "chirp.npz", time, angles, targets)
    twin = identify([load_excerpt(log, [KP], [KD])], build_spec(GO2))
    values, _, determined = np.reshape([*twin.joints.values()], (3, 4, 3, 3)).transpose(
        3, 0, 1, 2
    )
    assert determined[:, :3].all()
    assert not determined[:, 3].any()
    np.testing.assert_allclose(values[:, 3], values[:, :3].mean(1), rtol=0.15)


@needs_shared
def test_the_end_of_the_real_chirp_is_predicted_from_its_beginning(tmp_path):
    whole = dict(np.load(SHARED / "logs/chirp/traj_0.npz"))
    cut = len(whole["time"]) * 7 // 10
    np.savez(tmp_path / "first.npz", **{key: rows[:cut] for key, rows in whole.items()})
    excerpt = load_excerpt(tmp_path / "first.npz", [KP], [KD])
    twin = identify([excerpt], build_spec(GO2))
    reference = mujoco.MjSpec.from_file(str(SHARED / "go2/reference.xml"))
    time = whole["time"][cut:]
    angles = whole["dof_pos"][cut:, LEFT_FIRST]
    targets = whole["des_dof_pos"][cut:, LEFT_FIRST]

    def error(joints, delay, strength=1.0):
        gains = (strength * KP, strength * KD)
        predicted = follow(
            reference, joints, delay, time, targets, angles[0], gains=gains
        )
        return np.sqrt(np.mean((predicted - angles) ** 2))

    ours = error(
        as_array(twin.joint_parameters()), twin.delay.value, twin.strength.value
    )
    theirs = error(RigidBodies(reference, GO2).joint_values, 0)
    print(f"joint error {ours:.4f} rad, against {theirs:.4f}")
    assert ours <= 0.4 * theirs


def unchanged(data):
    return data


def rows(chosen):
    return lambda data: {key: values[chosen] for key, values in data.items()}


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        (unchanged, [], "--kp 20 --kd 1.5"),
        (unchanged, ["--kp", "20", "30", "--kd", "1"], "--kp takes 1, 3"),
        (unchanged, ["--kp", "nan", "--kd", "1"], "--kp takes 1, 3"),
        (unchanged, [*GAINS, "-o", "log.npz"], "also uses"),
        (lambda data: {"t": data["t"], "q": data["q"]}, GAINS, "q_target"),
        (
            lambda data: {**data, "q": 0 * data["q"] + data["q"][0]},
            GAINS,
            "joints move",
        ),
        (rows(np.s_[::10]), GAINS, "50 Hz"),
        (rows(np.s_[:300]), GAINS, "at least 5 s"),
        (
            lambda data: {**data, "q_target": data["q"] + [0, 0, 0.3] * 4},
            GAINS,
            "IMU is needed",
        ),
    ],
)
def test_a_recording_that_cannot_serve_is_refused_and_nothing_is_written(
    tmp_path, monkeypatch, capsys, change, words, message
):
    monkeypatch.chdir(tmp_path)
    time, targets = chirp(5, top_frequency=1)
    np.savez("log.npz", **change({"t": time, "q": targets, "q_target": targets}))
    assert main(["identify", "log.npz", *words]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["log.npz"]


def test_a_long_recording_is_cut_down_and_no_window_spans_a_gap(tmp_path):
    time, targets = chirp(100, top_frequency=0.5)
    time[200:] += 0.5 * (np.arange(len(time) - 200) // 400 + 1)
    np.savez(tmp_path / "long.npz", t=time, q=targets, q_target=targets)
    excerpt = load_excerpt(tmp_path / "long.npz", [KP], [KD])
    kept = excerpt.signals.time
    assert len(kept) <= 30 * 200
    assert np.ptp(kept) > 60
    assert excerpt.duration == pytest.approx(time[-1])
    starts = np.flatnonzero(excerpt.is_whole(0.1, 0.5))
    assert len(starts)
    np.testing.assert_allclose(kept[starts + 99] - kept[starts - 20], 119 / 200)
