"""`inkgate evaluate` says whether the gate helps on a corpus, and writes a report."""

import shutil
import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from inkgate_core.policy import DEFAULT_BUDGET, Policy
from inkgate_core.reading import Reading
from inkgate_streams.cli.corpus_options import (
    Budget,
    CorpusPath,
    Manifest,
    Scores,
    Verifier,
    corpus_path,
    own_verifier,
)
from inkgate_streams.cli.delivery import as_text
from inkgate_streams.cli.progress import progress_bars
from inkgate_streams.settings import Scoring

if TYPE_CHECKING:
    from inkgate_core.evaluation.report.layout import Report

_MAX_LINE = 100


def evaluate(
    policy: Policy,
    reading: Reading,
    scoring: Scoring,
    corpus: CorpusPath = None,
    other: Annotated[
        Path | None, typer.Argument(help="A second corpus, to test the 2013 model across corpora.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for results.json and report.html.")] = Path(
        "inkgate-evaluation"
    ),
    manifest: Manifest = None,
    budget: Budget = DEFAULT_BUDGET,
    verifier: Verifier = None,
    scores: Scores = None,
    refit: Annotated[
        bool,
        typer.Option(
            help="Cross-validate models trained on the corpus, in place of the gate's own."
        ),
    ] = False,
    marks: Annotated[
        Path | None, typer.Option(help="JSON Lines of simple marks on two devices, for protocol S.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every result as JSON.")] = False,
) -> None:
    """Say whether the gate helps on a corpus, and write a report with tables and plots.

    A model that is given with --model is measured as it is, without refitting.
    """
    from inkgate_core.corpus import read_corpus

    own = own_verifier(verifier, scores)
    first = read_corpus(corpus_path(corpus, manifest), reading)
    second = read_corpus(other, reading) if other else None
    model = scoring.load() if scoring.model or scoring.devices or not refit else None
    out.mkdir(parents=True, exist_ok=True)

    # These take seconds to import, which a mistyped path should not have to wait for.
    from inkgate_core.evaluation import evaluate as evaluation
    from inkgate_core.evaluation.protocols.marks import read_marks
    from inkgate_core.evaluation.report.page import html_page
    from inkgate_core.evaluation.report.sections import build_report

    drawings = read_marks(marks) if marks else []
    with progress_bars() as progress:
        results = evaluation.evaluate(first, second, policy, progress, model, drawings, budget, own)
    encoded, report = msgspec.json.encode(results), build_report(results)
    (out / "results.json").write_bytes(msgspec.json.format(encoded) + b"\n")
    (out / "report.html").write_text(html_page(report), "utf-8")
    if as_json:
        typer.echo(encoded)
    else:
        _print_conclusion(report)
    typer.echo(f"Wrote {out / 'report.html'} and {out / 'results.json'}", err=True)


def _print_conclusion(report: "Report") -> None:
    width = min(shutil.get_terminal_size().columns, _MAX_LINE)
    fill = partial(textwrap.fill, width=width, break_on_hyphens=False)
    headline, findings, caveats = report.conclusion
    typer.secho(fill(headline) + "\n", bold=True)
    for topic, finding in findings.items():
        typer.echo(fill(f"{topic}: {finding}", subsequent_indent="  "))
    for paragraph in filter(None, (" ".join(caveats), as_text(report.scope))):
        typer.echo("\n" + fill(paragraph))
    typer.echo()
