"""One signature whose events are still arriving.

Each batch appends its new events to the signature's rows, so nothing is written twice however
finely a signature is split. Between batches, memory holds only a checksum of each event.
"""

import struct
from itertools import count, takewhile
from operator import attrgetter
from typing import Self
from zlib import crc32

from msgspec import Struct
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from inkgate_schemas.events import PenSamples
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.receipts import Receipt, RefusedError, guest_key
from inkgate_streams.stages.messages import Stored
from inkgate_streams.stages.state import State, pack

# Well within any broker's limit on a record.
_ROW_BYTES = 2**18
_MESSAGEPACK_ARRAY = b"\xdd"
_SEQ = attrgetter("seq")


class Header(Struct, array_like=True, gc=False):
    """An open signature's row in the index."""

    user_id: str
    signature_id: str
    device_id: str
    started_at_ms: int  # The time of its first event.
    received_at_ms: int = 0  # The time of its latest.
    touched_at_ms: int = 0  # The partition's time at the latest.
    is_replaced: bool = False  # Whether its user has begun another.
    stored: Stored = Stored()  # Of its first event.
    rows: int = 0  # Its events lie end to end in so many further rows.
    events: int = 0
    is_guest: bool = False


_HEADER, _EVENTS = Decoder(Header), Decoder(list[PenSamples])


class Draft:
    """An open signature: its header, what is known of its events, and those not yet saved."""

    def __init__(self, header: Header, user_key: bytes, digest: bytes) -> None:
        self.header = header
        self.name = header.user_id, header.signature_id
        self.user_key = user_key
        self._digest, self._prefix = digest, user_key + keys.DRAFT + digest
        self.checksums: dict[int, int] = {}
        self.samples = self.size = 0
        self.has_last = False
        self._highest_seq = -1
        self._unsaved: list[PenSamples] = []
        self._unsaved_bytes: list[bytes] = []

    @classmethod
    def load(cls, state: State, key: bytes, row: bytes) -> Self:
        """Read the signature that a row of the index describes."""
        header, user_key, digest = _HEADER.decode(row), key[len(keys.OPEN) : -16], key[-16:]
        events = _saved_events(state, user_key + keys.DRAFT + digest, header)
        header.user_id, header.signature_id = events[0].user_id, events[0].signature_id
        header.device_id = events[0].device_id
        draft = cls(header, user_key, digest)
        for event in events:
            draft.add(event, pack(event))
        draft._unsaved, draft._unsaved_bytes = [], []
        return draft

    @property
    def is_whole(self) -> bool:
        """Whether every event up to the last has arrived."""
        return self.has_last and len(self.checksums) > self._highest_seq

    def add(self, event: PenSamples, packed: bytes) -> None:
        """Take an event whose `seq` is new."""
        seq = event.seq
        if seq > self._highest_seq:
            if self.has_last:
                raise RefusedError("conflict", f"`seq` {seq} is beyond the event marked `last`")
            self._highest_seq, self.has_last = seq, event.last
        elif event.last:
            raise RefusedError("conflict", f"`last` is set, but `seq` {self._highest_seq} has come")
        if event.guest and not seq:
            self.header.is_guest = True
        self.checksums[seq] = crc32(packed)
        self.samples += len(event.x or ())
        self.size += len(packed)
        self._unsaved.append(event)
        self._unsaved_bytes.append(packed)

    def save(self, state: State) -> None:
        """Write the header, and the events that have come since the last time."""
        added = b"".join(self._unsaved_bytes)
        for start in range(0, len(added), _ROW_BYTES):
            key = _row_key(self._prefix, self.header.rows)
            state.put_bytes(key, added[start : start + _ROW_BYTES])
            self.header.rows += 1
        self.header.events = len(self.checksums)
        # The index lies outside the user's rows, which are all that an erasure purges from disk.
        without_ids = replace(self.header, user_id="", signature_id="", device_id="")
        state.put(keys.OPEN + self.user_key + self._digest, without_ids)
        self._unsaved, self._unsaved_bytes = [], []

    def close(self, state: State) -> list[PenSamples]:
        """Delete the signature's rows, and return its events in order."""
        events = self._unsaved
        if self.header.rows:
            events += _saved_events(state, self._prefix, self.header)
            state.apply({_row_key(self._prefix, n): None for n in range(self.header.rows)})
            state.delete(keys.OPEN + self.user_key + self._digest)
        return sorted(events, key=_SEQ)

    def receipt(self, now_ms: int, timed_out: bool) -> Receipt:
        """Make the receipt that takes the signature's place."""
        checksums = [*map(self.checksums.get, takewhile(self.checksums.__contains__, count()))]
        packed = struct.pack(f">{len(checksums)}I", *checksums)
        receipt = Receipt(now_ms, self.is_whole, packed, timed_out)
        return receipt.without_samples() if self.header.is_guest else receipt

    @property
    def receipt_key(self) -> bytes:
        """The key of that receipt."""
        if self.header.is_guest:
            return guest_key(self.header.user_id, self.header.signature_id)
        return self.user_key + keys.RECEIPT + self._digest


def _saved_events(state: State, prefix: bytes, header: Header) -> list[PenSamples]:
    rows = state.require_all([_row_key(prefix, number) for number in range(header.rows)])
    return _EVENTS.decode(b"".join([_MESSAGEPACK_ARRAY, header.events.to_bytes(4), *rows]))


def _row_key(prefix: bytes, number: int) -> bytes:
    return prefix + number.to_bytes(4)
