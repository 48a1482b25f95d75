"""The gate's rule for one signature is to ask again only when signing again can help.

`judge` changes a user's history in place, and reads no clock.
"""

from collections.abc import Mapping

from msgspec import Struct

from inkgate_core.enrolment.live import Candidate
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.admission import (
    admit,
    confirm,
    expire_held,
    hold,
    is_outdated,
    is_trusted,
)
from inkgate_core.quality.comparing import Comparison, compare
from inkgate_core.quality.history import Held, History
from inkgate_core.quality.model import Model
from inkgate_core.quality.scoring import QualityScore, score_signature
from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import NO_ATTEMPT, Note, Reason

MAX_REQUESTS_IN_A_ROW = 2
_LEAST_ADEQUATE_SCORE = 51


class Arrival(Struct, frozen=True, gc=False):
    """A signature to judge. One that the assembler gave up on has a `fault` and no `profile`.

    A `guest` has no history. A `queued` signature waited in its till, and the customer has left.
    `written_at_ms` is its place in time, and it is `stale` if that is before a reset or erasure.
    """

    signature_id: str
    captured_at_ms: int
    received_at_ms: int
    session_id: str | None
    profile: Profile | None
    fault: Reason | None = None
    device_model: str | None = None
    guest: bool = False
    queued: bool = False
    written_at_ms: int = 0
    stale: bool = False
    device_id: str = ""


class VerdictBody(Struct, frozen=True, gc=False):
    """A verdict without the ids and times that the stages add, and its candidates for enrolment.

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
    threshold: int
    notes: list[Note]
    rotation_deg: int | None


def judge(
    history: History,
    arrival: Arrival,
    profiles: Mapping[str, Profile],
    policy: Policy,
    model: Model,
) -> VerdictBody:
    """Score a signature, decide whether to ask again, and admit it, hold it or let it go."""
    profile = arrival.profile or Profile(arrival.fault)
    history.trim(policy.pool_size)
    expire_held(history, arrival.received_at_ms, policy)
    is_attempt = profile.fault not in NO_ATTEMPT and not arrival.queued
    if is_attempt:
        history.update_session(arrival.captured_at_ms, arrival.session_id)

    comparison = compare(profile, history.session, history, profiles)
    quality = score_arrival(profile, arrival, comparison, history, policy, model)
    attempt = 1
    if is_attempt:
        visit = arrival.device_id, arrival.captured_at_ms, arrival.session_id
        attempt = history.count_attempt(*visit, is_accepted=quality.is_accepted)
    decision = _decide(quality, attempt)
    rotation_deg = comparison.rotation_deg() if comparison and quality.is_like_pool else None

    candidates, held = [], False
    written_at_ms = arrival.written_at_ms
    is_stale = arrival.stale or is_outdated(history, written_at_ms, comparison, policy.pool_size)
    if not is_stale and _is_worth_keeping(profile, arrival, quality, history):
        history.keep_sketch(profile)
        if not policy.confirm_only and _may_join(comparison, quality, model):
            candidates = _join(history, arrival, profile, comparison, quality, profiles, policy)
        else:
            recent = Held(
                arrival.signature_id,
                history.session,
                arrival.received_at_ms,
                is_faulty=quality.fault is not None,
                written_at_ms=written_at_ms,
                is_late=bool(history.newer_than(written_at_ms)),
                is_untimed=profile.is_untimed,
            )
            held = hold(history, recent, policy)
            # Holding untimed ink is normal, so it is no sign that the hand has moved on.
            could_renew = not (recent.is_faulty or recent.is_untimed)
            history.held_in_a_row += bool(could_renew and comparison and comparison.is_established)
    return VerdictBody(
        decision=Decision.ACCEPT if policy.shadow else decision,
        score=quality.score,
        bin=None if quality.score is None else (quality.score + 24) // 25,
        utility=quality.utility,
        reasons=[] if quality.is_accepted else [quality.reason],
        components=quality.components,
        attempt=attempt,
        admitted=bool(candidates),
        held=held,
        shadow_decision=decision if policy.shadow else None,
        candidates=candidates,
        threshold=quality.threshold,
        notes=_notes(profile, quality, rotation_deg, is_stale, history.is_drifted),
        rotation_deg=rotation_deg,
    )


def score_arrival(
    profile: Profile,
    arrival: Arrival,
    comparison: Comparison | None,
    history: History,
    policy: Policy,
    model: Model,
) -> QualityScore:
    """Score a signature by its device's limits, and tell whether it is a copy."""
    device = model.device(arrival.device_model)
    threshold = device.threshold or policy.threshold
    if not profile.fault and (
        (comparison and comparison.is_near_copy()) or history.has_original_of(profile)
    ):
        # A copy agrees with its original, which must earn it nothing.
        return score_signature(profile, None, model, device, threshold).as_copy()
    quality = score_signature(profile, comparison, model, device, threshold)
    # Nothing of a guest is kept, so a second mark could never be seen to repeat the first.
    return quality.as_accepted() if arrival.guest and profile.is_simple else quality


