"""Messages that were between two agents of release 0.1 when it was upgraded.

They are stored as rows, because only a worker has the settings to judge them by. It finishes them
before it takes any other input.
"""

from typing import Literal

from msgspec import Raw, Struct
from msgspec.msgpack import Decoder, decode

from inkgate_core.enrolment.live import Candidate
from inkgate_schemas.events import Command
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages import keys, messages
from inkgate_streams.stages.assembler.carried import take_rows
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import AnyMessage, Due, Stored
from inkgate_streams.stages.stored_ink import unpack_ink

Action = Literal["confirm", "revoke", "erase", "tidy"]


class Unjudged(Struct, array_like=True, tag="signature"):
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


class Order(Struct, array_like=True, tag="order"):
    """A command. If it `is_for_enrolment`, the pool has already followed it."""

    user_id: str
    command: Action
    signature_id: str | None
    received_at_ms: int
    is_for_enrolment: bool


class Change(Struct, array_like=True, tag="change"):
    """A change of pool that enrolment has not followed: candidates with their ink, and ids."""

    user_id: str
    joined: list[tuple[Raw, bytes]]
    withdrawn: list[str]


LeftOver = Unjudged | Order | Change

_LEFT_OVER: Decoder[LeftOver] = Decoder(LeftOver)
decode_left_over = _LEFT_OVER.decode


def take_left_overs(batch: Batch) -> None:
    """Begin a batch with some of them, as today's messages."""
    rows = take_rows(batch, keys.LEFT_OVER)
    batch.messages += [_message(decode_left_over(row), batch) for row in rows]


def _message(old: LeftOver, batch: Batch) -> AnyMessage:
    key, now_ms = keys.user_key(old.user_id), getattr(old, "received_at_ms", 0)
    if isinstance(old, Unjudged):
        return messages.Signature(
            user_id=old.user_id,
            key=key,
            received_at_ms=now_ms,
            signature_id=old.signature_id,
            device_id=old.device_id,
            captured_at_ms=old.captured_at_ms,
            started_at_ms=now_ms,
            written_at_ms=None,
            visit_at_ms=old.captured_at_ms,
            session_id=old.session_id,
            device_model=old.device_model,
            fault=old.fault,
            ink=unpack_ink(old.ink) if old.ink else None,
        )
    if isinstance(old, Change) or old.is_for_enrolment:
        _hand_to_enrolment(old, key, batch)
    elif old.command != "tidy":
        event = Command(old.user_id, old.command, old.signature_id)
        if old.command == "erase":
            covers = Stored(now_ms, 0)
            return messages.Erase(
                user_id=old.user_id, key=key, received_at_ms=now_ms, event=event, covers=covers
            )
        kind = messages.Confirm if old.command == "confirm" else messages.Revoke
        return kind(user_id=old.user_id, key=key, received_at_ms=now_ms, event=event)
    return Due(user_id=old.user_id, key=key, received_at_ms=now_ms)


def _hand_to_enrolment(old: Change | Order, key: bytes, batch: Batch) -> None:
    customer = batch.customer(key)
    if isinstance(old, Change):
        customer.changes += old.withdrawn
        for candidate, ink in old.joined:
            customer.keep(unpack_ink(ink), None, None)
            customer.changes.append(decode(candidate, type=Candidate))
    elif old.command == "erase":
        customer.changes, customer.must_publish = [*customer.row.enrolment.kept()], True
        batch.state.purge(key)
