"""This turns the gate's verdict on a signature into the public events."""

from inkgate_core.quality.gate import VerdictBody
from inkgate_core.quality.model import Model
from inkgate_schemas import topics
from inkgate_schemas.capture import ink_sha256
from inkgate_schemas.codec import encode, event_id, from_epoch_ms
from inkgate_schemas.events import Decision, Reacquire, Reference, Verdict, message_for
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import Signature
from inkgate_streams.stages.records import VerdictSent
from inkgate_streams.stages.stored_ink import encode_with_ink

# From the signature's last event.
REQUEST_LIFETIME_MS = 180_000


def send_verdict(
    signature: Signature, body: VerdictBody, triplet_version: int | None, batch: Batch
) -> None:
    """Send a signature's verdict, its ink for verifiers, and a request to its till if due."""
    outputs = batch.outputs
    verdict = verdict_for(signature, body, triplet_version, batch.context.model)
    outputs.send(topics.QUALITY, signature.user_id, encoded := encode(verdict))
    if topics.JUDGED not in batch.context.unread and (ink := ink_to_verify(signature)):
        judged = judged_event(encoded, ink, signature.session_id)
        outputs.send(topics.JUDGED, signature.user_id, judged)
    if request := request_for(signature, body):
        outputs.send(topics.REACQUIRE, signature.device_id, encode(request))
    outputs.facts.append(VerdictSent(verdict, signature.received_at_ms))


def ink_to_verify(signature: Signature) -> Reference | None:
    """Give a signature's ink if verifiers are to get it: it has a score, and a customer."""
    has_score = signature.verdict is not None and signature.verdict.score is not None
    return signature.ink if has_score and signature.is_kept else None


def judged_event(verdict: bytes, ink: Reference, session_id: str | None) -> bytes:
    """Add to a verdict's JSON object the fields that verifiers get besides."""
    added = {"signature": ink, "session_id": session_id, "ink_sha256": ink_sha256(ink)}
    return b"%b,%b" % (verdict[:-1], encode_with_ink(added)[1:])


def verdict_for(
    signature: Signature, body: VerdictBody, triplet_version: int | None, model: Model
) -> Verdict:
    """Word the verdict."""
    return Verdict(
        event_id=event_id("quality", signature.user_id, signature.signature_id),
        user_id=signature.user_id,
        signature_id=signature.signature_id,
        device_id=signature.device_id,
        decision=body.decision,
        score=body.score,
        bin=body.bin,
        utility=body.utility,
        reasons=body.reasons,
        components=body.components,
        admitted=body.admitted,
        held=body.held,
        model=model.name,
        shadow_decision=body.shadow_decision,
        attempt=body.attempt,
        received_at=from_epoch_ms(signature.received_at_ms),
        threshold=body.threshold,
        device_model=signature.device_model,
        triplet_version=triplet_version,
        notes=body.notes,
        rotation_deg=body.rotation_deg,
    )


def request_for(signature: Signature, body: VerdictBody) -> Reacquire | None:
    """Word the request to the till, unless none is due or the user has already begun again."""
    if body.decision is Decision.ACCEPT or signature.fault is Reason.ABANDONED:
        return None
    if signature.is_queued:
        return None
    reason = body.reasons[0]
    writing_ms = max(0, signature.received_at_ms - signature.started_at_ms)
    return Reacquire(
        event_id=event_id("reacquire", signature.user_id, signature.signature_id),
        user_id=signature.user_id,
        signature_id=signature.signature_id,
        device_id=signature.device_id,
        decision=body.decision,
        attempt=body.attempt,
        expires_at=from_epoch_ms(signature.captured_at_ms + writing_ms + REQUEST_LIFETIME_MS),
        reason=reason,
        message=message_for(body.decision, reason),
    )
