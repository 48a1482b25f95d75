"""A signature's distances to all that the gate keeps of its signer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkgate_core.comparison.deviation import local_deviation
from inkgate_core.comparison.dtw import CHANNELS, dtw_distance
from inkgate_core.comparison.histograms import BINS, histogram_distance, turned_histogram
from inkgate_core.comparison.outline import POINTS, ROWS, angle_between, outline_distance, turn
from inkgate_core.comparison.pairs import (
    BY_DTW,
    BY_HISTOGRAM,
    BY_OUTLINE,
    POOL_KINDS,
    SAME_WAY_DEG,
    Pairs,
)
from inkgate_core.jit import kernel
from inkgate_core.profile import Profile
from inkgate_core.trace import Floats, Indices


class Distances(NamedTuple):
    """`pairs` and `angles_deg` have a row for each member of the pool, then each held signature.

    An angle is how far this signature is turned anticlockwise from that one. `deviation` is the
    local deviation from the pool, or 0 if that is empty, and `deviation_from_all` counts the held
    signatures too.
    """

    pairs: Pairs
    angles_deg: Floats
    deviation: float
    deviation_from_all: float


def distances_to(profile: Profile, others: Sequence[Profile], pooled: int) -> Distances:
    """Compare a signature with one or more others, of which the first `pooled` are the pool."""
    profiles = [profile, *others]
    series = [one.series for one in profiles]
    histograms = b"".join([one.histogram for one in profiles])
    outlines = b"".join([one.outline for one in profiles])
    sizes = np.array([*map(len, series)])
    return Distances(*_distances(b"".join(series), sizes, histograms, outlines, pooled))


@kernel
def _distances(
    packed_series: bytes,
    sizes: Indices,
    packed_histograms: bytes,
    packed_outlines: bytes,
    pooled: int,
) -> tuple[Pairs, Floats, float, float]:
    count = len(sizes) - 1
    series = np.frombuffer(packed_series, np.int8)
    histograms = np.frombuffer(packed_histograms, np.uint16)
    # The others are turned in place, so each is a copy.
    outlines = np.frombuffer(packed_outlines, np.int8).copy().reshape(-1, ROWS, POINTS)
    pairs, angles_deg = np.empty((count, POOL_KINDS), np.float32), np.empty(count)
    own, start = series[: sizes[0]].copy().reshape(CHANNELS, -1), sizes[0]
    for k in range(count):
        angle = angle_between(outlines[k + 1], outlines[0])
        angles_deg[k] = math.degrees(angle)
        other = series[start : start + sizes[k + 1]].copy().reshape(CHANNELS, -1)
        histogram = histograms[(k + 1) * BINS : (k + 2) * BINS].copy()
        start += sizes[k + 1]
        # A slight slant is part of a person's hand, and helps to tell them from a forger.
        if abs(angles_deg[k]) > SAME_WAY_DEG:
            turn(other, angle)
            histogram = turned_histogram(histogram, angle)
        turn(outlines[k + 1], angle)
        pairs[k, BY_DTW] = dtw_distance(own, other)
        pairs[k, BY_HISTOGRAM] = histogram_distance(histograms, histogram)
        pairs[k, BY_OUTLINE] = outline_distance(outlines[0], outlines[k + 1])
    from_pool = local_deviation(outlines[0], outlines[1 : pooled + 1]) if pooled else 0.0
    from_all = local_deviation(outlines[0], outlines[1:]) if count > pooled else from_pool
    return pairs, angles_deg, from_pool, from_all
