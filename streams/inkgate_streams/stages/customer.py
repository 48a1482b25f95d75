"""All that is kept of one customer: loaded once for a batch, and saved once if it has changed."""

from collections.abc import Iterable, Iterator

from msgspec import Raw
from msgspec.msgpack import decode
from msgspec.structs import replace

from inkgate_core.enrolment.live import Candidate, Enrolment, enrol, withdraw
from inkgate_core.policy import Policy
from inkgate_core.profile import PROFILE_VERSION, Profile, describe
from inkgate_core.quality import admission
from inkgate_core.quality.history import History
from inkgate_schemas.codec import event_id
from inkgate_schemas.events import EnrolReady, Reference
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_schemas.results import PastCommand, PastVerdict
from inkgate_streams.stages import keys, record
from inkgate_streams.stages.dating import Mark, Times, is_set
from inkgate_streams.stages.inks import Inks
from inkgate_streams.stages.messages import Stored
from inkgate_streams.stages.record import Bucket, Erasure, Row, StoredCommand, StoredVerdict
from inkgate_streams.stages.state import State, Store, pack
from inkgate_streams.stages.stored_ink import KeptInk, encode_with_ink
from inkgate_streams.stages.timers import MEMORY_MS, stop_all

# Four visits of three attempts each.
RECENT = 12


class DamagedRecordError(LookupError):
    """A customer's rows cannot be decoded. Only an erasure or a reset mends that."""


