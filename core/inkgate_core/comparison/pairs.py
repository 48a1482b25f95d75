"""Distances between the signatures of a pool, kept as bytes so that none is computed twice.

A pair is a row of float32 distances, one of each kind. A table holds each signature's pairs with
all earlier ones, so a newcomer's pairs are simply appended. A pool's table has every kind, and an
enrolment's has the first two.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from inkgate_core.jit import subroutine
from inkgate_core.trace import Indices

Pairs = NDArray[np.float32]

BY_DTW, BY_HISTOGRAM, BY_OUTLINE = 0, 1, 2
POOL_KINDS, ENROLMENT_KINDS = 3, 2
_PAIR = {kinds: np.dtype((np.float32, (kinds,))) for kinds in (POOL_KINDS, ENROLMENT_KINDS)}
# By DTW, 99% of one person's pairs are closer than this, and hardly any two people's are.
CONSISTENT = 0.38
# Someone who signs this many times with no three so close is erratic by nature, and must still
# enrol. About one pair of strangers in forty is within the looser limit.
_PATIENCE = 6
LOOSELY_CONSISTENT = 0.48
# By DTW, noise and rounding leave a copy closer than this. No hand repeats a name so well.
COPY = 0.08
# Signatures whose angles differ by no more than this face the same way.
SAME_WAY_DEG = 20.0


def half_turn(angle_deg: float) -> float:
    """Bring an angle between −180° and 180°."""
    return (angle_deg + 180) % 360 - 180


def faces_alike(angle_deg: float, other_deg: float) -> bool:
    """Tell whether two signatures face the same way."""
    return (angle_deg - other_deg + SAME_WAY_DEG) % 360 <= 2 * SAME_WAY_DEG


def unpack(table: bytes, kinds: int) -> Pairs:
    """View a table as one row for each pair."""
    return np.frombuffer(table, _PAIR[kinds])


@subroutine
def between(table: Pairs, earlier: int, later: int, kind: int) -> float:
    """Look up one distance, by the places of two signatures."""
    return float(table[later * (later - 1) // 2 + earlier, kind])


@subroutine
def farthest(table: Pairs, first: int, second: int, third: int, kind: int) -> float:
    """Give the largest distance among three signatures, whose places rise."""
    with_third = max(between(table, first, third, kind), between(table, second, third, kind))
    return max(between(table, first, second, kind), with_third)


@subroutine
def agreement_limit(count: int) -> float:
    """Give the DTW distance within which a first triplet must agree, among so many signatures."""
    return CONSISTENT if count < _PATIENCE else LOOSELY_CONSISTENT


def with_inserted(table: bytes, row: bytes, kinds: int, place: int) -> bytes:
    """Put a signature into a table at a place. `row` has its pairs with all the others."""
    count = len(row) // _PAIR[kinds].itemsize
    if place == count:
        return table + row
    square = np.zeros((count + 1, count + 1, kinds), np.float32)
    below = np.tril_indices(count + 1, -1)
    square[below] = unpack(table + row, kinds)
    order = [*range(place), count, *range(place, count)]
    return bytes((square + square.swapaxes(0, 1))[order][:, order][below].tobytes())


def among(table: Pairs, places: Sequence[int]) -> Pairs:
    """Give the table of only some signatures, whose places rise."""
    rows = [b * (b - 1) // 2 + a for k, b in enumerate(places) for a in places[:k]]
    # Read-only, as every other table is, or numba would compile each kernel a second time.
    return unpack(table.take(rows, axis=0).tobytes(), table.shape[1])


def without(table: bytes, kinds: int, place: int, count: int) -> bytes:
    """Take one of `count` signatures out of a table."""
    return unpack(table, kinds).take(_pairs_without(place, count), axis=0).tobytes()


@cache
def _pairs_without(place: int, count: int) -> Indices:
    later, earlier = np.tril_indices(count, -1)
    return np.flatnonzero((later != place) & (earlier != place))
