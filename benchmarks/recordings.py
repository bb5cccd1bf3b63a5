"""What it costs to record a run, to read an hour of it, and to explain it.

Run: python benchmarks/recordings.py [--minutes M] [--formats ...] [--replay]
An hour in all formats needs 8 GB in the temporary folder.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import zipfile
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np
from rosbags.rosbag2 import Writer

from legbridge import Policy, Simulation
from legbridge.analysis.logs import sources
from legbridge.analysis.logs.bags import Mcap
from legbridge.analysis.logs.read import load
from legbridge.analysis.logs.samples import SENSORS
from legbridge.drivers.unitree import lowstate
from legbridge.drivers.unitree.reports import SportState, encode_sport_state
from legbridge.drivers.wire.definitions import ros_name
from legbridge.recording import format
from legbridge.recording.black_box import RecentMessages, RecordedMessage
from legbridge.recording.format import run_metadata
from legbridge.recording.mcap_file import McapFile
from legbridge.recording.recorder import Recorder

RATE = 500  # Hz
LAP = 10  # s of simulated walking, which are repeated
STEPS = "/bridge/policy_step"
KINDS = {
    "/lowstate": sources.STATE,
    "/lowcmd": sources.COMMAND,
    "/sportmodestate": sources.SPORT_STATE,
    STEPS: format.POLICY_STEP,
}
EXPLAIN = ("--policy", "trot", "--report", "report.html")

READ = """
from legbridge.analysis.logs.read import read
print(sum(map(len, read(sys.argv[1]))), "states")
"""
REPLAY = """
from legbridge.cli.main import main
assert not main(["replay", *sys.argv[1:]])
"""
# The peak that the kernel reports to a parent starts from the parent's own size.
PEAK = """
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


class Lap(NamedTuple):
    messages: dict[str, list[bytes]]
    motion: list[SportState]
    columns: dict[str, np.ndarray]


def walk(sim: Simulation, seconds: float) -> list[SportState]:
    """Walk in all directions, and return the true motion at each state."""
    motion = []
    for row in range(round(seconds * RATE)):
        phase = 2 * np.pi * row / (LAP * RATE)
        sim.walk([0.8, 0.3, 0.6] * np.sin(phase * np.array([1, 2, 3])))
        sim.run(1 / RATE)
        truth = (sim.true_position, sim.true_velocity, sim.true_quaternion)
        motion.append(SportState(0.0, *truth, 0.0, 0.0))
    return motion


def record_lap(path: Path) -> Lap:
    with Simulation(record=path) as sim:
        sim.walk()
        start = sim.time
        motion = walk(sim, LAP)
    found: dict[str, list[bytes]] = {topic: [] for topic in KINDS}
    for stamp, topic, data in Mcap(path).messages(KINDS):
        if stamp > round(start * 1e9):
            found[topic].append(data)
    samples = load(path)[-len(motion) :]
    columns = {key: getattr(samples, name) for name, key in SENSORS.items()}
    return Lap(found, motion, columns)


