"""One partition of one table, for as long as this worker's claim on it lasts."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Iterator

from aiokafka import TopicPartition

from inkgate_schemas import topics
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.kafka.resources import Resources
from inkgate_streams.kafka.store import LocalStore, Position
from inkgate_streams.kafka.writer import Ack, Claim, Row, Write
from inkgate_streams.partition import Partition, Step
from inkgate_streams.stages.state import Changes
from inkgate_streams.stages.wiring import Stage

_BATCH_BYTES = 2**20
_CHECKPOINT_EVERY_S = 1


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
        self._partitions = resources.partitions
        context = dataclasses.replace(resources.context, owns=self._owns)
        self.partition = Partition(stage, store, context)
        self.inputs = [TopicPartition(topic, self.number) for topic in self.partition.queues]
        self.durable_offsets = self.partition.offsets
        self.read_until_ms: int | None = None
        self._changelog = changelog
        self._store = store
        self._prefix = context.prefix
        self._unsaved: Changes = {}
        self._heard(barrier)

    @property
    def has_work(self) -> bool:
        """Whether another step may find something to do."""
        return self.read_until_ms is not None or any(self.partition.queues.values())

    def broker_time_ms(self) -> int:
        """A time that the broker's clock has reached, whatever this machine's clock says."""
        return self._broker_ms + int((time.monotonic() - self._heard_at) * 1000)

    def output_writes(self, step: Step) -> Iterator[Write]:
        """Pack a step's outputs. All but those keyed for elsewhere stay on this partition."""
        rows: dict[TopicPartition, list[Row]] = defaultdict(list)
        sizes: dict[TopicPartition, int] = defaultdict(int)
        for sent in step.outputs.records:
            topic, number = sent.topic.under(self._prefix), self.number
            if sent.topic is topics.REACQUIRE or sent.topic is topics.REROUTED:
                number = partition_of(sent.key, self._partitions)
            target, size = TopicPartition(topic, number), len(sent.value or b"")
            if sizes[target] and sizes[target] + size > _BATCH_BYTES:
                yield Write(self.claim, target, rows.pop(target))
                sizes[target] = 0
            rows[target].append((sent.key, sent.value, sent.headers))
            sizes[target] += size
        for target, remaining in rows.items():
            yield Write(self.claim, target, remaining)

    def changes_to_save(self, step: Step | None) -> Changes:
        """Return what to save now. A checkpoint that is the only change can wait a moment."""
        if step:
            self._unsaved = step.changes
        if len(self._unsaved) == 1 and time.monotonic() - self._heard_at < _CHECKPOINT_EVERY_S:
            return {}
        return self._unsaved

    def changelog_write(self, changes: Changes) -> Write:
        """Pack changes as one record batch, so that they are stored together or not at all."""
        return Write(self.claim, self._changelog, [(k, v, ()) for k, v in changes.items()])

    def saved(self, changes: Changes, ack: Ack) -> None:
        """Apply to the local store what the changelog now has."""
        origin = self._store.position.origin
        self._store.apply(changes, Position(origin, ack.end_offset, ack.time_ms))
        self._unsaved = {}
        self.durable_offsets = self.partition.offsets
        self._heard(ack)

    def _owns(self, user_id: str) -> bool:
        return partition_of(user_id.encode(), self._partitions) == self.number

    def _heard(self, ack: Ack) -> None:
        self._broker_ms, self._heard_at = ack.time_ms, time.monotonic()
