"""The limit on each token's rate of requests, as a leaky bucket."""

import math
import time

from inkgate_streams.gateway.problems import ProblemError

BURST_S = 10
# A large body costs more memory and time, so it counts as one more request for each this many.
BYTES_PER_REQUEST = 2**16


class Rates:
    """A rate limiter. For each busy token it keeps the time at which its bucket will be empty."""

    def __init__(self, per_second: float) -> None:
        self._interval_s = 1 / per_second
        self._empty_at: dict[str, float] = {}
        self._pruned_at = time.monotonic()

    def admit(self, token_id: str) -> None:
        """Count a request, or raise a `ProblemError` that says how long to wait."""
        now = time.monotonic()
        if now - self._pruned_at > BURST_S:
            self._empty_at = {token: at for token, at in self._empty_at.items() if at > now}
            self._pruned_at = now
        backlog_s = max(self._empty_at.get(token_id, now) - now, 0) + self._interval_s
        if backlog_s > BURST_S:
            raise ProblemError(429, retry_after_s=math.ceil(backlog_s - BURST_S))
        self._empty_at[token_id] = now + backlog_s

    def charge(self, token_id: str, body_bytes: int) -> None:
        """Count the body of a request that was admitted."""
        if requests := body_bytes // BYTES_PER_REQUEST:
            empty_at = self._empty_at.get(token_id) or time.monotonic()
            self._empty_at[token_id] = empty_at + requests * self._interval_s
