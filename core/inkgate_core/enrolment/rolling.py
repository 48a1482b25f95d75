"""The default strategy chooses a consistent triplet, and renews it as the signer's hand drifts.

Rows of `features`, and places in the table of pairs, run in order of admission. In that table,
signatures that face different ways are far apart.
"""

import math

import numpy as np

from inkgate_core.comparison.pairs import (
    BY_DTW,
    BY_HISTOGRAM,
    CONSISTENT,
    LOOSELY_CONSISTENT,
    Pairs,
    agreement_limit,
    between,
    farthest,
)
from inkgate_core.enrolment.cov import Triplet, triplet_cov
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats, Indices

# With the cost of age, a signature further back than this never wins.
WINDOW = 8
NO_TRIPLET = (-1, -1, -1)

_COV_WEIGHT = 0.1
_HISTOGRAM_WEIGHT = 0.5
# Age counts later admissions and not days, so it suits any habit and no clock can distort it.
_AGE_WEIGHT = 0.12
# Drift costs a verifier more than a slightly worse triplet does, so it needs less of a margin.
_DRIFT_SHARE = 0.5


@subroutine
def cost(features: Floats, columns: Indices, table: Pairs, triplet: Triplet) -> float:
    """Weigh a triplet's COV, its farthest pairs and its age."""
    first, second, third = triplet
    by_dtw = farthest(table, first, second, third, BY_DTW)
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
def cheapest(features: Floats, columns: Indices, table: Pairs, since: int, limit: float) -> Triplet:
    """Find the best triplet within a DTW limit, with its newest at `since` or later, if any."""
    best, lowest = (-1, -1, -1), math.inf
    for third in range(since, len(features)):
        for second in range(third):
            for first in range(second):
                if farthest(table, first, second, third, BY_DTW) > limit:
                    continue
                own = cost(features, columns, table, (first, second, third))
                if own < lowest:
                    best, lowest = (first, second, third), own
    return best


def begin(features: Floats, columns: Indices, table: Pairs) -> Triplet:
    """Give the triplet of a user who has none, or NO_TRIPLET."""
    return cheapest(features, columns, table, 0, agreement_limit(len(features)))


@kernel
def follow(
    features: Floats, columns: Indices, table: Pairs, current: Triplet, hysteresis: float
) -> Triplet:
    """Give the triplet now that a signature has been admitted.

    The best triplet that holds the newcomer takes over if it is clearly better, or if the
    newcomer lies outside the current one, which means that the hand has moved on.
    """
    newest = len(features) - 1
    first, second, third = current
    erratic = farthest(table, first, second, third, BY_DTW) > CONSISTENT
    limit = LOOSELY_CONSISTENT if erratic else CONSISTENT
    challenger = cheapest(features, columns, table, newest, limit)
    if challenger[0] < 0:
        return current
    drift = _drift(table, current, BY_DTW, newest)
    drift *= _drift(table, current, BY_HISTOGRAM, newest) ** _HISTOGRAM_WEIGHT
    gain = cost(features, columns, table, current) - cost(features, columns, table, challenger)
    return challenger if gain > hysteresis or drift > 1 + _DRIFT_SHARE * hysteresis else current


@subroutine
def _drift(table: Pairs, triplet: Triplet, kind: int, newest: int) -> float:
    """Give the newcomer's mean distance to a triplet, over the mean distance within it."""
    first, second, third = triplet
    within, outside = 1e-9, 0.0
    for earlier, later in ((first, second), (first, third), (second, third)):
        within += between(table, earlier, later, kind)
    for place in triplet:
        outside += between(table, place, newest, kind)
    return outside / within
