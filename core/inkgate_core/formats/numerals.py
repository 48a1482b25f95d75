"""Numbers as spreadsheets write them: either decimal mark, and separators between thousands."""

import re
from collections.abc import Iterable

from inkgate_core.formats.hints import HintedError

# Spaces and apostrophes only ever group thousands, or mark a cell as text.
PLAIN = str.maketrans({"−": "-"} | dict.fromkeys(" \u00a0\u202f'’"))
GRAMMARS = {
    "point": re.compile(
        r"[-+]?(?:[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+|\d*+)(?:\.\d*+)?(?:[eE][-+]?\d+)?"
    ),
    "comma": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*+)(?:,\d*+)?(?:[eE][-+]?\d+)?"),
}
TO_PYTHON = {"point": str.maketrans("", "", ","), "comma": str.maketrans(",", ".", ".")}
MAX_LENGTH = 40


def decimal_mark(cells: Iterable[tuple[int, str]], delimiter: str) -> str:
    """Tell the mark from any cell that only one mark explains. Refuse to guess at `1,234`."""
    doubtful = None
    for line, cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark in GRAMMARS if to_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
            # Only where commas are decimal marks do spreadsheets separate cells by semicolons.
            if marks and ("," in cell or delimiter == ";"):
                doubtful = doubtful or line
    if doubtful:
        raise HintedError(
            f"line {doubtful} has a number like 1,234 or 1.234, which can be read in two ways",
            ": give --decimal-mark point or --decimal-mark comma",
        )
    return "point"


def to_number(cell: str, mark: str) -> float | None:
    """Read a cell, or return None if it is no number."""
    cell = cell.translate(PLAIN)
    if len(cell) > MAX_LENGTH or not GRAMMARS[mark].fullmatch(cell):
        return None
    try:
        return float(cell.translate(TO_PYTHON[mark]))
    except ValueError:
        return None
