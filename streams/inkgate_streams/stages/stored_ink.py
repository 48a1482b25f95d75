"""A signature's ink with arrays for columns: how it is made, stored, and written as JSON.

A stored signature loses no bit. Its columns become whole numbers, and since a pen moves smoothly,
their second differences are small. Those are laid out byte by byte and compressed with zstd.
"""

import struct
from functools import lru_cache
from typing import Any

import cramjam
import numpy as np
import orjson
from msgspec import Struct
from msgspec.msgpack import Decoder
from msgspec.structs import asdict
from numpy.typing import NDArray

from inkgate_schemas.capture import COLUMNS
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.events import Reference
from inkgate_schemas.ink import Column, YAxis
from inkgate_streams.stages.state import pack

_WHOLE, _FLOAT = np.dtype("<i8"), np.dtype("<f8")
_FLOAT_BITS = -1
_LONGEST_NUMBER = len("-0.000012345678901234567,")


class StoredInk(Struct, array_like=True, gc=False):
    """`decimals` says how each column that is present was made whole.

    It is 0 for whole numbers, a count of decimal places, or -1 for the bits of floats.
    """

    signature_id: str
    device_id: str
    captured_at_ms: int
    units_per_mm: float | None
    y_axis: YAxis
    sample_rate_hz: float | None
    decimals: dict[str, int]
    differences: bytes


_STORED = Decoder(StoredInk)


def as_array(column: Column) -> Any:
    """Give a column as a read-only array: of integers if all are, and otherwise of floats."""
    try:
        return np.frombuffer(_layout(len(column), "q").pack(*column), _WHOLE)
    except struct.error:
        return np.frombuffer(_layout(len(column), "d").pack(*column), _FLOAT)


def pack_ink(ink: Reference) -> bytes:
    """Make the row of a signature whose columns are arrays."""
    columns = {name: _whole(c) for name in COLUMNS if (c := getattr(ink, name)) is not None}
    table = np.zeros((len(columns), len(ink.x) + 2), _WHOLE)
    table[:, 2:] = [column for _, column in columns.values()]
    steps = table[:, 1:] - table[:, :-1]
    bends = steps[:, 1:] - steps[:, :-1]
    unsigned = (bends << 1) ^ (bends >> 63)
    by_byte = unsigned.view(np.uint8).reshape(-1, 8).T.tobytes()
    return pack(
        StoredInk(
            ink.signature_id,
            ink.device_id,
            to_epoch_ms(ink.captured_at),
            ink.units_per_mm,
            ink.y_axis,
            ink.sample_rate_hz,
            {name: decimals for name, (decimals, _) in columns.items()},
            bytes(cramjam.zstd.compress(by_byte, level=1)),
        )
    )


def unpack_ink(row: bytes) -> Reference:
    """Read a signature's row. Its columns are arrays."""
    stored = _STORED.decode(row)
    by_byte = np.frombuffer(bytes(cramjam.zstd.decompress(stored.differences)), np.uint8)
    unsigned = by_byte.reshape(8, -1).T.copy().view("<u8").reshape(len(stored.decimals), -1)
    bends = ((unsigned >> 1) ^ -(unsigned & 1)).view(_WHOLE)
    table = bends.cumsum(1).cumsum(1)
    columns: dict[str, Any] = {
        name: _restored(column, decimals)
        for (name, decimals), column in zip(stored.decimals.items(), table, strict=True)
    }
    return Reference(
        **columns,
        units_per_mm=stored.units_per_mm,
        y_axis=stored.y_axis,
        sample_rate_hz=stored.sample_rate_hz,
        signature_id=stored.signature_id,
        device_id=stored.device_id,
        captured_at=from_epoch_ms(stored.captured_at_ms),
    )


def encode_with_ink(event: Struct) -> bytes:
    """Write an event as JSON, where its ink has arrays for columns."""
    return orjson.dumps(event, asdict, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def fits_in(ink: Reference, size: int) -> bool:
    """Say whether a signature's columns take at most so many bytes as JSON."""
    return len(ink.x) * len(COLUMNS) * _LONGEST_NUMBER <= size or len(encode_with_ink(ink)) <= size


def _whole(column: NDArray[Any]) -> tuple[int, NDArray[Any]]:
    if column.dtype.kind == "i":
        return 0, column
    for decimals in (1, 2, 3):
        scaled = np.rint(column * 10**decimals).astype(_WHOLE)
        if _restored(scaled, decimals).tobytes() == column.tobytes():
            return decimals, scaled
    return _FLOAT_BITS, column.view(_WHOLE)


def _restored(column: NDArray[Any], decimals: int) -> NDArray[Any]:
    if decimals == _FLOAT_BITS:
        return column.view(_FLOAT)
    return np.divide(column, 10**decimals) if decimals else column


@lru_cache(4096)
def _layout(count: int, code: str) -> struct.Struct:
    return struct.Struct(f"<{count}{code}")
