"""Ink as JSON: a document's one list of strokes or points, or the text of another format in it."""

import re
from collections.abc import Callable
from operator import ne
from typing import Any

import msgspec
from msgspec.structs import replace

from inkgate_core.formats.columns import MAX_ROWS, check_count
from inkgate_core.formats.hints import HintedError
from inkgate_core.formats.json_samples import require_axes, to_samples
from inkgate_core.formats.json_search import (
    PATH_OPENING,
    SEVERAL_EVENTS,
    Run,
    Search,
    Wrappers,
    choose,
)
from inkgate_core.formats.samples import Parsed, to_ink
from inkgate_core.formats.times import check_milliseconds
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink, SampleRate, UnitsPerMm, YAxis

DEVICE_FIELDS = {"sample_rate_hz": SampleRate, "units_per_mm": UnitsPerMm, "y_axis": YAxis}
MAX_VALUES = 10 * MAX_ROWS
MAX_TEXTS_TRIED = 3

ParseText = Callable[[str, Reading], Parsed]

_CONTRACT = msgspec.json.Decoder(Ink)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def parse_json(data: bytes, reading: Reading, parse_text: ParseText) -> Parsed:
    """Read one signature. `parse_text` reads a string, where the document has no list of ink."""
    _check_size(data)
    if not reading.time_unit and (ink := _as_contract(data)):
        return Parsed(ink)
    search = Search()
    found = search.find(_decode(data))
    if search.texts and not (found and found.runs and (found.named or found.substantial)):
        try:
            return _from_texts(search.texts, reading, parse_text)
        except InkgateError:
            # An empty pad may come with its picture.
            if not found or found.runs:
                raise
    if found is None:
        if miss := search.near_miss:
            fields = next(item for item in miss.value if isinstance(item, dict))
            require_axes(*choose(fields), f"`{miss.path}[0]`")
        raise InkgateError("`$` holds no list of strokes or points, and no lists `x` and `y`")
    reading = _with_device(reading, found.wrappers)
    return to_ink(to_samples(found, reading), reading)


def _as_contract(data: bytes) -> Ink | None:
    """Read ink in the contract's own columns, which needs no reshaping, or return None."""
    try:
        ink = _CONTRACT.decode(data)
        if ink.t is None:
            return ink if choose(_FIELDS.decode(data))[0].get("t", "t") == "t" else None
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    check_milliseconds(ink.t, list(map(ne, ink.stroke, ink.stroke[1:])))
    return ink


def _check_size(data: bytes) -> None:
    """Bound the work before any is done."""
    if len(data) <= MAX_ROWS:
        return
    # A point may keep its place in an object of its own.
    check_count(data.count(b"{") + data.count(b"["), 2 * MAX_ROWS)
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


def _from_texts(texts: list[Run], reading: Reading, parse_text: ParseText) -> Parsed:
    """Read the one string that holds ink. Another may hold its picture, or a receipt."""
    read: dict[str, Parsed] = {}
    errors = []
    paths = [text for text in texts if PATH_OPENING.match(text.value)]
    if len(paths) > 1:
        # Apps keep the data of an SVG path for each stroke, side by side in one list.
        if len({re.sub(r"\[\d+\](?=[^\[]*$)", "", text.path) for text in paths}) > 1:
            raise InkgateError("holds SVG paths in several places: give one list of them")
        # Each was a path by itself, so its first move counts from the origin.
        texts = [paths[0]._replace(value="".join(f"M0 0{text.value}" for text in paths))]
    for text in sorted(texts, key=lambda text: -len(text.value))[:MAX_TEXTS_TRIED]:
        try:
            read[text.path] = parse_text(text.value, _with_device(reading, text.wrappers))
        except InkgateError as error:
            cause, hint = error.args if isinstance(error, HintedError) else (str(error), "")
            errors.append(
                HintedError(cause if text.path == "$" else f"`{text.path}`: {cause}", hint)
            )
    if len(read) > 1:
        raise InkgateError("holds several signatures, at `{}` and `{}`".format(*read))
    if not read:
        raise errors[0]
    return read.popitem()[1]


def _with_device(reading: Reading, wrappers: Wrappers) -> Reading:
    """Add what the objects around the ink say of the device. The user's own settings come first."""
    device: dict[str, Any] = {}
    for fields, path in wrappers:
        for name, kind in DEVICE_FIELDS.items():
            if fields.get(name) is None or getattr(reading, name):
                continue
            try:
                device[name] = msgspec.convert(fields[name], kind, strict=False)
            except msgspec.ValidationError:
                expected = "`up` or `down`" if name == "y_axis" else "a positive number in range"
                raise InkgateError(f"`{path}.{name}` is not {expected}") from None
    return replace(reading, **device)
