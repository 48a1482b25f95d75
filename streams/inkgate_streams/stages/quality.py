"""The quality stage loads each customer's record, and judges, admits or holds on it."""

import logging
from typing import assert_never

from msgspec.structs import replace

from inkgate_core.quality import admission, gate
from inkgate_core.quality.history import History
from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import Reason
from inkgate_schemas.results import Outcome
from inkgate_streams.stages.batch import Batch, Context
from inkgate_streams.stages.commands import carry_out
from inkgate_streams.stages.customer import Customer, DamagedRecordError
from inkgate_streams.stages.messages import (
    AnyMessage,
    CloseLog,
    CommandMessage,
    Done,
    Due,
    RepeatedCommand,
    RepeatedSignature,
    Signature,
)
from inkgate_streams.stages.record import StoredVerdict
from inkgate_streams.stages.stored_ink import fits_a_triplet

log = logging.getLogger(__name__)


def judge_signatures(batch: Batch) -> None:
    """Judge one turn's signatures, carry out its commands, and act on its timers."""
    for message in batch.each(batch.next_turn()):
        if not (batch.failed and message.name in batch.failed):
            try:
                _handle(message, batch)
                continue
            except DamagedRecordError:
                # Nothing has changed yet, so the batch need not be run again.
                log.error("A customer's rows cannot be decoded: reset or erase them")
                batch.failed[message.name] = "The user's rows cannot be decoded"
        _set_aside(message, batch)


def _handle(message: AnyMessage, batch: Batch) -> None:
    match message:
        case Signature() if message.is_guest:
            message.verdict = _judge_alone(_arrival(message, 0), batch.context)
        case Signature():
            _judge(message, batch.customer(message.key), batch)
        case RepeatedSignature() | RepeatedCommand() | CloseLog():
            pass
        case Due():
            _tidy(message, batch.customer(message.key), batch)
        case CommandMessage():
            message.done = carry_out(message, batch.customer(message.key), batch)
        case _:
            assert_never(message)


def _judge(signature: Signature, customer: Customer, batch: Batch) -> None:
    """Place a signature in time, and judge it by the record unless it can be no attempt."""
    context, times, now_ms = batch.context, batch.times, signature.received_at_ms
    row, written_at_ms = customer.row, signature.written_at_ms
    if written_at_ms is None:
        written_at_ms = customer.present(now_ms)
    signature.is_erased = customer.was_erased_after(signature.stored, times) or (
        written_at_ms < times.time_of(row.erased, now_ms)
    )
    is_stale = signature.is_erased or written_at_ms < times.time_of(row.reset, now_ms)
    arrival = _arrival(signature, written_at_ms, is_stale)
    # A signature that was cleared or timed out is no attempt, and nor is an empty pad.
    is_alone = signature.is_erased or signature.fault in (Reason.UNFINISHED, Reason.ABANDONED)
    is_alone = is_alone or (signature.ink is not None and not len(signature.ink.x))
    is_new = not is_alone and signature.signature_id not in customer.kept()
    profiles = customer.profiles() if is_new else {}
    if not signature.is_erased and not customer.is_damaged:
        customer.note_visit(signature.user_id, now_ms, times)
    if is_alone:
        signature.verdict = _judge_alone(arrival, context)
    elif is_new:
        verdict = gate.judge(customer.history, arrival, profiles, context.policy, context.model)
        signature.verdict, signature.is_kept = _keep(signature, verdict, customer, batch), True


def _keep(
    signature: Signature, verdict: gate.VerdictBody, customer: Customer, batch: Batch
) -> gate.VerdictBody:
    """Note a verdict in the record, with the ink if the history has taken it."""
    name, ink = signature.signature_id, signature.ink
    if ink and not fits_a_triplet(ink, batch.context.max_record_bytes):
        # The customer has their verdict, but no triplet with this signature could be sent.
        admission.revoke(customer.history, name)
        others = [one for one in verdict.candidates if one.signature_id != name]
        verdict = replace(verdict, admitted=False, held=False, candidates=others)
        batch.outputs.facts.append("oversized")
    if ink and (verdict.admitted or name in customer.history.kept()):
        customer.keep(ink, signature.profile, verdict.score)
    customer.changes += verdict.candidates
    customer.note_verdict(
        StoredVerdict(
            signature_id=name,
            device_id=signature.device_id,
            received_at=from_epoch_ms(signature.received_at_ms),
            decision=verdict.decision,
            reasons=verdict.reasons,
            notes=[*verdict.notes],
            score=verdict.score,
            threshold=verdict.threshold,
            attempt=verdict.attempt,
            admitted=verdict.admitted,
            held=verdict.held,
        )
    )
    return verdict


def _judge_alone(arrival: gate.Arrival, context: Context) -> gate.VerdictBody:
    """Judge a signature as a stranger's first, so that it is no attempt and joins no pool."""
    verdict = gate.judge(History(), arrival, {}, context.policy, context.model)
    return replace(verdict, admitted=False, held=False, candidates=[])


def _arrival(signature: Signature, written_at_ms: int, is_stale: bool = False) -> gate.Arrival:
    return gate.Arrival(
        signature_id=signature.signature_id,
        captured_at_ms=signature.visit_at_ms,
        received_at_ms=signature.received_at_ms,
        session_id=signature.session_id,
        profile=signature.profile,
        fault=signature.fault,
        device_model=signature.device_model,
        device_id=signature.device_id,
        guest=signature.is_guest,
        queued=signature.is_queued,
        written_at_ms=written_at_ms,
        stale=is_stale,
    )


def _tidy(due: Due, customer: Customer, batch: Batch) -> None:
    """Forget what has been kept for long enough."""
    context, times, now_ms, row = batch.context, batch.times, due.received_at_ms, customer.row
    # Stored times are changed for good only once neither clock can account for them.
    customer.put_times_right(times._replace(latest_ms=max(times.latest_ms, times.doubted_ms)))
    due.user_id = due.user_id or row.user_id or ""
    if row.user_id is None:
        customer.merge_into_bucket(now_ms)
    elif row.idle_from_ms + context.lifetimes.expiry_ms <= now_ms:
        customer.erase(now_ms, times, None)
        due.has_expired = True
        batch.outputs.facts.append("expire")
    else:
        admission.expire_held(row.history, now_ms, context.policy)


def _set_aside(message: AnyMessage, batch: Batch) -> None:
    """Refer a signature on which the gate has failed, and refuse such a command."""
    reason, context = batch.failed[message.name], batch.context
    if isinstance(message, Signature):
        message.fault, message.ink, message.profile = Reason.INTERNAL, None, None
        # Any of its fields may be the cause, and signing again would not help.
        verdict = _judge_alone(gate.Arrival("", 0, 0, None, None, Reason.INTERNAL), context)
        field = "shadow_decision" if context.policy.shadow else "decision"
        message.verdict = replace(verdict, **{field: Decision.REFER})
    elif isinstance(message, CommandMessage) and message.source:
        batch.outputs.refuse(message.source, "internal", reason)
        message.done = Done(Outcome.REFUSED, f"{reason}.")
