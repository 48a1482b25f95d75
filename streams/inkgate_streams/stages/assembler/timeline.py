"""When each signature was written, as far as the gate can tell.

A till's `captured_at` is believed unless it is impossible, or the till's clock has proved to be
slow. Without a date to believe, live ink is as new as its arrival, and ink that was stored before
it was sent is older than any other. docs/importing.md gives the reasons.
"""

from enum import IntEnum

from msgspec import Struct

from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_schemas.topics import DAY_MS, HOUR_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.messages import Signature

_YEAR_MS = 365 * DAY_MS
# A live signature may take this long to write and to send, by a clock that is a little slow.
_ON_TIME_MS = 10 * 60_000
# A shop has forwarded its backlog within this time.
_DELIVERY_MS = HOUR_MS
# No shop is offline for so long, whereas an unset clock starts in 1970, 2000 or 2010.
_LONGEST_DELAY_MS = 15 * _YEAR_MS
_REMEMBERED_TILLS = 4


class Slowness(IntEnum):
    """How sure it is that a till's clock is slow. Only `CERTAIN` outweighs an erasure."""

    UNKNOWN = 0
    LIKELY = 1
    CERTAIN = 2


class Lag(Struct, array_like=True, gc=False):
    """How far a till's date was behind the arrival of one of the user's signatures."""

    received_at_ms: int
    lag_ms: int
    slowness: Slowness = Slowness.UNKNOWN


class Timeline(Struct, array_like=True, gc=False):
    """The times by which one user's signatures are placed. `lags` is keyed by a till's digest."""

    erased_before_ms: int = 0
    reset_before_ms: int = 0
    newest_ms: int = 0
    lags: dict[bytes, Lag] = {}

    def erase(self, now_ms: int) -> None:
        """Keep out all ink that was captured until now, and forget the rest."""
        self.erased_before_ms = max(self.erased_before_ms, self._present(now_ms))
        self.reset_before_ms, self.newest_ms, self.lags = 0, 0, {}

    def reset(self, now_ms: int) -> None:
        """Admit no ink that was captured until now."""
        self.reset_before_ms = self._present(now_ms)

    def place(self, signature: Signature, today_ms: int) -> None:
        """Set when a signature was written, and whether that was before an erasure or a reset.

        `today_ms` bounds what is possible where the gate's own clock is not set.
        """
        captured_ms, received_ms = signature.captured_at_ms, signature.received_at_ms
        is_live = not (signature.is_queued or signature.is_imported)
        lag_ms = (received_ms if _is_set(received_ms) else today_ms) - captured_ms
        slowness = Slowness.UNKNOWN
        # The assembler dates a signature that has no `captured_at` by its first event's arrival.
        is_undated = signature.is_queued and captured_ms == signature.started_at_ms
        if is_undated or lag_ms < -MAX_CLOCK_SKEW_MS or (is_live and lag_ms > _LONGEST_DELAY_MS):
            captured_ms = self._present(received_ms) if is_live else 0
            written_ms, slowness = captured_ms, Slowness.CERTAIN if is_live else slowness
        elif not _is_set(received_ms):
            written_ms = captured_ms
        elif is_live:
            slowness = self._watch_clock(signature.device_id, received_ms, lag_ms)
            written_ms = received_ms if slowness or lag_ms <= _ON_TIME_MS else captured_ms
        else:
            written_ms = min(captured_ms, received_ms)
        signature.written_at_ms = max(0, written_ms)
        if not signature.is_imported:
            captured_ms = max(0, captured_ms)
            signature.is_erased |= captured_ms < self.erased_before_ms and (
                slowness is not Slowness.CERTAIN
            )
            signature.is_stale = captured_ms < self.reset_before_ms and not slowness
        if not signature.is_erased:
            self.newest_ms = max(self.newest_ms, written_ms)

    def _present(self, now_ms: int) -> int:
        """Give the gate's time or, if its clock is not set, that of the newest signature."""
        return now_ms if _is_set(now_ms) else self.newest_ms

    def _watch_clock(self, device_id: str, received_ms: int, lag_ms: int) -> Slowness:
        """Tell a slow clock from a backlog, which comes all at once and with a shrinking lag."""
        if lag_ms <= _ON_TIME_MS and not self.lags:
            return Slowness.UNKNOWN
        till = keys.digest(device_id)[:8]
        earlier = self.lags.pop(till, None)
        if lag_ms <= _ON_TIME_MS:
            return Slowness.UNKNOWN
        lag = Lag(received_ms, lag_ms)
        # Had the date been right, this signature would have come with the earlier delivery.
        was_passed_over = earlier and received_ms - lag_ms < earlier.received_at_ms
        if earlier and was_passed_over and lag_ms >= earlier.lag_ms - _ON_TIME_MS:
            if received_ms - earlier.received_at_ms < _DELIVERY_MS:
                lag = earlier
            elif lag_ms <= earlier.lag_ms + _ON_TIME_MS or lag_ms > _YEAR_MS:
                lag.slowness = Slowness.CERTAIN
            else:
                # A link that fails again in the middle of a backlog looks the same.
                lag.slowness = Slowness.LIKELY
        self.lags = dict([*self.lags.items(), (till, lag)][-_REMEMBERED_TILLS:])
        return lag.slowness


def _is_set(time_ms: int) -> bool:
    """The clock of an embedded gate starts in 1970, and stays there unless it is told the time."""
    return time_ms > _LONGEST_DELAY_MS
