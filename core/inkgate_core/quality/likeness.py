"""Likeness measures whether ink has the form of its signer's, given how much that person varies.

This alone decides whether a customer with a pool is asked again. It compares outlines, so it is
blind to pace, pauses, dots and angle. A likeness of 1 is as near as the person's own signatures
usually are to one another, and one of 0.5 is twice as far.
"""

import math
from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from inkgate_core.quality.history import Member

# A held signature of the usual form is often a little nearer than the pool, and is no new name.
_CLEARLY_NEARER = 0.8
_LEAST = 1e-3


class Spreads(Struct, frozen=True, gc=False):
    """The usual distance from an outline to its nearest, and the usual local deviation."""

    outline: float
    deviation: float

    def widened(self, outline: float, deviation: float) -> "Spreads":
        """Multiply each spread by an allowance."""
        return Spreads(self.outline * outline, self.deviation * deviation)

    def at_least(self, other: "Spreads") -> "Spreads":
        """Take the wider of each spread."""
        return Spreads(max(self.outline, other.outline), max(self.deviation, other.deviation))


def spreads_of(pool: Sequence[Member], outline_spacing: float) -> Spreads | None:
    """Give a pool's own spreads, if it has two members to measure them on."""
    deviations = [member.deviation for member in pool if member.deviation]
    return Spreads(outline_spacing, median(deviations)) if deviations and len(pool) > 1 else None


def shrunk(own: Spreads | None, usual: Spreads, shrinkage: float) -> Spreads:
    """Move a person's spreads part of the way to the population's."""
    if own is None:
        return usual
    return Spreads(
        own.outline + shrinkage * (usual.outline - own.outline),
        own.deviation + shrinkage * (usual.deviation - own.deviation),
    )


def at(by_outline: float, deviation: float, spreads: Spreads) -> float:
    """Give the lesser of two likenesses: of the whole outline, and of its oddest movement."""
    return 1 / max(by_outline / spreads.outline, deviation / spreads.deviation, _LEAST)


def is_clearly_nearer(from_attempt: float, from_pool: float) -> bool:
    """Tell whether a signature repeats a recent attempt, rather than the pool's usual form."""
    return from_attempt <= _CLEARLY_NEARER * from_pool


def for_a_repeat(spreads: Spreads, usual: Spreads, allowance: float) -> Spreads:
    """Give the spreads by which two tries of a new signature are compared."""
    return spreads.at_least(usual).widened(math.sqrt(allowance), allowance)
