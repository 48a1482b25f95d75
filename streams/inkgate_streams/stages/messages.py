"""What the stages send each other, in MessagePack. Each tag ends in its format's version.

The assembler numbers everything that it sends down a partition, and `serial` stays with a
message all the way. That is how a later stage knows a message that was sent again.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_core.enrolment.live import Candidate
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages.batch import Record
from inkgate_streams.stages.state import State


class Message(Struct, array_like=True, gc=False):
    """Something about one user, on its way down the chain."""

    serial: int
    user_id: str


class Signature(Message, tag="signature.1"):
    """A signature that needs a verdict.

    `ink` is a `PackedInk`, or empty where there is a `fault`. The features stage
    fills in `profile`.
    """

    signature_id: str
    device_id: str
    captured_at_ms: int
    received_at_ms: int
    session_id: str | None
    device_model: str | None
    fault: Reason | None
    ink: bytes
    profile_version: int = 0
    profile: bytes = b""


class Order(Message, tag="order.1"):
    """A command, or one of the assembler's own: `tidy` drops held signatures that are too old."""

    command: Literal["confirm", "revoke", "erase", "tidy"]
    signature_id: str | None
    received_at_ms: int


class PoolChange(Message, tag="pool-change.1"):
    """Signatures that joined a pool, each with its `PackedInk`, and ids that left it."""

    joined: list[tuple[Candidate, bytes]]
    withdrawn: list[str]


M = TypeVar("M", bound=Message)

SIGNATURE_OR_ORDER: Decoder[Signature | Order] = Decoder(Signature | Order)
CHANGE_OR_ORDER: Decoder[PoolChange | Order] = Decoder(PoolChange | Order)

_SERIAL_KEY = b"serial"
_SERIAL = Decoder(int)


def unapplied(
    state: State, records: Sequence[Record], decoder: Decoder[M]
) -> Iterator[tuple[Record, M]]:
    """Yield each message that the state does not reflect yet, and at the end note that it does."""
    applied = before = state.get(_SERIAL_KEY, _SERIAL) or 0
    for record in records:
        message = decoder.decode(record.value or b"")
        if message.serial > applied:
            applied = message.serial
            yield record, message
    if applied != before:
        state.put(_SERIAL_KEY, applied)
