"""Reading the committed records of whole topics or of one partition, outside any consumer group."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError, KafkaTimeoutError

from inkgate_schemas.topics import INPUTS, Topic
from inkgate_streams.kafka.admin import count_partitions
from inkgate_streams.kafka.checkpoint import Progress
from inkgate_streams.kafka.connection import client_options, connected
from inkgate_streams.kafka.landmarks import Landmarks
from inkgate_streams.settings import Connection

# More offsets than the markers of transactions take up between two records.
_LOOK_BACK = 100


class Log:
    """All partitions of some topics, and where they ended when this was opened."""

    def __init__(
        self, reader: AIOKafkaConsumer, ends: dict[TopicPartition, int], *, are_inputs: bool = False
    ) -> None:
        self._reader = reader
        self._are_inputs = are_inputs
        self._ends = ends

    async def is_reachable(self, timeout_s: float) -> bool:
        """Say whether the leaders of all the partitions answer in time."""
        try:
            await asyncio.wait_for(self._reader.end_offsets([*self._ends]), timeout_s)
        except (TimeoutError, KafkaError):
            return False
        return True

    async def read(self, *, from_start: bool, follow: bool) -> AsyncIterator[ConsumerRecord]:
        """Yield records from the start or from the ends; up to the ends, or for ever."""
        reader = self._reader
        starts = await reader.beginning_offsets([*self._ends]) if from_start else self._ends
        for tp, offset in starts.items():
            reader.seek(tp, offset)
        landmarks = Landmarks(reader, dict.fromkeys(starts, 0))
        read_up_to: dict[TopicPartition, int] = {}
        while follow or any([await reader.position(tp) < end for tp, end in self._ends.items()]):
            fetched = await reader.getmany(timeout_ms=200)
            if follow and self._are_inputs:  # So that a list of erasures misses none.
                read_up_to |= {tp: records[-1].timestamp for tp, records in fetched.items()}
                with suppress(KafkaTimeoutError):  # The next look is as good, after an outage.
                    for tp in await landmarks.replaced(read_up_to):
                        reader.seek(tp, 0)
                        fetched.pop(tp, None)
            for tp, records in fetched.items():
                for record in records:
                    if follow or record.offset < self._ends[tp]:
                        yield record


@asynccontextmanager
async def open_log(connection: Connection, *topics: Topic) -> AsyncIterator[Log]:
    """Connect to topics, having checked that they exist."""
    numbers = range(await count_partitions(connection, topics))
    reader = AIOKafkaConsumer(
        **client_options(connection),
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        fetch_max_wait_ms=100,
    )
    async with connected(reader, connection):
        # A subscriber would lose its partitions, and its place, while a broker restarts.
        logs = [TopicPartition(t.under(connection.prefix), n) for t in topics for n in numbers]
        reader.assign(logs)
        yield Log(reader, await reader.end_offsets(logs), are_inputs={*topics} <= {*INPUTS})


async def read_range(
    reader: AIOKafkaConsumer, log: TopicPartition, start: int, end: int
) -> AsyncIterator[list[ConsumerRecord]]:
    """Yield a partition's records from the offset `start` up to `end`, a fetch at a time."""
    reader.assign([log])
    reader.seek(log, start)
    while True:
        async with asyncio.timeout(60):
            records: list[ConsumerRecord] = []
            while not records:
                if await reader.position(log) >= end:
                    return
                records = (await reader.getmany(timeout_ms=100)).get(log, [])
        yield records if records[-1].offset < end else [r for r in records if r.offset < end]


async def bounds_of(reader: AIOKafkaConsumer, log: TopicPartition) -> tuple[int, int]:
    """Give the offsets at which a partition starts and ends, as the reader sees it."""
    if reader.assignment() != {log}:
        reader.assign([log])
    return (await reader.beginning_offsets([log]))[log], (await reader.end_offsets([log]))[log]


async def progress_at(reader: AIOKafkaConsumer, log: TopicPartition, offset: int) -> Progress:
    """Describe an offset with the record before it, by which a worker knows the same log again."""
    start, end = await bounds_of(reader, log)
    first = max(start, offset - _LOOK_BACK)
    progress = Progress(offset, start - 1) if first == start else Progress(offset)
    async for records in read_range(reader, log, first, min(offset, end)):
        if records:
            progress = Progress(offset, records[-1].offset, records[-1].timestamp)
    return progress


async def resume_from(reader: AIOKafkaConsumer, log: TopicPartition, last: Progress) -> Progress:
    """Give `last` if it describes this log, and otherwise the log's start."""
    start, end = await bounds_of(reader, log)
    if start <= last.last_offset < last.offset <= end:
        found = await progress_at(reader, log, last.last_offset + 1)
        if (found.last_offset, found.last_timestamp) == (last.last_offset, last.last_timestamp):
            return last
    return Progress(start, start - 1)
