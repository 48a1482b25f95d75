"""Live enrolment keeps a bounded list of each user's candidates, and the triplet among them."""

from functools import cache

import numpy as np
from msgspec import Struct

from inkgate_core.comparison.pairs import (
    ENROLMENT_KINDS,
    SAME_WAY_DEG,
    faces_alike,
    unpack,
    without,
)
from inkgate_core.enrolment import rolling
from inkgate_core.enrolment.cov import Triplet, triplet_cov
from inkgate_core.enrolment.selection import choose, worth_keeping
from inkgate_core.features import FEATURES_2006
from inkgate_core.policy import ROLLING, Policy
from inkgate_core.strategies import STRATEGIES
from inkgate_core.trace import Floats, Indices
from inkgate_schemas.reasons import Note

# Two signatures count as far apart if they were never in the pool together, or face different ways.
_FAR_PAIR = np.array([2, 2], np.float32).tobytes()


class Candidate(Struct, frozen=True, omit_defaults=True):
    """An admitted signature: its float32 features, its pairs with the pool, and its angle.

    `newer` names the members of the pool that were written after it.
    """

    signature_id: str
    session: int
    features: bytes
    pairs: dict[str, bytes] = {}
    facing_deg: float = 0.0
    newer: list[str] = []
    is_simple: bool = False


class Enrolment(Struct, omit_defaults=True):
    """One user's candidates, and the triplet that has been chosen among them.

    The lists run in the order of the pool, and `pairs` is their table. `simple` names the
    candidates that are simple marks.
    """

    ids: list[str] = []
    sessions: list[int] = []
    features: list[bytes] = []
    pairs: bytes = b""
    triplet: tuple[str, str, str] | None = None
    cov: float = 0.0
    facings_deg: list[float] = []
    simple: list[str] = []

    def __post_init__(self) -> None:
        # Release 0.1 stored no angles, and admitted only signatures that faced as the pool did.
        self.facings_deg += [0.0] * (len(self.ids) - len(self.facings_deg))

    def kept(self) -> list[str]:
        """List the signatures whose ink is still needed."""
        return list(self.ids)

    def notes(self) -> list[Note]:
        """Give the notes on the triplet."""
        return [Note.SIMPLE] if any(each in self.simple for each in self.triplet or ()) else []


def enrol(enrolment: Enrolment, candidate: Candidate, policy: Policy) -> None:
    """Consider a newly admitted signature, and forget those that can no longer be chosen."""
    if candidate.signature_id in enrolment.ids:
        return
    if candidate.is_simple:
        enrolment.simple.append(candidate.signature_id)
    if any(other in enrolment.ids for other in candidate.newer):
        _insert(enrolment, candidate, policy)
        return
    _append(enrolment, candidate)
    _drop_surplus(enrolment, _choose(enrolment, policy), policy)


def renew(enrolment: Enrolment, candidates: list[Candidate], policy: Policy) -> None:
    """Put candidates that were measured again in place of the old. A valid triplet stays."""
    triplet = enrolment.triplet
    _clear(enrolment)
    enrolment.simple = [one.signature_id for one in candidates if one.is_simple]
    for candidate in candidates:
        _append(enrolment, candidate)
    if triplet and {*triplet} <= {*enrolment.ids}:
        enrolment.triplet = triplet
    else:
        enrolment.cov = 0.0
        _choose(enrolment, policy)


def _clear(enrolment: Enrolment) -> None:
    enrolment.ids, enrolment.sessions, enrolment.features, enrolment.facings_deg = [], [], [], []
    enrolment.pairs, enrolment.triplet = b"", None


def _insert(enrolment: Enrolment, late: Candidate, policy: Policy) -> None:
    """Choose as if a late signature had come in its turn, unless that ousts a newer reference."""
    candidates = _candidates(enrolment)
    place = next(k for k, other in enumerate(enrolment.ids) if other in late.newer)
    newer, triplet, cov = {*enrolment.ids[place:]}, enrolment.triplet, enrolment.cov
    for other in candidates[place:]:
        other.pairs[late.signature_id] = late.pairs.get(other.signature_id, _FAR_PAIR)
    candidates.insert(place, late)
    _clear(enrolment)
    for candidate in candidates:
        _append(enrolment, candidate)
        _choose(enrolment, policy)
    chosen: tuple[str, ...] = enrolment.triplet or ()
    if late.signature_id not in chosen or not newer.intersection(triplet or ()) <= {*chosen}:
        enrolment.triplet, enrolment.cov = triplet or enrolment.triplet, cov or enrolment.cov
    _drop_surplus(enrolment, tuple(map(enrolment.ids.index, enrolment.triplet or ())), policy)


def _candidates(enrolment: Enrolment) -> list[Candidate]:
    """Take an enrolment apart into the candidates that would make it again."""
    pairs = iter(unpack(enrolment.pairs, ENROLMENT_KINDS))
    return [
        Candidate(
            signature_id,
            enrolment.sessions[place],
            enrolment.features[place],
            {earlier: next(pairs).tobytes() for earlier in enrolment.ids[:place]},
            enrolment.facings_deg[place],
        )
        for place, signature_id in enumerate(enrolment.ids)
    ]


