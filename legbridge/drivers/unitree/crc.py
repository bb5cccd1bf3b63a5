"""Unitree's checksum, which covers a message as a padded C struct, not as it travels.

It is CRC-32/MPEG-2 over the struct's 32-bit words, each from its top bit down, without
the last word.
"""

from __future__ import annotations

import struct
import zlib
from typing import Iterator

import numpy as np

from legbridge.drivers.wire.cdr import CdrLayout
from legbridge.drivers.wire.definitions import DEFINITIONS, PRIMITIVES

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# The offset of a byte that is zero in every message: the first of the CDR header.
_PADDING = 0


def _alignment(kind: str) -> int:
    if kind in PRIMITIVES:
        return struct.calcsize(PRIMITIVES[kind])
    return max(_alignment(member.kind) for member in DEFINITIONS[kind])


def _lay_out(kind: str, offsets: Iterator[int], sources: list[int]) -> None:
    """Extend `sources` with the CDR offset of each byte of `kind` as a C struct."""
    alignment = _alignment(kind)
    sources += [_PADDING] * (-len(sources) % alignment)
    if kind in PRIMITIVES:
        start = next(offsets)
        sources += range(start, start + alignment)
        return
    for member in DEFINITIONS[kind]:
        for _ in range(member.length or 1):
            _lay_out(member.kind, offsets, sources)
    sources += [_PADDING] * (-len(sources) % alignment)


class Checksum:
    """The CRC of a fixed-size message whose last field is ``crc``."""

    def __init__(self, layout: CdrLayout) -> None:
        sources: list[int] = []
        offsets = sorted(offset for some in layout.offsets.values() for offset in some)
        _lay_out(layout.kind, iter(offsets), sources)
        self._sources = np.array(sources[:-4]).reshape(-1, 4)[:, ::-1].ravel()
        self.place = slice(layout.offsets["crc"][0], len(layout.template))

    def _compute(self, data: bytes | bytearray) -> bytes:
        # zlib's CRC is the mirror image of this one, and inverts its result.
        words = np.frombuffer(data, np.uint8).take(self._sources).tobytes()
        mirrored = zlib.crc32(words.translate(_MIRRORED)) ^ 0xFFFFFFFF
        return mirrored.to_bytes(4, "big").translate(_MIRRORED)

    def matches(self, data: bytes) -> bool:
        return self._compute(data) == data[self.place]

    def unset(self, data: bytes) -> bool:
        """Whether the sender left the CRC at zero, as Unitree's own simulator does."""
        return not any(data[self.place])

    def sealed(self, buffer: bytearray) -> bytes:
        """The message in `buffer`, with its CRC filled in."""
        buffer[self.place] = self._compute(buffer)
        return bytes(buffer)
