"""The quality stage judges each signature, and decides what joins or leaves each user's pool."""

from msgspec.structs import replace

from inkgate_core.enrolment.live import Candidate
from inkgate_core.policy import Policy
from inkgate_core.quality import admission, gate
from inkgate_core.quality.history import History
from inkgate_core.quality.importing import import_signature
from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import Note, Reason
from inkgate_schemas.results import Outcome
from inkgate_streams.stages.batch import Batch, Context
from inkgate_streams.stages.messages import CommandMessage, Message, PoolChange, Signature
from inkgate_streams.stages.pool import Pool, erase_pool
from inkgate_streams.stages.records import ENVELOPE_BYTES
from inkgate_streams.stages.stored_ink import fits_in

_NOT_NEEDED = {
    Note.STALE: "stale: The user has enough newer signatures.",
    Note.COPY: "copy: The gate has had this ink before.",
}


def judge_signatures(batch: Batch) -> None:
    """Judge signatures against their users' pools, and carry out commands."""
    for message in batch.each_message():
        if message.change is not None:
            # Release 0.1 had carried this message as far as enrolment.
            saved = _pool(message, batch).save()
            message.change.kept, message.change.released = saved.kept, saved.released
        elif isinstance(message, CommandMessage):
            message.change = _carry_out(message, batch)
        elif message.command:
            message.change = _import(message, message.command, batch)
        elif message.is_alone:
            _judge_alone(message, batch.context)
        elif message.signature_id not in (pool := _pool(message, batch)):
            _judge(message, pool, batch)


def _pool(message: Message, batch: Batch) -> Pool:
    return Pool(batch.state, message.user_id, message.received_at_ms)


def _is_oversized(signature: Signature, context: Context) -> bool:
    third_of_a_record = (context.max_record_bytes - 2 * ENVELOPE_BYTES) // 3
    return signature.ink is not None and not fits_in(signature.ink, third_of_a_record)


def _import(signature: Signature, command: CommandMessage, batch: Batch) -> PoolChange | None:
    """Admit an imported signature. An id that is in use is left for enrolment to answer."""
    pool, policy, model = _pool(signature, batch), batch.context.policy, batch.context.model
    if signature.is_erased:
        command.outcome, command.reason = Outcome.REFUSED, "The user was erased after it was sent."
    elif signature.signature_id in pool:
        pool.save()
        return None
    elif _is_oversized(signature, batch.context):
        command.outcome, command.reason = Outcome.REFUSED, "It is too large for a triplet's record."
    else:
        found = import_signature(pool.history, _arrival(signature), pool.profiles(), policy, model)
        if isinstance(found, Candidate):
            return pool.save(signature, [found])
        if isinstance(found, Note):
            command.outcome, command.reason = Outcome.UNCHANGED, _NOT_NEEDED[found]
        else:
            command.outcome = Outcome.REFUSED
            command.reason = f"{found}: Its capture has this fault."
    return pool.save()


def _judge(signature: Signature, pool: Pool, batch: Batch) -> None:
    policy, model = batch.context.policy, batch.context.model
    profiles = pool.profiles() if signature.profile else {}
    verdict = gate.judge(pool.history, _arrival(signature), profiles, policy, model)
    if _is_oversized(signature, batch.context):
        # The customer has their verdict, but no triplet with this signature could be sent.
        admission.revoke(pool.history, signature.signature_id)
        others = [c for c in verdict.candidates if c.signature_id != signature.signature_id]
        verdict = replace(verdict, admitted=False, held=False, candidates=others)
        batch.outputs.facts.append("oversized")
    signature.verdict = verdict
    signature.change = pool.save(signature, verdict.candidates)


def _judge_alone(signature: Signature, context: Context) -> None:
    """Judge a signature as a stranger's first, so that it is no attempt and joins no pool."""
    arrival = _arrival(signature)
    if signature.fault is Reason.INTERNAL:
        arrival = gate.Arrival("", 0, 0, None, None, Reason.INTERNAL)  # Any field may be the cause.
    verdict = gate.judge(History(), arrival, {}, context.policy, context.model)
    verdict = replace(verdict, admitted=False, held=False, candidates=[])
    if signature.fault is Reason.INTERNAL:
        # Signing again would not help.
        field = "shadow_decision" if context.policy.shadow else "decision"
        verdict = replace(verdict, **{field: Decision.REFER})
    signature.verdict = verdict


def _arrival(signature: Signature) -> gate.Arrival:
    return gate.Arrival(
        signature_id=signature.signature_id,
        captured_at_ms=signature.captured_at_ms,
        received_at_ms=signature.received_at_ms,
        session_id=signature.session_id,
        profile=signature.profile,
        fault=signature.fault,
        device_model=signature.device_model,
        device_id=signature.device_id,
        guest=signature.is_guest,
        queued=signature.is_queued,
        written_at_ms=signature.written_at_ms,
        stale=signature.is_stale or signature.is_erased,
    )


def _carry_out(command: CommandMessage, batch: Batch) -> PoolChange:
    """Do the pool's part of a command."""
    if command.command in ("erase", "reset"):
        erase_pool(batch.state, command.user_id)
        if command.command == "reset" and command.outcome is Outcome.APPLIED:
            command.outcome = Outcome.UNCHANGED  # Unless the enrolment stage finds ink to drop.
        return PoolChange()
    if command.command == "repeat" or command.outcome is Outcome.UNKNOWN_USER:
        return PoolChange()
    pool, policy = _pool(command, batch), batch.context.policy
    match command.command:
        case "confirm":
            return _confirm(command, pool, policy)
        case "revoke":
            return _revoke(command, pool)
        case "tidy":
            admission.expire_held(pool.history, command.received_at_ms, policy)
        case "show":
            command.pooled, command.session_id = pool.history.pooled(), pool.history.session_id
            command.held = [held.signature_id for held in pool.history.held]
    return pool.save()


def _confirm(command: CommandMessage, pool: Pool, policy: Policy) -> PoolChange:
    history, signature_id = pool.history, command.signature_id or ""
    admission.expire_held(history, command.received_at_ms, policy)
    if signature_id in history.pooled():
        command.outcome = Outcome.UNCHANGED
    elif signature_id not in [held.signature_id for held in history.held]:
        command.outcome = Outcome.UNKNOWN_SIGNATURE
    elif joined := admission.confirm(
        history, signature_id, command.received_at_ms, pool.profiles(), policy
    ):
        return pool.save(joined=joined)
    else:
        command.outcome, command.reason = Outcome.REFUSED, "Its capture has a fault."
    return pool.save()


def _revoke(command: CommandMessage, pool: Pool) -> PoolChange:
    signature_id = command.signature_id or ""
    if signature_id not in pool:
        command.outcome = Outcome.UNCHANGED if command.has_receipt else Outcome.UNKNOWN_SIGNATURE
    admission.revoke(pool.history, signature_id)
    # Enrolment may still have a signature that has aged out of the pool.
    return pool.save(withdrawn=[signature_id])
