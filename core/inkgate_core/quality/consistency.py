"""Consistency measures how a signature's movement compares with that of its signer's pool.

It gives the measures from which utility is predicted, and the novelty that decides admission.
Unlike likeness, both count timing, as verifiers do and as forgers find hard.
"""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np
from msgspec import Struct

from inkgate_core.comparison.pairs import (
    BY_DTW,
    BY_HISTOGRAM,
    BY_OUTLINE,
    COPY,
    POOL_KINDS,
    Pairs,
    agreement_limit,
    farthest,
    unpack,
)
from inkgate_core.jit import kernel, subroutine
from inkgate_core.profile import Profile
from inkgate_core.quality.history import History
from inkgate_core.trace import Floats, Indices

MEASURES = (
    *("log_distance", "log_spread", "new_session", "stroke_change", "log_histogram_distance"),
    "duration_change",
)

# Pool members this many times farther than the nearest are another style, or a poor first try.
_SAME_STYLE = 1.75
# Stands in for the spread of a pool of one.
_USUAL_SPREAD = 0.22
_NEIGHBOURS = 4
# The three distances are fused as DTW × histogram^0.25 × outline^0.3.
_HISTOGRAM_POWER, _OUTLINE_POWER = 0.25, 0.3
# With a power of 1, forgers of erratic signers get in. With 0.5, erratic signers are kept out.
_SPACING_POWER = 0.65
# A hand that has drifted repeats itself as well as it ever did, and forgers seldom do. So novelty
# is discounted where this many held signatures are within so many spacings.
_REPEATS, _REPEAT_SPACINGS, _REPEAT_DISCOUNT = 3, 1.15, 0.9


class Consistency(Struct, frozen=True, gc=False):
    """How consistent a signature is with a pool that is not empty.

    `measures` holds the values of MEASURES. The pool is `established` once three of its members
    agree, and `novelty` decides admission from then on. `outline_spacing` is the median distance
    from a member's outline to the nearest other.
    """

    measures: dict[str, float]
    novelty: float
    established: bool
    outline_spacing: float


def consistency_with(
    history: History, members: Sequence[Profile], profile: Profile, session: int, pairs: Pairs
) -> Consistency:
    """Measure a signature of the given session, from its pairs with all that the history keeps."""
    count, table = len(members), unpack(history.pairs, POOL_KINDS)
    nearest = _nearest_references(pairs, count)
    spread = _spacing_by(table, BY_DTW, count, count) if count > 1 else _USUAL_SPREAD
    measures = {
        "log_distance": _log_mean(pairs, BY_DTW, nearest),
        "log_spread": _log(spread),
        "new_session": _new_session(session, [member.session for member in history.pool]),
        "stroke_change": _stroke_change(profile, [members[k] for k in nearest.tolist()]),
        "log_histogram_distance": _log_mean(pairs, BY_HISTOGRAM, nearest),
        "duration_change": _duration_change(profile, members),
    }
    return Consistency(
        measures,
        novelty=_novelty(pairs, table, count, nearest),
        established=_has_consistent_triplet(table, count),
        outline_spacing=_spacing_by(table, BY_OUTLINE, count, 1),
    )


def _new_session(session: int, sessions: list[int]) -> float:
    """Give how much more of the signature's pairs than of the pool's own span two sessions.

    People vary more between visits than within one. For someone who signs once a visit this is 0,
    as the pool's spread already shows it.
    """
    count = len(sessions)
    own = count - sessions.count(session)
    pooled = count * count - sum(map(sessions.count, sessions))
    return own / count - pooled / max(1, count * (count - 1))


def _stroke_change(profile: Profile, references: Sequence[Profile]) -> float:
    """Give the mean size of the log ratio of strokes to those of some references."""
    changes = [abs(math.log(profile.strokes / other.strokes)) for other in references]
    return sum(changes) / len(changes)


