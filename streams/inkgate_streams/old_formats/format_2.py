"""What release 0.2 stored, and its conversion to today's table.

Three stages each had rows of their own about a customer, and those become one record. Ink rows
stay as they are, and gain their profiles at the customer's next signature. Rows that are already
converted stay too, so a conversion that was cut short is simply begun again.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from msgspec import Raw, Struct, field
from msgspec.msgpack import decode
from msgspec.structs import astuple, replace

from inkgate_core.description.sketch import SKETCH_BYTES
from inkgate_core.enrolment.live import Enrolment
from inkgate_core.quality.history import REMEMBERED_SKETCHES, History
from inkgate_schemas.codec import to_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.topics import COMPACTION_LAG_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.dating import Mark
from inkgate_streams.stages.indexing import timers_of
from inkgate_streams.stages.messages import DETOUR, Stored
from inkgate_streams.stages.record import (
    UNKNOWN_ID,
    VERSIONS_IN_A_LIFETIME,
    Bucket,
    Erasure,
    Head,
    Row,
    read_row,
)
from inkgate_streams.stages.state import Changes, Store, pack
from inkgate_streams.stages.state import Row as Pair
from inkgate_streams.stages.stored_ink import unpack_ink
from inkgate_streams.stages.timers import Timer, Wait

# The rows under a user's key, beside those that format 3 shares.
OWN, HISTORY, SKETCHES, ENROLMENT, VERDICTS, PROFILE = b"", b"h", b"hs", b"e", b"v", b"p"
TIMER, VERSION_FLOOR = b"t", b"floor"

_OF_A_CUSTOMER = (OWN, HISTORY, SKETCHES, ENROLMENT, VERDICTS)
_CHANGES_BYTES, _CHANGES_ROWS = 2**21, 4096
_DIGEST_BYTES = 16
_IS_ALONE = 7  # The place, in an open signature's header, of what is now `stored`.
_NO_PROFILES = 0


class _Timeline(Struct, array_like=True):
    erased_before_ms: int = 0
    reset_before_ms: int = 0


class UserRow(Struct, array_like=True):
    """The assembler's row about a user."""

    user_id: str | None = None
    seen_at_ms: int = 0
    timer_ran_at_ms: int = 0
    erased_at_ms: int = -1
    erased_until_ms: int = -1
    erased_before_offset: int = 0
    due_ms: int = 0
    cursor: bytes = b""
    was_known: bool = False
    imported_at_ms: int = 0
    timeline: _Timeline = field(default_factory=_Timeline)


class _HistoryRow(Struct, array_like=True):
    profile_version: int
    history: History


class _EnrolmentRow(Struct, array_like=True):
    version: int = 0
    enrolment: Enrolment = field(default_factory=Enrolment)


def convert(store: Store) -> Iterator[Changes]:
    """Yield the changes that bring a table to today's format. Store each before taking the next."""
    found = int(store.get(keys.FORMAT) or 0)
    if found > keys.TABLE_FORMAT:
        raise InkgateError(f"The state is in format {found}, from a later release of inkgate")
    start: bytes | None = None if found == keys.TABLE_FORMAT else b"\1"
    while start is not None:
        changes: dict[bytes, bytes | None] = {}
        size, groups, start = 0, by_owner(store.scan(b"", start)), None
        for owner, old in groups:
            if size > _CHANGES_BYTES or len(changes) > _CHANGES_ROWS:
                start = owner
                break
            new = converted(owner, old)
            new |= {timer.key: pack(None) for timer in timers_of(owner, new)}
            changes |= dict.fromkeys(old.keys() - new.keys())
            changes |= {key: row for key, row in new.items() if old.get(key) != row}
            if owner in old:
                # Other copies may have cached profiles that this one lacks, one for each ink.
                inks = (key for key in old if keys.kind_of(key) == keys.INK)
                changes |= {owner + PROFILE + key[len(owner) + 1 :]: None for key in inks}
            size += sum(map(len, old.values()))
        else:
            changes[keys.FORMAT] = b"%d" % keys.TABLE_FORMAT
        yield changes


def by_owner(rows: Iterable[Pair]) -> Iterator[tuple[bytes, dict[bytes, bytes]]]:
    """Gather a user's adjacent rows under their key. Any other row stands under its own."""

    def owner(row: Pair) -> bytes:
        return row[0][: keys.USER_KEY_BYTES] if row[0].startswith(keys.USER) else row[0]

    return ((key, dict(group)) for key, group in groupby(rows, owner))


