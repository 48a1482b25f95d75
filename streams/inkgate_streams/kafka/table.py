"""A Faust table whose partitions are fenced, recovered one by one, and committed in batches.

Faust's own recovery cannot fence a former owner, and resumes inputs before it has sought them.
Here each assigned partition has a task that claims it, catches up, and only then lets its
inputs flow. The other partitions carry on meanwhile.
"""

import asyncio
import logging
import shutil
import time
from pathlib import Path
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from faust.types import TP

from inkgate_schemas.topics import CHANGELOGS
from inkgate_streams.kafka import commit
from inkgate_streams.kafka.connection import UNREACHABLE, stop_if_cancelled
from inkgate_streams.kafka.inbox import Fold
from inkgate_streams.kafka.intake import Intake
from inkgate_streams.kafka.recovery import check_partition_count, take_over
from inkgate_streams.kafka.resources import Resources
from inkgate_streams.kafka.shard import Shard
from inkgate_streams.kafka.store import LocalStore
from inkgate_streams.kafka.writer import Writer
from inkgate_streams.stages.wiring import Stage

log = logging.getLogger(__name__)

# The broker forgets an idle epoch after a day and an idle transactional id after a week, and
# either would lift the fence. A fresh claim renews both.
_RENEW_CLAIM_S = 3 * 3600
_LOOK_EVERY_S = 0.5


def table_folder(data_dir: str, prefix: str, stage: Stage) -> Path:
    """The folder that has a subfolder for each partition of a table."""
    return Path(data_dir, prefix, stage.name)


class FencedTable(faust.Table[bytes, bytes]):
    """One stage's table. `busy_since` is when the step in hand began, if there is one."""

    logger = logging.getLogger("faust")

    def __init__(
        self, app: faust.App, *, stage: Stage, resources: Resources, writer: Writer, **options: Any
    ):
        super().__init__(app, **options)
        self.stage = stage
        self.resources = resources
        self._writer = writer
        self.busy_since: float | None = None
        self.idle = asyncio.Event()
        self.idle.set()
        self._changelog = CHANGELOGS[stage.name].under(resources.connection.prefix)
        self._folder = table_folder(resources.settings.data_dir, resources.connection.prefix, stage)
        self._owners: dict[int, asyncio.Task[None]] = {}
        self._stores: dict[int, LocalStore] = {}
        self._working = asyncio.Lock()
        resources.metrics.records.labels(stage.name)
        resources.metrics.fenced.labels(stage.name)
        self._rebalances = resources.metrics.rebalances.labels(stage.name)

    def attach(self, kafka: AIOKafkaConsumer) -> None:
        """Take the consumer that feeds this table's agent."""
        self._kafka = kafka
        self.intake = Intake(self.stage, kafka)
        if not self.stage.clocked:
            (topic,) = self.stage.inputs
            self.resources.takers[topic.under(self.resources.connection.prefix)] = self.intake.inbox

    @property
    def recovering(self) -> int:
        """Count the assigned partitions that are not being worked on yet."""
        return len(self._owners) - len(self.intake.shards)

    def expect_fold(self) -> None:
        """Count as busy from now, so that an agent that never takes its fold shows as stuck."""
        self.idle.clear()
        self.busy_since = time.monotonic()

    async def process(self, fold: Fold) -> None:
        """Run the stage over a fold, batch by batch, and commit each batch."""
        writer = self._writer
        async with self._working:
            for shard, fetched in fold.items():
                for topic, records in fetched.items():
                    shard.partition.queues[topic] += records
            while True:
                self.busy_since = time.monotonic()
                steps = await commit.run_stage(fold) if not self.app.rebalancing else {}
                await self.intake.inbox.confirmed()
                await commit.store_intents(steps, writer)
                await commit.send_outputs(steps, writer, self.resources.takers)
                await commit.store_changes(fold, writer)
                if not any(shard.has_work for shard in steps):
                    break
            self.busy_since = None
        self.idle.set()

    async def save(self) -> None:
        """Save all changes now, so that the next owner need not repeat their outputs."""
        async with self._working:
            shards = list(self.intake.shards.values())
            await commit.store_changes(shards, self._writer, force=True)

    def durable_offsets(self) -> dict[TopicPartition, int]:
        """The input offsets that the changelog has."""
        return {
            TopicPartition(topic, number): offset
            for number, shard in self.intake.shards.items()
            for topic, offset in shard.durable_offsets.items()
        }

    async def on_start(self) -> None:
        """Open nothing yet: stores come with their partitions."""

    async def on_stop(self) -> None:
        """Close the stores, which stay on disk for the next start."""
        self.release()
        while self._stores:
            self._stores.popitem()[1].close()

    def release(self) -> None:
        """Stop all work, as a rebalance begins."""
        while self._owners:
            self._owners.popitem()[1].cancel()
        for shard in list(self.intake.shards.values()):
            self.intake.remove(shard)
        if not self._working.locked():  # Faust drops a fold that it has not delivered yet.
            self.busy_since = None
            self.idle.set()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        """Take over the assigned partitions, and delete the copies of all others.

        A copy left behind would keep the ink of users who are later erased elsewhere.
        """
        with self.resources.ending_on_error():
            self._rebalances.inc()
            for topic in self._kafka.subscription():
                now = len(self._kafka.partitions_for_topic(topic) or ())
                check_partition_count(topic, self.resources.partitions, now)
            numbers = {tp.partition for tp in assigned}
            for number in self._stores.keys() - numbers:
                self._stores.pop(number).close()
            for folder in self._folder.glob("[0-9]*"):
                if folder.name not in map(str, numbers):
                    shutil.rmtree(folder)
            log.info("%s: assigned partitions %s", self.stage.name, sorted(numbers))
            self._owners = {number: asyncio.create_task(self._own(number)) for number in numbers}

    async def _own(self, number: int) -> None:
        with self.resources.ending_on_error():
            if number not in self._stores:
                self._stores[number] = LocalStore(self._folder / str(number))
            while True:
                stop_if_cancelled()
                try:
                    await self._hold(await self._claim(number))
                except UNREACHABLE:
                    await asyncio.sleep(_LOOK_EVERY_S)

    async def _claim(self, number: int) -> Shard:
        changelog, store = TopicPartition(self._changelog, number), self._stores[number]
        claim, barrier = await take_over(
            self.stage.name, changelog, store, self.resources, self._writer
        )
        shard = Shard(self.stage, changelog, store, self.resources, claim, barrier)
        await self.intake.add(shard)
        return shard

    async def _hold(self, shard: Shard) -> None:
        """Return when the partition must be claimed again."""
        store = self._stores[shard.number]
        while shard.claim.is_held and time.monotonic() < shard.claim.taken_at + _RENEW_CLAIM_S:
            await asyncio.sleep(_LOOK_EVERY_S)
            if store.needs_purge:
                await asyncio.to_thread(store.purge)
        async with self._working:
            await commit.store_changes([shard], self._writer, force=True)
            was_fenced = not shard.claim.is_held
            self.intake.remove(shard)
        if was_fenced:
            await self._until_known_member(shard)

    async def _until_known_member(self, shard: Shard) -> None:
        """Wait, lest a worker that the group has dropped fence the rightful owner in turn."""
        tp = shard.inputs[0]
        while True:
            try:
                await self._kafka.commit({tp: shard.durable_offsets.get(tp.topic, 0)})
                return
            except errors.KafkaError:
                await asyncio.sleep(_LOOK_EVERY_S)
