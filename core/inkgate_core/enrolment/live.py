"""Live enrolment keeps a bounded list of each user's candidates, and the triplet among them."""

from functools import cache

import numpy as np
from msgspec import Struct

from inkgate_core.comparison.pairs import (
    ENROLMENT_KINDS,
    SAME_WAY_DEG,
    among,
    faces_alike,
    unpack,
    without,
)
from inkgate_core.enrolment import rolling
from inkgate_core.enrolment.cov import Triplet, triplet_cov
from inkgate_core.enrolment.selection import choose, worth_keeping
from inkgate_core.features import FEATURES_2006
from inkgate_core.features.table_2006 import NEEDS_TIME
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
    is_untimed: bool = False


class Enrolment(Struct, omit_defaults=True):
    """One user's candidates, and the triplet that has been chosen among them.

    The lists run in the order of the pool, and `pairs` is their table. `simple` names the
    candidates that are simple marks, and `untimed` those without time. A triplet is all timed or
    all untimed.
    """

    ids: list[str] = []
    sessions: list[int] = []
    features: list[bytes] = []
    pairs: bytes = b""
    triplet: tuple[str, str, str] | None = None
    cov: float = 0.0
    facings_deg: list[float] = []
    simple: list[str] = []
    untimed: list[str] = []

    def kept(self) -> list[str]:
        """List the signatures whose ink is still needed."""
        return list(self.ids)

    def notes(self) -> list[Note]:
        """Give the notes on the triplet."""
        marked = ((Note.SIMPLE, self.simple), (Note.UNTIMED, self.untimed))
        return [note for note, ids in marked if ids and not {*ids}.isdisjoint(self.triplet or ())]

    @property
    def has_timed_triplet(self) -> bool:
        """Whether the user is enrolled on timed signatures."""
        return self.triplet is not None and self.triplet[0] not in self.untimed


def enrol(enrolment: Enrolment, candidate: Candidate, policy: Policy) -> None:
    """Consider a newly admitted signature, and forget those that can no longer be chosen."""
    if candidate.signature_id in enrolment.ids or (
        candidate.is_untimed and enrolment.has_timed_triplet
    ):
        return
    if candidate.is_simple:
        enrolment.simple.append(candidate.signature_id)
    if candidate.is_untimed:
        enrolment.untimed.append(candidate.signature_id)
    if any(other in enrolment.ids for other in candidate.newer):
        _insert(enrolment, candidate, policy)
        return
    _append(enrolment, candidate)
    _choose(enrolment, policy)
    _drop_surplus(enrolment, policy)


def renew(enrolment: Enrolment, candidates: list[Candidate], policy: Policy) -> None:
    """Put candidates that were measured again in place of the old. A valid triplet stays."""
    triplet = enrolment.triplet
    _clear(enrolment)
    enrolment.simple = [one.signature_id for one in candidates if one.is_simple]
    enrolment.untimed = [one.signature_id for one in candidates if one.is_untimed]
    for candidate in candidates:
        _append(enrolment, candidate)
    kinds = {*enrolment.ids} - {*enrolment.untimed}, {*enrolment.untimed}
    if triplet and any(kind.issuperset(triplet) for kind in kinds):
        enrolment.triplet = triplet
    else:
        enrolment.cov = 0.0
        _choose(enrolment, policy)
    if enrolment.untimed:
        _drop_surplus(enrolment, policy)


def _clear(enrolment: Enrolment) -> None:
    enrolment.ids, enrolment.sessions, enrolment.features, enrolment.facings_deg = [], [], [], []
    enrolment.pairs, enrolment.triplet = b"", None


def _insert(enrolment: Enrolment, late: Candidate, policy: Policy) -> None:
    """Choose as if a late signature had come in its turn, unless that ousts a newer reference."""
    candidates = _candidates(enrolment)
    place = next(k for k, other in enumerate(enrolment.ids) if other in late.newer)
    newer, triplet, cov = {*enrolment.ids[place:]}, enrolment.triplet, enrolment.cov
    was_timed = enrolment.has_timed_triplet
    for other in candidates[place:]:
        other.pairs[late.signature_id] = late.pairs.get(other.signature_id, _FAR_PAIR)
    candidates.insert(place, late)
    _clear(enrolment)
    for candidate in candidates:
        _append(enrolment, candidate)
        _choose(enrolment, policy)
    chosen: tuple[str, ...] = enrolment.triplet or ()
    is_better = late.signature_id in chosen and newer.intersection(triplet or ()) <= {*chosen}
    if not is_better and (was_timed or not enrolment.has_timed_triplet):
        enrolment.triplet, enrolment.cov = triplet or enrolment.triplet, cov or enrolment.cov
    _drop_surplus(enrolment, policy)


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
    pairs, own_deg = candidate.pairs, candidate.facing_deg
    enrolment.pairs += b"".join(
        [
            pairs.get(other, _FAR_PAIR) if faces_alike(facing_deg, own_deg) else _FAR_PAIR
            for other, facing_deg in zip(enrolment.ids, enrolment.facings_deg, strict=True)
        ]
    )
    enrolment.facings_deg.append(candidate.facing_deg)
    enrolment.ids.append(candidate.signature_id)
    enrolment.sessions.append(candidate.session)
    enrolment.features.append(candidate.features)


def _drop_surplus(enrolment: Enrolment, policy: Policy) -> None:
    # Once a triplet is timed, no untimed one may follow it, even if it is revoked.
    while enrolment.untimed and enrolment.has_timed_triplet:
        _drop(enrolment, enrolment.untimed[0])
    for signature_id in _surplus(enrolment, policy):
        _drop(enrolment, signature_id)


