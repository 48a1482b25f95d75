"""`inkgate train`: a quality model for a user's own devices and verifier."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from inkgate_core.policy import DEFAULT_BUDGET
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.budget import Budget
from inkgate_streams.cli.progress import progress_bars


def train(
    reading: Reading,
    corpus: Annotated[Path, typer.Argument(help="A folder or zip: SVC, MCYT or plain layout.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")] = Path("model.json"),
    budget: Budget = DEFAULT_BUDGET,
    verifier: Annotated[
        str | None, typer.Option(help="Your verifier as a plug-in: MODULE:NAME.")
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(help="Your verifier's scores for pairs of signatures, as CSV.")
    ] = None,
) -> None:
    """Train a quality model on a corpus of genuine signatures and forgeries."""
    if verifier and scores:
        raise InkgateError("give --verifier or --scores, not both")
    if not out.parent.is_dir():
        raise InkgateError(f"--out: there is no folder {out.parent}")
    from inkgate_core.corpus import read_corpus
    from inkgate_core.training.plugins import load_plugin, read_scores

    own = read_scores(scores) if scores else None
    if verifier:
        # As with `python -m`, a plug-in may sit in the current folder.
        sys.path.append(str(Path.cwd()))
        own = load_plugin(verifier)
    signatures = read_corpus(corpus, reading)

    # This takes a second to import, which a mistyped path should not have to wait for.
    from inkgate_core.quality.model_file import save_model
    from inkgate_core.training import train as training

    with progress_bars() as progress:
        model = training.train(signatures, budget=budget, verifier=own, progress=progress)
    save_model(model, out)
    learned = model.provenance
    typer.echo(
        f"Wrote {out}: model {model.name}, from {learned.signatures} signatures"
        f" by {learned.signers} of {len(signatures.signers)} signers. Use it with --model."
    )
