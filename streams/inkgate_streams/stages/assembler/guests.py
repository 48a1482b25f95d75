"""The receipts of guests' signatures, which belong to no user and last for one to two hours."""

from itertools import islice

from inkgate_schemas.topics import HOUR_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import State


class GuestReceipts:
    """A partition's receipts for guests. Keys begin with the hour, so old ones need no timers."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._swept_hour = 0
        self._cursor = b""

    def find(self, user_id: str, signature_id: str, now_ms: int) -> bytes | None:
        """Read a receipt of this hour or the one before."""
        times_ms = (now_ms, max(0, now_ms - HOUR_MS))
        rows = self._state.get_all([guest_receipt_key(user_id, signature_id, t) for t in times_ms])
        return rows[0] or rows[1]

    def sweep(self, now_ms: int, budget: int) -> bool:
        """Delete up to `budget` receipts that are too old, and say whether more are left."""
        if (hour := now_ms // HOUR_MS - 1) <= self._swept_hour:
            return False
        rows = islice(self._state.scan(keys.GUEST, self._cursor), budget)
        old = [key for key, _ in rows if key < _prefix(hour)]
        self._state.apply(dict.fromkeys(old))
        if len(old) == budget:
            self._cursor = old[-1]
            return True
        self._swept_hour = hour
        return False


def guest_receipt_key(user_id: str, signature_id: str, now_ms: int) -> bytes:
    """Give the key for a receipt that is written now."""
    return _prefix(now_ms // HOUR_MS) + keys.digest(f"{len(user_id)} {user_id}{signature_id}")


def _prefix(hour: int) -> bytes:
    return keys.GUEST + hour.to_bytes(4)
