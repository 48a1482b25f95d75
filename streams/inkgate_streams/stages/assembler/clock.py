"""How far a partition's input has come in time."""

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import Store


class InputTime(Struct, array_like=True, gc=False):
    """A partition's time. It moves with the records, so a backlog times nothing out."""

    now_ms: int = 0
    set_back_ms: int = 0  # Where it last went back to, when a wrong clock was put right.

    def time_of(self, timestamp_ms: int, latest_ms: int) -> int:
        """Say when a record was stored: at its timestamp, unless a wrong clock made that."""
        is_credible = self.now_ms - MAX_CLOCK_SKEW_MS <= timestamp_ms <= latest_ms
        return timestamp_ms if is_credible else self.now_ms

    def set_back(self, latest_ms: int) -> bool:
        """Return to the present from a time that is yet to come, and say whether it had to."""
        if is_ahead := self.now_ms > latest_ms:
            self.now_ms = self.set_back_ms = latest_ms - MAX_CLOCK_SKEW_MS
        return is_ahead


decode_time = Decoder(InputTime).decode


def stored_time(store: Store) -> InputTime:
    """Read the time at which a partition last changed, which is 0 if it is new."""
    row = store.get(keys.CLOCK)
    return decode_time(row) if row else InputTime()
