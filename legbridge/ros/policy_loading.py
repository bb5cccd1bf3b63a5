"""Load a bundle beside a running control loop, and refuse one that is too slow.

onnxruntime keeps the interpreter's lock while it opens a model, for several
milliseconds a megabyte. So another process unpacks a large bundle into a small graph
and a file of weights, which the bridge only has to map into its memory.
"""

from __future__ import annotations

import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from legbridge.control.slots import USABLE_SHARE, Slot
from legbridge.errors import InputError
from legbridge.policy.bundle import Policy, policy_path
from legbridge.policy.controller import AnyPolicy
from legbridge.policy.onnx_model import OpenedModel, load_model, session_options
from legbridge.ros.realtime import leave_real_time
from legbridge.state import RobotState

_LARGE = 2_000_000  # bytes; a smaller bundle opens within about 10 ms
_TIMED_STEPS = 15
_LONGEST_TIMING = 1.0  # s of processor time
_GRAPH = "graph.onnx"
_PROVIDERS = ["CPUExecutionProvider"]


def step_time(policy: Policy) -> float:
    """The processor time of one step, s. Other programs' load does not add to it."""
    still = np.zeros(3)
    state = RobotState(
        time=0.0,
        q=policy.default_pose,
        dq=np.zeros_like(policy.default_pose),
        tau=np.zeros_like(policy.default_pose),
        quaternion=np.array([1.0, 0.0, 0.0, 0.0]),
        gyro=still,
        accel=np.array([0.0, 0.0, 9.81]),
    )
    times: list[float] = []
    while len(times) < _TIMED_STEPS and sum(times) < _LONGEST_TIMING:
        start = time.thread_time()
        policy.step(state, still, still)
        times.append(time.thread_time() - start)
    policy.reset()
    return statistics.median(times)


def timed_slot(policy: Policy, name: str, deadline: float) -> Slot:
    """Raises `InputError` if a step would overrun its period or the `deadline`."""
    allowed = USABLE_SHARE * min(policy.period, deadline)
    needed = step_time(policy)
    if needed > allowed:
        raise InputError(
            f"{name}: too slow for this computer. A step takes "
            f"{needed * 1e3:.1f} ms, and at {1 / policy.period:.0f} Hz with "
            f"guards.deadline {deadline:g} s it may take {allowed * 1e3:.1f} ms; use a "
            "smaller network, or a faster power mode"
        )
    return Slot(policy, needed)


def is_unchanged(path: str, policy: AnyPolicy) -> bool:
    """Whether the file has the name and the content of the bundle `policy`."""
    try:
        content = policy_path(path).expanduser().read_bytes()
    except OSError:
        return False
    sha256 = hashlib.sha256(content).hexdigest()
    return (Path(path).stem, sha256) == (policy.name, policy.sha256)


def load_in_background(path: str) -> Policy:
    """Do what `Policy.load` does, but never keep other threads waiting for long."""
    policy = load_model(policy_path(path), _build)
    policy.name = Path(path).stem
    return policy


def _build(content: bytes) -> Policy:
    if len(content) < _LARGE:
        return Policy(content)
    try:
        with tempfile.TemporaryDirectory(prefix="legbridge-") as folder:
            _unpack_in_another_process(content, folder)
            options = session_options()
            options.graph_optimization_level = (
                onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            )
            # Packing would copy every weight.
            options.add_session_config_entry("session.disable_prepacking", "1")
            graph = os.path.join(folder, _GRAPH)
            session = onnxruntime.InferenceSession(graph, options, providers=_PROVIDERS)
    except InputError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise _unpacking_error(str(error)) from None
    return Policy(OpenedModel(session, hashlib.sha256(content).hexdigest()))


def _unpack_in_another_process(content: bytes, folder: str) -> None:
    bundle = Path(folder, "bundle.onnx")
    bundle.write_bytes(content)
    command = [sys.executable, "-m", __name__, str(bundle)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        leave_real_time(process.pid)
        errors = process.communicate()[1].decode(errors="replace").strip()
    if process.returncode:
        raise _unpacking_error(errors.rpartition("\n")[2])


def _unpacking_error(reason: str) -> InputError:
    return InputError(
        f"cannot be unpacked ({reason.rpartition(' : ')[2]:.200}); copy it again, and "
        f"check that {tempfile.gettempdir()} has room for twice its size"
    )


def _unpack(bundle: Path) -> None:
    options = session_options()
    options.optimized_model_filepath = str(bundle.with_name(_GRAPH))
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "weights"
    )
    onnxruntime.InferenceSession(bundle.read_bytes(), options, providers=_PROVIDERS)


if __name__ == "__main__":
    _unpack(Path(sys.argv[1]))