class Customer:
    """A customer's record, with their ink. One who was never seen has an empty record."""

    def __init__(self, state: State, key: bytes, policy: Policy) -> None:
        self.key, self._state, self._policy = key, state, policy
        self._stored = state.get(key + keys.RECORD)
        self.row, self.is_damaged = record.read_row(self._stored)
        if self._stored is None or self.is_damaged:
            self._start_from_bucket()
        self._timers = self.row.timers(key)
        self._inks = Inks(state, key, self.kept())
        self._published = self.row.enrolment.triplet
        # What enrolment has yet to follow: candidates that joined the pool, and ids that left it.
        self.changes: list[Candidate | str] = []
        self.must_publish = False  # Even if the triplet names the same signatures, or none.

    @property
    def history(self) -> History:
        """The pool and the held signatures."""
        self.check()
        return self.row.history

    def check(self) -> None:
        """Refuse a record that is damaged."""
        if self.is_damaged:
            raise DamagedRecordError

    def kept(self) -> set[str]:
        """Name the signatures whose ink is kept."""
        return {*self.row.history.kept(), *self.row.enrolment.kept()}

    def inks(self, signature_ids: Iterable[str]) -> list[Reference]:
        """Give kept signatures, with arrays for columns."""
        return [kept.ink for kept in self._inks.read(signature_ids)]

    def scored_inks(self, signature_ids: Iterable[str]) -> list[KeptInk]:
        """Give kept signatures with their scores, where they had a verdict."""
        return self._inks.read(signature_ids)

    def has_same(self, ink: Reference | None, signature_id: str) -> bool:
        """Tell whether the ink that is kept under an id is this ink, from the same till."""
        (stored,) = self.inks([signature_id])
        ink = ink and replace(ink, captured_at=stored.captured_at)
        return ink is not None and encode_with_ink(ink) == encode_with_ink(stored)

    def profiles(self) -> dict[str, Profile]:
        """Give the profiles to compare with. If they are of another version, measure all again."""
        names = self.history.kept()
        try:
            if self.row.profile_version == PROFILE_VERSION:
                return self._inks.profiles(names)
            scored = self._inks.read(self.kept())
        except (ValueError, LookupError):
            raise DamagedRecordError from None
        profiles = {one.ink.signature_id: describe(one.ink) for one in scored}
        for one in scored:
            self.keep(one.ink, profiles[one.ink.signature_id], one.score)
        notes = self.row.enrolment.notes()
        admission.remeasure(self.row.history, self.row.enrolment, profiles, self._policy)
        self.must_publish |= self.row.enrolment.notes() != notes
        self.row.profile_version = PROFILE_VERSION
        return profiles

    def keep(self, ink: Reference, profile: Profile | None, score: int | None) -> None:
        """Take a signature's ink, which is saved if the record then still names it."""
        self._inks.add(KeptInk(ink, score, profile))

    def recent_verdicts(self) -> list[PastVerdict]:
        """Give the last few verdicts."""
        return [decode(one, type=StoredVerdict) for one in self.row.verdicts]

    def recent_commands(self) -> list[PastCommand]:
        """Give the last few commands."""
        return [decode(one, type=StoredCommand) for one in self.row.commands]

    def note_verdict(self, verdict: StoredVerdict) -> None:
        """Remember a verdict, in place of the oldest."""
        self.row.verdicts = [*self.row.verdicts[1 - RECENT :], Raw(pack(verdict))]
        self.row.verdicts_since_help = min(self.row.verdicts_since_help + 1, RECENT)

    def note_command(self, command: StoredCommand) -> None:
        """Remember a command, in place of the oldest."""
        self.row.commands = [*self.row.commands[1 - RECENT :], Raw(pack(command))]

    def note_visit(self, user_id: str, now_ms: int, times: Times) -> None:
        """Note that the customer has signed, which postpones their expiry."""
        row, history = self.row, self.history
        row.user_id, row.seen_at_ms = user_id, max(now_ms, times.put_right(row.seen_at_ms))
        row.idle_from_ms = times.mark(row.seen_at_ms).at_least_ms
        if history.pool and history.pool[-1].written_at_ms > times.latest_ms:
            history.pool = [
                replace(one, written_at_ms=min(one.written_at_ms, times.set_back_ms))
                for one in history.pool
            ]
        if history.held and max([one.written_at_ms for one in history.held]) > times.latest_ms:
            history.held = [
                replace(one, written_at_ms=times.put_right(one.written_at_ms))
                for one in history.held
            ]

    def put_times_right(self, times: Times) -> None:
        """Correct the times that timers count from, where a wrong clock has left them."""
        row, right = self.row, times.put_right
        seen = times.put_mark_right(Mark(row.seen_at_ms, row.idle_from_ms))
        row.seen_at_ms, row.idle_from_ms = seen.at_ms, seen.at_least_ms
        row.imported_at_ms = right(row.imported_at_ms)
        row.erased, row.reset = map(times.put_mark_right, (row.erased, row.reset))
        row.erasure = row.erasure and replace(row.erasure, at_ms=right(row.erasure.at_ms))
        row.history.held = [
            replace(one, received_at_ms=right(one.received_at_ms)) for one in row.history.held
        ]

    def present(self, now_ms: int) -> int:
        """Give the gate's time or, if its clock is not set, the latest time in the record."""
        if is_set(now_ms):
            return now_ms
        row = self.row
        written = [one.written_at_ms for one in row.history.pool[-1:] + row.history.held]
        return max(now_ms, row.erased.at_ms, row.reset.at_ms, *written)

    def was_erased_after(self, stored: Stored, times: Times) -> bool:
        """Tell whether an erasure has overtaken an event, on a detour or by a faster clock."""
        if not (erasure := self.row.erasure):
            return False
        until_ms, before_offset = erasure.covers
        is_credible = until_ms - MAX_CLOCK_SKEW_MS <= times.latest_ms
        return is_credible and stored.at_ms <= until_ms and stored.offset < before_offset

    def reset(self, now_ms: int, times: Times) -> bool:
        """Drop every signature, admit none from before now, and say whether there were any."""
        row, had_ink = self.row, bool(self.kept()) or self.is_damaged
        row.reset, row.verdicts_since_help = times.mark(self.present(now_ms)), 0
        self._drop_ink()
        self.must_publish |= had_ink
        return had_ink

    def erase(self, now_ms: int, times: Times, covers: Stored | None) -> None:
        """Keep only what holds late ink out. An expiry `covers` nothing, and bars no ink."""
        row, was_known = self.row, self.row.user_id is not None
        erased, erasure = row.erased, row.erasure
        if covers:
            erased = times.mark(max(self.present(now_ms), times.time_of(erased, now_ms)))
        # After a restore, an earlier erasure is read again while a later one's mark stands.
        if not erasure or not now_ms < erasure.at_ms <= times.latest_ms:
            ever_known = was_known or bool(erasure and erasure.was_known)
            erasure = Erasure(now_ms, covers or Stored(-1, 0), ever_known)
        self._drop_ink()
        self.must_publish |= was_known
        self.row = Row(None, row.version, 0, 0, row.imported_at_ms, erasure, erased)

    def merge_into_bucket(self, now_ms: int) -> None:
        """Leave of a customer who was erased long enough ago only what they share with others."""
        row = self.row
        if row.user_id is not None or not row.erasure or row.erasure_times[-1] + MEMORY_MS > now_ms:
            return
        left = Bucket(row.version, row.erased.at_least_ms)
        left.add_to(self._state, keys.BUCKET + self.key[-2:])
        self.row = Row()
        self._start_from_bucket()

    def choose(self) -> bool:
        """Have the enrolment follow the pool, and say whether verifiers must hear of it."""
        row = self.row
        for change in self.changes:
            if isinstance(change, str):
                withdraw(row.enrolment, change, self._policy)
            else:
                enrol(row.enrolment, change, self._policy)
        before, self._published, self.changes = self._published, row.enrolment.triplet, []
        is_new, self.must_publish = self._published != before or self.must_publish, False
        if is_new and (self._published or before):
            floor = 0 if before else record.bucket_of(self._state, self.key).version
            row.version = max(row.version, floor) + 1
        return is_new

    @property
    def has_published(self) -> bool:
        """Whether verifiers have a triplet of this customer's."""
        return self._published is not None

    def triplet(self) -> EnrolReady | None:
        """Give the enrol-ready event, if the customer is enrolled."""
        row = self.row
        if not row.enrolment.triplet or row.user_id is None:
            return None
        return EnrolReady(
            event_id=event_id("enrol-ready", row.user_id, row.version),
            user_id=row.user_id,
            version=row.version,
            cov=row.enrolment.cov,
            strategy=self._policy.strategy,
            signatures=self.inks(row.enrolment.triplet),
            notes=row.enrolment.notes(),
        )

    def save(self) -> None:
        """Write the rows that have changed, and delete the ink that nothing names any more."""
        if self.is_damaged:
            return
        state, timers = self._state, self.row.timers(self.key)
        if (packed := pack(self.row) if timers else None) != self._stored:
            state.changes[self.key + keys.RECORD] = packed
        self._inks.save(self.kept())
        for timer in self._timers - timers:
            state.delete(timer.key)
        for timer in timers - self._timers:
            timer.start(state)

    def _start_from_bucket(self) -> None:
        bucket = record.bucket_of(self._state, self.key)
        self.row.version += bucket.version
        if bucket.erased_at_ms > self.row.erased.at_ms:
            self.row.erased = Mark(bucket.erased_at_ms, bucket.erased_at_ms)

    def _drop_ink(self) -> None:
        """Delete the ink, and have it leave the disk."""
        row = self.row
        if self.is_damaged:
            row.version += 1  # It may have had a triplet.
            stop_all(self._state, self.key)
            self._timers = set()
        row.history, row.enrolment, row.profile_version = History(), Enrolment(), PROFILE_VERSION
        self.is_damaged, self.changes = False, []
        self._inks.drop_all()
        self._state.purge(self.key)


def user_keys(store: Store, start: bytes = b"") -> Iterator[bytes]:
    """Yield the key of each user who has any row, from `start` on."""
    while found := next(store.scan(keys.USER, start), None):
        yield (key := found[0][: keys.USER_KEY_BYTES])
        start = key + b"\xff"
