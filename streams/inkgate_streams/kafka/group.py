"""A worker's membership of the consumer group, and the partitions that come with it.

The group's consumer fetches nothing. Each partition has clients of its own, so those that stay
with this worker carry on through a rebalance, and Kafka's fence settles any overlap.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from pathlib import Path

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from inkgate_schemas.errors import InkgateError
from inkgate_streams.kafka.agreement import Agreement
from inkgate_streams.kafka.assignor import UP_TO_DATE, Assignment, Assignor, Holdings
from inkgate_streams.kafka.changelog import check_partition_count
from inkgate_streams.kafka.connection import BrokerAbsentError, client_options, diagnose
from inkgate_streams.kafka.inputs import READ
from inkgate_streams.kafka.replica import FORBIDDEN, Replica, Shared
from inkgate_streams.kafka.tasks import race, running
from inkgate_streams.settings import Worker

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.5
_FINISH_WITHIN_S = 3
# A copy that was up to date this recently catches up in a moment.
_WARM_WITHIN_S = 15
# The coordinator answers within a session time-out, so a longer silence is the client's fault.
_SILENCE_S = 30
_REFUSED_FOR_S = 5


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """A worker's membership of the consumer group, which starts and stops its replicas.

    `share` is the assignment that this worker was last given, or None until it has joined.
    """

    def __init__(self, folder: Path, settings: Worker, shared: Shared) -> None:
        self._folder = folder
        self._settings = settings
        self._shared = shared
        self._topics = {topic.name: topic.under(shared.connection.prefix) for topic in READ}
        self._assignor = Assignor(self._holdings, shared.cluster.partitions, settings.standbys)
        self._agreement = Agreement(shared.context, shared.metrics.registry)
        self._assigned = asyncio.Event()
        self._consumer: AIOKafkaConsumer | None = None
        self._tasks: dict[tuple[int, bool], asyncio.Task[None]] = {}
        self._is_member = self._has_asked = False
        self.share: Assignment | None = None
        self.replicas = {
            int(path.name): Replica(path, int(path.name), shared)
            for path in folder.iterdir()
            if path.name.isdecimal()
        }

    async def run(self) -> None:
        """Take part until cancelled, or until a partition meets an error that nothing can mend."""
        try:
            await race(self._stay_in_group(), self._follow_assignments())
        finally:
            await self._stop([*self._tasks])
            for replica in self.replicas.values():
                replica.copy.store.close()

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Carry on, until the new assignment says which partitions have moved."""
        self._is_member = False

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        """Note the new assignment."""
        if self._consumer:
            self._consumer.pause(*self._consumer.assignment())
        self._is_member, self._has_asked = True, False
        self._assigned.set()

    def is_warm(self, number: int) -> bool:
        """Say whether this worker's copy of a partition is about up to date."""
        replica = self.replicas.get(number)
        return bool(replica and replica.copy.current_at > time.monotonic() - _WARM_WITHIN_S)

    def _holdings(self) -> Holdings:
        copies = {
            number: UP_TO_DATE if self.is_warm(number) else replica.copy.position.offset
            for number, replica in self.replicas.items()
        }
        return Holdings(self._assignor.share.active, copies, self._agreement.declared)

    async def _follow_assignments(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._assigned.wait(), _LOOK_EVERY_S)
            for role in [role for role, task in self._tasks.items() if task.done()]:
                self._tasks.pop(role).result()
            if self._assigned.is_set():
                self._assigned.clear()
                self.share = share = self._assignor.share
                self._shared.context = self._agreement.context_among(share.settings)
                self._shared.metrics.rebalances.inc()
                log.info("Owns partitions %s, and stands by for %s", share.active, share.standby)
            if self.share:
                await self._take_roles(self.share)

    async def _take_roles(self, share: Assignment) -> None:
        roles = {(n, True) for n in share.active} | {(n, False) for n in share.standby}
        await self._stop([role for role in self._tasks if role not in roles])
        # A copy left behind would keep the ink of users who are later erased.
        for number in self.replicas.keys() - {*share.active, *share.standby}:
            self.replicas.pop(number).copy.delete()
        for number, is_active in roles - self._tasks.keys():
            if number not in self.replicas:
                self.replicas[number] = Replica(self._folder / str(number), number, self._shared)
            replica = self.replicas[number]
            work = replica.lead(self._until_confirmed) if is_active else replica.stand_by()
            self._tasks[number, is_active] = asyncio.create_task(work)

    async def _stop(self, roles: list[tuple[int, bool]]) -> None:
        """End roles, but give each a moment to commit the batch in hand."""

        async def stop(role: tuple[int, bool]) -> None:
            with contextlib.suppress(TimeoutError):
                async with (
                    asyncio.timeout(_FINISH_WITHIN_S),
                    self.replicas[role[0]].between_batches,
                ):
                    self._tasks[role].cancel()
            self._tasks[role].cancel()
            await asyncio.wait([self._tasks[role]])
            del self._tasks[role]

        await asyncio.gather(*map(stop, roles))

    async def _stay_in_group(self) -> None:
        while True:
            try:
                async with running(self._new_consumer()) as self._consumer:
                    await self._take_part(self._consumer)
            except (InkgateError, *FORBIDDEN):
                raise
            except Exception as error:
                self._is_member = False
                # A token or a password may have expired, which otherwise looks like an outage.
                cause = await diagnose(self._shared.connection)
                if not isinstance(cause, BrokerAbsentError):
                    log.error("%s", cause)
                    await asyncio.sleep(_REFUSED_FOR_S)
                elif self._consumer:  # Failures to connect follow from that one, and need no line.
                    log.warning("Joining the group again after %s", type(error).__name__)
                await asyncio.sleep(1)
            finally:
                self._consumer, self._is_member = None, False

    def _new_consumer(self) -> AIOKafkaConsumer:
        session_timeout_ms = round(self._settings.session_timeout_s * 1000)
        options = client_options(self._shared.connection)
        options["request_timeout_ms"] += session_timeout_ms
        return AIOKafkaConsumer(
            **options,
            group_id=f"{self._shared.connection.prefix}.gate",
            partition_assignment_strategy=[self._assignor],
            session_timeout_ms=session_timeout_ms,
            heartbeat_interval_ms=min(1000, session_timeout_ms // 4),
            enable_auto_commit=False,
            consumer_timeout_ms=session_timeout_ms,  # How often it looks for something to fetch.
        )

    async def _take_part(self, consumer: AIOKafkaConsumer) -> None:
        """Publish the committed offsets for lag monitors, and ask for partitions once ready."""
        consumer.subscribe([*self._topics.values()], listener=self)
        published: dict[TopicPartition, int] = {}
        while True:
            async with asyncio.timeout(_SILENCE_S + self._settings.session_timeout_s):
                await consumer.getmany(timeout_ms=_LOOK_EVERY_S * 1000)
                for topic in self._topics.values():
                    now = len(consumer.partitions_for_topic(topic) or ())
                    check_partition_count(topic, self._shared.cluster.partitions, now)
                offsets = self._offsets(self._assignor.share.active)
                if offsets != published and await self._commit(offsets):
                    published = offsets
            promised = self._assignor.share.promised
            if promised and not self._has_asked and all(map(self.is_warm, promised)):
                self._is_member, self._has_asked = False, True
                consumer.subscribe([*self._topics.values()], listener=self)

    def _offsets(self, numbers: Iterable[int]) -> dict[TopicPartition, int]:
        return {
            TopicPartition(self._topics[name], number): progress.offset
            for number in numbers
            if number in self.replicas and self.replicas[number].inputs
            for name, progress in self.replicas[number].committed.items()
        }

    async def _until_confirmed(self, number: int) -> None:
        """Wait, lest a worker that the group has dropped fence the rightful owner in turn.

        The group takes an offset only from the partition's owner in its current generation.
        """
        name = READ[0].name
        progress = self.replicas[number].committed.get(name)
        offsets = {TopicPartition(self._topics[name], number): progress.offset if progress else 0}
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FINISH_WITHIN_S):
                    if await self._commit(offsets):
                        return
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _commit(self, offsets: dict[TopicPartition, int]) -> bool:
        # A commit during a rebalance would be refused after it, and so set off another.
        if not (offsets and self._consumer and self._is_member):
            return False
        try:
            await self._consumer.commit(offsets)
        except FORBIDDEN:
            raise
        except errors.KafkaError:
            return False
        return True
