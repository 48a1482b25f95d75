"""Consistency measures how a signature's movement compares with that of its signer's pool.

It gives the measures from which utility is predicted, and the novelty that decides admission.
Unlike likeness, both count timing, as verifiers do and as forgers find hard.
"""

import math
from statistics import median

import numpy as np
from msgspec import Struct

from inkgate_core.comparison.pairs import (
    BY_DTW,
    BY_HISTOGRAM,
    BY_OUTLINE,
    COPY,
    Pairs,
    agreement_limit,
    among,
    farthest,
)
from inkgate_core.jit import kernel, subroutine
from inkgate_core.profile import Profile
from inkgate_core.quality.constants import Constants
from inkgate_core.trace import Floats, Indices

MEASURES = (
    *("log_distance", "log_spread", "new_session", "stroke_change", "log_histogram_distance"),
    "duration_change",
)

# Pool members this many times farther than the nearest are another style, or a poor first try.
_SAME_STYLE = 1.75
# Stands in for the spread of a pool of one.
_USUAL_SPREAD = 0.22
_NEIGHBOURS, _REPEATS = 4, 3
# As a log ratio of durations. A hand that is faster still earns no more, or haste would pay.
_FASTEST = -0.1


class Evidence(Struct, frozen=True, gc=False):
    """Members of a pool and held signatures, with their distances from a new signature."""

    sessions: list[int]  # One for each member.
    kept: list[Profile]  # The members, and then the held signatures.
    table: Pairs  # The members' pairs with one another.
    pairs: Pairs  # The new signature's pair with each of `kept`.

    def members(self) -> list[Profile]:
        """Give the profiles of the members."""
        return self.kept[: len(self.sessions)]

    def only_timed(self) -> "Evidence":
        """Leave out the untimed signatures."""
        places = [place for place, one in enumerate(self.kept) if not one.is_untimed]
        if len(places) == len(self.kept):
            return self
        members = [place for place in places if place < len(self.sessions)]
        return Evidence(
            [self.sessions[place] for place in members],
            [self.kept[place] for place in places],
            among(self.table, members) if len(members) < len(self.sessions) else self.table,
            self.pairs[places],
        )


class Consistency(Struct, frozen=True, gc=False):
    """How consistent a signature is with one or more members of a pool."""

    measures: dict[str, float]  # The values of MEASURES, which are NaN where not assessed.
    outline_spacing: float  # The median distance from a member's outline to the nearest other.
    slowness: float  # The log ratio of its duration to the members' median, or NaN.
    evidence: Evidence

    def novelty(self, constants: Constants) -> float:
        """Give the distance from the members, for their own spacing. The evidence must be timed."""
        evidence = self.evidence
        distance, spacing, from_held = _fused_distances(
            evidence.pairs,
            evidence.table,
            len(evidence.sessions),
            constants.histogram_power,
            constants.outline_power,
        )
        novelty: float = distance / spacing**constants.spacing_power
        if from_held < constants.repeat_spacings * spacing:
            novelty *= constants.repeat_discount
        return novelty * math.exp(constants.duration_power * max(self.slowness, _FASTEST))


def consistency_with(evidence: Evidence, profile: Profile, session: int) -> Consistency:
    """Measure a signature of the given session by one or more members."""
    members = evidence.members()
    strokes = np.array([member.strokes for member in members])
    log_distance, log_spread, log_histogram, stroke_change, outline_spacing = _measure(
        evidence.pairs, evidence.table, strokes, profile.strokes
    )
    slowness = _slowness(profile, members)
    measures = {
        "log_distance": log_distance,
        "log_spread": log_spread,
        "new_session": _new_session(session, evidence.sessions),
        "stroke_change": stroke_change,
        "log_histogram_distance": log_histogram,
        "duration_change": abs(slowness),
    }
    return Consistency(measures, outline_spacing, slowness, evidence)


def _new_session(session: int, sessions: list[int]) -> float:
    """Give how much more of the signature's pairs than of the pool's own span two sessions.

    People vary more between visits than within one. For someone who signs once a visit this is 0,
    as the pool's spread already shows it.
    """
    count = len(sessions)
    own = count - sessions.count(session)
    pooled = count * count - sum(map(sessions.count, sessions))
    return own / count - pooled / max(1, count * (count - 1))


def _slowness(profile: Profile, members: list[Profile]) -> float:
    lengths = [len(one.series) for one in members if one.series]
    return (
        math.log(len(profile.series) / median(lengths)) if profile.series and lengths else math.nan
    )


@kernel
def _measure(
    pairs: Pairs, table: Pairs, strokes: Indices, own_strokes: int
) -> tuple[float, float, float, float, float]:
    """Give four of MEASURES, and the spacing of the outlines. `strokes` are each member's."""
    count = len(strokes)
    nearest = _nearest_references(pairs, count)
    spread = _spacing_by(table, BY_DTW, count, count) if count > 1 else _USUAL_SPREAD
    return (
        _log_mean(pairs, BY_DTW, nearest),
        _log(spread),
        _log_mean(pairs, BY_HISTOGRAM, nearest),
        _stroke_change(own_strokes, strokes, nearest),
        _spacing_by(table, BY_OUTLINE, count, 1),
    )


@subroutine
def _stroke_change(own: int, strokes: Indices, places: Indices) -> float:
    """Give the mean size of the log ratio of strokes to those of some members."""
    total = 0.0
    for k in places:
        total += abs(math.log(own / strokes[k]))
    return total / len(places)


@subroutine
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


@subroutine
def _log_mean(pairs: Pairs, kind: int, places: Indices) -> float:
    """Give the logarithm of the mean distance, of one kind, to some members."""
    total = 0.0
    for k in places:
        total += pairs[k, kind]
    return _log(total / len(places))


@kernel
def _fused_distances(
    pairs: Pairs, table: Pairs, count: int, histogram_power: float, outline_power: float
) -> tuple[float, float, float]:
    """Give the mean to the nearest members, their spacing, and the mean to the nearest held."""
    near, held = _nearest_references(pairs, count)[:_NEIGHBOURS], pairs[count:]
    spacing = _spacing(_fused(table, histogram_power, outline_power), count, 2) + 1e-9
    total, from_held = 0.0, math.inf
    for k in near:
        total += _fused_pair(pairs, k, histogram_power, outline_power)
    if len(held) >= _REPEATS:
        from_held = _mean_of_least(_fused(held, histogram_power, outline_power), _REPEATS)
    return total / len(near), spacing, from_held


@kernel
def has_consistent_triplet(table: Pairs, count: int) -> bool:
    """Tell whether any three of so many signatures agree well enough to be enrolled."""
    for third in range(count):
        for second in range(third):
            for first in range(second):
                if farthest(table, first, second, third, BY_DTW) <= agreement_limit(count):
                    return True
    return False


@subroutine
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
def _fused(pairs: Pairs, histogram_power: float, outline_power: float) -> Floats:
    """Combine each pair's three distances into one."""
    fused = np.empty(len(pairs))
    for k in range(len(pairs)):
        fused[k] = _fused_pair(pairs, k, histogram_power, outline_power)
    return fused


@subroutine
def _fused_pair(pairs: Pairs, k: int, histogram_power: float, outline_power: float) -> float:
    weight = pairs[k, BY_HISTOGRAM] ** histogram_power * pairs[k, BY_OUTLINE] ** outline_power
    return float(pairs[k, BY_DTW] * weight)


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
