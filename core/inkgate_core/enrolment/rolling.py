"""The default strategy: a consistent triplet that follows the signer's hand as it drifts.

Rows of `features`, and places in the table of pairs, run in order of admission.
"""

import math

import numpy as np

from inkgate_core.comparison.pairs import BY_DTW, BY_HISTOGRAM, CONSISTENT, Pairs, between, farthest
from inkgate_core.enrolment.cov import Triplet, triplet_cov
from inkgate_core.jit import kernel
from inkgate_core.trace import Floats, Indices

# With the cost of age, a signature further back than this never wins.
WINDOW = 8
NO_TRIPLET = (-1, -1, -1)

_COV_WEIGHT = 0.15
_HISTOGRAM_WEIGHT = 0.5
# Age counts later admissions and not days, so it suits any habit and no clock can distort it.
_AGE_WEIGHT = 0.07


@kernel
def cost(features: Floats, columns: Indices, table: Pairs, triplet: Triplet) -> float:
    """Weigh a triplet's COV, its farthest pairs and its age. It is infinite if they disagree."""
    first, second, third = triplet
    by_dtw = farthest(table, first, second, third, BY_DTW)
    if by_dtw > CONSISTENT:
        return math.inf
    by_histogram = farthest(table, first, second, third, BY_HISTOGRAM)
    cov = triplet_cov(features, columns, first, second, third)
    age = len(features) - 1 - (first + second + third) / 3
    return float(
        _COV_WEIGHT * np.log(cov + 1e-9)
        + np.log(by_dtw + 1e-9)
        + _HISTOGRAM_WEIGHT * np.log(by_histogram + 1e-9)
        + _AGE_WEIGHT * age
    )


@kernel
def cheapest(features: Floats, columns: Indices, table: Pairs, since: int) -> Triplet:
    """Find the best triplet whose newest signature is at `since` or later, or NO_TRIPLET."""
    best, lowest = (-1, -1, -1), math.inf
    for third in range(since, len(features)):
        for second in range(third):
            for first in range(second):
                own = cost(features, columns, table, (first, second, third))
                if own < lowest:
                    best, lowest = (first, second, third), own
    return best


@kernel
def follow(
    features: Floats, columns: Indices, table: Pairs, current: Triplet, hysteresis: float
) -> Triplet:
    """Give the triplet now that a signature has been admitted.

    The best triplet that holds the newcomer takes over if it is clearly better, or if the
    newcomer lies outside the current one, which means that the hand has moved on.
    """
    newest = len(features) - 1
    challenger = cheapest(features, columns, table, newest)
    if challenger[0] < 0 or current[0] < 0:
        return current if challenger[0] < 0 else challenger
    first, second, third = current
    within = outside = 0.0
    for earlier, later in ((first, second), (first, third), (second, third)):
        within += between(table, earlier, later, BY_DTW)
    for place in current:
        outside += between(table, place, newest, BY_DTW)
    gain = cost(features, columns, table, current) - cost(features, columns, table, challenger)
    return challenger if gain > hysteresis or outside > (1 + hysteresis) * within else current
