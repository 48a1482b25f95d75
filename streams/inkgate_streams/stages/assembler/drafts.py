"""A partition's open signatures, and the limits on them.

When a partition is full, the till that holds the most gives way, so that a till which floods it
harms no other.
"""

import logging
from collections import Counter, OrderedDict

from inkgate_schemas import limits
from inkgate_schemas.events import PenSamples
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.draft import Draft
from inkgate_streams.stages.assembler.receipts import RefusedError
from inkgate_streams.stages.state import State

log = logging.getLogger(__name__)


class Drafts:
    """All of a partition's drafts, which are the signatures whose events are still arriving.

    `open` maps user and signature ids to drafts, the one that has been silent longest first.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self.open: OrderedDict[tuple[str, str], Draft] = OrderedDict()
        self._by_user: dict[str, dict[Draft, None]] = {}
        self._by_till: dict[str, dict[Draft, None]] = {}
        self._unsaved: dict[Draft, None] = {}
        self._size = 0
        for draft in sorted(self._load(), key=lambda draft: draft.header.touched_at_ms):
            self._index(draft)
            self._size += draft.size

    def of(self, user_id: str) -> list[Draft]:
        """List a user's open signatures."""
        return _in_order(self._by_user.get(user_id, {}))

    def make_room(self, event: PenSamples) -> Draft | None:
        """Refuse an event that would open a signature too many, or name one to close for it."""
        tills = [draft.header.device_id for draft in self._by_user.get(event.user_id, ())]
        if tills.count(event.device_id) >= limits.MAX_OPEN_PER_USER:
            reason = f"`user_id` already has {limits.MAX_OPEN_PER_USER} open signatures at the till"
            raise RefusedError("limit", reason)
        if len(self.open) < limits.MAX_OPEN_PER_PARTITION:
            return None
        busiest = max(self._by_till.values(), key=len)
        if len(busiest) <= len(self._by_till.get(event.device_id, ())) + 1:
            raise RefusedError("limit", "The partition has no room for another open signature")
        return min(busiest, key=_age)

    def begin(self, draft: Draft) -> None:
        """Let a new signature replace those that its user or its till's guest left open."""
        till = draft.header.device_id
        for earlier in self._by_user.get(draft.header.user_id, ()):
            is_stranger = earlier.header.is_guest and earlier.header.device_id != till
            if not earlier.header.is_replaced and not is_stranger:
                earlier.header.is_replaced = True
                self._unsaved[earlier] = None

    def add(self, draft: Draft, event: PenSamples, packed: bytes) -> Draft | None:
        """Take an event, and return a signature to close, if any.

        That is its own, once whole or too long. If the partition holds too much ink, it is the
        largest signature of the till that holds the most.
        """
        draft.add(event, packed)
        self._size += len(packed)
        if draft.samples > limits.MAX_SAMPLES or (draft.has_last and draft.is_whole):
            return draft
        if len(draft.checksums) == 1:
            self._index(draft)
        self.open.move_to_end(draft.name)
        self._unsaved[draft] = None
        if self._size <= limits.MAX_OPEN_BYTES_PER_PARTITION:
            return None
        held = Counter({till: sum(d.size for d in own) for till, own in self._by_till.items()})
        return max(self._by_till[held.most_common(1)[0][0]], key=lambda d: (d.size, _age(d)))

    def silent_since(self, time_ms: int) -> list[Draft]:
        """List the signatures that have had no event after a time."""
        drafts: dict[Draft, None] = {}
        for draft in self.open.values():
            if draft.header.touched_at_ms > time_ms:
                break
            drafts[draft] = None
        return _in_order(drafts) if drafts else []

    def set_back(self, now_ms: int) -> None:
        """Bring the signatures' times back to the present, so that they still time out."""
        for draft in self.open.values():
            header = draft.header
            header.started_at_ms = min(header.started_at_ms, now_ms)
            header.received_at_ms = min(header.received_at_ms, now_ms)
            header.touched_at_ms = min(header.touched_at_ms, now_ms)
            self._unsaved[draft] = None

    def close(self, draft: Draft) -> list[PenSamples]:
        """Forget a signature, and return its events in order."""
        if self.open.pop(draft.name, None):  # One that came whole was never open.
            header = draft.header
            for index, name in ((self._by_user, header.user_id), (self._by_till, header.device_id)):
                del index[name][draft]
                if not index[name]:
                    del index[name]
            self._unsaved.pop(draft, None)
        self._size -= draft.size
        return draft.close(self._state)

    def save(self) -> None:
        """Write what this batch added to the signatures that it leaves open."""
        for draft in self._unsaved:
            draft.save(self._state)
        self._unsaved.clear()

    def _index(self, draft: Draft) -> None:
        header = draft.header
        self.open[draft.name] = draft
        self._by_user.setdefault(header.user_id, {})[draft] = None
        self._by_till.setdefault(header.device_id, {})[draft] = None

    def _load(self) -> list[Draft]:
        drafts = []
        for key, row in [*self._state.scan(keys.OPEN)]:
            try:
                drafts.append(Draft.load(self._state, key, row))
            except (ValueError, LookupError):
                log.error("An open signature is dropped, because its rows cannot be decoded")
                self._state.delete(key)
                self._state.delete_all(key[len(keys.OPEN) : -16] + keys.DRAFT + key[-16:])
        return drafts


def _age(draft: Draft) -> tuple[int, str, str]:
    return draft.header.received_at_ms, draft.header.user_id, draft.header.signature_id


def _in_order(drafts: dict[Draft, None]) -> list[Draft]:
    """Sort by what is stored, so that the order is the same after a restart."""
    return sorted(drafts, key=_age)
