"""A manifest: a CSV file that lists signature files, with their ids, dates and devices."""

import csv
from collections.abc import Iterator
from pathlib import Path

from inkgate_core.formats.labels import Labels
from inkgate_schemas.errors import InkgateError

COLUMNS = ("file", "user_id", "signature_id", "captured_at", "device_id", "device_model")


def read_manifest(path: Path) -> Iterator[tuple[Path, Labels]]:
    """Yield each row's file, which is relative to the manifest, and its labels."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as lines:
            names, delimiter = _header(lines, path)
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
                cells = zip(names, map(str.strip, row), strict=False)
                if known := {name: cell for name, cell in cells if name in COLUMNS and cell}:
                    yield path.parent / known.pop("file", ""), Labels(**known)
    except (UnicodeDecodeError, csv.Error):
        raise InkgateError(f"{path}: not a CSV file in UTF-8") from None


def _header(lines: Iterator[str], path: Path) -> tuple[list[str], str]:
    """Read up to the row that names the columns."""
    for line in lines:
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = ["_".join(cell.casefold().split()) for cell in cells]
            if {"file", "user_id"} <= {*names}:
                return names, delimiter
    raise InkgateError(f"{path}: no row names the columns `file` and `user_id`")
