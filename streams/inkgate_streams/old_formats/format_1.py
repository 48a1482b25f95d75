"""What release 0.1 stored, and its conversion to a table that `format_2` then opens.

That release had a table for each agent, and topics between the agents. Its assembler gave each
message a serial number, and each later table recorded the highest that it reflected.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
from msgspec import Raw, Struct
from msgspec.msgpack import Decoder, decode

from inkgate_schemas.capture import COLUMNS
from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.events import PenSamples, Reference
from inkgate_schemas.ink import YAxis
from inkgate_schemas.reasons import Reason
from inkgate_streams.old_formats import format_2, left_overs
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.draft import Draft, Header
from inkgate_streams.stages.state import Row, State, Store, pack
from inkgate_streams.stages.stored_ink import pack_ink

AGENTS = ("assembler", "features", "quality", "enrolment")
# Each topic between the agents, and the agent that read it.
READERS = {"signatures": "features", "features": "quality", "admitted": "enrolment"}

_USER_KEY_BYTES = 17
_PackedColumn = tuple[str, bytes]


class _Ink(Struct, array_like=True):
    signature_id: str
    device_id: str
    captured_at_ms: int
    units_per_mm: float | None
    y_axis: YAxis
    sample_rate_hz: float | None
    t: _PackedColumn | None
    x: _PackedColumn
    y: _PackedColumn
    stroke: _PackedColumn
    pressure: _PackedColumn | None


class _Head(Struct, array_like=True):
    now_ms: int = 0
    serial: int = 0


class _Checkpoint(Struct, array_like=True):
    offsets: dict[str, int] = {}


class _User(Struct, array_like=True):
    user_id: str | None
    seen_at_ms: int
    newest_opened: int
    timer_ran_at_ms: int
    erased_at_ms: int
    erase_sent_at_ms: int


class _Part(Struct, array_like=True):
    opened: int
    started_at_ms: int
    touched_at_ms: int
    events: list[bytes]


class _Message(Struct, array_like=True):
    serial: int
    user_id: str


class _Signature(_Message, tag="signature.1"):
    signature_id: str
    device_id: str
    captured_at_ms: int
    received_at_ms: int
    session_id: str | None
    device_model: str | None
    fault: Reason | None
    ink: bytes


class _Command(_Message, tag="order.1"):
    command: left_overs.Action
    signature_id: str | None
    received_at_ms: int


class _PoolChange(_Message, tag="pool-change.1"):
    joined: list[tuple[Raw, bytes]]
    withdrawn: list[str]


_MESSAGE: Decoder[_Signature | _Command | _PoolChange] = Decoder(
    _Signature | _Command | _PoolChange
)


def offsets_of(table: Store) -> dict[str, int]:
    """Read the input offsets that an agent's table reflects, by the topic's full name."""
    return decode(table.get(b"checkpoint") or pack([]), type=_Checkpoint).offsets


def converted_rows(tables: Mapping[str, Store]) -> Iterator[Row]:
    """Yield the rows for one partition of the old tables, which are given by agent."""
    assembler = tables["assembler"]
    if now_ms := _head(assembler).now_ms:
        yield keys.CLOCK, pack(now_ms)
    for key, row in assembler.scan(keys.USER):
        user, digest = key[:_USER_KEY_BYTES], key[_USER_KEY_BYTES:]
        yield (user + keys.RECEIPT + digest, row) if digest else (key, _or_as_it_is(_user, row))
    yield from _open_signatures(assembler)

    # Histories and enrolments stay as they are, with the version of their measures. Profiles are
    # left behind, because they are worked out again from the ink.
    for key, row in tables["quality"].scan(keys.USER):
        kind = key[_USER_KEY_BYTES : _USER_KEY_BYTES + 1]
        if kind == keys.INK:
            yield key, _or_as_it_is(_ink_row, row)
        elif not kind:
            yield key + format_2.HISTORY, row
    for key, row in tables["enrolment"].scan(keys.USER):
        user, digest = key[:_USER_KEY_BYTES], key[_USER_KEY_BYTES:]
        if digest:
            yield user + keys.INK + digest, _or_as_it_is(_ink_row, row)
        else:
            yield key + format_2.ENROLMENT, row
    yield from tables["enrolment"].scan(format_2.VERSION_FLOOR)


def left_over_rows(
    tables: Mapping[str, Store], topic: str, values: Iterable[bytes]
) -> Iterator[Row]:
    """Yield rows for the messages of a topic between agents that are still to be applied.

    A message that its sender's table does not reflect is left out, as it will be made again.
    Keys put the messages in order, and make one row of a message that was sent twice.
    """
    is_for_enrolment = topic == "admitted"
    after, until = _applied(tables["quality"]), _head(tables["assembler"]).serial
    if is_for_enrolment:
        after, until = _applied(tables["enrolment"]), after
    for message in map(_MESSAGE.decode, values):
        if after < message.serial <= until:
            key = keys.LEFT_OVER + message.serial.to_bytes(8)
            yield key, pack(_left_over(message, is_for_enrolment))


def _head(assembler: Store) -> _Head:
    return decode(assembler.get(b"chain") or pack([]), type=_Head)


def _applied(table: Store) -> int:
    return decode(table.get(b"serial") or pack(0), type=int)


def _or_as_it_is(convert: Callable[[bytes], bytes], row: bytes) -> bytes:
    """Leave a damaged row damaged, where it troubles only its user and an erasure removes it."""
    with suppress(ValueError, TypeError):
        return convert(row)
    return row


def _user(row: bytes) -> bytes:
    old = decode(row, type=_User)
    return pack(
        format_2.UserRow(
            user_id=old.user_id,
            seen_at_ms=old.seen_at_ms,
            timer_ran_at_ms=old.timer_ran_at_ms,
            erased_at_ms=old.erased_at_ms,
            erased_until_ms=old.erase_sent_at_ms,
        )
    )


def _ink_row(row: bytes) -> bytes:
    return _ink(decode(row, type=bytes))


def _ink(packed: bytes) -> bytes:
    old = decode(packed, type=_Ink)
    columns: dict[str, Any] = {
        name: np.frombuffer(column[1], f"<{column[0]}").astype("<f8" if column[0] == "d" else "<i8")
        for name in COLUMNS
        if (column := getattr(old, name))
    }
    return pack_ink(
        Reference(
            **columns,
            units_per_mm=old.units_per_mm,
            y_axis=old.y_axis,
            sample_rate_hz=old.sample_rate_hz,
            signature_id=old.signature_id,
            device_id=old.device_id,
            captured_at=from_epoch_ms(old.captured_at_ms),
        )
    )


def _open_signatures(assembler: Store) -> Iterator[Row]:
    """Convert the rows `d`, user, signature, number. A closed signature may have left some."""
    for user, rows in groupby(assembler.scan(b"d"), lambda row: keys.USER + row[0][1:17]):
        drafts: dict[int, Draft] = {}
        for digest, parts in groupby(rows, lambda row: row[0][17:33]):
            if assembler.get(user + digest) is None:
                with suppress(ValueError):
                    decoded = [decode(row, type=_Part) for _, row in parts]
                    drafts[decoded[0].opened] = _draft(user, digest, decoded)
        newest, state = max(drafts, default=0), State(assembler)
        with suppress(ValueError):
            newest = max(newest, decode(assembler.get(user) or b"", type=_User).newest_opened)
        for opened, draft in drafts.items():
            draft.header.is_replaced = opened < newest
            draft.save(state)
        yield from ((key, row) for key, row in state.changes.items() if row is not None)


def _draft(user: bytes, digest: bytes, parts: list[_Part]) -> Draft:
    events = [decode(packed, type=PenSamples) for part in parts for packed in part.events]
    first, touched_at_ms = events[0], parts[-1].touched_at_ms
    ids = (first.user_id, first.signature_id, first.device_id)
    draft = Draft(Header(*ids, parts[0].started_at_ms, touched_at_ms, touched_at_ms), user, digest)
    for event in events:
        draft.add(event, pack(event))
    return draft


def _left_over(
    old: _Signature | _Command | _PoolChange, is_for_enrolment: bool
) -> left_overs.LeftOver:
    if isinstance(old, _Command):
        return left_overs.Order(
            old.user_id, old.command, old.signature_id, old.received_at_ms, is_for_enrolment
        )
    if isinstance(old, _PoolChange):
        joined = [(candidate, _ink(ink)) for candidate, ink in old.joined]
        return left_overs.Change(old.user_id, joined, old.withdrawn)
    return left_overs.Unjudged(
        old.user_id,
        old.signature_id,
        old.device_id,
        old.captured_at_ms,
        old.received_at_ms,
        old.session_id,
        old.device_model,
        old.fault,
        _ink(old.ink) if old.ink else b"",
    )
