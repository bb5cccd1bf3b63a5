"""A plain network with a normaliser, which is what most trainers' checkpoints hold."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

import numpy as np

from legbridge.errors import InputError, unknown_name
from legbridge.importers.policies.inputs import Port
from legbridge.importers.policies.joints import not_twelve_actions
from legbridge.importers.policies.weights.actor import ImportedActor
from legbridge.importers.policies.weights.graphs import GraphBuilder
from legbridge.policy.network import ACTION, OBSERVATION
from legbridge.policy.onnx_model import OPSET

# The ONNX operator of each. Swish has none.
_ACTIVATIONS = {
    "elu": "Elu",
    "selu": "Selu",
    "relu": "Relu",
    "leakyrelu": "LeakyRelu",
    "lrelu": "LeakyRelu",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
    "softsign": "Softsign",
    "swish": None,
    "silu": None,
}

Tensors = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Layer:
    weight: np.ndarray
    """Shape (inputs, outputs)."""
    bias: np.ndarray


@dataclass(frozen=True)
class Normaliser:
    mean: np.ndarray
    deviation: np.ndarray
    clip: float | None = None


@dataclass(frozen=True)
class Mlp:
    layers: Sequence[Layer]
    activation: Any
    """Follows every layer but the last."""
    normaliser: Normaliser | None = None
    squash: bool = False
    """Whether tanh follows the last layer."""
    clip: tuple[Any, Any] | None = None
    """The lowest and highest result."""
    stretch: tuple[Any, Any] | None = None
    """What results of -1 and 1 become in the end."""

    def actor(self, notes: Sequence[str] = ()) -> ImportedActor:
        size = self._input_size()
        builder = GraphBuilder("mlp")
        x = OBSERVATION
        if self.normaliser:
            x = builder.add("Sub", x, self.normaliser.mean)
            x = builder.add("Div", x, self.normaliser.deviation)
            if self.normaliser.clip is not None:
                x = builder.add("Clip", x, -self.normaliser.clip, self.normaliser.clip)
        for index, layer in enumerate(self.layers):
            x = self._activated(builder, x) if index else x
            x = builder.add("Gemm", x, layer.weight, layer.bias)
        if self.squash:
            x = builder.add("Tanh", x)
        if self.clip:
            x = builder.add("Min", builder.add("Max", x, self.clip[0]), self.clip[1])
        if self.stretch:
            low, high = map(np.asarray, self.stretch)
            x = builder.add("Mul", x, (high - low) / 2)
            x = builder.add("Add", x, (high + low) / 2)
        builder.add("Identity", x, to_name=ACTION)
        graph = builder.model({OBSERVATION: (1, size)}, {ACTION: (1, 12)}, OPSET)
        return ImportedActor(graph, [Port(OBSERVATION, (1, size))], notes=list(notes))

    def _input_size(self) -> int:
        shapes = [layer.weight.shape for layer in self.layers]
        is_matrix = shapes and all(len(shape) == 2 for shape in shapes)
        if not is_matrix or any(a[1] != b[0] for a, b in zip(shapes, shapes[1:])):
            raise not_plain("its layers do not follow one another")
        if shapes[-1][1] != 12:
            raise not_twelve_actions(f"it gives {shapes[-1][1]} actions", shapes[-1][1])
        if self.normaliser and np.shape(self.normaliser.mean) != shapes[0][:1]:
            raise InputError(
                f"its normaliser is not for the {shapes[0][0]} values that its network "
                "takes; give the files of one run"
            )
        return int(shapes[0][0])

    def _activated(self, builder: GraphBuilder, x: str) -> str:
        if self.activation is None:
            raise no_activation()
        name = str(self.activation).lower().replace("_", "")
        if name not in _ACTIVATIONS:
            raise unknown_name("activation", self.activation, _ACTIVATIONS)
        operator = _ACTIVATIONS[name]
        if operator:
            return builder.add(operator, x)
        return builder.add("Mul", x, builder.add("Sigmoid", x))


def no_activation() -> InputError:
    return InputError(
        "a checkpoint does not record its activation function; give --activation (elu, "
        "in most tasks), or the run's agent.yaml with --config"
    )


def not_plain(evidence: str) -> InputError:
    return InputError(
        f"its policy is more than a plain network ({evidence}); export ONNX or "
        "TorchScript from its trainer"
    )


def torch_layers(tensors: Tensors, used: str, unused: str) -> list[Layer]:
    """The linear layers whose names match `used`, in order.

    Any tensor that matches neither pattern would be lost, and is refused.
    """
    layers = []
    for name, value in tensors.items():
        owner, _, kind = name.rpartition(".")
        if re.fullmatch(unused, name):
            continue
        is_linear = (kind, value.ndim) in (("weight", 2), ("bias", 1))
        if not is_linear or not re.fullmatch(used, owner):
            raise not_plain(f"it has {name:.80}")
        if kind == "weight":
            bias = tensors.get(f"{owner}.bias", np.zeros(len(value)))
            layers.append(Layer(value.T, bias))
    return layers
