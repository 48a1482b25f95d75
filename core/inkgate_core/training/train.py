"""This trains a quality model on a corpus."""

from inkgate_core.corpus import Corpus, Signer
from inkgate_core.policy import DEFAULT_BUDGET
from inkgate_core.quality.consistency import MEASURES
from inkgate_core.quality.model import Model
from inkgate_core.training.comparisons import (
    Progress,
    compare_corpus,
    no_progress,
    scorers_of,
    usable_signers,
    without_pressure,
)
from inkgate_core.training.fit import GENERAL_MEASURES, fit_model
from inkgate_core.training.labels import MIN_FORGERIES, MIN_GENUINE, can_label
from inkgate_core.training.plugins import OwnVerifier
from inkgate_core.training.simulation import DescribedSigner
from inkgate_core.training.targets import target_bins
from inkgate_schemas.errors import InkgateError

MIN_SIGNERS = 4


def train(
    corpus: Corpus,
    *,
    budget: float = DEFAULT_BUDGET,
    verifier: OwnVerifier | None = None,
    progress: Progress = no_progress,
) -> Model:
    """Label a corpus and fit a model. A user's `verifier` replaces both built-in comparators."""
    signers = [signer for signer in usable_signers(corpus) if can_be_labelled(signer)]
    if len(signers) < MIN_SIGNERS:
        raise InkgateError(too_few_signers(len(signers), MIN_SIGNERS))
    if verifier:
        scorers = {verifier.name: [verifier.scorer_for(signer) for signer in signers]}
    else:
        # The gate does not look at pressure, so its labels should not depend on it.
        bare = Corpus(corpus.name, [without_pressure(signer) for signer in signers])
        scorers = scorers_of(compare_corpus(bare, progress))
    bins = target_bins(signers, list(scorers.values()), progress)
    described = [DescribedSigner.of(signer) for signer in signers]
    return fit_model(
        described,
        bins,
        corpus=corpus.name,
        verifiers=list(scorers),
        budget=budget,
        measures=MEASURES if verifier else GENERAL_MEASURES,
    )


def can_be_labelled(signer: Signer) -> bool:
    """Tell whether a signer has enough genuine signatures and forgeries for utility labels."""
    return can_label(len(signer.genuine), len(signer.forgeries))


def too_few_signers(found: int, needed: int) -> str:
    """Word the error for a corpus in which too few signers can be labelled."""
    return (
        f"the corpus is too small: it needs {needed} signers with {MIN_GENUINE} genuine"
        f" signatures and {MIN_FORGERIES} forgeries each, and has {found}"
    )
