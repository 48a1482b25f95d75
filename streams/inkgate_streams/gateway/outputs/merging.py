"""Puts one partition's records of `judged` and enrol-ready back into the gate's order."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from inkgate_streams.gateway.outputs.pages import Page, missed

Offset = Annotated[int, Meta(ge=0, le=2**62)]

# The records of one transaction are stamped within this time of each other.
_TRANSACTION_MS = 1000


class Fetched(Struct, gc=False):
    """A record, with its headers read. `number` is 0 if a restore or release 0.2 wrote it."""

    offset: int
    time_ms: int
    user_id: str
    value: bytes | None
    number: int
    version: int


@dataclass
class Window:
    """The next records of one log, and the offset after them.

    It `is_cut` if further records are known to follow. It `is_whole` if none can follow that the
    gate made before those in the other log's window.
    """

    end: int
    records: deque[Fetched] = field(default_factory=deque)
    is_cut: bool = False
    is_whole: bool = False

    @property
    def position(self) -> int:
        """The offset from which to read on."""
        return self.records[0].offset if self.records else self.end


class Place(Struct, array_like=True):
    """How far a reader is in one partition: an offset in each log, and the next `number` or 0.

    Before the offsets in `backlog` lies what was there when the reader began. Retention and
    compaction have left gaps in that, which the reader has no claim to. One that `has_skipped` to
    the end may have cut a transaction in two, so its backlog tells it no number.
    """

    offsets: list[Offset]
    backlog: list[Offset] = []
    number: int = 0
    has_skipped: bool = False

    def is_in_backlog(self, offsets: list[int]) -> bool:
        """Say whether any of the backlog lies at or after these offsets."""
        return any(offset < end for offset, end in zip(offsets, self.backlog, strict=False))


class _Named(Struct):
    triplet_version: int | None = None


_NAMED = msgspec.json.Decoder(_Named)


def merge(place: Place, signatures: Window, triplets: Window, page: Page) -> None:
    """Move records to a page, until it is full or the next one cannot be told from the windows."""
    while not page.is_full and (window := _next(place.number, signatures, triplets)):
        is_backlog = place.is_in_backlog([signatures.position, triplets.position])
        record = window.records.popleft()
        if record.number:
            if place.number not in (0, record.number) and not is_backlog:
                raise missed()
            # The signatures that followed an old triplet may have expired, so it tells no number.
            is_telling = not place.has_skipped and (place.number or window is signatures)
            if is_telling or not is_backlog:
                place.number = record.number + 1
        if record.value is None:
            page.add_withdrawal(record.user_id, record.version)
        else:
            page.add(
                "signature" if window is signatures else "triplet", record.user_id, record.value
            )


def _next(number: int, signatures: Window, triplets: Window) -> Window | None:
    """Choose the window whose first record the gate made first."""
    for window in (signatures, triplets):
        if number and window.records and window.records[0].number == number:
            return window
    if signatures.records and triplets.records:
        signature, triplet = signatures.records[0], triplets.records[0]
        if signature.number and triplet.number:
            return signatures if signature.number < triplet.number else triplets
        return triplets if _needs_triplet_first(signature, triplets) else signatures
    if signatures.records and triplets.is_whole:
        return signatures
    return triplets if triplets.records and signatures.is_whole else None


def _needs_triplet_first(signature: Fetched, triplets: Window) -> bool:
    """Order records without numbers: a signature goes as early as the triplet it names allows."""
    if triplets.records[0].time_ms < signature.time_ms - _TRANSACTION_MS:
        return True
    named = None
    with suppress(ValueError):
        named = _NAMED.decode(signature.value or b"").triplet_version
    for record in triplets.records:
        if record.user_id == signature.user_id:
            if named:
                return record.version <= named
            # With no triplet, it lies before their next one, and after an earlier withdrawal.
            if record.value is None and record.time_ms < signature.time_ms:
                return True
    may_follow = triplets.records[-1].time_ms <= signature.time_ms + _TRANSACTION_MS
    return bool(named) and may_follow and triplets.is_cut
