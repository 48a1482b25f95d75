"""Turns the strokes or points that were found in JSON into named columns."""

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, chain, pairwise, repeat
from typing import Annotated, Any

import msgspec

from inkgate_core.formats import lifts
from inkgate_core.formats.columns import check_count
from inkgate_core.formats.headings import column_names, heading_of, listed
from inkgate_core.formats.hints import NAME_THE_COLUMNS, HintedError
from inkgate_core.formats.json_search import Found, Run, choose, place_field
from inkgate_core.formats.samples import Samples
from inkgate_core.formats.times import moment_ms
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError

NUMERIC = ("t", "x", "y", "pressure")
HEX = re.compile(r"[0-9A-Fa-f]{1,4}")
STROKE_START = re.compile(r".*(?:start|begin|began|creat).*|t0|t|time|timestamp.*|date", re.I)

# Wide enough for nanoseconds since 1970. The contract's own bound is checked after conversion.
_IN_RANGE = msgspec.Meta(ge=-9 * 10**18, le=9 * 10**18)

Place = Callable[[int], str]


class _Numbers(msgspec.Struct, array_like=True):
    """One numeric column. msgspec keeps the checks of a Struct, and rebuilds those of a list."""

    values: list[Annotated[int, _IN_RANGE] | Annotated[float, _IN_RANGE] | None]


def to_samples(found: Found, reading: Reading) -> Samples:
    """Put the runs end to end, and mark where each begins if they are strokes."""
    runs = found.runs
    if len({type(run.value) for run in runs}) > 1:
        raise InkgateError(f"`{found.path}` mixes strokes of points with strokes of columns")
    if runs and isinstance(runs[0].value, dict):
        samples, lengths = _from_columns(runs)
    else:
        lengths = [len(run.value) for run in runs]
        points = list(chain.from_iterable(run.value for run in runs))
        samples = _from_points(points, _places(runs, lengths), reading)
        if len(runs) == 1 and None in points:
            samples.lifted = [point is None for point in points]
        if runs and _is_nexo(samples.columns, runs[0].path):
            for axis in "xy":
                samples.columns[axis] = _from_hex(samples.columns[axis], axis, samples.place)
    if found.separate:
        samples.starts = _starts(lengths)
        if set(lengths) == {2}:
            _join_segments(samples.starts, samples.columns["x"], samples.columns["y"])
        samples.began = _start_times(
            [run for run, n in zip(runs, lengths, strict=True) if n], found
        )
    return _with_numbers(samples)


def _from_points(points: list[Any], place: Place, reading: Reading) -> Samples:
    check_count(len(points))
    if not points:
        return Samples({"x": [], "y": [], "t": []}, {}, place)
    kinds = set(map(type, points))
    if list in kinds and dict not in kinds:
        points = _named_rows(points, place, reading)
    elif kinds != {dict}:
        for index, point in enumerate(points):
            if not isinstance(point, dict | None):
                raise InkgateError(f"{place(index)} is not a point: an object with `x` and `y`")
        points = [point or {} for point in points]
    chosen, unused = choose(sorted(set().union(*points)))
    if "x" not in chosen and (inner := next(filter(None, map(place_field, points)), None)):
        points = [_flattened(point, inner) for point in points]
        chosen, unused = choose(sorted(set().union(*points)))
    require_axes(chosen, unused, place(0))
    spare = {name: points[0].get(name) for name in unused}
    if key := lifts.find_events(spare, lambda name: (point.get(name) for point in points)):
        chosen["action"] = key
        unused.remove(key)
    columns = {name: list(map(dict.get, points, repeat(key))) for name, key in chosen.items()}
    if chosen["x"] == "dx" and 4 * sum(str(y)[0] == "-" for y in columns["y"]) > len(points):
        raise InkgateError("`dx` and `dy` look like steps, and only places are read")
    units = _units(chosen)
    # PencilKit counts seconds from each stroke's start. In milliseconds this would be no stroke.
    if chosen.get("t") == "timeOffset" and all(
        isinstance(t, int | float) and t < 60 for t in columns["t"]
    ):
        units["t"] = "s"
    return Samples(columns, units, place, unused, spare=lambda name: [p.get(name) for p in points])


