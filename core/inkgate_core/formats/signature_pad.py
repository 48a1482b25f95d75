"""JSON: signature_pad's `toData()` in versions 2 to 5, and one whole `pen-samples` event."""

from typing import TypeVar

import msgspec

from inkgate_core.formats.columns import build_ink, check_count
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink, Number

T = TypeVar("T")


class _Point(msgspec.Struct, gc=False):
    x: Number
    y: Number
    time: Number | None = None
    pressure: Number | None = None


class _Group(msgspec.Struct, gc=False):
    points: list[_Point]


def parse_signature_pad(text: str) -> Ink:
    """Read strokes that are lists of points (version 2) or groups with `points` (later ones)."""
    check_count(text.count("{") + text.count("["))
    groups = _decode(text, list[_Group | list[_Point]], "signature_pad data")
    strokes = [group if isinstance(group, list) else group.points for group in groups]
    points = [point for stroke in strokes for point in stroke]
    t = [point.time for point in points if point.time is not None]
    if 0 < len(t) < len(points):
        raise InkgateError(f"`time` is missing from {len(points) - len(t)} of {len(points)} points")
    pressure = [point.pressure for point in points if point.pressure is not None]
    return build_ink(
        x=[point.x for point in points],
        y=[point.y for point in points],
        t=t if len(t) == len(points) else None,
        pressure=pressure if pressure and len(pressure) == len(points) else None,
        starts=[index == 0 for stroke in strokes for index in range(len(stroke))],
    )


def parse_event(text: str) -> Ink:
    """Read a whole signature in the contract's columns: an event, or a reference of a triplet."""
    if text.lstrip().partition("\n")[2].lstrip().startswith("{"):
        raise InkgateError("holds several JSON events: give such a file to `inkgate replay`")
    return _decode(text, Ink, "a whole signature in the columns of `pen-samples`")


def _decode(text: str, shape: type[T], expected: str) -> T:
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise InkgateError(f"not {expected}: {error}") from None
    except msgspec.DecodeError as error:
        raise InkgateError(str(error)) from None
    except RecursionError:
        raise InkgateError("JSON is nested too deeply") from None
