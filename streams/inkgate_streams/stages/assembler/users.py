"""What the assembler remembers of each user, and the timers that make the whole gate forget.

Each user has one timer row, whose key starts with the time at which it is due.
"""

from itertools import islice

from msgspec import Struct, field
from msgspec.msgpack import Decoder

from inkgate_schemas.topics import COMPACTION_LAG_MS, DAY_MS, HOUR_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.receipts import RECEIPT_LIFETIME_MS, decode_receipt
from inkgate_streams.stages.assembler.timeline import Timeline
from inkgate_streams.stages.batch import NEVER, Batch, Context
from inkgate_streams.stages.messages import Action, CommandMessage, Signature
from inkgate_streams.stages.state import State


class UserRow(Struct, array_like=True, gc=False):
    """A user's own row. `user_id` is None once the user is erased.

    The latest erasure also covers records stamped up to `erased_until_ms`, unless they are pen
    samples from the offset `erased_before_offset` on. `cursor` is the receipt at which a timer
    that had too many to look at goes on. A user `was_known` if an erasure found anything of them.
    An erased user's row lasts as long as an idle user's, so that late ink is still kept out.
    """

    user_id: str | None = None
    seen_at_ms: int = 0
    timer_ran_at_ms: int = 0
    erased_at_ms: int = -1
    erased_until_ms: int = -1
    erased_before_offset: int = 0
    due_ms: int = NEVER
    cursor: bytes = b""
    was_known: bool = False
    imported_at_ms: int = 0
    timeline: Timeline = field(default_factory=Timeline)


_USER = Decoder(UserRow)


def decode_user(row: bytes | None) -> UserRow:
    """Read a user's row. A damaged one starts afresh, so that it cannot hold up an erasure."""
    try:
        return _USER.decode(row) if row else UserRow()
    except ValueError:
        return UserRow()


