"""The gate's clock, for a worker's partition and for the embedded gate alike.

The time follows the machine's clock, forwards and back, so it is right as soon as that is. On
Kafka it follows only where the broker's clock agrees. Expiry destroys data, so it runs by a second
time, the sure one, which takes a leap into account only after the gate has run with it for a week.
"""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct
from msgspec.msgpack import decode

from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_schemas.topics import DAY_MS, HOUR_MS
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.clock import InputTime
from inkgate_streams.stages.dating import is_set
from inkgate_streams.stages.state import Changes, Store, pack

log = logging.getLogger(__name__)

TRIAL_MS = 7 * DAY_MS
_SAVE_EVERY_MS = 10 * 60_000
# A worker hears the broker's time only from a commit.
_ASK_EVERY_MS = 10_000


class Machine(NamedTuple):
    """A machine's two clocks."""

    wall_ms: Callable[[], int] = lambda: time.time_ns() // 10**6
    monotonic_ms: Callable[[], int] = lambda: time.monotonic_ns() // 10**6


class _Sure(Struct, array_like=True):
    sure_ms: int
    on_trial_ms: int = 0  # The leap that is in doubt.
    wait_ms: int = 0  # How much longer the gate must run with it.


class GateClock:
    """One partition's clock. Each time is kept as its distance from the monotonic clock."""

    def __init__(
        self,
        store: Store,
        lifetimes: Lifetimes,
        broker_ms: int | None = None,
        machine: Machine | None = None,
    ) -> None:
        self._machine = machine or Machine()
        self._saved_at = started = self._machine.monotonic_ms()
        # A shop is shut for a long weekend, and a tenth of the period does an expiry little harm.
        self._leap_ms = max(HOUR_MS, min(4 * DAY_MS, lifetimes.expiry_ms // 10))
        self._broker = None if broker_ms is None else broker_ms - started
        if not is_set(stored_ms := InputTime(store).now_ms):
            # A start that is too early would make the first customers expire too soon.
            stored_ms = max(self._machine.wall_ms(), broker_ms or 0)
        row = store.get(keys.SURE)
        sure = decode(row, type=_Sure) if row else _Sure(stored_ms)
        if broker_ms and 0 < broker_ms - stored_ms <= self._leap_ms:
            # The partition has lain idle. Its old time must not side with a machine that is slow.
            stored_ms = broker_ms
        self._now, self._sure = stored_ms - started, sure.sure_ms - started
        self._on_trial_ms, self._trial_ends = sure.on_trial_ms, started + sure.wait_ms
        self._is_saved = row is not None
        self.is_expiry_paused = False
        self.now_ms()

    def heard(self, broker_ms: int) -> None:
        """Take the time at which the broker has just stored something."""
        self._broker = broker_ms - self._machine.monotonic_ms()

    def now_ms(self) -> int:
        """Give the time: the middle one of the machine's, the broker's and its own count."""
        monotonic_ms = self._machine.monotonic_ms()
        wall = self._machine.wall_ms() - monotonic_ms
        now = sorted((self._now, wall, wall if self._broker is None else self._broker))[1]
        if now < self._now - MAX_CLOCK_SKEW_MS:
            log.warning("The clock has been set back by %s", _span(self._now - now))
        self._now = now
        self._weigh(now - self._sure, monotonic_ms)
        return monotonic_ms + now

    def latest_ms(self) -> int:
        """Give the latest time that a record or a row can credibly have."""
        return max(self.now_ms(), self._machine.wall_ms()) + MAX_CLOCK_SKEW_MS

    def sure_ms(self) -> int:
        """Give the time without the leaps that are still in doubt."""
        return self._machine.monotonic_ms() + self._sure

    def changes(self) -> Changes:
        """Give the clock's own row, if it is time to store that."""
        monotonic_ms = self._machine.monotonic_ms()
        disagrees = abs(self._machine.wall_ms() - monotonic_ms - self._now) > MAX_CLOCK_SKEW_MS
        due = self._saved_at + (_ASK_EVERY_MS if disagrees else _SAVE_EVERY_MS)
        if self._is_saved and monotonic_ms < due:
            return {}
        self._is_saved, self._saved_at = True, monotonic_ms
        wait_ms = max(0, self._trial_ends - monotonic_ms)
        return {keys.SURE: pack(_Sure(self.sure_ms(), self._on_trial_ms, wait_ms))}

    def _weigh(self, lead_ms: int, monotonic_ms: int) -> None:
        """Believe a small step at once, and a leap or a step back once it has stood its trial."""
        if -MAX_CLOCK_SKEW_MS <= lead_ms <= self._leap_ms:
            self._is_saved &= abs(lead_ms) <= MAX_CLOCK_SKEW_MS and not self._on_trial_ms
            self._sure, self._on_trial_ms = self._now, 0
        elif not self._on_trial_ms or monotonic_ms >= self._trial_ends:
            # A leap that came during the trial of another has a trial of its own.
            self._sure += sorted((0, self._on_trial_ms, lead_ms))[1]
            self._on_trial_ms, self._trial_ends = self._now - self._sure, monotonic_ms + TRIAL_MS
            self._is_saved = False
        is_paused = self._now - self._sure > self._leap_ms
        if is_paused and not self.is_expiry_paused:
            log.warning(
                "The clock has leapt ahead by %s. Nobody expires on account of that until the gate "
                "has run for a week. If the clock is wrong, put it right.",
                _span(self._now - self._sure),
            )
        self.is_expiry_paused = is_paused


def _span(span_ms: int) -> str:
    return f"{span_ms / DAY_MS:.1f} days" if span_ms >= DAY_MS else f"{span_ms // 60_000} minutes"
