"""Messages that were between two agents of release 0.1, which `inkgate upgrade` stored as rows.

A worker finishes them before it takes any input, so that they are judged by its own settings.
"""

from itertools import islice

from msgspec import Raw, Struct
from msgspec.msgpack import Decoder

from inkgate_core.enrolment.live import Candidate
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages import keys
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import Order, OrderName, PoolChange, Signature
from inkgate_streams.stages.stored_ink import unpack_ink

_PER_BATCH = 256


class CarriedSignature(Struct, array_like=True, tag="signature"):
    """A signature that has no verdict yet. `ink` is its row, or empty where there is a fault."""

    user_id: str
    signature_id: str
    device_id: str
    captured_at_ms: int
    received_at_ms: int
    session_id: str | None
    device_model: str | None
    fault: Reason | None
    ink: bytes


class CarriedOrder(Struct, array_like=True, tag="order"):
    """An order. If it `is_for_enrolment`, the quality stage has already carried it out."""

    user_id: str
    command: OrderName
    signature_id: str | None
    received_at_ms: int
    is_for_enrolment: bool


class CarriedChange(Struct, array_like=True, tag="change"):
    """A change of pool that enrolment has not followed: candidates with their ink, and ids."""

    user_id: str
    joined: list[tuple[Raw, bytes]]
    withdrawn: list[str]


Carried = CarriedSignature | CarriedOrder | CarriedChange

_CARRIED: Decoder[Carried] = Decoder(Carried)
_CANDIDATE = Decoder(Candidate)


def take_carried(batch: Batch) -> bool:
    """Move carried messages into a batch, and say whether there may be more.

    A batch with records takes them all, since no record may overtake them.
    """
    most = None if batch.input.records else _PER_BATCH
    rows = [*islice(batch.state.scan(keys.CARRIED), most)]
    for key, row in rows:
        batch.state.delete(key)
        batch.messages.append(_message(_CARRIED.decode(row)))
    if rows:
        batch.state.purge(keys.CARRIED)
    return len(rows) == most


def _message(carried: Carried) -> Signature | Order:
    if isinstance(carried, CarriedSignature):
        return Signature(
            user_id=carried.user_id,
            signature_id=carried.signature_id,
            device_id=carried.device_id,
            captured_at_ms=carried.captured_at_ms,
            written_at_ms=carried.received_at_ms,
            started_at_ms=carried.received_at_ms,
            received_at_ms=carried.received_at_ms,
            session_id=carried.session_id,
            device_model=carried.device_model,
            fault=carried.fault,
            ink=unpack_ink(carried.ink) if carried.ink else None,
            is_alone=carried.fault in (Reason.UNFINISHED, Reason.ABANDONED),
        )
    if isinstance(carried, CarriedOrder):
        return Order(
            user_id=carried.user_id,
            command=carried.command,
            signature_id=carried.signature_id,
            received_at_ms=carried.received_at_ms,
            change=PoolChange() if carried.is_for_enrolment else None,
        )
    joined = [(_CANDIDATE.decode(candidate), ink) for candidate, ink in carried.joined]
    change = PoolChange(
        joined=[candidate for candidate, _ in joined],
        withdrawn=carried.withdrawn,
        inks={candidate.signature_id: ink for candidate, ink in joined},
        profile_version=1,
    )
    return Order(user_id=carried.user_id, command="tidy", received_at_ms=0, change=change)
