"""The coefficient of variation (COV) of features, and of triplets of signatures.

COV = 100 · σ / max(|mean|, σ), with the sample standard deviation σ. The cap at 100 stops one
feature whose mean is near zero from outweighing all others. A feature that does not vary has
COV 0, even if it is always zero. A triplet's COV is the sum over the chosen features.

`features` always has one row for each signature and one column for each feature.
"""

import math

import numpy as np

from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats, Indices

Triplet = tuple[int, int, int]

_TINY = 1e-300


@kernel
def feature_covs(features: Floats) -> Floats:
    """Return each feature's COV over all the signatures."""
    count, width = features.shape
    covs = np.zeros(width)
    if count < 2:
        return covs
    for column in range(width):
        # Offsets from the first value make the spread of equal values exactly zero.
        first = features[0, column]
        total = squares = 0.0
        for row in range(count):
            offset = features[row, column] - first
            total += offset
            squares += offset * offset
        variance = max(squares - total * total / count, 0.0) / (count - 1)
        covs[column] = _cov(first + total / count, variance)
    return covs


def steadiest_first(features: Floats) -> Indices:
    """Rank the features by their COV, as Method 1 does. Ties keep the order of Table 1."""
    return feature_covs(features).argsort(kind="stable")


@kernel
def triplet_cov(features: Floats, columns: Indices, first: int, second: int, third: int) -> float:
    """Return the COV of three rows over the given columns."""
    total = 0.0
    for column in columns:
        a, b, c = features[first, column], features[second, column], features[third, column]
        total += _cov_of_three(a, b, c)
    return total


def extreme_triplet(features: Floats, columns: Indices, *, highest: bool = False) -> Triplet:
    """Find the rows with the lowest or highest COV, among three or more. The earliest wins ties."""
    return _search(np.ascontiguousarray(features.T[columns]), -1.0 if highest else 1.0)


@kernel
def _search(by_feature: Floats, sign: float) -> Triplet:
    count = by_feature.shape[1]
    best, lowest = (0, 1, 2), math.inf
    covs = np.empty(count)
    for first in range(count - 2):
        for second in range(first + 1, count - 1):
            if sign > 0 and _least_cov(by_feature[:, first], by_feature[:, second]) > lowest:
                continue
            # The third signature varies innermost, so that the loop runs on vector instructions.
            later = count - second - 1
            for at in range(later):
                covs[at] = 0.0
            for column in range(len(by_feature)):
                a, b = by_feature[column, first], by_feature[column, second]
                thirds = by_feature[column, second + 1 :]
                for at in range(later):
                    covs[at] += _cov_of_three(a, b, thirds[at])
            for at in range(later):
                if sign * covs[at] < lowest:
                    best, lowest = (first, second, second + 1 + at), sign * covs[at]
    return best


@subroutine
def _least_cov(first: Floats, second: Floats) -> float:
    """Bound the COV of any triplet that holds these two, which spares most of a long search."""
    total = 0.0
    for column in range(len(first)):
        a, b = first[column], second[column]
        # This is the COV at the best possible third value, (a² + b²) / (a + b).
        total += _cov(math.sqrt((a + b) ** 2 + a * a + b * b), 1.5 * (a - b) ** 2)
    return total


@subroutine
def _cov_of_three(a: float, b: float, c: float) -> float:
    return _cov((a + b + c) * (1 / 3), ((a - b) ** 2 + (b - c) ** 2 + (a - c) ** 2) * (1 / 6))


@subroutine
def _cov(mean: float, variance: float) -> float:
    deviation = math.sqrt(variance)
    return 100.0 * deviation / max(abs(mean), deviation, _TINY)
