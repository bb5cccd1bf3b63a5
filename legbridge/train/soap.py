"""SOAP: Adam in the eigenbasis of each weight matrix's gradients.

See Vyas et al. 2024, arXiv:2409.11321.
"""

from __future__ import annotations

from typing import Any, Iterable

import torch

_MOMENTUM = 0.9
_SECOND_MOMENT = 0.99
_COVARIANCE = 0.99
_BASIS_INTERVAL = 32  # steps between eigendecompositions


class Soap(torch.optim.Optimizer):
    """On a CPU a step costs little beside the physics, and goes further than Adam's."""

    def __init__(
        self, parameters: Iterable[torch.Tensor | dict[str, Any]], lr: float
    ) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    direction = _direction(
                        torch.atleast_2d(weights.grad), self.state[weights]
                    )
                    weights.sub_(
                        direction.reshape(weights.shape),
                        alpha=group["lr"],
                    )


def _direction(gradient: torch.Tensor, state: dict[str, Any]) -> torch.Tensor:
    if not state:
        rows, columns = gradient.shape
        state.update(
            count=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient)
        )
        state.update(
            rows=gradient.new_zeros(rows, rows),
            columns=gradient.new_zeros(columns, columns),
        )
    state["rows"].addmm_(gradient, gradient.T, beta=_COVARIANCE)
    state["columns"].addmm_(gradient.T, gradient, beta=_COVARIANCE)
    if state["count"] % _BASIS_INTERVAL == 0:
        # The eigenvectors come sorted, so the second moments keep their places.
        state["left"], state["right"] = (
            torch.linalg.eigh(state[side].double())[1].float()
            for side in ("rows", "columns")
        )
    state["count"] += 1
    left = state["left"]
    right = state["right"]
    count = state["count"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_((left.T @ gradient @ right).square(), 1 - _SECOND_MOMENT)
    scale = (state["square"] / (1 - _SECOND_MOMENT**count)).sqrt() + 1e-8
    return (
        left
        @ (left.T @ state["mean"] @ right / scale)
        @ right.T
        / (1 - _MOMENTUM**count)
    )
