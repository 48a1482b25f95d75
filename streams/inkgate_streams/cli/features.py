"""`inkgate features`: the papers' features of each signature, as CSV or JSON."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import orjson
import typer

from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.batch import exit_with, traces_of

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
    from inkgate_core.corpus import read_signers
    from inkgate_core.features import FEATURES, all_features
    from inkgate_core.features.feature import markdown_table

    if list_only:
        typer.echo(markdown_table(FEATURES))
        return
    if not paths:
        raise InkgateError("name at least one signature file, folder or zip")

    signers, problems = read_signers(paths, reading)
    columns = [*LEADING_COLUMNS, *(feature.name for feature in FEATURES)]
    table = csv.writer(sys.stdout, lineterminator="\n")
    if not as_json:
        table.writerow(columns)
    for signer in signers:
        for forged, specimens in ((False, signer.genuine), (True, signer.forgeries)):
            for specimen, trace in traces_of(specimens, problems):
                names, unit = (signer.id, specimen.id), "mm" if trace.units_per_mm else "device"
                rest = (specimen.session, forged, unit, *all_features(trace).tolist())
                if as_json:
                    typer.echo(orjson.dumps(dict(zip(columns, (*names, *rest), strict=True))))
                else:
                    table.writerow((*map(_as_text, names), *rest))
    exit_with(problems)


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a file's name as a formula."""
    return f"'{name}" if name.startswith(FORMULA_STARTS) else name
