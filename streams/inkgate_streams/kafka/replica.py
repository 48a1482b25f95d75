"""One partition in one worker, as its owner or as a standby.

Whatever goes wrong with Kafka has one remedy: drop the clients and all that is not committed,
and start again from the changelog.
"""

import asyncio
import dataclasses
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from aiokafka import errors

from inkgate_schemas.errors import InkgateError
from inkgate_streams.agents import Agents
from inkgate_streams.clock import GateClock
from inkgate_streams.kafka.admin import Cluster, inspect_cluster
from inkgate_streams.kafka.changelog import LocalCopy
from inkgate_streams.kafka.checkpoint import CHECKPOINT_KEY, Progress, read_checkpoint
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.kafka.inputs import Inputs, open_inputs
from inkgate_streams.kafka.loading import open_table
from inkgate_streams.kafka.numbering import number_outputs
from inkgate_streams.kafka.tasks import race
from inkgate_streams.kafka.transaction import Committer, open_committer
from inkgate_streams.metrics import Metrics
from inkgate_streams.partition import Partition
from inkgate_streams.settings import Connection
from inkgate_streams.stages.batch import Batch, Context, Input
from inkgate_streams.stages.records import Fact
from inkgate_streams.stages.state import Overlay, pack
from inkgate_streams.store import DamagedStoreError

log = logging.getLogger(__name__)

FORBIDDEN = (
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)
# Changes that nobody is waiting for, such as a stroke of an open signature, gather this long.
_COMMIT_EVERY_S = 0.4
_RETRY_AFTER_S = 0.25
# A partition that has worked for this long since a failure has got over it.
_RECOVERED_AFTER_S = 5


@dataclass
class Shared:
    """What a worker's partitions share."""

    connection: Connection
    cluster: Cluster
    context: Context
    agents: Agents
    metrics: Metrics


