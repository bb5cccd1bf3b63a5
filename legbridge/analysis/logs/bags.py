"""Containers of ROS messages: MCAP files, whole or cut short, and ``ros2 bag``'s."""

from __future__ import annotations

import logging
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Collection, Iterable, Iterator, NamedTuple, Protocol

from mcap import records
from mcap.reader import SeekingReader
from mcap.records import McapRecord
from mcap.stream_reader import StreamReader

from legbridge.errors import InputError
from legbridge.recording.format import RECORD_NAME, Metadata

INDEX = "metadata.yaml"
_LARGEST_RECORD = 1 << 28  # bytes; a damaged length must not be allocated
_log = logging.getLogger(__name__)


class Topic(NamedTuple):
    kind: str
    """As ``package/Name``."""
    messages: int


class Contents(NamedTuple):
    topics: dict[str, Topic]
    """Those with any message, by name."""
    metadata: tuple[Metadata, ...] = ()
    """The records that a bridge wrote, in order."""


class Bag(Protocol):
    path: Path

    def contents(self) -> Contents: ...

    def messages(self, topics: Collection[str]) -> Iterator[tuple[int, str, bytes]]:
        """Arrival time in ns, topic and bytes, in the order stored."""


def open_folder(path: Path) -> Bag:
    """A bag's folder. One whose recorder was killed has no index."""
    if (path / INDEX).is_file():
        return RosBag(path)
    parts = [*path.glob("*.mcap"), *path.glob("*.db3")]
    if len(parts) != 1:
        raise InputError(
            f"is a folder with no {INDEX}; name one file in it, "
            "or run ros2 bag reindex if it is a bag"
        )
    return Mcap(parts[0]) if parts[0].suffix == ".mcap" else RosBag(parts[0])


def _topics(found: Iterable[tuple[str, str, int]]) -> dict[str, Topic]:
    """From the name, the type and the number of messages of each channel."""
    counts: Counter[tuple[str, str]] = Counter()
    for topic, kind, count in found:
        counts[topic, kind.replace("/msg/", "/")] += count
    return {
        topic: Topic(kind, count) for (topic, kind), count in counts.items() if count
    }


class Mcap:
    """Read from the front, so that all before any damage is kept."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def topics(self) -> dict[str, Topic]:
        return self.contents().topics

    def contents(self) -> Contents:
        schemas = {}
        channels = {}
        metadata = []
        index, counts = self._index()
        for record in index or self.records(warn=False):
            if isinstance(record, records.Message):
                counts[record.channel_id] += 1
            elif isinstance(record, records.Channel):
                channels[record.id] = record
            elif isinstance(record, records.Schema):
                schemas[record.id] = record.name
            elif isinstance(record, records.Metadata) and record.name == RECORD_NAME:
                metadata.append(Metadata.parse(record.metadata))
        topics = _topics(
            (channel.topic, schemas[channel.schema_id], counts[channel.id])
            for channel in channels.values()
            if channel.schema_id in schemas
        )
        return Contents(topics, tuple(metadata))

    def _index(self) -> tuple[list[McapRecord], Counter[int]]:
        """The summary's records and each channel's count, or nothing without them."""
        with open(self.path, "rb") as stream, suppress(Exception):
            reader = SeekingReader(stream, record_size_limit=_LARGEST_RECORD)
            summary = reader.get_summary()
            if summary and summary.statistics and summary.channels and summary.schemas:
                found = [*summary.schemas.values(), *summary.channels.values()]
                counts = Counter(summary.statistics.channel_message_counts)
                return [*found, *reader.iter_metadata()], counts
        return [], Counter()

    def messages(self, topics: Collection[str]) -> Iterator[tuple[int, str, bytes]]:
        wanted: dict[int, str] = {}
        for record in self.records(warn=True):
            if isinstance(record, records.Message):
                if record.channel_id in wanted:
                    yield record.log_time, wanted[record.channel_id], record.data
            elif isinstance(record, records.Channel) and record.topic in topics:
                wanted[record.id] = record.topic

    def records(self, warn: bool) -> Iterator[McapRecord]:
        """All that can be read. `warn` says so if that is not the whole file."""
        with open(self.path, "rb") as stream:
            reader = StreamReader(
                stream, validate_crcs=True, record_size_limit=_LARGEST_RECORD
            )
            try:
                yield from reader.records
            except Exception:  # the parser and each decompressor have their own errors
                if warn:
                    _log.warning(
                        "warning: %s is cut short or damaged; read up to byte %d",
                        self.path,
                        stream.tell(),
                    )


class RosBag:
    """Read through rosbags, which knows each version of the index, and split bags."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def contents(self) -> Contents:
        with self._reader() as reader:
            found = [
                (one.topic, one.msgtype, one.msgcount) for one in reader.connections
            ]
        return Contents(_topics(found))

    def messages(self, topics: Collection[str]) -> Iterator[tuple[int, str, bytes]]:
        with self._reader() as reader:
            wanted = [one for one in reader.connections if one.topic in topics]
            for connection, time, data in reader.messages(wanted):
                yield time, connection.topic, bytes(data)

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        from rosbags.rosbag2 import Reader

        try:
            with Reader(self.path) as reader:
                yield reader
        except Exception as error:  # also those of SQLite and of the decompressors
            raise InputError(
                f"cannot be read as a ROS 2 bag ({error}); try ros2 bag reindex"
            ) from None
