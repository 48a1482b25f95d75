"""Taking a backup, and finding erasures, on Kafka. Both only read, so workers carry on."""

import shutil
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from pathlib import Path

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from msgspec.msgpack import decode

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder, InvalidEventError, from_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, PenSamples
from inkgate_streams.backups.erasures import Erasure
from inkgate_streams.backups.file import BackupWriter, Destination, write_backup
from inkgate_streams.kafka.admin import inspect_cluster
from inkgate_streams.kafka.changelog import changelog_reader, find_origin
from inkgate_streams.kafka.checkpoint import CHECKPOINT_KEY, UNKNOWN, Progress, read_checkpoint
from inkgate_streams.kafka.connection import client_options
from inkgate_streams.kafka.inputs import READ
from inkgate_streams.kafka.loading import refuse_half_loaded, rows_to_back_up
from inkgate_streams.kafka.reading import bounds_of, open_log, read_range, resume_from
from inkgate_streams.kafka.tasks import let_clients_stop, running
from inkgate_streams.settings import Connection
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.carried import CarriedRecord
from inkgate_streams.stages.assembler.stage import Rerouted
from inkgate_streams.stages.records import Record
from inkgate_streams.stages.state import Row, Store, pack
from inkgate_streams.stages.timers import MEMORY_MS
from inkgate_streams.store import DiskStore

# Compaction may drop a row for a newer one beyond the end that is being read up to. So reading
# goes on to a new end, until the last stretch is too recent to have been compacted.
_CAUGHT_UP_WITHIN_S = 2
_MOST_STRETCHES = 100

_COMMAND, _PEN_SAMPLES = Decoder(Command), Decoder(PenSamples)


async def back_up_kafka(connection: Connection, path: Path | Destination) -> BackupWriter:
    """Write each partition's state as of one commit, and then all input beyond that commit."""
    count = (await inspect_cluster(connection)).partitions
    try:
        with write_backup(path, count) as writer:
            async with running(changelog_reader(connection)) as reader:
                source = _Source(connection, reader, count)
                for number in range(count):
                    with closing(DiskStore(writer.scratch / "table", durable=False)) as table:
                        await source.copy_state(number, table)
                        rows = (row for row in rows_to_back_up(table) if row[0] != CHECKPOINT_KEY)
                        writer.add(number, rows)
                    shutil.rmtree(table.folder)
                await source.copy_waiting(writer)
    except TimeoutError:
        raise InkgateError(
            "No backup was made: the broker stopped answering, or a transaction stayed open"
        ) from None
    await let_clients_stop(within_s=1)
    return writer


class _Source:
    """The topics that a backup is taken of, and where each partition's state stands in them."""

    def __init__(self, connection: Connection, reader: AIOKafkaConsumer, count: int) -> None:
        self._connection = connection
        self._reader = reader
        self._count = count
        self._progress: dict[TopicPartition, Progress] = {}

    async def copy_state(self, number: int, table: Store) -> None:
        """Fill a table from a changelog. It has one writer, so its stable end is a commit's."""
        reader, log = self._reader, self._log(topics.STATE, number)
        start, end = await bounds_of(reader, log)
        await find_origin(reader, log, end, self._count)
        for _ in range(_MOST_STRETCHES):
            asked_at = time.monotonic()
            _, end = await bounds_of(reader, log)
            async for records in read_range(reader, log, start, end):
                table.apply({record.key: record.value for record in records})
            if time.monotonic() < asked_at + _CAUGHT_UP_WITHIN_S:
                break
            start = end
        else:
            raise InkgateError(f"{log.topic} grows faster than this machine can read it")
        refuse_half_loaded(table)
        checkpoint = read_checkpoint(table)
        for topic in READ:
            progress, log = checkpoint.get(topic.name, Progress()), self._log(topic, number)
            if (
                progress.last_offset != UNKNOWN
                or progress.offset > (await bounds_of(reader, log))[1]
            ):
                progress = await resume_from(reader, log, progress)
            self._progress[log] = progress

    async def copy_waiting(self, writer: BackupWriter) -> None:
        """Write the input that no state reflects, as rows whose keys put it in order."""
        async with running(AIOKafkaConsumer(**client_options(self._connection))) as prober:
            prober.assign([*self._progress])
            ends = await prober.end_offsets([*self._progress])  # With open transactions.
        moved = await self._moved_and_done()
        for number in range(self._count):
            checkpoint = {}
            for rank, topic in enumerate(READ):
                progress, time_ms = self._progress[log := self._log(topic, number)], 0
                async for records in read_range(self._reader, log, progress.offset, ends[log]):
                    rows: list[Row] = []
                    for record in records:
                        first = _as_sent(record) if topic is topics.REROUTED else record
                        is_copy = first is not record and self._is_waiting(first)
                        if not is_copy and _place(first) not in moved:
                            time_ms = max(time_ms, record.timestamp)
                            order = time_ms.to_bytes(8) + bytes([rank]) + record.offset.to_bytes(8)
                            rows.append((keys.CARRIED + order, pack(_carried(first))))
                        progress = Progress(record.offset + 1, record.offset, record.timestamp)
                    writer.add(number, rows)
                checkpoint[topic.name] = progress
            writer.add(number, [(CHECKPOINT_KEY, pack(checkpoint))])

    async def _moved_and_done(self) -> set[tuple[str, int, int]]:
        """Find misplaced records that one partition's copy has yet to read, and another's has."""
        moved = set()
        for log in (self._log(topics.REROUTED, number) for number in range(self._count)):
            start, _ = await bounds_of(self._reader, log)
            async for records in read_range(self._reader, log, start, self._progress[log].offset):
                moved |= {_place(r) for r in map(_as_sent, records) if self._is_waiting(r)}
        return moved

    def _is_waiting(self, record: Record) -> bool:
        progress = self._progress.get(TopicPartition(record.topic, record.partition))
        return progress is not None and record.offset >= progress.offset

    def _log(self, topic: topics.Topic, number: int) -> TopicPartition:
        return TopicPartition(topic.under(self._connection.prefix), number)


def _as_sent(rerouted: ConsumerRecord) -> Record:
    return decode(rerouted.value, type=Rerouted).record


def _place(record: Record) -> tuple[str, int, int]:
    return record.topic, record.partition, record.offset


def _carried(record: Record) -> CarriedRecord:
    name, user_id = record.topic.rpartition(".")[2], None
    with suppress(InvalidEventError):
        decoder = _COMMAND if name == topics.COMMANDS.name else _PEN_SAMPLES
        user_id = decoder.decode(record.value).user_id
    where = (name, record.partition, record.offset)
    return CarriedRecord(user_id, *where, record.timestamp, record.key, record.value)


async def erasures_on_kafka(connection: Connection, *, follow: bool) -> AsyncIterator[Erasure]:
    """Yield each `erase` that `commands` holds, whether or not a worker has reached it."""
    first_at_ms: dict[tuple[str, str | None], int] = {}
    async with open_log(connection, topics.COMMANDS) as log:
        async for record in log.read(from_start=True, follow=follow):
            with suppress(InvalidEventError):
                if (command := _COMMAND.decode(record.value)).command != "erase":
                    continue
                # One that is sent again has no effect, so it must not be listed as a later one.
                name = (command.user_id, command.command_id)
                if (
                    not command.command_id
                    or record.timestamp > first_at_ms.get(name, 0) + MEMORY_MS
                ):
                    first_at_ms[name] = record.timestamp
                    yield Erasure(user_id=command.user_id, at=from_epoch_ms(record.timestamp))
