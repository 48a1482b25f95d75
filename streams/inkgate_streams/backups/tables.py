"""The tables that a restore makes of a backup, one for each partition of its target."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct
from msgspec.msgpack import Decoder, decode

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_schemas.topics import DAY_MS
from inkgate_streams.backups.archive import (
    customer_in,
    erased_at_ms,
    follows_erasures,
    groups_in,
    is_from_the_future,
)
from inkgate_streams.backups.erasures import Erasure
from inkgate_streams.backups.file import Backup
from inkgate_streams.kafka.checkpoint import Progress
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.old_formats.left_overs import decode_left_over
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.carried import decode_carried
from inkgate_streams.stages.assembler.draft import Draft
from inkgate_streams.stages.assembler.receipts import drop_samples
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.dating import Mark, Times
from inkgate_streams.stages.indexing import timers_of
from inkgate_streams.stages.messages import Stored
from inkgate_streams.stages.record import VERSIONS_IN_A_LIFETIME, Bucket, decode_bucket, read_row
from inkgate_streams.stages.records import ENVELOPE_BYTES
from inkgate_streams.stages.state import Changes, Overlay, State, Store, pack
from inkgate_streams.stages.timers import NEVER, Timer, Wait

_WRITE_BYTES = 2**22
# In the notes: with a user key, an erasure; with a partition and a user key, an id to publish.
_ERASURE, _PUBLISH = b"e", b"a"


class _Listed(Struct, array_like=True):
    """A user's erasures in the list, and whether the backup has anything of them."""

    times_ms: list[int] = []
    user_id: str | None = None
    is_found: bool = False


_LISTED = Decoder(_Listed)


@dataclass
class Counts:
    """What a restore has done. The `unplaced` are users whose id a damaged row has lost."""

    users: int = 0
    waiting: int = 0
    erased: int = 0
    listed_but_absent: int = 0
    unplaced: int = 0


