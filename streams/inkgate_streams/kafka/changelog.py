"""A worker's copy of one partition of the state, and how it follows the changelog.

Rows reach the copy only once they are committed, together with the offset that they reflect. So
the copy is never ahead of the changelog, and whatever a crash loses is read from there again.
"""

import asyncio
import logging
import math
import os
import shutil
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.topics import STATE
from inkgate_streams.kafka.admin import Cluster
from inkgate_streams.kafka.connection import client_options
from inkgate_streams.kafka.tasks import running
from inkgate_streams.kafka.transaction import Commit, Committer
from inkgate_streams.settings import Connection
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import Changes, pack
from inkgate_streams.store import DamagedStoreError, DiskStore

log = logging.getLogger(__name__)

POSITION_KEY = keys.LOCAL + b"position"
_SILENCE_S = 30


class Origin(Struct):
    """A changelog's first row. `id` tells it from any other changelog of the same name."""

    format: int
    partitions: int
    id: bytes


class Position(Struct, array_like=True):
    """Which changelog a copy follows, how far, and when it was last known to be whole."""

    origin: bytes = b""
    offset: int = 0
    whole_at_ms: int = 0


_ORIGIN, _POSITION = Decoder(Origin), Decoder(Position)


class LocalCopy:
    """The copy in a folder. `current_at` is the monotonic time when it was last up to date."""

    def __init__(self, folder: Path, number: int, connection: Connection, cluster: Cluster) -> None:
        self._folder = folder
        self._connection = connection
        self._cluster = cluster
        self._changelog = TopicPartition(STATE.under(connection.prefix), number)
        self.current_at = -math.inf
        try:
            self._open()
        except DamagedStoreError as error:
            self.rebuild(error)

    async def take_over(
        self, committer: Committer, on_progress: Callable[[], None] = lambda: None
    ) -> None:
        """Catch up with all that former owners committed, which is all that precedes a marker."""
        marker = await committer.commit({keys.OWNER: b""})
        async with self._reader() as reader:
            if not await self._resume(reader, marker.end_offset):
                origin = Origin(keys.TABLE_FORMAT, self._cluster.partitions, os.urandom(16))
                marker = await committer.commit({keys.ORIGIN: pack(origin)})
                await self._resume(reader, marker.end_offset)
            while self.position.offset < marker.end_offset:
                await self._read(reader, marker.end_offset)
                on_progress()
        self.apply({}, self.position.offset, is_current=True)

    async def mark(self, committer: Committer) -> Commit:
        """Commit a marker as the owner, which tells the broker's time."""
        marker = await committer.commit({keys.OWNER: b""})
        self.apply({}, marker.end_offset, is_current=True)
        return marker

    async def follow(self) -> None:
        """Keep up with the partition's owner, for ever."""
        async with self._reader() as reader:
            while not await self._resume(reader, await self._end(reader)):
                await asyncio.sleep(0.5)
            while True:
                end, asked_at = await self._end(reader), time.monotonic()
                while self.position.offset < end or time.monotonic() < asked_at + 0.5:
                    await self._read(reader, end)
                    await asyncio.sleep(0.05 if self.position.offset >= end else 0)
                self.current_at = asked_at
                if abs(_wall_ms() - self.position.whole_at_ms) > 60_000:
                    self.apply({}, self.position.offset, is_current=True)

    def apply(self, changes: Changes, offset: int, *, is_current: bool) -> None:
        """Write committed rows, and the changelog's offset after them."""
        if offset < self.position.offset:
            raise LookupError(f"{self._changelog.topic} has been created anew")
        whole_at_ms = _wall_ms() if is_current else self.position.whole_at_ms
        self._write(changes, Position(self.position.origin, offset, whole_at_ms))

    async def until_uncongested(self) -> None:
        """Wait, since a write that blocked would hold up other partitions and the heartbeats."""
        await asyncio.sleep(0)
        while self.store.is_congested:
            await asyncio.sleep(0.02)

    @property
    def first_format(self) -> int:
        """The format in which the changelog was begun."""
        return _ORIGIN.decode(self.store.get(keys.ORIGIN) or b"").format

    def rebuild(self, cause: object) -> None:
        """Start again from nothing."""
        log.warning("Rebuilding %s from the changelog: %s", self._folder, cause)
        self.delete()
        self._open()

    def delete(self) -> None:
        """Close the copy, and delete its files."""
        if hasattr(self, "store"):
            self.store.close()
        shutil.rmtree(self._folder)

    def _open(self) -> None:
        self.store = DiskStore(self._folder, durable=False)
        row = self.store.get(POSITION_KEY)
        self.position, self.current_at = _POSITION.decode(row) if row else Position(), -math.inf

    def _write(self, changes: Changes, position: Position) -> None:
        self.store.apply({**changes, POSITION_KEY: pack(position)})
        self.position = position

    @asynccontextmanager
    async def _reader(self) -> AsyncIterator[AIOKafkaConsumer]:
        async with running(changelog_reader(self._connection)) as reader:
            reader.assign([self._changelog])
            yield reader

    async def _end(self, reader: AIOKafkaConsumer) -> int:
        return int((await reader.end_offsets([self._changelog]))[self._changelog])

    async def _resume(self, reader: AIOKafkaConsumer, end: int) -> bool:
        """Seek to where the copy left off, unless the changelog has not begun."""
        origin = await find_origin(reader, self._changelog, end, self._cluster.partitions)
        if origin is None:
            return False
        position = self.position
        if position.origin:
            if position.origin != origin.id or position.offset > end:
                self.rebuild("it is a copy of another log")
            elif abs(_wall_ms() - position.whole_at_ms) > self._cluster.tombstone_retention_ms / 2:
                self.rebuild("it is so old that it may have missed deletions")
        if not self.position.origin:
            self._write({}, Position(origin.id, 0, _wall_ms()))
        reader.seek(self._changelog, self.position.offset)
        return True

    async def _read(self, reader: AIOKafkaConsumer, end: int) -> None:
        """Apply one fetch. Unless the copy has reached `end`, there has to be one."""
        async with asyncio.timeout(_SILENCE_S):
            while True:
                records = (await reader.getmany(timeout_ms=100)).get(self._changelog, ())
                if (offset := await reader.position(self._changelog)) != self.position.offset:
                    break
                if offset >= end:
                    return
        self.apply({record.key: record.value for record in records}, offset, is_current=False)
        await self.until_uncongested()


