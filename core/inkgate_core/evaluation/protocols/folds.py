"""Cross-validation by signer: labels, regressions and every limit come from the other folds."""

from collections.abc import Sequence

from inkgate_core.quality.model import Model
from inkgate_core.training.comparisons import Compared, scorers_of
from inkgate_core.training.fit import fit_model
from inkgate_core.training.simulation import DescribedSigner
from inkgate_core.training.targets import target_bins
from inkgate_core.training.train import MIN_SIGNERS, can_be_labelled, too_few_signers
from inkgate_schemas.errors import InkgateError

FOLDS = 10


def unseen_models(
    compared: Sequence[Compared], described: Sequence[DescribedSigner]
) -> list[Model]:
    """Give each signer a model that was trained without them."""
    labelled = [place for place, one in enumerate(compared) if can_be_labelled(one.signer)]
    models = []
    for fold in range(min(FOLDS, len(compared))):
        training = [place for place in labelled if place % FOLDS != fold]
        if len(training) < MIN_SIGNERS:
            raise InkgateError(too_few_signers(len(labelled), MIN_SIGNERS + 1))
        scorers = scorers_of([compared[place] for place in training])
        bins = target_bins([compared[place].signer for place in training], list(scorers.values()))
        signers = [described[place] for place in training]
        models.append(fit_model(signers, bins, corpus=f"fold {fold}", verifiers=list(scorers)))
    return [models[place % FOLDS] for place in range(len(compared))]
