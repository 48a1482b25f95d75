"""One partition of one table, for as long as this worker's claim on it lasts."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Iterator

from aiokafka import TopicPartition

from inkgate_schemas import topics
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.kafka.foreseen import Foreseen
from inkgate_streams.kafka.resources import Resources
from inkgate_streams.kafka.store import LocalStore, Position
from inkgate_streams.kafka.unsaved import Unsaved
from inkgate_streams.kafka.writer import Ack, Claim, Row, Write
from inkgate_streams.partition import Partition, Step
from inkgate_streams.stages.state import Changes
from inkgate_streams.stages.wiring import Stage

_BATCH_BYTES = 2**20
_BACKLOG = 32


class Shard:
    """Turns a partition's steps into writes, and stores what the broker has acknowledged."""

    def __init__(
        self,
        stage: Stage,
        changelog: TopicPartition,
        store: LocalStore,
        resources: Resources,
        claim: Claim,
        barrier: Ack,
    ) -> None:
        self.number: int = changelog.partition
        self.claim = claim
        self.foreseen = Foreseen(store)
        self.unsaved = Unsaved(self.foreseen)
        context = dataclasses.replace(resources.context, owns=self._owns)
        self.partition = Partition(stage, self.unsaved, context)
        self.inputs = [TopicPartition(topic, self.number) for topic in self.partition.queues]
        self.durable_offsets = self.partition.offsets
        self.read_until_ms: int | None = None
        self._changelog = changelog
        self._store = store
        self._resources = resources
        self._records = resources.metrics.records.labels(stage.name)
        self._targets = {
            topic: TopicPartition(topic.under(context.prefix), self.number)
            for topic in topics.TOPICS
        }
        self._heard(barrier)

    @property
    def has_work(self) -> bool:
        """Whether another step may find something to do."""
        return self.read_until_ms is not None or any(self.partition.queues.values())

    @property
    def has_backlog(self) -> bool:
        """Whether enough records are waiting for reading ahead to pay."""
        return self.claim.is_held and sum(map(len, self.partition.queues.values())) >= _BACKLOG

    def broker_time_ms(self) -> int:
        """A time that the broker's clock has reached, whatever this machine's clock says."""
        return self._broker_ms + int((time.monotonic() - self._heard_at) * 1000)

    def output_writes(self, step: Step) -> Iterator[Write]:
        """Pack a step's outputs. All but those keyed for elsewhere stay on this partition."""
        rows: dict[TopicPartition, list[Row]] = defaultdict(list)
        sizes: dict[TopicPartition, int] = defaultdict(int)
        for sent in step.outputs.records:
            target, size = self._targets[sent.topic], len(sent.value or b"")
            if sent.topic is topics.REACQUIRE or sent.topic is topics.REROUTED:
                number = partition_of(sent.key, self._resources.partitions)
                target = TopicPartition(target.topic, number)
            if sizes[target] and sizes[target] + size > _BATCH_BYTES:
                yield Write(self.claim, target, rows.pop(target))
                sizes[target] = 0
            rows[target].append((sent.key, sent.value, sent.headers))
            sizes[target] += size
        for target, remaining in rows.items():
            yield Write(self.claim, target, remaining)

    def changelog_write(self, intent: Changes) -> Write:
        """Pack the unsaved rows as one record batch, which is stored whole or not at all."""
        self.unsaved.rows.update(intent)
        rows = [(key, value, ()) for key, value in self.unsaved.rows.items()]
        return Write(self.claim, self._changelog, rows)

    def saved(self, ack: Ack) -> None:
        """Copy to the local store what the changelog now has, and count what led to it."""
        position = Position(self._store.position.origin, ack.end_offset, ack.time_ms)
        self._store.apply(self.unsaved.rows, position)
        for step, sent_at_ms in self.unsaved.steps:
            self.durable_offsets = step.offsets
            self._records.inc(step.records)
            self._resources.metrics.count(step.outputs.facts, sent_at_ms)
        self.unsaved.clear()
        self._heard(ack)

    def _owns(self, user_id: str) -> bool:
        return partition_of(user_id.encode(), self._resources.partitions) == self.number

    def _heard(self, ack: Ack) -> None:
        self._broker_ms, self._heard_at = ack.time_ms, time.monotonic()
