"""Users' ids in lines that were typed by hand, or saved by a spreadsheet.

An id that is misread erases nobody, and nothing would show it. So a line that could be read in
two ways is refused.
"""

import csv
import re

_SEPARATORS = ",;\t"
# Ids such as auth0|123 have a bar, so it separates columns only where the header has one.
_HEADER_SEPARATORS = _SEPARATORS + "|"
_HINT = "Put `user_id` in the first row, above the column of ids, or an odd id in double quotes"
_DATE = r"\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}"
_NO_ID = {
    "It has a date, which is in no column of its own": f"(.*[ |])?({_DATE})([ T].*)?",
    "It has quotation marks that are not plain double ones": "['‘’“”„«`=].*['‘’“”»`\"]|'.*",
    "It is a number that a spreadsheet has rounded": r"\d([.,]\d+)?E\+\d+",
}


class IdRows:
    """The reader of one file's lines, in order. It remembers the header, if there is one."""

    def __init__(self) -> None:
        self._header: list[str] = []
        self._separator = ""
        self._has_ids = False

    def id_in(self, line: str) -> str:
        """Give a line's id, or nothing for an empty row or a header. Raise ValueError in doubt."""
        if not line.strip(_SEPARATORS + self._separator + '" \xa0') or self._takes_header(line):
            return ""
        self._has_ids = True
        cells = _cells(line, self._separator) if len(self._header) > 1 else None
        user_id = self._in_row(cells) if cells and len(cells) > 1 else _alone(line.strip())
        if f'"{user_id}"' not in line:
            for cause, pattern in _NO_ID.items():
                if re.fullmatch(pattern, user_id):
                    raise ValueError(f"{cause}. {_HINT}")
        return user_id

    def _takes_header(self, line: str) -> bool:
        for separator in _HEADER_SEPARATORS:
            names = [
                re.sub(r"[ _-]", "", cell.casefold()) for cell in _cells(line, separator) or ()
            ]
            if "userid" in names:
                if self._has_ids and not self._header:
                    raise ValueError(
                        "It names the columns, and the lines above it may be a title or ids: "
                        "delete a title, and move ids below it"
                    )
                if names.count("userid") > 1:
                    raise ValueError("It has two columns named `user_id`")
                self._header, self._separator = names, separator
                return True
        return False

    def _in_row(self, cells: list[str]) -> str:
        if len(cells) != len(self._header):
            raise ValueError(f"It has {len(cells)} columns, and the header has {len(self._header)}")
        if not (user_id := cells[self._header.index("userid")]):
            raise ValueError("Its `user_id` is empty")
        return user_id


def _alone(line: str) -> str:
    """Read a line that should have one id, perhaps in quotes or between empty cells."""
    line = line.strip(_SEPARATORS + " ")
    readings = [_cells(line, separator) for separator in _SEPARATORS]
    if any(cells and len(cells) > 1 for cells in readings):
        raise ValueError(f"It has several columns, and no row above it names them. {_HINT}")
    if not readings[0]:
        raise ValueError("Its quotation marks do not enclose one whole cell")
    return readings[0][0]


def _cells(line: str, separator: str) -> list[str] | None:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    return [cell.strip() for cell in cells]
