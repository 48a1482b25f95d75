"""Utility labels after Guest and Henniger 2013, section 4, from any comparator's scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkgate_core.trace import Floats, Indices
from inkgate_schemas.errors import InkgateError

BINS = (1, 2, 3, 4)
BIN_NAMES = ("unacceptable", "marginal", "adequate", "excellent")
# A standard deviation needs two triplets of each kind, and the probe is in none of them.
MIN_GENUINE = 7
MIN_FORGERIES = 6
NOBODY_TO_LABEL = f"no signer has {MIN_GENUINE} genuine signatures and {MIN_FORGERIES} forgeries"

Similarity = Callable[[int, Indices], Floats]
"""Scores one probe against each row of triplets; higher is more alike.

One signer's signatures are numbered from 0: the genuine ones, then the forgeries.
"""


class Separation(NamedTuple):
    """How far a comparator sets each genuine signature apart from the forgeries.

    `z` is the paper's equation 1. `complete` is its set T: every score against a genuine
    triplet is above every score against a forged one.
    """

    z: Floats
    complete: NDArray[np.bool_]


def can_label(genuine: int, forgeries: int) -> bool:
    """Tell whether a signer with these counts has enough triplets for equation 1."""
    return genuine >= MIN_GENUINE and forgeries >= MIN_FORGERIES


def separation(
    similarity: Similarity, *, genuine: int, forgeries: int, seed: int = 0
) -> Separation:
    """Score each genuine signature of one signer against disjoint random triplets.

    Give every comparator the same seed, so that all of them see the same triplets.
    """
    if not can_label(genuine, forgeries):
        raise InkgateError(
            f"utility labels need {MIN_GENUINE} genuine signatures and {MIN_FORGERIES} forgeries"
            f" of a signer, not {genuine} and {forgeries}"
        )
    rng = np.random.default_rng(seed)
    own, forged = np.arange(genuine), np.arange(genuine, genuine + forgeries)
    own_scores, forged_scores = [], []
    for probe in range(genuine):
        own_scores.append(similarity(probe, _disjoint_triplets(own[own != probe], rng)))
        forged_scores.append(similarity(probe, _disjoint_triplets(forged, rng)))
    return separation_of(genuine=np.array(own_scores), forged=np.array(forged_scores))


def separation_of(*, genuine: Floats, forged: Floats) -> Separation:
    """Apply equation 1 to similarities, with a row for each probe and a column for each triplet."""
    gap = genuine.mean(axis=1) - forged.mean(axis=1)
    error = np.sqrt(sum(s.var(axis=1, ddof=1) / s.shape[1] for s in (genuine, forged)))
    # A comparator that answers only yes or no can give scores with no spread at all.
    z = gap / np.maximum(error, np.maximum(1e-3 * np.abs(gap), 1e-300))
    return Separation(z, genuine.min(axis=1) > forged.max(axis=1))


def utility_bins(signers: Sequence[Separation]) -> Indices:
    """Bin the genuine signatures of a whole corpus, for one comparator, by the paper's Table 1."""
    z = np.concatenate([signer.z for signer in signers])
    complete = np.concatenate([signer.complete for signer in signers])
    least_excellent = z[complete].min(initial=np.inf)
    return np.select([complete, z >= least_excellent, z > 0], [4, 3, 2], 1)


def overall_bins(by_comparator: Sequence[Indices]) -> Indices:
    """Return the mean of the comparators' bins, rounded up (equation 2)."""
    return np.asarray(np.ceil(np.mean(by_comparator, axis=0)), np.int64)


def _disjoint_triplets(members: Indices, rng: np.random.Generator) -> Indices:
    return rng.permutation(members)[: len(members) // 3 * 3].reshape(-1, 3)
