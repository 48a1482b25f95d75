"""Admission decides which signatures become references, and which are held.

It is stricter than acceptance. Each function changes a user's history in place, and reads no clock.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from inkgate_core.comparison.pairs import ENROLMENT_KINDS, half_turn
from inkgate_core.enrolment.live import Candidate, Enrolment, renew
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.comparing import Comparison, compare
from inkgate_core.quality.constants import Constants
from inkgate_core.quality.history import Held, History, Member


def is_trusted(comparison: Comparison | None, max_novelty: float, constants: Constants) -> bool:
    """Tell whether a signature may become a reference without a `confirm`.

    A user's first signatures are taken on trust. Later ones must move as the pool's timed members
    do: forgers copy a signature's form too well for that to be enough.
    """
    if not comparison or not comparison.is_established:
        return True
    return comparison.novelty(constants) <= max_novelty


def is_outdated(
    history: History, written_at_ms: int, comparison: Comparison | None, pool_size: int
) -> bool:
    """Tell whether a pool has no use for ink this old, as it has a triplet's worth that is newer.

    A pool in which no three agree takes older ink for as long as it has room. Untimed ink never
    outdates timed ink.
    """
    newer = history.newer_than(written_at_ms)
    if newer and comparison and not comparison.profile.is_untimed:
        newer = [m.signature_id for m in history.pool[-len(newer) :] if not m.is_untimed]
    return len(newer) >= (3 if comparison and comparison.is_established else pool_size)


def admit(
    history: History,
    signature_id: str,
    session: int,
    profile: Profile,
    comparison: Comparison | None,
    pool_size: int,
    written_at_ms: int = 0,
) -> Candidate:
    """Add a signature to the pool, and give what enrolment needs to know of it."""
    facing_deg, deviation, row, pairs = 0.0, 0.0, b"", {}
    if comparison and history.pool:
        facing_deg, deviation = comparison.facing_deg(), round(comparison.distances.deviation, 4)
        own = comparison.distances.pairs[: len(history.pool)]
        row = own.tobytes()
        width, size = len(row) // len(own), ENROLMENT_KINDS * own.itemsize
        pairs = {one: row[k * width : k * width + size] for k, one in enumerate(history.pooled())}
    newer = history.newer_than(written_at_ms)
    is_untimed = profile.is_untimed
    member = Member(signature_id, session, facing_deg, deviation, written_at_ms, is_untimed)
    history.admit(member, row, pool_size)
    if not is_untimed:
        history.held_in_a_row = 0
    features, is_simple = profile.features, profile.is_simple
    return Candidate(
        signature_id, session, features, pairs, facing_deg, newer, is_simple, is_untimed
    )


def hold(history: History, held: Held, policy: Policy) -> bool:
    """Keep a recent attempt in place of the oldest, and say whether a `confirm` can admit it."""
    history.hold(held, policy.max_held)
    return policy.max_held > 0 and not held.is_faulty


def confirm(
    history: History,
    signature_id: str,
    received_at_ms: int,
    profiles: Mapping[str, Profile],
    policy: Policy,
) -> list[Candidate]:
    """Admit a held signature that someone vouches for. Any other id changes nothing."""
    expire_held(history, received_at_ms, policy)
    held = next((held for held in history.held if held.signature_id == signature_id), None)
    if held is None or held.is_faulty:
        return []
    history.held.remove(held)
    profile = profiles[signature_id]
    comparison = compare(profile, held.session, history, profiles)
    written_at_ms = held.written_at_ms
    if history.pool and not held.is_late:
        # It was current when it came, and the wait for a confirm must not count against it.
        written_at_ms = max(written_at_ms, history.pool[-1].written_at_ms)
    size = policy.pool_size
    return [admit(history, signature_id, held.session, profile, comparison, size, written_at_ms)]


def revoke(history: History, signature_id: str) -> None:
    """Drop a signature, pooled or held. Its sketch stays, so that no copy can take its place."""
    history.held = [held for held in history.held if held.signature_id != signature_id]
    pooled = history.pooled()
    if signature_id in pooled:
        history.drop(pooled.index(signature_id))


def expire_held(history: History, received_at_ms: int, policy: Policy) -> None:
    """Forget the held signatures that nobody confirmed in time, by the broker's clock."""
    if history.held and policy.hold_hours:
        oldest_ms = received_at_ms - policy.hold_hours * 3_600_000
        history.held = [held for held in history.held if held.received_at_ms > oldest_ms]


def remeasure(
    history: History, enrolment: Enrolment, profiles: Mapping[str, Profile], policy: Policy
) -> None:
    """Renew all that was measured from fresh profiles, and drop signatures that now have none.

    `profiles` must hold every signature that the history or the enrolment keeps.
    """
    history.pool, history.pairs = _measured(history.pool, profiles)[:2]
    history.held = [
        replace(held, is_untimed=profile.is_untimed)
        for held in history.held
        if not (profile := profiles[held.signature_id]).fault
    ]
    for signature_id in history.kept():
        if not history.has_original_of(profiles[signature_id]):
            history.keep_sketch(profiles[signature_id])
    # The triplet may have outlived the pool, so the candidates are compared among themselves.
    members = list(map(Member, enrolment.ids, enrolment.sessions))
    candidates = _measured(members, profiles)[2]
    # Angles count from the first signature of a list, and must agree with the pool's.
    facings_deg = dict(zip(enrolment.ids, enrolment.facings_deg, strict=True))
    facings_deg |= {member.signature_id: member.facing_deg for member in history.pool}
    candidates = [replace(one, facing_deg=facings_deg[one.signature_id]) for one in candidates]
    renew(enrolment, candidates, policy)


def _measured(
    members: list[Member], profiles: Mapping[str, Profile]
) -> tuple[list[Member], bytes, list[Candidate]]:
    """Admit signatures to an empty pool, and give that pool, its table and the candidates."""
    fresh, candidates = History(), []
    for member in members:
        name, session, profile = member.signature_id, member.session, profiles[member.signature_id]
        if not profile.fault:
            comparison = compare(profile, session, fresh, profiles)
            size, written_at_ms = len(members), member.written_at_ms
            candidates.append(admit(fresh, name, session, profile, comparison, size, written_at_ms))
    if fresh.pool:
        first = next(one for one in members if one.signature_id == fresh.pool[0].signature_id)
        fresh.pool = [
            replace(one, facing_deg=round(half_turn(one.facing_deg + first.facing_deg), 1))
            for one in fresh.pool
        ]
    return fresh.pool, fresh.pairs, candidates
