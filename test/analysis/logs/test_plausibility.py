"""A simulated walk, saved as people save theirs: in other units, orders and clocks."""

import argparse
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from shared_data import SHARED, needs_shared
from walks import walk

from legbridge.analysis.logs import read
from legbridge.analysis.logs.samples import SENSORS
from legbridge.errors import InputError

STRIDE = 10
JOINT_KEYS = ("q", "dq", "tau_est", "q_target")
LEFT_FIRST = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
LEFT_SIDE_FIRST = [3, 4, 5, 9, 10, 11, 0, 1, 2, 6, 7, 8]
HIPS_FIRST = [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]


@pytest.fixture
def arrays():
    samples = walk().samples(STRIDE)
    arrays = {key: getattr(samples, name) for name, key in SENSORS.items()}
    return {"t": samples.time, "q_target": samples.q + samples.tau / 30, **arrays}


@pytest.fixture
def load(tmp_path):
    def save_and_load(arrays, flags=""):
        present = {key: rows for key, rows in arrays.items() if rows is not None}
        np.savez(tmp_path / "run.npz", **present)
        return load_with(tmp_path / "run.npz", flags)

    return save_and_load


def load_with(path, flags=""):
    parser = argparse.ArgumentParser()
    read.add_arguments(parser)
    return read.load(path, read.options_from(parser.parse_args(flags.split())))


def test_an_imu_that_hangs_upside_down_is_not_taken_for_a_fall(arrays, load):
    turned = Rotation.from_quat(arrays["quat_wxyz"], scalar_first=True)
    turned *= Rotation.from_euler("x", np.pi)
    arrays["quat_wxyz"] = turned.as_quat(scalar_first=True)
    arrays.update({key: arrays[key] * [1, -1, -1] for key in ("gyro", "accel")})
    with pytest.raises(InputError, match="give the trunk's IMU"):
        load(arrays)


def changed(key, change):
    return lambda arrays: {**arrays, key: change(arrays[key])}


def reordered(order, **others):
    def change(arrays):
        joints = {key: arrays[key][:, order] for key in JOINT_KEYS}
        return {**arrays, **joints, **others}

    return change


def as_dof_pos(arrays):
    names = {"q": "dof_pos", "dq": "dof_vel", "q_target": "des_dof_pos"}
    renamed = {names.get(key, key): rows for key, rows in arrays.items()}
    return {**renamed, "tau_est": None}


def w_last(rows):
    return np.roll(rows, -1, axis=1)


def as_xyzw_with_w_first(arrays):
    return {**arrays, "quat_wxyz": None, "quat_xyzw": arrays["quat_wxyz"]}


MENDED_BY = [
    (changed("q", np.degrees), "--degrees q"),
    (changed("dq", np.degrees), "--degrees dq"),
    (changed("q_target", np.degrees), "--degrees q_target"),
    (changed("gyro", np.degrees), "--degrees gyro"),
    (changed("accel", lambda rows: rows / 9.81), "--accel-unit g"),
    (changed("t", lambda time: time * 1e3), "--time-unit ms"),
    (changed("t", lambda time: time * 1e9), "--time-unit ns"),
    (changed("quat_wxyz", w_last), "--quaternion-order xyzw"),
    (as_xyzw_with_w_first, "--quaternion-order wxyz"),
    (reordered(LEFT_FIRST), "--leg-order FL,FR,RL,RR"),
    (reordered(LEFT_FIRST, tau_est=None), "--leg-order FL,FR,RL,RR"),
    (reordered(LEFT_SIDE_FIRST), "--leg-order FL,RL,FR,RR"),
    (as_dof_pos, "--leg-order FR,FL,RR,RL"),
    (reordered(HIPS_FIRST), "--joint-order by-part"),
]


