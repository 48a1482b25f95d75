"""Writes ink as ISO/IEC 19794-7: as a record of 2007 in full format, or as XML."""

import math
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise, zip_longest
from statistics import median_low
from typing import NamedTuple

import msgspec

from inkgate_core.formats import iso
from inkgate_core.formats.columns import Values
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_DURATION_MS

LARGEST_SCALE = (1 + 2047 / 2048) * 2**15
SMALLEST_SCALE = 2**-16
# Its scale is 64,000 steps a second, the last power of two that a record can state.
FINEST_STEP_MS = 2**-6
# Real pads step back by up to this.
LARGEST_JITTER_MS = 25
XML_HEAD = (
    '<?xml version="1.0" encoding="utf-8"?>\n<SignatureSignTimeSeries'
    ' xmlns="http://standards.iso.org/iso-iec/19794/-7/ed-1/amd/1"'
    ' xmlns:cmn="http://standards.iso.org/iso-iec/19794/-1/ed-2/amd/2" cmn:SchemaVersion="1.0">'
    "<Version><cmn:Major>2</cmn:Major><cmn:Minor>0</cmn:Minor></Version><RepresentationList>"
)
# inkgate has no registered number, and 0 stands for an unknown organization and algorithm.
XML_QUALITY = (
    "<QualityList><cmn:Quality><cmn:Algorithm><cmn:Organization>0</cmn:Organization>"
    "<cmn:Identifier>0</cmn:Identifier></cmn:Algorithm><cmn:Score>{:d}</cmn:Score>"
    "</cmn:Quality></QualityList>"
)


class _Channels(NamedTuple):
    """A signature in whole numbers of 16 bits, in the standard's order of channels."""

    rows: dict[str, list[int]]
    axes: dict[str, iso.Axis]
    scales: dict[str, float]


def to_iso_record(ink: Ink) -> bytes:
    """Write X, Y (up), S and, where the ink has them, T and F. A sample with S = 0 is a pen lift.

    Whole numbers that span less than 65,535 are kept exactly. Any others are rounded, by at most
    1/65,000 of their span, or by half the finest step that the record's scales can state.
    """
    rows, axes, scales = _channels(ink)
    frame = iso.Frame(axes, ink.units_per_mm, ink.y_axis, ink.sample_rate_hz, ink.t is not None)
    extended = iso.FRAME_MARK + msgspec.msgpack.encode(frame)
    for name in "XY":
        rows[name] = [value + iso.SIGN_OFFSET for value in rows[name]]
    return b"".join(
        [
            iso.MAGIC + iso.VERSION,
            _inclusion(rows).to_bytes(2),
            *(_description(scales.get(name, 0)) for name in rows),
            bytes([0, iso.HAS_EXTENDED_DATA]) + len(rows["X"]).to_bytes(3),
            *map(iso.sample_layout(list(rows)).pack, *rows.values()),
            len(extended).to_bytes(2) + extended,
        ]
    )


def to_iso_xml(inks: Sequence[Ink], scores: Sequence[int | None] = ()) -> str:
    """Write one `Representation` for each signature, with its score, if any, as its quality.

    The channels are those of `to_iso_record`, with the time since the last sample in place of T.
    """
    parts = (_representation(ink, score) for ink, score in zip_longest(inks, scores[: len(inks)]))
    return f"{XML_HEAD}{''.join(parts)}</RepresentationList></SignatureSignTimeSeries>\n"


def _representation(ink: Ink, score: int | None) -> str:
    rows, _, scales = _channels(ink)
    if "T" in rows:
        latest = list(accumulate(rows["T"], max))
        rows["T"] = [now - before for before, now in pairwise(latest[:1] + latest)]
    rows = {"DT" if name == "T" else name: values for name, values in rows.items()}
    descriptions = "".join(
        f"<{name}ChannelDescription><ScalingValue>{scale:.10g}</ScalingValue></{name}ChannelDescription>"
        for name, scale in zip(("X", "Y", "DT"), scales.values(), strict=False)
        if scale
    )
    point = (
        "<SamplePoint><PenTipCoord><cmn:X>{}</cmn:X><cmn:Y>{}</cmn:Y></PenTipCoord>"
        + "".join(f"<{name}Channel>{{}}</{name}Channel>" for name in list(rows)[2:])
        + "</SamplePoint>\n"
    )
    return (
        f"<Representation>{'' if score is None else XML_QUALITY.format(score)}"
        f"<InclusionField>{_inclusion(rows):04X}</InclusionField>"
        f"<ChannelDescriptionList>{descriptions}</ChannelDescriptionList><SamplePointList>\n"
        f"{''.join(map(point.format, *rows.values()))}</SamplePointList></Representation>"
    )


