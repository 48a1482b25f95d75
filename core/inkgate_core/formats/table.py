"""CSV: a header that names t, x, y and optionally stroke, pen state, action or pressure."""

import csv
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from inkgate_core.formats import lifts
from inkgate_core.formats.columns import check_count, numbered_lines
from inkgate_core.formats.headings import UNIT, Heading, column_names, heading_of
from inkgate_core.formats.hints import NAME_THE_COLUMNS, HintedError
from inkgate_core.formats.numerals import decimal_mark, to_number
from inkgate_core.formats.samples import Parsed, Samples, to_ink
from inkgate_core.formats.times import moment_ms
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError

# Not a spreadsheet's error, such as #VALUE! or #N/A.
COMMENT = re.compile(r"#(?![A-Z#])|```")
NOT_A_NUMBER = re.compile(r"[-+]?(?:nan|inf|infinity)|null|none|n/?a", re.IGNORECASE)
FIRST_CELL = re.compile(r'\s*+"?[-+]?[\d.,:]++"?\s*+')
DELIMITERS = ",;\t| "
MAX_TITLE_LINES = 50
MAX_LINE_LENGTH = 10_000

Lines = list[tuple[int, str]]


class _Table(NamedTuple):
    delimiter: str
    header: list[str]
    headings: dict[int, Heading]
    lines: list[int]
    rows: list[list[str]]

    def column(self, position: int) -> list[str]:
        """One cell of each row, empty where the row is short."""
        return [row[position] if position < len(row) else "" for row in self.rows]


def parse_csv(text: str, reading: Reading) -> Parsed:
    """Read one signature. Titles, blank rows, comments and other columns are passed over."""
    table = _read_table(numbered_lines(text), reading.columns)
    headings = _with_events(table)
    cells = {
        heading.channel: column
        for position, heading in headings.items()
        if any(column := table.column(position)) or heading.channel in ("x", "y")
    }
    numeric = [name for name in ("t", "x", "y", "pressure") if name in cells]
    mark = reading.decimal_mark or decimal_mark(
        (pair for name in numeric for pair in zip(table.lines, cells[name], strict=True)),
        table.delimiter,
    )
    columns: dict[str, list[Any]] = {
        name: _numbers(name, cells, table.lines, mark)
        if name in numeric
        else [cell or None for cell in column]
        for name, column in cells.items()
    }
    units = {heading.channel: heading.unit for heading in headings.values()}
    if "t" in cells:
        _check_not_rounded(cells["t"])
        if ":" in cells["t"][0]:
            units["t"] = "ms"
    unused = [name for position, name in enumerate(table.header) if position not in headings]
    samples = Samples(columns, units, lambda index: f"line {table.lines[index]}", unused)
    samples.spare = lambda name: table.column(table.header.index(name))
    return to_ink(samples, reading)


def _read_table(lines: Lines, columns: str | None) -> _Table:
    found = _find_header(lines)
    if found is None and columns:
        lines, delimiter = _below_names(lines, names := column_names(columns))
        found = 0, delimiter, names
    if found is None:
        raise HintedError(
            "unknown format: not a known signature file, nor CSV with a header that names x and y",
            NAME_THE_COLUMNS,
        )
    at, delimiter, header = found
    check_count(len(lines) - at - 1)
    headings = _headings(header, lines[at][0])
    numbers: list[int] = []
    rows: list[list[str]] = []
    for number, row in _rows(lines[at:], delimiter, skip=1):
        if not any(row) or COMMENT.match(row[0]) or row == header:
            continue
        if not rows and (with_units := _with_units(row, headings)):
            headings = with_units
            continue
        if any(row[len(header) :]):
            raise InkgateError(f"line {number} has more cells than the header")
        numbers.append(number)
        rows.append(row)
    return _Table(delimiter, header, headings, numbers, rows)


