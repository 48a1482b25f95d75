"""The long polls for the feed and the verdicts, and the bounds on what their readers can cost."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from inkgate_schemas.feed import FeedPage, FeedQuery
from inkgate_streams.gateway.calls import Call
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.logins import Logins
from inkgate_streams.gateway.outputs.pages import Page, Reader, Stream
from inkgate_streams.gateway.problems import ProblemError, json_response

# Past this many bytes that readers have not taken, the connections that stalled first are closed.
MAX_UNSENT_BYTES = 32 * 2**20
_TURN_WITHIN_S = 30


class Feed:
    """The handlers. Pages are made one at a time, in at most half of the gateway's time."""

    def __init__(self, link: Link, logins: Logins) -> None:
        self._link = link
        self._logins = logins
        self._turn = asyncio.Lock()
        self._rest_until = 0.0
        self._answered: list[asyncio.Transport] = []
        self._waits: set[asyncio.Timeout] = set()
        self._is_closing = False

    async def events(self, call: Call) -> web.Response:
        """Give a page of signatures, triplets and withdrawals."""
        return await self._poll(call, self._link.outputs(Stream.FEED))

    async def verdicts(self, call: Call) -> web.Response:
        """Give a page of verdicts."""
        return await self._poll(call, self._link.outputs(Stream.VERDICTS))

    async def close(self, app: web.Application) -> None:
        """Answer those who wait, so that they do not hold up the gateway's stop."""
        self._is_closing = True
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

    async def _poll(self, call: Call, reader: Reader) -> web.Response:
        query: FeedQuery = call.query
        deadline = asyncio.get_running_loop().time() + query.wait_s
        page = await self._read(reader, query.after, query.limit)
        while not page.events and call.request.transport:
            if not page.has_more:
                if not await self._wait(reader, page.cursor, deadline):
                    break
                # The token may have been revoked meanwhile.
                await self._logins.log_in(call.request.headers["Authorization"])
            page = await self._read(reader, page.cursor, query.limit)
        call.readers_of = sorted({event.user_id for event in page.events})
        if transport := call.request.transport:
            self._make_room(transport)
        return json_response(FeedPage(page.events, page.cursor))

    async def _read(self, reader: Reader, cursor: str, limit: int) -> Page:
        try:
            async with asyncio.timeout(_TURN_WITHIN_S), self._turn:
                await asyncio.sleep(max(0, self._rest_until - time.monotonic()))
                began = time.thread_time()
                page = await reader.read(cursor, limit)
                self._rest_until = time.monotonic() + time.thread_time() - began
                return page
        except TimeoutError:
            raise ProblemError(503, "The gate's outputs could not be read in time") from None

    async def _wait(self, reader: Reader, cursor: str, deadline: float) -> bool:
        """Wait until there may be more to read, and say whether that came before the deadline."""
        if self._is_closing or deadline <= asyncio.get_running_loop().time():
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline) as wait:
                self._waits.add(wait)
                try:
                    await reader.wait(cursor)
                finally:
                    self._waits.remove(wait)
                return True
        return False

    def _make_room(self, transport: asyncio.Transport) -> None:
        """Note a connection that is about to get a page. One that is closed can ask again."""
        others = [one for one in self._answered if one is not transport and not one.is_closing()]
        unsent = 0
        for other in reversed(others):
            unsent += (size := other.get_write_buffer_size())
            if size and unsent > MAX_UNSENT_BYTES:
                other.abort()
        self._answered = [*others, transport]
