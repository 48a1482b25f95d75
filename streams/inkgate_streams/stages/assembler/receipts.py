"""Receipts, by which the events of a signature that has had its verdict are known again."""

from zlib import crc32

from msgspec import DecodeError, Struct
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from inkgate_schemas.events import DeadLetterCode, PenSamples
from inkgate_schemas.results import BriefVerdict
from inkgate_schemas.topics import DAY_MS
from inkgate_streams.stages.state import pack

RECEIPT_LIFETIME_MS = 7 * DAY_MS


class RefusedError(Exception):
    """A well-formed event that cannot be part of its signature."""

    def __init__(self, code: DeadLetterCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Receipt(Struct, array_like=True, gc=False):
    """Proof that a signature has had its verdict, so that events sent again are dropped.

    `checksums` has four bytes for each event, up to the first that is missing. Single samples
    could be worked out from those, so an erasure leaves only the first, which shows when the id
    is used again. `answer` is kept for a signature that had a `request_id`.
    """

    closed_at_ms: int
    is_whole: bool
    checksums: bytes
    timed_out: bool = False
    answer: BriefVerdict | None = None

    def without_samples(self) -> "Receipt":
        """Give what may be kept of a guest's or an erased user's receipt."""
        return Receipt(self.closed_at_ms, False, self.checksums[:4], answer=self.answer)

    def check(self, event: PenSamples, packed: bytes) -> None:
        """Refuse a further event of the signature, unless it may be dropped in silence."""
        if checksum := self.checksums[4 * event.seq : 4 * event.seq + 4]:
            check_repeat(event, packed, int.from_bytes(checksum))
        elif self.is_whole:
            raise RefusedError("conflict", f"`seq` {event.seq} is beyond the event marked `last`")
        elif self.timed_out:
            raise RefusedError("late", f"`seq` {event.seq} came after the signature had timed out")


_RECEIPT = Decoder(Receipt)


def decode_receipt(row: bytes) -> Receipt:
    """Read a receipt. A damaged one still proves the verdict, and has expired."""
    try:
        return _RECEIPT.decode(row)
    except DecodeError:
        return Receipt(0, False, b"")


def packed_for_checksum(event: PenSamples) -> bytes:
    """Pack an event. A whole signature leaves out what may differ when a till sends it again."""
    if event.age_ms is not None:
        event = replace(event, age_ms=None)
    if event.last and not event.seq:
        if event.request_id:
            event = replace(event, request_id=None, captured_at=None, session_id=None)
            event.device_model, event.queued = None, False
        elif event.queued:
            event = replace(event, queued=False)
    return pack(event)


def check_repeat(event: PenSamples, packed: bytes, checksum: int) -> None:
    """Refuse an event whose `seq` has come before with another checksum."""
    if crc32(packed) != checksum:
        raise RefusedError("conflict", f"`seq` {event.seq} came before with other content")