@pytest.mark.parametrize(("change", "flag"), MENDED_BY, ids=[f for _, f in MENDED_BY])
def test_the_refusal_names_the_flag_that_gives_the_true_values(
    load, arrays, change, flag
):
    with pytest.raises(InputError, match=rf"run\.npz: .*{re.escape(flag)}\b"):
        load(change(arrays))
    samples = load(change(arrays), flag)
    np.testing.assert_allclose(samples.time, arrays["t"], atol=1e-9)
    for name in ("q", "dq", "q_target", "quaternion", "gyro", "accel"):
        expected = arrays[SENSORS.get(name, name)]
        np.testing.assert_allclose(getattr(samples, name), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("dq", lambda rows: rows[:, LEFT_FIRST], "speeds in dq contradict"),
        ("dq", lambda rows: rows * 9.55, r"is 9\.\d+ times as large"),
        ("q", lambda rows: rows - rows.mean(axis=0), "outside its range on .* go2"),
        ("q_target", lambda rows: rows[:, LEFT_FIRST], "targets in q_target better"),
        ("q_target", lambda rows: rows - rows.mean(axis=0), "not actions"),
        ("gyro", lambda rows: rows * [1, -1, -1], "gyro has the opposite sign"),
        ("gyro", np.zeros_like, "gyro stays at zero"),
        ("accel", np.negative, "give accel in the base frame"),
        ("quat_wxyz", lambda rows: rows * [1, -1, -1, -1], "give its inverse"),
        ("quat_wxyz", lambda rows: rows[:1] + 0 * rows, "contradicts the orientation"),
    ],
)
def test_other_contradictions_name_their_column(load, arrays, key, change, message):
    with pytest.raises(InputError, match=message):
        load(changed(key, change)(arrays))


def test_a_sound_recording_of_a_faulty_robot_passes(load, arrays, caplog):
    arrays["q"][:, 4] += 0.3
    arrays["gyro"] += 0.03
    arrays["accel"] += [0.8, 0, 0]
    arrays["tau_est"][:, 2] *= 2
    assert len(load(arrays)) == len(arrays["t"])
    assert not caplog.text


@pytest.mark.parametrize(
    "offset",
    [
        lambda row: 1.8e9 * (row > 0),
        lambda row: 1.8e9 * (row != 200),
        lambda row: 3.0 * (row > 200),
        lambda row: -3600.0 * (row > 200),
    ],
    ids=["first stamp zero", "one stamp zero", "set forwards", "set back"],
)
def test_a_clock_that_is_set_leaves_no_jump(load, arrays, caplog, offset):
    stamps = arrays["t"] + offset(np.arange(len(arrays["t"])))
    samples = load({**arrays, "t": stamps})
    np.testing.assert_allclose(samples.time, arrays["t"], atol=1e-5)
    assert "as when a clock is set" in caplog.text


def test_a_real_gap_stays_and_two_runs_in_one_file_are_refused(load, arrays):
    arrays["q"][250:] += np.tile([0, 0.5, 0], 4)
    arrays["q_target"] = None
    stamps = arrays["t"] + 3.0 * (np.arange(len(arrays["t"])) >= 250)
    np.testing.assert_allclose(load({**arrays, "t": stamps}).time, stamps)
    with pytest.raises(InputError, match=r"time goes back from 4\.98 to 0 at row 250"):
        load({**arrays, "t": np.arange(len(stamps)) % 250 * 0.02})


def test_stamps_may_jitter_backwards(load, arrays):
    jitter = np.random.default_rng(0).uniform(0, 0.03, len(arrays["t"]))
    time = load({**arrays, "t": arrays["t"] + jitter}).time
    assert np.diff(time).min() == 0
    np.testing.assert_allclose(time, arrays["t"], atol=0.03)


@pytest.mark.parametrize("flags", ["--leg-order FL,FR", "--degrees tau"])
def test_a_bad_flag_is_named(load, arrays, flags):
    with pytest.raises(InputError, match=flags.split()[0]):
        load(arrays, flags)


@needs_shared
@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("left-legs-first", "--leg-order FL,FR,RL,RR"),
        ("quaternion-w-last", "--quaternion-order xyzw"),
        ("gyro-in-degrees", "--degrees gyro"),
        ("targets-in-degrees", "--degrees q_target"),
    ],
)
def test_real_recordings_are_refused_and_mended_alike(name, flag):
    folder = SHARED / "cases" / "recordings"
    with pytest.raises(InputError, match=flag):
        load_with(folder / f"{name}.csv")
    mended = load_with(folder / f"{name}.csv", flag)
    clean = load_with(folder / "clean.csv")
    for field in (*SENSORS, "q_target"):
        np.testing.assert_allclose(
            getattr(mended, field), getattr(clean, field), atol=1e-3
        )


@needs_shared
def test_no_sound_real_recording_is_refused():
    paths = [*SHARED.glob("logs/*/*.npz"), *SHARED.glob("logs/*/*.csv")]
    assert len(paths) > 10
    assert all(len(read.load(path)) > 500 for path in paths)
