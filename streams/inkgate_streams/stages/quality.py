"""The quality stage: a verdict for each signature, and what joins or leaves each user's pool."""

from inkgate_core.enrolment.live import Candidate
from inkgate_core.quality import gate
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_streams.stages.batch import Batch, Context, Judged, Outputs, Record
from inkgate_streams.stages.messages import (
    SIGNATURE_OR_ORDER,
    Message,
    Order,
    PoolChange,
    Signature,
    unapplied,
)
from inkgate_streams.stages.pool import Pool
from inkgate_streams.stages.state import State, pack
from inkgate_streams.stages.verdicts import request_for, verdict_for


def judge_signatures(state: State, batch: Batch, context: Context) -> Outputs:
    """Judge signatures against their users' pools, and carry out orders."""
    outputs = Outputs()
    for record, message in unapplied(state, batch.records, SIGNATURE_OR_ORDER):
        pool = Pool(state, message.user_id)
        if isinstance(message, Order):
            _obey(message, pool, context, outputs)
        elif message.signature_id in pool:
            _refuse_reuse(record, message, pool, outputs)
        else:
            _judge(message, pool, context, outputs)
        pool.save()
    return outputs


def _judge(signature: Signature, pool: Pool, context: Context, outputs: Outputs) -> None:
    arrival = gate.Arrival(
        signature_id=signature.signature_id,
        captured_at_ms=signature.captured_at_ms,
        received_at_ms=signature.received_at_ms,
        session_id=signature.session_id,
        profile=None if signature.fault else pool.receive(signature),
        fault=signature.fault,
    )
    profiles = pool.profiles() if arrival.profile else {}
    judgement = gate.judge(pool.history, arrival, profiles, context.policy, context.model)
    verdict = verdict_for(signature, judgement, context.model)
    outputs.send(topics.QUALITY, signature.user_id, encode(verdict))
    if request := request_for(signature, judgement):
        outputs.send(topics.REACQUIRE, signature.device_id, encode(request))
    outputs.facts.append(
        Judged(verdict, signature.device_model, judgement.attempt, arrival.received_at_ms)
    )
    _announce(signature, pool, judgement.candidates, [], outputs)


def _obey(order: Order, pool: Pool, context: Context, outputs: Outputs) -> None:
    signature_id = order.signature_id or ""
    match order.command:
        case "confirm":
            joined = gate.confirm(
                pool.history, signature_id, order.received_at_ms, pool.profiles(), context.policy
            )
            _announce(order, pool, joined, [], outputs)
        case "revoke":
            gate.revoke(pool.history, signature_id)
            # Enrolment may still have a signature that has aged out of the pool.
            _announce(order, pool, [], [signature_id], outputs)
        case "tidy":
            gate.expire_held(pool.history, order.received_at_ms, context.policy)
        case "erase":
            pool.erase()
            outputs.send(topics.ADMITTED, order.user_id, pack(order))


def _announce(
    cause: Message, pool: Pool, joined: list[Candidate], withdrawn: list[str], outputs: Outputs
) -> None:
    if joined or withdrawn:
        inked = [(candidate, pool.ink(candidate.signature_id)) for candidate in joined]
        change = PoolChange(cause.serial, cause.user_id, inked, withdrawn)
        outputs.send(topics.ADMITTED, cause.user_id, pack(change))


def _refuse_reuse(record: Record, signature: Signature, pool: Pool, outputs: Outputs) -> None:
    """Meet an id that is still in the pool although the assembler's receipt for it has expired."""
    if signature.ink != pool.ink(signature.signature_id):
        outputs.refuse(record, "conflict", "`signature_id` names an earlier signature of the user")