def changelog_reader(connection: Connection) -> AIOKafkaConsumer:
    """Make a consumer for the committed rows of a changelog."""
    return AIOKafkaConsumer(
        **client_options(connection),
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        fetch_max_wait_ms=100,
        max_partition_fetch_bytes=2**21,
    )


async def find_origin(
    reader: AIOKafkaConsumer, changelog: TopicPartition, end: int, partitions: int
) -> Origin | None:
    """Read a changelog's first row, and refuse a table that this worker would damage."""
    reader.seek(changelog, (await reader.beginning_offsets([changelog]))[changelog])
    async with asyncio.timeout(2 * _SILENCE_S):
        while await reader.position(changelog) < end:
            for record in (await reader.getmany(timeout_ms=100, max_records=8)).get(changelog, ()):
                if record.key == keys.ORIGIN:
                    return _checked(_ORIGIN.decode(record.value), changelog.topic, partitions)
                if record.key != keys.OWNER:
                    raise InkgateError(
                        f"The start of {changelog.topic} partition {changelog.partition} is "
                        "missing: its cleanup.policy must be compact, and only the gate may write "
                        "to it"
                    )
    return None


async def check_table(connection: Connection, partitions: int) -> None:
    """Refuse a table that was begun with another partition count, or by a later release.

    A new partition has no origin to say so, so this looks at the first, which always existed.
    """
    changelog = TopicPartition(STATE.under(connection.prefix), 0)
    async with running(changelog_reader(connection)) as reader:
        reader.assign([changelog])
        end = (await reader.end_offsets([changelog]))[changelog]
        await find_origin(reader, changelog, end, partitions)


def check_partition_count(topic: str, before: int, now: int) -> None:
    """Refuse a topic that has gained partitions. A starting broker may report too few."""
    if now > before:
        raise InkgateError(
            f"The partition count of {topic} has changed from {before} to {now}, "
            "which would split users' state"
        )


def _checked(origin: Origin, topic: str, partitions: int) -> Origin:
    if origin.format > keys.TABLE_FORMAT:
        raise InkgateError(f"{topic} is in format {origin.format}, from a later release of inkgate")
    check_partition_count(topic, origin.partitions, partitions)
    return origin


def _wall_ms() -> int:
    return time.time_ns() // 10**6