def _append(enrolment: Enrolment, candidate: Candidate) -> None:
    for other, facing_deg in zip(enrolment.ids, enrolment.facings_deg, strict=True):
        is_alike = faces_alike(facing_deg, candidate.facing_deg)
        enrolment.pairs += candidate.pairs.get(other, _FAR_PAIR) if is_alike else _FAR_PAIR
    enrolment.facings_deg.append(candidate.facing_deg)
    enrolment.ids.append(candidate.signature_id)
    enrolment.sessions.append(candidate.session)
    enrolment.features.append(candidate.features)


def _drop_surplus(enrolment: Enrolment, chosen: tuple[int, ...], policy: Policy) -> None:
    count = len(enrolment.ids)
    if policy.strategy == ROLLING:
        spare = [place for place in range(count) if place not in chosen]
        # Two spare candidates stay even in the smallest pool, or a new triplet could never form.
        surplus = spare[: max(0, count - max(min(policy.pool_size, rolling.WINDOW), 5))]
    else:
        keep = worth_keeping(
            STRATEGIES[policy.strategy],
            enrolment.ids,
            enrolment.sessions,
            chosen,
            limit=policy.pool_size,
            seed=policy.strategy_seed,
        )
        surplus = [place for place in range(count) if place not in keep]
    for place in reversed(surplus):
        _drop(enrolment, place)


def withdraw(enrolment: Enrolment, signature_id: str, policy: Policy) -> None:
    """Forget a signature, and choose again if it was in the triplet."""
    if signature_id in enrolment.ids:
        _drop(enrolment, enrolment.ids.index(signature_id))
        if enrolment.triplet and signature_id in enrolment.triplet:
            enrolment.triplet, enrolment.cov = None, 0.0
            _choose(enrolment, policy)


def _choose(enrolment: Enrolment, policy: Policy) -> tuple[int, ...]:
    """Set the triplet, and give its places."""
    if len(enrolment.ids) < 3:
        return ()
    features = _features(enrolment)
    count = min(policy.cov_features, features.shape[1])
    if policy.strategy == ROLLING:
        columns = _scale_free(count)
        places = _roll(enrolment, features, columns, policy.hysteresis)
        if places == rolling.NO_TRIPLET:
            return ()
        cov = triplet_cov(features, columns, *places)
    else:
        alike = _facing_one_way(enrolment.facings_deg)
        choice = choose(
            STRATEGIES[policy.strategy],
            [enrolment.ids[place] for place in alike],
            [enrolment.sessions[place] for place in alike],
            features[alike],
            cov_features=count,
            seed=policy.strategy_seed,
        )
        if choice is None:
            # A triplet that an earlier strategy chose stands until this one has its own.
            return tuple(map(enrolment.ids.index, enrolment.triplet or ()))
        (a, b, c), cov = choice
        places = alike[a], alike[b], alike[c]
    first, second, third = (enrolment.ids[place] for place in places)
    if (first, second, third) != enrolment.triplet:
        enrolment.triplet, enrolment.cov = (first, second, third), round(cov, 3)
    return places


def _facing_one_way(facings_deg: list[float]) -> list[int]:
    """List the most signatures that face one way, within an arc that starts at one of them."""
    arcs = [
        [place for place, own in enumerate(facings_deg) if (own - start) % 360 <= SAME_WAY_DEG]
        for start in facings_deg
    ]
    return max(arcs, key=lambda places: (len(places), places[-1]))


def _roll(enrolment: Enrolment, features: Floats, columns: Indices, hysteresis: float) -> Triplet:
    table = unpack(enrolment.pairs, ENROLMENT_KINDS)
    if enrolment.triplet is None:
        return rolling.begin(features, columns, table)
    first, second, third = map(enrolment.ids.index, enrolment.triplet)
    return rolling.follow(features, columns, table, (first, second, third), float(hysteresis))


def _features(enrolment: Enrolment) -> Floats:
    """Give a row of features for each candidate.

    Releases only append features, so candidates from any two share the shorter list.
    """
    size = min(map(len, enrolment.features))
    packed = b"".join([features[:size] for features in enrolment.features])
    return np.ndarray((len(enrolment.ids), size // 4), np.float32, packed).astype(np.float64)


@cache
def _scale_free(count: int) -> Indices:
    """List the columns, among the first so many, of the features that need no unit of length.

    A pool mixes devices, so lengths in their units cannot be compared.
    """
    return np.flatnonzero([feature.is_scale_free for feature in FEATURES_2006[:count]])


def _drop(enrolment: Enrolment, place: int) -> None:
    enrolment.pairs = without(enrolment.pairs, ENROLMENT_KINDS, place, len(enrolment.ids))
    del enrolment.ids[place], enrolment.sessions[place], enrolment.features[place]
    del enrolment.facings_deg[place]
    enrolment.simple = [each for each in enrolment.simple if each in enrolment.ids]
