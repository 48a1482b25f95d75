"""ISO/IEC 19794-7:2007, full format: the record's layout, and its reader."""

import struct
from itertools import accumulate
from typing import NamedTuple

import msgspec

from inkgate_core.formats.columns import Values, build_ink, check_count, pressed, touch_down
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink, SampleRate, UnitsPerMm, YAxis

MAGIC = b"SDI\0"
VERSION = b" 10\0"
# A CBEFF header, as smart cards and SDKs add, may come before the record.
MAX_WRAPPER_BYTES = 512
CHANNELS = ("X", "Y", "Z", "VX", "VY", "AX", "AY", "T", "DT", "F", "S", "TX", "TY", "Az", "El", "R")
SIGNED = {"X", "Y", "VX", "VY", "AX", "AY", "TX", "TY"}
SIGN_OFFSET = 32768
HAS_SCALE, IS_CONSTANT, HAS_EXTENDED_DATA = 0x80, 0x04, 0x80
FRAME_MARK = b"inkgate1"


class Axis(msgspec.Struct, array_like=True):
    """The scale of one channel. The device's value is `origin + step * stored`."""

    origin: float
    step: float


class Frame(msgspec.Struct, array_like=True):
    """The details of a signature for which the standard has no field.

    inkgate keeps them in the record's extended data.
    """

    axes: dict[str, Axis]
    units_per_mm: UnitsPerMm | None
    y_axis: YAxis
    sample_rate_hz: SampleRate | None
    timed: bool


class _Channel(NamedTuple):
    scale: float | None
    constant: bool


class _Cursor:
    def __init__(self, data: bytes, at: int) -> None:
        self._data, self._at = data, at

    def take(self, size: int, what: str) -> bytes:
        self._at += size
        if self._at > len(self._data):
            raise InkgateError(f"truncated: the ISO/IEC 19794-7 record ends within {what}")
        return self._data[self._at - size : self._at]

    def number(self, size: int, what: str = "its header") -> int:
        return int.from_bytes(self.take(size, what))


def find_record(data: bytes) -> int:
    """Where a record begins, or -1."""
    return data.find(MAGIC, 0, MAX_WRAPPER_BYTES)


def parse_iso(data: bytes) -> Ink:
    """Read one record."""
    if (start := find_record(data)) < 0:
        raise InkgateError("no ISO/IEC 19794-7 record in full format begins here")
    cursor = _Cursor(data, start + len(MAGIC))
    if cursor.take(len(VERSION), "its header") != VERSION:
        raise InkgateError("only ISO/IEC 19794-7:2007 is read, not 19794-7:2014 or a later edition")
    included = cursor.number(2)
    channels = {n: _channel(cursor) for i, n in enumerate(CHANNELS) if included & 0x8000 >> i}
    extended = cursor.number(2) & HAS_EXTENDED_DATA
    columns = _samples(cursor, [name for name, c in channels.items() if not c.constant])
    extra = cursor.take(cursor.number(2, "extended data"), "extended data") if extended else b""
    contact = starts = None
    if "S" in columns:
        contact = [state != 0 for state in columns["S"]]
    elif force := pressed(columns.get("F")):
        contact, starts = touch_down(force)
    if extra.startswith(FRAME_MARK):
        return _in_frame(columns, contact, extra.removeprefix(FRAME_MARK))

    x_scale, y_scale = channels["X"].scale, channels["Y"].scale
    if x_scale and y_scale and x_scale != y_scale:
        columns["Y"] = [y * x_scale / y_scale for y in columns["Y"]]
    interval = channels.get("DT")
    return build_ink(
        x=columns["X"],
        y=columns["Y"],
        t=_times(columns, channels),
        pressure=columns.get("F"),
        contact=contact,
        starts=starts,
        units_per_mm=x_scale / 1000 if x_scale else None,
        y_axis="up",
        sample_rate_hz=interval.scale if interval and interval.constant else None,
    )


def _channel(cursor: _Cursor) -> _Channel:
    flags = cursor.number(1)
    scale = None
    if flags & HAS_SCALE:
        exponent, fraction = divmod(cursor.number(2), 2048)
        scale = (1 + fraction / 2048) * 2.0 ** (exponent - 16)
    # The minimum, maximum, mean and standard deviation.
    cursor.take(2 * (flags & 0x78).bit_count(), "its header")
    return _Channel(scale, bool(flags & IS_CONSTANT))


def sample_layout(names: list[str]) -> struct.Struct:
    """One sample's bytes."""
    return struct.Struct(">" + "".join("B" if name == "S" else "H" for name in names))


def _samples(cursor: _Cursor, names: list[str]) -> dict[str, Values]:
    if "X" not in names or "Y" not in names:
        raise InkgateError("the ISO/IEC 19794-7 record has no X and Y channels")
    count, layout = cursor.number(3), sample_layout(names)
    check_count(count)
    rows = list(layout.iter_unpack(cursor.take(count * layout.size, f"its {count} samples")))
    return {
        name: [row[index] - SIGN_OFFSET * (name in SIGNED) for row in rows]
        for index, name in enumerate(names)
    }


def _times(columns: dict[str, Values], channels: dict[str, _Channel]) -> Values | None:
    """Milliseconds. A scale counts steps in a second, and without one a step is 1 ms."""
    for name in ("T", "DT"):
        if name in columns:
            steps = columns[name] if name == "T" else accumulate(columns[name])
            return [step * 1000 / (channels[name].scale or 1000) for step in steps]
    return None


def _in_frame(columns: dict[str, Values], contact: list[bool] | None, packed: bytes) -> Ink:
    try:
        frame = msgspec.msgpack.decode(packed, type=Frame)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InkgateError("the record's extended data is damaged") from None
    for name, axis in frame.axes.items():
        if name in columns:
            columns[name] = [axis.origin + axis.step * stored for stored in columns[name]]
    ink = build_ink(
        x=columns["X"],
        y=columns["Y"],
        t=columns.get("T") if frame.timed else None,
        pressure=columns.get("F"),
        contact=contact,
        units_per_mm=frame.units_per_mm,
        y_axis=frame.y_axis,
    )
    return msgspec.structs.replace(ink, sample_rate_hz=frame.sample_rate_hz)
