"""NPZ and CSV recordings."""

import re

import numpy as np
import pytest
from recordings import assert_holds, table
from scipy.spatial.transform import Rotation
from shared_data import SHARED, needs_shared

from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.read import load, read
from legbridge.analysis.logs.samples import CHUNK
from legbridge.errors import InputError
from legbridge.robot import Robot

ROWS = 30


@pytest.fixture
def npz(tmp_path):
    def save(arrays):
        np.savez_compressed(tmp_path / "run.npz", **arrays)
        return tmp_path / "run.npz"

    return save


@pytest.fixture
def csv(tmp_path):
    def save(change=lambda text: text, encoding="utf-8", rows=ROWS):
        arrays = table(rows)
        names = ["t"]
        for key in list(arrays)[1:]:
            names += [f"{key}_{i}" for i in range(arrays[key].shape[1])]
        numbers = np.column_stack(list(arrays.values())).tolist()
        lines = [names, *(map(repr, row) for row in numbers)]
        text = "".join(",".join(line) + "\n" for line in lines)
        (tmp_path / "run.csv").write_bytes(change(text).encode(encoding))
        return tmp_path / "run.csv"

    return save


def cell(line, column, value):
    def change(text):
        rows = [row.split(",") for row in text.splitlines()]
        rows[line - 1][column] = value
        return "".join(",".join(row) + "\n" for row in rows)

    return change


def test_long_tables_come_in_chunks_that_join_up(npz, csv):
    arrays = table(CHUNK + 5)
    for path in (npz(arrays), csv(rows=CHUNK + 5)):
        assert [len(part) for part in read(path)] == [CHUNK, 5]
        samples = load(path)
        assert_holds(samples, arrays)
        assert (samples.reference.frame, samples.q_target) == ("base", None)
        np.testing.assert_array_equal(
            samples.reference.velocity, arrays["base_lin_vel_body"]
        )


def test_a_limit_or_a_slice_takes_the_reference_along(npz):
    samples = load(npz(table(100)), limit=0.101)
    assert len(samples) == len(samples.reference) == 51
    np.testing.assert_array_equal(samples[10:20].reference.time, samples.time[10:20])
    assert [state.time for state in samples[10:12].states()] == pytest.approx(
        [0.02, 0.022]
    )


def test_other_array_layouts_give_the_same_states(npz):
    arrays = table(ROWS)
    other = {
        **arrays,
        "t": arrays["t"][:, None] + 1.7e9,
        "q": np.asfortranarray(arrays["q"]),
        "kp": 25,
        "notes": "x",
    }
    other.update(
        dq=arrays["dq"].astype(">f4"),
        quat_xyzw=np.roll(other.pop("quat_wxyz"), -1, axis=1),
    )
    samples = load(npz(other))
    assert_holds(samples, arrays)
    np.testing.assert_array_equal(samples.kp, np.full((ROWS, 12), 25))


def test_dof_pos_has_the_left_legs_first_unless_a_flag_says_otherwise(npz):
    legs = np.tile(Robot.load("go2").standing_pose, (ROWS, 1))
    legs[:, ::3] = [0.2, 0.1, 0.4, 0.3]
    path = npz({"time": table(ROWS)["t"], "dof_pos": legs, "des_dof_pos": legs})
    samples = load(path)
    assert samples.q[0, ::3].tolist() == [0.1, 0.2, 0.3, 0.4]
    assert samples.q_target[0, ::3].tolist() == [0.1, 0.2, 0.3, 0.4]
    assert not samples.layout.is_order_stated
    stated = load(path, ReadOptions(leg_order=("FR", "FL", "RR", "RL")))
    assert stated.q[0, ::3].tolist() == [0.2, 0.1, 0.4, 0.3]
    with pytest.raises(
        InputError, match=r"run\.npz: has no dq, quat_wxyz, gyro, accel"
    ):
        samples.states()


