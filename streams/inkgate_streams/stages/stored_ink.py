"""A signature's ink with arrays for columns: how it is made, stored, and written as JSON.

A stored signature loses no bit. Columns of whole numbers, or of numbers with a few decimal places,
are coded by their differences, and any others are kept as they are.
"""

import struct
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import orjson
from msgspec import Meta, Raw, Struct
from msgspec.msgpack import Decoder
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from inkgate_core.profile import Profile
from inkgate_schemas.capture import COLUMNS
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.events import Reference
from inkgate_schemas.ink import Column, YAxis
from inkgate_schemas.limits import MAX_SAMPLES
from inkgate_streams.stages.differences import decode_differences, encode_differences
from inkgate_streams.stages.records import ENVELOPE_BYTES
from inkgate_streams.stages.state import pack

_WHOLE, _FLOAT = np.dtype("<i8"), np.dtype("<f8")
# The largest legal number, shifted by these, stays within what the differences can code.
_DECIMALS = (1, 2)
_LONGEST_NUMBER = len("-0.000012345678901234567,")


class StoredInk(Struct, array_like=True, gc=False):
    """A signature's row.

    `differences` codes the columns that `decimals` names, end to end, each shifted by so many
    decimal places. `floats` has the other columns, as little-endian doubles. The `profile` is of
    the version that the customer's record names, and lets any worker compare without measuring.
    """

    signature_id: str
    device_id: str
    captured_at_ms: int
    units_per_mm: float | None
    y_axis: YAxis
    sample_rate_hz: float | None
    samples: Annotated[int, Meta(ge=0, le=MAX_SAMPLES)]
    decimals: dict[str, int]
    differences: bytes
    floats: dict[str, bytes]
    score: int | None = None
    profile: Raw = Raw(pack(None))


class KeptInk(Struct, gc=False):
    """A signature with arrays for columns, and what is kept beside it."""

    ink: Reference
    score: int | None  # None if it had no verdict.
    profile: Profile | None = None  # `unpack_kept` leaves it out.


class _Measured(Struct, array_like=True, gc=False):
    """The same row, read for its profile alone."""

    signature_id: Raw
    device_id: Raw
    captured_at_ms: Raw
    units_per_mm: Raw
    y_axis: Raw
    sample_rate_hz: Raw
    samples: Raw
    decimals: Raw
    differences: Raw
    floats: Raw
    score: Raw
    profile: Profile


_STORED, _MEASURED = Decoder(StoredInk), Decoder(_Measured)


def as_array(column: Column) -> Any:
    """Give a column as a read-only array: of integers if all are, and otherwise of floats."""
    try:
        return np.frombuffer(_layout(len(column), "q").pack(*column), _WHOLE)
    except struct.error:
        return np.frombuffer(_layout(len(column), "d").pack(*column), _FLOAT)


def pack_ink(ink: Reference, profile: Profile | None = None, score: int | None = None) -> bytes:
    """Make the row of a signature whose columns are arrays."""
    decimals, floats, whole = {}, {}, []
    for name in COLUMNS:
        if (column := getattr(ink, name)) is None:
            continue
        if scaled := _as_whole_numbers(column):
            decimals[name] = scaled[0]
            whole.append(scaled[1])
        else:
            floats[name] = column.tobytes()
    return pack(
        StoredInk(
            ink.signature_id,
            ink.device_id,
            to_epoch_ms(ink.captured_at),
            ink.units_per_mm,
            ink.y_axis,
            ink.sample_rate_hz,
            len(ink.x),
            decimals,
            encode_differences(np.concatenate(whole)).tobytes() if whole else b"",
            floats,
            score,
            # Only a new signature is fitted to the others' sketches, so no path is needed again.
            Raw(pack(profile and replace(profile, path=b""))),
        )
    )


def profiles_in(rows: list[bytes]) -> list[Profile]:
    """Read the profiles in some signatures' rows."""
    return [measured.profile for measured in map(_MEASURED.decode, rows)]


def unpack_ink(row: bytes) -> Reference:
    """Read a signature's row. Its columns are arrays."""
    return unpack_kept(row).ink


def unpack_kept(row: bytes) -> KeptInk:
    """Read a signature's row, with its score."""
    stored = _STORED.decode(row)
    samples, start = stored.samples, 0
    numbers = np.empty(samples * len(stored.decimals), _WHOLE)
    if not decode_differences(stored.differences, numbers):
        raise ValueError("A signature's row is damaged")
    columns: dict[str, Any] = {}
    for name, decimals in stored.decimals.items():
        column, start = numbers[start : start + samples], start + samples
        columns[name] = column / 10**decimals if decimals else column
    for name, values in stored.floats.items():
        columns[name] = np.frombuffer(values, _FLOAT)
    ink = Reference(
        **columns,
        units_per_mm=stored.units_per_mm,
        y_axis=stored.y_axis,
        sample_rate_hz=stored.sample_rate_hz,
        signature_id=stored.signature_id,
        device_id=stored.device_id,
        captured_at=from_epoch_ms(stored.captured_at_ms),
    )
    return KeptInk(ink, stored.score)


def encode_with_ink(event: object) -> bytes:
    """Write an event as JSON, where its ink has arrays for columns."""
    return orjson.dumps(event, asdict, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def fits_a_triplet(ink: Reference, max_record_bytes: int) -> bool:
    """Say whether three signatures of this size fit in one record as JSON."""
    size = (max_record_bytes - 2 * ENVELOPE_BYTES) // 3
    return len(ink.x) * len(COLUMNS) * _LONGEST_NUMBER <= size or len(encode_with_ink(ink)) <= size


def _as_whole_numbers(column: NDArray[Any]) -> tuple[int, NDArray[Any]] | None:
    """Find the decimal places by which a column can be shifted and shifted back."""
    if column.dtype.kind == "i":
        return 0, column
    for decimals in _DECIMALS:
        scaled = np.rint(column * 10**decimals).astype(_WHOLE)
        if (scaled / 10**decimals).tobytes() == column.tobytes():
            return decimals, scaled
    return None


@lru_cache(4096)
def _layout(count: int, code: str) -> struct.Struct:
    return struct.Struct(f"<{count}{code}")
