"""Feeds an agent's shards from its consumer, and tells each how far it has read."""

import asyncio
import logging
from collections.abc import Iterable, Sized

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from inkgate_streams.kafka.connection import stop_if_cancelled
from inkgate_streams.kafka.inbox import Fold, Inbox
from inkgate_streams.kafka.shard import Shard
from inkgate_streams.stages.wiring import Stage

log = logging.getLogger(__name__)

# Fewer records than this in a fetch mean that there is no backlog.
_TRICKLE = 200


class Intake:
    """`shards` are the partitions that have recovered; the inputs of the others stay paused."""

    def __init__(self, stage: Stage, kafka: AIOKafkaConsumer) -> None:
        self._stage = stage
        self._kafka = kafka
        self._ends: dict[TopicPartition, int] = {}
        self._horizons: dict[Shard, tuple[int, dict[TopicPartition, int]]] = {}
        self._held_back: set[TopicPartition] = set()
        self._polling: asyncio.Task[None] | None = None
        self._is_fetching_ahead = True
        self.inbox = Inbox(kafka)
        self.shards = self.inbox.shards
        self.is_trickling = False

    async def add(self, shard: Shard) -> None:
        """Seek to where the shard's table left off, and only then let its inputs flow."""
        starts, ends = await asyncio.gather(
            self._kafka.beginning_offsets(shard.inputs), self._kafka.end_offsets(shard.inputs)
        )
        stop_if_cancelled()
        for tp in shard.inputs:
            offset = shard.partition.offsets.get(tp.topic, starts[tp])
            if not starts[tp] <= offset <= ends[tp]:
                log.error("%s no longer has offset %d: reading it from its start", tp, offset)
                offset = starts[tp]
            self.inbox.seek(tp, offset)
        self._ends |= ends
        shard.partition.lagging = set(shard.partition.queues)
        self._kafka.resume(*shard.inputs)
        self.shards[shard.number] = shard

    def remove(self, shard: Shard) -> None:
        """Give up a shard's claim, and stop its inputs."""
        shard.claim.is_held = False
        if self.shards.pop(shard.number, None):
            self.inbox.forget(shard)
            self._horizons.pop(shard, None)
            self._held_back.difference_update(shard.inputs)
            self._kafka.pause(*self._kafka.assignment().intersection(shard.inputs))

    async def fetch(self, timeout_ms: int) -> Fold:
        """Wait for records, whether fetched or handed over."""
        # A poll outlives a hand-over, as aiokafka leaks the waiter of one that is cancelled.
        self._polling = self._polling or asyncio.create_task(self._poll(timeout_ms))
        await self.inbox.stirred.wait()
        if self._polling.done():
            polled, self._polling = self._polling, None
            polled.result()
        fold = self.inbox.empty()
        self.is_trickling = _trickles(run for runs in fold.values() for run in runs.values())
        if self._stage.clocked:
            for shard in fold:
                await self._note_progress(shard)
        return fold

    def close(self) -> None:
        """Stop polling."""
        if self._polling:
            self._polling.cancel()

    async def probe(self) -> int:
        """Ask the broker where the inputs end, and return how many records are waiting.

        A shard that has read up to those ends has seen all that came before the question, so
        its clock may move on to that moment, however long the reading took.
        """
        asked_at_ms = {shard: shard.broker_time_ms() for shard in self.shards.values()}
        ends = await self._kafka.end_offsets([tp for shard in asked_at_ms for tp in shard.inputs])
        waiting = 0
        for shard, time_ms in asked_at_ms.items():
            waiting += self.inbox.count(shard)
            for tp in shard.inputs:
                if shard.claim.is_held:
                    if unread := max(0, ends[tp] - await self._kafka.position(tp)):
                        self.inbox.fetch_again(tp)  # The agent before may have left this worker.
                    waiting += unread + len(shard.partition.queues[tp.topic])
                    self._horizons.setdefault(shard, (time_ms, ends))
        return waiting

    async def _poll(self, timeout_ms: int) -> None:
        try:
            if not self._is_fetching_ahead:
                self._kafka.resume(*self._flowing())
            fetched = await self._kafka.getmany(timeout_ms=timeout_ms)
        finally:
            self.inbox.stirred.set()
        for tp, records in fetched.items():
            self.inbox.put(tp, records)
        # A fetch made ahead would bring the next few records, and make the rest wait a turn.
        self._is_fetching_ahead = not _trickles(fetched.values())
        if not self._is_fetching_ahead:
            self._kafka.pause(*self._flowing())

    def _flowing(self) -> list[TopicPartition]:
        still = self._held_back | self.inbox.handed
        return [tp for shard in self.shards.values() for tp in shard.inputs if tp not in still]

    async def _note_progress(self, shard: Shard) -> None:
        try:
            positions = {tp: await self._kafka.position(tp) for tp in shard.inputs}
        except errors.IllegalStateError:
            return  # A rebalance took the partition while its position was being reset.
        if not shard.claim.is_held:
            return
        partition = shard.partition
        partition.lagging = {
            tp.topic
            for tp, position in positions.items()
            if position < max(self._ends[tp], self._kafka.last_stable_offset(tp) or 0)
        }
        time_ms, ends = self._horizons.get(shard, (0, {}))
        if ends and all(position >= ends[tp] for tp, position in positions.items()):
            shard.read_until_ms = time_ms - 1
            del self._horizons[shard]
        for tp in shard.inputs:
            # An input that waits for another to catch up must not fill the memory meanwhile.
            full = len(partition.queues[tp.topic]) > self._stage.max_records
            if full and tp.topic in partition.lagging:
                self._held_back.add(tp)
                self._kafka.pause(tp)
            elif tp in self._held_back:
                self._held_back.remove(tp)
                self._kafka.resume(tp)


def _trickles(runs: Iterable[Sized]) -> bool:
    return 0 < sum(map(len, runs)) < _TRICKLE
