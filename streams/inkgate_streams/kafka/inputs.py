"""Reading one partition of pen-samples, rerouted and commands, a batch at a time."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition

from inkgate_schemas import topics
from inkgate_streams.clock import GateClock
from inkgate_streams.kafka.checkpoint import UNKNOWN, Progress
from inkgate_streams.kafka.connection import client_options
from inkgate_streams.kafka.landmarks import CHECK_EVERY_S, Landmarks
from inkgate_streams.kafka.merging import Queue, merge
from inkgate_streams.kafka.record_reader import TooLargeToUnpackError, bounded_unpacking
from inkgate_streams.kafka.tasks import running
from inkgate_streams.settings import Connection
from inkgate_streams.stages.batch import Input
from inkgate_streams.stages.records import Record, Unreadable

log = logging.getLogger(__name__)

READ = (topics.PEN_SAMPLES, topics.REROUTED, topics.COMMANDS)

# The broker answers a fetch as soon as it has a record, so only an idle input waits this long.
_FETCH_WAIT_MS = 500
_PROBE_EVERY_S = 1
_STALLED_AFTER_S = 10
_ONE_BY_ONE_S = 2

Fetched = dict[TopicPartition, list[Record]]


class TopicCreatedAnewError(Exception):
    """An input is no longer the log that was being read. `seek` then finds where to go on."""


class Inputs:
    """The reader of one partition's three input topics.

    `fetch` and `probe` run as tasks, and `take` gives what they have found, which may be committed
    only once `check_logs` has passed. The prober reads uncommitted offsets, so records in another
    producer's open transaction count as a backlog: they add to the lag, and hold back time-outs
    and commands.
    """

    def __init__(
        self,
        reader: AIOKafkaConsumer,
        prober: AIOKafkaConsumer,
        inputs: dict[TopicPartition, str],
        clock: GateClock,
        on_loss: Callable[[], None],
    ) -> None:
        self._reader, self._prober = reader, prober
        self._names = inputs
        self._clock = clock
        self._on_loss = on_loss
        self._samples, _, self._commands = inputs
        self._queues = {tp: Queue(is_commands=tp == self._commands) for tp in inputs}
        self._last: dict[TopicPartition, tuple[int, int]] = {}
        self._unverified: set[TopicPartition] = set()
        self._unchecked: set[TopicPartition] = set()
        self._ends: dict[TopicPartition, int] = {}
        self._horizon: tuple[int, dict[TopicPartition, int]] | None = None
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._one_by_one_until = 0.0
        self._check_all_at = time.monotonic() + CHECK_EVERY_S
        self.probed_at = 0.0

    async def seek(self, checkpoint: dict[str, Progress]) -> None:
        """Go to the last record that the state reflects, which `fetch` then checks and drops."""
        self._reader.assign([*self._queues])
        starts = await self._prober.beginning_offsets([*self._queues])
        # Taken before the first fetch, which checks the same logs against the state.
        self._read_up_to = {
            tp: checkpoint.get(name, Progress()).last_timestamp for tp, name in self._names.items()
        }
        self._landmarks = Landmarks(self._prober, starts)
        self._unchecked = {*self._queues}
        await self.check_logs()
        committed = await self._reader.end_offsets([*self._queues])
        await self._probe()
        for tp, queue in self._queues.items():
            progress = checkpoint.get(self._names[tp], Progress())
            queue.position, queue.end = progress.offset, max(queue.end, committed[tp])
            self._last[tp] = (progress.last_offset, progress.last_timestamp)
            if progress.offset > self._ends[tp]:
                self._start_over(tp, starts[tp], "has been created anew")
            elif progress.offset < starts[tp]:
                self._start_over(tp, starts[tp], "has deleted records that were never read")
            elif progress.last_offset >= starts[tp]:
                queue.position = progress.last_offset
                self._unverified.add(tp)
            elif progress.last_offset != UNKNOWN:
                # In the same log no record lies between the start and the offset. In another, any.
                queue.position = starts[tp]
            self._reader.seek(tp, queue.position)
        self._starts, self._checkpoint = starts, checkpoint

    def checkpoint(self) -> dict[str, Progress]:
        """Say how far each input has been taken."""
        return self._checkpoint | {
            self._names[tp]: Progress(_next_offset(queue), *self._last[tp])
            for tp, queue in self._queues.items()
            if tp not in self._unverified
        }

    @property
    def lag(self) -> int:
        """How many offsets have not been taken yet."""
        return sum(max(0, self._ends[tp] - _next_offset(q)) for tp, q in self._queues.items())

    async def take(self, *, wait: bool) -> Input:
        """Give the next records, or at least the news that time has passed."""
        # A new log that is just as long as the old one gives nothing to fetch, and so no commit.
        if time.monotonic() > self._check_all_at:
            self._check_all_at = time.monotonic() + CHECK_EVERY_S
            self._unchecked |= {tp for tp, queue in self._queues.items() if queue.position}
            await self.check_logs()
        while True:
            self._arrived.clear()
            latest_ms, now_ms = self._clock.latest_ms(), 0
            records = merge([*self._queues.values()], latest_ms)
            for record in {record.topic: record for record in records}.values():
                place = UNKNOWN if isinstance(record, Unreadable) else record.offset
                self._last[TopicPartition(record.topic, record.partition)] = place, record.timestamp
            self._taken.set()
            if self._horizon and self._has_taken(self._horizon[1]):
                now_ms, self._horizon = self._horizon[0], None
            if records or now_ms or not wait:
                return Input(records, now_ms, latest_ms, self._queues[self._samples].end)
            await self._arrived.wait()

    async def check_logs(self) -> None:
        """Raise if anything was fetched from a log that is not the one that was being read."""
        logs, self._unchecked = self._unchecked, set()
        if await self._landmarks.replaced({tp: self._read_up_to[tp] for tp in logs}):
            raise TopicCreatedAnewError

    async def fetch(self) -> None:
        """Keep the queues filled."""
        queues = self._queues
        while True:
            unfilled = [tp for tp, queue in queues.items() if not queue.is_full]
            if len(unfilled) < len(queues) and not any(q.is_awaited for q in queues.values()):
                self._taken.clear()
                await self._taken.wait()
                continue
            self._reader.resume(*unfilled)
            fetched = await self._get(unfilled)
            # While records wait in its buffer, aiokafka would begin a long poll for the other
            # inputs alone, and the next records would have to wait for the end of that.
            self._reader.pause(*queues)
            positions = {tp: await self._reader.position(tp) for tp in unfilled}
            for tp, records in fetched.items():
                self._read_up_to[tp] = records[-1].timestamp
            self._unchecked |= {tp for tp in unfilled if positions[tp] != queues[tp].position}
            if self._commands in fetched:
                await self._probe()  # Any sample that is stored by now may be older.
            for tp in unfilled:
                self._put(tp, fetched.get(tp, []), positions[tp])
            self._arrived.set()

    async def probe(self) -> None:
        """Keep asking where the inputs end, and raise if the reader has stopped getting there."""
        positions: dict[TopicPartition, tuple[int, float]] = {}
        while True:
            await asyncio.sleep(_PROBE_EVERY_S)
            await self._probe()
            for tp, queue in self._queues.items():
                position, since = positions.get(tp, (UNKNOWN, 0))
                if position != queue.position or queue.records or position == self._ends[tp]:
                    positions[tp] = (queue.position, time.monotonic())
                elif time.monotonic() > since + _STALLED_AFTER_S:
                    if (await self._reader.end_offsets([tp]))[tp] != position == queue.position:
                        raise TimeoutError(f"Nothing more comes from {tp.topic}")
                    del positions[tp]

    async def _probe(self) -> None:
        """Once the inputs are read up to these ends, the clock may move on to this moment."""
        asked_at_ms = self._clock.now_ms()
        self._ends = await self._prober.end_offsets([*self._queues])
        self._horizon = self._horizon or (asked_at_ms, self._ends)
        samples = self._queues[self._samples]
        samples.end = max(samples.end, self._ends[self._samples])
        self.probed_at = time.monotonic()
        self._arrived.set()

    def _has_taken(self, ends: dict[TopicPartition, int]) -> bool:
        return all(_next_offset(queue) >= ends[tp] for tp, queue in self._queues.items())

    def _put(self, tp: TopicPartition, records: list[Record], position: int) -> None:
        queue = self._queues[tp]
        if tp in self._unverified and position > queue.position:
            self._unverified.remove(tp)
            if not records or (records[0].offset, records[0].timestamp) != self._last[tp]:
                self._start_over(tp, self._starts[tp], "has been created anew")
                self._reader.seek(tp, queue.position)
                return
            del records[0]
        queue.extend(records)
        queue.position = position
        queue.end = max(queue.end, self._reader.last_stable_offset(tp) or 0)

    def _start_over(self, tp: TopicPartition, start: int, cause: str) -> None:
        log.error("%s partition %d %s: reading it from its start", *tp, cause)
        self._on_loss()
        self._queues[tp].position, self._last[tp] = start, (start - 1, UNKNOWN)

    async def _get(self, wanted: list[TopicPartition]) -> Fetched:
        if time.monotonic() < self._one_by_one_until:
            await asyncio.sleep(0.001)
            return {tp: records for tp in wanted if (records := await self._get_one(tp))}
        try:
            with bounded_unpacking():
                fetched: Fetched = await self._reader.getmany(*wanted, timeout_ms=_FETCH_WAIT_MS)
                return fetched
        except TooLargeToUnpackError:
            # Either one batch is too large, or only all of them together.
            self._one_by_one_until = time.monotonic() + _ONE_BY_ONE_S
            for tp in wanted:
                self._reader.seek(tp, self._queues[tp].position)
            return {}

    async def _get_one(self, tp: TopicPartition) -> list[Record]:
        try:
            return [*(await self._reader.getmany(tp, max_records=1)).get(tp, ())]
        except TooLargeToUnpackError:
            offset = await self._reader.position(tp)
            self._reader.seek(tp, offset + 1)
            return [Unreadable(tp.topic, tp.partition, offset, 0, None, None)]


def _next_offset(queue: Queue) -> int:
    return queue.records[0].offset if queue.records else queue.position


@asynccontextmanager
async def open_inputs(
    connection: Connection, number: int, clock: GateClock, on_loss: Callable[[], None]
) -> AsyncIterator[Inputs]:
    """Connect to one partition's inputs. `on_loss` is called if unread records have gone."""
    reader = AIOKafkaConsumer(
        **client_options(connection),
        isolation_level="read_committed",
        auto_offset_reset="none",
        fetch_max_wait_ms=_FETCH_WAIT_MS,
        consumer_timeout_ms=2 * _FETCH_WAIT_MS,
    )
    # A broker answers a connection's requests in turn, so a probe would wait behind a fetch.
    async with running(reader), running(AIOKafkaConsumer(**client_options(connection))) as prober:
        names = {TopicPartition(t.under(connection.prefix), number): t.name for t in READ}
        yield Inputs(reader, prober, names, clock, on_loss)
