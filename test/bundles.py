"""Bundles for the tests, made from the shipped ones."""

import dataclasses

import numpy as np
import onnx

from legbridge import Policy
from legbridge.policy import observations
from legbridge.policy.bundle import FORMAT_VERSION, policy_path
from legbridge.policy.onnx_model import describe_model


def with_terms(path, *terms, base="trot", **changes):
    """Write a bundle that walks as `base` does, and also observes `terms`."""
    before = Policy.load(base).contract
    contract = dataclasses.replace(
        before, observation=(*before.observation, *terms), **changes
    )
    model = onnx.load(policy_path(base))
    graph = model.graph
    for node in graph.node:
        node.input[:] = [
            "own" if name == "observation" else name for name in node.input
        ]
    is_own = [
        one.term < len(before.observation) for one in observations.columns(contract)
    ]
    columns = np.flatnonzero(is_own)
    graph.initializer.append(onnx.numpy_helper.from_array(columns, "own_columns"))
    inputs = ["observation", "own_columns"]
    graph.node.insert(0, onnx.helper.make_node("Gather", inputs, ["own"], axis=1))
    graph.input[0].type.tensor_type.shape.dim[1].dim_value = contract.observation_size
    samples = [{"observation": np.zeros((1, contract.observation_size))}]
    description = contract.to_dict()
    path.write_bytes(
        describe_model(model, "policy", FORMAT_VERSION, description, samples)
    )
    return str(path)
