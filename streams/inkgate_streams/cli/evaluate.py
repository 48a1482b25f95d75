"""`inkgate evaluate`: the papers' experiments and the gate's protocols on a corpus."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from inkgate_core.policy import Policy
from inkgate_core.reading import Reading
from inkgate_streams.cli.progress import progress_bars
from inkgate_streams.settings import Scoring

if TYPE_CHECKING:
    from inkgate_core.evaluation.report.layout import Section


def evaluate(
    policy: Policy,
    reading: Reading,
    scoring: Scoring,
    corpus: Annotated[Path, typer.Argument(help="A folder or zip: SVC, MCYT or plain layout.")],
    other: Annotated[
        Path | None, typer.Argument(help="A second corpus, to test the 2013 model across corpora.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for results.json and report.html.")] = Path(
        "inkgate-evaluation"
    ),
    refit: Annotated[
        bool,
        typer.Option(help="Cross-validate on the corpus, or judge the shipped model as it is."),
    ] = True,
    marks: Annotated[
        Path | None, typer.Option(help="JSON Lines of simple marks on two devices, for protocol S.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the JSON, not tables.")] = False,
) -> None:
    """Measure the gate and both papers' methods on a corpus, and write a report with plots.

    A model that is given with --model is judged as it is, without refitting.
    """
    from inkgate_core.corpus import read_corpus

    first, second = read_corpus(corpus, reading), read_corpus(other, reading) if other else None
    model = scoring.load() if scoring.model or scoring.devices or not refit else None
    out.mkdir(parents=True, exist_ok=True)

    # These take seconds to import, which a mistyped path should not have to wait for.
    from inkgate_core.evaluation import evaluate as evaluation
    from inkgate_core.evaluation.protocols.marks import read_marks
    from inkgate_core.evaluation.report.page import html_page
    from inkgate_core.evaluation.report.sections import sections, summary

    drawings = read_marks(marks) if marks else []
    with progress_bars() as progress:
        results = evaluation.evaluate(first, second, policy, progress, model, drawings)
    encoded, report = msgspec.json.encode(results), sections(results)
    (out / "results.json").write_bytes(msgspec.json.format(encoded) + b"\n")
    page = html_page(f"Evaluation on {first.name}", summary(results), report)
    (out / "report.html").write_text(page, "utf-8")
    if as_json:
        typer.echo(encoded)
    else:
        _print(summary(results), report)
    typer.echo(f"Wrote {out / 'report.html'} and {out / 'results.json'}", err=True)


def _print(summary: str, sections: "list[Section]") -> None:
    """Print the main tables. Their intervals would not fit a terminal, and are on the page."""
    from rich.console import Console
    from rich.table import Table as Grid

    from inkgate_core.evaluation.report.layout import Table

    terminal = Console(markup=False, emoji=False, highlight=False)
    terminal.print(summary)
    for section in (section for section in sections if not section.detail):
        terminal.print(f"\n{section.title}", style="bold underline")
        terminal.print(section.note, *section.omissions(), sep="\n")
        for part in section.parts:
            if isinstance(part, Table) and not part.detail:
                grid = Grid(box=None, header_style="italic")
                for place, name in enumerate(part.headers):
                    is_label = place < part.labels
                    grid.add_column(name, justify="left" if is_label else "right", overflow="fold")
                for row in part.rows:
                    grid.add_row(*(cell if isinstance(cell, str) else cell.value for cell in row))
                terminal.print(f"\n{part.title}", style="bold")
                terminal.print(grid)
