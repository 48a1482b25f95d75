"""Reads outputs from the topics. A cursor holds every offset, so any gateway can continue it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError, OffsetOutOfRangeError
from msgspec import Struct

from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.feed import NOW
from inkgate_streams.gateway.outputs.merging import Fetched, Place, Window, merge
from inkgate_streams.gateway.outputs.pages import (
    PAGE_BYTES,
    Page,
    Stream,
    foreign,
    missed,
    read_cursor,
    write_cursor,
)
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.kafka.admin import open_admin
from inkgate_streams.kafka.connection import client_options
from inkgate_streams.kafka.numbering import NUMBER_HEADER
from inkgate_streams.kafka.tasks import running
from inkgate_streams.settings import Connection

log = logging.getLogger(__name__)

_TOPICS = {Stream.FEED: (topics.JUDGED, topics.ENROL_READY), Stream.VERDICTS: (topics.QUALITY,)}
_LOOK_EVERY_S = 0.03
_ANSWER_WITHIN_S = 10
_JSON = msgspec.json.Decoder(msgspec.Raw)

Offsets = dict[TopicPartition, int]


class _Places(Struct, array_like=True):
    """A reader's place in each partition, and the partition whose `turn` it is."""

    partitions: list[Place]
    turn: int = 0


class TopicReader:
    """One stream of the topics.

    It connects on first use, so a gateway whose login may not read these topics still serves
    tills. All requests take turns on its one consumer, and hold nothing while they wait.
    """

    def __init__(self, connection: Connection, stream: Stream) -> None:
        self._connection = connection
        self._stream = stream
        self._turn = asyncio.Lock()
        self._clients = AsyncExitStack()
        self._logs: list[list[TopicPartition]] = []
        self._ends: Offsets = {}
        self._looked_at = 0.0
        self._complaint = ""

    async def close(self) -> None:
        """Disconnect, without waiting for a broker that may be gone."""
        await self._clients.aclose()

    async def read(self, cursor: str, limit: int) -> Page:
        """Give the events after a cursor, from each partition in turn."""
        async with self._connected():
            page, places = Page(limit), await self._places_of(cursor)
            await self._fill(page, places)
            # An empty page tells a new reader that it has every triplet, so it must not come while
            # an open transaction holds some of them back.
            while not (page.events or page.has_more) and any(
                place.backlog and not place.has_skipped for place in places.partitions
            ):
                await asyncio.sleep(_LOOK_EVERY_S)
                await self._look()
                await self._fill(page, places)
            page.cursor = write_cursor(self._origin, places)
        self._complaint = ""
        return page

    async def wait(self, cursor: str) -> None:
        """Return once a log ends after the cursor. All who wait share one look at the ends."""
        places = read_cursor(cursor, self._origin, _Places).partitions
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            async with self._connected():
                if time.monotonic() >= self._looked_at + _LOOK_EVERY_S:
                    await self._look()
            if any(map(self._is_behind, places, self._logs)):
                return

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[None]:
        """Take a turn on the consumer, and make any trouble with Kafka an HTTP error."""
        async with self._turn:
            try:
                async with asyncio.timeout(_ANSWER_WITHIN_S):
                    if not self._logs:
                        await self._connect()
                    yield
            except OffsetOutOfRangeError:
                raise missed() from None
            except (KafkaError, InkgateError, TimeoutError) as error:
                self._logs = []  # The next request starts with new clients.
                cause = str(error) if isinstance(error, InkgateError) else type(error).__name__
                names = " and ".join(topic.name for topic in _TOPICS[self._stream])
                if self._complaint != cause:
                    self._complaint = cause
                    log.warning("Cannot read %s: %s", names, cause)
                raise ProblemError(503, f"Cannot read {names}: the log says why") from None

    async def _connect(self) -> None:
        connection, read = self._connection, _TOPICS[self._stream]
        await self.close()
        async with open_admin(connection) as admin:
            count = admin.partitions(read)
            cluster_id = (await admin.client.describe_cluster()).get("cluster_id")
        self._origin = f"{self._stream} {cluster_id} {connection.prefix} {count}"
        logs = [[TopicPartition(t.under(connection.prefix), n) for t in read] for n in range(count)]
        # The second sees where a log ends with its open transaction, and fetches nothing.
        self._reader, self._prober = (
            await self._consumer("read_committed", logs),
            await self._consumer("read_uncommitted", logs),
        )
        self._logs = logs

    async def _consumer(self, isolation: str, logs: list[list[TopicPartition]]) -> AIOKafkaConsumer:
        consumer = AIOKafkaConsumer(
            **client_options(self._connection),
            isolation_level=isolation,
            auto_offset_reset="none",
            fetch_max_wait_ms=5,
            max_partition_fetch_bytes=PAGE_BYTES,
        )
        await self._clients.enter_async_context(running(consumer))
        consumer.assign([one for own in logs for one in own])
        for one in consumer.assignment():
            consumer.seek(one, 0)
            consumer.pause(one)
        return consumer

    async def _look(self) -> None:
        self._looked_at = time.monotonic()
        self._ends = await self._reader.end_offsets([one for own in self._logs for one in own])

    def _is_behind(self, place: Place, logs: list[TopicPartition]) -> bool:
        return any(at < self._ends[one] for at, one in zip(place.offsets, logs, strict=True))

    async def _places_of(self, cursor: str) -> _Places:
        await self._look()
        ends = [[self._ends[one] for one in own] for own in self._logs]
        if cursor == NOW:
            written = await self._prober.end_offsets([*self._ends])
            backlogs = [[written[one] for one in own] for own in self._logs]
            return _Places(
                [Place(*each, has_skipped=True) for each in zip(ends, backlogs, strict=True)]
            )
        if not cursor:
            starts = await self._reader.beginning_offsets([*self._ends])
            firsts = [[starts[one] for one in own] for own in self._logs]
            return _Places([*map(Place, firsts, ends)])
        places = read_cursor(cursor, self._origin, _Places)
        if [len(place.offsets) for place in places.partitions] != [*map(len, ends)]:
            raise foreign()
        for place, own in zip(places.partitions, ends, strict=True):
            if any(at > end for at, end in zip(place.offsets, own, strict=True)):
                raise foreign()
        return places

    async def _fill(self, page: Page, places: _Places) -> None:
        for _ in self._logs:
            if page.is_full:
                page.has_more = True
                return
            number = places.turn % len(self._logs)
            place, logs, places.turn = places.partitions[number], self._logs[number], number + 1
            if self._is_behind(place, logs):
                await self._read_partition(place, logs, page)
            if not place.is_in_backlog(place.offsets):
                place.backlog = []

    async def _read_partition(self, place: Place, logs: list[TopicPartition], page: Page) -> None:
        windows = await self._fetch(dict(zip(logs, place.offsets, strict=True)))
        if self._stream is Stream.VERDICTS:
            while windows[0].records and not page.is_full:
                if (record := windows[0].records.popleft()).value:
                    page.add("verdict", record.user_id, record.value)
        else:
            merge(place, windows[0], windows[1], page)
            if not page.is_full and any(window.records for window in windows):
                # A commit reaches the two logs at different moments, but all of its records were
                # written before it reached either.
                written = await self._prober.end_offsets(logs)
                for window, one in zip(windows, logs, strict=True):
                    window.is_whole = window.end >= written[one]
                merge(place, windows[0], windows[1], page)
        before, place.offsets = place.offsets, [window.position for window in windows]
        page.has_more |= place.offsets != before and self._is_behind(place, logs)

    async def _fetch(self, offsets: Offsets) -> list[Window]:
        """Fetch once from each log that has records from its offset on."""
        reader, windows = self._reader, {one: Window(at) for one, at in offsets.items()}
        wanted = {one for one, at in offsets.items() if at < self._ends[one]}
        try:
            for one in wanted:
                reader.seek(one, offsets[one])
                reader.resume(one)
            while wanted:
                fetched = await reader.getmany(*wanted, timeout_ms=10)
                for one in [*wanted]:
                    window = windows[one]
                    window.end = await reader.position(one)
                    window.is_cut = window.end < self._ends[one]
                    window.records += filter(None, map(_read, fetched.get(one, ())))
                    if window.records or not window.is_cut:
                        reader.pause(one)
                        wanted.remove(one)
        finally:
            reader.pause(*offsets)
        return [*windows.values()]


def _read(record: ConsumerRecord) -> Fetched | None:
    """Read a record, unless it is none of the gate's events, which would spoil a whole page."""
    with suppress(ValueError, TypeError, RecursionError):
        if record.key and (record.value is None or _JSON.decode(record.value)):
            headers = dict(record.headers)
            return Fetched(
                record.offset,
                record.timestamp,
                record.key.decode(),
                record.value,
                int(headers.get(NUMBER_HEADER, 0)),
                int(headers.get(topics.VERSION_HEADER, 0)),
            )
    return None
