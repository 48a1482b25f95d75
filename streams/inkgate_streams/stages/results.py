"""The results of commands, and the answers to signatures that ask for one."""

from msgspec.structs import replace

from inkgate_core.quality.gate import VerdictBody
from inkgate_schemas import topics
from inkgate_schemas.codec import encode, event_id, from_epoch_ms
from inkgate_schemas.events import Decision
from inkgate_schemas.results import JUDGE, BriefVerdict, Outcome, Result, UserRecord
from inkgate_streams.stages.assembler.receipts import decode_receipt
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import CommandMessage, Signature
from inkgate_streams.stages.records import Outputs
from inkgate_streams.stages.stored_ink import encode_with_ink

_REASONS = {
    Outcome.UNKNOWN_USER: "Nothing is kept under this user id.",
    Outcome.UNKNOWN_SIGNATURE: "The user has no such signature, or it is no longer kept.",
}
_CONFLICT = "The signature's id was used for other ink, or by another till."


def send_result(command: CommandMessage, outputs: Outputs, user: UserRecord | None = None) -> None:
    """Send the result of a command. The assembler's own commands have none."""
    if command.source is None:
        return
    result = _result(command, command.command, command.command_id, command.outcome)
    result.reason = command.reason or _REASONS.get(command.outcome)
    if command.command == "erase" and result.succeeded:
        ink_gone_ms = command.received_at_ms + topics.INK_GONE_WITHIN_MS
        if command.last_import_ms:
            ink_gone_ms = max(ink_gone_ms, command.last_import_ms + topics.ALL_GONE_WITHIN_MS)
        result.ink_gone_by = from_epoch_ms(ink_gone_ms)
        result.gone_by = from_epoch_ms(command.received_at_ms + topics.ALL_GONE_WITHIN_MS)
    result.user = user
    value = encode_with_ink(result)
    if user and not outputs.fits(value):
        _send_parts(result, user, outputs)
        user.pool, user.held, user.candidates = [], [], []
        value = encode_with_ink(result)
    outputs.send(topics.RESULTS, command.user_id, value)


def answer_request(signature: Signature, verdict: BriefVerdict | None, batch: Batch) -> None:
    """Answer a signature's `request_id`, and keep the answer with its receipt for any repeat."""
    signature.answer = verdict
    if verdict and (row := batch.state.get(signature.receipt_key)):
        batch.state.put(signature.receipt_key, replace(decode_receipt(row), answer=verdict))
    _send_answer(signature, signature.request_id, verdict, batch.outputs)


def answer_repeat(command: CommandMessage, outputs: Outputs) -> None:
    """Give a signature that was sent again its first answer, or else say that its id is taken."""
    verdict = command.first.answer if isinstance(command.first, Signature) else command.first
    _send_answer(command, command.command_id, verdict, outputs)


def in_brief(verdict: VerdictBody) -> BriefVerdict:
    """Keep only what a till may know."""
    reason = None if verdict.decision is Decision.ACCEPT else verdict.reasons[0]
    return BriefVerdict(verdict.decision, reason, verdict.attempt)


def _send_answer(
    message: Signature | CommandMessage,
    request_id: str | None,
    verdict: BriefVerdict | None,
    out: Outputs,
) -> None:
    if verdict is None:
        result = _result(message, JUDGE, request_id, Outcome.REFUSED)
        result.reason = _CONFLICT
    else:
        outcome = Outcome.APPLIED if isinstance(message, Signature) else Outcome.UNCHANGED
        result = _result(message, JUDGE, request_id, outcome)
        result.verdict = verdict
    out.send(topics.RESULTS, message.user_id, encode(result))


def _send_parts(result: Result, user: UserRecord, outputs: Outputs) -> None:
    """Send each signature in a record of its own, which any that the gate keeps will fit."""
    for name in ("pool", "held", "candidates"):
        for number, signature in enumerate(getattr(user, name)):
            part = replace(UserRecord(user_id=user.user_id), **{name: [signature]})
            part_id = event_id(result.event_id, name, number)
            value = encode_with_ink(replace(result, event_id=part_id, user=part, is_partial=True))
            outputs.send(topics.RESULTS, user.user_id, value)


def _result(
    message: Signature | CommandMessage, name: str, command_id: str | None, outcome: Outcome
) -> Result:
    source = message.source
    where = source and (source.topic, source.partition, source.offset, source.timestamp)
    return Result(
        event_id=event_id("results", where),
        command_id=command_id,
        user_id=message.user_id,
        command=name,
        signature_id=message.signature_id,
        outcome=outcome,
        at=from_epoch_ms(message.received_at_ms),
    )
