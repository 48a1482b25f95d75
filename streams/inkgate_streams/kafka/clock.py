"""The time by which a partition runs its timers, which no single wrong clock can move or stop."""

import time

from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS


class TrustedClock:
    """A partition's time on Kafka, which counts on from its stored time by the monotonic clock.

    It leaps ahead, as it must after an outage, only to a time that both the broker's clock and this
    machine's have reached. A new partition starts from the later of the two, because a start that
    is too early would make its first users expire too soon.
    """

    def __init__(self, stored_ms: int, broker_ms: int) -> None:
        self._offset_ms = (stored_ms or max(broker_ms, _wall_ms())) - _monotonic_ms()
        self.heard(broker_ms)

    def heard(self, broker_ms: int) -> None:
        """Take the time at which the broker has just stored something."""
        self._offset_ms = max(self._offset_ms, min(broker_ms, _wall_ms()) - _monotonic_ms())

    def now_ms(self) -> int:
        """Give a time that has surely been reached."""
        return _monotonic_ms() + self._offset_ms

    def latest_ms(self) -> int:
        """Give the latest timestamp that a record can credibly have."""
        return max(self.now_ms(), _wall_ms()) + MAX_CLOCK_SKEW_MS


def _wall_ms() -> int:
    return time.time_ns() // 10**6


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 10**6
