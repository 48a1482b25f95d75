"""Turns named columns, from a CSV table or from JSON, into ink."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, groupby, pairwise, repeat
from typing import Any, NamedTuple

from inkgate_core.formats import lifts
from inkgate_core.formats.columns import build_ink, pressed, touch_down
from inkgate_core.formats.headings import MM, listed
from inkgate_core.formats.times import in_milliseconds, on_one_clock
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink, YAxis

PEN_STATES = dict.fromkeys(["true", "yes", "y", "on"], True) | dict.fromkeys(
    ["false", "no", "n", "off"], False
)
MAX_STATES = 10_000
MAX_SPARE_TRIED = 10
MOST_PEN_STATES = 3
SHORTEST_RUN = 4

Marks = tuple[list[bool] | None, list[bool] | None]


class Parsed(NamedTuple):
    """A file's ink and, if it lacks times or pen lifts, the names of the columns not read."""

    ink: Ink
    unused: Sequence[str] = ()


@dataclass
class Samples:
    """A file's columns by channel. `t`, `x`, `y` and `pressure` hold numbers, or None for NaN."""

    columns: dict[str, list[Any]]
    units: dict[str, str | None]
    # Words where a sample is in the file.
    place: Callable[[int], str]
    unused: list[str] = field(default_factory=list)
    # Gives the values of an unused column.
    spare: Callable[[str], list[Any]] = lambda _: []
    # Which samples begin a stroke, where the file's own structure sets the strokes apart.
    starts: list[bool] | None = None
    # When each of those strokes began, where the file says so.
    began: list[float] | None = None
    # Which rows are no samples, and stand for a pen lift.
    lifted: list[bool] | None = None
    units_per_mm: float | None = None
    y_axis: YAxis = "down"


def to_ink(samples: Samples, reading: Reading) -> Parsed:
    """Find the strokes, bring time to milliseconds, and drop the samples that were NaN."""
    columns, units = samples.columns, samples.units
    if units.get("x") != units.get("y"):
        raise InkgateError("x and y are given different units")
    if len(set(map(str, columns.get("signature", ())))) > 1:
        raise InkgateError("holds several signatures: save each to its own file")
    contact, starts = _marks(samples)
    marked = samples.starts is not None or "stroke" in columns
    forces = pressed(columns.get("pressure"))
    is_bare = not lifts.marks_a_lift(contact, starts) and not lifts.marks_a_lift(forces, None)
    lifted = samples.lifted or lifts.find_markers(columns["x"], columns["y"], doubtful=is_bare)
    if not lifted and is_bare and not marked and "t" not in columns:
        lifted = _placeless(columns["x"], columns["y"])
    if lifted:
        contact = [on and not off for on, off in zip(contact or repeat(True), lifted, strict=False)]
    if (known := _known(samples, lifted)) is not None:
        columns = {name: list(compress(column, known)) for name, column in columns.items()}
        contact, starts = _marks_among(known, contact, starts)
    x, y, t, pressure = columns["x"], columns["y"], columns.get("t"), columns.get("pressure")
    if pressure is not None and (not pressure or None in pressure):
        pressure = None
    if contact is None and not marked and pressure:
        marked = lifts.marks_a_lift(pressed(pressure), None)
        if lifts.zero_opens_strokes(pressure, x, y):
            starts = [force == 0 for force in pressure]
        else:
            contact = lifts.above_rest(pressure)
    else:
        marked = marked or bool(lifted) or lifts.marks_a_lift(contact, starts)
    if not marked:
        starts = (
            lifts.starts_after_gaps(t, x, y) if t else starts or _unnamed_starts(samples, known)
        )
    if t:
        t = in_milliseconds(t, reading.time_unit or units.get("t"), starts)
        if samples.began and starts:
            t = on_one_clock(t, starts, samples.began)
    size_mm = MM.get(units.get("x") or "")
    ink = build_ink(
        x=x,
        y=y,
        t=t,
        pressure=pressure,
        contact=contact,
        starts=starts,
        units_per_mm=reading.units_per_mm or (1 / size_mm if size_mm else samples.units_per_mm),
        y_axis=reading.y_axis or samples.y_axis,
        sample_rate_hz=reading.sample_rate_hz,
    )
    return Parsed(ink, () if marked and t is not None else samples.unused)


def _placeless(x: list[Any], y: list[Any]) -> list[bool] | None:
    """Mark the points with neither x nor y, by which plotting libraries break a line."""
    placeless = [point == (None, None) for point in zip(x, y, strict=True)]
    return placeless if any(placeless) and not all(placeless) else None


