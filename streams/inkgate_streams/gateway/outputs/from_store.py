"""Reads the outputs that the embedded gate keeps."""

import asyncio
from itertools import islice

from msgspec import Struct

from inkgate_schemas.feed import NOW
from inkgate_streams.gateway.outputs.kept import Head, KeptOutputs, Number
from inkgate_streams.gateway.outputs.pages import (
    Page,
    Stream,
    foreign,
    missed,
    read_cursor,
    write_cursor,
)
from inkgate_streams.stages.customer import user_keys

# Tills wait while a page is read, even one whose rows hold nothing to give.
_USERS_AT_ONCE = 64
_ENTRIES_AT_ONCE = 1000


class _Place(Struct, array_like=True):
    """The next entry, and the run that wrote the one before it.

    A new reader of the feed first goes through the users from `user_key` on, for the triplets
    that stood before that entry.
    """

    run: bytes
    number: Number
    user_key: bytes | None = None


class StoreReader:
    """One stream of the kept outputs."""

    def __init__(self, kept: KeptOutputs, stream: Stream) -> None:
        self._kept = kept
        self._stream = stream
        self._written = asyncio.Event()

    def notify(self) -> None:
        """Wake those who wait, since the gate has written outputs."""
        self._written.set()
        self._written.clear()

    async def read(self, cursor: str, limit: int) -> Page:
        """Give the events after a cursor."""
        head, page = self._kept.head(self._stream), Page(limit)
        place = self._place_of(cursor, head)
        if place.user_key is not None:
            place.user_key = self._add_triplets(page, place.user_key, place.number)
        if place.user_key is None:
            place.number = self._add_entries(page, place.number)
        place.run = next(segment.run for segment, end in head.spans() if end >= place.number)
        page.cursor = write_cursor(self._stream, place)
        page.has_more = place.user_key is not None or place.number < head.next
        return page

    async def wait(self, cursor: str) -> None:
        """Return once there are entries after a cursor."""
        number = read_cursor(cursor, self._stream, _Place).number
        while self._kept.head(self._stream).next <= number:
            await self._written.wait()

    def _place_of(self, cursor: str, head: Head) -> _Place:
        if cursor == NOW:
            return _Place(b"", head.next)
        if not cursor:
            user_key = b"" if self._stream is Stream.FEED else None
            return _Place(b"", self._kept.start(self._stream), user_key)
        place = read_cursor(cursor, self._stream, _Place)
        if place.number < head.oldest:
            raise missed()
        if not any(
            s.run == place.run and s.first <= place.number <= end for s, end in head.spans()
        ):
            raise foreign()
        return place

    def _add_triplets(self, page: Page, start: bytes, number: int) -> bytes | None:
        """Add the triplets that stood before an entry, and give the next user's key, if any."""
        for count, user_key in enumerate(user_keys(self._kept.store, start)):
            if page.is_full or count == _USERS_AT_ONCE:
                return user_key
            if (value := self._kept.triplet_before(user_key, number)) and value.event:
                page.add("triplet", value.user_id, value.event)
        return None

    def _add_entries(self, page: Page, first: int) -> int:
        """Add the events from an entry on, and give the number of the next."""
        for number, entry in islice(self._kept.entries(self._stream, first), _ENTRIES_AT_ONCE):
            if page.is_full:
                break
            if entry.kind == "withdrawn":
                page.add_withdrawal(entry.user_id, entry.version)
            elif (value := self._kept.value_of(entry, number)) and value.event:
                page.add(entry.kind, value.user_id, value.event)
            first = number + 1
        return first
