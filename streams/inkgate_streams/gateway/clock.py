"""The embedded gate's clock, which ignores a wall clock that is briefly far wrong."""

import time

from inkgate_schemas.topics import DAY_MS, HOUR_MS

# A shop may well be shut for this long.
_CREDIBLE_LEAP_MS = 30 * DAY_MS


class GuardedClock:
    """A clock that follows the wall clock, but believes a jump of over 30 days only after an hour.

    A jump that long could expire users.
    """

    def __init__(self, stored_ms: int, wall_ms: int) -> None:
        self._believed_ms = stored_ms or wall_ms
        self._believed_at_s = time.monotonic()

    def time_of(self, wall_ms: int, monotonic_s: float) -> int:
        """Give the gate's time at these readings of the machine's two clocks."""
        doubted_ms = round((monotonic_s - self._believed_at_s) * 1000)
        if abs(wall_ms - self._believed_ms) > _CREDIBLE_LEAP_MS and doubted_ms < HOUR_MS:
            return self._believed_ms + doubted_ms
        self._believed_ms, self._believed_at_s = wall_ms, monotonic_s
        return wall_ms