def _inclusion(rows: dict[str, list[int]]) -> int:
    return sum(0x8000 >> iso.CHANNELS.index(name) for name in rows)


def _channels(ink: Ink) -> _Channels:
    per_metre = 1000 * (ink.units_per_mm or 0)
    finest = per_metre / LARGEST_SCALE if per_metre <= LARGEST_SCALE else 0
    step = max(_step(ink.x, finest), _step(ink.y, finest))
    columns: dict[str, Values] = {"X": ink.x, "Y": ink.y}
    axes = {"X": _centred(ink.x, step), "Y": _centred(ink.y, step if ink.y_axis == "up" else -step)}
    scales = {"X": per_metre / step, "Y": per_metre / step}
    t: Values | None = ink.t
    if t is None and ink.sample_rate_hz:
        t = [index * 1000 / ink.sample_rate_hz for index in range(len(ink.x))]
    if t is not None:
        columns["T"] = t = _without_leaps(t)
        axes["T"] = iso.Axis(min(t, default=0), _step(t, FINEST_STEP_MS))
        scales["T"] = 1000 / axes["T"].step
    if ink.pressure is not None:
        columns["F"] = ink.pressure
        axes["F"] = iso.Axis(min([0, *ink.pressure]), _step([0, *ink.pressure], 0))
    return _Channels(_rows(ink.stroke, columns, axes), axes, scales)


def _without_leaps(t: Values) -> Values:
    """Take out the leaps of a clock that restarted or went wrong, as 16 bits cannot span them."""
    steps = [now - before for before, now in pairwise(t)]
    is_sound = [-LARGEST_JITTER_MS <= step < MAX_DURATION_MS for step in steps]
    if all(is_sound):
        return t
    usual = median_low(list(compress(steps, is_sound)) or [0])
    mended = (step if sound else usual for step, sound in zip(steps, is_sound, strict=True))
    return list(accumulate(mended, initial=0))


def _step(values: Values, finest: float) -> float:
    """The smallest power of two, from `finest` up, at which the values fit in 16 bits."""
    if [*map(int, values)] == [*values]:
        finest = 1
    span = max(values, default=0) - min(values, default=0)
    return float(2 ** math.ceil(math.log2(max(span / 65_534, finest, 2**-30))))


def _centred(values: Values, step: float) -> iso.Axis:
    """Keep the device's origin if the values fit around it."""
    low, high = min(values, default=0), max(values, default=0)
    if max(-low, high) < abs(step) * (iso.SIGN_OFFSET - 1):
        return iso.Axis(0, step)
    return iso.Axis(low + abs(step) * round((high - low) / 2 / abs(step)), step)


def _rows(
    stroke: Values, columns: dict[str, Values], axes: dict[str, iso.Axis]
) -> dict[str, list[int]]:
    """Round each channel, and put a sample in the air before each stroke but the first."""
    order = []
    for index in range(len(stroke)):
        if index and stroke[index] != stroke[index - 1]:
            order.append((index, 0))
        order.append((index, 1))
    rows = {}
    for name, values in columns.items():
        origin, step, in_air = axes[name].origin, axes[name].step, name != "F"
        rows[name] = [
            round((values[index] - origin) / step) if down or in_air else 0 for index, down in order
        ]
    return rows | {"S": [down for _, down in order]}


def _description(scale: float) -> bytes:
    """A channel's flags and scale. A scale that the format cannot state is left out."""
    if not SMALLEST_SCALE <= scale <= LARGEST_SCALE:
        return bytes([0])
    exponent = math.floor(math.log2(scale))
    packed: int = (exponent + 16) * 2048 + round((scale / 2**exponent - 1) * 2048)
    return bytes([iso.HAS_SCALE]) + packed.to_bytes(2)
