"""From a corpus to a quality model."""

from collections.abc import Callable, Sequence

from inkgate_core.corpus import Corpus, Signer
from inkgate_core.quality.model import Model
from inkgate_core.trace import Indices
from inkgate_core.training.comparisons import (
    Progress,
    Scorer,
    compare_corpus,
    no_progress,
    scorers_of,
    usable_signers,
)
from inkgate_core.training.fit import DEFAULT_BUDGET, Described, fit_model
from inkgate_core.training.labels import MIN_FORGERIES, MIN_GENUINE, can_label
from inkgate_core.training.targets import genuine_distances, paper_bins, target_bins
from inkgate_schemas.errors import InkgateError

MIN_SIGNERS = 4


def train(
    corpus: Corpus,
    *,
    budget: float = DEFAULT_BUDGET,
    verifier: tuple[str, Callable[[Signer], Scorer]] | None = None,
    progress: Progress = no_progress,
) -> Model:
    """Label a corpus and fit a model. A named `verifier` replaces both built-in comparators."""
    signers = [signer for signer in usable_signers(corpus) if can_be_labelled(signer)]
    if len(signers) < MIN_SIGNERS:
        raise InkgateError(too_few_signers(len(signers), MIN_SIGNERS))
    if verifier:
        name, scorer_for = verifier
        scorers = {name: [scorer_for(signer) for signer in signers]}
    else:
        scorers = scorers_of(compare_corpus(Corpus(corpus.name, signers), progress))
    bins = label(signers, list(scorers.values()), progress)
    described = [Described.of(signer) for signer in signers]
    return fit_model(described, bins, corpus=corpus.name, verifiers=list(scorers), budget=budget)


def label(
    signers: Sequence[Signer],
    verifiers: Sequence[Sequence[Scorer]],
    progress: Progress = no_progress,
) -> list[Indices]:
    """Give each signer's bins to learn from. False rejects are those of the first verifier."""
    distances = []
    for place, (signer, scorer) in enumerate(zip(signers, verifiers[0], strict=True)):
        distances.append(genuine_distances(scorer, len(signer.genuine), seed=place))
        progress("Labelling signatures", place + 1, len(signers))
    return target_bins(paper_bins(signers, verifiers), distances)


def can_be_labelled(signer: Signer) -> bool:
    return can_label(len(signer.genuine), len(signer.forgeries))


def too_few_signers(found: int, needed: int) -> str:
    return (
        f"the corpus is too small: it needs {needed} signers with {MIN_GENUINE} genuine"
        f" signatures and {MIN_FORGERIES} forgeries each, and has {found}"
    )
