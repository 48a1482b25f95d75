"""Dynamic time warping (DTW) of series with a row for each channel and a column for each step."""

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison import simd
from inkgate_core.comparison.simd import WIDTH
from inkgate_core.jit import kernel, subroutine

Series = NDArray[np.int8]
Packed = NDArray[np.int32]
"""A series laid out for SIMD: each row holds two channels as int16, between margins of WIDTH."""

# So many packed rows, the gate's eight channels, stay in registers along a strip.
_HELD_ROWS = 4


@kernel
def warp(a: Series, b: Series, window: int) -> float:
    """Give the least sum of Euclidean distances between steps, over all alignments in the band.

    The band holds the diagonals between the two corners, and `window` − 1 more on each side.
    """
    return warp_packed(pack(a), pack(b), window)


@subroutine
def pack(series: Series) -> Packed:
    """Lay a series out for `warp_packed`. One that meets many others need be packed only once."""
    channels, steps = series.shape
    packed = np.zeros((max(_HELD_ROWS, (channels + 1) // 2), steps + 2 * WIDTH), np.int32)
    for channel in range(0, channels, 2):
        # A last channel that has no partner is packed with zeros.
        other = min(channel + 1, channels - 1)
        target, x, y = packed[channel // 2], series[channel], series[other]
        for i in range(steps):
            target[WIDTH + i] = as_one(x[i], (other - channel) * y[i])
    return packed


@subroutine
def as_one(low: int, high: int) -> int:
    """Put two int16 into one int32."""
    return int(np.uint16(low)) + (high << 16)


@subroutine
def steps_in(packed: Packed) -> int:
    """Give the number of steps in a packed series."""
    return int(packed.shape[1]) - 2 * WIDTH


@subroutine
def warp_packed(a: Packed, b: Packed, window: int) -> float:
    """Do what `warp` does, for packed series.

    No cell of an anti-diagonal depends on another, so a vector sweeps along a strip of WIDTH rows,
    with its last element in the top row and each earlier one a row lower and a column behind.
    """
    if a.shape[1] > b.shape[1]:
        a, b = b, a
    a_stride, b_stride = a.shape[1], b.shape[1]
    rows, columns = steps_in(a), steps_in(b)
    band = columns - rows + 2 * window - 1
    penalties = _penalties(band)
    # The row above the strip, with column j at j + WIDTH. A store leaves its first element there.
    edge = np.empty(b_stride, np.float32)
    for j in range(b_stride):
        edge[j] = np.inf
    edge[WIDTH - 1] = 0
    for top in range(0, rows, WIDTH):
        height, first = min(WIDTH, rows - top), max(0, top - window + 1)
        last = min(columns, top + height + band - window) + height - 1
        here = top + WIDTH
        held = (
            simd.backwards(simd.load(a, here)),
            simd.backwards(simd.load(a, here + a_stride)),
            simd.backwards(simd.load(a, here + 2 * a_stride)),
            simd.backwards(simd.load(a, here + 3 * a_stride)),
        )
        left = simd.infinities()
        corner = simd.shifted(left, edge[first + WIDTH - 1])
        for j in range(first, last):
            square, there = simd.zeros(), j + 1
            for steps in held:
                square = simd.add_squared_gaps(square, steps, simd.load(b, there))
                there += b_stride
            for row in range(_HELD_ROWS, len(a)):
                steps = simd.backwards(simd.load(a, here + row * a_stride))
                square = simd.add_squared_gaps(square, steps, simd.load(b, there))
                there += b_stride
            diagonal = j - top + window - 1
            penalty = simd.load(penalties, (diagonal & 1) * penalties.shape[1] + (diagonal >> 1))
            above = simd.shifted(left, edge[np.uint64(j + WIDTH)])
            cheapest = simd.least(simd.least(left, corner), above)
            left, corner = simd.add(cheapest, simd.add(simd.root(square), penalty)), above
            simd.store(edge, j + 1, left)
    return float(edge[columns - 1 + WIDTH])


@subroutine
def _penalties(band: int) -> NDArray[np.float32]:
    """Give 0 for each diagonal of the band, and infinity for those beside it.

    A vector's elements lie on every second diagonal, so even and odd ones each have a row.
    """
    penalties = np.empty((2, band // 2 + 2 * WIDTH), np.float32)
    for odd in range(2):
        for k in range(band // 2 + 2 * WIDTH):
            penalties[odd, k] = 0 if 0 <= odd + 2 * (k - WIDTH + 1) < band else np.inf
    return penalties
