"""Each token's share of the gateway: its rate of work, its bytes in flight, and its turns."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from inkgate_schemas.events import PenSamples
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_BODY_BYTES, MAX_DURATION_MS
from inkgate_streams.gateway.problems import ProblemError

T = TypeVar("T")

BURST_S = 10
# Work is counted in usual requests. Each of these amounts counts as one more.
BYTES_PER_REQUEST = 2**16
PARSING_S_PER_REQUEST = 0.004
SAMPLES_PER_REQUEST = 2000

MAX_BYTES_PER_TOKEN = 2 * MAX_BODY_BYTES
MAX_BYTES_IN_ALL = 32 * MAX_BODY_BYTES
# The last quarter is kept for tokens that hold no more than a usual signature or two.
_MAX_BYTES_OF_LARGE_HOLDERS = MAX_BYTES_IN_ALL * 3 // 4
_MODEST_BYTES = 2**18
# What a request takes before it has any body. It bounds the number that a token has under way.
_REQUEST_BYTES = 2**14

# The gate resamples ink at this interval, so a long pause costs as much as writing does.
_STEP_MS = 10
# A turn ends after this long even with no answer, so that an absent worker holds up no queue.
_USUAL_TURN_S, _COSTLY_TURN_S = 0.25, 1.0
_FEWEST_USUAL_TURNS = 16


@dataclass
class _Account:
    """What one token is using. Its rate is a leaky bucket, which is empty at `empty_at`."""

    usual: asyncio.Semaphore
    empty_at: float = -math.inf
    held_bytes: int = 0
    unrested_s: float = 0
    parsing: asyncio.Lock = field(default_factory=asyncio.Lock)
    costly: asyncio.Lock = field(default_factory=asyncio.Lock)


class Shares:
    """The accounts of the tokens that are busy, and what they all draw on."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.interval_s = 1 / per_second
        self.clock = clock
        self.held_bytes = 0
        self.costly = asyncio.Lock()
        self.parsers = ThreadPoolExecutor(4, "parser")
        # Enough for a token to keep its rate up when every turn runs out.
        self._usual_turns = max(_FEWEST_USUAL_TURNS, math.ceil(per_second * _USUAL_TURN_S))
        self._accounts: dict[str, _Account] = {}
        self._pruned_at = clock()

    @contextmanager
    def admit(self, token_id: str) -> Iterator["Share"]:
        """Count a request for as long as it is under way, or raise a `ProblemError`."""
        if (now := self.clock()) - self._pruned_at > BURST_S:
            listed, self._pruned_at = self._accounts.items(), now
            self._accounts = {key: a for key, a in listed if a.empty_at > now or a.held_bytes}
        if (account := self._accounts.get(token_id)) is None:
            account = self._accounts[token_id] = _Account(asyncio.Semaphore(self._usual_turns))
        share = Share(self, account)
        try:
            share.begin()
            yield share
        finally:
            share.end()


class Share:
    """One request's part of its token's share."""

    def __init__(self, shares: Shares, account: _Account) -> None:
        self._shares, self._account = shares, account
        self._held_bytes = 0

    def begin(self) -> None:
        """Count the request itself."""
        self._check_rate(self._shares.interval_s)
        self._charge(1)
        self.hold(0)

    def end(self) -> None:
        """Charge the body, even one that was never finished, and give its room back."""
        self._charge(self._held_bytes // BYTES_PER_REQUEST)
        self._account.held_bytes -= self._held_bytes
        self._shares.held_bytes -= self._held_bytes

    def hold(self, body_bytes: int) -> None:
        """Take room for a body that has reached this size, or raise a `ProblemError`."""
        if (more := max(body_bytes, _REQUEST_BYTES) - self._held_bytes) <= 0:
            return
        own = self._account.held_bytes + more
        if own > MAX_BYTES_PER_TOKEN:
            raise ProblemError(429, "The token has too much under way: wait for its answers")
        most = MAX_BYTES_IN_ALL if own <= _MODEST_BYTES else _MAX_BYTES_OF_LARGE_HOLDERS
        if self._shares.held_bytes + more > most:
            raise ProblemError(503, "The gateway has too many bodies under way")
        self._held_bytes += more
        self._account.held_bytes = own
        self._shares.held_bytes += more

    async def parse(self, read: Callable[[], T], is_quick: bool) -> T:
        """Run a parser and charge its time. Unless it is sure to be quick, it runs in a thread.

        A token's parsers run one at a time, and rest for as long as they have worked. Otherwise
        its requests that arrive together would all be parsed before anyone else's is answered.
        """
        spent_s = 0.0

        def timed() -> T:
            nonlocal spent_s
            began = time.thread_time()
            try:
                return read()
            finally:
                spent_s = time.thread_time() - began

        account, loop = self._account, asyncio.get_running_loop()
        await account.parsing.acquire()
        try:
            self._check_rate()
            return timed() if is_quick else await loop.run_in_executor(self._shares.parsers, timed)
        finally:
            self._charge(spent_s // PARSING_S_PER_REQUEST)
            account.unrested_s += spent_s
            if account.unrested_s < PARSING_S_PER_REQUEST:
                account.parsing.release()
            else:
                loop.call_later(account.unrested_s, account.parsing.release)
                account.unrested_s = 0

    @asynccontextmanager
    async def turn(self, ink: Ink | PenSamples | None) -> AsyncIterator[None]:
        """Charge the gate's work on some ink, and wait until the gate may be given it.

        Costly ink goes one at a time, by turns among tokens, and the gate then rests for as long
        as it worked. So no batch holds more than one, and usual signatures never queue behind it.
        """
        work = _steps(ink) // SAMPLES_PER_REQUEST if ink else 0
        self._charge(work)
        loop, queue = asyncio.get_running_loop(), self._account.usual
        if work:
            async with self._account.costly:
                await self._shares.costly.acquire()
        else:
            await queue.acquire()
        release = self._shares.costly.release if work else queue.release
        began, is_over = loop.time(), False

        def end_turn() -> None:
            nonlocal is_over
            if not is_over:
                is_over = True
                release()

        limit = loop.call_later(_COSTLY_TURN_S if work else _USUAL_TURN_S, end_turn)
        try:
            yield
        finally:
            limit.cancel()
            if work:
                loop.call_later(loop.time() - began, end_turn)
            else:
                end_turn()

    def _check_rate(self, more_s: float = 0) -> None:
        backlog_s = max(self._account.empty_at - self._shares.clock(), 0) + more_s
        if backlog_s > BURST_S:
            raise ProblemError(429, retry_after_s=math.ceil(backlog_s - BURST_S))

    def _charge(self, requests: float) -> None:
        since = max(self._account.empty_at, self._shares.clock())
        self._account.empty_at = since + requests * self._shares.interval_s


def _steps(ink: Ink | PenSamples) -> float:
    """Count the points that the gate will work on: the samples, or more if they are far apart."""
    samples = len(ink.x or ())
    if ink.t:
        duration_ms = max(ink.t) - min(ink.t)
    else:
        duration_ms = 1000 * samples / ink.sample_rate_hz if ink.sample_rate_hz else 0
    return max(samples, min(duration_ms, MAX_DURATION_MS) / _STEP_MS)
