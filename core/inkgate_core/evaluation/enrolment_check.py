"""Stands in for a commercial verifier's refusal to enrol from three signatures that disagree.

`distances` is one comparator's matrix for one signer, with the genuine signatures first.
"""

from collections.abc import Sequence

import numpy as np

from inkgate_core.trace import Floats

ENROLLING_RUNS_PERCENT = 85


def farthest_pair(distances: Floats, triplet: Sequence[int]) -> float:
    """Give the largest distance among a triplet's signatures."""
    first, second, third = triplet
    return float(max(distances[first, second], distances[first, third], distances[second, third]))


def runs_of_three(distances: Floats, genuine: int) -> list[float]:
    """Return the farthest pair of every three consecutive genuine signatures."""
    return [farthest_pair(distances, range(first, first + 3)) for first in range(genuine - 2)]


def enrolment_limit(runs_by_signer: Sequence[list[float]]) -> float:
    """Return the distance that a triplet's farthest pair may not exceed."""
    return float(np.percentile(np.concatenate(runs_by_signer), ENROLLING_RUNS_PERCENT))
