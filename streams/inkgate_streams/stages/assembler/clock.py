"""A partition's clock, which follows the timestamps of its records and never goes back."""

from msgspec.msgpack import Decoder

from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import Store, pack

_TIME = Decoder(int)


def stored_time_ms(store: Store) -> int:
    """Read the time at which a partition last changed, or 0 if it is new."""
    row = store.get(keys.CLOCK)
    return _TIME.decode(row) if row else 0


class Clock:
    """A partition's time. It moves with the records, so a backlog times nothing out."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.now_ms = stored_time_ms(store)

    def time_of(self, timestamp_ms: int, latest_ms: int) -> int:
        """Say when a record was stored: at its timestamp, unless a wrong clock made that."""
        is_credible = self.now_ms - MAX_CLOCK_SKEW_MS <= timestamp_ms <= latest_ms
        return timestamp_ms if is_credible else self.now_ms

    def save(self) -> None:
        """Write the time."""
        self._store.apply({keys.CLOCK: pack(self.now_ms)})
