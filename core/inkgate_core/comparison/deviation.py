"""Local deviation measures how far a signature's oddest movement is from its signer's movements.

A knock that is soft enough to pass for writing barely moves a distance that averages over the whole
signature. Here the worst moment counts, and counts for more if the pen was moving fast.
"""

import math

import numpy as np

from inkgate_core.comparison.outline import POINTS, RADIUS_LEVELS, SPEED, SPEED_LEVELS, X, Y
from inkgate_core.comparison.warping import Series
from inkgate_core.jit import kernel, subroutine

# A movement runs this many points of an outline to each side of its middle.
SPAN = 3
# The flicks with which a signature starts and ends vary freely, so this many points do not count.
ENDS = 7
# The same movement lies within this many points in two signatures.
SLACK = 10
POSITION_WEIGHT, SPEED_WEIGHT, SPEED_POWER = 0.7, 0.12, 0.3
# The pen's path through the air is a guess, so it stands for no more than this speed.
FASTEST_IN_AIR = 2 * SPEED_LEVELS

# Squared gaps are whole numbers of hundredths, so vector instructions find their least exactly.
_WHOLE = 100
_POSITION = round(_WHOLE * POSITION_WEIGHT**2)
_EXCESS = round(_WHOLE * (SPEED_WEIGHT * RADIUS_LEVELS / SPEED_LEVELS) ** 2)
# This is above any gap. With the largest int32 in its place, the search would not be vectorised.
_NO_MATCH = np.int32(2**30)
# The points within SLACK to either side, rounded up to fill vectors of eight.
_SEARCHED = 8 * math.ceil((2 * SLACK + 1) / 8)
# The weight of a squared gap at each speed.
_WEIGHTS = (np.arange(128) / SPEED_LEVELS) ** (2 * SPEED_POWER)


@kernel
def local_deviation(outline: Series, others: Series) -> float:
    """Give the greatest gap, in radii, from a movement on the pad to the nearest of any other's.

    `others` is a stack of one or more outlines, each already turned onto this one.
    """
    worst, best = 0.0, len(others) - 1
    for i in range(ENDS, POINTS - ENDS):
        if outline[SPEED, i] < 0:
            continue
        weight, nearest = _WEIGHTS[outline[SPEED, i]], math.inf
        # Once a movement has a match closer than the worst so far, it cannot change the result.
        # So the search starts in the outline that matched the one before.
        other, left = best, len(others)
        while left and nearest > worst:
            gap = weight * _least_squared_gap(outline, i, others, other)
            if gap < nearest:
                nearest, best = gap, other
            other, left = (other or len(others)) - 1, left - 1
        worst = max(worst, nearest)
    return math.sqrt(worst) / RADIUS_LEVELS


@subroutine
def _least_squared_gap(outline: Series, i: int, others: Series, other: int) -> float:
    """Compare one movement with each of another outline's that lie within SLACK of it."""
    first, least = min(max(i - SLACK, SPAN), POINTS - SPAN - _SEARCHED), _NO_MATCH
    for k in range(_SEARCHED):
        gap = _squared_gap(outline, i, others, other, first + k)
        least = min(least, gap if abs(np.int32(first + k - i)) <= SLACK else _NO_MATCH)
    return float(least / _WHOLE)


@subroutine
def _squared_gap(outline: Series, i: int, others: Series, other: int, j: int) -> np.int32:
    """Compare two movements by their place, the way there, the way on, and any excess of speed.

    Unsigned indices and numbers of 32 bits let the compiler vectorise the caller's loop.
    """
    total = 0
    for row in (X, Y):
        here = int(outline[row, i] - others[other, row, np.uint64(j)])
        before = int(outline[row, i - SPAN] - others[other, row, np.uint64(j - SPAN)])
        after = int(outline[row, i + SPAN] - others[other, row, np.uint64(j + SPAN)])
        total += _POSITION * here**2 + _WHOLE * ((here - before) ** 2 + (after - here) ** 2)
    speed = others[other, SPEED, np.uint64(j)]
    known = max(np.int32(speed), min(np.int32(0 - speed), np.int32(FASTEST_IN_AIR)))
    excess = max(np.int32(0), np.int32(outline[SPEED, i] - known))
    return np.int32(total + _EXCESS * excess * excess)
