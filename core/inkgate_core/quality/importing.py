"""The gate's rule for a stored signature that someone vouches for.

It need not be like the pool, since a name may have changed. It is no attempt and is never held.
"""

from collections.abc import Mapping

from inkgate_core.enrolment.live import Candidate
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.admission import admit, is_outdated
from inkgate_core.quality.comparing import compare
from inkgate_core.quality.gate import Arrival, score_arrival
from inkgate_core.quality.history import SESSION_GAP_MS, History
from inkgate_core.quality.model import Model
from inkgate_schemas.reasons import Note, Reason


def import_signature(
    history: History,
    arrival: Arrival,
    profiles: Mapping[str, Profile],
    policy: Policy,
    model: Model,
) -> Candidate | Reason | Note:
    """Admit a signature, or give what keeps it out: its fault, or that it is stale or a copy."""
    profile, written_at_ms = arrival.profile or Profile(arrival.fault), arrival.written_at_ms
    history.trim(policy.pool_size)
    session = _session_at(history, written_at_ms)
    comparison = compare(profile, session, history, profiles)
    quality = score_arrival(profile, arrival, comparison, history, policy, model)
    if quality.fault:
        return quality.fault
    if is_outdated(history, written_at_ms, comparison, policy.pool_size):
        return Note.STALE
    if quality.is_copy:
        return Note.COPY
    history.keep_sketch(profile)
    history.session = max(history.session, session)
    name, size = arrival.signature_id, policy.pool_size
    return admit(history, name, session, profile, comparison, size, written_at_ms)


def _session_at(history: History, written_at_ms: int) -> int:
    """Give the session of a member that was written at about the same time, or a new one."""
    for member in history.pool:
        if abs(member.written_at_ms - written_at_ms) <= SESSION_GAP_MS:
            return member.session
    return history.session + 1
