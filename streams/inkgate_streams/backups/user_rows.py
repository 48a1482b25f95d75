"""All the rows of one user in a backup, which a restore moves as a whole."""

from contextlib import suppress

from inkgate_core.quality.model import Model
from inkgate_schemas.events import Command
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.draft import Draft
from inkgate_streams.stages.assembler.users import decode_user
from inkgate_streams.stages.batch import NEVER
from inkgate_streams.stages.state import MemoryStore, State, pack


class UserRows:
    """The rows under a user's key, with those of the index of their open signatures.

    `user_id` is None if no row tells it, as is so after an erasure.
    """

    def __init__(self, key: bytes, rows: dict[bytes, bytes], user_id: str | None = None) -> None:
        self.key, self.rows = key, rows
        self._user = decode_user(rows.get(key))
        self.user_id = user_id or self._user.user_id or self._id_in_open_signatures()

    @property
    def has_ink(self) -> bool:
        """Whether a signature is kept, be it open or finished."""
        return any(key.startswith((self.key + keys.INK, keys.OPEN)) for key in self.rows)

    @property
    def recency(self) -> tuple[bool, int]:
        """What ranks copies of a user from several partitions. The one in use is the highest."""
        user = self._user
        return user.user_id is not None, max(user.seen_at_ms, user.erased_at_ms)

    def with_timer(self) -> dict[bytes, bytes]:
        """Give the rows, and the one in the index of timers that goes with them."""
        if self._user.due_ms == NEVER:
            return self.rows
        return self.rows | {keys.TIMER + self._user.due_ms.to_bytes(8) + self.key: pack(None)}

    def follow_erasure(self, erased_at_ms: int) -> bool:
        """Say whether the rows are from after an erasure, so that it must not be repeated."""
        user = self._user
        has_signed_since = user.seen_at_ms > erased_at_ms + MAX_CLOCK_SKEW_MS
        return has_signed_since or user.erased_at_ms >= erased_at_ms

    def erased(self, at_ms: int, model: Model) -> "UserRows":
        """Give what the stages leave of the rows when they erase the user."""
        # An erasure leaves no id in the rows, so any id can stand in for one that is not known.
        user_id = self.user_id or "unknown"
        key, store = keys.user_key(user_id), MemoryStore()
        store.apply({name.replace(self.key, key): row for name, row in self.rows.items()})
        gate = EmbeddedGate(model=model, store=store)
        gate.send([Command(user_id, "erase")], max(at_ms, self._user.seen_at_ms))
        left = {name.replace(key, self.key): row for name, row in store.scan(key)}
        return UserRows(self.key, left, self.user_id)

    def _id_in_open_signatures(self) -> str | None:
        (state := State(MemoryStore())).apply(self.rows)
        for key, row in state.scan(keys.OPEN):
            with suppress(ValueError, LookupError):
                return Draft.load(state, key, row).header.user_id
        return None