def _unnamed_starts(samples: Samples, known: list[bool] | None) -> list[bool] | None:
    """Look among the unused columns for the lifts of ink that has neither marks nor time.

    Such ink would be joined into one stroke, so a column that may hold them must not go unread.
    """
    for name in samples.unused[:MAX_SPARE_TRIED]:
        words = list(map(str, compress(samples.spare(name), known or repeat(True))))
        # A stroke's label lasts for a run of samples, and never comes back.
        is_label = len(set(words)) == len(list(groupby(words))) <= len(words) / SHORTEST_RUN
        if len(set(words)) < 2 or not (is_label or len(set(words)) <= MOST_PEN_STATES):
            continue
        # These are Flutter's `tap` and `move` by their numbers.
        if name == "type" and set(words) == {"0", "1"} and words[0] == words[-1] == "0":
            return lifts.follow_events(["tap" if word == "0" else "move" for word in words])[1]
        raise InkgateError(
            f"{listed([name]) or 'a column'} may mark the pen lifts, but is not understood:"
            " call it `stroke` or `pen_down`, or leave it out"
        )
    return None


def _known(samples: Samples, lifted: list[bool] | None) -> list[bool] | None:
    """Which samples have a place and a time, or None if all do."""
    holed = {name: c for name in "xyt" if None in (c := samples.columns.get(name, []))}
    if not holed and not lifted:
        return None
    rows = zip(lifted or repeat(False), *holed.values(), strict=False)
    known = [not is_lift and None not in sample for is_lift, *sample in rows]
    count = len(known) - sum(lifted or ())
    if count and 2 * sum(known) <= count:
        name, column = max(holed.items(), key=lambda item: item[1].count(None))
        raise InkgateError(
            f"`{name}` is missing from {column.count(None)} of {len(column)} points,"
            f" first at {samples.place(column.index(None))}"
        )
    return known


def _marks_among(known: list[bool], contact: list[bool] | None, starts: list[bool] | None) -> Marks:
    """The marks of the known samples. A lift at a dropped sample passes to the next one."""
    kept_starts, lifted = [], False
    for index, is_known in enumerate(known):
        lifted = lifted or bool(starts and starts[index]) or bool(contact and not contact[index])
        if is_known:
            kept_starts.append(lifted)
            lifted = False
    if contact is None:
        return None, None if starts is None else kept_starts
    contact = list(compress(contact, known))
    return contact, [down and start for down, start in zip(contact, kept_starts, strict=True)]


def _marks(samples: Samples) -> Marks:
    """Tell which samples are in contact, and which start a stroke, as far as columns say so."""
    if samples.starts and sum(samples.starts) > 1:
        return None, samples.starts
    contact, starts = _contact(samples)
    labels = samples.columns.get("stroke")
    starts = _label_changes(labels) if labels else starts
    # A list that holds one list of points may be one stroke, or a wrapper around all of them.
    if samples.starts and not lifts.marks_a_lift(contact, starts):
        return None, samples.starts
    return contact, starts


def _label_changes(labels: list[Any]) -> list[bool]:
    starts, current = [], None
    for label in labels:
        # A spreadsheet may name a stroke only on its first row.
        starts.append(start := label is not None and label != current)
        if start:
            current = label
    return starts


def _events(samples: Samples, channel: str) -> list[str | None]:
    """Read a column as the events down, move and up, with None for any other word."""
    words = ["move" if word is None else str(word) for word in samples.columns.get(channel, ())]
    if len(distinct := set(words)) > MAX_STATES:
        raise InkgateError(f"the {channel} column has more than {MAX_STATES:,} different values")
    android = channel == "action" and "2" in distinct
    meanings = {w: lifts.ANDROID_EVENTS.get(w) if android else lifts.event_of(w) for w in distinct}
    return [meanings[word] for word in words]


def _contact(samples: Samples) -> Marks:
    """Tell which samples are in contact, and which start a stroke, from the pen's column."""
    columns = samples.columns
    if "pen" in columns:
        events = _events(samples, "pen")
        # As a state, `up` lasts for as long as the pen is in the air. As an event it is single.
        if "move" in events and all(events) and ("up", "up") not in pairwise(events):
            return lifts.follow_events(events)
        return _states(samples, "pen"), None
    if "lifted" in columns and "button" not in columns:
        return [not lifted for lifted in _states(samples, "lifted")], None
    events = _events(samples, "action")
    if "button" in columns and not any(events):
        return touch_down(_states(samples, "button"))
    if not any(events):
        return None, None
    if None in events:
        place = samples.place(events.index(None))
        raise InkgateError(f"{place}: the action is none of down, move, up, hover")
    return (
        lifts.follow_events(events)
        if {"move", "tap"} & {*events}
        else (_states(samples, "action"), None)
    )


def _states(samples: Samples, channel: str) -> list[bool]:
    column = samples.columns[channel]
    meanings = {word: _state(word) for word in set(map(str, column))}
    states = [meanings[str(word)] for word in column]
    if None in states:
        place = samples.place(states.index(None))
        raise InkgateError(f"{place}: the pen state is none of 1, 0, down, up, true, false")
    return list(map(bool, states))


def _state(word: str) -> bool | None:
    if event := lifts.event_of(word):
        return event in ("down", "move", "tap")
    try:
        return float(word.replace(",", ".")) != 0
    except ValueError:
        return PEN_STATES.get(word.casefold())
