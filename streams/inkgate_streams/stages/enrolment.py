"""The enrolment stage chooses each customer's triplet, and publishes it whenever it changes.

As the last stage it knows all that a message has led to. So it also sends each verdict and
result, and saves the records.
"""

from inkgate_schemas import topics
from inkgate_streams.stages import results
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.messages import (
    CloseLog,
    CommandMessage,
    Due,
    Erase,
    Message,
    RepeatedSignature,
    Signature,
)
from inkgate_streams.stages.records import Outgoing, Outputs, TripletChanged
from inkgate_streams.stages.stored_ink import encode_with_ink
from inkgate_streams.stages.verdicts import send_verdict


def choose_triplets(batch: Batch) -> None:
    """Finish one turn's messages, and save each record after its customer's last."""
    outputs = batch.outputs
    for message in batch.each(batch.messages[batch.turn]):
        customer = batch.customers.get(message.key)
        match message:
            case Signature():
                _answer(message, customer, batch)
                _enrol(message, customer, batch)
            case RepeatedSignature():
                results.answer_again(message, batch)
            case CloseLog():
                # On a quiet partition, the tombstone of a user who cannot exist closes the segment.
                outputs.records.append(_ready("", 0, None))
            case Due() | CommandMessage():
                if isinstance(message, Erase) or (isinstance(message, Due) and message.has_expired):
                    outputs.erased[message.user_id] = len(outputs.records)
                _enrol(message, customer, batch)
                if isinstance(message, CommandMessage):
                    results.send_result(message, batch)
        if customer and batch.last_messages[message.key] is message:
            batch.customers.pop(message.key).save()


def _answer(signature: Signature, customer: Customer | None, batch: Batch) -> None:
    if verdict := signature.verdict:
        version = None
        if customer and signature.is_kept and customer.has_published:
            version = customer.row.version
        send_verdict(signature, verdict, version, batch)
        results.answer(signature, results.in_brief(verdict), batch)
    elif customer and customer.has_same(signature.ink, signature.signature_id):
        # The record still has it, although the assembler's receipt for it has expired.
        results.answer(signature, results.ACCEPTED, batch)
    elif signature.request_id:
        results.answer(signature, None, batch)
    elif signature.source:
        reason = "`signature_id` names an earlier signature of the user"
        batch.outputs.refuse(signature.source, "conflict", reason)


def _enrol(message: Message, customer: Customer | None, batch: Batch) -> None:
    if customer is None:
        return
    had_triplet = customer.has_published
    if not customer.choose():
        return
    if topics.ENROL_READY not in batch.context.unread and message.user_id:
        batch.outputs.records.append(publication(message.user_id, customer, batch.outputs))
    if customer.has_published or had_triplet:
        cov = customer.row.enrolment.cov if customer.has_published else None
        batch.outputs.facts.append(TripletChanged(cov, had_triplet))


def publication(user_id: str, customer: Customer, outputs: Outputs) -> Outgoing:
    """Make the record with a customer's triplet, or the tombstone if they have none."""
    ready = customer.triplet()
    value = encode_with_ink(ready) if ready else None
    if value and not outputs.fits(value):
        # It was admitted under a higher limit. The former triplet must not stand in for it.
        value = None
        outputs.facts.append("oversized")
    return _ready(user_id, customer.row.version, value)


def _ready(user_id: str, version: int, value: bytes | None) -> Outgoing:
    headers = ((topics.VERSION_HEADER, b"%d" % version),)
    return Outgoing(topics.ENROL_READY, user_id.encode(), value, headers)
