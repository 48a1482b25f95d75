"""W3C InkML: its traces become strokes in one unit of length, on one clock."""

from dataclasses import dataclass
from itertools import pairwise
from xml.etree.ElementTree import Element

from inkgate_core.formats.columns import build_ink, check_count
from inkgate_core.formats.inkml_context import Context, Definitions
from inkgate_core.formats.inkml_drawing import Run, drawn_runs
from inkgate_core.formats.inkml_values import decode_trace
from inkgate_core.formats.times import COUNTER_WRAP_MS, in_milliseconds
from inkgate_core.formats.xml_tree import to_number
from inkgate_core.reading import Reading
from inkgate_schemas.ink import Ink

MM = {"m": 1000, "cm": 10, "mm": 1, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6, "himetric": 0.01}
MS = {"s": 1000, "ms": 1, "us": 0.001}


@dataclass
class _Stroke:
    run: Run
    channels: dict[str, list[float]]

    @property
    def began_ms(self) -> float:
        """When the trace began, by its context's timestamp and its own `timeOffset`."""
        return self.run.context.timestamp_ms + to_number(self.run.trace.get("timeOffset", "0"))


def parse_inkml(ink: Element, reading: Reading) -> Ink:
    """Read every trace that is drawn with the pen down, as one signature."""
    definitions = Definitions(ink)
    strokes = _decode([r for r in drawn_runs(ink, definitions) if r.trace.get("type") != "penUp"])
    if not strokes:
        return build_ink(x=[], y=[], t=[])
    first = strokes[0].run.context
    for stroke in strokes:
        _match_axes(stroke, first)
    rate_hz = reading.sample_rate_hz or first.sample_rate_hz
    timed = _set_times(strokes, definitions, rate_hz)
    if timed:
        strokes = _in_order_of_writing(strokes)
    starts = [
        index == 0 and stroke.run.trace.get("continuation") not in ("middle", "end")
        for stroke in strokes
        for index in range(len(stroke.run.points))
    ]
    t = _joined(strokes, "T") if timed else None
    if t and "T" in first.channels and not first.per_unit("T", MS):
        t = in_milliseconds(t, reading.time_unit, starts)
    return build_ink(
        x=_joined(strokes, "X") or [],
        y=_joined(strokes, "Y") or [],
        t=t,
        pressure=_joined(strokes, "F"),
        contact=[down for stroke in strokes for down in _contact(stroke)],
        starts=starts,
        units_per_mm=first.per_unit("X", MM),
        y_axis="up" if _reversed(first, "Y") else "down",
        sample_rate_hz=rate_hz,
    )


def _decode(runs: list[Run]) -> list[_Stroke]:
    traces = {run.trace: run.context for run in runs}
    check_count(sum((trace.text or "").count(",") + 1 for trace in traces))
    decoded = {
        trace: decode_trace(trace.text or "", context, number)
        for number, (trace, context) in enumerate(traces.items(), 1)
    }
    return [
        _Stroke(run, {name: values[part] for name, values in decoded[run.trace].items()})
        for run in runs
        for part in [slice(run.points.start, run.points.stop)]
    ]


def _reversed(context: Context, axis: str) -> bool:
    return context.declared(axis, "orientation") == "-ve"


def _match_axes(stroke: _Stroke, first: Context) -> None:
    """Bring both axes to the step of the first trace's X, with x rightwards and y as it has it."""
    context = stroke.run.context
    for axis in "XY":
        wanted, own = first.per_unit("X", MM), context.per_unit(axis, MM)
        if not (wanted and own):
            wanted, own = first.steps("X"), context.steps(axis)
        if wanted and own and own != wanted:
            stroke.channels[axis] = [value * wanted / own for value in stroke.channels[axis]]
        if _reversed(context, axis) != (axis == "Y" and _reversed(first, "Y")):
            stroke.channels[axis] = [-value for value in stroke.channels[axis]]


def _contact(stroke: _Stroke) -> list[bool]:
    """Tell which samples were made with the pen on the pad.

    The tip switch tells contact. So does the pressure, in a trace that may hold hovering.
    """
    channels = stroke.channels
    states = channels.get("S")
    if (
        not states
        and stroke.run.trace.get("type") == "indeterminate"
        and any(channels.get("F", ()))
    ):
        states = channels["F"]
    return [state != 0 for state in states] if states else [True] * len(stroke.run.points)


def _joined(strokes: list[_Stroke], name: str) -> list[float] | None:
    if not all(name in stroke.channels for stroke in strokes):
        return None
    return [value for stroke in strokes for value in stroke.channels[name]]


def _set_times(strokes: list[_Stroke], definitions: Definitions, rate_hz: float | None) -> bool:
    """Give every stroke a T in milliseconds on one clock, or return False if the file has none."""
    began = [stroke.began_ms for stroke in strokes]
    if all("T" in stroke.channels for stroke in strokes):
        origins = [definitions.time_origin_ms(stroke.run.context) for stroke in strokes]
        zero = min(origins)
        times = [
            [origin - zero + value / per_ms for value in stroke.channels["T"]]
            for stroke, origin in zip(strokes, origins, strict=True)
            for per_ms in [stroke.run.context.per_unit("T", MS) or 1]
        ]
        # Some writers count T from the start of the drawing, and others from that of each trace.
        from_each_trace = 2 * _spread([ts[0] for ts in times]) < _spread(began)
    elif rate_hz and _spread(began):
        times = [[i * 1000 / rate_hz for i in stroke.run.points] for stroke in strokes]
        from_each_trace = True
    else:
        return False
    if from_each_trace:
        earliest = min(stroke.run.context.timestamp_ms for stroke in strokes)
        times = [[at - earliest + t for t in ts] for at, ts in zip(began, times, strict=True)]
    elif not _spread([ts[0] for ts in times]):
        times = _end_to_end(times)
    for stroke, ts in zip(strokes, times, strict=True):
        stroke.channels["T"] = ts
    return True


def _spread(values: list[float]) -> float:
    return max(values) - min(values)


def _end_to_end(times: list[list[float]]) -> list[list[float]]:
    """Put strokes whose clocks all start afresh one interval apart, as their pauses are unknown."""
    steps = sum(len(ts) - 1 for ts in times)
    interval = sum(ts[-1] - ts[0] for ts in times) / max(steps, 1)
    joined = times[:1]
    for ts in times[1:]:
        joined.append([joined[-1][-1] + interval + t - ts[0] for t in ts])
    return joined


def _in_order_of_writing(strokes: list[_Stroke]) -> list[_Stroke]:
    """Sort strokes by time, since groups follow the layout: a late i-dot stands with its word."""
    ordered = sorted(strokes, key=lambda stroke: stroke.channels["T"][0])
    pauses = [b.channels["T"][0] - a.channels["T"][-1] for a, b in pairwise(ordered)]
    # Anything else is a clock that was reset or that wrapped, and the file's order is right.
    return ordered if all(0 <= pause < COUNTER_WRAP_MS / 2 for pause in pauses) else strokes
