"""Carried input was waiting when a backup was taken, and is stored as rows in place of records.

A worker finishes it before it takes any other input, so that it is judged by that worker's own
settings.
"""

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_streams.stages import keys
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.records import Record

_PER_BATCH, _BYTES_PER_BATCH = 256, 2**20


class CarriedRecord(Struct, array_like=True, tag="record"):
    """A record of input, whose `topic` has no prefix. `user_id` is None if it is no valid event."""

    user_id: str | None
    topic: str
    partition: int
    offset: int
    received_at_ms: int
    key: bytes | None
    value: bytes | None


decode_carried = Decoder(CarriedRecord).decode


def take_rows(batch: Batch, prefix: bytes) -> list[bytes]:
    """Remove a batch's worth of waiting rows, and note if there are more.

    A batch with records of its own takes them all, since no record may overtake them.
    """
    rows: list[bytes] = []
    size = 0
    for key, row in batch.state.scan(prefix):
        if not batch.input.records and (len(rows) == _PER_BATCH or size >= _BYTES_PER_BATCH):
            batch.has_carried = True
            break
        rows.append(row)
        size += len(row)
        batch.state.delete(key)
    if rows:
        batch.state.purge(prefix)
    return rows


def take_carried(batch: Batch) -> list[Record]:
    """Turn some carried rows back into records."""
    return [
        Record(
            f"{batch.context.prefix}.{one.topic}",
            *(one.partition, one.offset, one.received_at_ms, one.key, one.value),
        )
        for one in map(decode_carried, take_rows(batch, keys.CARRIED))
    ]
