"""Dataclasses whose arrays have one row for each moment."""

from __future__ import annotations

import dataclasses
from typing import Any, Generic, Sequence, TypeVar

import numpy as np

T = TypeVar("T", bound="Rows")


class Rows:
    """A dataclass whose arrays share their first axis."""

    time: np.ndarray

    def __len__(self) -> int:
        return len(self.time)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            name: value
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }

    def with_arrays(self: T, arrays: dict[str, Any]) -> T:
        return dataclasses.replace(self, **arrays)  # type: ignore[type-var]

    def take(self: T, rows: Any) -> T:
        """The given rows: a slice, indices or a mask."""
        return self.with_arrays(
            {name: one[rows] for name, one in self.arrays().items()}
        )

    def between(self: T, start: float, end: float) -> T:
        return self.take((self.time >= start) & (self.time <= end))

    def finite(self) -> np.ndarray:
        """Per row, whether all arrays are finite."""
        arrays = list(self.arrays().values())
        return np.isfinite(np.column_stack(arrays)).all(axis=1)

    @classmethod
    def join(cls: type[T], parts: Sequence[T]) -> T:
        """Consecutive parts of one recording, end to end."""
        arrays = {
            name: np.concatenate([vars(part)[name] for part in parts])
            for name in parts[0].arrays()
        }
        return parts[0].with_arrays(arrays)


class Accumulator(Generic[T]):
    """Joins parts as they come, without ever holding the whole twice."""

    def __init__(self) -> None:
        self._first: T | None = None
        self._buffers: dict[str, bytearray] = {}
        self._count = 0

    def __bool__(self) -> bool:
        return self._first is not None

    def add(self, part: T) -> None:
        if self._first is None:
            self._first = part
        self._count += len(part)
        for name, first in self._first.arrays().items():
            data = np.asarray(vars(part)[name], first.dtype).tobytes()
            self._buffers.setdefault(name, bytearray()).extend(data)

    def whole(self) -> T:
        assert self._first is not None
        arrays = {}
        for name, first in self._first.arrays().items():
            values = np.frombuffer(self._buffers[name], first.dtype)
            arrays[name] = values.reshape(self._count, *first.shape[1:])
        return self._first.with_arrays(arrays)
