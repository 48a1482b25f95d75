"""Carried work is input that is stored as rows, in place of records on a topic.

It is the messages that `inkgate upgrade` found between two agents of release 0.1, and the input
that was waiting when a backup was taken. A worker finishes it before it takes any other input, so
that it is judged by that worker's own settings.
"""

from msgspec import Raw, Struct
from msgspec.msgpack import Decoder

from inkgate_core.enrolment.live import Candidate
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages import keys
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import Action, CommandMessage, PoolChange, Signature
from inkgate_streams.stages.records import Record
from inkgate_streams.stages.stored_ink import unpack_ink

_PER_BATCH, _BYTES_PER_BATCH = 256, 2**20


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


class CarriedCommand(Struct, array_like=True, tag="order"):
    """A command. If it `is_for_enrolment`, the quality stage has already carried it out."""

    user_id: str
    command: Action
    signature_id: str | None
    received_at_ms: int
    is_for_enrolment: bool


class CarriedChange(Struct, array_like=True, tag="change"):
    """A change of pool that enrolment has not followed: candidates with their ink, and ids."""

    user_id: str
    joined: list[tuple[Raw, bytes]]
    withdrawn: list[str]


class CarriedRecord(Struct, array_like=True, tag="record"):
    """A record of input, whose `topic` has no prefix. `user_id` is None if it is no valid event."""

    user_id: str | None
    topic: str
    partition: int
    offset: int
    received_at_ms: int
    key: bytes | None
    value: bytes | None


Carried = CarriedSignature | CarriedCommand | CarriedChange

_CARRIED: Decoder[Carried | CarriedRecord] = Decoder(Carried | CarriedRecord)
_CANDIDATE = Decoder(Candidate)

decode_carried = _CARRIED.decode


def take_carried(batch: Batch) -> list[Record]:
    """Move carried messages into a batch, return carried records, and note if there may be more.

    A batch with records of its own takes them all, since no record may overtake them.
    """
    records, taken, size = [], 0, 0
    for key, row in batch.state.scan(keys.CARRIED):
        if not batch.input.records and (taken == _PER_BATCH or size >= _BYTES_PER_BATCH):
            batch.has_carried = True
            break
        taken, size = taken + 1, size + len(row)
        batch.state.delete(key)
        if isinstance(carried := decode_carried(row), CarriedRecord):
            where = (f"{batch.context.prefix}.{carried.topic}", carried.partition, carried.offset)
            records.append(Record(*where, carried.received_at_ms, carried.key, carried.value))
        else:
            batch.messages.append(_message(carried))
    if taken:
        batch.state.purge(keys.CARRIED)
    return records


def _message(carried: Carried) -> Signature | CommandMessage:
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
    if isinstance(carried, CarriedCommand):
        return CommandMessage(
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
    return CommandMessage(user_id=carried.user_id, command="tidy", received_at_ms=0, change=change)
