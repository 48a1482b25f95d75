"""This compares one signature with its signer's history, once, for all of the gate's rules."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import median

from msgspec import Struct

from inkgate_core.comparison.pairs import (
    BY_DTW,
    POOL_KINDS,
    SAME_WAY_DEG,
    Pairs,
    agreement_limit,
    faces_alike,
    half_turn,
    unpack,
)
from inkgate_core.description.character import LEAST_SWEEPS
from inkgate_core.profile import Profile
from inkgate_core.quality import likeness
from inkgate_core.quality.consistency import (
    Consistency,
    Evidence,
    consistency_with,
    has_consistent_triplet,
)
from inkgate_core.quality.constants import Constants
from inkgate_core.quality.distances import Distances, distances_to
from inkgate_core.quality.history import History, Member
from inkgate_core.quality.likeness import Spreads

# By DTW. One person's closest signatures are about 0.12 apart.
_NEAREST_BY_HAND = 0.068
_FEW_SAMPLES = 0.7
# Ink with fewer sweeps than this, and than this share of a full signature's, is a scribble.
_MOST_SWEEPS_OF_A_SCRIBBLE, _SHARE_OF_A_SCRIBBLE = 6.0, 0.7


class Comparison(Struct, frozen=True, gc=False):
    """A signature compared with its signer's pool and held signatures.

    `kept` has the profiles of the pool, then of the held signatures, as `distances` does.
    """

    profile: Profile
    pool: list[Member]
    kept: list[Profile]
    distances: Distances
    from_pool: float  # The distance to the nearest member's outline, or infinite.
    consistency: Consistency | None  # None if the pool is empty.
    is_established: bool  # Three members of one kind agree, so signatures can be judged by them.
    has_timed_evidence: bool  # Those members are timed, and so is this signature.
    spreads: Spreads | None  # The signer's own, once the pool is established.
    is_coarse: bool  # This signature, or all that are kept, have few samples.
    usual_abruptness: float  # The median of the pool's timed members, or 0.

    def likeness_to_pool(self, usual: Spreads, constants: Constants) -> float:
        """Give the likeness to the pool, where `usual` are the population's spreads."""
        own = likeness.shrunk(self.spreads, usual, constants.shrinkage)
        spreads = self._allowed(own, constants, self.usual_abruptness, is_coarse=self.is_coarse)
        return likeness.at(self.from_pool, self.distances.deviation, spreads)

    def likeness_to_attempts(
        self, places: Sequence[int], usual: Spreads, constants: Constants, least: float = 0.0
    ) -> float:
        """Give the likeness to the nearest of some kept signatures, or `least` if that is more."""
        distances = self.distances
        nearest = min(places, key=distances.by_outline.__getitem__)
        by_outline = distances.by_outline[nearest]
        spreads = self._spreads_for_attempt(nearest, usual, constants)
        best = likeness.at(by_outline, 0.0, spreads)
        if best <= least:
            return least
        # More signatures can only lessen a deviation, so it is measured again only if it counts.
        if self.pool and likeness.at(by_outline, distances.deviation, spreads) == best:
            return best
        return max(least, likeness.at(by_outline, distances.deviation_from_all(), spreads))

    def novelty(self, constants: Constants) -> float:
        """Give the novelty that decides admission. Without timed evidence it is infinite."""
        if not self.consistency or not self.has_timed_evidence:
            return math.inf
        return self.consistency.novelty(constants)

    def _spreads_for_attempt(self, place: int, usual: Spreads, constants: Constants) -> Spreads:
        """Give the spreads for one kept signature, which are wider if this one repeats it."""
        own = likeness.shrunk(self.spreads, usual, constants.shrinkage)
        abruptness = max(self.usual_abruptness, self.kept[place].abruptness)
        spreads = self._allowed(own, constants, abruptness, is_coarse=self.is_coarse)
        if not likeness.is_clearly_nearer(self.distances.by_outline[place], self.from_pool):
            return spreads
        repeat = likeness.for_a_repeat(own, usual, constants.repeat_allowance)
        # Having few samples earns a repeat nothing more, or any shorter name would pass for one.
        repeat = self._allowed(repeat, constants, abruptness, is_coarse=self.profile.is_coarse)
        return spreads.at_least(repeat)

    def _allowed(
        self, spreads: Spreads, constants: Constants, abruptness: float, *, is_coarse: bool
    ) -> Spreads:
        """Widen spreads for this signature, where `abruptness` is what to expect of its signer."""
        allowance = constants.coarse_allowance if is_coarse else 1.0
        if self.profile.is_untimed:
            allowance *= constants.untimed_allowance
        elif abruptness and not self.is_coarse:
            excess = max(1.0, self.profile.abruptness / abruptness)
            allowance *= constants.smooth_allowance / excess**constants.abruptness_power
        return spreads.widened(constants.outline_allowance, allowance)

    def nearest_held(self) -> int:
        """Give the place, among the held signatures, of the one whose outline is nearest."""
        by_outline = self.distances.by_outline[len(self.pool) :]
        return by_outline.index(min(by_outline))

    def is_near_copy(self) -> bool:
        """Tell whether the signature is closer to a kept one than any hand repeats a name."""
        nearest = min(self.distances.pairs[:, BY_DTW].tolist())
        return bool(nearest < _NEAREST_BY_HAND * self.profile.intricacy)

    def is_scribble(self) -> bool:
        """Tell whether this is a mere mark from someone whose pool has a full signature."""
        if not self.pool or self.profile.sweeps >= _MOST_SWEEPS_OF_A_SCRIBBLE:
            return False
        usual = median([member.sweeps for member in self.kept[: len(self.pool)]])
        return usual >= LEAST_SWEEPS and self.profile.sweeps < _SHARE_OF_A_SCRIBBLE * usual

    def facing_deg(self) -> float:
        """Give the signature's angle from the user's first, by way of the nearest member."""
        if not self.pool:
            return 0.0
        nearest = self.distances.by_outline.index(self.from_pool)
        angle_deg = self.pool[nearest].facing_deg + self.distances.angles_deg[nearest]
        return round(half_turn(angle_deg), 1)

    def rotation_deg(self) -> int | None:
        """Give the angle from the members of the pool, if most of them face another way."""
        angles_deg = self.distances.angles_deg[: len(self.pool)]
        others = [angle for angle in angles_deg if not -SAME_WAY_DEG <= angle <= SAME_WAY_DEG]
        if 2 * len(others) <= len(angles_deg):
            return None
        # The medoid, as angles near 180° have no useful mean or median.
        usual = min(others, key=lambda own: sum(abs(half_turn(own - one)) for one in others))
        return round(usual)


