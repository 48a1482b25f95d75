"""The options that `train`, `evaluate` and `calibrate` share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inkgate_schemas.errors import InkgateError

if TYPE_CHECKING:
    from inkgate_core.training.plugins import OwnVerifier


def _checked(budget: float) -> float:
    if not 0 < budget <= 0.5:
        raise InkgateError("--budget is a share above 0 and up to 0.5, such as 0.05 for 5%")
    return budget


Budget = Annotated[
    float,
    typer.Option(help="The share of first tries to ask for again, up to 0.5.", callback=_checked),
]
CorpusPath = Annotated[
    Path | None, typer.Argument(help="A folder or zip: SVC, MCYT or plain layout.")
]
Manifest = Annotated[
    Path | None, typer.Option(help="A CSV file that lists a corpus's files, with their signers.")
]
Verifier = Annotated[str | None, typer.Option(help="Your verifier as a plug-in: MODULE:NAME.")]
Scores = Annotated[
    Path | None, typer.Option(help="Your verifier's scores for pairs of signatures, as CSV.")
]


def corpus_path(corpus: Path | None, manifest: Path | None) -> Path:
    """Give the one of the two that the user named."""
    if not (path := corpus or manifest) or (corpus and manifest):
        raise InkgateError("give either a corpus or --manifest")
    return path


def own_verifier(verifier: str | None, scores: Path | None) -> "OwnVerifier | None":
    """Load the user's verifier, if they named one."""
    if verifier and scores:
        raise InkgateError("give --verifier or --scores, not both")
    from inkgate_core.training.plugins import load_plugin, read_scores

    if verifier:
        # As with `python -m`, a plug-in may sit in the current folder.
        sys.path.append(str(Path.cwd()))
        return load_plugin(verifier)
    return read_scores(scores) if scores else None