@pytest.mark.parametrize("blank", [0.0, np.nan])
def test_blank_torques_are_no_torques(npz, blank):
    samples = load(npz({**table(ROWS), "tau_est": np.full((ROWS, 12), blank)}))
    assert len(samples) == ROWS
    assert next(samples.states()).tau is None


def test_named_columns_and_euler_angles_are_read_in_any_order(tmp_path):
    arrays = table(ROWS)
    angles = [0.05, -0.03, 2.0]
    columns = {"timestamp": arrays["t"], "foot_FL": arrays["t"], "vel_0": arrays["t"]}
    for joint, name in reversed(list(enumerate(Robot.load("go2").joint_names))):
        columns[f"{name}/position"] = arrays["q"][:, joint]
        columns[f"{name[:-6]}_dq"] = arrays["dq"][:, joint]
    for axis, name in enumerate(("roll", "pitch", "yaw")):
        columns[name] = np.full(ROWS, angles[axis])
        columns[f"acc_{'xyz'[axis]}"] = arrays["accel"][:, axis]
    rows = np.column_stack(list(columns.values()))
    np.savetxt(tmp_path / "run.csv", rows, delimiter=",", header=",".join(columns))

    samples = load(tmp_path / "run.csv")

    for name in ("q", "dq", "accel"):
        np.testing.assert_array_equal(getattr(samples, name), arrays[name])
    expected = Rotation.from_euler("xyz", angles).as_quat(scalar_first=True)
    np.testing.assert_allclose(samples.quaternion[0], expected)
    assert samples.layout.is_order_stated


def test_a_flag_maps_any_columns_and_the_refusal_shows_how(csv, npz):
    def renamed(text):
        header, rows = text.split("\n", 1)
        header = re.sub(r"\b(d?q)_(\d+)", r"m\2_\1", header).replace("t,", "clock,", 1)
        return f"{header}\n{rows}"

    with pytest.raises(InputError, match=r"clock, m\*_q, m\*_dq.*--columns 'q=m\*_q'"):
        load(csv(renamed))
    speeds = ",".join(f"m{joint}_dq" for joint in range(12))
    columns = ("t=clock", "q=m*_q", f"dq={speeds}")
    assert_holds(load(csv(renamed), ReadOptions(columns=columns)), table(ROWS))
    with pytest.raises(InputError, match="matches 24 columns, but q has 12"):
        load(csv(renamed), ReadOptions(columns=("t=clock", "q=m*q")))

    arrays = {
        "angles" if key == "q" else key: rows for key, rows in table(ROWS).items()
    }
    assert_holds(load(npz(arrays), ReadOptions(columns=("q=angles",))), table(ROWS))


def test_rows_of_zeros_before_the_first_state_are_left_out(npz):
    arrays = table(ROWS)
    for key in arrays.keys() - {"t"}:
        arrays[key][:5] = 0
    assert len(load(npz(arrays))) == ROWS - 5


@needs_shared
def test_the_public_recordings_are_read():
    for path in (SHARED / "logs" / "vicon").glob("*.npz"):
        samples = load(path)
        arrays = np.load(path)
        assert_holds(samples, {key: arrays[key] for key in table(1)})
        np.testing.assert_array_equal(
            samples.reference.position, arrays["base_pos_world"]
        )
    chirp = SHARED / "logs" / "chirp" / "traj_0.npz"
    np.testing.assert_array_equal(
        load(chirp).q[:, :3], np.load(chirp)["dof_pos"][:, 3:6]
    )


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("t", lambda t: t * 1000, "give it in seconds"),
        ("t", lambda t: (t + 1.7e9).astype(np.float32), "more digits"),
        ("t", lambda t: t[::-1], "time goes back"),
        ("q", np.degrees, "radians"),
        ("q", np.transpose, r"q has shape \(12, 30\); save it as \(30, 12\)"),
        ("q", lambda q: q.astype(object), "q holds object"),
        ("dq", lambda dq: dq * np.nan, "every state has a missing .* value in dq;"),
        ("accel", lambda accel: accel / 9.81, r"m/s\^2"),
        ("quat_wxyz", np.zeros_like, "unit quaternion"),
        ("quat_wxyz", lambda q: 0 * q + [0, 0, 0.8, 0.6], "seems to have w last"),
    ],
)
def test_wrong_units_and_shapes_are_named(npz, key, change, message):
    arrays = table(ROWS)
    with pytest.raises(InputError, match=rf"run\.npz: .*{message}"):
        load(npz({**arrays, key: change(arrays[key])}))


