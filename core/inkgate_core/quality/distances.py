"""A signature's distances to all that the gate keeps of its signer."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inkgate_core.comparison.deviation import local_deviation
from inkgate_core.comparison.dtw import CHANNELS, packed_dtw_distance
from inkgate_core.comparison.histograms import BINS, Histogram, histogram_distance, turned_histogram
from inkgate_core.comparison.outline import (
    POINTS,
    ROWS,
    angle_between,
    outline_distance,
    pack_outline,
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
from inkgate_core.comparison.warping import Series, pack
from inkgate_core.jit import kernel
from inkgate_core.profile import Profile
from inkgate_core.trace import Floats, Indices

_HISTOGRAM: np.dtype[Any] = np.dtype((np.uint16, (BINS,)))
_OUTLINE: np.dtype[Any] = np.dtype((np.int8, (ROWS, POINTS)))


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
    histograms = np.frombuffer(bytearray().join([one.histogram for one in profiles]), _HISTOGRAM)
    outlines = np.frombuffer(bytearray().join([one.outline for one in profiles]), _OUTLINE)
    sizes = np.array([*map(len, all_series)])
    pairs, angles_deg = np.empty((len(others), POOL_KINDS), np.float32), np.empty(len(others))
    _compare_with_first(series, sizes, histograms, outlines, pairs, angles_deg)
    deviation = local_deviation(outlines[0], outlines[1 : pooled + 1]) if pooled else 0.0
    return Distances(pairs, pairs[:, BY_OUTLINE].tolist(), angles_deg.tolist(), deviation, outlines)


@kernel
def _compare_with_first(
    series: Series,
    sizes: Indices,
    histograms: Histogram,
    outlines: Series,
    pairs: Pairs,
    angles_deg: Floats,
) -> None:
    """Turn each later signature onto the first, and fill in its row of `pairs` and its angle."""
    own_series = pack(series[: sizes[0]].reshape(CHANNELS, -1))
    own_outline, start = pack_outline(outlines[0]), sizes[0]
    for k in range(len(pairs)):
        other = series[start : start + sizes[k + 1]].reshape(CHANNELS, -1)
        histogram, outline = histograms[k + 1], outlines[k + 1]
        start += sizes[k + 1]
        angle = angle_between(outline, outlines[0])
        angles_deg[k] = math.degrees(angle)
        # A slight slant is part of a person's hand, and helps to tell them from a forger.
        if abs(angles_deg[k]) > SAME_WAY_DEG:
            turn(other, angle)
            histogram = turned_histogram(histogram, angle)
        turn(outline, angle)
        pairs[k, BY_DTW] = packed_dtw_distance(own_series, pack(other), CHANNELS)
        pairs[k, BY_HISTOGRAM] = histogram_distance(histograms[0], histogram)
        pairs[k, BY_OUTLINE] = outline_distance(own_outline, pack_outline(outline))
