"""An estimator file, run for many robots at once."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Tuple

import onnx
import torch

from legbridge.estimation.estimator import Estimator, estimator_path
from legbridge.policy.onnx_model import load_model, open_session
from legbridge.robot import Robot
from legbridge.train.estimator.file import load_network
from legbridge.train.estimator.instant import RobotTensors
from legbridge.train.hardware import Hardware

Pending = Callable[[], Tuple[torch.Tensor, torch.Tensor]]
"""Gives the estimates and the next states, one row per robot."""


class DeviceEstimators:
    """In torch, on any device. `path` is empty for the shipped file."""

    def __init__(self, path: str, robot: Robot, device: torch.device) -> None:
        self._robot = RobotTensors.of(Estimator.load(path, robot).robot, device)
        self._network = load_network(path).to(device).requires_grad_(False)
        self.initial_state = self._network.initial_state

    def start(self, samples: torch.Tensor, states: torch.Tensor) -> Pending:
        """Begin a step. Leave both arguments as they are until its result is taken."""
        result = self._network(samples, states, *self._robot)
        return lambda: result


class ThreadedEstimators:
    """In onnxruntime, which works on a second core while the caller goes on."""

    def __init__(self, path: str, robot: Robot, threads: int) -> None:
        estimator = Estimator.load(path, robot)
        self.initial_state = torch.tensor(estimator.description["initial_state"])
        self._robot = estimator.robot_inputs
        model = load_model(estimator_path(path), onnx.load_from_string)
        for value in (*model.graph.input, *model.graph.output):
            if value.name not in self._robot:
                value.type.tensor_type.shape.dim[0].dim_param = "robots"
        self._session = open_session(model.SerializeToString(), tiny=False)
        self._worker = ThreadPoolExecutor(1) if threads > 1 else None

    def start(self, samples: torch.Tensor, states: torch.Tensor) -> Pending:
        """As `DeviceEstimators.start`."""
        feed = {"sample": samples.numpy(), "state": states.numpy(), **self._robot}

        def run() -> tuple[torch.Tensor, torch.Tensor]:
            estimates, following = self._session.run(["estimate", "next_state"], feed)
            return torch.from_numpy(estimates), torch.from_numpy(following)

        return self._worker.submit(run).result if self._worker else run


def create_estimators(
    path: str, robot: Robot, hardware: Hardware
) -> DeviceEstimators | ThreadedEstimators:
    if hardware.backend == "mujoco":
        return ThreadedEstimators(path, robot, hardware.threads)
    return DeviceEstimators(path, robot, hardware.device)