class Replica:
    """A worker's replica of one partition, which it either owns or stands by for.

    `inputs` is set while it answers signatures, and `committed` is how far it has come.
    `busy_since` is when the batch in hand began, and `failing_since` when its failures did.
    """

    def __init__(self, folder: Path, number: int, shared: Shared) -> None:
        self.number = number
        self.copy = LocalCopy(folder, number, shared.connection, shared.cluster)
        self.inputs: Inputs | None = None
        self.committed: dict[str, Progress] = {}
        self.busy_since: float | None = None
        self.failing_since: float | None = None
        self.between_batches = asyncio.Lock()
        self._shared = shared
        self._started_at = 0.0

    async def lead(self, until_confirmed: Callable[[int], Awaitable[None]]) -> None:
        """Own the partition. After a failure, fence others only once the group confirms it."""
        await race(
            self._keep_up(self._own, lambda: until_confirmed(self.number)), self._keep_purging()
        )

    async def stand_by(self) -> None:
        """Keep the copy ready for a takeover."""
        await race(self._keep_up(self.copy.follow, lambda: asyncio.sleep(0)), self._keep_purging())

    async def _keep_up(
        self, work: Callable[[], Awaitable[None]], before_retry: Callable[[], Awaitable[None]]
    ) -> None:
        self.failing_since = complaint = None
        while True:
            try:
                await work()
            except DamagedStoreError as error:
                self.copy.rebuild(error)
            except (InkgateError, MemoryError, *FORBIDDEN):
                raise
            except Exception as error:
                if self.failing_since is None or complaint is not type(error):
                    log.warning("Partition %d starts again: %s", self.number, _describe(error))
                self.failing_since, complaint = self.failing_since or time.monotonic(), type(error)
            self._shared.metrics.restarts.inc()
            await asyncio.sleep(_RETRY_AFTER_S)
            await before_retry()

    async def _keep_purging(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            if self.copy.store.needs_purge:
                try:
                    await asyncio.to_thread(self.copy.store.purge)
                except DamagedStoreError as error:
                    self.copy.rebuild(error)
                    return

    async def _own(self) -> None:
        shared = self._shared
        async with open_committer(
            shared.connection, self.number, shared.cluster.partitions
        ) as committer:
            self._started_at = time.monotonic()
            await self.copy.take_over(committer, self._note_progress)
            async for _ in open_table(self.copy, committer):
                self._note_progress()
            marker = await self.copy.mark(committer)
            clock = GateClock(self.copy.store, shared.context.lifetimes, marker.time_ms)
            async with open_inputs(
                shared.connection, self.number, clock, shared.metrics.input_losses.inc
            ) as inputs:
                self.committed = read_checkpoint(self.copy.store)
                await inputs.seek(self.committed)
                self.inputs = inputs
                try:
                    await race(
                        inputs.fetch(), inputs.probe(), self._serve(inputs, committer, clock)
                    )
                except errors.MessageSizeTooLargeError:
                    shared.cluster = await _with_current_limit(shared)
                    raise
                finally:
                    self.inputs = self.busy_since = None
                    shared.metrics.pause_expiry(self.number, is_paused=False)

    async def _serve(self, inputs: Inputs, committer: Committer, clock: GateClock) -> None:
        """Run batches through the agents, and commit each one that has an output."""
        pending, metrics = Overlay(self.copy.store), self._shared.metrics
        context, partition = self._shared.context, Partition(pending, self._context())
        facts: list[Fact] = []
        records, has_timers_due, has_carried = 0, False, True
        committed_at = time.monotonic()
        while True:
            taken = Input([], latest_ms=clock.latest_ms())
            if not has_carried:
                taken = await inputs.take(wait=not has_timers_due)
            taken = taken._replace(sure_ms=clock.sure_ms())
            pending.apply(clock.changes())
            metrics.pause_expiry(self.number, clock.is_expiry_paused)
            if context != self._shared.context:
                context, partition = self._shared.context, Partition(pending, self._context())
            async with self.between_batches:
                self.busy_since = now = time.monotonic()
                checkpoint = inputs.checkpoint()
                batch = await self._run(partition, partition.begin(taken))
                facts += batch.outputs.facts
                records += len(taken.records)
                has_timers_due, has_carried = batch.has_timers_due, batch.has_carried
                has_changed = pending.changes or checkpoint != self.committed
                if batch.outputs.records or (has_changed and now > committed_at + _COMMIT_EVERY_S):
                    pending.changes[CHECKPOINT_KEY] = pack(checkpoint)
                    number_outputs(outputs := batch.outputs.records, pending)
                    commit = await committer.commit(pending.changes, outputs, inputs.check_logs)
                    self.copy.apply(pending.changes, commit.end_offset, is_current=True)
                    clock.heard(commit.time_ms)
                    metrics.records.inc(records)
                    metrics.count(facts, clock.now_ms())
                    pending.changes, facts, records = {}, [], 0
                    self.committed, committed_at = checkpoint, now
                self.copy.current_at, self.busy_since = now, None
                self._note_progress()

    def _note_progress(self) -> None:
        if time.monotonic() > self._started_at + _RECOVERED_AFTER_S:
            self.failing_since = None

    async def _run(self, partition: Partition, batch: Batch) -> Batch:
        while True:
            try:
                await self._shared.agents.run(batch)
            except Exception as error:
                batch = partition.retry(batch, error)
            else:
                partition.finish(batch)
                return batch

    def _context(self) -> Context:
        cluster = self._shared.cluster

        @lru_cache(1024)  # It is asked at every event.
        def owns(user_id: str) -> bool:
            return partition_of(user_id.encode(), cluster.partitions) == self.number

        return dataclasses.replace(
            self._shared.context,
            owns=owns,
            max_record_bytes=cluster.max_record_bytes,
            clock_skew_ms=cluster.clock_skew_ms,
        )


async def _with_current_limit(shared: Shared) -> Cluster:
    """Learn of a limit on records that was lowered, unless it is too low to work with."""
    try:
        return await inspect_cluster(shared.connection)
    except InkgateError as error:
        log.error("%s", error)
        return shared.cluster


def _describe(error: Exception) -> str:
    if isinstance(error, errors.ProducerFenced):
        return "Another worker has taken it, or a transaction timed out"
    if isinstance(error, errors.KafkaConnectionError):
        return "No broker answers"
    if isinstance(error, errors.KafkaError):
        return str(error)
    if isinstance(error, TimeoutError):
        return str(error) or "The broker did not answer in time"
    return type(error).__name__
