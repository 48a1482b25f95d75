"""A signature's distances to all that the gate keeps of its signer."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inkgate_core.comparison.deviation import local_deviation
from inkgate_core.comparison.dtw import CHANNELS, dtw_distances
from inkgate_core.comparison.histograms import BINS, Histogram, histogram_distance, turned_histogram
from inkgate_core.comparison.outline import (
    POINTS,
    ROWS,
    SPEED,
    angle_between,
    outline_distances,
    turn,
)
from inkgate_core.comparison.pairs import (
    BY_DTW,
    BY_HISTOGRAM,
    BY_OUTLINE,
    POOL_KINDS,
    SAME_WAY_DEG,
    Pairs,
)
from inkgate_core.comparison.warping import ABREAST, Series
from inkgate_core.jit import kernel, subroutine
from inkgate_core.profile import Profile
from inkgate_core.trace import Floats, Indices

_HISTOGRAM: np.dtype[Any] = np.dtype((np.uint16, (BINS,)))
_OUTLINE: np.dtype[Any] = np.dtype((np.int8, (ROWS, POINTS)))
_NO_HISTOGRAM = bytes(_HISTOGRAM.itemsize)
_ANY_SPEED = 127
# Where movement is not compared, its distances are taken to be these multiples of the outline's.
_DTW_BY_FORM, _HISTOGRAM_BY_FORM = 2.0, 2.0
# A member is of another style if its outline is this far off, and twice as far as the nearest's.
# A held signature this far off is neither copied nor repeated. Their movement is not compared.
_FAR_MEMBER, _FAR_HELD = 0.2, 0.16


class Distances(NamedTuple):
    """How far a signature is from each member of the pool, and then from each held signature.

    `pairs` has a row for each of those, and `by_outline` repeats its last column. An angle is how
    far this signature is turned anticlockwise from that one. `deviation` is the local deviation
    from the pool, or 0 if that is empty. `outlines` has this one's, then the others' turned to it.
    """

    pairs: Pairs
    by_outline: list[float]
    angles_deg: list[float]
    deviation: float
    outlines: Series

    def deviation_from_all(self) -> float:
        """Measure the local deviation from the pool and the held signatures together."""
        return local_deviation(self.outlines[0], self.outlines[1:])


def distances_to(profile: Profile, others: Sequence[Profile], pooled: int) -> Distances:
    """Compare a signature with one or more others, of which the first `pooled` are the pool."""
    profiles = [profile, *others]
    all_series = [one.series for one in profiles]
    # Each array holds this signature first. The others are turned in place, so these are copies.
    series = np.frombuffer(bytearray().join(all_series), np.int8)
    histograms = np.frombuffer(
        bytearray().join([one.histogram or _NO_HISTOGRAM for one in profiles]), _HISTOGRAM
    )
    outlines = np.frombuffer(bytearray().join([one.outline for one in profiles]), _OUTLINE)
    sizes = np.array([*map(len, all_series)])
    pairs, angles_deg = np.empty((len(others), POOL_KINDS), np.float32), np.empty(len(others))
    deviation = _compare_with_first(series, sizes, histograms, outlines, pooled, pairs, angles_deg)
    return Distances(pairs, pairs[:, BY_OUTLINE].tolist(), angles_deg.tolist(), deviation, outlines)


@kernel
def _compare_with_first(
    series: Series,
    sizes: Indices,
    histograms: Histogram,
    outlines: Series,
    pooled: int,
    pairs: Pairs,
    angles_deg: Floats,
) -> float:
    """Turn each later signature onto the first, and fill in its row of `pairs` and its angle.

    Give the local deviation from the pool. An untimed signature has a series of size 0.
    """
    for k in range(len(pairs)):
        angle = angle_between(outlines[k + 1], outlines[0])
        angles_deg[k] = math.degrees(angle)
        turn(outlines[k + 1], angle)
        if not (sizes[0] and sizes[k + 1]):
            for i in range(POINTS):
                outlines[k + 1, SPEED, i] = _ANY_SPEED
    for k, distance in enumerate(outline_distances(outlines[0], outlines[1:])):
        pairs[k, BY_OUTLINE] = distance
        pairs[k, BY_DTW] = _DTW_BY_FORM * pairs[k, BY_OUTLINE]
        pairs[k, BY_HISTOGRAM] = _HISTOGRAM_BY_FORM * pairs[k, BY_OUTLINE]
    if sizes[0]:
        _compare_movements(series, sizes, histograms, pooled, pairs, angles_deg)
    return local_deviation(outlines[0], outlines[1 : pooled + 1]) if pooled else 0.0


@subroutine
def _compare_movements(
    series: Series,
    sizes: Indices,
    histograms: Histogram,
    pooled: int,
    pairs: Pairs,
    angles_deg: Floats,
) -> None:
    """Measure the distances by DTW and histogram to each timed signature whose outline is near."""
    nearest = math.inf
    for k in range(pooled):
        nearest = min(nearest, pairs[k, BY_OUTLINE])
    places, others, end = [], [], sizes[0]
    for k in range(len(pairs)):
        start, end = end, end + sizes[k + 1]
        farthest = max(_FAR_MEMBER, 2 * nearest) if k < pooled else _FAR_HELD
        if end == start or pairs[k, BY_OUTLINE] > farthest:
            continue
        other, histogram = series[start:end].reshape(CHANNELS, -1), histograms[k + 1]
        # A slight slant is part of a person's hand, and helps to tell them from a forger.
        if abs(angles_deg[k]) > SAME_WAY_DEG:
            angle = math.radians(angles_deg[k])
            turn(other, angle)
            histogram = turned_histogram(histogram, angle)
        pairs[k, BY_HISTOGRAM] = histogram_distance(histograms[0], histogram)
        places.append(k)
        others.append(other)
    distances = dtw_distances(series[: sizes[0]].reshape(CHANNELS, -1), others, ABREAST)
    for at, k in enumerate(places):
        pairs[k, BY_DTW] = distances[at]
