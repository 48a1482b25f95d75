"""The gate learns to predict the paper's utility bin, lowered where a verifier would reject.

The paper's bins say how well a signature stands apart from forgeries. A till also needs to know
whether its owner would be turned away, which is what a repeat request can prevent.
"""

from collections.abc import Sequence

import numpy as np

from inkgate_core.corpus import Signer
from inkgate_core.trace import Floats, Indices
from inkgate_core.training.comparisons import Progress, Scorer, no_progress
from inkgate_core.training.labels import Separation, overall_bins, separation, utility_bins

FALSE_REJECTS = 0.05
TRIPLETS = 30
# A signature that fails more than these shares of its verifications is in bin 3, 2 or 1 at best.
_FAILING = (0.0, 0.15, 0.5)


def paper_bins(signers: Sequence[Signer], verifiers: Sequence[Sequence[Scorer]]) -> list[Indices]:
    """Give each signer's overall utility bins. Each verifier has one scorer for each signer."""
    by_verifier = [
        utility_bins([_separation(*pair) for pair in zip(signers, scorers, strict=True)])
        for scorers in verifiers
    ]
    ends = np.cumsum([len(signer.genuine) for signer in signers])
    return np.split(overall_bins(by_verifier), ends[:-1])


def genuine_distances(scorer: Scorer, count: int, seed: int) -> Floats:
    """Verify each genuine signature, a row, against random triplets of the signer's others."""
    rng = np.random.default_rng(seed)
    rows = []
    for probe in range(count):
        others = np.tile(np.delete(np.arange(count), probe), (TRIPLETS, 1))
        rows.append(scorer(probe, np.sort(rng.permuted(others, axis=1)[:, :3])))
    return np.array(rows)


def failure_shares(distances: Sequence[Floats]) -> list[Floats]:
    """Give each signature's share of false rejects, at the threshold that rejects 5% of all."""
    threshold = np.quantile(np.concatenate(distances), 1 - FALSE_REJECTS)
    return [(own > threshold).mean(axis=1) for own in distances]


def target_bins(
    signers: Sequence[Signer],
    verifiers: Sequence[Sequence[Scorer]],
    progress: Progress = no_progress,
) -> list[Indices]:
    """Give each signer's utility bins, lowered by the verifiers' mean share of false rejects."""
    distances = []
    for place, signer in enumerate(signers):
        count = len(signer.genuine)
        distances.append([genuine_distances(own[place], count, seed=place) for own in verifiers])
        progress("Labelling signatures", place + 1, len(signers))
    failures = [failure_shares(by_signer) for by_signer in zip(*distances, strict=True)]
    return [
        np.minimum(bins, 4 - np.searchsorted(_FAILING, np.mean(shares, axis=0)))
        for bins, *shares in zip(paper_bins(signers, verifiers), *failures, strict=True)
    ]


def _separation(signer: Signer, scorer: Scorer) -> Separation:
    return separation(
        lambda probe, triplets: -scorer(probe, triplets),
        genuine=len(signer.genuine),
        forgeries=len(signer.forgeries),
    )
