"""From an observation to joint targets: a bundle's graph, and what its action means."""

from __future__ import annotations

from typing import Any

import numpy as np

from legbridge.arrays import frozen
from legbridge.errors import InputError
from legbridge.policy.contract import Contract
from legbridge.policy.onnx_model import BoundGraph
from legbridge.validation import Bounds

OBSERVATION = "observation"
ACTION = "action"
NEXT = "next_"


class Network:
    """A graph from ``observation`` to ``action``.

    Any other input X is state. It is zero at first, and then the output ``next_X``.
    """

    def __init__(self, session: Any) -> None:
        self.session = session
        self.state = _zero_inputs(session)
        """What the next step starts from. Each step overwrites these arrays."""
        self._observation = self.state.pop(OBSERVATION)
        self.input_size = self._observation.shape[1]
        names = [ACTION, *(NEXT + name for name in self.state)]
        outputs = {output.name for output in session.get_outputs()}
        for name in names:
            if name not in outputs:
                raise InputError(f"its graph has no output {name!r}; export it again")
        try:
            self._bind(names)
            shape = self.step(self._observation).shape
        except Exception as error:  # onnxruntime's errors share no narrower base
            reason = str(error).splitlines()[0]
            raise InputError(
                f"its graph does not run ({reason:.200}); export it again"
            ) from None
        if shape != (1, 12):
            found = f"actions of shape {shape}"
            if len(shape) == 2:
                found = f"{shape[1]} actions"
            raise InputError(
                f"its network gives {found}, but a quadruped has 12 joints; "
                "give a policy trained for them"
            )
        self.reset()

    def _bind(self, names: list[str]) -> None:
        feed = {OBSERVATION: self._observation, **self.state}
        results = [np.array(one, np.float32) for one in self.session.run(names, feed)]
        self._action = results[0]
        self._carried = list(zip(self.state.values(), results[1:]))
        self._bound = BoundGraph(self.session, feed, dict(zip(names, results)))

    def reset(self) -> None:
        for state in self.state.values():
            state.fill(0)

    def step(self, observation: np.ndarray) -> np.ndarray:
        """Shape (1, input_size) to (1, 12)."""
        self._observation[:] = observation
        self._bound.run()
        for state, following in self._carried:
            state[...] = following
        return self._action.astype(float)


def _zero_inputs(session: Any) -> dict[str, np.ndarray]:
    inputs = session.get_inputs()
    shapes = {
        one.name: [size if isinstance(size, int) else 1 for size in one.shape]
        for one in inputs
    }
    is_float = all(one.type == "tensor(float)" for one in inputs)
    if len(shapes.get(OBSERVATION, ())) != 2 or not is_float:
        raise InputError(
            f"its graph must take float32 only, with {OBSERVATION!r} of shape (1, n); "
            "export it again"
        )
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


class ActionDecoder:
    """Actions are in the policy's joint order, and targets in motor order."""

    def __init__(self, contract: Contract, robots: int = 1) -> None:
        self._filter = contract.action_filter
        self._motors = np.array(contract.motors)
        self.to_motors = np.argsort(self._motors)
        self._scale = frozen(contract.action_scale)
        self._offset = frozen(contract.action_offset or contract.default_pose)
        self._action_limits = _limits(contract.action_clip)
        self._target_limits = _limits(contract.target_clip)
        self.last_action = np.zeros((robots, 12))
        self._filtered = np.zeros((robots, 12))

    def reset(self, robots: slice | np.ndarray = slice(None)) -> None:
        self.last_action[robots] = 0.0
        self._filtered[robots] = 0.0

    def targets(self, action: np.ndarray) -> np.ndarray:
        """Call once per policy step. Both arrays have shape (robots, 12)."""
        action = _clipped(action, self._action_limits)
        filtered = action
        if self._filter:
            is_recursive = self._filter.previous == "output"
            previous = self._filtered if is_recursive else self.last_action
            filtered = previous + self._filter.weight * (action - previous)
        self.last_action = action.copy()
        self._filtered = filtered.copy()
        targets = _clipped(self._offset + self._scale * filtered, self._target_limits)
        return targets[:, self.to_motors]

    def follow(self, targets: np.ndarray) -> None:
        """Take `targets`, which someone else has chosen, for the last action's."""
        offsets = targets[:, self._motors] - self._offset
        action = offsets / np.where(self._scale == 0, np.inf, self._scale)
        self.last_action = _clipped(action, self._action_limits)
        self._filtered = self.last_action.copy()


def _limits(bounds: Bounds | None) -> np.ndarray | None:
    return None if bounds is None else frozen(bounds).T


def _clipped(values: np.ndarray, limits: np.ndarray | None) -> np.ndarray:
    if limits is None:
        return values
    return np.minimum(np.maximum(values, limits[0]), limits[1])
