"""Ink as JSON: strokes of points or of columns, a flat list of points, or one set of columns."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate, chain, repeat
from operator import ne
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from inkgate_core.formats import lifts
from inkgate_core.formats.columns import MAX_ROWS, check_count
from inkgate_core.formats.headings import heading_of, listed
from inkgate_core.formats.hints import HintedError
from inkgate_core.formats.samples import Parsed, Samples, to_ink
from inkgate_core.formats.times import check_milliseconds, moment_ms
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink, SampleRate, UnitsPerMm, YAxis

# The fields under which an object may keep its ink, in lower case.
HOLDERS = (
    *("points", "strokes", "signaturepoint", "signaturepoints", "capturedsignature"),
    *("signature", "ink", "samples", "data"),
)
DEVICE_FIELDS = {"sample_rate_hz": SampleRate, "units_per_mm": UnitsPerMm, "y_axis": YAxis}
USUAL_NAMES = ("time", "t", "x", "y", "pressure", "stroke")
NUMERIC = ("t", "x", "y", "pressure")
MAX_WRAPPERS = 5
MAX_FIELDS = 200
MAX_VALUES = 10 * MAX_ROWS
HEX = re.compile(r"[0-9A-Fa-f]{1,4}")
NEXO_LIFT = 0xFFFF
SEVERAL_EVENTS = ("holds several JSON events", ": give such a file to `inkgate replay`")

# Wide enough for nanoseconds since 1970. The contract's own bound is checked after conversion.
_IN_RANGE = msgspec.Meta(ge=-9 * 10**18, le=9 * 10**18)
_CONTRACT = msgspec.json.Decoder(Ink)


class _Numbers(msgspec.Struct, array_like=True):
    """One numeric column. msgspec keeps the checks of a Struct, and rebuilds those of a list."""

    values: list[Annotated[int, _IN_RANGE] | Annotated[float, _IN_RANGE] | None]


class Text(NamedTuple):
    """The text of a file in another format, with what the JSON around it says of the device."""

    text: str
    reading: Reading


def parse_json(data: bytes, reading: Reading) -> Parsed | Text:
    """Read one signature in any of the shapes."""
    _check_size(data)
    if not reading.time_unit and (ink := _as_contract(data)):
        return Parsed(ink)
    value, path, device = _unwrap(_decode(data))
    if isinstance(value, str):
        return Text(value, reading)
    rate_hz = reading.sample_rate_hz or device.get("sample_rate_hz")
    samples = _samples(value, path)
    ink, unused = to_ink(samples, replace(reading, sample_rate_hz=rate_hz))
    return Parsed(replace(ink, **device) if device else ink, unused)


def _as_contract(data: bytes) -> Ink | None:
    """Read timed ink in the contract's own columns, which needs no reshaping, or return None."""
    try:
        ink = _CONTRACT.decode(data)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    if ink.t is None:
        return None
    check_milliseconds(ink.t, list(map(ne, ink.stroke, ink.stroke[1:])))
    return ink


def _check_size(data: bytes) -> None:
    """Bound the work before any is done."""
    if len(data) <= MAX_ROWS:
        return
    check_count(data.count(b"{") + data.count(b"["))
    check_count(data.count(b","), MAX_VALUES)


def _decode(data: bytes) -> Any:
    # JavaScript writes these as null, and Python as they are.
    for word in (b"NaN", b"-Infinity", b"Infinity"):
        data = data.replace(word, b"null")
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError as error:
        if "trailing characters" in str(error) and re.search(rb"\}[ \r]*+\n\s*+\{", data):
            raise HintedError(*SEVERAL_EVENTS) from None
        raise InkgateError(str(error).partition(" - at ")[0]) from None
    except UnicodeDecodeError:
        raise InkgateError("the JSON is not UTF-8") from None
    except RecursionError:
        raise InkgateError("JSON is nested too deeply") from None


def _unwrap(value: Any) -> tuple[Any, str, dict[str, Any]]:
    """Find the ink inside strings and objects, with its path and what they say of the device."""
    path = "$"
    device: dict[str, Any] = {}
    for _ in range(MAX_WRAPPERS + 1):
        if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
            _check_size(inner := value.encode())
            value = _decode(inner)
        elif isinstance(value, str):
            return value, path, device
        elif isinstance(value, dict):
            device |= _device(value, path)
            if _has_columns(value):
                return value, path, device
            key = _holder(value, path)
            value, path = value[key], f"{path}.{key}"
        elif not isinstance(value, list):
            raise InkgateError(f"`{path}` is not a list of strokes or points, nor an object")
        elif value and isinstance(value[0], dict) and {"signature_id", "seq"} <= value[0].keys():
            if not _has_columns(value[0]):
                return value, path, device
            if len(value) > 1:
                raise HintedError(*SEVERAL_EVENTS)
            value, path = value[0], f"{path}[0]"
        else:
            return value, path, device
    raise InkgateError("JSON is nested too deeply")


