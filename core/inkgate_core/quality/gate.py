"""The gate's rules: what is accepted, asked for again, admitted to the pool or held back.

Each function changes a user's history in place, and reads no clock.
"""

from collections.abc import Mapping

from msgspec import Struct

from inkgate_core.comparison.pairs import split
from inkgate_core.enrolment.live import Candidate
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.assessment import assess
from inkgate_core.quality.consistency import Consistency, compare_with_pool, distances_to
from inkgate_core.quality.history import Held, History, Member
from inkgate_core.quality.model import Model
from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import Reason

MAX_REQUESTS_IN_A_ROW = 2


class Arrival(Struct, frozen=True, gc=False):
    """A signature to judge. One that the assembler gave up on has a `fault` and no `profile`."""

    signature_id: str
    captured_at_ms: int
    received_at_ms: int
    session_id: str | None
    profile: Profile | None
    fault: Reason | None = None


class Judgement(Struct, frozen=True, gc=False):
    """What a verdict says, and what enrolment must hear of.

    `attempt` counts this signature and those in a row before it that were not accepted.
    """

    decision: Decision
    score: int | None
    bin: int | None
    utility: float | None
    reasons: list[Reason]
    components: dict[str, float | None]
    attempt: int
    admitted: bool
    held: bool
    shadow_decision: Decision | None
    candidates: list[Candidate]


def judge(
    history: History,
    arrival: Arrival,
    profiles: Mapping[str, Profile],
    policy: Policy,
    model: Model,
) -> Judgement:
    """Score a signature, decide whether to ask again, and admit it, hold it or let it go."""
    profile = arrival.profile or Profile(arrival.fault)
    history.trim(policy.pool_size)
    expire_held(history, arrival.received_at_ms, policy)
    abandoned = profile.fault is Reason.ABANDONED
    if not abandoned:
        history.visit(arrival.captured_at_ms, arrival.session_id)
    consistency = compare_with_pool(profile, history.session, history, profiles)
    assessment = assess(profile, consistency, model)
    score = assessment.score
    accepted = not profile.fault and score is not None and score >= policy.threshold

    attempt = 1 if abandoned else history.requests + 1
    if not abandoned:
        history.requests = 0 if accepted else attempt
    decision = _decide(accepted, attempt)

    candidates, held = [], False
    if not profile.fault and not _is_copy(arrival.signature_id, profile, consistency, history):
        history.remember(profile)
        if accepted and is_trusted(consistency, model.max_novelty):
            member = Member(arrival.signature_id, history.session)
            candidates = [_admit(history, member, profile, consistency, policy)]
        else:
            held = _hold(history, arrival, policy)
    return Judgement(
        decision=Decision.ACCEPT if policy.shadow else decision,
        score=score,
        bin=None if score is None else (score + 24) // 25,
        utility=assessment.utility,
        reasons=[] if accepted else [profile.fault or Reason.LOW_QUALITY],
        components=assessment.components,
        attempt=attempt,
        admitted=bool(candidates),
        held=held,
        shadow_decision=decision if policy.shadow else None,
        candidates=candidates,
    )


def is_trusted(consistency: Consistency | None, max_novelty: float) -> bool:
    """A user's first signatures are taken on trust. Later ones must be close to the pool."""
    return not consistency or not consistency.established or consistency.novelty <= max_novelty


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
    if held is None:
        return []
    history.held.remove(held)
    profile = profiles[signature_id]
    consistency = compare_with_pool(profile, held.session, history, profiles)
    if consistency and consistency.is_copy:
        return []
    return [_admit(history, Member(signature_id, held.session), profile, consistency, policy)]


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
    """Renew the kept distances from rebuilt profiles, and drop signatures that now show a fault."""
    history.held = [held for held in history.held if not profiles[held.signature_id].fault]
    history.pool = [member for member in history.pool if not profiles[member.signature_id].fault]
    members = [profiles[member.signature_id] for member in history.pool]
    rows = (distances_to(member, members[:place]) for place, member in enumerate(members))
    history.pairs = b"".join(row.tobytes() for row in rows)
    for signature_id in history.kept():
        if not history.remembers(profiles[signature_id]):
            history.remember(profiles[signature_id])


def _decide(accepted: bool, attempt: int) -> Decision:
    if accepted:
        return Decision.ACCEPT
    return Decision.REFER if attempt > MAX_REQUESTS_IN_A_ROW else Decision.REACQUIRE


def _is_copy(
    signature_id: str, profile: Profile, consistency: Consistency | None, history: History
) -> bool:
    if consistency and consistency.is_copy:
        return True
    return history.remembers(profile) or signature_id in history.kept()


def _admit(
    history: History,
    member: Member,
    profile: Profile,
    consistency: Consistency | None,
    policy: Policy,
) -> Candidate:
    row = consistency.row if consistency else b""
    pairs = dict(zip(history.pooled(), split(row), strict=True))
    history.admit(member, row, policy.pool_size)
    return Candidate(member.signature_id, member.session, profile.features, pairs)


def _hold(history: History, arrival: Arrival, policy: Policy) -> bool:
    history.held.append(Held(arrival.signature_id, history.session, arrival.received_at_ms))
    del history.held[: max(0, len(history.held) - policy.max_held)]
    return policy.max_held > 0
