"""How far a partition's input has come in time."""

from msgspec.msgpack import decode

from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import Store, pack


class InputTime:
    """A partition's time. It moves with the records, so a backlog times nothing out."""

    def __init__(self, store: Store) -> None:
        self._store = store
        rows = store.get_all([keys.CLOCK, keys.SET_BACK])
        self.now_ms, self.set_back_ms = (decode(row, type=int) if row else 0 for row in rows)

    def time_of(self, timestamp_ms: int, latest_ms: int) -> int:
        """Say when a record was stored: at its timestamp, unless a wrong clock made that."""
        is_credible = self.now_ms - MAX_CLOCK_SKEW_MS <= timestamp_ms <= latest_ms
        return timestamp_ms if is_credible else self.now_ms

    def set_back(self, latest_ms: int) -> bool:
        """Return to the present from a time that is yet to come, and say whether it had to."""
        if is_ahead := max(self.now_ms, self.set_back_ms) > latest_ms:
            self.set_back_ms = latest_ms - MAX_CLOCK_SKEW_MS
            self.now_ms = min(self.now_ms, self.set_back_ms)
            self._store.apply({keys.SET_BACK: pack(self.set_back_ms)})
        return is_ahead

    def save(self) -> None:
        """Write the time."""
        self._store.apply({keys.CLOCK: pack(self.now_ms)})
