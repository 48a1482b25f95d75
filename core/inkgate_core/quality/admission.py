"""Admission: which signatures become references, and which are held.

It is stricter than acceptance. Each function changes a user's history in place, and reads no clock.
"""

from collections.abc import Mapping

from inkgate_core.comparison.pairs import ENROLMENT_KINDS
from inkgate_core.enrolment.live import Candidate
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.comparing import Comparison, compare
from inkgate_core.quality.history import Held, History, Member


def is_trusted(comparison: Comparison | None, max_novelty: float) -> bool:
    """A user's first signatures are taken on trust. Later ones must be close to the pool."""
    consistency = comparison.consistency if comparison else None
    return not consistency or not consistency.established or consistency.novelty <= max_novelty


def admit(
    history: History,
    signature_id: str,
    session: int,
    profile: Profile,
    comparison: Comparison | None,
    pool_size: int,
) -> Candidate:
    """Add a signature to the pool, and give what enrolment needs to know of it."""
    member, row, pairs = Member(signature_id, session), b"", {}
    if comparison and history.pool:
        deviation = round(comparison.distances.deviation, 4)
        member = Member(signature_id, session, comparison.facing_deg(), deviation)
        own = comparison.distances.pairs[: len(history.pool)]
        row = own.tobytes()
        width, size = len(row) // len(own), ENROLMENT_KINDS * own.itemsize
        pairs = {one: row[k * width : k * width + size] for k, one in enumerate(history.pooled())}
    history.admit(member, row, pool_size)
    return Candidate(signature_id, session, profile.features, pairs, member.facing_deg)


def hold(history: History, held: Held, policy: Policy) -> bool:
    """Keep a recent attempt in place of the oldest, and say whether a `confirm` can admit it."""
    history.held.append(held)
    del history.held[: max(0, len(history.held) - policy.max_held)]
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
    return [admit(history, signature_id, held.session, profile, comparison, policy.pool_size)]


def revoke(history: History, signature_id: str) -> None:
    """Drop a signature, pooled or held. Its sketch stays, so that no copy can take its place."""
    history.held = [held for held in history.held if held.signature_id != signature_id]
    pooled = history.pooled()
    if signature_id in pooled:
        history.drop(pooled.index(signature_id))


def expire_held(history: History, received_at_ms: int, policy: Policy) -> None:
    """Forget the held signatures that nobody confirmed in time, by the broker's clock."""
    if history.held:
        oldest_ms = received_at_ms - policy.hold_hours * 3_600_000
        history.held = [held for held in history.held if held.received_at_ms > oldest_ms]


def remeasure(history: History, profiles: Mapping[str, Profile]) -> None:
    """Renew the kept distances from rebuilt profiles, and drop signatures that now have none."""
    held = [held for held in history.held if not profiles[held.signature_id].fault]
    members = [member for member in history.pool if not profiles[member.signature_id].fault]
    history.pool, history.pairs, history.held = [], b"", []
    for member in members:
        profile = profiles[member.signature_id]
        comparison = compare(profile, member.session, history, profiles)
        admit(history, member.signature_id, member.session, profile, comparison, len(members))
    history.held = held
    for signature_id in history.kept():
        if not history.remembers(profiles[signature_id]):
            history.remember(profiles[signature_id])
