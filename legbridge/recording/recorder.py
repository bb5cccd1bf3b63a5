"""Record messages and keep the black box, for one append a message in the control loop.

A thread does the rest. It shares the interpreter's lock with the control loop, so it
works in short spells.
"""

from __future__ import annotations

import errno
import json
import logging
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple

from legbridge.errors import InputError
from legbridge.recording import black_box as box
from legbridge.recording.black_box import RecordedMessage
from legbridge.recording.mcap_file import McapFile, is_reusable, new_recording, unusable

_PERIOD = 0.25  # s between batches
# SIGKILL can cost this much. Each flush adds to the index, which is held in memory.
_FLUSH_PERIOD = 1.0  # s
# Damping goes out first, and so it is on the record.
_SAVE_DELAY = 0.5  # s from a fault to its black box
_BACKLOG = 20_000  # messages, about 15 s, beyond which a stalled disk loses the oldest
_SPELL = 32  # messages written at a time, which takes about 0.2 ms
_PAUSE = 0.0003  # s after each spell
_CLOSE_WITHIN = 4.0  # s; ros2 launch turns to SIGTERM after 5
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)
_log = logging.getLogger(__name__)


class _PendingBlackBox(NamedTuple):
    reason: str
    due: float
    """Monotonic time, s."""


