"""Runs both papers' experiments and the gate's protocols on a corpus."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version

import numpy as np
from msgspec import Struct

from inkgate_core.corpus import Corpus, Signer
from inkgate_core.evaluation.paper_2006 import Donor, Paper2006, reproduce_2006
from inkgate_core.evaluation.paper_2013 import (
    OVERALL,
    LabelledCorpus,
    LabelledSigner,
    Paper2013,
    reproduce_2013,
)
from inkgate_core.evaluation.protocols import run_protocols
from inkgate_core.evaluation.protocols.marks import Mark
from inkgate_core.evaluation.protocols.results import Protocols
from inkgate_core.features import all_features, features_2006
from inkgate_core.policy import DEFAULT_BUDGET, Policy
from inkgate_core.quality.model import Model
from inkgate_core.trace import clean
from inkgate_core.training.comparisons import (
    Compared,
    Progress,
    compare_corpus,
    no_progress,
    scorers_of,
)
from inkgate_core.training.labels import NOBODY_TO_LABEL
from inkgate_core.training.plugins import OwnVerifier
from inkgate_core.training.targets import paper_bins
from inkgate_core.training.train import can_be_labelled
from inkgate_schemas.errors import InkgateError

RESULTS_FORMAT = 1
# Each of a signer's signatures is compared with every other, so the cost grows with the square.
MAX_SIGNER_SIGNATURES = 500


class Census(Struct, frozen=True):
    """The counts of a corpus's usable signers and signatures."""

    name: str
    signers: int
    genuine: int
    forgeries: int


class Evaluation(Struct, kw_only=True):
    """All the results of evaluating a corpus.

    `skipped` says why a paper's are None. In JSON, an undefined figure is null.
    """

    format: int = RESULTS_FORMAT
    inkgate: str
    corpora: list[Census]
    policy: Policy
    protocols: Protocols
    # The user's own verifier, by the name that it has as a judge.
    verifier: str | None = None
    refitted: bool = False
    paper_2006: Paper2006 | None = None
    paper_2013: Paper2013 | None = None
    skipped: dict[str, str] = {}


def evaluate(
    corpus: Corpus,
    other: Corpus | None,
    policy: Policy,
    progress: Progress = no_progress,
    model: Model | None = None,
    marks: Sequence[Mark] = (),
    budget: float = DEFAULT_BUDGET,
    verifier: OwnVerifier | None = None,
) -> Evaluation:
    """Evaluate on `corpus`. `other` serves only to test the 2013 model across corpora.

    A given `model` is judged without refitting, and `marks` serve protocol S. `budget` is the
    share of first tries to find a threshold for.
    """
    corpora = [corpus] if other is None else [corpus, _distinct(other, corpus)]
    compared = {own.name: _compare(own, progress) for own in corpora}
    results = Evaluation(
        inkgate=version("inkgate"),
        corpora=[_census(name, [one.signer for one in own]) for name, own in compared.items()],
        policy=policy,
        protocols=run_protocols(
            compared[corpus.name], policy, progress, model, marks, budget, verifier
        ),
        verifier=verifier.name if verifier else None,
        refitted=model is None,
    )

    progress("The 2006 paper", 0, 1)
    donors = [donor_of(one) for one in compared[corpus.name]]
    try:
        results.paper_2006 = reproduce_2006(
            donors, cov_features=policy.cov_features, seed=policy.strategy_seed
        )
    except InkgateError as error:
        results.skipped["paper_2006"] = str(error)
    progress("The 2006 paper", 1, 1)

    progress("The 2013 paper", 0, 1)
    labelled = [LabelledCorpus(name, _label(own)) for name, own in compared.items()]
    if labelled[0].signers:
        results.paper_2013 = reproduce_2013([own for own in labelled if own.signers])
        if not labelled[-1].signers:
            results.paper_2013.skipped[f"Training on {labelled[-1].name}"] = NOBODY_TO_LABEL
    else:
        results.skipped["paper_2013"] = NOBODY_TO_LABEL
    progress("The 2013 paper", 1, 1)
    return results


def _distinct(other: Corpus, corpus: Corpus) -> Corpus:
    """Refuse a second corpus that repeats the first, as a model would be tested on what it saw."""

    def paths(own: Corpus) -> set[tuple[float, ...]]:
        inks = (specimen.ink for signer in own.signers for specimen in signer.genuine)
        # Two people may well leave the same dot.
        return {(*ink.x, *ink.y) for ink in inks if len(set(ink.x)) > 3}

    if shared := len(paths(corpus) & paths(other)):
        raise InkgateError(f"{other.name} repeats {shared} signatures of {corpus.name}")
    return replace(other, name=f"{other.name} (second)") if other.name == corpus.name else other


def _compare(corpus: Corpus, progress: Progress) -> list[Compared]:
    for signer in corpus.signers:
        if (count := len(signer.genuine) + len(signer.forgeries)) > MAX_SIGNER_SIGNATURES:
            raise InkgateError(
                f"{signer.id} has {count} signatures, and the limit is {MAX_SIGNER_SIGNATURES}"
            )
    compared = compare_corpus(corpus, progress)
    if not compared:
        raise InkgateError(
            f"{corpus.name} holds no genuine signature with timing, which our verifiers need."
            " `inkgate calibrate` finds a threshold for untimed ink"
        )
    return compared


def _census(name: str, signers: Sequence[Signer]) -> Census:
    genuine = sum(len(signer.genuine) for signer in signers)
    return Census(name, len(signers), genuine, sum(len(signer.forgeries) for signer in signers))


def donor_of(compared: Compared) -> Donor:
    """Give what the 2006 paper's experiments need of one signer."""
    genuine = compared.signer.genuine
    features = np.array([features_2006(clean(specimen.ink)) for specimen in genuine])
    return Donor([s.id for s in genuine], [s.session for s in genuine], features, compared.matrices)


def _label(compared: Sequence[Compared]) -> list[LabelledSigner]:
    """Label the signers who have enough signatures, by each comparator and by both."""
    compared = [one for one in compared if can_be_labelled(one.signer)]
    if not compared:
        return []
    signers, scorers = [one.signer for one in compared], scorers_of(compared)
    bins = {name: paper_bins(signers, [own]) for name, own in scorers.items()}
    bins[OVERALL] = paper_bins(signers, list(scorers.values()))
    return [
        LabelledSigner(
            np.array([all_features(clean(specimen.ink)) for specimen in signer.genuine]),
            {name: own[place] for name, own in bins.items()},
            sized_in_mm=all(specimen.ink.units_per_mm for specimen in signer.genuine),
        )
        for place, signer in enumerate(signers)
    ]
