"""`inkgate features`: the papers' features of each signature, as CSV or JSON."""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import orjson
import typer

from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink
from inkgate_streams.cli.batch import exit_with

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LEADING_COLUMNS = ("signer", "signature_id", "session", "forged", "length_unit")


def features(
    reading: Reading,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Signature files, folders, zips or a corpus.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One object a line, not CSV.")] = False,
    list_only: Annotated[
        bool, typer.Option("--list", help="Print each feature's formula, unit and source.")
    ] = False,
) -> None:
    """Write the static and dynamic features of signatures as CSV or JSON."""
    from inkgate_core.features import FEATURES
    from inkgate_core.features.feature import markdown_table

    if list_only:
        typer.echo(markdown_table(FEATURES))
        return
    if not paths:
        raise InkgateError("name at least one signature file, folder or zip")

    problems: list[InkgateError] = []
    columns = [*LEADING_COLUMNS, *(feature.name for feature in FEATURES)]
    table = csv.writer(sys.stdout, lineterminator="\n")
    if not as_json:
        table.writerow(columns)
    for row in _rows(paths, reading, problems):
        if as_json:
            typer.echo(orjson.dumps(dict(zip(columns, row, strict=True))))
        else:
            table.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)
    exit_with(problems)


def _rows(
    paths: list[Path], reading: Reading, problems: list[InkgateError]
) -> Iterator[tuple[object, ...]]:
    """Give each signature's row, by signer."""
    from inkgate_core.corpus import readable, set_aside

    measured = ((file, _measured(ink)) for file, ink in readable(paths, reading, problems))
    with set_aside(measured, tuple[str, list[float | None] | None]) as signers:
        for signer_id, signatures in signers:
            for signature_id, session, forged, fetch in signatures:
                unit_or_cause, values = fetch()
                if values is None:
                    problems.append(InkgateError(f"{signature_id}: {unit_or_cause}"))
                else:
                    yield signer_id, signature_id, session, forged, unit_or_cause, *values


def _measured(ink: Ink) -> tuple[str, list[float | None] | None]:
    """Give the unit of length and the features, or the reason why there are none.

    A feature that needs time is NaN for untimed ink, which is written as an empty cell or null.
    """
    from inkgate_core.features import all_features
    from inkgate_core.trace import UnusableInkError, clean

    try:
        trace = clean(ink)
    except UnusableInkError as error:
        return str(error), None
    return "mm" if trace.units_per_mm else "device", all_features(trace).tolist()


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a file's name as a formula."""
    return f"'{name}" if name.startswith(FORMULA_STARTS) else name
