"""The last half minute of messages, kept in memory, and the folder of files saved from it."""

from __future__ import annotations

import marshal
import re
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Collection, Iterator, Tuple

import lz4.frame  # comes with mcap

from legbridge.logs.mcap_file import McapFile

Entry = Tuple[str, str, int, bytes]
"""Topic, type, time in ns, message."""

WINDOW = 31 * 10**9
"""ns: thirty seconds before a fault, and the moment after it."""
EXIT = "exit"
KEPT = 10
"""Files of faults, and as many again of exits, so that routine runs never push a fault out."""
_MOST_BATCHES = 1000  # bounds the memory even if time stands still
_NAME = re.compile(r"blackbox-(\d+)-\d{8}T\d{6}-([\w-]+)\.mcap")


class History:
    """Batches of messages, packed to save memory and to give the garbage collector nothing to scan."""

    def __init__(self) -> None:
        self._batches: deque[tuple[int, bytes, list[Entry]]] = deque()
        self._standing: dict[str, Entry] = {}

    def __bool__(self) -> bool:
        return bool(self._batches)

    def add(self, batch: list[Entry], latched: Collection[str]) -> None:
        """Keep `batch`, and forget what is too old, but for the last message on each `latched` topic."""
        now = batch[-1][2]
        packed = lz4.frame.compress(marshal.dumps(batch))
        self._batches.append((now, packed, [entry for entry in batch if entry[0] in latched]))
        while abs(now - self._batches[0][0]) > WINDOW or len(self._batches) > _MOST_BATCHES:
            self._standing.update((entry[0], entry) for entry in self._batches.popleft()[2])

    def batches(self) -> Iterator[list[Entry]]:
        for number, (_, packed, _) in enumerate(self._batches):
            batch = marshal.loads(lz4.frame.decompress(packed))
            earlier = () if number else self._standing.values()
            yield [(topic, kind, batch[0][2], data) for topic, kind, _, data in earlier] + batch


def new_file(folder: Path, reason: str) -> McapFile:
    """The next black box. They are numbered, because a robot's computer may have no working clock."""
    ending = f"{time.strftime('%Y%m%dT%H%M%S')}-{re.sub('[^A-Za-z0-9]+', '_', reason)[:40] or 'fault'}.mcap"
    number = max((number for number, _, _ in _saved(folder)), default=0) + 1
    try:
        return McapFile(folder / f"blackbox-{number:04d}-{ending}", exclusive=True)
    except FileExistsError:  # a second bridge, stopped in the same moment
        return McapFile(folder / f"blackbox-{number + 1:04d}-{ending}", exclusive=True)


def prune(folder: Path) -> None:
    """Delete the oldest black boxes, and nothing that was renamed."""
    saved = sorted(_saved(folder))
    for exits in (True, False):
        for path in [path for _, reason, path in saved if (reason == EXIT) == exits][:-KEPT]:
            with suppress(OSError):
                path.unlink()


def _saved(folder: Path) -> list[tuple[int, str, Path]]:
    matches = ((_NAME.fullmatch(path.name), path) for path in folder.glob("blackbox-*.mcap"))
    return [(int(match[1]), match[2], path) for match, path in matches if match]
