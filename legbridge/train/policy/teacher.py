"""Ask any bundle what it would do in the place of each robot in training."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from legbridge.policy.bundle import Policy, named_defaults, policy_path
from legbridge.policy.network import ACTION, NEXT, OBSERVATION, ActionDecoder, Network
from legbridge.policy.observations import ObservationBuilder, Signals
from legbridge.policy.onnx_model import load_model, open_session
from legbridge.train.task.environment import Environment
from legbridge.train.task.views import Percept


class Teacher:
    def __init__(self, path: str, environment: Environment) -> None:
        self._environment = environment
        self._policy = policy = Policy.load(path)
        environment.robot.require_same_legs(policy.robot, f"the teacher {path}")
        robots = environment.count
        self._network = load_model(policy_path(path), lambda c: ManyNetworks(c, robots))
        self._builder = ObservationBuilder(policy.contract)
        self._decoder = ActionDecoder(policy.contract, robots)
        defaults = named_defaults(policy.contract).items()
        self._named = {name: np.repeat(one, robots, 0) for name, one in defaults}
        points = policy.contract.scan_points
        self._scan_points = None
        if points is not None:
            self._scan_points = torch.tensor(points).float().to(environment.device)

    def actions(self, percept: Percept) -> Tensor:
        """In the student's terms. Call it once per step, whoever acts."""
        environment = self._environment
        control = environment.settings.control
        pose = environment.robot.standing_pose
        signals = self._signals(percept)
        fresh = percept.fresh.cpu().numpy()
        self._decoder.follow(pose + control.action_scale * signals.last_action)
        self._decoder.reset(fresh)
        self._network.reset(fresh)
        signals.last_action = self._decoder.last_action
        signals.time = signals.time * ~fresh[:, None]
        action = self._network.step(self._builder.build(signals))
        targets = self._decoder.targets(action)

        # The student's motors may have other gains, and should give the same torque.
        torque = self._policy.kp * (targets - signals.q)
        torque -= (self._policy.kd - control.kd) * signals.dq
        offsets = signals.q + torque / control.kp - pose
        actions = np.nan_to_num(offsets / control.action_scale)
        return torch.tensor(actions, dtype=torch.float32, device=environment.device)

    def _signals(self, percept: Percept) -> Signals:
        environment = self._environment
        measured = percept.measured
        if self._scan_points is not None:
            scan = environment.truth.scan(self._scan_points)
            measured = dataclasses.replace(measured, scan=scan)
        arrays = {
            name: value.cpu().numpy()
            for name, value in vars(measured).items()
            if isinstance(value, Tensor)
        }
        signals = Signals(**arrays, named=self._named)
        # A teacher that tracks badly is asked for more of what is missing.
        motion = percept.privileged[:, [0, 1, 5]].cpu().numpy()
        is_moving = signals.command.any(-1, keepdims=True)
        error = np.clip(signals.command - motion, -0.3, 0.3) * is_moving
        feedback = environment.settings.imitation.feedback
        signals.command = signals.command + feedback * error
        return signals


class ManyNetworks:
    """A bundle's network with a state for each robot.

    Bundles are made for one robot. Most graphs also run on all at once, five times as
    fast, which is checked against single runs.
    """

    def __init__(self, content: bytes, robots: int) -> None:
        self._single = open_session(content)
        shapes = {name: one.shape for name, one in Network(self._single).state.items()}
        self._outputs = [ACTION, *(NEXT + name for name in shapes)]
        self._state = {
            name: np.zeros((robots, *shape), np.float32)
            for name, shape in shapes.items()
        }
        self._batched = self._checked_batch(content)

    def reset(self, robots: np.ndarray) -> None:
        for state in self._state.values():
            state[robots] = 0

    def step(self, observation: np.ndarray) -> np.ndarray:
        feed = {OBSERVATION: observation[:, None].astype(np.float32), **self._state}
        action, *states = self._run(self._batched, feed)
        self._state = dict(zip(self._state, states))
        return action[:, 0].astype(float)

    def _run(self, batched: Any, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        """All arrays have the robots as an extra first axis."""
        if batched:
            joined = {name: values[:, 0] for name, values in feed.items()}
            return [one[:, None] for one in batched.run(self._outputs, joined)]
        rows = (dict(zip(feed, row)) for row in zip(*feed.values()))
        results = [self._single.run(self._outputs, row) for row in rows]
        return [np.stack(column) for column in zip(*results)]

    def _checked_batch(self, content: bytes) -> Any:
        rng = np.random.default_rng(0)
        size = Network(self._single).input_size
        shapes = {name: state.shape[1:] for name, state in self._state.items()}
        feed = {
            name: rng.standard_normal((3, *shape), np.float32)
            for name, shape in {OBSERVATION: (1, size), **shapes}.items()
        }
        try:
            session = open_session(_with_batch_axis(content), tiny=False)
            pairs = zip(self._run(session, feed), self._run(None, feed))
            agrees = all(np.allclose(a, b, rtol=1e-3, atol=1e-3) for a, b in pairs)
        except Exception:  # onnxruntime's errors share no narrower base
            return None
        return session if agrees else None


def _with_batch_axis(content: bytes) -> bytes:
    model = onnx.load_from_string(content)
    graph = model.graph
    del graph.value_info[:]
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "robots"
    shapes = {node.input[1] for node in graph.node if node.op_type == "Reshape"}
    for tensor in graph.initializer:
        shape = onnx.numpy_helper.to_array(tensor) if tensor.name in shapes else None
        if shape is not None and shape[0] == 1:
            kept = np.array([0, *shape[1:]], np.int64)  # 0 keeps the input's size
            tensor.CopyFrom(onnx.numpy_helper.from_array(kept, tensor.name))
    return model.SerializeToString()
