"""The stored form of a customer's record, and of what erased customers leave in its place."""

from contextlib import suppress

from msgspec import Raw, Struct, field
from msgspec.msgpack import Decoder
from msgspec.structs import astuple

from inkgate_core.enrolment.live import Enrolment
from inkgate_core.profile import PROFILE_VERSION
from inkgate_core.quality.history import History
from inkgate_schemas.results import PastCommand, PastVerdict
from inkgate_streams.stages import keys
from inkgate_streams.stages.dating import Mark
from inkgate_streams.stages.messages import Stored
from inkgate_streams.stages.state import Store, pack
from inkgate_streams.stages.timers import Timer, Wait

# These stand in for what damage has hidden. No customer reaches so many versions.
UNKNOWN_ID, VERSIONS_IN_A_LIFETIME = "", 10**6


class Erasure(Struct, array_like=True, frozen=True, gc=False):
    """A customer's latest erasure or expiry."""

    at_ms: int
    covers: Stored  # Input is erased too if it was stored up to this time, and before this offset.
    was_known: bool  # Whether any erasure found anything of them.


class Head(Struct, array_like=True, gc=False):
    """The start of a record, which is all that is needed to expire or erase a damaged one."""

    user_id: str | None = None  # None until the customer signs, and once they are erased.
    version: int = 0  # Of the latest triplet or withdrawal.
    seen_at_ms: int = 0
    idle_from_ms: int = 0  # Later than `seen_at_ms` only while the clock is in doubt.
    imported_at_ms: int = 0
    erasure: Erasure | None = None
    erased: Mark = Mark()  # Ink from before this is not kept at all.
    reset: Mark = Mark()  # Ink from before this is neither admitted nor held.

    @property
    def erasure_times(self) -> list[int]:
        """When the latest erasure was noted and, if the clock was behind, when it took place."""
        if not (erasure := self.erasure):
            return []
        was_in_doubt = self.erased.at_least_ms > max(self.erased.at_ms, erasure.at_ms)
        return [erasure.at_ms, self.erased.at_least_ms] if was_in_doubt else [erasure.at_ms]


class Row(Head, array_like=True, gc=False):
    """A customer's record, without the ink. The lists run from the oldest to the newest."""

    profile_version: int = PROFILE_VERSION  # By which the history and enrolment were measured.
    history: History = field(default_factory=History)
    enrolment: Enrolment = field(default_factory=Enrolment)
    verdicts: list[Raw] = []
    commands: list[Raw] = []
    verdicts_since_help: int = 0  # How many came after the last confirm or reset.

    def timers(self, key: bytes) -> set[Timer]:
        """List the timers that this record needs."""
        if self.user_id is None:
            return {Timer(Wait.ERASED, at_ms, key) for at_ms in self.erasure_times[-1:]}
        timers = {Timer(Wait.EXPIRY, self.idle_from_ms, key)}
        if self.history.held:
            timers.add(Timer(Wait.HOLD, self.history.held[0].received_at_ms, key))
        return timers


class StoredVerdict(PastVerdict, array_like=True, kw_only=True, gc=False):
    """A verdict as it is stored, without the names of its fields."""


class StoredCommand(PastCommand, array_like=True, kw_only=True, gc=False):
    """A command as it is stored, without the names of its fields."""


class Bucket(Struct, array_like=True, frozen=True, gc=False):
    """The most that any erased customer has left, among those whose keys end in the same 16 bits.

    It singles nobody out, and yet it keeps versions rising and late ink out for good.
    """

    version: int = 0
    erased_at_ms: int = 0

    def merged(self, other: "Bucket") -> "Bucket":
        """Give the bucket that does the work of two."""
        return Bucket(max(self.version, other.version), max(self.erased_at_ms, other.erased_at_ms))

    def add_to(self, store: Store, key: bytes) -> None:
        """Merge this into the row under a key."""
        row = store.get(key)
        if self != Bucket():
            store.apply({key: pack(self.merged(decode_bucket(row)) if row else self)})


_HEAD, _ROW = Decoder(Head), Decoder(Row)
decode_bucket = Decoder(Bucket).decode


def read_row(stored: bytes | None) -> tuple[Row, bool]:
    """Read as much of a record as can be read, and say whether it is damaged."""
    if stored is None:
        return Row(), False
    try:
        return _ROW.decode(stored), False
    except ValueError:
        with suppress(ValueError):
            return Row(*astuple(_HEAD.decode(stored))), True
    return Row(UNKNOWN_ID, VERSIONS_IN_A_LIFETIME), True


def bucket_of(store: Store, user_key: bytes) -> Bucket:
    """Read what a new customer starts from. A restore leaves one bucket for the whole partition."""
    bucket = Bucket()
    for row in store.get_all([keys.BUCKET + user_key[-2:], keys.BUCKET]):
        bucket = bucket.merged(decode_bucket(row)) if row else bucket
    return bucket
