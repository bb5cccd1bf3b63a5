"""SOAP: Adam in the eigenbasis of each weight matrix's gradients.

See Vyas et al. 2024, arXiv:2409.11321.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable

import torch
from torch import Tensor

from legbridge.train.cuda_graphs import Replay

_MOMENTUM = 0.9
_SECOND_MOMENT = 0.99
_COVARIANCE = 0.99
_BASIS_INTERVAL = 32  # steps between eigendecompositions


class Soap(torch.optim.Optimizer):
    """On a CPU a step costs little beside the physics, and goes further than Adam's."""

    def __init__(
        self, parameters: Iterable[Tensor | dict[str, Any]], lr: float
    ) -> None:
        super().__init__(parameters, {"lr": lr})
        self._weights = [one for group in self.param_groups for one in group["params"]]
        # A graph would freeze plain numbers, so those that change are in a tensor.
        self._factors = self._weights[0].new_zeros(len(self._weights), 2)
        self._descend: Callable[[], None] = self._move_weights

    def replay_steps(self) -> None:
        """Step from a CUDA graph. From now on, each gradient must stay in its place."""
        self._descend = Replay(self._move_weights)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        factors = [
            self._prepare(weights, group["lr"])
            for group in self.param_groups
            for weights in group["params"]
        ]
        self._factors.copy_(torch.tensor(factors))
        self._descend()

    def _prepare(self, weights: Tensor, rate: float) -> tuple[float, float]:
        """Do the part of a step that no graph can hold.

        Returns the rate and the second moment's divisor, with Adam's corrections.
        """
        if weights.grad is None:
            return 0.0, 1.0
        gradient = torch.atleast_2d(weights.grad)
        state = self.state[weights]
        if not state:
            state.update(_first_state(gradient))
        if state["count"] % _BASIS_INTERVAL == 0:
            state["left"].copy_(_basis(state["rows"], gradient))
            state["right"].copy_(_basis(state["columns"], gradient.T))
        state["count"] += 1
        count = state["count"]
        return rate / (1 - _MOMENTUM**count), 1 - _SECOND_MOMENT**count

    def _move_weights(self) -> None:
        for weights, (rate, divisor) in zip(self._weights, self._factors):
            if weights.grad is not None:
                gradient = torch.atleast_2d(weights.grad)
                direction = _direction(gradient, self.state[weights], divisor)
                weights.addcmul_(direction.reshape(weights.shape), rate, value=-1)


def _first_state(gradient: Tensor) -> dict[str, Any]:
    rows, columns = gradient.shape
    return {
        "count": 0,
        "mean": torch.zeros_like(gradient),
        "square": torch.zeros_like(gradient),
        "rows": gradient.new_zeros(rows, rows),
        "left": gradient.new_zeros(rows, rows),
        "columns": gradient.new_zeros(columns, columns),
        "right": gradient.new_zeros(columns, columns),
    }


def _basis(covariance: Tensor, gradient: Tensor) -> Tensor:
    """The eigenvectors come sorted, so the second moments keep their places."""
    newest = covariance.addmm(gradient, gradient.T, beta=_COVARIANCE)
    return torch.linalg.eigh(newest.double())[1]


def _direction(gradient: Tensor, state: dict[str, Any], divisor: Tensor) -> Tensor:
    left = state["left"]
    right = state["right"]
    state["rows"].addmm_(gradient, gradient.T, beta=_COVARIANCE)
    state["columns"].addmm_(gradient.T, gradient, beta=_COVARIANCE)
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_((left.T @ gradient @ right).square(), 1 - _SECOND_MOMENT)
    scale = (state["square"] / divisor).sqrt() + 1e-8
    return left @ (left.T @ state["mean"] @ right / scale) @ right.T
