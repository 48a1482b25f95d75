"""The embedded gate's outputs, kept in its store for as long as the topics would keep them.

Each stream numbers its entries, and has these rows:

    "f", stream                    its `Head`
    "f", stream, number            an `Entry`, which names a user by their key and holds no ink
    user's key, "f", kind, number  the entry's value, which goes with the user at an erasure

The value of a change of triplet is the triplet *before* it. What stood at any point is therefore
the next such value, or else the triplet in the user's record, of which no second copy is kept.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct, json
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from inkgate_core.policy import Policy
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import EnrolReady
from inkgate_schemas.feed import Kind
from inkgate_streams.gateway.outputs.pages import Stream
from inkgate_streams.stages import keys
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.messages import Signature
from inkgate_streams.stages.state import State, Store
from inkgate_streams.stages.stored_ink import encode_with_ink, pack_ink, unpack_ink
from inkgate_streams.stages.verdicts import ink_to_verify, judged_event

Number = Annotated[int, Meta(ge=0, le=2**62)]

_HEADS = {Stream.FEED: keys.FEED, Stream.VERDICTS: keys.VERDICTS}
_VALUES = {"signature": b"s", "triplet": b"t", "withdrawn": b"t", "verdict": b"v"}
_PERIODS_MS = {
    stream: int(str(topic.config["retention.ms"]))
    for stream, topic in ((Stream.FEED, topics.JUDGED), (Stream.VERDICTS, topics.QUALITY))
}
_SEGMENT_MS = topics.HOUR_MS // 2
# Entries outlast their period by this, so as not to expire under a reader who has just begun.
_GRACE_MS = topics.HOUR_MS // 4
_EXPIRED_AT_ONCE = 1000


class Segment(Struct, array_like=True, gc=False):
    """Entries from the number `first` on, which one `run` of a gateway wrote within half an hour.

    A cursor names the run, so it fits no other folder, nor an older copy of this one.
    """

    run: bytes
    first: int
    began_ms: int


class Head(Struct, array_like=True, gc=False):
    """The numbers of a stream's oldest entry and of its next one, and its segments in order."""

    oldest: int
    next: int
    segments: list[Segment]

    def spans(self) -> Iterator[tuple[Segment, int]]:
        """Yield each segment with the number at which it ends."""
        ends = [segment.first for segment in self.segments[1:]]
        return zip(self.segments, [*ends, self.next], strict=True)

    def first_since(self, time_ms: int) -> int:
        """Give the number from which entries may be as new as some time."""
        firsts = (each.first for each in self.segments if each.began_ms + _SEGMENT_MS > time_ms)
        return max(self.oldest, next(firsts, self.next))


class Entry(Struct, array_like=True, omit_defaults=True, gc=False):
    """One output. A withdrawal has to outlive an erasure, so it holds its user's id and version."""

    kind: Kind
    user_key: bytes
    user_id: str = ""
    version: int = 0


class Value(Struct, array_like=True, gc=False):
    """A user's event as JSON, which is None where they had no triplet.

    Its signatures may be packed in `inks` instead, where they take a fifth of the room. Writing
    them as JSON would cost the gate a tenth of its rate.
    """

    user_id: str
    event: bytes | None
    inks: list[bytes] = []
    session_id: str | None = None

    def whole(self, kind: Kind) -> "Value":
        """Give the value with its signatures in its event."""
        if not (self.event and self.inks):
            return self
        inks = [*map(unpack_ink, self.inks)]
        if kind == "signature":
            return Value(self.user_id, judged_event(self.event, inks[0], self.session_id))
        return Value(self.user_id, encode_with_ink(json.decode(self.event) | {"signatures": inks}))


_HEAD, _ENTRY, _VALUE = Decoder(Head), Decoder(Entry), Decoder(Value)


