"""Export the network to an estimator file, and rebuild it from one."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import Any, Mapping

import numpy as np
import onnx
import torch

from legbridge.core.errors import InputError
from legbridge.core.estimator import FORMAT_VERSION, LearnedEstimator
from legbridge.core.robot import GO2, GRAVITY
from legbridge.files.estimator import estimator_path
from legbridge.files.model_file import IR_VERSION, OPSET, describe_model, load_model
from legbridge.train.estimator.network import EstimatorNetwork
from legbridge.train.estimator.physics import make_sample


def export_network(network: EstimatorNetwork, provenance: Mapping[str, Any]) -> bytes:
    """The bytes of an estimator file. `provenance` says where the weights came from."""
    inputs, state = [], network.initial_state[None]
    for step in range(3):  # a robot that sinks under its weight, so that all parts of the graph matter
        joints = GO2.standing_pose + 0.004 * step, np.full(12, 0.2), np.resize([0.5, 1, 6 + step], 12)
        imu = [0.98, 0.02, 0.02, 0.197], [0.1, 0, 0.2], [0.3, 0.1 * step, GRAVITY]
        sample = make_sample(0.02, *(torch.tensor(np.array([values]), dtype=torch.float32) for values in joints + imu))
        inputs.append({"sample": sample.numpy(), "state": state.numpy()})
        state = network(sample, state)[1].detach()
    stream = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns that it fixes the batch size, which is meant
        torch.onnx.export(
            network,
            (sample, state),
            stream,
            input_names=["sample", "state"],
            output_names=["estimate", "next_state"],
            opset_version=OPSET,
            do_constant_folding=False,  # the weights keep their names, for `load_network`
            dynamo=False,
        )
    graph = onnx.load_from_string(stream.getvalue())
    graph.ir_version = IR_VERSION
    description = {"initial_state": network.initial_state.tolist(), "provenance": provenance}
    return describe_model(graph, "estimator", FORMAT_VERSION, description, inputs)


def load_network(path: str | Path | None = None) -> EstimatorNetwork:
    """The torch module of the estimator file at `path`, or of the shipped one."""
    return load_model(estimator_path(path), _rebuild)


def _rebuild(content: bytes) -> EstimatorNetwork:
    LearnedEstimator(content)  # verifies the file
    graph = onnx.load_from_string(content).graph
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    for node in graph.node:  # the exporter stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    network = EstimatorNetwork()
    try:
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
    except (KeyError, RuntimeError):
        raise InputError("its network is not this release's; make one with `legbridge train estimator`") from None
    return network