def _duration_change(profile: Profile, members: Sequence[Profile]) -> float:
    """Give the size of the log ratio of duration to the pool's median."""
    return abs(math.log(len(profile.series) / median([len(one.series) for one in members])))


@kernel
def _nearest_references(pairs: Pairs, count: int) -> Indices:
    """List the members that are of the same style as the nearest one, nearest first."""
    # An insertion sort: pools are small, and numba takes seconds to compile NumPy's.
    order = np.empty(count, np.int64)
    for k in range(count):
        at = k
        while at and pairs[order[at - 1], BY_DTW] > pairs[k, BY_DTW]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = k
    while pairs[order[count - 1], BY_DTW] > _SAME_STYLE * pairs[order[0], BY_DTW]:
        count -= 1
    return order[:count]


@kernel
def _log_mean(pairs: Pairs, kind: int, places: Indices) -> float:
    """Give the logarithm of the mean distance, of one kind, to some members."""
    total = 0.0
    for k in places:
        total += pairs[k, kind]
    return _log(total / len(places))


@kernel
def _novelty(pairs: Pairs, table: Pairs, count: int, nearest: Indices) -> float:
    """Give the mean fused distance to the nearest members, over a power of the pool's spacing."""
    fused, near = _fused(pairs), nearest[:_NEIGHBOURS]
    spacing = _spacing(_fused(table), count, 2) + 1e-9
    novelty = 0.0
    for k in near:
        novelty += fused[k] / len(near) / spacing**_SPACING_POWER
    held = fused[count:]
    if len(held) >= _REPEATS and _mean_of_least(held, _REPEATS) < _REPEAT_SPACINGS * spacing:
        novelty *= _REPEAT_DISCOUNT
    return novelty


@kernel
def _has_consistent_triplet(table: Pairs, count: int) -> bool:
    for third in range(count):
        for second in range(third):
            for first in range(second):
                if farthest(table, first, second, third, BY_DTW) <= agreement_limit(count):
                    return True
    return False


@kernel
def _spacing_by(table: Pairs, kind: int, count: int, neighbours: int) -> float:
    """Give the pool's `_spacing` by one kind of distance."""
    distances = np.empty(len(table))
    for k in range(len(table)):
        distances[k] = table[k, kind]
    return _spacing(distances, count, neighbours)


@subroutine
def _spacing(distances: Floats, count: int, neighbours: int) -> float:
    """Give the median, over members, of their mean distance to so many nearest others."""
    if count < 2:
        return 0.0
    means, own = np.empty(count), np.empty(count - 1)
    for member in range(count):
        for k in range(count - 1):
            earlier, later = (k, member) if k < member else (member, k + 1)
            own[k] = distances[later * (later - 1) // 2 + earlier]
        means[member] = _mean_of_least(own, neighbours)
    _sort_least(means, count // 2 + 1)
    return float(means[count // 2] + means[(count - 1) // 2]) / 2


@subroutine
def _fused(pairs: Pairs) -> Floats:
    """Combine each pair's three distances into one."""
    fused = np.empty(len(pairs))
    for k in range(len(pairs)):
        weight = pairs[k, BY_HISTOGRAM] ** _HISTOGRAM_POWER * pairs[k, BY_OUTLINE] ** _OUTLINE_POWER
        fused[k] = pairs[k, BY_DTW] * weight
    return fused


@subroutine
def _mean_of_least(values: Floats, count: int) -> float:
    """Give the mean of so many of the least values, which it moves to the front."""
    if count < len(values):
        _sort_least(values, count)
    least, total = values[:count], 0.0
    for value in least:
        total += value
    return total / len(least)


@subroutine
def _sort_least(values: Floats, count: int) -> None:
    """Move so many of the least values to the front, in rising order."""
    for k in range(count):
        least = values[k]
        for later in range(k + 1, len(values)):
            least, values[later] = min(least, values[later]), max(least, values[later])
        values[k] = least


@subroutine
def _log(distance: float) -> float:
    return math.log(max(distance, COPY))
