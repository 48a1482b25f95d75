"""One handler for each command. It acts on the customer's record, and returns what it has done."""

from typing import assert_never

from inkgate_core.enrolment.live import Candidate
from inkgate_core.quality import admission
from inkgate_core.quality.gate import Arrival
from inkgate_core.quality.importing import import_signature
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.reasons import Note, Reason
from inkgate_schemas.results import Outcome
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.messages import (
    AnyCommand,
    Confirm,
    Done,
    Erase,
    Import,
    Reset,
    Revoke,
    Show,
)
from inkgate_streams.stages.record import UNKNOWN_ID, StoredCommand
from inkgate_streams.stages.showing import user_record
from inkgate_streams.stages.stored_ink import fits_a_triplet

_APPLIED, _UNCHANGED = Done(Outcome.APPLIED), Done(Outcome.UNCHANGED)
_UNKNOWN_USER = Done(Outcome.UNKNOWN_USER, "Nothing is kept under this user id.")
_UNKNOWN_SIGNATURE = Done(
    Outcome.UNKNOWN_SIGNATURE, "The user has no such signature, or it is no longer kept."
)
_NOT_NEEDED = {
    Note.STALE: "stale: The user has enough newer signatures.",
    Note.COPY: "copy: The gate has had this ink before.",
}


def carry_out(command: AnyCommand, customer: Customer, batch: Batch) -> Done:
    """Run a command's handler, and note in the record what it did."""
    match command:
        case Erase():
            return _erase(command, customer, batch)
        case Import():
            # An archive that is sent again must leave the record as it was.
            if (done := _import(command, customer, batch)).outcome is not Outcome.APPLIED:
                return done
        case _ if customer.row.user_id is None:
            return _UNKNOWN_USER
        case Show():
            return _show(command, customer, batch)
        case Confirm():
            done = _confirm(command, customer, batch)
        case Revoke():
            done = _revoke(command, customer)
        case Reset():
            done = _reset(command, customer, batch)
        case _:
            assert_never(command)
    event = command.event
    customer.note_command(
        StoredCommand(
            command=event.command,
            command_id=event.command_id,
            signature_id=event.signature_id,
            actor=event.actor,
            comment=event.comment,
            outcome=done.outcome,
            reason=done.reason,
            at=from_epoch_ms(command.received_at_ms),
        )
    )
    return done


def _confirm(command: Confirm, customer: Customer, batch: Batch) -> Done:
    name, now_ms = command.event.signature_id or "", command.received_at_ms
    profiles, history, policy = customer.profiles(), customer.history, batch.context.policy
    admission.expire_held(history, now_ms, policy)
    if all(held.signature_id != name for held in history.held):
        return _UNCHANGED if name in customer.kept() else _UNKNOWN_SIGNATURE
    if not (joined := admission.confirm(history, name, now_ms, profiles, policy)):
        return Done(Outcome.REFUSED, "Its capture has a fault.")
    customer.changes += joined
    customer.row.verdicts_since_help = 0
    return _APPLIED


def _revoke(command: Revoke, customer: Customer) -> Done:
    name, history = command.event.signature_id or "", customer.history
    if name not in customer.kept():
        known = [one.signature_id for one in customer.recent_verdicts()]
        commands = customer.recent_commands()
        known += [one.signature_id or "" for one in commands if one.outcome is Outcome.APPLIED]
        return _UNCHANGED if name in known else _UNKNOWN_SIGNATURE
    admission.revoke(history, name)
    customer.changes.append(name)
    return _APPLIED


def _reset(command: Reset, customer: Customer, batch: Batch) -> Done:
    had_ink = customer.reset(command.received_at_ms, batch.times)
    if customer.row.user_id == UNKNOWN_ID:
        customer.note_visit(command.user_id, command.received_at_ms, batch.times)
    return _APPLIED if had_ink else _UNCHANGED


def _erase(command: Erase, customer: Customer, batch: Batch) -> Done:
    row = customer.row
    outcome = Outcome.UNCHANGED if row.erasure and row.erasure.was_known else None
    if row.user_id is not None:
        outcome = Outcome.APPLIED
    customer.erase(command.received_at_ms, batch.times, command.covers)
    last_import_ms = batch.times.put_right(row.imported_at_ms)
    return Done(outcome, last_import_ms=last_import_ms) if outcome else _UNKNOWN_USER


def _show(command: Show, customer: Customer, batch: Batch) -> Done:
    customer.check()
    return Done(Outcome.APPLIED, record=user_record(customer, command.event, batch))


def _import(command: Import, customer: Customer, batch: Batch) -> Done:
    context, ink, now_ms = batch.context, command.ink, command.received_at_ms
    name, stored = command.event.signature_id or "", command.event.signature
    # After a restore it may be read again when only a bucket remembers the erasure.
    is_erased = customer.present(now_ms) < batch.times.time_of(customer.row.erased, now_ms)
    if stored is None or is_erased or customer.was_erased_after(command.stored, batch.times):
        return Done(Outcome.REFUSED, "The user was erased after it was sent.")
    profiles = customer.profiles()
    customer.note_visit(command.user_id, now_ms, batch.times)
    customer.row.imported_at_ms = now_ms
    if name in customer.kept():
        if customer.has_same(ink, name):
            return Done(Outcome.UNCHANGED, "The gate has this signature already.")
        return Done(Outcome.REFUSED, "Its id names other ink, or another till's.")
    if ink and not fits_a_triplet(ink, context.max_record_bytes):
        return Done(Outcome.REFUSED, "It is too large for a triplet's record.")
    arrival = Arrival(
        signature_id=name,
        captured_at_ms=to_epoch_ms(stored.captured_at),
        received_at_ms=now_ms,
        session_id=None,
        profile=command.profile,
        fault=None if ink else Reason.EMPTY,
        device_model=stored.device_model,
        written_at_ms=command.written_at_ms,
    )
    found = import_signature(customer.history, arrival, profiles, context.policy, context.model)
    if isinstance(found, Note):
        return Done(Outcome.UNCHANGED, _NOT_NEEDED[found])
    if not isinstance(found, Candidate) or ink is None:
        return Done(Outcome.REFUSED, f"{found}: Its capture has this fault.")
    customer.keep(ink, command.profile, None)
    customer.changes.append(found)
    return _APPLIED
