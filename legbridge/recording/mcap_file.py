"""Write an MCAP file that is always complete, even after SIGKILL or a full disk."""

from __future__ import annotations

import errno
import fcntl
import itertools
import json
import os
import re
import stat
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Mapping, cast

from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from legbridge.drivers.wire.definitions import ros_name
from legbridge.errors import InputError
from legbridge.files import version
from legbridge.recording.format import FORMAT_VERSION, RECORD_NAME, schema_text

_ENDING = (
    struct.pack("<BQI", Opcode.DATA_END, 4, 0)
    + struct.pack("<BQ20x", Opcode.FOOTER, 20)
    + MCAP0_MAGIC
)
"""Ends a file that has no index. Each write puts it after its data, over the last."""

_NAME_IN_FOLDER = "legbridge-%Y%m%dT%H%M%S.mcap"
# Only these, so that a name such as 50%_speed.mcap means itself.
_TIME_FIELD = re.compile("%[YymdHMSFT]")


class _Output:
    """Holds what the MCAP writer emits until it is whole records."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._size = 0
        self._pending = bytearray()

    def write(self, data: bytes) -> None:
        self._pending += data

    def tell(self) -> int:
        return self._size + len(self._pending)

    def flush(self) -> None:
        """Nothing reaches the disk before `commit`."""

    def commit(self, ending: bytes) -> None:
        data = memoryview(self._pending + ending)
        written = 0
        try:
            while written < len(data):
                written += os.pwrite(
                    self.descriptor, data[written:], self._size + written
                )
        except OSError:
            # Go back to the last good state, in space that the file already has.
            with suppress(OSError):
                os.ftruncate(self.descriptor, self._size and self._size + len(_ENDING))
                if self._size:
                    os.pwrite(self.descriptor, _ENDING, self._size)
            raise
        self._size = self.tell()
        self._pending = bytearray()


def _open_unused(path: Path, exclusive: bool) -> int:
    """A descriptor of a file that is empty, and that no other recorder has open."""
    with suppress(FileExistsError):  # a file in the folder's place: opening says so
        path.parent.mkdir(parents=True, exist_ok=True)
    # Without O_NONBLOCK, opening a named pipe would wait for a reader.
    flags = os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK | (os.O_EXCL if exclusive else 0)
    descriptor = os.open(path, flags, 0o666)
    if stat.S_ISREG(os.fstat(descriptor).st_mode) and not _claim(descriptor):
        os.close(descriptor)
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    return descriptor


def _claim(descriptor: int) -> bool:
    """The lock covers the moment in which another recorder's file is still empty."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # some network file systems have no locks
        if error.errno == errno.EWOULDBLOCK:
            return False
    return os.fstat(descriptor).st_size == 0


class McapFile:
    """A recording in the ``ros2`` profile, which never replaces data.

    An existing empty file or a device is used unless `exclusive` is set. After an
    `OSError` the file is closed with all that was flushed, or removed.
    """

    def __init__(self, path: Path, exclusive: bool = False) -> None:
        self.path = path
        self._output = _Output(_open_unused(path, exclusive))
        self._writer = Writer(
            cast(BinaryIO, self._output),
            chunk_size=1 << 22,
            compression=CompressionType.ZSTD,
        )
        self._writer.start("ros2", f"legbridge {version()}")
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}

    def describe(self, metadata: Mapping[str, Any]) -> None:
        """Add a metadata record. Values that are not text are stored as JSON."""
        texts = {
            name: item if isinstance(item, str) else json.dumps(item, default=str)
            for name, item in metadata.items()
        }
        texts.update(format_version=str(FORMAT_VERSION), version=version())
        self._writer.add_metadata(RECORD_NAME, texts)

    def add(self, topic: str, kind: str, time: int, data: bytes) -> None:
        """Add a CDR message that arrived at `time`, in ns."""
        if topic not in self._channels:
            if kind not in self._schemas:
                self._schemas[kind] = self._writer.register_schema(
                    ros_name(kind), "ros2msg", schema_text(kind).encode()
                )
            qos = {"offered_qos_profiles": ""}  # ros2 bag looks for it
            self._channels[topic] = self._writer.register_channel(
                topic, "cdr", self._schemas[kind], qos
            )
        self._writer.add_message(self._channels[topic], time, data, time)

    def flush(self) -> None:
        self._writer.flush()
        self._commit(_ENDING)

    def close(self) -> None:
        """Write the index, and wait for the disk."""
        self.flush()
        self._writer.finish()
        self._commit(b"")
        with suppress(OSError):  # not every kind of file can be synchronised
            os.fsync(self._output.descriptor)
        os.close(self._output.descriptor)

    def _commit(self, ending: bytes) -> None:
        try:
            self._output.commit(ending)
        except OSError:
            os.close(self._output.descriptor)
            if self.path.is_file() and not self.path.stat().st_size:
                self.path.unlink()
            raise


def is_reusable(path: str | Path) -> bool:
    """Whether `path` is a folder or a pattern, which gives a new file for each run."""
    return _is_folder(path) or bool(_TIME_FIELD.search(str(path)))


def new_recording(path: str | Path) -> McapFile:
    """Raises `OSError`, which is `FileExistsError` if `path` names one earlier file."""
    target = Path(path).expanduser()
    if not is_reusable(path):
        return McapFile(target)
    if _is_folder(path):
        target /= _NAME_IN_FOLDER
    now = time.localtime()
    first = Path(
        _TIME_FIELD.sub(lambda field: time.strftime(field[0], now), str(target))
    )
    # A computer with no working clock starts at the same time each day.
    target = first
    numbers = itertools.count(2)
    while True:
        with suppress(FileExistsError):
            return McapFile(target, exclusive=True)
        target = first.with_name(f"{first.stem}-{next(numbers)}{first.suffix}")


def unusable(path: str | Path, error: OSError) -> InputError:
    """The message for an error of `new_recording`."""
    if isinstance(error, FileExistsError):
        return InputError(
            f"{path}: exists, and a recording is never overwritten; choose another "
            "name, or give a folder such as runs/ for a new file at each start"
        )
    problem = f"{path}: cannot be written ({error.strerror})"
    return InputError(f"{problem}; choose another place")


def _is_folder(path: str | Path) -> bool:
    return str(path).endswith("/") or os.path.isdir(os.path.expanduser(path))
