"""What the task needs from a physics engine."""

from __future__ import annotations

from typing import Protocol

import torch


class Physics(Protocol):
    """Copies of one MuJoCo model, seen as float32 tensors whose first axis is the copy.

    The tensors are live: `step` updates them in place, and what is written to them is used by the next `step`.
    Ask for every field before the first step.
    """

    device: torch.device

    def data(self, name: str) -> torch.Tensor:
        """A field of ``mjData``, such as ``qpos``."""

    def model(self, name: str) -> torch.Tensor:
        """A field of ``mjModel`` or ``mjOption``, such as ``body_mass`` or ``gravity``, with one value per copy."""

    def step(self) -> None:
        """Advance every copy by one policy step. Derived fields, such as sensors, are one physics step older."""