def messages(lap: Lap, seconds: float) -> Iterator[RecordedMessage]:
    """States and commands at 500 Hz, sport mode at 250 Hz and policy steps at 50 Hz."""

    def repeated(topic: str, index: int) -> bytes:
        return lap.messages[topic][index % len(lap.messages[topic])]

    for row in range(round(seconds * RATE)):
        state = bytearray(repeated("/lowstate", row))
        lowstate.TICK.write(state, 2 * row)
        sent = {
            "/lowstate": lowstate.CHECKSUM.sealed(state),
            "/lowcmd": repeated("/lowcmd", row),
        }
        if row % 2:
            sport = lap.motion[row % len(lap.motion)]._replace(time=row / RATE)
            sent["/sportmodestate"] = encode_sport_state(sport)
        if row % 10 == 0:
            sent[STEPS] = repeated(STEPS, row // 10)
        for topic, data in sent.items():
            yield topic, KINDS[topic], 10**18 + row * 10**9 // RATE, data


def batches(lap: Lap, per_second: int) -> list[list[RecordedMessage]]:
    entries = list(messages(lap, LAP))
    size = len(entries) // (LAP * per_second)
    return [entries[start : start + size] for start in range(0, len(entries), size)]


def recording_cost(name: str, recorder: Recorder, lap: Lap) -> None:
    channels = {topic: recorder.channel(topic, kind) for topic, kind in KINDS.items()}
    tenths = batches(lap, 10)
    others_before = time.process_time() - time.thread_time()
    adding = 0.0
    for batch in tenths:
        start = time.thread_time()
        for topic, _, stamp, data in batch:
            channels[topic](stamp, data)
        adding += time.thread_time() - start
        time.sleep(0.1)
    in_thread = time.process_time() - time.thread_time() - others_before
    recorder.close()
    each = adding / sum(map(len, tenths)) * 1e6
    print(f"{name}: {each:.2f} us a message, and {in_thread / LAP:.2%} of a core")


def black_box_memory(lap: Lap) -> None:
    quarters = batches(lap, 4)
    tracemalloc.start()
    history = RecentMessages()
    for number in range(4 * 40):
        history.add(quarters[number % len(quarters)], (), number / 4)
    print(f"black box in memory: {tracemalloc.get_traced_memory()[0] / 1e6:.0f} MB")
    tracemalloc.stop()


def write_mcap(path: Path, lap: Lap, seconds: float) -> None:
    policy = Policy.load()
    file = McapFile(path)
    file.describe(run_metadata(policy.robot, {policy.name: policy}, None, {}))
    for number, entry in enumerate(messages(lap, seconds), 1):
        file.add(*entry)
        if number % 1300 == 0:  # once a second, as the recorder does
            file.flush()
    file.close()


def write_sqlite(path: Path, lap: Lap, seconds: float) -> None:
    with Writer(path, version=8) as writer:
        topics = {}
        for topic, kind in KINDS.items():
            definition = {"msgdef": format.schema_text(kind), "rihs01": "RIHS01_00"}
            topics[topic] = writer.add_connection(topic, ros_name(kind), **definition)
        for topic, _, stamp, data in messages(lap, seconds):
            writer.write(topics[topic], stamp, data)


def write_npz(path: Path, lap: Lap, seconds: float) -> None:
    rows = np.arange(round(seconds * RATE))
    columns = {key: values.astype(np.float32) for key, values in lap.columns.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for key, values in {"t": rows / RATE, **columns}.items():
            with archive.open(f"{key}.npy", "w") as stream:
                np.save(stream, values[rows % len(values)])


def write_csv(path: Path, lap: Lap, seconds: float) -> None:
    names = ["t"]
    for key, values in lap.columns.items():
        names += [f"{key}_{column}" for column in range(values.shape[1])]
    table = np.hstack(list(lap.columns.values()))
    lines = [",".join(f"{value:.5f}" for value in row) for row in table]
    with open(path, "w") as stream:
        print(*names, sep=",", file=stream)
        for row in range(round(seconds * RATE)):
            stream.write(f"{row / RATE:.3f},{lines[row % len(lines)]}\n")


def write_fall(path: Path) -> None:
    """What a black box holds: half a minute of walking that ends in a fall."""
    with Simulation(sim={"builtin.start": "held"}, record=path) as sim:
        walk(sim, 29)
        sim.push((0, 3, 0))
        sim.run(1)


def measure(code: str, path: Path, *flags: str) -> None:
    command = [sys.executable, "-c", f"import sys{code}{PEAK}", path.name, *flags]
    before = sum(os.times()[2:4])
    started = time.monotonic()
    output = subprocess.check_output(command, cwd=path.parent, text=True)
    *lines, peak = output.splitlines()
    cpu = sum(os.times()[2:4]) - before
    size = sum(part.stat().st_size for part in (path, *path.glob("*")))
    print(
        f"{lines[0]}\n{path.name:12}{size / 1e6:5.0f} MB on disk{cpu:7.1f} s of CPU"
        f"{time.monotonic() - started:7.1f} s{int(peak) * 1024 / 1e6:6.0f} MB peak",
        flush=True,
    )


WRITERS = {
    "mcap": write_mcap,
    "sqlite": write_sqlite,
    "npz": write_npz,
    "csv": write_csv,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60.0)
    parser.add_argument("--formats", nargs="*", choices=WRITERS, default=WRITERS)
    parser.add_argument(
        "--replay",
        action="store_true",
        help="explain a fall and each long file, with a policy and a report",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lap = record_lap(folder / "lap.mcap")
        if arguments.replay:
            write_fall(folder / "fall.mcap")
            measure(REPLAY, folder / "fall.mcap", *EXPLAIN)
        else:
            recording_cost("black box alone", Recorder(None, folder, {}), lap)
            both = Recorder(folder / "cost.mcap", folder, {})
            recording_cost("black box and file", both, lap)
            black_box_memory(lap)
        for suffix in arguments.formats:
            path = folder / f"long.{suffix}"
            WRITERS[suffix](path, lap, 60 * arguments.minutes)
            if arguments.replay:
                measure(REPLAY, path, *EXPLAIN)
            else:
                measure(READ, path)


if __name__ == "__main__":
    main()
