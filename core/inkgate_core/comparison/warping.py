"""Dynamic time warping (DTW) of series with a row for each channel and a column for each step."""

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison import simd
from inkgate_core.comparison.simd import WIDTH
from inkgate_core.jit import kernel

Series = NDArray[np.int8]

# So many pairs of channels, the gate's eight, stay in registers along a strip.
_HELD_PAIRS = 4


@kernel
def warp(a: Series, b: Series, window: int) -> float:
    """Give the least sum of Euclidean distances between steps, over all alignments in the band.

    The band holds the diagonals between the two corners, and `window` − 1 more on each side.
    No cell of an anti-diagonal depends on another, so a vector sweeps along a strip of WIDTH rows,
    with its last element in the top row and each earlier one a row lower and a column behind.
    """
    if a.shape[1] > b.shape[1]:
        a, b = b, a
    rows, columns = a.shape[1], b.shape[1]
    stride = columns + 2 * WIDTH
    steps = _in_pairs(a, b, stride)
    width = columns - rows + 2 * window - 1
    # The row above the strip, with column j at j + WIDTH. A store leaves its first element there.
    edge = np.full(columns + 2 * WIDTH, np.inf, np.float32)
    edge[WIDTH - 1] = 0
    for top in range(0, rows, WIDTH):
        height, first = min(WIDTH, rows - top), max(0, top - window + 1)
        last = min(columns, top + height + width - window) + height - 1
        here, step = rows - top, 2 * stride
        held = (
            simd.load(steps, here),
            simd.load(steps, here + step),
            simd.load(steps, here + 2 * step),
            simd.load(steps, here + 3 * step),
        )
        left = simd.infinities()
        corner = simd.shifted(left, edge[first + WIDTH - 1])
        for j in range(first, last):
            square, at, there = simd.zeros(), 0, stride + j + 1
            for pair in held:
                square = simd.add_squared_gaps(square, pair, simd.load(steps, there + at))
                at += step
            while at < len(steps):
                pair = simd.load(steps, here + at)
                square = simd.add_squared_gaps(square, pair, simd.load(steps, there + at))
                at += step
            cost = simd.root_within(square, j - top + window - 1 - 2 * (WIDTH - 1), width)
            above = simd.shifted(left, edge[np.uint64(j + WIDTH)])
            left = simd.add(simd.least(simd.least(left, corner), above), cost)
            corner = above
            simd.store(edge, j + 1, left)
    return float(edge[columns - 1 + WIDTH])


@kernel
def _in_pairs(a: Series, b: Series, stride: int) -> NDArray[np.int32]:
    """Lay out two channels of `a` backwards, as a vector meets them, then the same of `b`."""
    steps = np.zeros(max(_HELD_PAIRS, (len(a) + 1) // 2) * 2 * stride, np.int32)
    for channel in range(0, len(a), 2):
        other = min(channel + 1, len(a) - 1)
        high = (other - channel) << 16
        target, x, y = steps[channel * stride + WIDTH :], a[channel], a[other]
        for i in range(len(x)):
            # An unsigned index spares the check for negative ones, which blocks vectorising.
            back = np.uint64(len(x) - 1 - i)
            target[i] = np.uint16(x[back]) + high * y[back]
        target, x, y = target[stride:], b[channel], b[other]
        for i in range(len(x)):
            target[i] = np.uint16(x[i]) + high * y[i]
    return steps
