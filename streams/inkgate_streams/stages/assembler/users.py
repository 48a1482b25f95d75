"""What the assembler remembers of each user, and the timers that make the whole gate forget.

Each user has one timer row, whose key starts with the time at which it is due.
"""

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.topics import COMPACTION_LAG_MS, DAY_MS, HOUR_MS
from inkgate_streams.stages.assembler.chain import Chain
from inkgate_streams.stages.batch import Context
from inkgate_streams.stages.state import State, digest, user_key

RECEIPT_LIFETIME_MS = 7 * DAY_MS

_TIMER = b"t"
_NEVER = 2**63
# Rows that one batch may look at, so that no backlog of timers makes a commit too large.
_ROWS_PER_BATCH = 1000


class Receipt(Struct, array_like=True, gc=False):
    """Proof that a signature has had its verdict, so that events sent again are dropped.

    If it `is_whole`, `checksums` has four bytes for each event. Single samples could be worked
    out from those, so an erasure leaves only the first, which shows when the id is used again.
    """

    closed_at_ms: int
    is_whole: bool
    checksums: bytes


class User(Struct, array_like=True, gc=False):
    """`user_id` is None once the user is erased. `cursor` is where tending was broken off."""

    user_id: str | None = None
    seen_at_ms: int = 0
    newest_opened: int = 0
    tidied_at_ms: int = 0
    erased_at_ms: int = -1
    erase_sent_at_ms: int = -1
    due_ms: int = _NEVER
    cursor: bytes = b""


RECEIPT = Decoder(Receipt)
_USER = Decoder(User)


def receipt_key(user_id: str, signature_id: str) -> bytes:
    """The key of a signature's receipt."""
    return user_key(user_id) + digest(signature_id)


class Users:
    """A partition's users."""

    def __init__(self, state: State, context: Context) -> None:
        self._state = state
        self._hold_ms = round(context.policy.hold_hours * HOUR_MS)
        self._expiry_ms = round(context.lifetimes.expiry_days * DAY_MS)
        self._first_due_ms = 0

    def newest_opened(self, user_id: str) -> int:
        """The serial number at which the user's newest closed signature began."""
        return self._get(user_key(user_id)).newest_opened

    def was_erased_since(self, user_id: str, time_ms: int) -> bool:
        """Say whether the broker stored a command to erase the user at that time or later."""
        return self._get(user_key(user_id)).erase_sent_at_ms >= time_ms

    def saw(self, user_id: str, opened: int, now_ms: int, anonymously: bool = False) -> None:
        """Note that one of the user's signatures was closed."""
        key = user_key(user_id)
        user = self._get(key)
        user.user_id, user.seen_at_ms = user.user_id if anonymously else user_id, now_ms
        user.newest_opened = max(user.newest_opened, opened)
        wait_ms = min(self._hold_ms, self._expiry_ms, RECEIPT_LIFETIME_MS)
        self._save(key, user, min(user.due_ms, now_ms + wait_ms))

    def erase(self, user_id: str, sent_at_ms: int, now_ms: int) -> None:
        """Forget the user's id at once, and the checksums of their events in the next batch."""
        key = user_key(user_id)
        user = self._get(key)
        user.user_id, user.erased_at_ms, user.cursor = None, now_ms, b""
        user.erase_sent_at_ms = sent_at_ms
        self._save(key, user, min(user.due_ms, now_ms))

    def tend(self, chain: Chain) -> None:
        """Serve the timers that are due. This comes first in a batch, as it scans the table."""
        if chain.now_ms < self._first_due_ms:
            return
        self._first_due_ms = _NEVER
        budget = _ROWS_PER_BATCH
        for timer, _ in self._state.scan(_TIMER, limit=_ROWS_PER_BATCH + 1):
            due_ms, key = int.from_bytes(timer[1:9]), timer[9:]
            if due_ms > chain.now_ms or budget <= 0:
                self._first_due_ms = min(self._first_due_ms, due_ms)
                break
            budget -= 1 + self._tend(key, chain, budget)

    def _tend(self, key: bytes, chain: Chain, budget: int) -> int:
        user, now_ms = self._get(key), chain.now_ms
        if user.user_id is not None and user.seen_at_ms + self._expiry_ms <= now_ms:
            chain.order(user.user_id, "erase")
            chain.outputs.facts.append("expire")
            user.user_id, user.erased_at_ms, user.cursor = None, now_ms, b""

        receipts = self._state.scan(key, after=user.cursor, limit=budget)
        for row_key, row in receipts:
            receipt = RECEIPT.decode(row)
            if receipt.closed_at_ms + RECEIPT_LIFETIME_MS <= now_ms:
                self._state.delete(row_key)
            elif receipt.is_whole and receipt.closed_at_ms <= user.erased_at_ms:
                self._state.put(
                    row_key, Receipt(receipt.closed_at_ms, False, receipt.checksums[:4])
                )
        if len(receipts) == budget:
            user.cursor = receipts[-1][0]
            self._save(key, user, now_ms)
        else:
            user.cursor = b""
            self._finish_tending(key, user, chain)
        return len(receipts)

    def _finish_tending(self, key: bytes, user: User, chain: Chain) -> None:
        moments = [user.seen_at_ms + RECEIPT_LIFETIME_MS]
        if user.user_id is not None:
            moments += [user.seen_at_ms + self._hold_ms, user.seen_at_ms + self._expiry_ms]
            if user.tidied_at_ms < user.seen_at_ms + self._hold_ms:
                chain.order(user.user_id, "tidy")
        if user.erased_at_ms >= user.tidied_at_ms:
            self._state.purge(key)
        if user.erased_at_ms >= 0:
            # Kafka compacts a segment only once a later record closes it. On a quiet partition
            # of enrol-ready, the tombstone of a user who cannot exist is that record.
            closing_ms = user.erased_at_ms + COMPACTION_LAG_MS
            moments.append(closing_ms)
            if user.tidied_at_ms < closing_ms <= chain.now_ms:
                chain.order("", "erase")
        user.tidied_at_ms = chain.now_ms
        self._save(key, user, min((m for m in moments if m > chain.now_ms), default=_NEVER))

    def _get(self, key: bytes) -> User:
        return self._state.get(key, _USER) or User()

    def _save(self, key: bytes, user: User, due_ms: int) -> None:
        if due_ms != user.due_ms:
            if user.due_ms != _NEVER:
                self._state.delete(_TIMER + user.due_ms.to_bytes(8) + key)
            if due_ms != _NEVER:
                self._state.put(_TIMER + due_ms.to_bytes(8) + key, None)
            user.due_ms = due_ms
        self._first_due_ms = min(self._first_due_ms, due_ms)
        if due_ms == _NEVER:
            self._state.delete(key)
        else:
            self._state.put(key, user)