class Recorder:
    """Writes all messages to `record`, and the latest to `black_box` on demand.

    `record` is a file, a folder or a pattern, and `black_box` is a folder. Either may
    be None. A mistake in `record` raises `InputError` at once. A full disk, a read-only
    folder and all later trouble only reach `warn`, mostly from the thread. In
    simulated time there is no thread, and the caller itself calls `write` now and then.
    """

    def __init__(
        self,
        record: str | Path | None,
        black_box: str | Path | None,
        metadata: Mapping[str, Any],
        warn: Callable[[str], Any] = _log.warning,
        inform: Callable[[str], Any] = _log.info,
        in_background: bool = True,
    ) -> None:
        self.warning: str | None = None
        """The latest trouble, for diagnostics."""
        self.path: Path | None = None
        """The recording's file, while there is one."""
        self._warn = warn
        self._inform = inform
        self._folder = Path(black_box).expanduser() if black_box else None
        self._metadata: dict[str, Any] = {}
        self._descriptions: deque[dict[str, Any]] = deque()
        self._queue: deque[RecordedMessage] = deque(maxlen=_BACKLOG)
        self._requests: deque[tuple[Callable[[], Path], Future[Path]]] = deque()
        self._latched = {box.DESCRIPTION}
        self._last_latched: dict[str, RecordedMessage] = {}
        self._history = box.RecentMessages()
        self._pending: _PendingBlackBox | None = None
        self._file: McapFile | None = None
        self._flushed_at = 0.0
        self._closing = threading.Event()
        self.describe(**metadata)
        if record:
            self._open_at_start(record)
        if self._folder:
            self._try_folder(self._folder)
        self._thread: threading.Thread | None = None
        if in_background:
            self._thread = threading.Thread(None, self._run, "recorder", daemon=True)
            self._thread.start()

    def channel(
        self, topic: str, kind: str, latched: bool = False
    ) -> Callable[[int, bytes], None]:
        """A function that records CDR bytes, with their time in ns.

        A file that starts later has a `latched` topic's last message.
        """
        if latched:
            self._latched.add(topic)
        append = self._queue.append
        return lambda time, data: append((topic, kind, time, data))

    def describe(self, **changes: Any) -> None:
        """Change some of the metadata. The change holds from now, or from `time_ns`."""
        self._metadata = {**self._metadata, "time_ns": time.time_ns(), **changes}
        self._descriptions.append(self._metadata)

    def start(self, path: str | Path) -> Future[Path]:
        """Begin a recording. The result is its file, or an `InputError`."""
        return self._request(partial(self._start, path))

    def stop(self) -> Future[Path]:
        """Finish the recording. The result is its file, or an `InputError`."""
        return self._request(self._stop)

    def save_black_box(self, reason: str) -> None:
        """Return at once. Reasons within a moment share the first fault's file."""
        pending = self._pending
        if pending is None or pending.reason in box.ROUTINE:
            self._pending = _PendingBlackBox(reason, time.monotonic() + _SAVE_DELAY)

    def close(self) -> None:
        """Save a last black box and finish the recording, after the last command."""
        self._closing.set()
        if self._thread is None:
            self.write(closing=True)
            return
        self._thread.join(_CLOSE_WITHIN)
        if self._thread.is_alive():
            self._trouble("the disk is too slow: the recording's end may be missing")

    def write(self, closing: bool = False) -> None:
        """Do all that has been asked for since the last call."""
        # Counted first, so that all that came before a request is in the batch.
        requests = len(self._requests)
        batch = self._next_batch()
        if batch and self._folder:
            self._history.add(batch, self._latched, time.monotonic())
        self._record(batch)
        for _ in range(requests):
            self._answer(*self._requests.popleft())
        if closing:
            self._record([], close=True)
        self._save_if_due(closing)

    def _request(self, work: Callable[[], Path]) -> Future[Path]:
        future: Future[Path] = Future()
        if self._closing.is_set():
            future.set_exception(InputError("the recorder has closed"))
        else:
            self._requests.append((work, future))
        return future

    def _open(self, path: str | Path) -> McapFile:
        self._file = new_recording(path)
        self.path = self._file.path.absolute()
        self._inform(f"recording to {self._file.path}")
        return self._file

    def _open_at_start(self, path: str | Path) -> None:
        try:
            self._open(path)
        except OSError as error:
            tolerated = _DISK_FULL + _READ_ONLY if is_reusable(path) else _DISK_FULL
            if error.errno not in tolerated:
                raise unusable(path, error) from None
            self._trouble(f"not recording to {path}: {error.strerror}")

    def _try_folder(self, folder: Path) -> None:
        """Warn now, while there is still no fault whose black box would be lost."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            self._trouble(
                f"no black box can be saved in {folder}: {error.strerror}; "
                "set record.folder to a folder that can be written"
            )

    def _run(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_PERIOD)
            self.write(closing)

    def _next_batch(self) -> list[RecordedMessage]:
        waiting = len(self._queue)
        if waiting == _BACKLOG:
            self._trouble("the disk cannot keep up: the recording has a gap")
        batch = []
        while self._descriptions:
            metadata = self._descriptions.popleft()
            text = json.dumps(metadata, default=str)
            batch.append((box.DESCRIPTION, "", metadata["time_ns"], text.encode()))
        batch += [self._queue.popleft() for _ in range(waiting)]
        for entry in batch:
            if entry[0] in self._latched:
                self._last_latched[entry[0]] = entry
        return batch

    @staticmethod
    def _answer(work: Callable[[], Path], future: Future[Path]) -> None:
        try:
            future.set_result(work())
        except InputError as error:
            future.set_exception(error)

    def _start(self, path: str | Path) -> Path:
        if self._file:
            raise InputError(f"already recording to {self.path}; stop that first")
        try:
            file = self._open(path)
        except OSError as error:
            raise unusable(path, error) from None
        self._flushed_at = 0.0
        entries = box.restamped(self._last_latched.values(), time.time_ns())
        if not self._record(entries):
            raise InputError(self.warning)
        return file.path.absolute()

    def _stop(self) -> Path:
        path = self.path
        if path is None:
            raise InputError("nothing is being recorded")
        if not self._record([], close=True):
            raise InputError(self.warning)
        self.path = None
        self._inform(f"recording saved to {path}")
        return path

    def _record(self, batch: list[RecordedMessage], close: bool = False) -> bool:
        """Add `batch` to the recording, if there is one, and say whether it worked."""
        file = self._file
        if file is None:
            return False
        try:
            self._write(file, batch)
            if close:
                self._file = None
                file.close()
            elif time.monotonic() - self._flushed_at >= _FLUSH_PERIOD:
                self._flushed_at = time.monotonic()
                file.flush()
        except OSError as error:
            self._file = None
            self.path = None
            self._trouble(f"recording to {file.path} has stopped: {error.strerror}")
            return False
        return True

    def _save_if_due(self, closing: bool) -> None:
        pending = self._pending
        if not closing and (pending is None or time.monotonic() < pending.due):
            return
        self._pending = None
        if self._folder and self._history:
            self._save(self._folder, pending.reason if pending else box.EXIT)

    def _save(self, folder: Path, reason: str) -> None:
        try:
            file = box.new_file(folder, reason)
            for batch in self._history.batches():
                self._write(file, batch, reason=reason)
                file.flush()
            file.close()
            self._inform(f"black box saved to {file.path}")
            box.prune(folder)
        except OSError as error:
            problem = f"the black box could not be saved in {folder}"
            self._trouble(f"{problem}: {error.strerror}")

    def _write(
        self, file: McapFile, batch: list[RecordedMessage], **metadata: str
    ) -> None:
        for number, (topic, kind, stamp, data) in enumerate(batch, 1):
            if topic == box.DESCRIPTION:
                file.describe({**json.loads(data), **metadata})
            else:
                file.add(topic, kind, stamp, data)
            if number % _SPELL == 0 and self._thread and not self._closing.is_set():
                time.sleep(_PAUSE)

    def _trouble(self, message: str) -> None:
        if message != self.warning:
            self.warning = message
            self._warn(message)