def _decide(quality: QualityScore, attempt: int) -> Decision:
    if quality.is_accepted:
        return Decision.ACCEPT
    if quality.is_copy and not quality.fault:
        return Decision.REFER
    return Decision.REFER if attempt > MAX_REQUESTS_IN_A_ROW else Decision.REACQUIRE


def _is_worth_keeping(
    profile: Profile, arrival: Arrival, quality: QualityScore, history: History
) -> bool:
    """Tell whether a signature could become a reference, or a later try could repeat it."""
    if profile.fault or quality.is_copy or quality.fault is Reason.STRAY_TOUCH:
        return False
    return not arrival.guest and arrival.signature_id not in history.kept()


def _may_join(comparison: Comparison | None, quality: QualityScore, model: Model) -> bool:
    """Tell whether a signature is admitted to the pool at once.

    A signature that is unlike an established pool, or only marginally like it, is held, however
    well it repeats.
    """
    least = max(quality.threshold, _LEAST_ADEQUATE_SCORE)
    by_pool = quality.components["consistency"] or 0
    if comparison and comparison.is_established and by_pool < least:
        return False
    return quality.is_accepted and is_trusted(comparison, model.max_novelty, model.constants)


def _join(
    history: History,
    arrival: Arrival,
    profile: Profile,
    comparison: Comparison | None,
    quality: QualityScore,
    profiles: Mapping[str, Profile],
    policy: Policy,
) -> list[Candidate]:
    """Admit a signature. A repeat on trust brings with it the attempt that it agrees with."""
    name, size, written_at_ms = arrival.signature_id, policy.pool_size, arrival.written_at_ms
    candidates = [admit(history, name, history.session, profile, comparison, size, written_at_ms)]
    if comparison and quality.is_repeat:
        earlier = history.held[comparison.nearest_held()].signature_id
        known = {**profiles, name: profile}
        candidates += confirm(history, earlier, arrival.received_at_ms, known, policy)
    return candidates


def _notes(
    profile: Profile,
    quality: QualityScore,
    rotation_deg: int | None,
    is_stale: bool,
    is_drifted: bool,
) -> list[Note]:
    notes = []
    if quality.is_repeat:
        notes.append(Note.REPEATED)
    if profile.is_simple:
        notes.append(Note.SIMPLE)
    if rotation_deg is not None:
        notes.append(Note.TURNED)
    if profile.is_coarse:
        notes.append(Note.COARSE)
    if quality.is_copy:
        notes.append(Note.COPY)
    elif is_stale:
        notes.append(Note.STALE)
    if profile.is_untimed:
        notes.append(Note.UNTIMED)
    elif is_drifted and not profile.fault:
        notes.append(Note.DRIFTED)
    return notes
