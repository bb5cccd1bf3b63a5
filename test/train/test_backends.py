"""The GPU back end, on Warp's CPU device."""

import pytest
import torch
from training import tiny_environment, tiny_settings

from legbridge.errors import InputError
from legbridge.train.hardware import Hardware, choose_hardware, fitted_to_memory
from legbridge.train.policy.learner import Learner
from legbridge.train.probe import explain, probe_gpu
from legbridge.train.settings import load_settings

no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


@pytest.mark.long
def test_warp_and_mujoco_give_the_same_steps_with_the_shipped_solver():
    """A solver that is cut short drifts, so each step starts from the same state."""
    changes = {
        "episode__slope_share": 0.4,
        "episode__step_share": 0.5,
        "episode__duration": 0.3,
    }
    environments = [
        tiny_environment(backend, **changes) for backend in ("mujoco", "warp")
    ]
    for environment in environments:
        environment.reset()
        # A step under the front feet.
        environment.physics.data("mocap_pos")[4:, 0] = torch.tensor([0.55, 0, -0.13])
    actions = torch.randn(20, 8, 12, generator=torch.Generator().manual_seed(0)) / 4
    first, second = (environment.physics for environment in environments)
    loaded = 0
    for action in actions:
        for name in ("qpos", "qvel"):
            second.data(name).copy_(first.data(name))
        cpu, warp = (environment.step(action) for environment in environments)
        assert torch.equal(cpu.timed_out, warp.timed_out)
        assert (first.data("qpos") - second.data("qpos")).abs().mean() < 2e-4
        assert (cpu.percept.observation - warp.percept.observation).abs().mean() < 0.01
        # A foot at the threshold of contact makes one robot's reward jump.
        assert (cpu.reward - warp.reward).abs().median() < 0.01
        loaded += (
            environments[1].truth.read(environments[1].commands.command).contact.sum()
        )
    assert loaded > 100


def test_ppo_learns_on_warp():
    learner = Learner(tiny_environment("warp"))
    before = learner.network.mlp[0].weight.clone()
    figures = [learner.iterate() for _ in range(3)]
    assert learner.steps == 3 * 8 * 4
    assert torch.tensor([list(each.values()) for each in figures]).isfinite().all()
    assert not torch.equal(before, learner.network.mlp[0].weight)


@pytest.mark.long
def test_the_probe_runs_real_kernels():
    assert probe_gpu("cpu").works


@no_gpu
def test_auto_says_why_it_takes_the_cpu(caplog):
    hardware = choose_hardware(tiny_settings(device="auto"))
    assert (hardware.device.type, hardware.backend) == ("cpu", "mujoco")
    assert (
        "Training on the CPU, because" in caplog.text and "Traceback" not in caplog.text
    )


@no_gpu
def test_asking_for_a_missing_gpu_is_refused():
    with pytest.raises(InputError, match=r"device is cuda, but .*(no CUDA|no NVIDIA)"):
        choose_hardware(tiny_settings(device="cuda"))


@pytest.mark.parametrize(
    ("output", "status", "cause"),
    [
        (
            "CUDA error: no kernel image is available for execution on the device",
            1,
            "architecture",
        ),
        (
            "RuntimeError: The NVIDIA driver on your system is too old",
            1,
            "driver is older",
        ),
        (
            "CUDA driver version is insufficient for CUDA runtime version",
            1,
            "driver is older",
        ),
        (
            "Error 803: system has unsupported display driver / cuda driver",
            1,
            "does not match",
        ),
        ("ModuleNotFoundError: No module named 'mujoco_warp'", 1, "not installed"),
        ("", -11, "signal 11"),
    ],
)
def test_kernel_errors_become_a_cause_and_a_remedy(output, status, cause):
    probe = explain(output, status)
    assert not probe.works and cause in probe.finding and probe.remedy


@pytest.mark.parametrize(("free", "robots"), [(8e9, 16384), (3e9, 8192), (5e8, 1024)])
def test_the_gpu_preset_takes_as_many_robots_as_the_memory_allows(free, robots):
    card = Hardware(torch.device("cuda"), "warp", "a card", 1, free_memory=free)
    assert fitted_to_memory(load_settings("gpu"), card).num_envs == robots
