"""Distances between the signatures of a pool, kept as bytes so that none is computed twice.

A pair is two float32 numbers: its DTW distance, then its histogram distance. A table holds each
signature's pairs with all earlier ones, so a newcomer's row is simply appended.
"""

import struct

import numpy as np
from numpy.typing import NDArray

from inkgate_core.jit import kernel

Pairs = NDArray[np.float32]

BY_DTW, BY_HISTOGRAM = 0, 1
PAIR_BYTES = 8
# By DTW, 99% of one person's pairs are closer than this, and hardly any two people's are.
CONSISTENT = 0.38
# Someone who signs this many times with no three so close is erratic by nature, and must still
# enrol. About one pair of strangers in forty is within the looser limit.
_PATIENCE = 6
LOOSELY_CONSISTENT = 0.48
# Noise and rounding leave a copy closer than this. No hand repeats itself so well.
COPY = 0.08


def unpack(table: bytes) -> Pairs:
    """View a row or a table as numbers."""
    return np.frombuffer(table, np.float32)


def split(row: bytes) -> tuple[bytes, ...]:
    """Cut a row into its pairs."""
    return struct.unpack(f"{PAIR_BYTES}s" * (len(row) // PAIR_BYTES), row)


@kernel
def between(table: Pairs, earlier: int, later: int, kind: int) -> float:
    """Look up one distance, by the places of two signatures."""
    return float(table[later * (later - 1) + 2 * earlier + kind])


@kernel
def farthest(table: Pairs, first: int, second: int, third: int, kind: int) -> float:
    """Give the largest distance among three signatures, whose places rise."""
    with_third = max(between(table, first, third, kind), between(table, second, third, kind))
    return max(between(table, first, second, kind), with_third)


@kernel
def agreement_limit(count: int) -> float:
    """Give the DTW distance within which a first triplet must agree, among so many signatures."""
    return CONSISTENT if count < _PATIENCE else LOOSELY_CONSISTENT


def without(table: bytes, place: int, count: int) -> bytes:
    """Take one of `count` signatures out of a table."""
    return _without(unpack(table), place, count).tobytes()


@kernel
def _without(table: Pairs, place: int, count: int) -> Pairs:
    left = np.empty((count - 1) * max(count - 2, 0), np.float32)
    at = 0
    for later in range(count):
        for earlier in range(later):
            if earlier != place and later != place:
                left[at] = between(table, earlier, later, BY_DTW)
                left[at + 1] = between(table, earlier, later, BY_HISTOGRAM)
                at += 2
    return left
