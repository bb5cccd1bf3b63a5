"""Bags written by rosbags and by the mcap package, as ``ros2 bag`` lays them out."""

import json

import cyclone_types as idl
import numpy as np
import pytest
from mcap.writer import Writer as McapWriter
from recordings import MS, START, assert_holds, lowstates, table
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.read import load, read
from legbridge.analysis.logs.samples import CHUNK, SENSORS
from legbridge.drivers.unitree.lowcmd import encode_lowcmd
from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.definitions import ros_name, schema_text
from legbridge.errors import InputError
from legbridge.robot import Robot
from legbridge.state import MotorCommand

STATE = "unitree_go/LowState"
COMMAND = "unitree_go/LowCmd"
JOINTS = "sensor_msgs/JointState"
IMU = "sensor_msgs/Imu"
SPORT = "unitree_go/SportModeState"


def states(rows=100, topic="/lowstate", arrival=lambda row: 2 * row, **options):
    return [
        (topic, STATE, arrival(row), data)
        for row, data in enumerate(lowstates(rows, **options))
    ]


def command(ms, q):
    motors = MotorCommand(np.full(12, q), np.full(12, 25), np.full(12, 0.5))
    return ("/lowcmd", COMMAND, ms, encode_lowcmd(motors))


def motion(topic, kind, ms, stamp_ms=0):
    """A reference of any kind: at x = `ms`, moving at 0.5 m/s, turned about z."""
    stamp = {"sec": 50 + stamp_ms // 1000, "nanosec": stamp_ms % 1000 * MS}
    pose = {"position": {"x": ms}, "orientation": {"z": 1}}
    values = {
        "header": {"stamp": stamp},
        "pose": {**pose, "pose": pose},
        "twist": {"twist": {"linear": {"x": 0.5}}},
    }
    values.update(
        transform={"translation": {"x": ms}, "rotation": {"z": 1}}, stamp=stamp
    )
    values.update(position=[ms], velocity=[0.5], imu_state={"quaternion": [0, 0, 0, 1]})
    return (topic, kind, ms, cdr.encode(kind, values))


@pytest.fixture
def mcap(tmp_path):
    def save(messages, metadata=None, order=lambda message: message[2]):
        writer = McapWriter(str(tmp_path / "run.mcap"), chunk_size=20_000)
        channels = {}
        writer.start("ros2")
        if metadata:
            writer.add_metadata("legbridge", metadata)
        for topic, kind, ms, data in sorted(messages, key=order):
            if topic not in channels:
                schema = writer.register_schema(ros_name(kind), "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], START + ms * MS, data, 0)
        writer.finish()
        return tmp_path / "run.mcap"

    return save


@pytest.mark.parametrize("storage", [StoragePlugin.SQLITE3, StoragePlugin.MCAP])
@pytest.mark.parametrize(
    "compression", [CompressionMode.NONE, CompressionMode.FILE, CompressionMode.MESSAGE]
)
def test_ros2_bag_folders(tmp_path, storage, compression):
    folder = tmp_path / "bag"
    writer = Writer(folder, version=8, storage_plugin=storage)
    writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        topic = writer.add_connection(
            "/lowstate", ros_name(STATE), msgdef=schema_text(STATE), rihs01="RIHS01_00"
        )
        for _, _, ms, data in states():
            writer.write(topic, START + ms * MS, data)
    assert_holds(load(folder), table(100))
    assert_holds(load(folder / "metadata.yaml"), table(100))
    if compression is CompressionMode.NONE:
        (folder / "metadata.yaml").unlink()
        assert_holds(load(folder), table(100))


def test_a_damaged_database_or_a_plain_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder with no metadata"):
        load(tmp_path)
    (tmp_path / "run.db3").write_bytes(b"SQLite format 3\0" + bytes(500))
    with pytest.raises(InputError, match=r"run\.db3: cannot be read as a ROS 2 bag"):
        load(tmp_path / "run.db3")


def test_time_follows_the_tick_through_jitter_a_wrap_and_chunks(mcap):
    rows = CHUNK + 50
    path = mcap(
        states(
            rows,
            arrival=lambda row: row // 5 * 10,
            tick=lambda row: 2**32 - 300 + 2 * row,
        )
    )
    assert [len(part) for part in read(path)] == [CHUNK, 50]
    assert_holds(load(path), table(rows))


@pytest.mark.parametrize(
    "tick",
    [lambda row: 0, lambda row: 2000 * row, lambda row: 2 * row + 10**6 * (row < 50)],
    ids=["never set", "microseconds", "reboot"],
)
def test_arrival_stands_in_for_a_useless_tick(mcap, tick):
    assert_holds(load(mcap(states(tick=tick))), table(100))


@pytest.mark.parametrize("jump", [-3_600_000, 20_000, 3_600_000])
def test_a_jump_of_the_recorders_clock_leaves_no_trace(mcap, jump):
    messages = states(arrival=lambda row: 2 * row + jump * (row >= 50))
    samples = load(mcap(messages, order=lambda message: 0))
    assert_holds(samples, table(100))
    np.testing.assert_allclose(samples.arrival, samples.time, atol=1e-6)


def test_commands_keep_their_age_across_chunks(mcap):
    twist = cdr.encode("geometry_msgs/Twist", {"linear": {"x": 0.5}})
    asked = ("/cmd_vel", "geometry_msgs/Twist", 2 * CHUNK - 11, twist)
    standing = MotorCommand(table(1)["q"][0], np.full(12, 25), np.full(12, 0.5))
    sent = ("/lowcmd", COMMAND, 2 * CHUNK - 3, encode_lowcmd(standing))
    samples = load(mcap([*states(CHUNK + 300), asked, sent]))
    ages = samples.command_age[CHUNK - 2 : CHUNK + 2]
    np.testing.assert_allclose(ages, [np.nan, 0.001, 0.003, 0.005])
    assert samples.command[CHUNK + 200].tolist() == [0.5, 0, 0]
    assert np.isnan(samples.command[[CHUNK - 6, -1]]).all()


def test_a_recording_names_its_robot_and_an_older_one_is_a_go2(mcap):
    a1 = Robot.load("a1")
    as_a1 = ReadOptions(robot=a1)
    named = {"format_version": "2", "robot": json.dumps(a1.to_dict())}
    assert load(mcap(states(), named)).robot == a1
    assert load(mcap(states()), as_a1).robot == a1
    older = mcap(states(), {"format_version": "1"})
    assert load(older).robot.name == "go2"
    with pytest.raises(InputError, match="recorded on the robot go2, not a1"):
        load(older, as_a1)


def test_each_state_has_the_newest_valid_command_even_if_stored_late(mcap, caplog):
    *head, data = command(7, 9.0)
    stopped = idl.sealed(
        idl.build(idl.LowCmd, {"motor_cmd": [{"mode": 0, "q": 3.0, "kp": 40.0}]})
    ).serialize()
    commands = [
        command(3, 1.0),
        command(5, 2.0),
        (*head, data[:-1] + b"x"),
        ("/lowcmd", COMMAND, 9, stopped),
    ]
    samples = load(mcap(states(6) + commands, order=lambda message: 0))
    np.testing.assert_array_equal(samples.q_target[:, 0], [np.nan, np.nan, 1, 2, 2, 3])
    np.testing.assert_array_equal(samples.kp[:, 0], [np.nan, np.nan, 25, 25, 25, 0])
    assert "left out 1 messages on /lowcmd" in caplog.text


def test_bad_states_are_left_out_but_an_unset_crc_passes(mcap, caplog):
    messages = states(5)
    changes = {
        1: lambda data: data[:100],
        2: lambda data: data[:-4] + b"bad!",
        3: lambda data: data[:-4] + bytes(4),
    }
    for row, change in changes.items():
        messages[row] = (*messages[row][:3], change(messages[row][3]))
    assert load(mcap(messages)).time.tolist() == [0, 0.006, 0.008]
    assert "left out 2 messages on /lowstate" in caplog.text
    with pytest.raises(
        InputError, match="no message on /lowstate can be used: its CRC is wrong"
    ):
        load(mcap(messages[2:3]))


@pytest.mark.parametrize(
    "kind",
    [SPORT, "nav_msgs/Odometry"]
    + [
        f"geometry_msgs/{name}Stamped"
        for name in ("Pose", "PoseWithCovariance", "Transform")
    ],
)
def test_each_kind_of_reference(mcap, kind):
    reference = load(
        mcap(states() + [motion("/outside", kind, ms) for ms in (11, 31)])
    ).reference
    assert (reference.source, reference.frame) == ("/outside", "unknown")
    assert reference.time == pytest.approx([0.011, 0.031])
    assert reference.position.tolist() == [[11, 0, 0], [31, 0, 0]]
    assert reference.quaternion.tolist() == [[0, 0, 0, 1]] * 2
    assert (
        reference.velocity is None
        if kind.startswith("geometry")
        else reference.velocity[0, 0] == 0.5
    )


def test_a_reference_that_arrives_in_bursts_is_spaced_by_its_stamps(mcap):
    bursts = [
        motion("/sportmodestate", SPORT, ms // 40 * 40 + 40, stamp_ms=ms)
        for ms in range(4, 120, 4)
    ]
    assert np.diff(load(mcap(states() + bursts)).reference.time) == pytest.approx(
        [0.004] * 28
    )


def test_the_reference_is_never_our_own_estimate_nor_a_guess(mcap, caplog):
    odom, lidar, truth = (
        motion(name, "nav_msgs/Odometry", 5)
        for name in ("/a/odom", "/lidar", "/a/sim/truth")
    )
    robot = states(9, "/a/lowstate") + states(2, "/a/lf/lowstate") + [odom]
    pose = motion("/mocap", "geometry_msgs/PoseStamped", 5)
    sport = motion("/a/sportmodestate", SPORT, 5)
    assert load(mcap(robot)).reference is None
    assert load(mcap([*robot, lidar])).reference.source == "/lidar"
    assert load(mcap([*robot, lidar, sport])).reference.source == "/a/sportmodestate"
    assert load(mcap([*robot, sport, truth])).reference.frame == "base"
    assert load(mcap([*robot, lidar, pose])).reference is None
    assert "--reference can choose /lidar or /mocap" in caplog.text
    path = mcap([*robot, lidar, pose])
    assert load(path, ReadOptions(reference="mocap")).reference.source == "/mocap"
    with pytest.raises(InputError, match="the nearest valid name is '/mocap'"):
        load(path, ReadOptions(reference="/mocab"))


def test_a_file_cut_anywhere_gives_what_came_before(mcap, caplog):
    path = mcap(states())
    whole = path.read_bytes()
    lengths = []
    for size in np.linspace(len(whole) // 3, len(whole) - 1, 9).astype(int):
        path.write_bytes(whole[:size])
        samples = load(path)
        lengths.append(len(samples))
        assert_holds(samples, table(len(samples)))
    assert lengths == sorted(lengths) and lengths[0] < lengths[-1] == 100
    assert "is cut short or damaged" in caplog.text


def test_a_bag_without_states_or_of_a_newer_format_is_refused(mcap):
    with pytest.raises(
        InputError,
        match=r"no unitree_go/LowState .*its topics: /lowcmd\); record /lowstate",
    ):
        load(mcap([command(0, 1.0)]))
    with pytest.raises(InputError, match="format_version 4"):
        load(mcap(states(), {"format_version": "4"}))


@pytest.mark.parametrize("has_effort", [True, False])
def test_joint_states_and_an_imu_are_matched_by_name_and_stamp(mcap, has_effort):
    a1 = Robot.load("a1")
    expected = table(50)
    messages = []
    for row in range(50):
        header = {"stamp": {"sec": 7, "nanosec": 2 * row * MS}}
        joints = {
            "header": header,
            "name": ["arm", *a1.joint_names[::-1]],
            "position": [0, *expected["q"][row, ::-1]],
            "velocity": [0, *expected["dq"][row, ::-1]],
            "effort": [0, *expected["tau_est"][row, ::-1]] if has_effort else [],
        }
        imu = {
            "header": header,
            "orientation": {"w": 1},
            "angular_velocity": dict(zip("xyz", expected["gyro"][row])),
            "linear_acceleration": dict(zip("xyz", expected["accel"][row])),
        }
        for topic, kind, values in [("/imu", IMU, imu), ("/joints", JOINTS, joints)]:
            messages.append((topic, kind, row // 5 * 10, cdr.encode(kind, values)))

    lidar = cdr.encode(IMU, {"orientation": {"x": 1}})
    messages += [("/lidar/imu", IMU, ms, lidar) for ms in range(100)]
    with pytest.raises(InputError, match="--imu-topic /imu or --imu-topic /lidar/imu"):
        load(mcap(messages), ReadOptions(robot=a1))

    samples = load(mcap(messages), ReadOptions(robot=a1, imu_topic="imu"))

    assert (samples.tau is not None) == has_effort
    rows = len(samples)
    assert rows >= 49
    for name, key in SENSORS.items():
        if name != "tau" or has_effort:
            np.testing.assert_array_equal(getattr(samples, name), expected[key][:rows])
    np.testing.assert_allclose(samples.time, expected["t"][:rows], atol=1e-6)


def test_joint_states_of_another_robot_are_refused_by_name(mcap):
    joints = {"name": ["LF_HAA"], "position": [0.0], "velocity": [0.0]}
    messages = [
        ("/joints", JOINTS, 0, cdr.encode(JOINTS, joints)),
        ("/imu", IMU, 0, cdr.encode(IMU, {})),
    ]
    with pytest.raises(InputError, match=r"LF_HAA.* robot go2.*--robot"):
        load(mcap(messages))
