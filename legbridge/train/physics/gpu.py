"""MuJoCo Warp: on an NVIDIA GPU, or slowly on Warp's CPU device for the tests."""

from __future__ import annotations

import copy
import logging
import threading
from typing import Any

import mujoco
import mujoco_warp
import torch
import warp

from legbridge.train.physics.graphs import no_collection

_log = logging.getLogger(__name__)
# Per robot. On a GPU, none has been seen with more than 64 rows, even on its back.
_CONTACTS = 24
_CONSTRAINTS = 96
_CACHED_START = 10.0  # s; assumed to be enough for loading kernels from the cache
# The solver's iterations are capped on purpose.
_CAPPED = int(
    mujoco_warp.OverflowType.ITERATIONS | mujoco_warp.OverflowType.LS_ITERATIONS
)


class WarpPhysics:
    """See `Physics`. The tensors share Warp's memory, so nothing is copied."""

    def __init__(
        self, model: mujoco.MjModel, count: int, substeps: int, device: torch.device
    ) -> None:
        self.device = device
        self._count = count
        self._substeps = substeps
        warp.config.log_level = warp.LOG_WARNING
        warp.init()
        self._device = warp.device_from_torch(device)
        self._graph = None
        model = copy.copy(model)
        # Warp never resets a copy, and rejects the flag.
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
        with warp.ScopedDevice(self._device):
            self._model = mujoco_warp.put_model(model)
            self._model.opt.warn_overflow &= ~_CAPPED
            self._data = mujoco_warp.make_data(
                model, count, nconmax=_CONTACTS, njmax=_CONSTRAINTS
            )
        # Warp masks unused rows by multiplying them by zero, which keeps a NaN.
        rows = self._data.efc
        arrays = (rows.J, rows.D, rows.aref, rows.force, rows.vel, rows.pos)
        self._past = [warp.to_torch(array) for array in arrays]
        self._past += map(self.data, ("qvel", "qacc", "qacc_warmstart"))

    def data(self, name: str) -> torch.Tensor:
        return warp.to_torch(getattr(self._data, name))

    def model(self, name: str) -> torch.Tensor:
        owner: Any = self._model if hasattr(self._model, name) else self._model.opt
        shared = getattr(owner, name)
        if shared.shape[0] != self._count:
            copies = shared.numpy().repeat(self._count, axis=0)
            array = warp.array(copies, dtype=shared.dtype, device=self._device)
            setattr(owner, name, array)
        return warp.to_torch(getattr(owner, name))

    def clear(self, mask: torch.Tensor) -> None:
        for field in self._past:
            field.masked_fill_(mask.reshape(-1, *[1] * (field.ndim - 1)), 0.0)

    def overflows(self) -> int:
        flags = self.data("overflow")
        count = int((flags & ~_CAPPED).count_nonzero())
        flags.zero_()
        return count

    def step(self) -> None:
        with warp.ScopedDevice(self._device):
            if self._graph is not None:
                # On torch's stream, the graph is ordered with the task's kernels.
                warp.capture_launch(self._graph, stream=self._stream)
            elif self._device.is_cuda:
                self._step_and_capture()
            else:
                self._advance()

    def _step_and_capture(self) -> None:
        torch.cuda.synchronize(self.device)
        message = "Compiling MuJoCo Warp's kernels. The first run takes minutes."
        notice = threading.Timer(_CACHED_START, _log.info, [message])
        notice.start()
        try:
            self._advance()  # a capture may not compile
            warp.synchronize_device()
        finally:
            notice.cancel()
        with no_collection(), warp.ScopedCapture() as capture:
            self._advance()
        self._graph = capture.graph
        self._stream = warp.stream_from_torch(self.device)

    def _advance(self) -> None:
        for _ in range(self._substeps):
            mujoco_warp.step(self._model, self._data)
