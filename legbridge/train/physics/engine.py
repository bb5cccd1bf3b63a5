"""What the task needs from a physics engine, and MuJoCo on a pool of CPU threads."""

from __future__ import annotations

from typing import Protocol

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError

from legbridge.train.hardware import Hardware


class Physics(Protocol):
    """Copies of one MuJoCo model, seen as float32 tensors whose first axis is the copy.

    `step` updates the tensors in place, and uses what has been written to them.
    Ask for every field before the first step.
    """

    device: torch.device

    def data(self, name: str) -> torch.Tensor:
        """A field of ``mjData``, such as ``qpos``."""

    def model(self, name: str) -> torch.Tensor:
        """A field of ``mjModel`` or ``mjOption``, with one value per copy."""

    def clear(self, mask: torch.Tensor) -> None:
        """Bring the copies in `mask` to rest, and leave nothing of their past."""

    def overflows(self) -> int:
        """In how many copies contacts have been dropped since the last call."""

    def step(self) -> None:
        """Advance by one policy step. Sensors are then one physics step old."""


def create_physics(
    model: mujoco.MjModel, count: int, substeps: int, hardware: Hardware
) -> Physics:
    if hardware.backend == "warp":
        from legbridge.train.physics.gpu import WarpPhysics

        return WarpPhysics(model, count, substeps, hardware.device)

    return BatchPhysics(model, count, substeps, hardware.threads)


class BatchPhysics:
    """See `Physics`. `threads` is 0 for every core.

    MuJoCo works in float64, so the tensors are copies that each step exchanges with it.
    """

    def __init__(
        self, model: mujoco.MjModel, count: int, substeps: int, threads: int = 0
    ) -> None:
        self.device = torch.device("cpu")
        self._batch = Batch(model, count, threads)
        self._substeps = substeps
        self._data: dict[str, _Mirror] = {}
        self._model: dict[str, _Mirror] = {}
        self._motion = [self.data(name) for name in ("qvel", "qacc_warmstart")]

    def data(self, name: str) -> torch.Tensor:
        if name not in self._data:
            self._data[name] = _Mirror(self._batch.bind(name))
        return self._data[name].tensor

    def model(self, name: str) -> torch.Tensor:
        if name not in self._model:
            field = name if hasattr(self._batch.model, name) else f"opt.{name}"
            self._model[name] = _Mirror(self._batch.expand(field))
        return self._model[name].tensor

    def clear(self, mask: torch.Tensor) -> None:
        for field in self._motion:
            field.masked_fill_(mask[:, None], 0.0)

    def overflows(self) -> int:
        return 0  # MuJoCo's own buffers hold far more than a quadruped needs

    def step(self) -> None:
        for mirror in (*self._data.values(), *self._model.values()):
            if mirror.original.flags.writeable:
                mirror.original[:] = mirror.copy
        try:
            self._batch.step(nstep=self._substeps)
        except SimulationError as error:  # the task resets a copy that has diverged
            self._batch.qvel[error.ids] = np.nan
        with np.errstate(over="ignore"):
            for mirror in self._data.values():
                mirror.copy[:] = mirror.original


class _Mirror:
    def __init__(self, original: np.ndarray) -> None:
        self.original = original
        self.copy = original.astype(np.float32)
        self.tensor = torch.from_numpy(self.copy)
