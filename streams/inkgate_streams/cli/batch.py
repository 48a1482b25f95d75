"""For commands that take many files: a bad one is reported at the end, and the rest go on."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NoReturn

import typer

from inkgate_schemas.errors import InkgateError

if TYPE_CHECKING:
    from inkgate_core.corpus import Specimen
    from inkgate_core.trace import Trace


def traces_of(
    specimens: "Iterable[Specimen]", problems: list[InkgateError]
) -> "Iterator[tuple[Specimen, Trace]]":
    """Clean each signature, and add those that are empty or too long to `problems`."""
    from inkgate_core.trace import UnusableInkError, clean

    for specimen in specimens:
        try:
            yield specimen, clean(specimen.ink)
        except UnusableInkError as error:
            problems.append(InkgateError(f"{specimen.id}: {error}"))


def warn(message: str) -> None:
    typer.echo(f"inkgate: {message}", err=True)


def exit_with(problems: list[InkgateError]) -> NoReturn:
    for problem in problems:
        warn(str(problem))
    raise typer.Exit(1 if problems else 0)
