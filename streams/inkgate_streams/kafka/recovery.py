"""Taking over one partition of a table: fence the former owner, then catch up with it."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.topics import TOMBSTONE_RETENTION_MS
from inkgate_streams.kafka.connection import client_options, stop_if_cancelled
from inkgate_streams.kafka.resources import Resources
from inkgate_streams.kafka.store import LocalStore, Position
from inkgate_streams.kafka.writer import Ack, Claim, Write, Writer
from inkgate_streams.settings import Connection
from inkgate_streams.stages.state import pack

TABLE_FORMAT = 1

_ORIGIN_KEY = b"origin"
_BARRIER_KEY = b"owner"


class Origin(Struct):
    """A changelog's first row. `id` tells it from any other changelog of the same name."""

    format: int
    partitions: int
    id: bytes


_ORIGIN = Decoder(Origin)


async def take_over(
    agent: str, changelog: TopicPartition, store: LocalStore, resources: Resources, writer: Writer
) -> tuple[Claim, Ack]:
    """Claim a changelog partition, and bring the local store up to date with it."""
    partitions = resources.partitions
    while True:
        claim = await writer.claim(agent, f"{changelog.topic}-{changelog.partition}")
        # After this record no former owner can append, so what precedes it is the whole table.
        barrier = Write(claim, changelog, [(_BARRIER_KEY, pack(claim.epoch), ())])
        await writer.send([barrier])
        if claim.is_held:
            break

    async with _reading(changelog, resources.connection) as reader:
        origin, origin_offset = await _find_origin(reader, changelog, barrier.ack.end_offset)
        if origin is None:
            origin = Origin(TABLE_FORMAT, partitions, os.urandom(16))
            await writer.send([Write(claim, changelog, [(_ORIGIN_KEY, pack(origin), ())])])
        _check(origin, changelog, partitions)
        stop_if_cancelled()
        if not _is_usable(store.position, origin, barrier.ack):
            if store.position != Position():
                store.wipe()
            store.apply({}, Position(origin.id, origin_offset, barrier.ack.time_ms))
        await _catch_up(reader, changelog, store, barrier.ack)
    stop_if_cancelled()
    return claim, barrier.ack


async def check_table(topic: str, partitions: int, connection: Connection) -> None:
    """Refuse a table that was begun with another partition count, or by a later release.

    A new partition has no origin to say so, so this looks at the first, which always existed.
    """
    changelog = TopicPartition(topic, 0)
    async with _reading(changelog, connection) as reader:
        end = (await reader.end_offsets([changelog]))[changelog]
        origin, _ = await _find_origin(reader, changelog, end)
    if origin:
        _check(origin, changelog, partitions)


def check_partition_count(topic: str, before: int, now: int) -> None:
    """Refuse a topic that has gained partitions. A starting broker may report too few."""
    if now > before:
        raise InkgateError(
            f"The partition count of {topic} has changed from {before} to {now}, "
            "which would split users' state"
        )


@asynccontextmanager
async def _reading(
    changelog: TopicPartition, connection: Connection
) -> AsyncIterator[AIOKafkaConsumer]:
    reader = AIOKafkaConsumer(
        **client_options(connection),
        auto_offset_reset="earliest",
        fetch_max_wait_ms=20,
        max_partition_fetch_bytes=2**21,
    )
    try:
        await reader.start()
        reader.assign([changelog])
        yield reader
    finally:
        await reader.stop()


async def _find_origin(
    reader: AIOKafkaConsumer, changelog: TopicPartition, end: int
) -> tuple[Origin | None, int]:
    while await reader.position(changelog) < end:
        for record in (await reader.getmany(timeout_ms=500, max_records=8)).get(changelog, ()):
            if record.key == _ORIGIN_KEY:
                return _ORIGIN.decode(record.value), record.offset
            if record.key != _BARRIER_KEY:
                raise InkgateError(
                    f"The start of {changelog.topic} partition {changelog.partition} is missing: "
                    "its cleanup.policy must be compact, and only the gate may write to it"
                )
    return None, end


def _check(origin: Origin, changelog: TopicPartition, partitions: int) -> None:
    if origin.format > TABLE_FORMAT:
        raise InkgateError(
            f"{changelog.topic} is in format {origin.format}, from a later release of inkgate"
        )
    check_partition_count(changelog.topic, origin.partitions, partitions)


def _is_usable(position: Position, origin: Origin, barrier: Ack) -> bool:
    """A copy is no use if it is of another log, ahead of this one, or may have missed deletions."""
    return (
        position.origin == origin.id
        and position.offset < barrier.end_offset
        and barrier.time_ms - position.whole_at_ms < TOMBSTONE_RETENTION_MS / 2
    )


async def _catch_up(
    reader: AIOKafkaConsumer, changelog: TopicPartition, store: LocalStore, barrier: Ack
) -> None:
    origin, whole_at_ms = store.position.origin, store.position.whole_at_ms
    reader.seek(changelog, store.position.offset)
    while store.position.offset < barrier.end_offset:
        records = (await reader.getmany(timeout_ms=500)).get(changelog, ())
        offset = min(await reader.position(changelog), barrier.end_offset)
        stop_if_cancelled()
        changes = {record.key: record.value for record in records if record.offset < offset}
        store.apply(changes, Position(origin, offset, whole_at_ms))
        await asyncio.sleep(0)
    store.apply({}, Position(origin, barrier.end_offset, barrier.time_ms))
