"""`inkgate train`: a quality model for a user's own devices and verifier."""

from pathlib import Path
from typing import Annotated

import typer

from inkgate_core.policy import DEFAULT_BUDGET
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.corpus_options import (
    Budget,
    CorpusPath,
    Manifest,
    Scores,
    Verifier,
    corpus_path,
    own_verifier,
)
from inkgate_streams.cli.progress import progress_bars


def train(
    reading: Reading,
    corpus: CorpusPath = None,
    manifest: Manifest = None,
    out: Annotated[Path, typer.Option(help="The model file to write.")] = Path("model.json"),
    budget: Budget = DEFAULT_BUDGET,
    verifier: Verifier = None,
    scores: Scores = None,
) -> None:
    """Train a quality model on a corpus of genuine signatures and forgeries."""
    if not out.parent.is_dir():
        raise InkgateError(f"--out: there is no folder {out.parent}")
    from inkgate_core.corpus import read_corpus

    own = own_verifier(verifier, scores)
    signatures = read_corpus(corpus_path(corpus, manifest), reading)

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
