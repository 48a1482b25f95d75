"""A manifest: a CSV file that lists signature files, with their ids, dates and devices."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from inkgate_core.formats.headings import listed
from inkgate_core.formats.labels import Labels
from inkgate_schemas.errors import InkgateError

# Each column's other names, in lower case and without punctuation.
COLUMNS = {
    "file": r"file(?:name|path)?|path",
    "user_id": r"(?:user|customer|signer)(?:id)?",
    "signature_id": r"signatureid",
    "captured_at": r"(?:captured|signed)(?:at|on)|timestamp"
    r"|(?:capture|signing|signature)?date(?:time)?",
    "session_id": r"(?:session|visit)(?:id)?",
    "device_id": r"(?:device|till)(?:id)?",
    "device_model": r"devicemodel",
    "forged": r"(?:is)?forg(?:ed|ery)",
}

Warn = Callable[[str], object]


def read_manifest(path: Path, warn: Warn | None = None) -> Iterator[tuple[Path, Labels]]:
    """Yield each row's file, which is relative to the manifest, and its labels.

    `warn` is told of the columns that are not used.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as lines:
            header, places, delimiter = _header(lines, path)
            unused = [name for at, name in enumerate(header) if at not in places.values()]
            if warn and (names := listed(unused)):
                warn(f"{path}: these columns are not used: {names}")
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
                cells = {name: row[at].strip() for name, at in places.items() if at < len(row)}
                if known := {name: cell for name, cell in cells.items() if cell}:
                    yield _located(path.parent, known.pop("file", "")), Labels(**known)
    except (UnicodeDecodeError, csv.Error):
        raise InkgateError(f"{path}: not a CSV file in UTF-8") from None


def _located(folder: Path, name: str) -> Path:
    """Find a file whose path may have been written on Windows."""
    if "\\" in name and not (folder / name).exists():
        name = name.replace("\\", "/")
    return folder / name


def _header(lines: Iterator[str], path: Path) -> tuple[list[str], dict[str, int], str]:
    """Read up to the row that names the columns, and give it with the place of each known one."""
    for line in lines:
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            places = _places([re.sub(r"[\W_]", "", cell.casefold()) for cell in cells])
            if {"file", "user_id"} <= places.keys():
                return [cell.strip() for cell in cells], places, delimiter
    raise InkgateError(f"{path}: no row names the columns `file` and `user_id`")


def _places(words: list[str]) -> dict[str, int]:
    """A column's own name comes first, and then an id: `customer` may be a shared name."""
    places = {}
    for name, pattern in COLUMNS.items():
        if found := [at for at, word in enumerate(words) if re.fullmatch(pattern, word)]:
            own = name.replace("_", "")
            places[name] = min(found, key=lambda at: (words[at] != own, words[at][-2:] != "id"))
    return places
