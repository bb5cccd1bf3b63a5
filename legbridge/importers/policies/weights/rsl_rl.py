"""Rebuild the deterministic actor from a checkpoint of rsl_rl 1.0 to 6.x."""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping

import numpy as np
import torch
from torch.nn import functional

from legbridge.errors import InputError, unknown_name
from legbridge.importers.policies.inputs import Port
from legbridge.importers.policies.joints import not_twelve_actions
from legbridge.importers.policies.weights.actor import ImportedActor
from legbridge.importers.policies.weights.mlp import no_activation
from legbridge.importers.policies.weights.torch_export import export
from legbridge.policy.network import OBSERVATION
from legbridge.validation import numbers

_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "elu": functional.elu,
    "selu": functional.selu,
    "relu": functional.relu,
    "crelu": functional.celu,
    "lrelu": functional.leaky_relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "softplus": functional.softplus,
    "gelu": functional.gelu,
    "swish": functional.silu,
    "mish": functional.mish,
    "identity": lambda x: x,
}
_NORMALISER_FLOOR = 1e-2  # rsl_rl adds this to the deviation, and does not save it
_STATE_DICTS = ("student_state_dict", "actor_state_dict", "model_state_dict")
# The names of releases 1 to 3, and what release 4 calls the same.
_RENAMED = {
    "actor|student": "mlp",
    "memory_[as]": "rnn",
    "(actor|student)_obs_normalizer": "obs_normalizer",
}
_TRAINING_ONLY = re.compile(
    r"(critic|teacher|memory_[ct])[._].*|.*\.(_var|count|num_batches_tracked)"
)
_NOISE = re.compile(r"(distribution\.)?(log_)?std(_param)?")


def convert(saved: Mapping[str, Any], settings: Mapping[str, Any]) -> ImportedActor:
    with torch.no_grad():
        actor = _Actor(saved, settings)
        actions = actor.step(torch.zeros(1, actor.size), *actor.start)[0].numel()
    if actor.unused:
        raise InputError(
            "it has weights that are no part of rsl_rl's actors "
            f"({', '.join(actor.unused[:3])}); export ONNX or TorchScript from its "
            "trainer"
        )
    if actions != 12:
        raise not_twelve_actions(f"it gives {actions} actions", actions)
    state = actor.start

    def original(observation: np.ndarray) -> np.ndarray:
        nonlocal state
        with torch.no_grad():
            action, *state = actor.step(torch.from_numpy(observation), *state)
        return action.numpy()

    # The tracer would count a bound method's `self` as an input.
    graph = export(lambda *inputs: actor.step(*inputs), actor.size, actor.start)
    return ImportedActor(graph, [Port(OBSERVATION, (1, actor.size))], original)


