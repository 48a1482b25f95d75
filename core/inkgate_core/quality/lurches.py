"""Lurches: short movements that a signer has never made at that point of their signature.

A knock that is soft enough to pass for writing barely moves a distance that averages over the whole
signature. Here the worst moment counts.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison.dtw import MAX_STEPS
from inkgate_core.jit import kernel
from inkgate_core.trace import Floats, Indices

Moves = NDArray[np.int8]

# A move is the pen's displacement over this many steps at 100 Hz.
_SPAN = 4
# Moves are stored as bytes, with this many levels to the signature's mean move.
_LEVELS = 16
# The same point of two signatures lies within this share of their durations.
_SLACK = 0.05
# Where the pen is mostly in the air, its path is a guess.
_LEAST_CONTACT = 0.6
# The flicks with which a signature starts and ends vary freely, so this many moves do not count.
_ENDS = 3
_FARTHEST = 2**62


@kernel
def moves_of(x: Floats, y: Floats, contact: Floats) -> Moves:
    """Give a row for every second step of a motion: dx, dy, and whether the move counts."""
    starts = max(0, len(x) - _SPAN)
    count = min(max(1, starts // 2), MAX_STEPS)
    exact, travel = np.empty((count, 2)), 1e-200
    moves = np.empty((count, 3), np.int8)
    for k in range(count):
        first = k * starts // count
        last = min(first + _SPAN, len(x) - 1)
        touching = 0.0
        for i in range(first, last + 1):
            touching += contact[i]
        exact[k, 0], exact[k, 1] = x[last] - x[first], y[last] - y[first]
        travel += math.sqrt(exact[k, 0] ** 2 + exact[k, 1] ** 2)
        moves[k, 2] = touching > _LEAST_CONTACT * (_SPAN + 1) and _ENDS <= k < count - _ENDS
    scale = _LEVELS * count / travel
    for k in range(count):
        for axis in range(2):
            moves[k, axis] = np.rint(min(max(exact[k, axis] * scale, -127.0), 127.0))
    return moves


def worst_lurch(own: bytes, others: Sequence[bytes]) -> float:
    """Give the greatest distance from one of a signature's moves to any of the others' near it.

    Each signature's moves are in units of its mean move.
    """
    moves = [own, *others]
    return _worst_lurch(b"".join(moves), np.array([*map(len, moves)]))


@kernel
def _worst_lurch(packed: bytes, sizes: Indices) -> float:
    moves, own = np.frombuffer(packed, np.int8), sizes[0] // 3
    worst = 0
    for i in range(own):
        x, y = np.int64(moves[3 * i]), np.int64(moves[3 * i + 1])
        nearest = _FARTHEST if moves[3 * i + 2] else 0
        other, start = len(sizes) - 1, len(moves) // 3
        # Once a move has a match closer than the worst so far, it cannot change the result.
        while other and nearest > worst:
            count = sizes[other] // 3
            start, other = start - count, other - 1
            middle = i * count // own
            for away in range(int(_SLACK * count) + 2):
                for j in (max(middle - away, 0), min(middle + away, count - 1)):
                    at = np.uint64(3 * (start + j))
                    dx, dy = x - moves[at], y - moves[at + np.uint64(1)]
                    nearest = min(nearest, dx * dx + dy * dy)
                if nearest <= worst:
                    break
        worst = max(worst, nearest)
    return math.sqrt(worst) / _LEVELS
