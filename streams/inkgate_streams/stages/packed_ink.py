"""A signature as it travels between stages and lies in tables.

Each column is an array of the narrowest type that holds it exactly. It is read back without a
copy, and written as JSON without ever becoming Python numbers.
"""

import struct
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from msgspec import Struct
from msgspec.msgpack import Decoder
from msgspec.structs import asdict

from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.events import EnrolReady, Reference
from inkgate_schemas.ink import Column, YAxis

_TYPES = {code: np.dtype(f"<{code}") for code in "hiqd"}

PackedColumn = tuple[str, bytes]


class PackedInk(Struct, array_like=True, gc=False):
    """A column is the `struct` code of its type, and its little-endian values."""

    signature_id: str
    device_id: str
    captured_at_ms: int
    units_per_mm: float | None
    y_axis: YAxis
    sample_rate_hz: float | None
    t: PackedColumn | None
    x: PackedColumn
    y: PackedColumn
    stroke: PackedColumn
    pressure: PackedColumn | None


_INK = Decoder(PackedInk)


def pack_column(column: Column) -> PackedColumn:
    """Pack whole numbers in 2, 4 or 8 bytes each, and any others as floats."""
    # Timestamps seldom fit in two bytes, and a try that fails costs as much as one that works.
    for code in "iq" if column and column[-1] >= 2**15 else "hiq":
        try:
            return code, _layout(len(column), code).pack(*column)
        except struct.error:
            continue
    return "d", _layout(len(column), "d").pack(*column)


def unpack_ink(packed: bytes) -> Reference:
    """Give the signature with read-only arrays for columns."""
    ink = _INK.decode(packed)
    columns: list[Any] = [
        column and np.frombuffer(column[1], _TYPES[column[0]])
        for column in (ink.t, ink.x, ink.y, ink.stroke, ink.pressure)
    ]
    t, x, y, stroke, pressure = columns
    return Reference(
        t=t,
        x=x,
        y=y,
        stroke=stroke,
        pressure=pressure,
        units_per_mm=ink.units_per_mm,
        y_axis=ink.y_axis,
        sample_rate_hz=ink.sample_rate_hz,
        signature_id=ink.signature_id,
        device_id=ink.device_id,
        captured_at=from_epoch_ms(ink.captured_at_ms),
    )


def encode_with_ink(ready: EnrolReady) -> bytes:
    """Write an event whose signatures came from `unpack_ink` as JSON."""
    return orjson.dumps(ready, asdict, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


@lru_cache(4096)
def _layout(count: int, code: str) -> struct.Struct:
    return struct.Struct(f"<{count}{code}")
