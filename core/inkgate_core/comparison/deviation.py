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

_AWAY = np.array(sorted(range(-SLACK, SLACK + 1), key=abs))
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
        # So the search starts at the same point, and in the outline that matched the one before.
        other, left = best, len(others)
        while left and nearest > worst:
            for j in _AWAY:
                if SPAN <= i + j < POINTS - SPAN:
                    nearest = min(nearest, weight * _squared_gap(outline, i, others, other, i + j))
                    if nearest <= worst:
                        best = other
                        break
            other, left = (other or len(others)) - 1, left - 1
        worst = max(worst, nearest)
    return math.sqrt(worst) / RADIUS_LEVELS


@subroutine
def _squared_gap(outline: Series, i: int, others: Series, other: int, j: int) -> float:
    """Compare two movements by their place, the way there, the way on, and any excess of speed."""
    total = 0.0
    for row in (X, Y):
        here = np.int64(outline[row, i]) - others[other, row, j]
        before = np.int64(outline[row, i - SPAN]) - others[other, row, j - SPAN]
        after = np.int64(outline[row, i + SPAN]) - others[other, row, j + SPAN]
        total += (POSITION_WEIGHT * here) ** 2 + (here - before) ** 2 + (after - here) ** 2
    speed = np.int64(others[other, SPEED, j])
    excess = max(0, outline[SPEED, i] - (speed if speed > 0 else min(-speed, FASTEST_IN_AIR)))
    return float(total + (excess * (SPEED_WEIGHT * RADIUS_LEVELS / SPEED_LEVELS)) ** 2)
