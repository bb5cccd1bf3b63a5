"""Convert messages to and from CDR, the bytes on DDS.

`encode` and `decode` take any defined message as nested dicts. `CdrLayout` is the fast
way, for messages of a fixed size.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from typing import Any, Mapping

import numpy as np

from legbridge.drivers.wire.definitions import DEFINITIONS, PRIMITIVES, Member
from legbridge.errors import MalformedMessage

HEADER = b"\x00\x01\x00\x00"
"""Plain little-endian CDR, with no options. Alignment counts from its end."""
_BYTE_ORDERS = {b"\x00\x01": "<", b"\x00\x00": ">"}


def encode(kind: str, message: Mapping[str, Any]) -> bytes:
    """Fields left out are zero or empty, and so is the rest of a short fixed array."""
    return bytes(Writer(kind, message).buffer)


def decode(kind: str, data: bytes, views: bool = False) -> dict[str, Any]:
    """Either byte order is read. Padding, options and trailing bytes are ignored.

    With `views`, a sequence of numbers is an array that shares the memory of `data`,
    so that its length costs nothing.
    """
    start = bytes(data[:2])
    order = _BYTE_ORDERS.get(start)
    if order is None:
        raise MalformedMessage(
            f"malformed {kind}: it starts with [{start.hex(' ')}], not as plain CDR "
            "does"
        )
    try:
        return _Reader(data, order, views).message(kind)
    except (struct.error, ValueError):
        raise MalformedMessage(
            f"malformed {kind}: cut short at {len(data)} bytes; check that the "
            "sender uses this message type"
        ) from None


class Writer:
    """Serialises one message, and notes where its numbers went."""

    def __init__(self, kind: str, message: Mapping[str, Any]) -> None:
        self.buffer = bytearray(HEADER)
        self.offsets: dict[str, list[int]] = defaultdict(list)
        """Where each number starts, by a path with no indices: ``motor_state.q``."""
        self.codes: dict[str, str] = {}
        """The `struct` code, by the same paths."""
        self._message(kind, message, "")

    def _message(self, kind: str, message: Mapping[str, Any], prefix: str) -> None:
        for inner, name, length in DEFINITIONS[kind]:
            path = prefix + name
            blank = _blank(inner)
            if length is None:
                values = [message.get(name, blank)]
            else:
                values = list(message.get(name, ()))
            if length == 0:
                self._numbers("I", [len(values)])
            elif length:
                values += [blank] * (length - len(values))
            if inner in PRIMITIVES:
                self.codes[path] = PRIMITIVES[inner]
                self.offsets[path] += self._numbers(PRIMITIVES[inner], values)
            elif inner == "string":
                for text in values:
                    self._string(text)
            else:
                for value in values:
                    self._message(inner, value, f"{path}.")

    def _string(self, text: str) -> None:
        encoded = text.encode() + b"\0"
        self._numbers("I", [len(encoded)])
        self.buffer += encoded

    def _numbers(self, code: str, values: list[Any]) -> range:
        size = struct.calcsize(code)
        if values:
            self.buffer += bytes((len(HEADER) - len(self.buffer)) % size)
        start = len(self.buffer)
        self.buffer += struct.pack(f"<{len(values)}{code}", *values)
        return range(start, len(self.buffer), size)


def _blank(kind: str) -> Any:
    if kind in PRIMITIVES:
        return 0
    return "" if kind == "string" else {}


class _Reader:
    def __init__(self, data: bytes, order: str, views: bool) -> None:
        self._data = data
        self._views = views
        self._order = order
        self._offset = len(HEADER)

    def message(self, kind: str) -> dict[str, Any]:
        return {member.name: self._member(member) for member in DEFINITIONS[kind]}

    def _member(self, member: Member) -> Any:
        kind, _, length = member
        count = 1 if length is None else length
        if length == 0:  # a sequence, which begins with its length
            (count,) = self._numbers("I", 1)
        if length == 0 and kind in PRIMITIVES and self._views:
            code = PRIMITIVES[kind]
            start = self._skip(code, count)
            return np.frombuffer(self._data, self._order + code, count, start)
        if kind in PRIMITIVES:
            values = list(self._numbers(PRIMITIVES[kind], count))
        else:
            values = [
                self._string() if kind == "string" else self.message(kind)
                for _ in range(count)
            ]
        return values[0] if length is None else values

    def _string(self) -> str:
        (size,) = self._numbers("I", 1)
        return self._numbers("s", size)[0].rstrip(b"\0").decode(errors="replace")

    def _numbers(self, code: str, count: int) -> tuple[Any, ...]:
        start = self._skip(code, count)
        return struct.unpack_from(f"{self._order}{count}{code}", self._data, start)

    def _skip(self, code: str, count: int) -> int:
        """Move past some numbers, and return where they start."""
        size = struct.calcsize(code)
        padding = (len(HEADER) - self._offset) % size if count else 0
        start = self._offset + padding
        self._offset = start + count * size
        return start


class Field:
    """Some numbers of one type, anywhere in a message."""

    def __init__(self, code: str, offsets: list[int]) -> None:
        self._dtype = np.dtype(f"<{code}")
        size = self._dtype.itemsize
        self._start = offsets[0] % size
        self._index = np.array(offsets) // size
        self._count = int(self._index.max()) + 1

    def read(self, data: bytes) -> np.ndarray:
        """A copy of the numbers, in their own type."""
        return np.frombuffer(data, self._dtype, self._count, self._start)[self._index]

    def read_rows(self, messages: np.ndarray) -> np.ndarray:
        """`read` for each row of a contiguous uint8 array of messages."""
        shape = (len(messages), self._count)
        strides = (messages.shape[1], self._dtype.itemsize)
        numbers = np.ndarray(shape, self._dtype, messages.data, self._start, strides)
        return numbers[:, self._index]

    def write(self, buffer: bytearray, values: Any) -> None:
        numbers = np.frombuffer(buffer, self._dtype, self._count, self._start)
        numbers[self._index] = values


class CdrLayout:
    """Where the numbers are, if strings and sequences are as long as in `template`."""

    def __init__(self, kind: str, template: Mapping[str, Any]) -> None:
        writer = Writer(kind, template)
        self.kind = kind
        self.template = bytes(writer.buffer)
        self.offsets = dict(writer.offsets)
        self._codes = writer.codes

    def field(self, *paths: str, each: int | None = None) -> Field:
        """The numbers at `paths`, which share a type. Of an array, the first `each`."""
        (code,) = {self._codes[path] for path in paths}
        offsets = [offset for path in paths for offset in self.offsets[path][:each]]
        return Field(code, offsets)

    def conform(self, data: bytes) -> bytes:
        """A received message of fixed size, in the form that this layout reads.

        Raises `cdr.MalformedMessage` if it is not such a message.
        """
        if len(data) >= len(self.template) and data[:2] == b"\x00\x01":
            return data
        return encode(self.kind, decode(self.kind, data))
