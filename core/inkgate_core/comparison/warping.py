"""Dynamic time warping (DTW) of series with a row for each channel and a column for each step.

No cell of an anti-diagonal depends on another, so a vector sweeps along a strip of rows, with its
last elements in the top row and each earlier row a column behind. A vector holds one comparison or
several abreast. Several make the strip lower, so that less of it overhangs the slanting band.
"""

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison import simd
from inkgate_core.comparison.simd import WIDTH
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats, Indices

Series = NDArray[np.int8]
Packed = NDArray[np.int32]
"""Series laid out for SIMD, by row, step and lane. A row holds two channels as int16."""
Costs = NDArray[np.float32]

Lanes = tuple[int, ...]
"""The places of the comparisons that share a vector. The compiler knows a tuple's length."""
ALONE: Lanes = (0,)
# For a pool of twelve, four abreast beat two, eight and sixteen, on registers of 128 to 512 bits.
ABREAST: Lanes = (0, 1, 2, 3)

# So many packed rows, the gate's eight channels, stay in registers along a strip.
_HELD_ROWS = 4


@kernel
def warp(a: Series, b: Series, window: int) -> float:
    """Give the least sum of Euclidean distances between steps, over all alignments in the band.

    The band holds the diagonals between the two corners, and `window` − 1 more on each side.
    """
    return float(warp_each(a, [b], window, 0.0, ALONE)[0])


@subroutine
def warp_each(own: Series, others: list[Series], window: int, share: float, lanes: Lanes) -> Floats:
    """Do what `warp` does for each of the others, on the channels that `own` has.

    Each window is wider by a `share` of the longer of its two series.
    """
    channels, rows = own.shape
    packed, costs = _packed([own], channels, ALONE), np.empty(len(others))
    for first in range(0, len(others), len(lanes)):
        group = others[first : first + len(lanes)]
        bands = np.empty((len(group), 2), np.int64)
        for lane, other in enumerate(group):
            excess = other.shape[1] - rows
            reach = window + int(share * max(rows, other.shape[1]))
            bands[lane, 0], bands[lane, 1] = min(0, excess) - reach + 1, max(0, excess) + reach
        last_strip = _sweep(packed, _packed(group, channels, lanes), bands, lanes)
        # The last row lies so many rows down its strip, and is as many columns behind.
        lag = (rows - 1) % (WIDTH // len(lanes))
        for lane, other in enumerate(group):
            element = WIDTH - (lag + 1) * len(lanes) + lane
            costs[first + lane] = last_strip[other.shape[1] + lag, element]
    return costs


@subroutine
def _packed(group: list[Series], channels: int, lanes: Lanes) -> Packed:
    """Give each series a lane, between margins of WIDTH steps."""
    longest = 0
    for series in group:
        longest = max(longest, series.shape[1])
    rows = max(_HELD_ROWS, (channels + 1) // 2)
    packed = np.zeros((rows, longest + 2 * WIDTH, len(lanes)), np.int32)
    for lane, series in enumerate(group):
        for channel in range(0, channels, 2):
            # A last channel that has no partner is packed with zeros.
            other = min(channel + 1, channels - 1)
            target, x, y = packed[channel // 2], series[channel], series[other]
            for i in range(len(x)):
                target[WIDTH + i, lane] = _as_one(x[i], y[i] if other > channel else 0)
    return packed


@subroutine
def _as_one(low: int, high: int) -> int:
    """Put two int16 into one int32."""
    return int(np.uint16(low)) + (high << 16)


@subroutine
def _sweep(own: Packed, others: Packed, bands: Indices, lanes: Lanes) -> Costs:
    """Give the last strip's vectors, of which number j + 1 has its top row in column j.

    `bands` has each lane's first diagonal and the one after its last, as column less row.
    """
    height = WIDTH // len(lanes)
    own_stride, others_stride = own.shape[1], others.shape[1] * len(lanes)
    rows, columns = own.shape[1] - 2 * WIDTH, others.shape[1] - 2 * WIDTH
    low = high = 0
    for lane in range(len(bands)):
        low, high = min(low, bands[lane, 0]), max(high, bands[lane, 1])
    penalties = _penalties(bands, low, high, lanes)
    # Each strip reads its upper edge from the vectors of the one before, and then overwrites them.
    strip = np.empty((columns + 2 * height, WIDTH), np.float32)
    for j in range(len(strip)):
        simd.store(strip, j * WIDTH, simd.infinities())
    for lane in range(len(lanes)):
        strip[height - 1, lane] = 0
    for top in range(0, rows, height):
        first, end = max(0, top + low), min(columns, top + height - 1 + high)
        here = top + WIDTH
        held = (
            simd.backwards(simd.load(own, here), lanes),
            simd.backwards(simd.load(own, here + own_stride), lanes),
            simd.backwards(simd.load(own, here + 2 * own_stride), lanes),
            simd.backwards(simd.load(own, here + 3 * own_stride), lanes),
        )
        left = simd.infinities()
        corner = simd.shifted(left, simd.load(strip, (first + height - 1) * WIDTH), lanes)
        for j in range(first, end + min(height, rows - top) - 1):
            square, there = simd.zeros(), (WIDTH + j + 1 - height) * len(lanes)
            for steps in held:
                square = simd.add_squared_gaps(square, steps, simd.load(others, there))
                there += others_stride
            for row in range(_HELD_ROWS, len(own)):
                steps = simd.backwards(simd.load(own, here + row * own_stride), lanes)
                square = simd.add_squared_gaps(square, steps, simd.load(others, there))
                there += others_stride
            diagonal = j - top - low
            at = (diagonal & 1) * penalties.shape[1] + (diagonal >> 1)
            cost = simd.add(simd.root(square), simd.load(penalties, at * len(lanes)))
            above = simd.shifted(left, simd.load(strip, (j + height) * WIDTH), lanes)
            left, corner = simd.add(simd.least(simd.least(left, corner), above), cost), above
            simd.store(strip, (j + 1) * WIDTH, left)
    return strip


@subroutine
def _penalties(bands: Indices, low: int, high: int, lanes: Lanes) -> Costs:
    """Give 0 for each diagonal of a lane's band, and infinity for the others from `low` to `high`.

    A lane's elements lie on every second diagonal, so even and odd ones each have a row.
    """
    height = WIDTH // len(lanes)
    penalties = np.zeros((2, (high - low) // 2 + 2 * height, len(lanes)), np.float32)
    for lane in range(len(bands)):
        first, end = bands[lane, 0], bands[lane, 1]
        for odd in range(2):
            for k in range(penalties.shape[1]):
                diagonal = low + odd + 2 * (k - height + 1)
                penalties[odd, k, lane] = 0 if first <= diagonal < end else np.inf
    return penalties