class KeptOutputs:
    """The outputs in one store. `keep` is the stage that writes them, and the rest reads them."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self.store = store
        self._policy = policy
        self._run = secrets.token_bytes(8)
        self._now_ms = self._sure_ms = 0

    def keep(self, batch: Batch) -> None:
        """Add a batch's outputs to its rows, and delete those that are erased or have expired."""
        state, self._now_ms = batch.state, batch.input.now_ms
        # A clock that has leapt ahead must not make a reader miss anything.
        self._sure_ms = min(self._now_ms, batch.input.sure_ms or self._now_ms)
        for key in map(keys.user_key, batch.outputs.erased):
            state.delete_all(key + keys.OUTPUT)
            state.purge(key)
        added: dict[Stream, list[tuple[Entry, Value]]] = {stream: [] for stream in Stream}
        for entry, value in self._outputs_of(batch):
            added[Stream.VERDICTS if entry.kind == "verdict" else Stream.FEED] += [(entry, value)]
        for stream, entries in added.items():
            stored = state.get(_HEADS[stream])
            head = _HEAD.decode(stored) if stored else Head(0, 0, [self._segment(0)])
            has_changed = self._expire(stream, head, state)
            last = head.segments[-1]
            if entries and (last.run != self._run or self._now_ms >= last.began_ms + _SEGMENT_MS):
                head.segments.append(self._segment(head.next))
            for entry, value in entries:
                state.put(_entry_key(stream, head.next), entry)
                if value.event or entry.kind == "triplet":
                    state.put(_value_key(entry, head.next), value)
                head.next += 1
            if entries or has_changed or not stored:
                state.put(_HEADS[stream], head)

    def head(self, stream: Stream) -> Head:
        """Read a stream's head, which exists once any batch has run."""
        return _HEAD.decode(self.store.get(_HEADS[stream]) or b"")

    def start(self, stream: Stream) -> int:
        """Give the number at which a new reader begins."""
        return self.head(stream).first_since(self._sure_ms - _PERIODS_MS[stream])

    def entries(self, stream: Stream, first: int) -> Iterator[tuple[int, Entry]]:
        """Yield a stream's entries with their numbers, from one of them on."""
        for key, row in self.store.scan(_HEADS[stream], _entry_key(stream, first)):
            yield int.from_bytes(key[-8:]), _ENTRY.decode(row)

    def value_of(self, entry: Entry, number: int) -> Value | None:
        """Give the event of an entry that is no withdrawal, unless its user was erased since."""
        if (row := self.store.get(_value_key(entry, number))) is None:
            return None
        if entry.kind == "triplet":
            return self.triplet_before(entry.user_key, number + 1)
        return _VALUE.decode(row).whole(entry.kind)

    def triplet_before(self, user_key: bytes, number: int) -> Value | None:
        """Give a user's triplet as it stood before an entry of the feed."""
        prefix = user_key + keys.OUTPUT + _VALUES["triplet"]
        if replaced := next(self.store.scan(prefix, prefix + number.to_bytes(8)), None):
            return _VALUE.decode(replaced[1]).whole("triplet")
        ready = self._current_triplet(user_key)
        return Value(ready.user_id, encode_with_ink(ready)) if ready else None

    def _current_triplet(self, user_key: bytes) -> EnrolReady | None:
        with suppress(ValueError, LookupError):  # One damaged record must not stop the others.
            return Customer(State(self.store), user_key, self._policy).triplet()
        return None

    def _outputs_of(self, batch: Batch) -> Iterator[tuple[Entry, Value]]:
        """Yield what is to be kept, without the ink and verdicts that came before an erasure."""
        records, erased = batch.outputs.records, batch.outputs.erased
        verdicts = [index for index, record in enumerate(records) if record.topic is topics.QUALITY]
        judged = [each for each in batch.messages if isinstance(each, Signature) and each.verdict]
        signatures = dict(zip(verdicts, judged, strict=True))
        triplets = {user_id: Value(user_id, None) for user_id in erased}
        for index, record in enumerate(records):
            if not record.key or record.topic not in (topics.QUALITY, topics.ENROL_READY):
                continue
            user_id = record.key.decode()
            if record.value and index < erased.get(user_id, 0):
                continue
            if record.value and index in signatures:
                yield from _signature_outputs(signatures[index], record.value)
                continue
            entry = Entry("triplet", key := keys.user_key(user_id))
            if not record.value:
                version = int(dict(record.headers)[topics.VERSION_HEADER])
                entry = Entry("withdrawn", key, user_id, version)
            # The store does not have this batch's changes yet.
            yield entry, triplets.get(user_id) or _packed(user_id, self._current_triplet(key))
            triplets[user_id] = Value(user_id, record.value)

    def _expire(self, stream: Stream, head: Head, state: State) -> bool:
        """Delete some of the entries that are due, and say whether the head has changed."""
        now_ms = self._now_ms
        was_ahead = head.segments[-1].began_ms > now_ms + _GRACE_MS
        if was_ahead:  # A clock that has been put right must not leave ink waiting for its time.
            for segment in head.segments:
                segment.began_ms = min(segment.began_ms, now_ms)
        due = head.first_since(self._sure_ms - _PERIODS_MS[stream] - _GRACE_MS) - head.oldest
        if due:
            for number, entry in islice(
                self.entries(stream, head.oldest), min(due, _EXPIRED_AT_ONCE)
            ):
                state.delete(_entry_key(stream, number))
                state.delete(_value_key(entry, number))
                head.oldest = number + 1
            # A cursor at the end of an expired segment has missed nothing, and still names its run.
            head.segments = [segment for segment, end in head.spans() if end >= head.oldest]
        return was_ahead or due > 0

    def _segment(self, first: int) -> Segment:
        return Segment(self._run, first, self._now_ms)


def _packed(user_id: str, ready: EnrolReady | None) -> Value:
    if ready is None:
        return Value(user_id, None)
    return Value(user_id, encode(replace(ready, signatures=[])), [*map(pack_ink, ready.signatures)])


def _signature_outputs(signature: Signature, verdict: bytes) -> Iterator[tuple[Entry, Value]]:
    user_id, key = signature.user_id, signature.key
    if signature.is_guest:
        # With random ids, a guest's verdict counts in calibration but leads to no sale.
        key = keys.user_key(user_id := f"guest-{secrets.token_hex(16)}")
        ids = dict.fromkeys(("event_id", "user_id", "signature_id"), user_id)
        verdict = encode(json.decode(verdict) | ids)
    yield Entry("verdict", key), Value(user_id, verdict)
    if ink := ink_to_verify(signature):
        yield (
            Entry("signature", key),
            Value(user_id, verdict, [pack_ink(ink)], signature.session_id),
        )


def _entry_key(stream: Stream, number: int) -> bytes:
    return _HEADS[stream] + number.to_bytes(8)


def _value_key(entry: Entry, number: int) -> bytes:
    return entry.user_key + keys.OUTPUT + _VALUES[entry.kind] + number.to_bytes(8)
