"""Export the network to an estimator file, and rebuild it from one."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np
import torch

from legbridge.errors import InputError
from legbridge.estimation.estimator import FORMAT_VERSION, Estimator, estimator_path
from legbridge.policy.onnx_model import describe_model, load_model
from legbridge.robot import GRAVITY, Robot
from legbridge.train.estimator.instant import RobotTensors, make_sample
from legbridge.train.estimator.judge import MISFIT_FEATURES
from legbridge.train.estimator.network import EstimatorNetwork
from legbridge.train.estimator.physics import TORQUE_CUE
from legbridge.train.onnx_graphs import export_graph, graph_weights


def export_network(
    network: EstimatorNetwork, provenance: Mapping[str, Any], robot: Robot | None = None
) -> bytes:
    """The bytes of an estimator file that serves `robot`, or else every robot."""
    tensors = RobotTensors.of(Robot.load())
    state = network.initial_state[None]
    for step in range(3):
        inputs = {"sample": _sinking(step), "state": state, **tensors._asdict()}
        state = network(*inputs.values())[1].detach()
    graph = export_graph(network, inputs, ["estimate", "next_state"])
    description = {
        "initial_state": network.initial_state.tolist(),
        "elastic_joints": network.reader.elastic_joints,
        "robot": robot.to_dict() if robot else None,
        "provenance": provenance,
    }
    sample = {name: values.numpy() for name, values in inputs.items()}
    return describe_model(graph, "estimator", FORMAT_VERSION, description, [sample])


def _sinking(step: int) -> torch.Tensor:
    """A Go2 that sinks under its weight, so that all parts of the graph matter."""
    fields = {
        "q": Robot.load().standing_pose + 0.004 * step,
        "dq": np.full(12, 0.2),
        "tau": np.resize([0.5, 1, 6 + step], 12),
        "quaternion": [0.98, 0.02, 0.02, 0.197],
        "gyro": [0.1, 0, 0.2],
        "accel": [0.3, 0.1 * step, GRAVITY],
    }
    rows = {name: torch.tensor(np.array([one])).float() for name, one in fields.items()}
    return make_sample(0.02, **rows)


def load_network(path: str | Path | None = None) -> EstimatorNetwork:
    """The torch module of the estimator file at `path`, or of the shipped one."""
    return load_model(estimator_path(path), _rebuild)


def _rebuild(content: bytes) -> EstimatorNetwork:
    estimator = Estimator(content)
    elastic_joints = estimator.description.get("elastic_joints", False)
    try:
        return network_from(graph_weights(content), elastic_joints)
    except (KeyError, RuntimeError):
        raise InputError(
            "its network is not one of legbridge's; "
            "make one with `legbridge train estimator`"
        ) from None


def network_from(
    weights: Mapping[str, torch.Tensor], elastic_joints: bool
) -> EstimatorNetwork:
    weights = _migrated(weights)
    network = EstimatorNetwork(len(weights["judge.first.weight"]), elastic_joints)
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network


def _migrated(weights: Mapping[str, torch.Tensor]) -> Mapping[str, torch.Tensor]:
    """Version 1 does not know whether there are torques, nor its own misfit."""
    if "misfit_share" in weights:
        return weights
    layers = ("judge.first.weight", "judge.plain_trust.weight")
    wider = {name: _with_new_features(weights[name]) for name in layers}
    return {**weights, **wider, "misfit_share": torch.zeros(3)}


def _with_new_features(weight: torch.Tensor) -> torch.Tensor:
    wider = torch.zeros(len(weight), weight.shape[1] + 4)
    is_old = torch.ones(wider.shape[1], dtype=torch.bool)
    is_old[TORQUE_CUE] = False
    is_old[MISFIT_FEATURES] = False
    wider[:, is_old] = weight
    return wider
