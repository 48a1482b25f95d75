"""A bound on what compressed input may unpack to.

aiokafka has no such setting, and a megabyte of zstd can unpack to gigabytes. So this replaces the
functions with which its record reader unpacks: the one place that reaches past its public API.
Snappy needs no bound, because its format cannot expand data more than 22 times.
"""

import mmap
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

import cramjam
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


for _name in ("gzip", "lz4", "zstd"):
    setattr(
        sys.modules[DefaultRecordBatch.__module__],
        f"{_name}_decode",
        partial(_decode, getattr(cramjam, _name).decompress_into),
    )