class Tables:
    """The new state that a restore builds, in one empty store for each partition.

    It keeps its `notes` in one more store, so that memory stays flat. Versions rise to the time in
    milliseconds. No user's triplet changes that often, so this is above any that was issued after
    the backup, by its source or after an earlier restore.
    """

    def __init__(
        self, stores: Sequence[Store], notes: Store, max_record_bytes: int = MAX_RECORD_BYTES
    ) -> None:
        self.counts = Counts()
        self.checkpoints: dict[int, dict[str, Progress]] = {}
        self._stores = [*stores, notes]
        *self._tables, self._notes = map(Overlay, self._stores)
        self._max_row_bytes = max_record_bytes - ENVELOPE_BYTES // 2
        self._unwritten_bytes = 0
        self._now_ms = self._version = self._floor = time.time_ns() // 10**6
        self._times = Times(latest_ms=self._now_ms, set_back_ms=self._now_ms)
        self._clock_ms, self._first_waiting_ms, self._step = 0, NEVER, 1

    def note_erasures(self, erasures: Iterable[Erasure]) -> None:
        """Take the erasures that `fill` is to apply."""
        for erasure in erasures:
            other = self._listed(erasure.user_key) or _Listed()
            listed = _Listed(
                [*other.times_ms, erased_at_ms(erasure)], erasure.user_id or other.user_id
            )
            self._write(self._notes, {_ERASURE + erasure.user_key: pack(listed)})

    def note_published(self, user_id: str, version: int) -> None:
        """Take a record that the target has on enrol-ready, which must be superseded."""
        self._version = self._floor = max(self._version, version + 1)
        self._publish_later(user_id)

    def fill(self, backup: Backup) -> None:
        """Put each row of the backup where it now belongs."""
        self._backup = backup
        if is_from_the_future(backup):
            # Either clock may be the wrong one. The gate holds that in doubt, as any step back.
            taken_at_ms, self._step = backup.header.taken_at_ms, VERSIONS_IN_A_LIFETIME
            self._times = self._times._replace(latest_ms=taken_at_ms, doubted_ms=taken_at_ms)
        for source, key, rows in groups_in(backup):
            if key.startswith(keys.USER):
                self._take_customer(source, key, rows)
            else:
                self._take_other(source, key, rows[key])
        self._flush()
        self._erase_the_absent()
        # A clock beyond the waiting input would time out the signatures that it completes.
        clock_ms = min(self._clock_ms or self._now_ms, self._first_waiting_ms)
        for table in self._tables:
            table.apply({keys.CLOCK: pack(clock_ms), keys.SET_BACK: pack(self._now_ms)})
            table.apply({keys.BUCKET: pack(Bucket(self._floor))})
            table.apply({keys.FORMAT: b"%d" % keys.TABLE_FORMAT})
            if self.counts.erased:
                table.apply({Timer(Wait.COMPACTION, self._now_ms).key: pack(None)})
        self._flush()

    def to_publish(self, number: int) -> Iterator[str]:
        """Yield the users of a partition whose triplet, or lack of one, must be published."""
        return (row.decode() for _, row in self._stores[-1].scan(_PUBLISH + number.to_bytes(4)))

    def _take_customer(self, source: int | None, key: bytes, rows: dict[bytes, bytes]) -> None:
        customer, state = customer_in(key, rows)
        listed = self._listed(key)
        user_id = customer.row.user_id or (listed and listed.user_id) or _id_in_drafts(state)
        has_ink = any(keys.kind_of(one) in (keys.INK, keys.DRAFT) for one in rows)
        if listed and source is not None:
            listed.is_found = True
            self._write(self._notes, {_ERASURE + key: pack(listed)})
        if listed and not follows_erasures(customer.row, listed.times_ms, self._backup):
            self._erase(customer, state, at_ms := min(max(listed.times_ms), self._now_ms))
            self.counts.erased, has_ink = self.counts.erased + has_ink, False
            is_recent = at_ms > min(self._backup.header.taken_at_ms, self._now_ms) - DAY_MS
            if user_id and (source is not None or is_recent):
                self._publish_later(user_id)
        numbers = self._partitions_of(user_id, source)
        if len(numbers) > 1 and has_ink:
            self.counts.unplaced += 1  # No erasure would reach all of the copies.
            return
        customer.put_times_right(self._times)
        row = customer.row
        row.version = max(self._version, row.version + self._step)
        self._floor = max(self._floor, row.version)
        if row.user_id and row.enrolment.ids:
            self._publish_later(row.user_id)
        customer.merge_into_bucket(self._now_ms)
        self.counts.users += row.user_id is not None
        customer.save()
        new = {k: v for k, v in (rows | state.changes).items() if v is not None}
        for number in numbers:
            self._place(self._tables[number], key, new)

    def _erase(self, customer: Customer, state: State, at_ms: int) -> None:
        """Erase as the stages do, with a mark that covers any input which workers read again."""
        customer.row.erasure, customer.row.erased = None, Mark()
        customer.erase(at_ms, self._times, Stored(at_ms, NEVER))
        state.delete_all(customer.key + keys.DRAFT)
        state.delete_all(keys.OPEN)
        drop_samples(state, customer.key)

    def _place(self, table: Overlay, key: bytes, rows: dict[bytes, bytes]) -> None:
        if bucket := rows.get(bucket_key := keys.BUCKET + key[-2:]):
            decode_bucket(bucket).add_to(table, bucket_key)
        rows = {k: v for k, v in rows.items() if keys.scope_of(k) is keys.Scope.CUSTOMER}
        if other := table.get(record_key := key + keys.RECORD):
            # An earlier restore gave this erased user's record to several partitions.
            if _recency(other) >= _recency(rows.get(record_key)):
                rows.pop(record_key, None)
            else:
                table.apply(dict.fromkeys(t.key for t in timers_of(key, {record_key: other})))
        self._write(table, rows | {timer.key: pack(None) for timer in timers_of(key, rows)})

    def _take_other(self, source: int, key: bytes, row: bytes) -> None:
        tables = [self._tables[number] for number in self._partitions_of(None, source)]
        match keys.scope_of(key):
            case keys.Scope.WAITING:
                self._take_waiting(source, key, row)
            case keys.Scope.SHARED if key.startswith(keys.BUCKET):
                self._floor = max(self._floor, (bucket := decode_bucket(row)).version)
                for table in tables:
                    Bucket(0, self._times.put_right(bucket.erased_at_ms)).add_to(table, key)
            case keys.Scope.SHARED:
                timers = {timer.key: pack(None) for timer in timers_of(key, {key: row})}
                for table in tables:
                    self._write(table, {key: row} | timers)
            case keys.Scope.PROGRESS if key == keys.CLOCK:
                self._clock_ms = max(self._clock_ms, decode(row, type=int))
            case keys.Scope.PROGRESS:
                self.checkpoints[source] = decode(row, type=dict[str, Progress])
            case None:
                raise InkgateError("The backup has a kind of row that this release does not know")

    def _take_waiting(self, source: int, key: bytes, row: bytes) -> None:
        is_record = key.startswith(keys.CARRIED)
        waiting = decode_carried(row) if is_record else decode_left_over(row)
        user_id, time_ms = waiting.user_id, min(getattr(waiting, "received_at_ms", 0), self._now_ms)
        if is_record:
            waiting.received_at_ms = time_ms  # type: ignore[union-attr]
            self._first_waiting_ms, row = min(self._first_waiting_ms, time_ms), pack(waiting)
        listed = self._listed(keys.user_key(user_id)) if user_id else None
        taken_at_ms = 0 if is_from_the_future(self._backup) else self._backup.header.taken_at_ms
        if listed and min(time_ms, taken_at_ms) <= max(listed.times_ms):
            return
        self.counts.waiting += 1
        table = self._tables[self._partitions_of(user_id, source)[0]]
        self._write(table, {key + source.to_bytes(4): row})

    def _erase_the_absent(self) -> None:
        """Leave the mark of an erasure for listed users who came and went after the backup."""
        for name, row in self._stores[-1].scan(_ERASURE):
            if not _LISTED.decode(row).is_found:
                self.counts.listed_but_absent += 1
                self._take_customer(None, name[len(_ERASURE) :], {})

    def _partitions_of(self, user_id: str | None, source: int | None) -> Sequence[int]:
        """Give a user's partition or, without the id, each one that could be theirs.

        An id's partition is its hash modulo the count, so the old and the new one agree modulo
        the greatest common divisor of the two counts.
        """
        count = len(self._tables)
        if user_id:
            return [partition_of(user_id.encode(), count)]
        if source is None:
            return range(count)
        step = math.gcd(count, self._backup.header.partitions)
        return range(source % step, count, step)

    def _listed(self, key: bytes) -> _Listed | None:
        row = self._notes.get(_ERASURE + key)
        return _LISTED.decode(row) if row else None

    def _publish_later(self, user_id: str) -> None:
        (number,) = self._partitions_of(user_id, None)
        key = _PUBLISH + number.to_bytes(4) + keys.user_key(user_id)
        self._write(self._notes, {key: user_id.encode()})

    def _write(self, table: Overlay, rows: Changes) -> None:
        sizes = [len(key) + len(row or b"") for key, row in rows.items()]
        if max(sizes, default=0) > self._max_row_bytes:
            raise InkgateError(
                f"The backup has a row of {max(sizes)} bytes: raise the topics' max.message.bytes"
            )
        table.apply(rows)
        self._unwritten_bytes += sum(sizes)
        if self._unwritten_bytes > _WRITE_BYTES:
            self._flush()

    def _flush(self) -> None:
        for store, table in zip(self._stores, [*self._tables, self._notes], strict=True):
            store.apply(table.changes)
            table.changes = {}
        self._unwritten_bytes = 0


def _recency(row: bytes | None) -> tuple[bool, int]:
    """Rank copies of a record. The one in use is the highest."""
    record = read_row(row)[0]
    erased_at_ms = record.erasure.at_ms if record.erasure else -1
    return record.user_id is not None, max(record.seen_at_ms, erased_at_ms)


def _id_in_drafts(state: State) -> str | None:
    for key, row in state.scan(keys.OPEN):
        with suppress(ValueError, LookupError):
            return Draft.load(state, key, row).header.user_id
    return None
