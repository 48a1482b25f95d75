"""Likeness measures whether ink has the form of its signer's, given how much that person varies.

This alone decides whether a customer with a pool is asked again. It compares outlines, so it is
blind to pace, pauses, dots and angle. A likeness of 1 is as near as the person's own signatures
usually are to one another, and one of 0.5 is twice as far.
"""

import math
from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from inkgate_core.quality.distances import Distances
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


def to_pool(distances: Distances, pooled: int, spreads: Spreads) -> float:
    """Give the lesser of two likenesses: of the whole outline, and of its oddest movement."""
    nearest = min(distances.by_outline[:pooled], default=math.inf)
    return _likeness(nearest, distances.deviation, spreads)


def for_a_repeat(spreads: Spreads, usual: Spreads, allowance: float) -> Spreads:
    """Give the spreads by which two tries of a new signature are compared."""
    return Spreads(
        max(spreads.outline, usual.outline) * math.sqrt(allowance),
        max(spreads.deviation, usual.deviation) * allowance,
    )


def to_attempts(
    distances: Distances, place: int, pooled: int, spreads: Spreads, repeat: Spreads
) -> float:
    """Give the likeness to a recent attempt, named by its place.

    The spreads for a `repeat` apply if that attempt is clearly nearer than all of the pool.
    """
    by_outline = distances.by_outline
    nearest = by_outline[place]
    if nearest <= _CLEARLY_NEARER * min(by_outline[:pooled], default=math.inf):
        spreads = Spreads(
            max(spreads.outline, repeat.outline), max(spreads.deviation, repeat.deviation)
        )
    best = _likeness(nearest, 0.0, spreads)
    # More signatures can only lessen a deviation, so it is measured again only if it counts.
    if pooled and _likeness(nearest, distances.deviation, spreads) == best:
        return best
    return _likeness(nearest, distances.deviation_from_all(), spreads)


def _likeness(by_outline: float, deviation: float, spreads: Spreads) -> float:
    whole = by_outline / spreads.outline
    return 1 / max(whole, deviation / spreads.deviation, _LEAST)
