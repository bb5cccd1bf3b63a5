"""Read an NPZ file's arrays side by side, some rows at a time, and never unpickle."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path
from typing import IO, Iterator

import numpy as np
from numpy.lib import format as npy

from legbridge.analysis.logs.columns import FIELDS, PARTS, Block, choose, given_names
from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.samples import CHUNK
from legbridge.errors import InputError, unknown_name

_COMMON_WORDS = (
    *("position", "velocity", "torque", "effort"),
    *("temperature", "orientation", "euler", "cmd_vel"),
)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


def blocks(path: Path, options: ReadOptions) -> Iterator[Block]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield from _blocks(archive, given_names(options))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"is a damaged NPZ file ({error}); copy or save it again"
        ) from None


def _blocks(archive: zipfile.ZipFile, given: dict[str, str]) -> Iterator[Block]:
    files = [name for name in archive.namelist() if name.endswith(".npy")]
    if not files:
        raise InputError(
            "is a zip archive with no NumPy arrays; "
            "unpack it, or save a spreadsheet as CSV"
        )
    names = [name[: -len(".npy")] for name in files]
    for name in given.values():
        if name not in names:
            raise unknown_name("array in --columns,", name, names)
    others = [name for name in names if name not in given.values()]
    sources = {**{name: name for name in others if name in FIELDS}, **given}
    known = {key: _Array(key, archive.open(f"{sources[key]}.npy")) for key in sources}
    usable = [key for key, array in known.items() if not array.is_something_else]
    unknown = [name for name in others if name not in usable]
    arrays = {key: known[key] for key in choose(usable, given, unknown)}
    (total,) = [array.size for key, array in arrays.items() if FIELDS[key] == "time"]
    columns = [array.blocks(total) for array in arrays.values()]
    for start, *values in zip(range(0, total, CHUNK), *columns):
        yield Block(dict(zip(arrays, values)), "row", range(start, start + CHUNK))


class _Array:
    def __init__(self, key: str, stream: IO[bytes]) -> None:
        self._key = key
        self._stream = stream
        self._width = len(PARTS[FIELDS[key]])
        if npy.read_magic(stream) == (1, 0):
            header = npy.read_array_header_1_0(stream)
        else:
            header = npy.read_array_header_2_0(stream)
        self._shape, self._is_by_column, self._dtype = header
        self.size = int(np.prod(self._shape))

    @property
    def is_something_else(self) -> bool:
        """Whether the key is a common word, and the shape shows another meaning."""
        return self._key in _COMMON_WORDS and self._shape[1:] != (self._width,)

    def blocks(self, total: int) -> Iterator[np.ndarray]:
        if self._dtype.kind not in "fiu":
            raise InputError(
                f"{self._key} holds {self._dtype}; save it as an array of numbers"
            )
        shape = (total, self._width) if self._width else (total,)
        whole = self._whole(shape)
        for start in range(0, total, CHUNK):
            count = min(CHUNK, total - start)
            if whole is None:
                rows = self._next(count * (self._width or 1))
            else:
                rows = whole[start : start + count]
            yield rows.reshape(count, *shape[1:]).astype(float)

    def _whole(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """The array, if it cannot be read row by row."""
        if self._key in ("kp", "kd") and self._shape in ((), (1,), (self._width,)):
            return np.broadcast_to(self._next(self.size), shape)
        if self._shape not in (shape, (*shape, 1)):
            raise InputError(
                f"{self._key} has shape {self._shape}; "
                f"save it as {shape}, one row for each time"
            )
        if self._is_by_column:
            return self._next(self.size).reshape(shape, order="F")
        return None

    def _next(self, count: int) -> np.ndarray:
        data = self._stream.read(count * self._dtype.itemsize)
        return np.frombuffer(data, self._dtype, count)
