"""Two repairs to aiokafka's record reader, which has no public way to either.

It has no bound on what compressed input may unpack to, and a megabyte of zstd can unpack to
gigabytes. Snappy needs no bound, because its format cannot expand data more than 22 times.

It also raises, at every fetch, on a control batch that Kafka's cleaner has emptied (KAFKA-7467).
"""

import mmap
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from typing import Any

import cramjam
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import DefaultRecordBatch

from inkgate_schemas.limits import MAX_UNPACKED_BYTES

_room: ContextVar[list[int]] = ContextVar("room")


class TooLargeToUnpackError(Exception):
    """The batches of one fetch unpack to more than the limit."""


@contextmanager
def bounded_unpacking() -> Iterator[None]:
    """Let all that this task unpacks within the block share one limit."""
    token = _room.set([MAX_UNPACKED_BYTES])
    try:
        yield
    finally:
        _room.reset(token)


def _decode(unpack_into: Callable[..., int], packed: Any) -> bytes:
    room = _room.get([MAX_UNPACKED_BYTES])
    unpacked = _unpacked(unpack_into, bytes(packed), room[0])
    if unpacked is None:
        raise TooLargeToUnpackError
    room[0] -= len(unpacked)
    return unpacked


@lru_cache(maxsize=1)  # A refused batch comes again for each of its records.
def _unpacked(unpack_into: Callable[..., int], packed: bytes, room: int) -> bytes | None:
    with mmap.mmap(-1, max(room, 1)) as buffer:  # Its pages cost nothing until they are written.
        try:
            return buffer[: unpack_into(packed, buffer)]
        except cramjam.DecompressionError:
            return None


def _contains_abort_marker(_: object, batch: Iterator[Any]) -> bool:
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


@cache
def repair_record_reader() -> None:
    """Replace aiokafka's own functions, for every consumer in this process."""
    PartitionRecords._contains_abort_marker = _contains_abort_marker
    for name in ("gzip", "lz4", "zstd"):
        setattr(
            sys.modules[DefaultRecordBatch.__module__],
            f"{name}_decode",
            partial(_decode, getattr(cramjam, name).decompress_into),
        )
