"""Signatures whose events are still arriving.

Each batch adds one row for each signature that it leaves open, so nothing is written twice
however finely a signature is split. Memory holds only a checksum of each event.
"""

import struct
from collections import OrderedDict
from operator import attrgetter
from zlib import crc32

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas import limits
from inkgate_schemas.events import DeadLetterCode, PenSamples
from inkgate_streams.stages.assembler.chain import Chain
from inkgate_streams.stages.assembler.users import RECEIPT, Receipt, receipt_key
from inkgate_streams.stages.state import State, digest, pack

_PREFIX = b"d"
# However many signatures close at once, the commit must fit in a record.
_DELETIONS_PER_BATCH = 20_000


class RefusedError(Exception):
    """A well-formed event that cannot be part of its signature."""

    def __init__(self, code: DeadLetterCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Part(Struct, array_like=True, gc=False):
    """The packed events that one batch brought for one signature."""

    opened: int
    started_at_ms: int
    touched_at_ms: int
    events: list[bytes]


_PART = Decoder(Part)
_EVENT = Decoder(PenSamples)
_SEQ = attrgetter("seq")


class Draft(Struct, eq=False):
    """An open signature. `opened` is a serial number, which tells which of two began later."""

    user_id: str
    signature_id: str
    opened: int
    started_at_ms: int
    touched_at_ms: int = 0
    checksums: dict[int, int] = {}
    highest_seq: int = -1
    has_last: bool = False
    samples: int = 0
    size: int = 0
    saved_parts: int = 0
    unsaved: list[tuple[PenSamples, bytes]] = []

    @property
    def is_whole(self) -> bool:
        """Whether every event up to the last has arrived."""
        return self.has_last and len(self.checksums) > self.highest_seq

    def part_key(self, number: int) -> bytes:
        """The key of one of this signature's rows."""
        return _PREFIX + digest(self.user_id) + digest(self.signature_id) + number.to_bytes(4)

    def note(self, event: PenSamples, packed: bytes) -> None:
        """Count an event in."""
        self.checksums[event.seq] = crc32(packed)
        if event.seq > self.highest_seq:
            self.highest_seq = event.seq
        self.has_last |= event.last
        self.samples += len(event.x or ())
        self.size += len(packed)


class Drafts:
    """A partition's open signatures, the one that has been silent longest first."""

    def __init__(self, state: State, timeout_ms: int) -> None:
        self._state = state
        self._timeout_ms = timeout_ms
        self._open: OrderedDict[tuple[str, str], Draft] = OrderedDict()
        self._by_user: dict[str, list[Draft]] = {}
        self._unsaved: dict[Draft, None] = {}
        self._receipts: dict[tuple[str, str], Receipt] = {}
        self._spent: list[bytes] = []
        self._size = 0
        self._load()

    def add(self, event: PenSamples, sent_at_ms: int, chain: Chain) -> Draft | None:
        """Take an event, and return a signature to close, if any.

        That is its own, once whole or too long, or else the largest if the partition is full.
        """
        packed = pack(event)
        name = (event.user_id, event.signature_id)
        draft = self._open.get(name)
        if draft is None:
            if receipt := self._receipt(name):
                _check_late(event, packed, receipt)
                return None
            if event.seq or not event.last:
                self._check_room(event.user_id)
            draft = self._begin(Draft(*name, chain.next_serial(), sent_at_ms))
        elif event.seq in draft.checksums:
            _check_repeat(event, packed, draft.checksums[event.seq])
            return None
        elif event.last or draft.has_last:
            _check_ending(event, draft)
        draft.note(event, packed)
        draft.unsaved.append((event, packed))
        draft.touched_at_ms = chain.now_ms
        self._size += len(packed)
        self._open.move_to_end(name)
        self._unsaved[draft] = None
        if draft.samples > limits.MAX_SAMPLES or (draft.has_last and draft.is_whole):
            return draft
        if self._size > limits.MAX_OPEN_BYTES_PER_PARTITION:
            return max(self._open.values(), key=lambda draft: (draft.size, draft.opened))
        return None

    def find(self, event: PenSamples, sent_at_ms: int, chain: Chain) -> Draft | None:
        """Return an event's signature, opened if need be, or None if it has had its verdict."""
        name = (event.user_id, event.signature_id)
        if name in self._open or self._receipt(name):
            return self._open.get(name)
        return self._begin(Draft(*name, chain.next_serial(), sent_at_ms))

    def of(self, user_id: str) -> list[Draft]:
        """List a user's open signatures, oldest first."""
        return sorted(self._by_user.get(user_id, ()), key=lambda draft: draft.opened)

    def overdue(self, now_ms: int) -> list[Draft]:
        """List the signatures that have been silent for too long, oldest first."""
        drafts = []
        for draft in self._open.values():
            if draft.touched_at_ms + self._timeout_ms > now_ms:
                break
            drafts.append(draft)
        return sorted(drafts, key=lambda draft: draft.opened) if drafts else drafts

    def close(self, draft: Draft, now_ms: int) -> list[PenSamples]:
        """Give a signature its receipt, and return its events in order."""
        events = [event for event, _ in draft.unsaved]
        for key in map(draft.part_key, range(draft.saved_parts)):
            events += map(_EVENT.decode, self._state.require(key, _PART).events)
            self._spent.append(key)
        events.sort(key=_SEQ)
        is_whole = draft.is_whole
        checksums = [draft.checksums[event.seq] for event in events] if is_whole else []
        receipt = Receipt(now_ms, is_whole, struct.pack(f">{len(checksums)}I", *checksums))
        self._state.put(receipt_key(draft.user_id, draft.signature_id), receipt)

        del self._open[draft.user_id, draft.signature_id]
        self._by_user[draft.user_id].remove(draft)
        if not self._by_user[draft.user_id]:
            del self._by_user[draft.user_id]
        self._unsaved.pop(draft, None)
        self._size -= draft.size
        return events

    def purge(self, user_id: str) -> None:
        """Have the store rid its files of the rows that a user's signatures once had."""
        self._state.purge(_PREFIX + digest(user_id))

    def save(self) -> None:
        """Write what this batch added to open signatures, and delete the rows of closed ones."""
        for draft in self._unsaved:
            events = [packed for _, packed in draft.unsaved]
            part = Part(draft.opened, draft.started_at_ms, draft.touched_at_ms, events)
            self._state.put(draft.part_key(draft.saved_parts), part)
            draft.saved_parts += 1
            draft.unsaved.clear()
        self._unsaved.clear()
        self._receipts.clear()
        for key in self._spent[-_DELETIONS_PER_BATCH:]:
            self._state.delete(key)
        del self._spent[-_DELETIONS_PER_BATCH:]

    def _begin(self, draft: Draft) -> Draft:
        self._open[draft.user_id, draft.signature_id] = draft
        self._by_user.setdefault(draft.user_id, []).append(draft)
        return draft

    def _receipt(self, name: tuple[str, str]) -> Receipt | None:
        receipt = self._receipts.get(name) or self._state.get(receipt_key(*name), RECEIPT)
        if receipt:
            self._receipts[name] = receipt
        return receipt

    def _check_room(self, user_id: str) -> None:
        if len(self._by_user.get(user_id, ())) >= limits.MAX_OPEN_PER_USER:
            raise RefusedError(
                "limit", f"`user_id` already has {limits.MAX_OPEN_PER_USER} open signatures"
            )
        if len(self._open) >= limits.MAX_OPEN_PER_PARTITION:
            raise RefusedError("limit", "The partition has no room for another open signature")

    def _load(self) -> None:
        for key, row in self._state.scan(_PREFIX):
            part = _PART.decode(row)
            events = list(map(_EVENT.decode, part.events))
            name = (events[0].user_id, events[0].signature_id)
            if name not in self._open and self._receipt(name):
                self._spent.append(key)
                continue
            draft = self._open.get(name) or self._begin(
                Draft(*name, part.opened, part.started_at_ms)
            )
            for event, packed in zip(events, part.events, strict=True):
                draft.note(event, packed)
                self._size += len(packed)
            draft.touched_at_ms = part.touched_at_ms
            draft.saved_parts += 1
        for draft in sorted(self._open.values(), key=lambda draft: draft.touched_at_ms):
            self._open.move_to_end((draft.user_id, draft.signature_id))


def _check_repeat(event: PenSamples, packed: bytes, checksum: int) -> None:
    if crc32(packed) != checksum:
        raise RefusedError("conflict", f"`seq` {event.seq} came before with other content")


def _check_ending(event: PenSamples, draft: Draft) -> None:
    if draft.has_last and event.seq > draft.highest_seq:
        raise RefusedError("conflict", f"`seq` {event.seq} is beyond the event marked `last`")
    if event.last and event.seq < draft.highest_seq:
        raise RefusedError("conflict", f"`last` is set, but `seq` {draft.highest_seq} has come")


def _check_late(event: PenSamples, packed: bytes, receipt: Receipt) -> None:
    """Check an event of a signature that has had its verdict."""
    if checksum := receipt.checksums[4 * event.seq : 4 * event.seq + 4]:
        _check_repeat(event, packed, int.from_bytes(checksum))
    elif receipt.is_whole:
        raise RefusedError("conflict", f"`seq` {event.seq} is beyond the event marked `last`")
