"""A trainer's network as the graph of a bundle, and what is needed to make it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, Sequence

import numpy as np
import onnx

from legbridge.errors import InputError
from legbridge.importers.policies.inputs import Port
from legbridge.policy.network import Network
from legbridge.policy.onnx_model import open_session

Step = Callable[[np.ndarray], np.ndarray]
"""A network from its start. It maps an observation of shape (1, n) to its result."""

STEPS = 200  # enough for lost state to show
_TOLERANCE = 1e-3  # of the largest action; float32 rounding grows in a recurrent state
SAMPLING_NOTE = "the network samples random values; the bundle takes their mean"


@dataclass(frozen=True)
class ActorRequest:
    """What the configuration tells about a file of weights."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    """The values of `NETWORK_KEYS`."""
    frames: Sequence[int] = ()
    """Sizes of which an input may be a multiple."""
    sizes: Sequence[int] = ()
    """Further sizes that an input may have."""
    fed_inputs: Sequence[str] = ()
    """The names of inputs that the contract feeds, and which are thus no state."""
    is_encoder: bool = False
    """Whether its result is a latent of any size, and not the action."""


@dataclass
class ImportedActor:
    graph: onnx.ModelProto
    """Its input ``observation`` holds the values of all `ports`, side by side."""
    ports: Sequence[Port]
    original: Step | None = None
    """The file as its own runtime runs it, if it is a program."""
    notes: list[str] = field(default_factory=list)
    result_size: int = 12

    def network(self) -> Network:
        return Network(open_session(self.graph.SerializeToString()))


def observations(ports: Sequence[Port], steps: int) -> np.ndarray:
    """Seeded inputs about as large as real ones, shape (steps, 1, size)."""
    is_flag = np.concatenate([np.full(port.size, port.is_flag) for port in ports])
    values = np.random.default_rng(0).normal(0, 0.5, (steps, 1, is_flag.size))
    values[:, :, is_flag] = 0
    values[0, :, is_flag] = 1
    return values.astype(np.float32)


def columns(ports: Sequence[Port]) -> dict[str, range]:
    """Where each port's values stand in the observation."""
    ends = np.cumsum([port.size for port in ports]).tolist()
    return {port.name: range(end - port.size, end) for port, end in zip(ports, ends)}


def agree(found: np.ndarray, expected: np.ndarray) -> bool:
    error = np.abs(found - expected).max()
    return bool(error <= _TOLERANCE * max(1.0, np.abs(expected).max()))


def verify(actor: ImportedActor) -> None:
    """Refuse a graph that differs from its original over a run of steps."""
    network = actor.network()
    for step, observation in enumerate(observations(actor.ports, STEPS), 1):
        found = expected = network.step(observation)
        if actor.original:
            expected = np.reshape(actor.original(observation.copy()), (1, -1))
        if not np.isfinite(expected).all():
            raise InputError(
                "it gives non-finite actions for ordinary input, so its training "
                "diverged; give another"
            )
        if not agree(found, expected):
            error = np.abs(found - expected).max()
            raise InputError(
                f"the converted network differs from it by {error:.2g} at step {step}: "
                "it is random, or keeps state that cannot be converted; export a "
                "deterministic ONNX model with its state as inputs and outputs"
            )