def _device(fields: dict[str, Any], path: str) -> dict[str, Any]:
    device = {}
    for name, kind in DEVICE_FIELDS.items():
        if fields.get(name) is not None:
            try:
                device[name] = msgspec.convert(fields[name], kind, strict=False)
            except msgspec.ValidationError:
                expected = "`up` or `down`" if name == "y_axis" else "a positive number in range"
                raise InkgateError(f"`{path}.{name}` is not {expected}") from None
    return device


def _has_columns(fields: dict[str, Any]) -> bool:
    lists = (name for name, value in fields.items() if isinstance(value, list))
    return "x" in _choose(lists)[0]


def _holder(fields: dict[str, Any], path: str) -> str:
    keys = {
        key.lower(): key for key, value in fields.items() if isinstance(value, list | dict | str)
    }
    for name in HOLDERS:
        if name in keys:
            return keys[name]
    raise InkgateError(f"`{path}` has no `points`, no `strokes`, and no lists `x` and `y`")


def _choose(names: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Return the field to read for each channel, and the fields that are left."""
    names = list(names)
    if len(names) > MAX_FIELDS:
        raise InkgateError(f"more than the limit of {MAX_FIELDS} different fields")
    named = [
        (heading.from_vendor, name not in USUAL_NAMES, name != "time", name, heading.channel)
        for name in names
        if (heading := heading_of(name))
    ]
    chosen = {channel: name for *_, name, channel in sorted(named, reverse=True)}
    return chosen, sorted(set(names).difference(chosen.values()))


def _samples(value: Any, path: str) -> Samples:
    if isinstance(value, dict):
        return _from_columns([value], [path], separate=False)
    first = next((item for item in value if item is not None), None)
    if isinstance(first, dict) and first is value[0] and _has_columns(first):
        return _from_columns(value, [f"{path}[{n}]" for n in range(len(value))], separate=True)
    if isinstance(first, dict) and not _is_group(first):
        return _from_flat_list(value, path)
    return _from_strokes(value, path)


def _is_group(fields: dict[str, Any]) -> bool:
    return "x" not in _choose(fields)[0] and any(key.lower() in HOLDERS for key in fields)


def _from_strokes(groups: list[Any], path: str) -> Samples:
    """Read strokes that are lists of points, or groups with `points`, as signature_pad's are."""
    strokes, paths = [], []
    for number, stroke in enumerate(groups):
        here = f"{path}[{number}]"
        if isinstance(stroke, dict):
            key = "points" if "points" in stroke else _holder(stroke, here)
            stroke, here = stroke[key], f"{here}.{key}"
        if not isinstance(stroke, list):
            raise InkgateError(f"`{here}` is not a list of points")
        strokes.append(stroke)
        paths.append(here)
    lengths = list(map(len, strokes))
    samples = _from_points(list(chain.from_iterable(strokes)), _places(paths, lengths))
    samples.starts = _starts(lengths)
    return _with_numbers(samples)


def _from_flat_list(points: list[Any], path: str) -> Samples:
    """Read one list of points, in which null, or nexo's FFFF, may stand for a pen lift."""
    samples = _from_points(points, _places([path], [len(points)]))
    columns = samples.columns
    lifted = [point is None for point in points] if None in points else None
    if _is_nexo(columns, path):
        for axis in "xy":
            columns[axis] = _from_hex(columns[axis], axis, samples.place)
        lifted = [x == y == NEXO_LIFT for x, y in zip(columns["x"], columns["y"], strict=True)]
    if lifted and any(lifted):
        kept = [index for index, lift in enumerate(lifted) if not lift]
        place = samples.place
        samples.columns = {name: [column[i] for i in kept] for name, column in columns.items()}
        samples.place = lambda index: place(kept[index])
        samples.starts = [lifted[index - 1] for index in kept]
    return _with_numbers(samples)


def _from_points(points: list[Any], place: Callable[[int], str]) -> Samples:
    check_count(len(points))
    if set(map(type, points)) - {dict}:
        for index, point in enumerate(points):
            if not isinstance(point, dict | None):
                raise InkgateError(f"{place(index)} is not a point: an object with `x` and `y`")
        points = [point or {} for point in points]
    if not points:
        return Samples({"x": [], "y": [], "t": []}, {}, place)
    chosen, unused = _choose(set().union(*points))
    _require_axes(chosen, unused, place(0))
    spare = {name: points[0].get(name) for name in unused}
    if key := lifts.find_events(spare, lambda name: (point.get(name) for point in points)):
        chosen["action"] = key
        unused.remove(key)
    columns = {name: list(map(dict.get, points, repeat(key))) for name, key in chosen.items()}
    return Samples(columns, _units(chosen), place, unused)


def _from_columns(strokes: list[Any], paths: list[str], *, separate: bool) -> Samples:
    """Read lists of x, y and so on: one set for each stroke as in jSignature, or one for all."""
    chosen, unused = _choose(key for key, value in strokes[0].items() if isinstance(value, list))
    _require_axes(chosen, unused, f"`{paths[0]}`")
    columns: dict[str, list[Any]] = {channel: [] for channel in chosen}
    lengths = []
    for stroke, path in zip(strokes, paths, strict=True):
        for channel in sorted(chosen, key=lambda channel: channel != "x"):
            key = chosen[channel]
            column = stroke.get(key) if isinstance(stroke, dict) else None
            if not isinstance(column, list):
                raise InkgateError(f"`{path}` has no list for `{channel}`")
            if channel == "x":
                lengths.append(len(column))
            elif len(column) != lengths[-1]:
                raise InkgateError(
                    f"`{channel}` has {len(column)} values but `x` has {lengths[-1]}, at `{path}`"
                )
            columns[channel] += column
    check_count(sum(lengths))
    place = _places(paths, lengths, "sample {index} of `{path}`")
    starts = _starts(lengths) if separate else None
    return _with_numbers(Samples(columns, _units(chosen), place, unused, starts))


def _require_axes(chosen: dict[str, str], unused: list[str], place: str) -> None:
    for axis in "xy":
        if axis not in chosen:
            others = f" (not used: {names})" if (names := listed(unused)) else ""
            raise InkgateError(f"{place} has no `{axis}`{others}")


def _units(chosen: dict[str, str]) -> dict[str, str | None]:
    return {channel: h.unit for channel, key in chosen.items() if (h := heading_of(key))}


def _starts(lengths: list[int]) -> list[bool]:
    starts: list[bool] = []
    for length in filter(None, lengths):
        starts += [True] + [False] * (length - 1)
    return starts


def _places(
    paths: list[str], lengths: list[int], wording: str = "`{path}[{index}]`"
) -> Callable[[int], str]:
    firsts = [0, *accumulate(lengths)]

    def place(sample: int) -> str:
        stroke = bisect_right(firsts, sample) - 1
        return wording.format(path=paths[stroke], index=sample - firsts[stroke])

    return place


def _is_nexo(columns: dict[str, list[Any]], path: str) -> bool:
    """Tell whether x and y are hexadecimal. Outside `SignaturePoint`, only a letter shows that."""
    if not isinstance(columns["x"][0], str):
        return False
    values = [*columns["x"], *columns["y"]]
    return "signaturepoint" in path.lower() or (
        all(isinstance(value, str) and HEX.fullmatch(value) for value in values)
        and not "".join(values).isdigit()
    )


def _from_hex(values: list[Any], axis: str, place: Callable[[int], str]) -> list[int]:
    for index, value in enumerate(values):
        if not isinstance(value, str) or not HEX.fullmatch(value):
            raise InkgateError(f"{place(index)}: `{axis}` is not one to four hexadecimal digits")
    return [int(value, 16) for value in values]


def _with_numbers(samples: Samples) -> Samples:
    """Check the numeric columns, and leave out the others that are null throughout."""
    for channel, column in sorted(samples.columns.items()):
        first = next((value for value in column if value is not None), None)
        if column and first is None and channel not in ("x", "y"):
            del samples.columns[channel]
        elif channel == "t" and isinstance(first, str) and ":" in first:
            samples.columns["t"] = [
                None if value is None else moment_ms(str(value), f"{samples.place(index)}: `t`")
                for index, value in enumerate(column)
            ]
        elif channel in NUMERIC:
            try:
                samples.columns[channel] = msgspec.convert([column], _Numbers, strict=False).values
            except msgspec.ValidationError as error:
                index = int(str(error).rpartition("[")[2].rstrip("]`"))
                raise InkgateError(
                    f"{samples.place(index)}: `{channel}` is not a number, or is out of range"
                ) from None
    return samples
