"""This compares one signature with its signer's history, once, for all of the gate's rules."""

from collections.abc import Mapping, Sequence
from statistics import median

from msgspec import Struct

from inkgate_core.comparison.pairs import BY_DTW, SAME_WAY_DEG, half_turn
from inkgate_core.description.character import LEAST_SWEEPS
from inkgate_core.profile import Profile
from inkgate_core.quality import likeness
from inkgate_core.quality.consistency import Consistency, consistency_with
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
    `consistency` is None if the pool is empty, and the signer's own `spreads` until it is
    established. It `is_coarse` if the signature, or all that are kept, have few samples.
    """

    profile: Profile
    pool: list[Member]
    kept: list[Profile]
    distances: Distances
    consistency: Consistency | None
    spreads: Spreads | None
    is_coarse: bool

    @property
    def is_established(self) -> bool:
        """Whether three members of the pool agree, so that signatures can be judged by it."""
        return self.consistency is not None and self.consistency.established

    def likeness_to_pool(self, usual: Spreads) -> float:
        """Give the likeness to the pool, where `usual` are the population's spreads."""
        spreads = likeness.shrunk(self.spreads, usual).if_coarse(self.is_coarse)
        return likeness.to_pool(self.distances, len(self.pool), spreads)

    def likeness_to_attempts(self, places: Sequence[int], usual: Spreads) -> float:
        """Give the likeness to the nearest of some kept signatures."""
        own = likeness.shrunk(self.spreads, usual)
        spreads = own.if_coarse(self.is_coarse)
        # Having few samples earns a repeat nothing more, or any shorter name would pass for one.
        repeat = likeness.for_a_repeat(own, usual).if_coarse(self.profile.is_coarse)
        return likeness.to_attempts(self.distances, places, len(self.pool), spreads, repeat)

    def nearest_held(self) -> int:
        """Give the place, among the held signatures, of the one whose outline is nearest."""
        return _place_of_least(self.distances.by_outline[len(self.pool) :])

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
        nearest = _place_of_least(self.distances.by_outline[: len(self.pool)])
        angle_deg = self.pool[nearest].facing_deg + self.distances.angles_deg[nearest]
        return round(half_turn(angle_deg), 1)

    def rotation_deg(self) -> int | None:
        """Give the angle from the members of the pool, if most of them face another way."""
        angles_deg = self.distances.angles_deg[: len(self.pool)]
        others = [angle for angle in angles_deg if abs(angle) > SAME_WAY_DEG]
        if 2 * len(others) <= len(angles_deg):
            return None
        # The medoid, as angles near 180° have no useful mean or median.
        usual = min(others, key=lambda own: sum(abs(half_turn(own - one)) for one in others))
        return round(usual)


def compare(
    profile: Profile, session: int, history: History, profiles: Mapping[str, Profile]
) -> Comparison | None:
    """Compare a signature of the given session, unless it has a fault or nothing is kept."""
    kept = [profiles[signature_id] for signature_id in history.kept()]
    if profile.fault or not kept:
        return None
    pooled = len(history.pool)
    distances = distances_to(profile, kept, pooled)
    consistency = spreads = None
    if pooled:
        consistency = consistency_with(history, kept[:pooled], profile, session, distances.pairs)
        if consistency.established:
            spreads = likeness.spreads_of(history.pool, consistency.outline_spacing)
    is_coarse = _is_coarse(profile, kept)
    return Comparison(profile, [*history.pool], kept, distances, consistency, spreads, is_coarse)


def _place_of_least(values: list[float]) -> int:
    return values.index(min(values))


def _is_coarse(profile: Profile, kept: list[Profile]) -> bool:
    # A hurried hand leaves as few samples as a slow device does.
    is_sparse = profile.samples < _FEW_SAMPLES * median([other.samples for other in kept])
    return is_sparse or profile.is_coarse or all(other.is_coarse for other in kept)
