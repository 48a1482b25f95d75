"""Writes ink as an ISO/IEC 19794-7:2007 record in full format."""

import math

import msgspec

from inkgate_core.formats import iso
from inkgate_core.formats.columns import Values
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

LARGEST_SCALE = (1 + 2047 / 2048) * 2**15
SMALLEST_SCALE = 2**-16
# Its scale is 64,000 steps a second, the last power of two that a record can state.
FINEST_STEP_MS = 2**-6


def to_iso_record(ink: Ink) -> bytes:
    """Write X, Y (up), T, S and, if the ink has pressure, F. A sample with S = 0 is a pen lift.

    Whole numbers that span less than 65,535 are kept exactly. Any others are rounded, by at most
    1/65,000 of their span, or by half the finest step that the record's scales can state.
    """
    if ink.t is not None:
        t = ink.t
    elif ink.sample_rate_hz:
        t = [index * 1000 / ink.sample_rate_hz for index in range(len(ink.x))]
    else:
        raise InkgateError("an ISO/IEC 19794-7 record needs times or a sample rate")
    per_metre = 1000 * (ink.units_per_mm or 0)
    finest = per_metre / LARGEST_SCALE if per_metre <= LARGEST_SCALE else 0
    step = max(_step(ink.x, finest), _step(ink.y, finest))
    columns: dict[str, Values] = {"X": ink.x, "Y": ink.y, "T": t}
    axes = {
        "X": _centred(ink.x, step),
        "Y": _centred(ink.y, step if ink.y_axis == "up" else -step),
        "T": iso.Axis(min(t, default=0), _step(t, FINEST_STEP_MS)),
    }
    if ink.pressure is not None:
        columns["F"] = ink.pressure
        axes["F"] = iso.Axis(min([0, *ink.pressure]), _step([0, *ink.pressure], 0))
    scales = {"X": per_metre / step, "Y": per_metre / step, "T": 1000 / axes["T"].step}
    names = [*columns, "S"]
    rows = _rows(ink.stroke, columns, axes)
    frame = iso.Frame(axes, ink.units_per_mm, ink.y_axis, ink.sample_rate_hz, ink.t is not None)
    extended = iso.FRAME_MARK + msgspec.msgpack.encode(frame)
    layout = iso.sample_layout(names)
    return b"".join(
        [
            iso.MAGIC + iso.VERSION,
            sum(0x8000 >> iso.CHANNELS.index(name) for name in names).to_bytes(2),
            *(_description(scales.get(name, 0)) for name in names),
            bytes([0, iso.HAS_EXTENDED_DATA]) + len(rows).to_bytes(3),
            *(layout.pack(*row) for row in rows),
            len(extended).to_bytes(2) + extended,
        ]
    )


def _step(values: Values, finest: float) -> float:
    """The smallest power of two, from `finest` up, at which the values fit in 16 bits."""
    if all(value == int(value) for value in values):
        finest = 1
    span = max(values, default=0) - min(values, default=0)
    return float(2 ** math.ceil(math.log2(max(span / 65_534, finest, 2**-30))))


def _centred(values: Values, step: float) -> iso.Axis:
    """Keep the device's origin if the values fit around it."""
    low, high = min(values, default=0), max(values, default=0)
    if max(-low, high) < abs(step) * (iso.SIGN_OFFSET - 1):
        return iso.Axis(0, step)
    return iso.Axis(low + abs(step) * round((high - low) / 2 / abs(step)), step)


def _rows(stroke: Values, columns: dict[str, Values], axes: dict[str, iso.Axis]) -> list[list[int]]:
    stored = (
        [
            round((value - axes[name].origin) / axes[name].step)
            + iso.SIGN_OFFSET * (name in iso.SIGNED)
            for value in values
        ]
        for name, values in columns.items()
    )
    rows = []
    for index, (x, y, t, *force) in enumerate(zip(*stored, strict=True)):
        if index and stroke[index] != stroke[index - 1]:
            rows.append([x, y, t, *[0] * len(force), 0])
        rows.append([x, y, t, *force, 1])
    return rows


def _description(scale: float) -> bytes:
    """A channel's flags and scale. A scale that the format cannot state is left out."""
    if not SMALLEST_SCALE <= scale <= LARGEST_SCALE:
        return bytes([0])
    exponent = math.floor(math.log2(scale))
    packed: int = (exponent + 16) * 2048 + round((scale / 2**exponent - 1) * 2048)
    return bytes([iso.HAS_SCALE]) + packed.to_bytes(2)