def _rows(lines: Lines, delimiter: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line on which it starts. A quoted cell may span lines."""
    ended = False

    def texts() -> Iterator[str]:
        nonlocal ended
        for index, (number, line) in enumerate(lines):
            if len(line) > MAX_LINE_LENGTH:
                raise InkgateError(f"line {number} is longer than {MAX_LINE_LENGTH:,} characters")
            # A quote in a comment opens no cell.
            text = (
                line.lstrip("#") if index == 0 else "" if index == at and _is_note(line) else line
            )
            yield (" ".join(text.split()) if delimiter == " " else text) + "\n"
        ended = True

    at = 0
    reader = csv.reader(texts(), delimiter=delimiter, skipinitialspace=True)
    try:
        for count, row in enumerate(reader):
            if ended:
                raise csv.Error
            if count >= skip:
                yield lines[at][0], [cell.strip() for cell in row]
            at = reader.line_num
    except csv.Error:
        raise InkgateError(f"line {lines[at][0]} opens a quote that is never closed") from None


def _is_note(line: str) -> bool:
    return COMMENT.match(line) is not None


def _with_units(row: list[str], headings: dict[int, Heading]) -> dict[int, Heading] | None:
    """The headings with their units, if this is a row of units."""
    words = (cell.strip("()[]").casefold() for cell in row)
    units = {position: word for position, word in enumerate(words) if re.fullmatch(UNIT, word)}
    bracketed = all(cell[:1] + cell[-1:] in ("", "--", "()", "[]") for cell in row)
    if not (units or bracketed) or re.search(r"\d", "".join(row)):
        return None
    return {at: h._replace(unit=units.get(at, h.unit)) for at, h in headings.items()}


def _with_events(table: _Table) -> dict[int, Heading]:
    """The headings, and a column of down, move and up, whatever it is called."""
    first_row = enumerate(table.rows[0] if table.rows else ())
    spare = {at: cell for at, cell in first_row if at not in table.headings}
    if (position := lifts.find_events(spare, table.column)) is None:
        return table.headings
    others = {at: h for at, h in table.headings.items() if h.channel != "action"}
    return others | {position: Heading("action", None, from_vendor=True)}


def _find_header(lines: Lines) -> tuple[int, str, list[str]] | None:
    for at in range(min(len(lines), MAX_TITLE_LINES)):
        for delimiter in DELIMITERS:
            try:
                _, row = next(_rows(lines[at : at + MAX_TITLE_LINES], delimiter))
            except InkgateError:
                continue
            channels = {heading.channel for cell in row if (heading := heading_of(cell))}
            # A title may mention x and y, but a row of samples does not follow it.
            if {"x", "y"} <= channels and _heads_samples(lines, at, delimiter):
                return at, delimiter, row
    return None


def _below_names(lines: Lines, names: list[str]) -> tuple[Lines, str]:
    """Put the user's names above the first row of numbers, in place of any title or count."""
    for at, (number, line) in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS:
            cells = line.split(None if delimiter == " " else delimiter)
            if len(cells) != len(names) or not FIRST_CELL.fullmatch(cells[0]):
                continue
            count = lines[at - 1][1].strip(DELIMITERS) if at else ""
            if count.isdecimal() and count.lstrip("0") != str(len(lines) - at):
                raise InkgateError(
                    f"line {lines[at - 1][0]} miscounts the {len(lines) - at} rows below it"
                )
            return [(number, delimiter.join(names)), *lines[at:]], delimiter
    raise InkgateError(f"no row has {len(names)} numbers, as the names given for the columns do")


def _heads_samples(lines: Lines, at: int, delimiter: str) -> bool:
    following = [line for _, line in lines[at + 1 : at + 2]]
    return delimiter != " " or all(re.fullmatch(r"[-+\d.,\s]+\w*\s*", f[:200]) for f in following)


def _headings(header: list[str], line: int) -> dict[int, Heading]:
    """What the columns hold, by their position."""
    named = [(at, heading) for at, cell in enumerate(header) if (heading := heading_of(cell))]
    chosen: dict[str, tuple[int, Heading]] = {}
    for at, heading in sorted(named, key=lambda item: item[1].from_vendor):
        if heading.channel in chosen and not heading.from_vendor:
            raise InkgateError(f"line {line} has two columns for `{heading.channel}`")
        chosen.setdefault(heading.channel, (at, heading))
    return dict(chosen.values())


def _numbers(
    name: str, cells: dict[str, list[str]], lines: list[int], mark: str
) -> list[float | None]:
    """Read a column, with None for a sample that was NaN."""
    column = cells[name]
    if name == "t" and ":" in column[0]:
        return [
            moment_ms(cell, f"line {line}: `t`") for line, cell in zip(lines, column, strict=True)
        ]
    numbers = [to_number(cell, mark) for cell in column]
    if name != "pressure" and None in numbers:
        for index, cell in enumerate(column):
            # Data frames write NaN as nothing. One empty cell, though, is a row cut short.
            lost = (
                NOT_A_NUMBER.fullmatch(cell) or cell == cells["x"][index] == cells["y"][index] == ""
            )
            if numbers[index] is None and not lost:
                cause = "not a number" if cell else "missing"
                raise InkgateError(f"line {lines[index]}: `{name}` is {cause}")
    return numbers


def _check_not_rounded(times: list[str]) -> None:
    if "e+" in times[0].casefold() and sum(a != b for a, b in pairwise(times)) < len(times) // 10:
        raise InkgateError(
            "a spreadsheet has rounded the times, as in 1.5E+12: save that column as whole numbers"
        )