def compare(
    profile: Profile, session: int, history: History, profiles: Mapping[str, Profile]
) -> Comparison | None:
    """Compare a signature of the given session, unless it has a fault or nothing is kept."""
    pool = [*history.pool]
    kept = [profiles[one.signature_id] for one in pool + history.held]
    if profile.fault or not kept:
        return None
    distances = distances_to(profile, kept, len(pool))
    table = unpack(history.pairs, POOL_KINDS)
    everything = Evidence([member.session for member in pool], kept, table, distances.pairs)
    timed = everything.only_timed()
    timed_members = timed.members()
    has_timed_triplet = has_consistent_triplet(timed.table, len(timed_members))
    is_established = has_timed_triplet or _has_untimed_triplet(pool, table)
    has_evidence = has_timed_triplet and not profile.is_untimed

    consistency, from_pool, spreads = None, math.inf, None
    if pool:
        consistency = consistency_with(timed if has_evidence else everything, profile, session)
        from_pool = min(distances.by_outline[: len(pool)])
        spreads = likeness.spreads_of(pool, consistency.outline_spacing) if is_established else None
    return Comparison(
        profile,
        pool,
        kept,
        distances,
        from_pool,
        consistency,
        is_established,
        has_evidence,
        spreads,
        _is_coarse(profile, kept, timed.kept),
        median([member.abruptness for member in timed_members]) if timed_members else 0.0,
    )


def _has_untimed_triplet(pool: list[Member], table: Pairs) -> bool:
    """Tell whether three untimed members agree, and face one way as enrolment needs.

    No untimed signature is admitted after that, so it must not be so before the user can enrol.
    """
    untimed = [place for place, member in enumerate(pool) if member.is_untimed]
    limit, by_dtw = agreement_limit(len(untimed)), table[:, BY_DTW].tolist()
    agreeing = {
        (a, b)
        for a, b in combinations(untimed, 2)
        if by_dtw[b * (b - 1) // 2 + a] <= limit
        and faces_alike(pool[a].facing_deg, pool[b].facing_deg)
    }
    return any((a, c) in agreeing and (b, c) in agreeing for a, b in agreeing for c in untimed)


def _is_coarse(profile: Profile, kept: list[Profile], timed: list[Profile]) -> bool:
    if profile.is_coarse or (kept[0].is_coarse and all(other.is_coarse for other in kept)):
        return True
    # A hurried hand leaves as few samples as a slow device does. Untimed points show neither.
    if profile.is_untimed or not timed:
        return False
    return profile.samples < _FEW_SAMPLES * median([one.samples for one in timed])