def _flattened(point: dict[str, Any], inner: str) -> dict[str, Any]:
    place = point.get(inner)
    if isinstance(place, list):
        place = dict(zip("xy", place, strict=False))
    rest = {name: value for name, value in point.items() if name != inner}
    return rest | place if isinstance(place, dict) else rest


def _named_rows(rows: list[Any], place: Place, reading: Reading) -> list[dict[str, Any]]:
    """Name the numbers of points that are bare lists."""
    names = column_names(reading.columns) if reading.columns else _evident_names(rows)
    for index, row in enumerate(rows):
        if row and (not isinstance(row, list) or len(row) != len(names)):
            raise HintedError(
                f"{place(index)} is not a point of {len(names)} numbers",
                NAME_THE_COLUMNS,
            )
    return [dict(zip(names, row or (), strict=False)) for row in rows]


def _evident_names(rows: list[Any]) -> list[str]:
    """A pair is x and y. A third number is named only if it is plainly a pressure or a clock."""
    rows = [row for row in rows if row]
    if not all(isinstance(row, list) and len(row) == 3 for row in rows):
        return ["x", "y"]
    third = [row[2] for row in rows]
    if set(map(type, third)) <= {int, float}:
        # Nothing but 0 and 1 may as well be the pen's state, either way round.
        if all(0 <= value <= 1 for value in third) and set(third) != {0, 1}:
            return ["x", "y", "pressure"]
        if sum(a < b for a, b in pairwise(third)) > 0.8 * len(third):
            return ["x", "y", "t"]
    return ["x", "y"]


def _from_columns(runs: list[Run]) -> tuple[Samples, list[int]]:
    """Read lists of x, y and so on: one set for each stroke as in jSignature, or one for all."""
    chosen, unused = choose(key for key, value in runs[0].value.items() if isinstance(value, list))
    require_axes(chosen, unused, f"`{runs[0].path}`")
    columns: dict[str, list[Any]] = {channel: [] for channel in chosen}
    lengths = []
    for stroke, path, _ in runs:
        for channel in sorted(chosen, key=lambda channel: channel != "x"):
            column = stroke.get(chosen[channel])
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
    place = _places(runs, lengths, "sample {index} of `{path}`")

    def spare(name: str) -> list[Any]:
        values = runs[0].value[name]
        return values if len(values) == sum(lengths) else []

    return Samples(columns, _units(chosen), place, unused, spare=spare), lengths


def _start_times(runs: list[Run], found: Found) -> list[float] | None:
    """When each stroke began, if the objects around the strokes say so, in a unit of their own."""
    if len(runs) < 2:
        return None
    own = [
        {
            name: value
            for fields, _ in run.wrappers[len(found.wrappers) :]
            for name, value in fields.items()
        }
        for run in runs
    ]
    if isinstance(own[0].get("x"), int | float) and own[0].get("x") != own[1].get("x"):
        raise InkgateError(
            f"the strokes of `{found.path}` have origins of their own, which are not read"
        )
    names = [name for name in own[0] if STROKE_START.fullmatch(name[:60])]
    for name in names[:3]:
        try:
            return [_moment(fields.get(name)) for fields in own]
        except (InkgateError, TypeError, ValueError, OverflowError):
            continue
    return None


def _moment(value: Any) -> float:
    return moment_ms(value, "") if isinstance(value, str) and ":" in value else float(value)


def require_axes(chosen: dict[str, str], unused: list[str], place: str) -> None:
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


def _join_segments(starts: list[bool], x: list[Any], y: list[Any]) -> None:
    """Make strokes of lines of two points, where each begins at the end of the one before."""
    for at in range(2, len(starts), 2):
        starts[at] = (x[at], y[at]) != (x[at - 1], y[at - 1])


def _places(runs: list[Run], lengths: list[int], wording: str = "`{path}[{index}]`") -> Place:
    firsts = [0, *accumulate(lengths)]

    def place(sample: int) -> str:
        stroke = bisect_right(firsts, sample) - 1
        return wording.format(path=runs[stroke].path, index=sample - firsts[stroke])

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


def _from_hex(values: list[Any], axis: str, place: Place) -> list[int]:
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
