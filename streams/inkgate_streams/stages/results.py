"""The results of commands, and the answers to signatures that ask for one."""

from msgspec.structs import replace

from inkgate_core.quality.gate import VerdictBody
from inkgate_schemas import topics
from inkgate_schemas.codec import encode, event_id, from_epoch_ms
from inkgate_schemas.events import Decision
from inkgate_schemas.results import JUDGE, BriefVerdict, Outcome, Result, UserRecord
from inkgate_streams.stages.assembler.receipts import (
    CommandReceipt,
    checksum_of,
    decode_command_receipt,
    decode_receipt,
)
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import (
    CommandMessage,
    Done,
    Erase,
    Message,
    RepeatedCommand,
    RepeatedSignature,
    Signature,
)
from inkgate_streams.stages.records import Outputs
from inkgate_streams.stages.stored_ink import encode_with_ink
from inkgate_streams.stages.timers import Timer, Wait

ACCEPTED = BriefVerdict(Decision.ACCEPT, None, 1)

_CONFLICT = "The signature's id was used for other ink, or by another till."
_ID_IN_USE = Done(Outcome.REFUSED, "Its `command_id` was used for another command.")
_NOT_DONE = Done(Outcome.REFUSED, "The gate failed on its first sending: send it again.")
_LISTS = ("pool", "held", "candidates", "references")


def send_result(command: CommandMessage, batch: Batch) -> None:
    """Send a command's result, and keep it for any repeat. One that has no sender has no result."""
    if command.source is None:
        return
    event, state, key = command.event, batch.state, command.receipt_key
    receipt = _receipt(command, command.done or _NOT_DONE)
    if key and isinstance(command, RepeatedCommand):
        first = decode_command_receipt(state.get(key))
        if first and first.checksum != receipt.checksum:
            first = _receipt(command, _ID_IN_USE)
        receipt = first or receipt
    elif key and command.name not in batch.failed:
        state.put(key, receipt)
        # A clock that is behind must not shorten the time for which a repeat is known.
        Timer(Wait.COMMAND, batch.times.mark(receipt.at_ms).at_least_ms, key).start(state)
    result = Result(
        event_id=receipt.event_id,
        command_id=event.command_id,
        user_id=command.user_id,
        command=event.command,
        signature_id=event.signature_id,
        outcome=receipt.outcome,
        reason=receipt.reason,
        at=from_epoch_ms(receipt.at_ms),
        actor=receipt.actor,
        comment=event.comment,
        user=command.done and command.done.record,
    )
    if receipt.ink_gone_by_ms:
        result.ink_gone_by = from_epoch_ms(receipt.ink_gone_by_ms)
        result.gone_by = from_epoch_ms(receipt.at_ms + topics.ALL_GONE_WITHIN_MS)
    value = encode_with_ink(result)
    if result.user and not batch.outputs.fits(value):
        _send_lists_first(result, result.user, batch.outputs)
        value = encode_with_ink(result)
    batch.outputs.send(topics.RESULTS, command.user_id, value)


def answer(signature: Signature, verdict: BriefVerdict | None, batch: Batch) -> None:
    """Finish a signature's receipt, and answer its `request_id` if it has one."""
    is_answered = bool(signature.request_id and verdict)
    if (is_answered or signature.is_erased) and (row := batch.state.get(signature.receipt_key)):
        receipt = decode_receipt(row)
        receipt.answer = verdict if is_answered else None
        kept = receipt.without_samples() if signature.is_erased else receipt
        batch.state.put(signature.receipt_key, kept)
    if signature.request_id:
        _send_answer(signature, verdict, Outcome.APPLIED, batch.outputs)


def answer_again(repeat: RepeatedSignature, batch: Batch) -> None:
    """Give a signature that was sent again its first answer, or else say that its id is taken."""
    row = repeat.receipt_key and batch.state.get(repeat.receipt_key)
    verdict = decode_receipt(row).answer if row else None
    _send_answer(repeat, verdict, Outcome.UNCHANGED, batch.outputs)


def in_brief(verdict: VerdictBody) -> BriefVerdict:
    """Keep only what a till may know."""
    reason = None if verdict.decision is Decision.ACCEPT else verdict.reasons[0]
    return BriefVerdict(verdict.decision, reason, verdict.attempt)


def _receipt(command: CommandMessage, done: Done) -> CommandReceipt:
    event, at_ms, ink_gone_by_ms = command.event, command.received_at_ms, 0
    if isinstance(command, Erase) and done.outcome is not Outcome.UNKNOWN_USER:
        imported_ms = done.last_import_ms and done.last_import_ms + topics.ALL_GONE_WITHIN_MS
        ink_gone_by_ms = max(at_ms + topics.INK_GONE_WITHIN_MS, imported_ms)
    told = (done.outcome, done.reason, event.actor, ink_gone_by_ms)
    return CommandReceipt(at_ms, checksum_of(event), _event_id(command), *told)


def _send_answer(
    message: Signature | RepeatedSignature,
    verdict: BriefVerdict | None,
    outcome: Outcome,
    outputs: Outputs,
) -> None:
    result = Result(
        event_id=_event_id(message),
        command_id=message.request_id,
        user_id=message.user_id,
        command=JUDGE,
        signature_id=message.signature_id,
        outcome=outcome if verdict else Outcome.REFUSED,
        reason=None if verdict else _CONFLICT,
        at=from_epoch_ms(message.received_at_ms),
        verdict=verdict,
    )
    outputs.send(topics.RESULTS, message.user_id, encode(result))


def _send_lists_first(result: Result, user: UserRecord, outputs: Outputs) -> None:
    """Move each signature to a record of its own, which any that the gate keeps will fit."""
    for name in _LISTS:
        for number, signature in enumerate(getattr(user, name)):
            part = replace(UserRecord(user_id=user.user_id), **{name: [signature]})
            part_id = event_id(result.event_id, name, number)
            value = encode_with_ink(replace(result, event_id=part_id, user=part, is_partial=True))
            outputs.send(topics.RESULTS, user.user_id, value)
        setattr(user, name, [])


def _event_id(message: Message) -> str:
    source = message.source
    return event_id(
        "results", source and (source.topic, source.partition, source.offset, source.timestamp)
    )
