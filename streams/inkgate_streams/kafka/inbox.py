"""The records that have reached an agent: fetched, or handed over by the agent before it.

Within a worker, a partition that has caught up is handed over and no longer fetched. Its records
then come as they are sent, with the offsets that they should get, so that the stage runs while
the broker stores them. Nothing that follows from them is sent until the broker has confirmed those
offsets. If it gives others, or none, the shard is dropped and recovers from its changelog.
"""

import asyncio
from collections import Counter
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition

from inkgate_streams.kafka.shard import Shard
from inkgate_streams.kafka.writer import Write
from inkgate_streams.stages.batch import Record

# An agent that is this far behind in a partition gets the rest from the broker.
_MOST_HANDED_BYTES = 2**21

Fold = dict[Shard, dict[str, list[Record]]]


class _Expected(NamedTuple):
    write: Write
    settled: asyncio.Future[None]


class Inbox:
    """`shards` are the partitions that have recovered, and `handed` inputs are not fetched."""

    def __init__(self, kafka: AIOKafkaConsumer) -> None:
        self._kafka = kafka
        self._records: Fold = {}
        self._next: dict[TopicPartition, int] = {}
        self._handed_bytes: Counter[TopicPartition] = Counter()
        self._expected: dict[TopicPartition, _Expected] = {}
        self.shards: dict[int, Shard] = {}
        self.handed: set[TopicPartition] = set()
        self.stirred = asyncio.Event()

    def seek(self, tp: TopicPartition, offset: int) -> None:
        """Say which record comes next."""
        self._kafka.seek(tp, offset)
        self._next[tp] = offset

    def put(self, tp: TopicPartition, records: list[Record]) -> None:
        """Take the next records of an input."""
        if records:
            runs = self._records.setdefault(self.shards[tp.partition], {})
            runs.setdefault(tp.topic, []).extend(records)
            self._next[tp] = records[-1].offset + 1
            self.stirred.set()

    def expect(self, write: Write) -> None:
        """Take records that are about to be sent, if their partition is being handed over."""
        tp = write.target
        if tp in self.handed and tp not in self._expected and self._has_room(tp):
            self._hand(write, self._next[tp])
            self._expected[tp] = _Expected(write, asyncio.get_running_loop().create_future())

    def take(self, write: Write) -> None:
        """Hear how a send ended. Take its records, if they are stored and the next to be read."""
        tp, end = write.target, write.ack.end_offset
        if expected := self._expected.get(tp):
            if expected.write is write:
                if end == self._next[tp]:
                    del self._expected[tp]
                else:
                    self.shards[tp.partition].claim.is_held = False
                expected.settled.set_result(None)
        elif end and tp.partition in self.shards and end >= self._next[tp]:
            first = end - len(write.rows)
            if first <= self._next[tp] and self._has_room(tp):
                self._hand(write, first)
            else:
                self.fetch_again(tp)

    async def confirmed(self) -> None:
        """Wait until each record so far is stored as expected, or its shard has been dropped."""
        for expected in list(self._expected.values()):
            await asyncio.shield(expected.settled)

    def fetch_again(self, tp: TopicPartition) -> None:
        """Go back to the broker for an input, unless its position is still only expected."""
        if tp in self.handed and tp not in self._expected:
            self.handed.remove(tp)
            self._kafka.resume(tp)

    def count(self, shard: Shard) -> int:
        """Count the records that a shard has here."""
        return sum(map(len, self._records.get(shard, {}).values()))

    def empty(self) -> Fold:
        """Give out the records. Every shard is in the fold, since time passes for all of them."""
        self.stirred.clear()
        self._handed_bytes.clear()
        return {shard: self._records.pop(shard, {}) for shard in self.shards.values()}

    def forget(self, shard: Shard) -> None:
        """Drop all that is known of a shard."""
        self._records.pop(shard, None)
        for tp in shard.inputs:
            self.handed.discard(tp)
            if (expected := self._expected.pop(tp, None)) and not expected.settled.done():
                expected.settled.set_result(None)

    def _has_room(self, tp: TopicPartition) -> bool:
        return self._handed_bytes[tp] <= _MOST_HANDED_BYTES

    def _hand(self, write: Write, first: int) -> None:
        tp = write.target
        records = [
            Record(tp.topic, tp.partition, offset, 0, key, value)
            for offset, (key, value, _) in enumerate(write.rows, first)
        ]
        self.put(tp, records[self._next[tp] - first :])
        self._handed_bytes[tp] += len(write.batch)
        if tp not in self.handed:
            self.handed.add(tp)
            self._kafka.pause(tp)
        self._kafka.seek(tp, self._next[tp])
