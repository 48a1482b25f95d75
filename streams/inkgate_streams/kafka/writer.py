"""Writes that the broker refuses once a partition has a newer owner.

An owner takes the next producer epoch of the partition's transactional id, and writes with it.
Once a log has seen that epoch, the broker rejects every older one. No transaction is opened:
a table's changes go in one record batch, which is atomic. That spares each hop a transaction's
round trips, and lets one request carry the batches of all the partitions that an agent owns.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.client import AIOKafkaClient, CoordinationType
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import InitProducerIdRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from inkgate_schemas.errors import InkgateError
from inkgate_streams.kafka.connection import REQUEST_TIMEOUT_MS
from inkgate_streams.metrics import Metrics

log = logging.getLogger(__name__)

_RETRY_S = 0.25
_COMPLAIN_EVERY_S = 5
_ALL_REPLICAS = -1
_NO_SIZE_LIMIT = 2**31 - 1
# The broker no longer knows this producer as the newest, or has lost its place in the sequence.
_LOST = {
    errors.InvalidProducerEpoch.errno,
    errors.OutOfOrderSequenceNumber.errno,
    errors.DuplicateSequenceNumber.errno,
    errors.UnknownProducerId.errno,
}

Row = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes]]]


@dataclass(eq=False)
class Claim:
    """The right to write for one partition of one agent, until it is lost or given up."""

    agent: str
    producer_id: int
    epoch: int
    is_held: bool = True
    taken_at: float = field(default_factory=time.monotonic)
    sequences: dict[TopicPartition, int] = field(default_factory=dict)


class Ack(NamedTuple):
    """The offset after a stored batch, and the broker's time when it stored it."""

    end_offset: int
    time_ms: int


class Write:
    """Records for one log, stored all together or not at all."""

    __slots__ = ("ack", "batch", "claim", "rows", "target")

    def __init__(self, claim: Claim, target: TopicPartition, rows: Sequence[Row]) -> None:
        self.claim, self.target, self.rows = claim, target, rows
        self.ack = Ack(0, 0)
        sequence = claim.sequences.get(target, 0)
        claim.sequences[target] = (sequence + len(rows)) % 2**31
        builder = DefaultRecordBatchBuilder(
            2, 0, 0, claim.producer_id, claim.epoch, sequence, _NO_SIZE_LIMIT
        )
        now_ms = int(time.time() * 1000)
        for offset, (key, value, headers) in enumerate(rows):
            builder.append(offset, now_ms, key, value, list(headers))
        self.batch = builder.build()


class Writer:
    """Sends for all of an agent's claims."""

    def __init__(self, client: AIOKafkaClient, metrics: Metrics) -> None:
        self._client = client
        self._metrics = metrics
        self._quiet_until = 0.0

    async def claim(self, agent: str, name: str) -> Claim:
        """Take an epoch above any that was given out under this name."""
        while True:
            try:
                node = await self._client.coordinator_lookup(CoordinationType.TRANSACTION, name)
                answer = await self._client.send(node, InitProducerIdRequest(name, 10_000))
                if answer.error_code:
                    raise errors.for_code(answer.error_code)()
                return Claim(agent, answer.producer_id, answer.producer_epoch)
            except errors.TransactionalIdAuthorizationFailed:
                raise InkgateError(f"This login may not write to transactional id {name}") from None
            except errors.KafkaError as error:
                log.debug("Cannot claim %s yet: %s", name, type(error).__name__)
                await asyncio.sleep(_RETRY_S)

    async def send(self, writes: Iterable[Write]) -> None:
        """Return when each write is stored by all replicas, or its claim is no longer held.

        Whatever else the broker refuses is sent again, unchanged, for as long as it takes.
        """
        waiting: dict[TopicPartition, deque[Write]] = defaultdict(deque)
        for write in writes:
            waiting[write.target].append(write)
        while by_leader := self._next_round(waiting):
            if len(by_leader) == 1:
                problems = await self._produce(*by_leader.popitem())
            else:
                answers = await asyncio.gather(*(self._produce(*i) for i in by_leader.items()))
                problems = [problem for answer in answers for problem in answer]
            if problems:
                await self._back_off(problems[0])

    def _next_round(self, waiting: dict[TopicPartition, deque[Write]]) -> dict[int, list[Write]]:
        """Pick each log's first unfinished write, since a request holds one batch for each log."""
        by_leader = defaultdict(list)
        for target, queue in waiting.items():
            while queue and (queue[0].ack.end_offset or not queue[0].claim.is_held):
                queue.popleft()
            if queue:
                by_leader[self._client.cluster.leader_for_partition(target)].append(queue[0])
        return by_leader

    async def _produce(self, leader: int | None, writes: list[Write]) -> list[str]:
        if leader is None or leader < 0:
            return [f"{writes[0].target.topic} has no leader"]
        batches = defaultdict(list)
        for write in writes:
            batches[write.target.topic].append((write.target.partition, write.batch))
        request = ProduceRequest(None, _ALL_REPLICAS, REQUEST_TIMEOUT_MS, list(batches.items()))
        try:
            answer = await self._client.send(leader, request)
        except errors.KafkaError as error:
            return [f"the broker did not answer ({type(error).__name__})"]

        problems = []
        by_target = {write.target: write for write in writes}
        for topic, partitions in answer.topics:
            for partition, code, offset, time_ms, *_ in partitions:
                write = by_target[topic, partition]
                if code == 0:
                    write.ack = Ack(offset + len(write.rows), time_ms)
                elif code in _LOST:
                    write.claim.is_held = False
                    self._metrics.fenced.labels(write.claim.agent).inc()
                    log.warning("%s: fenced off %s-%d", write.claim.agent, topic, partition)
                else:
                    problems.append(f"{topic} refused it ({errors.for_code(code).__name__})")
        return problems

    async def _back_off(self, problem: str) -> None:
        self._metrics.send_retries.inc()
        if time.monotonic() > self._quiet_until:
            log.warning("A send failed and will be tried again: %s", problem)
            self._quiet_until = time.monotonic() + _COMPLAIN_EVERY_S
        self._client.force_metadata_update()
        await asyncio.sleep(_RETRY_S)