def test_files_that_are_no_recording_are_refused(npz, tmp_path):
    whole = npz(table(ROWS)).read_bytes()
    for content, message in [
        (whole[:-100], "damaged NPZ"),
        (b"", "is empty"),
        (b"#ROSBAG V2.0\n", "ROS 1 bag"),
        (bytes(range(256)) * 9, "is not MCAP"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is not MCAP"),
    ]:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load(tmp_path / "bad")
    with pytest.raises(InputError, match="absent: cannot be read"):
        load(tmp_path / "absent")
    with pytest.raises(InputError, match="leave out --reference"):
        load(tmp_path / "run.npz", ReadOptions(reference="/odom"))
    with pytest.raises(InputError, match="has no t"):
        load(npz({"q": table(ROWS)["q"]}))


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "german": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(
        r"[^,\n]+", lambda m: f'"{m[0].replace(".", ",")}"', text
    ),
    "tabs": lambda text: text.replace(",", "\t"),
    "savetxt": lambda text: "# " + text.replace(",", "  "),
    "title and blanks": lambda text: (
        "Run 3, 25 °C\n\n" + text.replace("\n", ",\n,,,\n") + "Exported today\n"
    ),
    "pandas index": lambda text: "," + text.replace("\n", "\n7,")[:-2],
    "units": lambda text: text.replace("t,", "Time (s),", 1).replace(
        "\n", "\ns,rad,rad\n", 1
    ),
    "brackets": lambda text: re.sub(r"_(\d+)\b", r"[\1]", text).upper(),
    "named parts": lambda text: (
        text.replace(",q_0,", ",q_FR_hip_joint,")
        .replace("gyro_1", "gyro.y")
        .replace("quat_wxyz_0", "quat_w")
    ),
    "minus sign": lambda text: text.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_csv_as_people_save_it(csv, form, caplog):
    assert_holds(load(csv(SAVED_AS[form])), table(ROWS))
    assert not caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_csv_in_other_encodings(csv, encoding):
    assert_holds(load(csv(lambda text: "Run at 25 °C\n" + text, encoding)), table(ROWS))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (cell(5, 2, "0.3 rad"), "line 5, column 'q_1': '0.3 rad' is not a number"),
        (cell(5, 2, '"1,234"'), "line 5, column 'q_1': '1,234' is not a number"),
        (cell(1, 2, "q_0"), "the column 'q_0' twice"),
        (cell(1, 41, "gyro_x (deg/s)"), "'gyro_x .deg/s.' .* add --degrees gyro"),
        (cell(1, 2, "knee"), "no column q_1; q needs q_0 to q_11"),
        (
            lambda text: text.replace(".", ","),
            "line 2 has 100 cells, but the header has 50; decimal commas",
        ),
        (lambda text: text.replace("\n", "\n0,1,2\n", 1), "line 2 has 3 cells"),
        (lambda text: text.partition("\n")[2], "no CSV header"),
        (lambda text: text.partition("\n")[0], "holds no states"),
    ],
)
def test_ambiguous_csv_is_refused_with_its_cause(csv, change, message):
    with pytest.raises(InputError, match=message):
        load(csv(change))


def test_gaps_lose_only_their_own_rows(csv, caplog):
    samples = load(csv(lambda text: cell(3, -1, "")(cell(5, 2, "NA")(text))[:-200]))
    assert len(samples) == len(samples.reference) == ROWS - 2
    assert "left out 1 states" in caplog.text
    assert f"left out line {ROWS + 1}, the last" in caplog.text
