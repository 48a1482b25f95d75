"""Dynamic time warping (DTW) of series with a row for each channel and a column for each step."""

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison import lanes
from inkgate_core.comparison.lanes import LANES
from inkgate_core.jit import kernel

Series = NDArray[np.int8]

_FAR = 1e30


@kernel
def warp(a: Series, b: Series, window: int) -> float:
    """Give the least sum of Euclidean distances between steps, over all alignments in the band.

    The band holds the diagonals between the two corners, and `window` − 1 more on each side.
    No cell of an anti-diagonal depends on another, so each is filled a vector at a time.
    """
    if a.shape[1] > b.shape[1]:
        a, b = b, a
    channels, rows, columns = len(a), a.shape[1], b.shape[1]
    stride = columns + LANES + 2
    steps = _side_by_side(a, b, stride)
    # Three anti-diagonals take turns. The cell of row i is at i + 1, so that row −1 has a place.
    best = np.full(3 * stride, _FAR, np.float32)
    before, previous, current = 0, stride, 2 * stride
    best[before] = 0
    for diagonal in range(rows + columns - 1):
        first = max(0, diagonal - columns + 1, (diagonal - (columns - rows) - window + 2) >> 1)
        last = min(rows - 1, diagonal, (diagonal + window - 1) >> 1)
        for i in range(first, last + 1, LANES):
            j = columns - 1 - diagonal + i
            square = lanes.zeros()
            for channel in range(channels):
                at = 2 * channel * stride
                square = lanes.add_squared_gaps(square, steps, at + i, at + stride + j)
            way = lanes.least(lanes.load(best, previous + i), lanes.load(best, previous + i + 1))
            way = lanes.least(way, lanes.load(best, before + i))
            lanes.store(best, current + i + 1, lanes.add_root(way, square))
        best[current + first] = best[current + last + 2] = _FAR
        before, previous, current = previous, current, before
    return float(best[previous + rows])


@kernel
def _side_by_side(a: Series, b: Series, stride: int) -> Series:
    """Lay out each channel of `a`, then the same of `b` backwards, as an anti-diagonal meets it."""
    steps = np.zeros(2 * len(a) * stride, np.int8)
    for channel in range(len(a)):
        source, target = a[channel], steps[2 * channel * stride :]
        for i in range(len(source)):
            target[i] = source[i]
        source, target = b[channel], target[stride:]
        for i in range(len(source)):
            # An unsigned index spares the check for negative ones, which blocks vectorising.
            target[i] = source[np.uint64(len(source) - 1 - i)]
    return steps
