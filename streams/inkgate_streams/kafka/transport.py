"""A Faust transport that folds each fetch into one message.

Faust spends over 100 µs on a message, and acknowledges one even when its agent raises. So an
agent gets a whole fetch at a time, and its position is kept in its table, with the rows that it
accounts for. The group's offsets only follow that position, for the sake of lag monitors.

The consumer runs on the agents' own loop, not in a thread: a hop is not delayed by a switch of
threads, and a worker whose loop hangs stops its heartbeats and loses its partitions.

This is the one module that leans on Faust's private methods.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from typing import Any, NoReturn

import aiokafka
import faust
from aiokafka import errors
from faust.tables import TableManager
from faust.transport import consumer
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, Message

from inkgate_streams.kafka.connection import client_options
from inkgate_streams.kafka.inbox import Fold
from inkgate_streams.kafka.table import FencedTable

_FAUST_LOG = logging.getLogger("faust")
_TICK_MS = 250
_GATHER_S = 0.03
_FINISH_WITHIN_S = 3


class FoldingApp(faust.App):
    """A Faust app with one agent and one table, on this transport."""

    logger = _FAUST_LOG
    table: FencedTable

    class BootStrategy(faust.app.BootStrategy):
        """Faust's own producer is not idempotent and only logs a rejected send, so it stays off."""

        enable_kafka_producer = False

    def _new_transport(self) -> "Transport":
        return Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Make none: the table has its own."""

    async def leave(self) -> None:
        """Commit the batch in hand, and stop."""
        if isinstance(self._consumer, FoldingConsumer) and self._consumer.started:
            self.rebalancing = True
            await self._consumer.finish_fold()
        await self.stop()


class Tables(TableManager):
    """Leaves recovery to the table."""

    logger = _FAUST_LOG
    app: FoldingApp

    async def on_start(self) -> None:
        """Start the table, without subscribing to its changelog."""
        await self.app.table.maybe_start()
        self._tables_registered.set()

    def on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Stop the table's work."""
        self.app.table.release()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        """Let folds flow again at once, each with the partitions that have recovered by then."""
        await self.app.table.on_rebalance(assigned, revoked, newly_assigned, generation_id)
        self.app.consumer.resume_flow()
        self.app.flow_control.resume()

    async def wait_until_recovery_completed(self) -> bool:
        """Do not wait."""
        return False


class FoldSchema(faust.Schema[bytes, Fold]):
    """Hands an agent the fold as it is."""

    def loads_value(self, app: Any, message: Message, **options: Any) -> Any:
        """Decode nothing, so that no record can fail before the stage sees it."""
        return message.value


class _Listener(aiokafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, owner: "FoldingConsumer") -> None:
        self._owner = owner

    async def on_partitions_revoked(self, revoked: Iterable[aiokafka.TopicPartition]) -> None:
        self._owner.app.on_rebalance_start()
        await self._owner.finish_fold()
        await self._owner.on_partitions_revoked({TP(*tp) for tp in revoked})

    async def on_partitions_assigned(self, assigned: Iterable[aiokafka.TopicPartition]) -> None:
        self._owner.kafka.pause(*assigned)  # Each waits until its table has recovered.
        await self._owner.on_partitions_assigned({TP(*tp) for tp in assigned})
        self._owner.app.on_rebalance_end()


class FoldingConsumer(consumer.Consumer):
    """Delivers one fold at a time, and an empty one when nothing has come for a moment."""

    logger = _FAUST_LOG
    app: FoldingApp

    async def on_start(self) -> None:
        """Connect."""
        conf = self.app.conf
        session_timeout_ms = round(conf.broker_session_timeout * 1000)
        options = client_options(self.app.table.resources.connection)
        options["request_timeout_ms"] += session_timeout_ms
        self.kafka = aiokafka.AIOKafkaConsumer(
            **options,
            group_id=conf.id,
            partition_assignment_strategy=[self.app.assignor],
            session_timeout_ms=session_timeout_ms,
            rebalance_timeout_ms=session_timeout_ms + _FINISH_WITHIN_S * 1000,
            heartbeat_interval_ms=min(1000, session_timeout_ms // 4),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=_TICK_MS,
            max_partition_fetch_bytes=2**19,
            metadata_max_age_ms=10_000,
        )
        self.app.table.attach(self.kafka)
        await self.kafka.start()

    async def on_stop(self) -> None:
        """Leave the group, so that the others need not wait for a time-out."""
        with contextlib.suppress(TimeoutError, errors.KafkaError):
            await asyncio.wait_for(self.kafka.stop(), _FINISH_WITHIN_S)

    async def subscribe(self, topics: Iterable[str]) -> None:
        """Join the group."""
        self.kafka.subscribe(list(topics), listener=_Listener(self))
        await self.app._fetcher.maybe_start()

    async def _drain_messages(self, fetcher: Any) -> None:
        table = self.app.table
        # Faust takes a cancellation during a rebalance for a crash.
        with (
            table.resources.ending_on_error(),
            contextlib.suppress(asyncio.CancelledError),
            contextlib.closing(table.intake),
        ):
            while not fetcher.should_stop:
                fold: Any = await table.intake.fetch(_TICK_MS)
                if fold and self.flow_active:
                    tp = TP(*next(iter(fold)).inputs[0])
                    message = Message(*tp, 0, time.time(), 0, None, None, fold, None)
                    message.generation_id = self.app.consumer_generation_id
                    table.expect_fold()
                    await self.callback(message)
                    await table.idle.wait()
                    if not table.stage.is_urgent and table.intake.is_trickling:
                        await asyncio.sleep(_GATHER_S)

    async def finish_fold(self) -> None:
        """Give the agent a moment to commit what it is working on, and hand it no more."""
        self.stop_flow()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_WITHIN_S):
                await self.app.table.idle.wait()
                await self.app.table.save()
                await self.commit()

    def track_message(self, message: Message) -> None:
        """Track nothing: there is one message at a time."""

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Tell the group the offsets that the table has stored."""
        offsets = self.app.table.durable_offsets()
        try:
            if offsets:
                await self.kafka.commit(offsets)
        except errors.KafkaError:
            return False
        return True

    def assignment(self) -> set[TP]:
        """List the assigned partitions."""
        return {TP(*tp) for tp in self.kafka.assignment()}

    def _unused(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("Only Faust's own recovery and producer call this")

    _commit = _getmany = _new_topicpartition = _seek = _to_message = _unused
    create_topic = earliest_offsets = highwater = highwaters = key_partition = _unused
    position = seek_to_committed = seek_wait = topic_partitions = _unused


class Transport(stock.Transport):
    """Faust's aiokafka transport, with the folding consumer."""

    Consumer = FoldingConsumer
