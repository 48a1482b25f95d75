"""Every comparison within each signer of a corpus, made once for training and evaluation."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from inkgate_core.comparison.dtw import DTW
from inkgate_core.comparison.histograms import HISTOGRAM
from inkgate_core.comparison.verifier import verify
from inkgate_core.corpus import Corpus, Signer, Specimen
from inkgate_core.trace import Floats, Indices, UnusableInkError, repair

log = logging.getLogger(__name__)

COMPARATORS = (DTW, HISTOGRAM)

Progress = Callable[[str, int, int], None]
"""Hears the task's name, and how many of how many steps are done."""

Scorer = Callable[[int, Indices], Floats]
"""Gives a verifier's distance from one probe to each row of triplets, within one signer.

The signer's signatures are numbered from 0: the genuine ones, then the forgeries.
"""


def no_progress(task: str, done: int, total: int) -> None:
    """Report nothing."""


@dataclass(frozen=True)
class Compared:
    """A signer, and each comparator's matrix of distances: genuine signatures, then forgeries."""

    signer: Signer
    matrices: dict[str, Floats]


def compare_corpus(corpus: Corpus, progress: Progress = no_progress) -> list[Compared]:
    """Run both comparators. Signatures that are empty or untimed are logged and left out."""
    compared = []
    signers = usable_signers(corpus)
    for done, signer in enumerate(signers, 1):
        inks = [specimen.ink for specimen in signer.genuine + signer.forgeries]
        compared.append(Compared(signer, {c.name: c.matrix(inks) for c in COMPARATORS}))
        progress("Comparing signatures", done, len(signers))
    return compared


def scorers_of(compared: Sequence[Compared]) -> dict[str, list[Scorer]]:
    """Give each comparator's scorer for each signer."""
    return {
        comparator.name: [partial(verify, one.matrices[comparator.name]) for one in compared]
        for comparator in COMPARATORS
    }


def usable_signers(corpus: Corpus) -> list[Signer]:
    """Leave out the signatures that no comparator can read, and signers with no genuine one."""
    signers = (
        replace(signer, genuine=_usable(signer.genuine), forgeries=_usable(signer.forgeries))
        for signer in corpus.signers
    )
    return [signer for signer in signers if signer.genuine]


def without_pressure(signer: Signer) -> Signer:
    """Give the same signatures as a pad without a pressure sensor would."""

    def stripped(specimens: list[Specimen]) -> list[Specimen]:
        return [replace(s, ink=msgspec.structs.replace(s.ink, pressure=None)) for s in specimens]

    return replace(signer, genuine=stripped(signer.genuine), forgeries=stripped(signer.forgeries))


def _usable(specimens: list[Specimen]) -> list[Specimen]:
    usable = []
    for specimen in specimens:
        try:
            is_timed = repair(specimen.ink, with_pressure=False).is_timed
        except UnusableInkError as error:
            log.warning("%s is left out: %s", specimen.id, error)
            continue
        if is_timed:
            usable.append(specimen)
        else:
            log.warning("%s is left out: it has no timing or sample rate", specimen.id)
    return usable