def _surplus(enrolment: Enrolment, policy: Policy) -> list[str]:
    """List the candidates that the policy's strategy has no more use for."""
    ids, triplet = enrolment.ids, enrolment.triplet or ()
    if policy.strategy == ROLLING:
        # Two spare candidates stay even in the smallest pool, or a new triplet could never form.
        excess = len(ids) - max(min(policy.pool_size, rolling.WINDOW), 5)
        return [one for one in ids if one not in triplet][:excess] if excess > 0 else []
    keep = worth_keeping(
        STRATEGIES[policy.strategy],
        ids,
        enrolment.sessions,
        [*map(ids.index, triplet)],
        limit=policy.pool_size,
        seed=policy.strategy_seed,
    )
    if enrolment.untimed:
        # Timed candidates wait until they are three, however full the list is.
        keep += _places_of_kind(enrolment, is_untimed=False)[-2:]
    return [one for place, one in enumerate(ids) if place not in keep]


def withdraw(enrolment: Enrolment, signature_id: str, policy: Policy) -> None:
    """Forget a signature, and choose again if it was in the triplet."""
    if signature_id in enrolment.ids:
        _drop(enrolment, signature_id)
        if enrolment.triplet and signature_id in enrolment.triplet:
            enrolment.triplet, enrolment.cov = None, 0.0
            _choose(enrolment, policy)


def _choose(enrolment: Enrolment, policy: Policy) -> None:
    """Set the triplet: among the timed candidates if they give one, or else among the untimed."""
    choose_among = _choose_rolling if policy.strategy == ROLLING else _choose_as_in_2006
    for is_untimed in (False, True):
        # A triplet that an earlier strategy chose stands until this one has its own.
        if len(places := _places_of_kind(enrolment, is_untimed)) >= 3:
            choose_among(enrolment, places, policy)
        if enrolment.has_timed_triplet:
            return


def _places_of_kind(enrolment: Enrolment, is_untimed: bool) -> list[int]:
    untimed = enrolment.untimed
    return [place for place, one in enumerate(enrolment.ids) if (one in untimed) == is_untimed]


def _choose_rolling(enrolment: Enrolment, places: list[int], policy: Policy) -> None:
    """Begin or follow a triplet among the candidates of one kind."""
    ids, features = enrolment.ids, _features(enrolment)
    table = unpack(enrolment.pairs, ENROLMENT_KINDS)
    if len(places) < len(ids):
        ids, features, table = [ids[k] for k in places], features[places], among(table, places)
    columns = _columns(min(policy.cov_features, features.shape[1]), ids[0] in enrolment.untimed)
    if enrolment.triplet and enrolment.triplet[0] in ids:
        first, second, third = enrolment.triplet
        current = ids.index(first), ids.index(second), ids.index(third)
        triplet = rolling.follow(features, columns, table, current, float(policy.hysteresis))
    else:
        current, triplet = rolling.NO_TRIPLET, rolling.begin(features, columns, table)
    if triplet != current:
        _set_triplet(enrolment, ids, triplet, triplet_cov(features, columns, *triplet))


def _choose_as_in_2006(enrolment: Enrolment, places: list[int], policy: Policy) -> None:
    """Apply a strategy of the paper to those candidates of one kind that face one way."""
    alike = [places[k] for k in _facing_one_way([enrolment.facings_deg[k] for k in places])]
    ids, features = [enrolment.ids[k] for k in alike], _features(enrolment)
    choice = choose(
        STRATEGIES[policy.strategy],
        ids,
        [enrolment.sessions[k] for k in alike],
        features[alike],
        cov_features=min(policy.cov_features, features.shape[1]),
        seed=policy.strategy_seed,
    )
    if choice:
        _set_triplet(enrolment, ids, choice.triplet, choice.cov)


def _set_triplet(enrolment: Enrolment, ids: list[str], places: Triplet, cov: float) -> None:
    """Enrol three of `ids`. A triplet that stays keeps the COV with which it was chosen."""
    first, second, third = places
    if (triplet := (ids[first], ids[second], ids[third])) != enrolment.triplet:
        enrolment.triplet, enrolment.cov = triplet, round(cov, 3)


def _facing_one_way(facings_deg: list[float]) -> list[int]:
    """List the most signatures that face one way, within an arc that starts at one of them."""
    arcs = [
        [place for place, own in enumerate(facings_deg) if (own - start) % 360 <= SAME_WAY_DEG]
        for start in facings_deg
    ]
    return max(arcs, key=lambda places: (len(places), places[-1]))


def _features(enrolment: Enrolment) -> Floats:
    """Give a row of features for each candidate.

    Releases only append features, so candidates from any two share the shorter list.
    """
    size = min(map(len, enrolment.features))
    packed = b"".join([features[:size] for features in enrolment.features])
    return np.ndarray((len(enrolment.ids), size // 4), np.float32, packed).astype(np.float64)


@cache
def _columns(count: int, is_untimed: bool) -> Indices:
    """List the columns, among the first so many, of the features that can be compared.

    A pool mixes devices, so lengths in their units cannot be.
    """
    is_usable = np.array([feature.is_scale_free for feature in FEATURES_2006])
    return np.flatnonzero((is_usable & ~NEEDS_TIME if is_untimed else is_usable)[:count])


def _drop(enrolment: Enrolment, signature_id: str) -> None:
    place = enrolment.ids.index(signature_id)
    enrolment.pairs = without(enrolment.pairs, ENROLMENT_KINDS, place, len(enrolment.ids))
    del enrolment.ids[place], enrolment.sessions[place], enrolment.features[place]
    del enrolment.facings_deg[place]
    for marked in (enrolment.simple, enrolment.untimed):
        if signature_id in marked:
            marked.remove(signature_id)
