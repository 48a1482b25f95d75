"""Consistency: how a signature compares with its signer's pool."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from inkgate_core.comparison.dtw import CHANNELS, dtw_distance
from inkgate_core.comparison.histograms import BINS, histogram_distance
from inkgate_core.comparison.pairs import (
    BY_DTW,
    BY_HISTOGRAM,
    COPY,
    Pairs,
    agreement_limit,
    between,
    farthest,
    unpack,
)
from inkgate_core.jit import kernel
from inkgate_core.profile import Profile
from inkgate_core.quality.history import History
from inkgate_core.quality.lurches import worst_lurch
from inkgate_core.trace import Floats, Indices

MEASURES = ("log_distance", "log_spread", "new_session", "stroke_change", "log_histogram_distance")

# Pool members this many times farther than the nearest are another style, or a poor first try.
_KIN = 1.75
# Stands in for the spread of a pool of one.
_USUAL_SPREAD = 0.22
_NEIGHBOURS = 4
# Novelty is distance × histogram distance^0.25 / √spacing.
_HISTOGRAM_POWER, _SPACING_POWER = 0.25, 0.5


class Consistency(Struct, frozen=True, gc=False):
    """A signature against a pool that is not empty.

    `row` holds its distances to the members, and `measures` the values of MEASURES. The pool is
    `established` once three of its members agree. `novelty` decides admission from then on.
    """

    row: bytes
    measures: dict[str, float]
    lurch: float
    novelty: float
    established: bool
    is_copy: bool


def compare_with_pool(
    profile: Profile, session: int, history: History, profiles: Mapping[str, Profile]
) -> Consistency | None:
    """Measure a signature of the given session, unless it has a fault or the pool is empty."""
    if profile.fault or not history.pool:
        return None
    members = [profiles[member.signature_id] for member in history.pool]
    row = distances_to(profile, members)
    sessions = np.array([member.session for member in history.pool] + [session])
    strokes = np.array([member.strokes for member in members] + [profile.strokes])
    values, novelty, established, nearest = _measure(row, unpack(history.pairs), sessions, strokes)
    measures = dict(zip(MEASURES, values, strict=True))
    # A movement that a held signature shares is a new habit, and no knock.
    for held in history.held:
        members.append(profiles[held.signature_id])
    lurch = worst_lurch(profile.moves, [other.moves for other in members])
    return Consistency(row.tobytes(), measures, lurch, novelty, established, nearest < COPY)


def distances_to(profile: Profile, others: Sequence[Profile]) -> Pairs:
    """Give a signature's row of pairs."""
    profiles = [profile, *others]
    series = [one.series for one in profiles]
    histograms = b"".join([one.histogram for one in profiles])
    return _distances(b"".join(series), np.array([*map(len, series)]), histograms)


@kernel
def _distances(packed_series: bytes, sizes: Indices, packed_histograms: bytes) -> Pairs:
    series = np.frombuffer(packed_series, np.int8)
    histograms = np.frombuffer(packed_histograms, np.uint16)
    row = np.empty(2 * (len(sizes) - 1), np.float32)
    own, start = series[: sizes[0]].reshape(CHANNELS, -1), sizes[0]
    for k in range(len(sizes) - 1):
        other = series[start : start + sizes[k + 1]].reshape(CHANNELS, -1)
        start += sizes[k + 1]
        row[2 * k + BY_DTW] = dtw_distance(own, other)
        row[2 * k + BY_HISTOGRAM] = histogram_distance(histograms, histograms[(k + 1) * BINS :])
    return row


@kernel
def _measure(
    row: Pairs, table: Pairs, sessions: Indices, strokes: Indices
) -> tuple[tuple[float, float, float, float, float], float, bool, float]:
    """The signature itself comes last in `sessions` and `strokes`."""
    count = len(row) // 2
    distances = np.empty(count)
    for k in range(count):
        distances[k] = row[2 * k + BY_DTW]
    order = _nearest_first(distances)
    nearest = distances[order[0]]
    kin, distance, histogram, stroke_change, near, near_histogram = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for k in order:
        if distances[k] <= _KIN * nearest:
            kin += 1
            distance += distances[k]
            histogram += row[2 * k + BY_HISTOGRAM]
            stroke_change += abs(math.log(strokes[count] / strokes[k]))
            if kin <= _NEIGHBOURS:
                near, near_histogram = distance / kin, histogram / kin
    spread, spacing = _spread_and_spacing(table, count)
    measures = (
        _log(distance / kin),
        _log(spread),
        _new_session(sessions),
        stroke_change / kin,
        _log(histogram / kin),
    )
    novelty = near * near_histogram**_HISTOGRAM_POWER / max(spacing, COPY) ** _SPACING_POWER
    return measures, novelty, _has_consistent_triplet(table, count), nearest


@kernel
def _spread_and_spacing(table: Pairs, count: int) -> tuple[float, float]:
    """Give the median, over members, of the mean and of the least distance to the others."""
    if count < 2:
        return _USUAL_SPREAD, _USUAL_SPREAD
    means, least = np.zeros(count), np.full(count, math.inf)
    for later in range(count):
        for earlier in range(later):
            distance = between(table, earlier, later, BY_DTW)
            for k in (earlier, later):
                means[k] += distance / (count - 1)
                least[k] = min(least[k], distance)
    return _median(means), _median(least)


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
def _median(values: Floats) -> float:
    order = _nearest_first(values)
    return float(values[order[len(order) // 2]] + values[order[(len(order) - 1) // 2]]) / 2


@kernel
def _log(distance: float) -> float:
    return math.log(max(distance, COPY))
