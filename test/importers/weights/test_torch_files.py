import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import linear
from torch import nn

from legbridge.errors import InputError
from legbridge.importers.policies.source import Weights
from legbridge.importers.policies.weights.actor import ActorRequest
from legbridge.importers.policies.weights.normaliser import without_normaliser

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
CHECKPOINTS = Path(__file__).parent / "checkpoints"
ACTIONS = json.loads((CHECKPOINTS / "actions.json").read_text())
INPUTS = torch.sin(torch.arange(4 * 45) * 0.7).reshape(4, 1, 45)
ELU = {"activation": "elu"}


def actions(path, settings=ELU):
    network = Weights(path).convert(ActorRequest(settings)).network()
    return np.concatenate([network.step(observation.numpy()) for observation in INPUTS])


@pytest.mark.parametrize("name", ACTIONS)
def test_a_checkpoint_acts_as_it_does_in_its_own_release_of_rsl_rl(name):
    settings = {**ELU, "distribution": "beta" if "beta" in name else "gaussian"}
    assert actions(CHECKPOINTS / f"{name}.pt", settings) == pytest.approx(
        np.array(ACTIONS[name]), abs=3e-5
    )


@pytest.mark.parametrize(
    "activation",
    ["selu", "relu", "crelu", "lrelu", "tanh", "softplus", "gelu", "swish", "mish"],
)
def test_each_activation_is_rsl_rls(tmp_path, activation):
    network = pytest.importorskip("rsl_rl.modules").MLP(45, 12, [8], activation)
    student = {f"student.{name}": value for name, value in network.state_dict().items()}
    torch.save(
        {"model_state_dict": {**student, "teacher.0.weight": torch.ones(2, 2)}},
        tmp_path / "a.pt",
    )
    expected = network(INPUTS[:, 0]).detach().numpy()
    assert actions(tmp_path / "a.pt", {"activation": activation}) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [("2.3.3-mlp", {}, "--activation"), ("5.5.2-mlp-beta", ELU, "--distribution")],
)
def test_what_a_checkpoint_does_not_record_is_asked_for(name, settings, words):
    with pytest.raises(InputError, match=words):
        actions(CHECKPOINTS / f"{name}.pt", settings)


def test_a_checkpoint_with_more_than_an_actor_is_refused(tmp_path):
    saved = torch.load(CHECKPOINTS / "2.3.3-mlp.pt", weights_only=True)
    saved["model_state_dict"]["encoder.0.weight"] = torch.ones(3, 3)
    torch.save(saved, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"encoder.0.weight"):
        actions(tmp_path / "a.pt")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_runs_no_code(tmp_path, zipped):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(
        {"infos": Payload()}, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped
    )
    with pytest.raises(InputError, match="could run code"):
        actions(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_a_truncated_checkpoint_is_refused(tmp_path):
    (tmp_path / "a.pt").write_bytes((CHECKPOINTS / "2.3.3-mlp.pt").read_bytes()[:3000])
    with pytest.raises(InputError, match="truncated"):
        actions(tmp_path / "a.pt")


class Recurrent(nn.Module):
    """Keeps its state in buffers, as Isaac Lab's and legged_gym's exports do."""

    def __init__(self):
        super().__init__()
        self.memory = nn.LSTM(45, 5, 2)
        self.head = nn.Linear(5, 12)
        self.register_buffer("h", torch.zeros(2, 1, 5))
        self.register_buffer("c", torch.zeros(2, 1, 5))

    def forward(self, x):
        y, (h, c) = self.memory(x[None], (self.h, self.c))
        self.h[:] = h
        self.c[:] = c
        return self.head(y[0])


class Stacking(nn.Module):
    """Rebinds an attribute that does not start at zero, and has two results."""

    def __init__(self):
        super().__init__()
        self.past = torch.ones(1, 90)
        self.head = nn.Linear(90, 12)

    def forward(self, x):
        self.past = torch.cat([self.past[:, 45:], x], 1)
        return self.head(nn.functional.normalize(self.past, p=2.0, dim=-1)), x


class Counting(nn.Module):
    """Keeps state outside any tensor."""

    def __init__(self):
        super().__init__()
        self.calls = 0
        self.head = nn.Linear(45, 12)

    def forward(self, x):
        self.calls += 1
        return self.head(x) + (self.calls // 100)


class Sampling(nn.Module):
    """Takes a frame beside a history and samples its latent, as DreamWaQ does."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(90, 4)
        self.head = nn.Linear(49, 12)

    def forward(self, obs, obs_history):
        mean = self.encoder(obs_history)
        latent = torch.normal(mean + torch.randn_like(mean), torch.exp(mean))
        return self.head(torch.cat([obs, latent], 1))


def test_torchscript_with_a_history_and_a_sampled_latent_gives_the_mean(tmp_path):
    module = Sampling().requires_grad_(False)
    torch.jit.script(module).save(tmp_path / "a.pt")
    actor = Weights(tmp_path / "a.pt").convert(ActorRequest(frames=[45]))
    assert [port.shape for port in actor.ports] == [(1, 45), (1, 90)]
    assert "takes their mean" in actor.notes[0]
    values = INPUTS[:3].reshape(1, 135)
    latent = module.encoder(values[:, 45:])
    expected = module.head(torch.cat([values[:, :45], latent], 1)).numpy()
    assert actor.network().step(values.numpy()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.Sequential(nn.Linear(45, 8), nn.ELU(), nn.Linear(8, 12)),
        Recurrent,
        Stacking,
    ],
)
def test_torchscript_acts_as_the_module_does_over_a_sequence(tmp_path, build):
    module = build().requires_grad_(False)
    torch.jit.script(module).save(tmp_path / "a.pt")
    expected = torch.cat(
        [module(observation)[0].reshape(1, 12) for observation in INPUTS]
    )
    assert actions(tmp_path / "a.pt") == pytest.approx(expected.numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (Counting, "at step 100: it is random, or keeps state"),
        (lambda: nn.Linear(45, 24), "seems to output their gains too, and a bundle"),
        (lambda: nn.Bilinear(45, 3, 12), "no sizes on which its forward"),
    ],
)
def test_torchscript_that_cannot_be_converted_faithfully_is_refused(
    tmp_path, build, words
):
    torch.jit.script(build()).save(tmp_path / "a.pt")
    with pytest.raises(InputError, match=words):
        actions(tmp_path / "a.pt")


@pytest.mark.parametrize("exported", ["whole", "without normaliser", "another"])
def test_an_export_is_compared_with_its_checkpoint(write, import_with, exported):
    checkpoint = CHECKPOINTS / "5.5.2-mlp-normalised.pt"
    actor = Weights(checkpoint).convert(ActorRequest(ELU))
    graphs = {
        "whole": actor.graph,
        "without normaliser": without_normaliser(actor).graph,
        "another": linear(),
    }
    write({"model_9.pt": checkpoint.read_bytes(), "exported/a.onnx": graphs[exported]})
    imported = import_with(". --preset legged-gym-45")
    is_replaced = exported == "without normaliser"
    assert imported.weights.path.name == ("model_9.pt" if is_replaced else "a.onnx")
    differs = "acts differently from the checkpoint" in "".join(imported.warnings)
    assert differs == (exported != "whole")
