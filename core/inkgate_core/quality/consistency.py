"""Consistency: how a signature's movement compares with its signer's pool.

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
from inkgate_core.jit import kernel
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
_BACKERS, _BACKING_SPACINGS, _BACKED = 3, 1.15, 0.9


class Consistency(Struct, frozen=True, gc=False):
    """A signature against a pool that is not empty.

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
    sessions = np.array([member.session for member in history.pool] + [session])
    strokes = np.array([member.strokes for member in members] + [profile.strokes])
    table = unpack(history.pairs, POOL_KINDS)
    values, novelty, established, spacing = _measure(pairs, table, sessions, strokes)
    usual_steps = median([len(member.series) for member in members])
    duration_change = abs(math.log(len(profile.series) / usual_steps))
    return Consistency(
        dict(zip(MEASURES, (*values, duration_change), strict=True)), novelty, established, spacing
    )


@kernel
def _measure(
    pairs: Pairs, table: Pairs, sessions: Indices, strokes: Indices
) -> tuple[tuple[float, float, float, float, float], float, bool, float]:
    """Give the fields of a Consistency. The signature comes last in `sessions` and `strokes`."""
    count = len(sessions) - 1
    nearest = _nearest_references(pairs, count)
    distance, histogram, stroke_change = _means(pairs, strokes, nearest)
    measures = (
        _log(distance),
        _log(_spread(table, count)),
        _new_session(sessions),
        stroke_change,
        _log(histogram),
    )
    return (
        measures,
        _novelty(pairs, table, count, nearest),
        _has_consistent_triplet(table, count),
        _spacing(_column(table, BY_OUTLINE), count, 1),
    )


@kernel
def _nearest_references(pairs: Pairs, count: int) -> Indices:
    """List the members that are of the same style as the nearest one, nearest first."""
    distances = _column(pairs[:count], BY_DTW)
    order = _nearest_first(distances)
    while distances[order[count - 1]] > _SAME_STYLE * distances[order[0]]:
        count -= 1
    return order[:count]


@kernel
def _means(pairs: Pairs, strokes: Indices, places: Indices) -> tuple[float, float, float]:
    """Give the mean DTW and histogram distances to some members, and the change in strokes."""
    distance = histogram = stroke_change = 0.0
    for k in places:
        distance += pairs[k, BY_DTW]
        histogram += pairs[k, BY_HISTOGRAM]
        stroke_change += abs(math.log(strokes[-1] / strokes[k]))
    return distance / len(places), histogram / len(places), stroke_change / len(places)


@kernel
def _novelty(pairs: Pairs, table: Pairs, count: int, nearest: Indices) -> float:
    """Give the mean fused distance to the nearest members, over a power of the pool's spacing."""
    fused, near = _fused(pairs), nearest[:_NEIGHBOURS]
    spacing = _spacing(_fused(table), count, 2) + 1e-9
    novelty = 0.0
    for k in near:
        novelty += fused[k] / len(near) / spacing**_SPACING_POWER
    held = fused[count:]
    if len(held) >= _BACKERS and _mean_of_least(held, _BACKERS) < _BACKING_SPACINGS * spacing:
        novelty *= _BACKED
    return novelty


@kernel
def _fused(pairs: Pairs) -> Floats:
    fused = np.empty(len(pairs))
    for k in range(len(pairs)):
        weight = pairs[k, BY_HISTOGRAM] ** _HISTOGRAM_POWER * pairs[k, BY_OUTLINE] ** _OUTLINE_POWER
        fused[k] = pairs[k, BY_DTW] * weight
    return fused


@kernel
def _spread(table: Pairs, count: int) -> float:
    """Give the median, over members, of their mean DTW distance to the others."""
    return _spacing(_column(table, BY_DTW), count, count) if count > 1 else _USUAL_SPREAD


@kernel
def _spacing(distances: Floats, count: int, neighbours: int) -> float:
    """Give the median, over members, of their mean distance to so many nearest others."""
    means, own = np.zeros(count), np.empty(count - 1)
    for member in range(count if count > 1 else 0):
        for k in range(count - 1):
            earlier, later = (k, member) if k < member else (member, k + 1)
            own[k] = distances[later * (later - 1) // 2 + earlier]
        means[member] = _mean_of_least(own, neighbours)
    order = _nearest_first(means)
    return float(means[order[count // 2]] + means[order[(count - 1) // 2]]) / 2


@kernel
def _new_session(sessions: Indices) -> float:
    """Give how much more of the signature's pairs than of the pool's own span two sessions.

    People vary more between visits than within one. For someone who signs once a visit this is 0,
    as the pool's spread already shows it.
    """
    count = len(sessions) - 1
    own = pooled = 0
    for later in range(count):
        own += sessions[later] != sessions[count]
        for earlier in range(later):
            pooled += sessions[later] != sessions[earlier]
    return own / count - pooled / max(1, count * (count - 1) // 2)


@kernel
def _has_consistent_triplet(table: Pairs, count: int) -> bool:
    for third in range(count):
        for second in range(third):
            for first in range(second):
                if farthest(table, first, second, third, BY_DTW) <= agreement_limit(count):
                    return True
    return False


@kernel
def _column(pairs: Pairs, kind: int) -> Floats:
    column = np.empty(len(pairs))
    for k in range(len(pairs)):
        column[k] = pairs[k, kind]
    return column


@kernel
def _mean_of_least(values: Floats, count: int) -> float:
    total = 0.0
    if count >= len(values):
        for value in values:
            total += value
        return total / len(values)
    for k in _nearest_first(values)[:count]:
        total += values[k]
    return total / count


@kernel
def _nearest_first(values: Floats) -> Indices:
    """An insertion sort: pools are small, and numba takes seconds to compile NumPy's."""
    order = np.empty(len(values), np.int64)
    for k in range(len(values)):
        at = k
        while at and values[order[at - 1]] > values[k]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = k
    return order


@kernel
def _log(distance: float) -> float:
    return math.log(max(distance, COPY))
