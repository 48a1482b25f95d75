"""CSV: a header that names t, x, y and optionally stroke, pen state or pressure."""

import csv
import re
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from inkgate_core.formats.columns import build_ink, check_count, numbered_lines, pressed, touch_down
from inkgate_core.formats.numerals import decimal_mark, to_number
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

HEADINGS = {
    "t": r"t|time|timestamp|elapsed|elapsedtime",
    "x": r"x|x(?:pos|position|coord|coordinate)|(?:pos|position)x",
    "y": r"y|y(?:pos|position|coord|coordinate)|(?:pos|position)y",
    "stroke": r"stroke(?:id|no|number|index)?",
    "pen": r"pen|(?:pen)?(?:state|status)|(?:pen|is)?down|(?:in)?contact|touch",
    "button": r"button(?:state|status)?",
    "lifted": r"penup",
    "pressure": r"p|pressure|force",
    "signature": r"signature(?:id)?",
}
MS = {"s": 1000, "sec": 1000, "seconds": 1000, "ms": 1, "us": 1e-3, "μs": 1e-3, "ns": 1e-6}
MM = {"mm": 1, "cm": 10, "in": 25.4}
UNIT = "|".join([*MS, *MM, "px", "pixels"])
PEN_STATES = dict.fromkeys(["down", "move", "true", "yes", "y", "on"], True) | dict.fromkeys(
    ["up", "hover", "false", "no", "n", "off"], False
)
# Not a spreadsheet's error, such as #VALUE! or #N/A.
COMMENT = re.compile(r"#(?![A-Z#])|```")
DELIMITERS = ",;\t| "
MAX_TITLE_LINES = 50
MAX_LINE_LENGTH = 10_000
# Pads report between 2 and 4,000 samples a second.
PLAUSIBLE_STEP_MS = (0.25, 500)

Cells = list[tuple[int, str]]


class _Heading(NamedTuple):
    position: int
    unit: str | None


class _Table(NamedTuple):
    delimiter: str
    headings: dict[str, _Heading]
    cells: dict[str, Cells]


def parse_csv(text: str, reading: Reading) -> Ink:
    """Read one signature. Titles, blank rows, comments and other columns are passed over."""
    table = _read_table(numbered_lines(text))
    cells = {name: column for name, column in table.cells.items() if any(c for _, c in column)}
    if len({cell for _, cell in cells.get("signature", [])}) > 1:
        raise InkgateError("holds several signatures: save each to its own file")
    numeric = (cell for name in ("t", "x", "y", "pressure") for cell in cells.get(name, []))
    mark = reading.decimal_mark or decimal_mark(numeric, table.delimiter)
    x, y = (_numbers(axis, table.cells[axis], mark) for axis in "xy")
    if table.headings["x"].unit != table.headings["y"].unit:
        raise InkgateError("the header gives x and y different units")
    force = [to_number(cell, mark) for _, cell in cells.get("pressure", [])]
    pressure = [f for f in force if f is not None] if force and None not in force else None
    contact, starts = _pen(cells, mark, pressure)
    unit = reading.time_unit or (table.headings["t"].unit if "t" in cells else None)
    size_mm = MM.get(table.headings["x"].unit or "")
    return build_ink(
        x=x,
        y=y,
        t=_times(cells["t"], mark, unit) if "t" in cells else None,
        pressure=pressure,
        contact=contact,
        starts=starts,
        units_per_mm=1 / size_mm if size_mm else None,
        sample_rate_hz=None if "t" in cells else reading.sample_rate_hz,
    )


def _read_table(lines: list[tuple[int, str]]) -> _Table:
    at, delimiter, headings = _find_header(lines)
    check_count(len(lines) - at - 1)
    header = _split(*lines[at], delimiter)
    cells: dict[str, Cells] = {name: [] for name in headings}
    for index, (number, line) in enumerate(lines[at + 1 :]):
        row = _split(number, line, delimiter)
        if index == 0 and (with_units := _with_units(row, headings)):
            headings = with_units
            continue
        if not any(row) or COMMENT.match(row[0]) or row == header:
            continue
        if any(row[len(header) :]):
            raise InkgateError(f"line {number} has more cells than the header")
        for name, heading in headings.items():
            cells[name].append(
                (number, row[heading.position] if heading.position < len(row) else "")
            )
    return _Table(delimiter, headings, cells)


def _with_units(row: list[str], headings: dict[str, _Heading]) -> dict[str, _Heading] | None:
    """The headings with their units, if this is a row of units."""
    words = (cell.strip("()[]").casefold() for cell in row)
    units = {position: word for position, word in enumerate(words) if re.fullmatch(UNIT, word)}
    if not units or re.search(r"\d", "".join(row)):
        return None
    return {name: h._replace(unit=units.get(h.position, h.unit)) for name, h in headings.items()}