def _actor_tensors(saved: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """Under the names of release 4 and later."""
    found = dict(next((saved[key] for key in _STATE_DICTS if key in saved), saved))
    for name, value in saved.get("obs_norm_state_dict", {}).items():
        found[f"obs_normalizer.{name}"] = value
    tensors = {}
    for key, value in found.items():
        name = str(key).replace("_orig_mod.", "")  # torch.compile's wrapper
        for old, new in _RENAMED.items():
            name = re.sub(rf"^({old})\.", f"{new}.", name)
        if torch.is_tensor(value) and not _TRAINING_ONLY.fullmatch(name):
            tensors[name] = value.detach().float()
    if not any(name.startswith("mlp.") for name in tensors):
        raise InputError(
            "it holds no actor of rsl_rl, skrl, rl_games or CleanRL; give such a "
            "checkpoint, or an ONNX or TorchScript export"
        )
    return tensors


class _Actor:
    """Normaliser, memory, network and the distribution's mean, each if it is there."""

    def __init__(self, saved: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        self._tensors = _actor_tensors(saved)
        self._settings = settings
        self._used = {name for name in self._tensors if _NOISE.fullmatch(name)}
        # With no noise parameter, the last layer gives two numbers for each action.
        self._is_paired = not self._used
        self._usual_distribution = "gaussian" if "model_state_dict" in saved else None
        self._is_residual = "mlp.input_layer.weight" in self._tensors
        self._memory, self.start = self._build_memory()
        if self._memory:
            self.size = self._memory.input_size
        else:
            first = "mlp.input_layer" if self._is_residual else "mlp.0"
            self.size = self._tensors[f"{first}.weight"].shape[1]

    @property
    def unused(self) -> list[str]:
        return [name for name in self._tensors if name not in self._used]

    def step(self, x: torch.Tensor, *state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if "obs_normalizer._mean" in self._tensors:
            deviation = self._get("obs_normalizer._std") + _NORMALISER_FLOOR
            x = (x - self._get("obs_normalizer._mean")) / deviation
        if self._memory:
            is_lstm = len(state) == 2
            outputs, after = self._memory(x[None], state if is_lstm else state[0])
            x = outputs[0]
            state = after if is_lstm else (after,)
        x = self._residual_network(x) if self._is_residual else self._plain_network(x)
        return (self._mean(x), *state)

    def _get(self, name: str) -> torch.Tensor:
        self._used.add(name)
        return self._tensors[name]

    def _build_memory(self) -> tuple[Any, list[torch.Tensor]]:
        names = [name for name in self._tensors if name.startswith("rnn.rnn.")]
        if not names:
            return None, []
        gates, hidden = self._tensors["rnn.rnn.weight_hh_l0"].shape
        inputs = self._tensors["rnn.rnn.weight_ih_l0"].shape[1]
        is_lstm = gates == 4 * hidden
        layers = len(names) // 4
        memory = (torch.nn.LSTM if is_lstm else torch.nn.GRU)(inputs, hidden, layers)
        weights = {name.rpartition(".")[2]: self._get(name) for name in names}
        memory.load_state_dict(weights)
        start = [torch.zeros(layers, 1, hidden) for _ in range(2 if is_lstm else 1)]
        return memory.eval().requires_grad_(False), start

    def _linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        bias = self._get(f"{name}.bias") if f"{name}.bias" in self._tensors else None
        return functional.linear(x, self._get(f"{name}.weight"), bias)

    def _batch_norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(self._get(f"{name}.{one}") for one in parts))

    def _plain_network(self, x: torch.Tensor) -> torch.Tensor:
        name = self._settings.get("activation")
        if name is None:
            raise no_activation()
        activation = _ACTIVATIONS.get(str(name).lower())
        if activation is None:
            raise unknown_name("activation", name, _ACTIVATIONS)
        x = self._linear("mlp.0", x)
        index = 2
        while f"mlp.{index}.weight" in self._tensors:
            x = self._linear(f"mlp.{index}", activation(x))
            index += 2
        return x

    def _residual_network(self, x: torch.Tensor) -> torch.Tensor:
        x = self._linear("mlp.input_layer", self._batch_norm("mlp.input_norm", x))
        index = 0
        while f"mlp.blocks.{index}.linear1.weight" in self._tensors:
            change = x
            for half in (1, 2):
                change = self._linear(f"mlp.blocks.{index}.linear{half}", change)
                change = self._batch_norm(f"mlp.blocks.{index}.norm{half}", change)
                change = functional.relu(change)
            x = x + change
            index += 1
        x = x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)
        return self._linear("mlp.output_layer", x * self._get("mlp.output_norm.weight"))

    def _mean(self, x: torch.Tensor) -> torch.Tensor:
        if not self._is_paired or x.shape[1] != 24:
            return x
        first = x[:, :12]
        if "distribution.range_scale" in self._tensors:  # a squashed Gaussian
            spread = self._get("distribution.range_scale") * torch.tanh(first)
            return self._get("distribution.range_offset") + spread
        distribution = self._settings.get("distribution", self._usual_distribution)
        if distribution == "gaussian":
            return first
        if distribution != "beta":
            raise InputError(
                "its two outputs for each action may be a Gaussian's or a Beta's; give "
                "--distribution gaussian|beta, or the run's agent.yaml with --config"
            )
        low, high = numbers("beta_range", self._settings.get("beta_range", (-1, 1)), 2)
        alpha = functional.softplus(first) + 1
        beta = functional.softplus(x[:, 12:]) + 1
        return low + (high - low) * alpha / (alpha + beta)
