"""Turn NumPy formulas into a few matrix products.

On the robot each node of the graph costs about a microsecond whatever its size, so a formula written out term by
term would cost more than the whole network.
"""

from __future__ import annotations

from typing import Callable

import numpy as np
import torch
from torch import Tensor, nn

# The multiples of a leg's hip, thigh and calf angles whose sines and cosines span its kinematics.
_ANGLE_SUMS = [(1, 0, 0), *((hip, 1, calf) for hip in (-1, 0, 1) for calf in (0, 1))]


class Constants(nn.Module):
    """A module with tensors that follow it from device to device, but are neither learned nor saved."""

    def keep(self, **arrays: object) -> None:
        for name, values in arrays.items():
            self.register_buffer(name, torch.tensor(np.array(values), dtype=torch.float32), persistent=False)


class Bilinear(Constants):
    """`formula`, which is linear in each of its two arguments. They have the given sizes on their last axes."""

    def __init__(self, formula: Callable[[np.ndarray, np.ndarray], np.ndarray], first: int, second: int) -> None:
        super().__init__()
        table = np.array([[np.ravel(formula(a, b)) for b in np.eye(second)] for a in np.eye(first)])
        rows, columns = np.nonzero(table.any(-1))
        self.keep(left=np.eye(first)[:, rows], right=np.eye(second)[:, columns], sums=table[rows, columns])

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return ((a @ self.left) * (b @ self.right)) @ self.sums


class Trigonometric(Constants):
    """`formula`, which maps joint angles (n, 12) to values (n, 4, size) of the form that leg kinematics have."""

    def __init__(self, formula: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__()
        sums = np.kron(np.eye(4), np.repeat(_ANGLE_SUMS, 2, axis=0))
        phases = np.resize([0, np.pi / 2], len(sums))
        q = np.random.default_rng(0).uniform(-np.pi, np.pi, (4 * len(sums), 12))
        waves = np.column_stack([np.sin(q @ sums.T + phases), np.ones(len(q))])
        factors = np.linalg.lstsq(waves, formula(q).reshape(len(q), -1), rcond=None)[0].round(9)
        self.keep(sums=sums, phases=phases, factors=factors[:-1].T, offsets=factors[-1])

    def forward(self, q: Tensor) -> Tensor:
        waves = torch.sin(nn.functional.linear(q, self.sums, self.phases))
        return nn.functional.linear(waves, self.factors, self.offsets).reshape(len(q), 4, -1)
