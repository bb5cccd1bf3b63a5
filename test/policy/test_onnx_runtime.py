"""The guard's decisions. .ci/arm meets the real abort, on an emulated Arm computer."""

import platform
from pathlib import Path

import pytest

from legbridge import Estimator, Policy
from legbridge.errors import LegbridgeError
from legbridge.policy import onnx_runtime

ABORTS = "import os, signal; os.kill(os.getpid(), signal.SIGKILL)"


@pytest.fixture
def computer(tmp_path, monkeypatch):
    def make(machine="aarch64", version="1.19.2", online="0-3", trial=ABORTS):
        (tmp_path / "online").write_text(f"{online}\n")
        (tmp_path / "present").write_text("0-7\n")
        monkeypatch.setattr(onnx_runtime, "_CPUS", tmp_path)
        monkeypatch.setattr(onnx_runtime, "_TRIAL", trial)
        monkeypatch.setattr(onnx_runtime, "installed_version", lambda: version)
        monkeypatch.setattr(platform, "machine", lambda: machine)

    onnx_runtime.abort_cause.cache_clear()
    yield make
    onnx_runtime.abort_cause.cache_clear()


@pytest.mark.parametrize("kind", [Policy, Estimator])
def test_a_version_that_would_abort_is_named_before_a_model_loads(computer, kind):
    computer()
    with pytest.raises(
        LegbridgeError, match=r"1\.19\.2 aborts.*online: 0-3.*==1\.18\.1"
    ):
        kind.load()


@pytest.mark.parametrize(
    "difference",
    [
        {"machine": "x86_64"},
        {"version": "1.18.1"},
        {"online": "0-7"},
        {"trial": onnx_runtime._TRIAL},
    ],
)
def test_every_other_computer_is_left_alone(computer, difference):
    computer(**difference)
    assert Policy.load().period > 0


def test_the_robots_requirements_pin_the_version_that_messages_recommend():
    requirements = Path(__file__).parents[2] / "requirements" / "robot.txt"
    assert (
        f"onnxruntime=={onnx_runtime.ROBOT_VERSION}" in requirements.read_text().split()
    )
