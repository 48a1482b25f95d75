"""The one rule for when a signature was written, and how stored times outlast a wrong clock."""

from typing import NamedTuple

from msgspec import Struct

from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_schemas.topics import DAY_MS
from inkgate_streams.stages.timers import NEVER

# No shop is offline for so long, whereas a clock that was never set starts in 1970, 2000 or 2010.
_LONGEST_DELAY_MS = 15 * 365 * DAY_MS


class Mark(Struct, array_like=True, frozen=True, gc=False):
    """When an erasure or a reset took place. The two times differ if a clock was in doubt."""

    at_ms: int = 0  # By the gate's clock.
    at_least_ms: int = 0  # By the clock that it had before it was set back.


class Times(NamedTuple):
    """What a batch knows of the clock, besides the times of its messages."""

    today_ms: int = 0  # Stands in for the present where the gate is never told the time.
    latest_ms: int = NEVER  # Any later time is from a wrong clock.
    set_back_ms: int = 0  # The time to which the clock was last set back.
    doubted_ms: int = 0  # The time that it would be, if that was wrong and is still in doubt.

    def mark(self, now_ms: int) -> Mark:
        """Mark the present, so that the mark holds whichever clock proves right."""
        return Mark(now_ms, max(now_ms, self.doubted_ms))

    def time_of(self, mark: Mark, now_ms: int) -> int:
        """Give the latest time that a mark can stand for."""
        if mark.at_least_ms <= self.present(now_ms):
            return mark.at_least_ms
        return self.put_right(mark.at_ms)

    def put_mark_right(self, mark: Mark) -> Mark:
        """Correct a mark. Its second time may have been wrong while its first was right."""
        at_ms = self.put_right(mark.at_ms)
        return Mark(at_ms, max(at_ms, self.put_right(mark.at_least_ms)))

    def put_right(self, time_ms: int) -> int:
        """Replace a time that is yet to come by the last moment at which it can have been noted."""
        return time_ms if time_ms <= self.latest_ms else self.set_back_ms

    def present(self, now_ms: int) -> int:
        """Give the gate's time or, if it has never been told one, the computer's."""
        return now_ms if is_set(now_ms) else max(now_ms, self.today_ms)

    def written_at_ms(
        self, arrived_ms: int, age_ms: float | None, captured_ms: int | None, *, is_live: bool
    ) -> int | None:
        """Say when a signature was written, or None if it is as new as can be.

        That is its arrival less its age, or else its date unless that is impossible. Ink that was
        stored before it was sent, and has neither, is older than any other.
        """
        if age_ms is not None and age_ms <= arrived_ms:
            return round(arrived_ms - age_ms)
        if age_ms is not None and is_set(arrived_ms):
            return 0
        if captured_ms is not None:
            delay_ms = (present_ms := self.present(arrived_ms)) - captured_ms
            if -MAX_CLOCK_SKEW_MS <= delay_ms <= (_LONGEST_DELAY_MS if is_live else NEVER):
                return max(0, min(captured_ms, present_ms))
        return None if is_live else 0


def is_set(time_ms: int) -> bool:
    """The clock of an embedded gate starts in 1970, and stays there unless it is told the time."""
    return time_ms > _LONGEST_DELAY_MS