def _find_header(lines: list[tuple[int, str]]) -> tuple[int, str, dict[str, _Heading]]:
    for at, (number, line) in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS if len(line) <= MAX_LINE_LENGTH else "":
            row = _split(number, line.lstrip("#"), delimiter)
            named = [(n, h) for position, cell in enumerate(row) for n, h in _named(position, cell)]
            headings = dict(named)
            # A title may mention x and y, but a row of samples does not follow it.
            if "x" in headings and "y" in headings and _heads_samples(lines, at, delimiter):
                names = [name for name, _ in named]
                if twice := [name for name in headings if names.count(name) > 1]:
                    raise InkgateError(f"line {number} has two columns for `{twice[0]}`")
                return at, delimiter, headings
    raise InkgateError("not a known signature format, nor CSV with a header that names x and y")


def _heads_samples(lines: list[tuple[int, str]], at: int, delimiter: str) -> bool:
    following = [line for _, line in lines[at + 1 : at + 2]]
    return delimiter != " " or all(re.fullmatch(r"[-+\d.,\s]+\w*\s*", f[:200]) for f in following)


def _named(position: int, cell: str) -> list[tuple[str, _Heading]]:
    # `ts` is short for timestamp, where `t_s` is in seconds.
    word = "t" if cell.casefold() == "ts" else re.sub(r"[\W_]", "", cell.casefold())
    return [
        (name, _Heading(position, match[1]))
        for name, pattern in HEADINGS.items()
        if (match := re.fullmatch(f"(?:{pattern})({UNIT})?", word))
    ]


def _split(number: int, line: str, delimiter: str) -> list[str]:
    if len(line) > MAX_LINE_LENGTH:
        raise InkgateError(f"line {number} is longer than {MAX_LINE_LENGTH:,} characters")
    if delimiter == " ":
        line = " ".join(line.split())
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _numbers(name: str, cells: Cells, mark: str) -> list[float]:
    numbers = []
    for line, cell in cells:
        if (number := to_number(cell, mark)) is None:
            raise InkgateError(f"line {line}: `{name}` is {'not a number' if cell else 'missing'}")
        numbers.append(number)
    return numbers


def _pen(
    cells: dict[str, Cells], mark: str, pressure: list[float] | None
) -> tuple[list[bool] | None, list[bool]]:
    """Tell which samples are in contact, and which start a stroke."""
    starts, current = [], None
    # A spreadsheet may name a stroke only on its first row.
    for _, label in cells.get("stroke", []):
        starts.append(label not in ("", current))
        current = label or current
    if "pen" in cells:
        return _states(cells["pen"], mark), starts
    if "button" in cells:
        contact, opened = touch_down(_states(cells["button"], mark))
        return contact, starts or opened
    if "lifted" in cells:
        return [not lifted for lifted in _states(cells["lifted"], mark)], starts
    return None if starts else pressed(pressure), starts


def _states(cells: Cells, mark: str) -> list[bool]:
    states = []
    for line, cell in cells:
        state = PEN_STATES.get(cell.casefold(), to_number(cell, mark))
        if state is None:
            raise InkgateError(f"line {line}: the pen state is none of 1, 0, down, up, true, false")
        states.append(bool(state))
    return states


def _times(cells: Cells, mark: str, unit: str | None) -> list[float]:
    if ":" in cells[0][1]:
        return [_moment_ms(line, cell) for line, cell in cells]
    t = [value * MS.get(unit or "", 1) for value in _numbers("t", cells, mark)]
    steps = [later - earlier for earlier, later in pairwise(t) if later > earlier]
    if len(steps) < len(t) // 10 and "e+" in cells[0][1].casefold():
        raise InkgateError(
            "a spreadsheet has rounded the times, as in 1.5E+12: save that column as whole numbers"
        )
    shortest, longest = PLAUSIBLE_STEP_MS
    if (
        not unit
        and len(steps) > 10
        and ((max(t) - min(t)) / len(steps) < shortest or median(steps) > longest)
    ):
        raise InkgateError(
            "the times do not look like milliseconds: give --time-unit, or a heading such as `t_s`"
        )
    return t


def _moment_ms(line: int, cell: str) -> float:
    try:
        moment = datetime.fromisoformat(cell if "-" in cell else f"1970-01-01T{cell}")
    except ValueError:
        raise InkgateError(f"line {line}: `t` is neither a number nor an ISO 8601 time") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000, 3)