def converted(owner: bytes, rows: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Give today's form of what `by_owner` has gathered."""
    if owner.startswith(keys.USER):
        kept = {key: row for key, row in rows.items() if keys.scope_of(key)}
        if any(owner + kind in rows for kind in _OF_A_CUSTOMER):
            kept |= _customer(owner, rows)
        return kept
    if owner.startswith(TIMER):
        return {}
    with suppress(ValueError, LookupError):  # A damaged row is dropped where it is read.
        return dict([_other(owner, rows[owner])])
    return dict(rows)


def is_customer(key: bytes, row: bytes) -> bool:
    """Say whether a row, of either format, is the one by which a customer is counted."""
    kind = key[keys.USER_KEY_BYTES :]
    return kind == HISTORY or (kind == keys.RECORD and read_row(row)[0].user_id is not None)


def _other(key: bytes, row: bytes) -> Pair:
    if key.startswith(VERSION_FLOOR):
        return keys.BUCKET + key[len(VERSION_FLOOR) :], pack(Bucket(decode(row, type=int)))
    if key.startswith(keys.GUEST):
        return keys.GUEST + key[-_DIGEST_BYTES:], row
    if key.startswith(keys.CARRIED) and decode(decode(row, type=list[Raw])[0]) != "record":
        return keys.LEFT_OVER + key[len(keys.CARRIED) :], row
    if key.startswith(keys.OPEN) and isinstance(
        (header := decode(row, type=list))[_IS_ALONE], bool
    ):
        header[_IS_ALONE] = Stored(0, DETOUR) if header[_IS_ALONE] else Stored()
        return key, pack(header)
    return key, row


def _customer(key: bytes, rows: dict[bytes, bytes]) -> dict[bytes, bytes]:
    user = UserRow(UNKNOWN_ID)  # An id that damage has hidden is learnt at the next signature.
    with suppress(ValueError, LookupError):
        user = decode(rows[key], type=UserRow)
    erased_ms, reset_ms = astuple(user.timeline)
    head = Head(user.user_id, 0, user.seen_at_ms, user.seen_at_ms, user.imported_at_ms)
    head.erased, head.reset = Mark(erased_ms, erased_ms), Mark(reset_ms, reset_ms)
    made = {}
    if user.erased_at_ms >= 0 or user.user_id is None:
        covers = Stored(user.erased_until_ms, user.erased_before_offset)
        head.erasure = Erasure(max(0, user.erased_at_ms), covers, user.was_known)
        if user.timer_ran_at_ms < head.erasure.at_ms + COMPACTION_LAG_MS:
            made[Timer(Wait.COMPACTION, head.erasure.at_ms).key] = pack(None)
    try:
        enrolled = decode(rows.get(key + ENROLMENT, pack([])), type=_EnrolmentRow)
        head.version = enrolled.version
        record = Row(*astuple(head))
        record.history, record.enrolment = _history(key, rows, head), enrolled.enrolment
        record.profile_version = _NO_PROFILES
    except (ValueError, LookupError):
        # It stays damaged, where it troubles only its customer, and an erasure removes it.
        head.version = head.version or VERSIONS_IN_A_LIFETIME
        return made | {key + keys.RECORD: pack([*astuple(head), None])}
    with suppress(ValueError, LookupError):
        record.verdicts = decode(rows[key + VERDICTS], type=list[Raw])
        # Verdicts from before a reset say nothing of how the customer stands now.
        times = [to_epoch_ms(decode(one)[2]) for one in record.verdicts]
        record.verdicts_since_help = sum(time_ms > reset_ms for time_ms in times)
    # Release 0.1 stored no angles, and admitted only signatures that faced as the pool did.
    enrolment = record.enrolment
    enrolment.facings_deg += [0.0] * (len(enrolment.ids) - len(enrolment.facings_deg))
    record.idle_from_ms = record.seen_at_ms = record.seen_at_ms or _newest_ms(record, user)
    return made | {key + keys.RECORD: pack(record)}


def _history(key: bytes, rows: dict[bytes, bytes], head: Head) -> History:
    if key + HISTORY not in rows:
        return History()
    profile_version, history = astuple(decode(rows[key + HISTORY], type=_HistoryRow))
    sketches = rows.get(key + SKETCHES, b"") + history.sketches
    history.sketches = sketches[-REMEMBERED_SKETCHES * SKETCH_BYTES :]
    # Release 0.1 stored no times, so its pools are dated by their ink, and stay in their order.
    written_at_ms = 0
    for place, member in enumerate(history.pool if profile_version == 1 else ()):
        ink = unpack_ink(rows[key + keys.INK + keys.digest(member.signature_id)])
        captured_ms = to_epoch_ms(ink.captured_at)
        written_at_ms = max(written_at_ms, captured_ms if captured_ms <= head.seen_at_ms else 0)
        history.pool[place] = replace(member, written_at_ms=written_at_ms)
    return history  # type: ignore[no-any-return]


def _newest_ms(record: Row, user: UserRow) -> int:
    pool = record.history.pool
    return pool[-1].written_at_ms if pool and user.user_id == UNKNOWN_ID else 0
