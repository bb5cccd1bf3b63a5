"""The recorder and the black box, read back with the mcap package alone."""

import errno
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from mcap.reader import make_reader
from recordings import MS, START, assert_holds, lowstates, table

from legbridge.analysis.logs.read import load
from legbridge.drivers.wire.standard import encode_string
from legbridge.errors import InputError
from legbridge.recording import black_box, mcap_file
from legbridge.recording.recorder import Recorder
from legbridge.ros.launching.plan import absolute

STATE = "unitree_go/LowState"
TEXT = "std_msgs/String"


def stored(path):
    with open(path, "rb") as stream:
        messages = make_reader(stream, validate_crcs=True).iter_messages(
            log_time_order=False
        )
        return [
            (channel.topic, (message.log_time - START) // MS, message.data)
            for _, channel, message in messages
        ]


def metadata(path):
    with open(path, "rb") as stream:
        return [record.metadata for record in make_reader(stream).iter_metadata()]


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def record(path, rows=50, **options):
    recorder = Recorder(
        path, None, {"parameters": {"rate": 500}, "policy_sha256": "abc"}, **options
    )
    add = recorder.channel("/lowstate", STATE)
    for row, data in enumerate(lowstates(rows)):
        add(START + 2 * row * MS, data)
    return recorder


def in_child(path, code):
    """Run `code` in a process that records 50 states at each call of `feed`."""
    program = f"""if True:
        import os, resource, signal, sys, time
        from recordings import *
        from legbridge.recording.recorder import Recorder
        path = sys.argv[1]
        rows = enumerate(lowstates(3000))
        recorder = Recorder(path, None, {{}}, warn=print)
        add = recorder.channel("/lowstate", "unitree_go/LowState")
        def feed(count=50):
            for _, (row, data) in zip(range(count), rows):
                add(START + 2 * row * MS, data)
        feed()
        while os.path.getsize(path) < 2000:
            time.sleep(0.02)
        {code}"""
    test = Path(__file__).parents[1]
    environment = {**os.environ, "PYTHONPATH": f"{test}{os.pathsep}{test.parent}"}
    return subprocess.run(
        [sys.executable, "-c", program, path],
        env=environment,
        capture_output=True,
        text=True,
    )


def test_a_recording_holds_its_messages_and_metadata(tmp_path):
    path = tmp_path / "new" / "run.mcap"
    recorder = record(path)
    wait_for(lambda: path.stat().st_size)
    recorder.describe(policy_sha256="def")
    recorder.close()
    assert stored(path) == [
        ("/lowstate", 2 * row, data) for row, data in enumerate(lowstates(50))
    ]
    assert [one["policy_sha256"] for one in metadata(path)] == ["abc", "def"]
    assert json.loads(metadata(path)[0]["parameters"]) == {"rate": 500}
    assert recorder.warning is None
    assert_holds(load(path), table(50))


def test_ros_tools_decode_a_recording_from_its_own_schemas(tmp_path):
    highlevel = pytest.importorskip("rosbags.highlevel")
    record(tmp_path / "run.mcap").close()
    with highlevel.AnyReader([tmp_path / "run.mcap"]) as reader:
        messages = [
            reader.deserialize(data, topic.msgtype)
            for topic, _, data in reader.messages()
        ]
    assert [message.motor_state[11].q for message in messages] == list(
        table(50)["q"][:, 11]
    )


def test_after_sigkill_the_file_is_complete(tmp_path, caplog):
    path = tmp_path / "run.mcap"
    assert (
        in_child(path, "feed(); os.kill(os.getpid(), signal.SIGKILL)").returncode == -9
    )
    assert len(stored(path)) >= 50
    assert_holds(load(path), table(len(stored(path))))
    assert not caplog.text
    with pytest.importorskip("rosbags.rosbag2").Reader(path) as reader:
        assert len(list(reader.messages(reader.connections))) == len(stored(path))


def test_a_disk_that_fills_up_only_warns_and_leaves_a_complete_file(tmp_path):
    path = tmp_path / "run.mcap"
    limit = (
        "resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path) + 500, -1))"
    )
    result = in_child(path, f"{limit}; feed(2900); recorder.close(); feed()")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"recording to {path} has stopped: File too large\n"
    assert [data for _, _, data in stored(path)] == lowstates(50)


def test_a_disk_that_is_full_from_the_start_only_warns():
    warnings = []
    record("/dev/full", warn=warnings.append).close()
    assert warnings == ["recording to /dev/full has stopped: No space left on device"]


def test_a_file_that_nothing_could_be_written_to_is_removed(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(mcap_file.os, "pwrite", full)
    record(tmp_path / "run.mcap").close()
    assert not list(tmp_path.iterdir())


def test_a_stalled_disk_neither_blocks_the_caller_nor_fills_the_memory(
    tmp_path, monkeypatch
):
    stalled = threading.Event()
    freed = threading.Event()
    pwrite = os.pwrite

    def slow(*arguments):
        stalled.set()
        freed.wait()
        return pwrite(*arguments)

    monkeypatch.setattr(mcap_file.os, "pwrite", slow)
    recorder = Recorder(tmp_path / "run.mcap", None, {})
    add = recorder.channel("/count", TEXT)
    stalled.wait()
    for ms in range(25_000):
        add(START + ms * MS, b"x")
    freed.set()
    recorder.close()
    assert [ms for _, ms, _ in stored(tmp_path / "run.mcap")] == list(
        range(5000, 25_000)
    )
    assert "has a gap" in recorder.warning


def test_an_unusable_path_is_refused_and_an_old_recording_kept(tmp_path):
    (tmp_path / "old.mcap").write_bytes(b"precious")
    with pytest.raises(InputError, match="never overwritten"):
        Recorder(tmp_path / "old.mcap", None, {})
    assert (tmp_path / "old.mcap").read_bytes() == b"precious"
    for path in (f"{tmp_path}/old.mcap/", tmp_path / "old.mcap" / "run.mcap"):
        with pytest.raises(InputError, match="cannot be written"):
            Recorder(path, None, {})


def test_the_history_is_thirty_seconds_and_the_mode_that_held_then():
    history = black_box.RecentMessages()
    modes = {0: b"idle", 5: b"walking", 50: b"damping"}
    for second in range(60):
        batch = (
            [("/mode", TEXT, second * 10**9, modes[second])] if second in modes else []
        )
        history.add(
            [*batch, ("/lowstate", STATE, second * 10**9, b"")], {"/mode"}, second
        )
    kept = [
        (topic, time // 10**9, data)
        for batch in history.batches()
        for topic, _, time, data in batch
    ]
    assert [second for topic, second, _ in kept if topic == "/lowstate"] == list(
        range(28, 60)
    )
    assert [entry[1:] for entry in kept if entry[0] == "/mode"] == [
        (28, b"walking"),
        (50, b"damping"),
    ]


def test_a_fault_and_the_exit_each_save_a_black_box(tmp_path):
    saved = []
    recorder = Recorder(None, tmp_path, {"policy_sha256": "abc"}, inform=saved.append)
    add = recorder.channel("/bridge/mode", TEXT)
    add(START, encode_string("walking"))
    recorder.save_black_box("tilt/../x")
    recorder.save_black_box("overspeed")
    add(START + MS, encode_string("damping"))
    wait_for(lambda: saved)
    recorder.close()
    fault, last = sorted(tmp_path.iterdir())
    assert (fault.name[:13], fault.name[-12:], last.name[-10:]) == (
        "blackbox-0001",
        "-tilt_x.mcap",
        "-exit.mcap",
    )
    assert [data for _, _, data in stored(fault)] == [
        encode_string("walking"),
        encode_string("damping"),
    ]
    assert (metadata(fault)[0]["reason"], metadata(fault)[0]["policy_sha256"]) == (
        "tilt/../x",
        "abc",
    )


@pytest.mark.parametrize("routine", ["exit", "stop"])
def test_routine_pushes_out_neither_faults_nor_other_files(tmp_path, routine):
    (tmp_path / "blackbox-keep.mcap").write_bytes(b"mine")
    for reason in ["tilt"] + [routine] * 12:
        black_box.new_file(tmp_path, reason).close()
        black_box.prune(tmp_path)
    assert sorted(path.name[9:13] for path in tmp_path.iterdir()) == [
        f"{n:04d}" for n in (1, *range(4, 14))
    ] + ["keep"]


def test_an_unwritable_black_box_folder_only_warns(tmp_path):
    (tmp_path / "file").touch()
    recorder = Recorder(None, tmp_path / "file" / "boxes", {})
    assert "no black box can be saved" in recorder.warning
    recorder.channel("/mode", TEXT)(START, b"")
    recorder.close()
    assert "the black box could not be saved" in recorder.warning


@pytest.mark.parametrize("step", [-86_400_000, -40_000, 40_000, 86_400_000])
def test_a_step_of_the_wall_clock_loses_no_history(tmp_path, step):
    recorder = Recorder(tmp_path / "run.mcap", tmp_path / "boxes", {})
    add = recorder.channel("/lowstate", STATE)
    for row, data in enumerate(lowstates(100)):
        if row == 50:
            wait_for(lambda: recorder._history)
        add(START + (2 * row + step * (row >= 50)) * MS, data)
    recorder.close()
    (saved,) = (tmp_path / "boxes").iterdir()
    assert_holds(load(saved), table(100))
    assert_holds(load(recorder.path), table(100))


def test_eviction_follows_the_order_of_saving_whatever_the_clock_said(tmp_path):
    for number in range(9994, 10_006):
        path = tmp_path / f"blackbox-{number}-{12_000 - number}0101T000000-tilt.mcap"
        path.touch()
        os.utime(path, (20_000 - number,) * 2)
    black_box.new_file(tmp_path, "overspeed").close()
    black_box.prune(tmp_path)
    kept = sorted(int(path.name.split("-")[1]) for path in tmp_path.iterdir())
    assert kept == list(range(9997, 10_007))


@pytest.mark.parametrize("reasons", [("stop", "tilt"), ("tilt", "stop")])
def test_a_fault_that_comes_with_a_stop_is_kept_as_a_fault(tmp_path, reasons):
    recorder = Recorder(None, tmp_path, {})
    recorder.channel("/mode", TEXT)(START, b"")
    for reason in reasons:
        recorder.save_black_box(reason)
    recorder.close()
    assert [path.name[-10:] for path in tmp_path.iterdir()] == ["-tilt.mcap"]


def test_a_black_box_has_the_settings_at_its_start_and_each_change(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(black_box, "WINDOW", 0.0)
    recorder = Recorder(None, tmp_path, {"policy_sha256": "a", "parameters": {"kp": 1}})
    add = recorder.channel("/mode", TEXT)
    recorder.describe(policy_sha256="b")
    add(START, b"forgotten")
    wait_for(lambda: recorder._history)
    add(START + MS, b"kept")
    wait_for(lambda: recorder._history._last_latched)
    monkeypatch.undo()
    before = time.time_ns()
    recorder.describe(parameters={"kp": 2})
    recorder.describe(policy_sha256="c")
    recorder.close()
    (saved,) = tmp_path.iterdir()
    records = metadata(saved)
    settings = [
        (one["policy_sha256"], json.loads(one["parameters"])["kp"]) for one in records
    ]
    assert settings == [("b", 1), ("b", 2), ("c", 2)]
    assert int(records[0]["time_ns"]) < before <= int(records[1]["time_ns"])
    assert [data for _, _, data in stored(saved)] == [b"kept"]


@pytest.mark.parametrize(
    ("given", "first"),
    [
        ("", "/legbridge-19700102T030405"),
        ("/new/", "/new/legbridge-19700102T030405"),
        ("/%F/50%_at_%H%M.mcap", "/1970-01-02/50%_at_0304"),
    ],
)
def test_a_folder_or_pattern_gives_new_files_on_a_stopped_clock(
    tmp_path, monkeypatch, given, first
):
    monkeypatch.setattr(time, "localtime", lambda *_: time.gmtime(97_445))
    for rows in (1, 2, 3):
        record(absolute(f"{tmp_path}{given}"), rows).close()
    lengths = {str(path): len(stored(path)) for path in tmp_path.rglob("*.mcap")}
    endings = {".mcap": 1, "-2.mcap": 2, "-3.mcap": 3}
    assert lengths == {f"{tmp_path}{first}{end}": rows for end, rows in endings.items()}


def test_a_file_that_another_recorder_has_just_opened_is_refused(tmp_path):
    path = tmp_path / "50%_speed.mcap"
    first = mcap_file.McapFile(path)
    assert path.stat().st_size == 0
    with pytest.raises(InputError, match="never overwritten"):
        Recorder(path, None, {})
    first.close()


def test_a_read_only_folder_for_recordings_only_warns():
    warnings = []
    recorder = record("/sys/", warn=warnings.append)  # not even root may write there
    recorder.close()
    assert recorder.path is None
    assert len(warnings) == 1 and warnings[0].startswith("not recording to /sys/")


def test_a_recording_started_later_opens_with_the_metadata_and_mode(tmp_path):
    recorder = Recorder(None, None, {"policy_sha256": "abc"})
    mode = recorder.channel("/mode", TEXT, latched=True)
    add = recorder.channel("/count", TEXT)
    mode(START, b"walking")
    add(START, b"before")
    path = recorder.start(tmp_path / "run.mcap").result(30)
    add(START, b"during")
    refused = recorder.start(tmp_path / "other.mcap")
    assert recorder.stop().result(30) == path
    add(START, b"after")
    again = recorder.start(path)
    nothing = recorder.stop()
    recorder.close()
    assert [data for _, _, data in stored(path)] == [b"walking", b"during"]
    assert metadata(path)[0]["policy_sha256"] == "abc"
    assert "already recording" in str(refused.exception())
    assert "never overwritten" in str(again.exception())
    assert "nothing is being recorded" in str(nothing.exception())
    assert recorder.path is None
