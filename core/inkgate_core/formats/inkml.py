"""W3C InkML: traces, and how their values are written."""

import re
from itertools import pairwise
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from inkgate_core.formats.columns import build_ink, check_count
from inkgate_core.formats.inkml_context import Context, Drawing, local_name, to_number
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

MM = {"m": 1000, "cm": 10, "mm": 1, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6, "himetric": 0.01}
MS = {"s": 1000, "ms": 1, "us": 0.001}
MAX_TAGS = 200_000
MAX_CHANNELS = 32
VALUE = re.compile(
    r"""\s*+([!'"]?)\s*+(-?#[0-9A-Fa-f]{1,12}|[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?|[TF*?])"""
)


def parse_inkml(text: str, sample_rate_hz: float | None = None) -> Ink:
    """Read every trace that is drawn with the pen down, as one signature."""
    traces = [
        (trace, context)
        for trace, context in Drawing(_parse_xml(text)).traces()
        if trace.get("type") != "penUp" and (trace.text or "").strip()
    ]
    if not traces:
        return build_ink(x=[], y=[], t=[])
    check_count(sum((trace.text or "").count(",") + 1 for trace, _ in traces))
    strokes = [_columns(n, trace, context) for n, (trace, context) in enumerate(traces, 1)]

    first = traces[0][1]
    units_per_mm = first.per_unit("X", MM)
    for stroke, (_, context) in zip(strokes, traces, strict=True):
        for axis in "XY":
            # One unit for both axes and all traces, as the contract has only one.
            own = context.per_unit(axis, MM)
            if units_per_mm and own and own != units_per_mm:
                stroke[axis] = [value * units_per_mm / own for value in stroke[axis]]
    rate_hz = sample_rate_hz or first.sample_rate_hz
    switch = _joined(strokes, "S")
    return build_ink(
        x=_joined(strokes, "X") or [],
        y=_joined(strokes, "Y") or [],
        t=_times(strokes, traces, rate_hz),
        pressure=_joined(strokes, "F"),
        contact=None if switch is None else [state != 0 for state in switch],
        starts=[
            index == 0 and trace.get("continuation") not in ("middle", "end")
            for stroke, (trace, _) in zip(strokes, traces, strict=True)
            for index in range(len(stroke["X"]))
        ],
        units_per_mm=units_per_mm,
        y_axis="up" if first.channels["Y"].get("orientation") == "-ve" else "down",
        sample_rate_hz=rate_hz,
    )


def _parse_xml(text: str) -> Element:
    if text.count("<") > MAX_TAGS:
        raise InkgateError(f"more than the limit of {MAX_TAGS:,} XML tags")
    try:
        root: Element = ElementTree.fromstring(text.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise InkgateError("XML with a DOCTYPE or entities is refused: InkML needs none") from None
    except (ParseError, ValueError) as error:
        raise InkgateError(f"malformed XML: {error}") from None
    ink = next((element for element in root.iter() if local_name(element.tag) == "ink"), None)
    if ink is None:
        raise InkgateError("XML, but not InkML: it has no <ink> element")
    return ink


def _columns(number: int, trace: Element, context: Context) -> dict[str, list[float]]:
    """Decode a trace. `'` is a first difference, `"` a second and `!` absolute, until changed."""
    names = list(context.channels)
    if "X" not in names or "Y" not in names:
        raise InkgateError(f"trace {number} has no X and Y channels")
    if len(names) > MAX_CHANNELS:
        raise InkgateError(f"more than the limit of {MAX_CHANNELS} channels")
    columns: dict[str, list[float]] = {name: [] for name in names}
    modes = dict.fromkeys(names, "!")
    for index, point in enumerate((trace.text or "").strip().removesuffix(",").split(","), 1):
        at = 0
        for name, column in columns.items():
            if not (match := VALUE.match(point, at)):
                raise InkgateError(
                    f"point {index} of trace {number} lacks a number for each of its"
                    f" {len(names)} channels"
                )
            at, modes[name] = match.end(), match[1] or modes[name]
            column.append(_next_value(column, modes[name], match[2]))
    return columns


def _next_value(column: list[float], mode: str, token: str) -> float:
    last = column[-1] if column else 0
    velocity = last - column[-2] if len(column) > 1 else 0
    if token in "*?":
        acceleration = velocity - (column[-2] - column[-3]) if len(column) > 2 else 0
        return {"!": last, "'": last + velocity, '"': last + velocity + acceleration}[mode]
    if token in "TF":
        return int(token == "T")
    value = int(token.replace("#", ""), 16) if "#" in token else to_number(token)
    return {"!": value, "'": last + value, '"': last + velocity + value}[mode]


def _joined(strokes: list[dict[str, list[float]]], name: str) -> list[float] | None:
    if not all(name in stroke for stroke in strokes):
        return None
    return [value for stroke in strokes for value in stroke[name]]


def _times(
    strokes: list[dict[str, list[float]]],
    traces: list[tuple[Element, Context]],
    rate_hz: float | None,
) -> list[float] | None:
    """Milliseconds from the T channel, or from the rate where each trace says when it began."""
    if all("T" in stroke for stroke in strokes):
        times = [
            [value / per_ms for value in stroke["T"]]
            for stroke, (_, context) in zip(strokes, traces, strict=True)
            for per_ms in [context.per_unit("T", MS) or 1]
        ]
    elif rate_hz and any("timeOffset" in trace.attrib for trace, _ in traces):
        times = [[i * 1000 / rate_hz for i in range(len(stroke["X"]))] for stroke in strokes]
    else:
        return None
    # Some writers count T from the start of the drawing, and others from that of each trace.
    if any(later[0] <= earlier[0] for earlier, later in pairwise(times)):
        offsets = [to_number(trace.get("timeOffset", "0")) for trace, _ in traces]
        times = [[offset + t for t in ts] for offset, ts in zip(offsets, times, strict=True)]
    return [t for ts in times for t in ts]
