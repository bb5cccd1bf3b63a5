"""Find the normaliser in a graph. It remembers the observations of training."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from legbridge.importers.policies.weights.actor import ImportedActor
from legbridge.importers.policies.weights.graphs import shape_of
from legbridge.policy.network import OBSERVATION
from legbridge.policy.onnx_model import open_session

# These pass an input's values on unchanged.
_CARRIERS = ("Reshape", "Cast", "Gather", "Identity", "Slice", "Flatten")
_LARGE = 100.0  # beside an input's mean, so that float32 rounding does not matter


class Statistics(NamedTuple):
    """Of each value of the observation. Both are NaN where it is not normalised."""

    mean: np.ndarray
    deviation: np.ndarray


def find_statistics(actor: ImportedActor) -> Statistics | None:
    """Those of each input that is first shifted and then scaled."""
    names = _normalised_values(actor.graph.graph)
    if not names:
        return None
    model = copy.deepcopy(actor.graph)
    for name in names:
        model.graph.output.append(helper.make_empty_tensor_value_info(name))
    session = open_session(model.SerializeToString())
    feed = {one.name: np.zeros(shape_of(one), np.float32) for one in model.graph.input}
    size = feed[OBSERVATION].size

    def run(observation: np.ndarray) -> np.ndarray:
        feed[OBSERVATION] = observation.astype(np.float32).reshape(1, size)
        return np.concatenate([np.ravel(value) for value in session.run(names, feed)])

    at_zero = run(np.zeros(size))
    slope = (run(np.full(size, _LARGE)) - at_zero) / _LARGE
    is_live = np.isfinite(slope) & (slope > 0)
    # With each input set to its own index, each result tells which input it is.
    numbered = (run(_LARGE * np.arange(size)) - at_zero) / _LARGE
    places = np.rint(numbered[is_live] / slope[is_live]).astype(int).clip(0, size - 1)
    statistics = Statistics(np.full(size, np.nan), np.full(size, np.nan))
    statistics.deviation[places] = 1 / slope[is_live]
    statistics.mean[places] = -at_zero[is_live] / slope[is_live]
    return statistics if np.isfinite(statistics.mean).any() else None


def without_normaliser(actor: ImportedActor) -> ImportedActor:
    """The actor as an exporter writes it that forgets the normaliser."""
    model = copy.deepcopy(actor.graph)
    shifts = {
        node.output[0]: node for node in model.graph.node if node.op_type == "Sub"
    }
    names = _normalised_values(model.graph)
    for node in model.graph.node:
        if node.output[0] in names:
            raw = shifts[node.input[0]].input[0]
            node.CopyFrom(helper.make_node("Identity", [raw], list(node.output)))
    return ImportedActor(model, actor.ports)


def _normalised_values(graph: onnx.GraphProto) -> list[str]:
    raw = {OBSERVATION}
    shifted = set()
    names = []
    for node in graph.node:
        source = node.input[0] if node.input else None
        if source in raw and node.op_type in _CARRIERS:
            raw.add(node.output[0])
        elif source in raw and node.op_type == "Sub":
            shifted.add(node.output[0])
        elif source in shifted and node.op_type in ("Div", "Mul"):
            names.append(node.output[0])
    return names
