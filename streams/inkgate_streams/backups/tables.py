"""The tables that a restore makes of a backup, one for each partition of its target."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from msgspec import Struct
from msgspec.msgpack import Decoder, decode

from inkgate_core.quality.model_file import load_model
from inkgate_schemas.codec import to_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS, MAX_RECORD_BYTES
from inkgate_schemas.topics import DAY_MS
from inkgate_streams.backups.erasures import Erasure
from inkgate_streams.backups.file import Backup
from inkgate_streams.backups.user_rows import UserRows
from inkgate_streams.kafka.checkpoint import CHECKPOINT_KEY, Progress
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.carried import CarriedRecord, decode_carried
from inkgate_streams.stages.enrolment import EnrolmentRow
from inkgate_streams.stages.records import ENVELOPE_BYTES
from inkgate_streams.stages.state import Changes, Overlay, Store, pack

_WRITE_BYTES = 2**22
# In the notes: with a user key, an erasure; with a partition and a user key, an id to publish.
_ERASURE, _PUBLISH = b"e", b"a"


class _Listed(Struct, array_like=True):
    """A user's latest erasure in the list, and whether the backup has anything of them."""

    at_ms: int
    user_id: str | None
    is_found: bool = False


_LISTED, _ENROLMENT_ROW = Decoder(_Listed), Decoder(EnrolmentRow)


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
        self._clock_ms, self._first_waiting_ms = 0, self._now_ms
        self._model = load_model(None)

    def note_erasures(self, erasures: Iterable[Erasure]) -> None:
        """Take the erasures that `fill` is to apply."""
        for erasure in erasures:
            at_ms = min(to_epoch_ms(erasure.at), self._now_ms) if erasure.at else self._now_ms
            other = self._listed(erasure.user_key) or _Listed(0, None)
            listed = _Listed(max(at_ms, other.at_ms), erasure.user_id or other.user_id)
            self._write(self._notes, {_ERASURE + erasure.user_key: pack(listed)})

    def note_published(self, user_id: str, version: int) -> None:
        """Take a record that the target has on enrol-ready, which must be superseded."""
        self._version = self._floor = max(self._version, version + 1)
        self._publish_later(user_id)

    def fill(self, backup: Backup) -> None:
        """Put each row of the backup where it now belongs."""
        self._source = backup.header
        if self._now_ms < backup.header.taken_at_ms - MAX_CLOCK_SKEW_MS:
            raise InkgateError(
                "The backup is from the future by this machine's clock, which new versions follow"
            )
        opened: dict[tuple[int, bytes], dict[bytes, bytes]] = defaultdict(dict)
        for (source, key), group in groupby(backup.rows(), _owner):
            rows = {name: row for _, name, row in group}
            if key.startswith(keys.USER):
                self._take_user(source, UserRows(key, rows | opened.pop((source, key), {})))
            elif key.startswith(keys.OPEN):
                opened[source, key[len(keys.OPEN) :][: keys.USER_KEY_BYTES]] |= rows
            else:
                self._take_other(source, key, rows[key])
        self._flush()
        self._erase_the_absent()
        # A clock beyond the waiting input would time out the signatures that it completes.
        clock_ms = min(self._clock_ms or self._now_ms, self._first_waiting_ms)
        for table in self._tables:
            self._write(table, {keys.CLOCK: pack(clock_ms), keys.VERSION_FLOOR: pack(self._floor)})
        self._flush()

    def to_publish(self, number: int) -> Iterator[str]:
        """Yield the users of a partition whose triplet, or lack of one, must be published."""
        return (row.decode() for _, row in self._stores[-1].scan(_PUBLISH + number.to_bytes(4)))

    def _take_user(self, source: int, user: UserRows) -> None:
        if listed := self._listed(user.key):
            user.user_id = self._note_found(user.key, listed, user.user_id)
            if not user.follow_erasure(listed.at_ms):
                self.counts.erased += user.has_ink
                user = user.erased(listed.at_ms, self._model)
                if user.user_id:
                    self._publish_later(user.user_id)
        numbers = self._partitions_of(user.user_id, source)
        if len(numbers) > 1 and user.has_ink:
            self.counts.unplaced += 1  # No erasure would reach all of the copies.
            return
        if row := user.rows.get(user.key + keys.ENROLMENT):
            user.rows[user.key + keys.ENROLMENT] = self._with_new_version(row)
            if user.user_id:
                self._publish_later(user.user_id)
        self.counts.users += user.key + keys.HISTORY in user.rows
        self._place(user, numbers)

    def _with_new_version(self, row: bytes) -> bytes:
        with suppress(ValueError):  # A damaged row stays as it is, until its user is erased.
            enrolment = _ENROLMENT_ROW.decode(row)
            enrolment.version = max(self._version, enrolment.version + 1)
            self._floor = max(self._floor, enrolment.version)
            return pack(enrolment)
        return row

    def _place(self, user: UserRows, numbers: Iterable[int]) -> None:
        for table in (self._tables[number] for number in numbers):
            if user.key in user.rows and table.get(user.key) is not None:
                # An earlier restore gave this user's rows to several partitions.
                other = UserRows(user.key, dict(table.scan(user.key)))
                if other.recency >= user.recency:
                    continue
                self._write(table, dict.fromkeys(other.with_timer()))
            self._write(table, user.with_timer())

    def _take_other(self, source: int, key: bytes, row: bytes) -> None:
        if key.startswith(keys.CARRIED):
            self._take_waiting(source, key, row)
        elif key.startswith(keys.GUEST):
            for number in self._partitions_of(None, source):
                self._write(self._tables[number], {key: row})
        elif key.startswith(keys.VERSION_FLOOR):
            self._floor = max(self._floor, decode(row, type=int))
        elif key == keys.CLOCK:
            self._clock_ms = max(self._clock_ms, decode(row, type=int))
        elif key == CHECKPOINT_KEY:
            self.checkpoints[source] = decode(row, type=dict[str, Progress])
        elif not key.startswith(keys.TIMER):  # Timers are made again from users' own rows.
            raise InkgateError("The backup has a kind of row that this release does not know")

    def _take_waiting(self, source: int, key: bytes, row: bytes) -> None:
        carried = decode_carried(row)
        user_id, time_ms = carried.user_id, getattr(carried, "received_at_ms", 0)
        if isinstance(carried, CarriedRecord):
            time_ms = carried.received_at_ms = min(time_ms, self._now_ms)
            self._first_waiting_ms, row = min(self._first_waiting_ms, time_ms), pack(carried)
        listed = self._listed(keys.user_key(user_id)) if user_id else None
        if listed and time_ms <= listed.at_ms:
            return
        self.counts.waiting += 1
        table = self._tables[self._partitions_of(user_id, source)[0]]
        self._write(table, {key + source.to_bytes(4): row})

    def _erase_the_absent(self) -> None:
        """Leave the mark of an erasure for listed users who came and went after the backup."""
        for name, row in self._stores[-1].scan(_ERASURE):
            if (listed := _LISTED.decode(row)).is_found:
                continue
            self.counts.listed_but_absent += 1
            user = UserRows(name[len(_ERASURE) :], {}, listed.user_id)
            numbers = self._partitions_of(listed.user_id, None)
            self._place(user.erased(listed.at_ms, self._model), numbers)
            if listed.user_id and listed.at_ms > self._source.taken_at_ms - DAY_MS:
                self._publish_later(listed.user_id)

    def _partitions_of(self, user_id: str | None, source: int | None) -> Sequence[int]:
        """Give a user's partition or, without the id, each one that could be theirs.

        An id's partition is its hash modulo the count, so the old and the new one agree modulo
        the greatest common divisor of the two counts.
        """
        count = len(self._tables)
        if user_id is not None:
            return [partition_of(user_id.encode(), count)]
        if source is None:
            return range(count)
        step = math.gcd(count, self._source.partitions)
        return range(source % step, count, step)

    def _listed(self, key: bytes) -> _Listed | None:
        row = self._notes.get(_ERASURE + key)
        return _LISTED.decode(row) if row else None

    def _note_found(self, key: bytes, listed: _Listed, user_id: str | None) -> str | None:
        listed.is_found = True
        self._write(self._notes, {_ERASURE + key: pack(listed)})
        return user_id or listed.user_id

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


def _owner(found: tuple[int, bytes, bytes]) -> tuple[int, bytes]:
    """Give a row's partition, and its user's key or else its own."""
    source, key, _ = found
    return source, key[: keys.USER_KEY_BYTES] if key.startswith(keys.USER) else key
