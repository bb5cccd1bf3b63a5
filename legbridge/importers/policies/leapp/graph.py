"""Join the nodes of a LEAPP export into one graph, which gives joint targets."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import onnx

from legbridge.errors import InputError
from legbridge.importers.policies.leapp.feeds import ZERO, feeds
from legbridge.importers.policies.leapp.manifest import Manifest, Node, Tensor
from legbridge.importers.policies.weights.graphs import GraphBuilder, at_opset, opset_of
from legbridge.policy.network import NEXT, OBSERVATION

TARGETS = "target/joint/position"


class Pipeline:
    """Each of the manifest's outputs is a value of the same path in the graph."""

    def __init__(self, manifest: Manifest) -> None:
        self._builder = GraphBuilder("leapp")
        self._inputs: dict[str, Sequence[int]] = {}
        self._next_states: dict[str, Sequence[int]] = {}
        self._supply(manifest)
        networks = [_as_onnx(node) for node in manifest.nodes.values()]
        self._opset = max(map(opset_of, networks))
        for index, (node, network) in enumerate(zip(manifest.nodes.values(), networks)):
            for tensor in node.inputs:
                self._connect(tensor, manifest)
            self._embed(node, at_opset(network, self._opset).graph, f"node {index}/")
        for index, (path, source) in enumerate(manifest.feedback.items()):
            state = f"state_{index}"
            flat = self._builder.adapt(source, f"{path} after", self._inputs[state])
            self._builder.add("Sub", flat, _start(manifest, path), to_name=NEXT + state)
            self._next_states[NEXT + state] = self._inputs[state]

    def model(self, name: str, results: Sequence[Tensor]) -> onnx.ModelProto:
        """With `results` side by side in the output `name`. Ask for each name once."""
        builder = self._builder
        parts = [
            builder.adapt(one.path, f"{name} of {one.path}", (1, -1)) for one in results
        ]
        builder.add("Concat", *parts, axis=1, to_name=name)
        outputs = {name: (1, sum(one.size for one in results)), **self._next_states}
        return builder.model(self._inputs, outputs, self._opset)

    def _supply(self, manifest: Manifest) -> None:
        """From the observation, which holds the terms of all inputs in turn."""
        builder = self._builder
        supplies = feeds(manifest)
        size = sum(feed.size for feed in supplies)
        self._inputs[OBSERVATION] = (1, size)
        with_zero = builder.add("Concat", OBSERVATION, [[0.0]], axis=1)
        start = 0
        for tensor, feed in zip(manifest.inputs, supplies):
            picks = [size if pick == ZERO else start + pick for pick in feed.picks]
            self._give(builder.take(with_zero, picks), tensor)
            start += feed.size

    def _connect(self, tensor: Tensor, manifest: Manifest) -> None:
        if tensor.path in manifest.sources:
            self._give(manifest.sources[tensor.path], tensor)
        elif tensor.path in manifest.feedback:
            # A bundle's state starts at zero, so it is the change from the start.
            state = f"state_{list(manifest.feedback).index(tensor.path)}"
            self._inputs[state] = (1, tensor.size)
            start = _start(manifest, tensor.path)
            self._give(self._builder.add("Add", state, start), tensor)

    def _give(self, value: str, tensor: Tensor) -> None:
        self._builder.adapt(value, f"into {tensor.path}", tensor.shape, tensor.dtype)

    def _embed(self, node: Node, graph: onnx.GraphProto, prefix: str) -> None:
        """An exporter drops an input that is not used, so they go by name."""
        builder = self._builder
        for tensor in node.inputs:
            builder.add("Identity", f"into {tensor.path}", to_name=prefix + tensor.name)
        builder.embed(graph, prefix)
        for tensor, value in zip(node.outputs, graph.output):
            builder.add("Identity", prefix + value.name, to_name=tensor.path)


def _start(manifest: Manifest, path: str) -> np.ndarray:
    return np.reshape(manifest.start.get(path, 0.0), (1, -1)).astype(np.float32)


def _as_onnx(node: Node) -> onnx.ModelProto:
    if not isinstance(node.network, bytes):
        return node.network
    from legbridge.importers.policies.weights import torchscript

    inputs = {one.name: np.zeros(one.shape, one.dtype) for one in node.inputs}
    model = torchscript.convert_function(node.network, inputs)
    if len(model.graph.output) != len(node.outputs):
        raise InputError("a network has other outputs than it states; export it again")
    return model
