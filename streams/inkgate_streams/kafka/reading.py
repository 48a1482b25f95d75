"""Reading the committed records of whole topics, outside any consumer group."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from inkgate_schemas.topics import Topic
from inkgate_streams.kafka.admin import count_partitions
from inkgate_streams.kafka.connection import client_options, connected
from inkgate_streams.settings import Connection


class Log:
    """All partitions of some topics, and where they ended when this was opened."""

    def __init__(self, reader: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> None:
        self._reader = reader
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
        while follow or any([await reader.position(tp) < end for tp, end in self._ends.items()]):
            for tp, records in (await reader.getmany(timeout_ms=200)).items():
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
        yield Log(reader, await reader.end_offsets(logs))
