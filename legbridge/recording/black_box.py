"""The last half minute of messages, kept in memory, and the files saved from it."""

from __future__ import annotations

import marshal
import re
import time
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path
from typing import Collection, Iterable, Iterator, Tuple

import lz4.frame

from legbridge.recording.mcap_file import McapFile

RecordedMessage = Tuple[str, str, int, bytes]
"""Topic, type, time in ns, message."""

DESCRIPTION = ""
"""In place of a topic: the entry's message is the run's metadata, as JSON."""
WINDOW = 31.0
"""Seconds: thirty before a fault, and the moment after it."""
_LARGEST = 200_000_000  # bytes; observations with a large image shorten the window
EXIT = "exit"
STOP = "stop"
ROUTINE = (EXIT, STOP)
"""The reasons for a black box that are not faults."""
KEPT = 10
"""Files of faults, and of each routine reason, so that routine never evicts a fault."""
_NAME = re.compile(r"blackbox-(\d+)-\d{8}T\d{6}-([\w-]+)\.mcap")


class RecentMessages:
    """Batches of messages, packed to save memory and the garbage collector's time."""

    def __init__(self) -> None:
        self._batches: deque[tuple[float, bytes, list[RecordedMessage]]] = deque()
        self._last_latched: dict[str, RecordedMessage] = {}
        self._has_messages = False
        self._size = 0

    def __bool__(self) -> bool:
        return self._has_messages

    def add(
        self, batch: list[RecordedMessage], latched: Collection[str], now: float
    ) -> None:
        """Keep `batch`, and forget what is old but the last of each `latched` topic.

        `now` is monotonic time in seconds. The entries' own stamps cannot tell their
        age, because the wall clock steps when a computer first reaches a time server.
        """
        self._has_messages |= any(entry[0] != DESCRIPTION for entry in batch)
        packed = lz4.frame.compress(marshal.dumps(batch))
        lasting = [entry for entry in batch if entry[0] in latched]
        self._batches.append((now, packed, lasting))
        self._size += len(packed)
        while len(self._batches) > 1 and (
            now - self._batches[0][0] > WINDOW or self._size > _LARGEST
        ):
            _, oldest, lasting = self._batches.popleft()
            self._size -= len(oldest)
            self._last_latched.update((entry[0], entry) for entry in lasting)

    def batches(self) -> Iterator[list[RecordedMessage]]:
        for number, (_, packed, _) in enumerate(self._batches):
            batch = marshal.loads(lz4.frame.decompress(packed))
            earlier = () if number else self._last_latched.values()
            yield restamped(earlier, batch[0][2]) + batch


def restamped(entries: Iterable[RecordedMessage], stamp: int) -> list[RecordedMessage]:
    """Latched `entries`, as they open a file that starts at `stamp`."""
    return [(topic, kind, stamp, data) for topic, kind, _, data in entries]


def new_file(folder: Path, reason: str) -> McapFile:
    """The next black box. They are numbered, since a robot's clock may not be set."""
    label = re.sub("[^A-Za-z0-9]+", "_", reason)[:40] or "fault"
    ending = f"{time.strftime('%Y%m%dT%H%M%S')}-{label}.mcap"
    number = max((number for number, _, _ in _saved(folder)), default=0) + 1
    while True:
        with suppress(FileExistsError):  # another bridge, stopped in the same moment
            return McapFile(folder / f"blackbox-{number:04d}-{ending}", exclusive=True)
        number += 1


def prune(folder: Path) -> None:
    """Delete the lowest-numbered black boxes of each kind, but no renamed one."""
    kinds: dict[str, list[Path]] = defaultdict(list)
    for _, reason, path in sorted(_saved(folder)):
        kinds[reason if reason in ROUTINE else "fault"].append(path)
    for paths in kinds.values():
        for path in paths[:-KEPT]:
            with suppress(OSError):
                path.unlink()


def _saved(folder: Path) -> list[tuple[int, str, Path]]:
    matches = (
        (_NAME.fullmatch(path.name), path) for path in folder.glob("blackbox-*.mcap")
    )
    return [(int(match[1]), match[2], path) for match, path in matches if match]