class Users:
    """A partition's users. No timer is due before `first_due_ms`."""

    def __init__(self, state: State, context: Context) -> None:
        self._state = state
        self._expiry_ms = round(context.lifetimes.expiry_days * DAY_MS)
        self._hold_ms = round((context.policy.hold_hours or 0) * HOUR_MS) or self._expiry_ms
        self._today_ms = context.today_ms
        self.first_due_ms = 0

    def get(self, key: bytes) -> UserRow:
        """Read a user's row."""
        return decode_user(self._state.get(key))

    def note_signature(self, key: bytes, signature: Signature, now_ms: int) -> None:
        """Note a user's signature, and place it in time. An erased one leaves only its receipt."""
        user = self.get(key)
        user.timeline.place(signature, self._today_ms())
        user.user_id = user.user_id if signature.is_erased else signature.user_id
        user.seen_at_ms = now_ms
        if signature.is_imported:
            user.imported_at_ms = now_ms
        wait_ms = min(self._hold_ms, self._expiry_ms, RECEIPT_LIFETIME_MS)
        self._save(key, user, min(user.due_ms, now_ms + wait_ms))

    def reset(self, key: bytes, now_ms: int) -> None:
        """Note that a user enrols afresh from now on."""
        user = self.get(key)
        user.timeline.reset(now_ms)
        self._save(key, user, user.due_ms)

    def erase(self, key: bytes, now_ms: int, until_ms: int, before_offset: int) -> None:
        """Forget the user's id at once, and have their timer drop the checksums of their events."""
        user = self.get(key)
        user.was_known |= user.user_id is not None
        user.user_id, user.erased_at_ms, user.cursor = None, now_ms, b""
        user.erased_until_ms, user.erased_before_offset = until_ms, before_offset
        user.timeline.erase(now_ms)
        self._save(key, user, min(user.due_ms, now_ms))

    def run_timers(self, now_ms: int, budget: int, batch: Batch) -> int:
        """Run the timers that are due, within a budget of rows, and return what is left of it."""
        timers = self._state.scan(keys.TIMER, keys.TIMER + self.first_due_ms.to_bytes(8))
        due: list[tuple[int, bytes]] = []
        self.first_due_ms = NEVER
        for timer, _ in timers:
            due_ms = int.from_bytes(timer[1:9])
            if due_ms > now_ms or len(due) == budget:
                self.first_due_ms = due_ms
                break
            due.append((due_ms, timer))
        for due_ms, timer in due:
            if budget <= 0:
                self.first_due_ms = min(self.first_due_ms, due_ms)
                break
            self._state.delete(timer)
            budget -= 1 + self._run_timer(timer[9:], now_ms, budget, batch)
        return budget

    def _run_timer(self, key: bytes, now_ms: int, budget: int, batch: Batch) -> int:
        """Expire a user or their receipts if due, and count the receipts that were looked at."""
        user = self.get(key)
        if user.due_ms <= now_ms:
            self._state.delete(keys.TIMER + user.due_ms.to_bytes(8) + key)
            user.due_ms = NEVER
        if user.user_id is not None and user.seen_at_ms + self._expiry_ms <= now_ms:
            _add_command(batch, user.user_id, "erase", now_ms)
            batch.outputs.facts.append("expire")
            user.user_id, user.erased_at_ms, user.cursor = None, now_ms, b""
            user.timeline = Timeline()

        receipts = [*islice(self._state.scan(key + keys.RECEIPT, user.cursor), budget)]
        for row_key, row in receipts:
            receipt = decode_receipt(row)
            if receipt.closed_at_ms + RECEIPT_LIFETIME_MS <= now_ms:
                self._state.delete(row_key)
            elif receipt.closed_at_ms <= user.erased_at_ms:
                bare = receipt.without_samples()
                if bare != receipt:
                    self._state.put(row_key, bare)
        if len(receipts) == budget:
            user.cursor = receipts[-1][0] + b"\0"
            self._save(key, user, now_ms)
        else:
            user.cursor = b""
            self._set_next_timer(key, user, now_ms, batch)
        return len(receipts)

    def _set_next_timer(self, key: bytes, user: UserRow, now_ms: int, batch: Batch) -> None:
        moments = [user.seen_at_ms + RECEIPT_LIFETIME_MS]
        if user.user_id is not None:
            moments += [user.seen_at_ms + self._hold_ms, user.seen_at_ms + self._expiry_ms]
            if user.timer_ran_at_ms < user.seen_at_ms + self._hold_ms:
                _add_command(batch, user.user_id, "tidy", now_ms)
        if user.timeline.erased_before_ms:
            moments.append(user.erased_at_ms + self._expiry_ms)
        if user.erased_at_ms >= user.timer_ran_at_ms:
            self._state.purge(key)
        if user.erased_at_ms >= 0:
            # Kafka compacts a segment only once a later record closes it. On a quiet partition
            # of enrol-ready, the tombstone of a user who cannot exist is that record.
            closing_ms = user.erased_at_ms + COMPACTION_LAG_MS
            moments.append(closing_ms)
            if user.timer_ran_at_ms < closing_ms <= now_ms:
                _add_command(batch, "", "erase", now_ms)
        user.timer_ran_at_ms = now_ms
        self._save(key, user, min((m for m in moments if m > now_ms), default=NEVER))

    def _save(self, key: bytes, user: UserRow, due_ms: int) -> None:
        if due_ms != user.due_ms:
            if user.due_ms != NEVER:
                self._state.delete(keys.TIMER + user.due_ms.to_bytes(8) + key)
            if due_ms != NEVER:
                self._state.put(keys.TIMER + due_ms.to_bytes(8) + key, None)
            user.due_ms = due_ms
        self.first_due_ms = min(self.first_due_ms, due_ms)
        if due_ms == NEVER:
            self._state.delete(key)
        else:
            self._state.put(key, user)


def _add_command(batch: Batch, user_id: str, action: Action, now_ms: int) -> None:
    batch.messages.append(CommandMessage(user_id=user_id, command=action, received_at_ms=now_ms))
