"""The transaction that commits one partition's outputs, changed rows and input offsets."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer

from inkgate_schemas import topics
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.kafka.connection import (
    REQUEST_TIMEOUT_MS,
    client_options,
    partition_of,
    remember_brokers,
)
from inkgate_streams.kafka.tasks import running
from inkgate_streams.settings import Connection
from inkgate_streams.stages.records import Outgoing
from inkgate_streams.stages.state import Changes

# Within Kafka's default limit, which applies to a whole batch of records.
_BATCH_BYTES = 2**19
# A producer is given up before it would repeat a request that may still be on its way. A late
# copy of the request to commit could otherwise end the transaction after it.
_ANSWER_WITHIN_S = REQUEST_TIMEOUT_MS / 1000 - 1
_PLACED_BY_KEY = (topics.REACQUIRE, topics.REROUTED)

# A record's key, value and headers.
_Fields = tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]


class Commit(NamedTuple):
    """Where a transaction's rows end in the changelog, and the broker's time when they came."""

    end_offset: int
    time_ms: int


class Committer:
    """The only writer of one partition's state and outputs. After any error it is of no use."""

    def __init__(self, producer: AIOKafkaProducer, prefix: str, number: int, partitions: int):
        self._producer = producer
        self._prefix = prefix
        self._number = number
        self._partitions = partitions

    async def commit(
        self,
        rows: Changes,
        outputs: Iterable[Outgoing] = (),
        check: Callable[[], Awaitable[None]] | None = None,
        *,
        everywhere: bool = False,
    ) -> Commit:
        """Write at least one row, and any outputs, all or nothing.

        The `check` runs while the records are on their way, and prevents the commit by raising.
        Only a command that holds every partition may write the rows `everywhere`.
        """
        producer = self._producer
        records: dict[tuple[topics.Topic, int], list[_Fields]] = defaultdict(list)
        for sent in outputs:
            number = self._number
            if sent.topic in _PLACED_BY_KEY:
                number = partition_of(sent.key, self._partitions)
            records[sent.topic, number].append((sent.key, sent.value, [*sent.headers]))
        for number in range(self._partitions) if everywhere else [self._number]:
            records[topics.STATE, number] = [(key, row, []) for key, row in rows.items()]
        batches = [(log, batch) for log, own in records.items() for batch in self._batches(own)]

        sending = []
        await producer.begin_transaction()
        for (topic, number), batch in batches:
            name = topic.under(self._prefix)
            sending.append(await producer.send_batch(batch, name, partition=number))
        try:
            async with asyncio.timeout(_ANSWER_WITHIN_S):
                # aiokafka would commit a transaction in which the broker has refused a batch.
                await asyncio.gather(*sending, *([check()] if check else []))
                await producer.commit_transaction()
        except TimeoutError:
            raise TimeoutError(
                f"A commit had no answer for {_ANSWER_WITHIN_S:g} s: the network has dropped its "
                "connection, or the cluster cannot take writes"
            ) from None
        stored, (_, last_rows) = sending[-1].result(), batches[-1]
        return Commit(stored.offset + last_rows.record_count(), stored.timestamp)

    def _batches(self, records: list[_Fields]) -> list[Any]:
        batches = [batch := self._producer.create_batch()]
        for key, value, headers in records:
            # An empty batch takes a record of any size.
            while not batch.append(timestamp=None, key=key, value=value, headers=headers):
                batches.append(batch := self._producer.create_batch())
        return batches


@asynccontextmanager
async def open_committer(
    connection: Connection, number: int, partitions: int
) -> AsyncIterator[Committer]:
    """Take a partition's transactional id. Kafka fences its former owner, and ends their work."""
    producer = AIOKafkaProducer(
        **client_options(connection),
        transactional_id=f"{connection.prefix}.state-{number}",
        max_batch_size=_BATCH_BYTES,
        max_request_size=MAX_RECORD_BYTES,
    )
    async with running(producer):
        remember_brokers(connection, [(b.host, b.port) for b in producer.client.cluster.brokers()])
        # Looking a topic up in the middle of a transaction would cost a customer the wait.
        written = [topic for topic in topics.TOPICS if topic not in topics.INPUTS]
        await asyncio.gather(
            *(producer.partitions_for(t.under(connection.prefix)) for t in written)
        )
        yield Committer(producer, connection.prefix, number, partitions)
