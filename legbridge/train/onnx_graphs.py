"""A torch module to an ONNX graph, and its weights back out of that graph by name."""

from __future__ import annotations

import io
import warnings
from typing import Mapping, Sequence

import onnx
import torch

from legbridge.policy.onnx_model import IR_VERSION, OPSET


def export_graph(
    module: torch.nn.Module, inputs: Mapping[str, torch.Tensor], outputs: Sequence[str]
) -> onnx.ModelProto:
    """A graph for inputs of these shapes, in the order of the module's arguments."""
    stream = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # this exporter is deprecated, but it is fast and makes small graphs
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            stream,
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=OPSET,
            do_constant_folding=False,  # `graph_weights` needs the weights' names
            dynamo=False,
        )
    graph = onnx.load_from_string(stream.getvalue())
    graph.ir_version = IR_VERSION
    return graph


def graph_weights(content: bytes) -> dict[str, torch.Tensor]:
    """The entries of the ``state_dict`` that a graph from `export_graph` uses."""
    graph = onnx.load_from_string(content).graph
    weights = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in graph.initializer
    }
    for node in graph.node:  # the exporter stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights
