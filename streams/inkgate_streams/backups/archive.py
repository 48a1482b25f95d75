"""A backup as the customers that it holds, whichever release wrote it."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from msgspec.json import decode

from inkgate_core.policy import Policy
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.events import StoredSignature
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_streams.backups.erasures import Erasure
from inkgate_streams.backups.file import Backup
from inkgate_streams.old_formats.format_2 import by_owner, converted
from inkgate_streams.stages import keys
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.record import Head
from inkgate_streams.stages.state import MemoryStore, State
from inkgate_streams.stages.stored_ink import encode_with_ink
from inkgate_streams.stages.timers import MEMORY_MS, NEVER


def groups_in(backup: Backup) -> Iterator[tuple[int, bytes, dict[bytes, bytes]]]:
    """Yield each user's rows, and each other row, with its partition and key, in today's format."""
    opened: dict[bytes, dict[bytes, bytes]] = defaultdict(dict)
    for source, rows in groupby(backup.rows(), itemgetter(0)):
        for owner, old in by_owner(row[1:] for row in rows):
            new = converted(owner, old)
            if owner.startswith(keys.OPEN):
                opened[owner[len(keys.OPEN) :][: keys.USER_KEY_BYTES]] |= new
            elif owner.startswith(keys.USER):
                yield source, owner, new | opened.pop(owner, {})
            else:
                yield from ((source, key, {key: row}) for key, row in new.items())


def customer_in(key: bytes, rows: dict[bytes, bytes]) -> tuple[Customer, State]:
    """Open a customer on their rows alone."""
    (store := MemoryStore()).apply(rows)
    return Customer(state := State(store), key, Policy()), state


def erased_at_ms(erasure: Erasure) -> int:
    """Give a listed erasure's time. Without one, it covers all that a backup has."""
    return to_epoch_ms(erasure.at) if erasure.at else NEVER


def is_from_the_future(backup: Backup) -> bool:
    """Say whether the clock that dated a backup was ahead, or else this machine's is behind."""
    return backup.header.taken_at_ms > time.time_ns() // 10**6 + MAX_CLOCK_SKEW_MS


def follows_erasures(record: Head, times_ms: Iterable[int], backup: Backup) -> bool:
    """Say whether a record is from after all listed erasures, which must then not be repeated.

    A clock may have been wrong, so the highest time need not be the last. Only the record's own
    note of an erasure shows it, or a signature from so much later that the note has gone.
    """
    noted = record.erasure_times
    until_ms = min(max([record.seen_at_ms - MEMORY_MS, *noted[:1]]), backup.header.taken_at_ms)
    return all(at in noted or (at < until_ms and not is_from_the_future(backup)) for at in times_ms)


def admitted_signatures(
    backup: Backup, erasures: Iterable[Erasure]
) -> Iterator[tuple[str, list[StoredSignature] | None]]:
    """Yield each customer's id with their admitted signatures, oldest first, unless erased.

    A customer whose rows are damaged has None.
    """
    listed: dict[bytes, list[int]] = defaultdict(list)
    for erasure in erasures:
        listed[erasure.user_key].append(erased_at_ms(erasure))
    for _, key, rows in groups_in(backup):
        if key + keys.RECORD not in rows:
            continue
        customer, _ = customer_in(key, rows)
        row = customer.row
        if not row.user_id or not follows_erasures(row, listed.get(key, ()), backup):
            continue
        dates = {one.signature_id: one.written_at_ms for one in row.history.pool}
        # The triplet may have outlived the pool.
        names = [one for one in row.enrolment.triplet or () if one not in dates] + [*dates]
        try:
            customer.check()
            inks = customer.inks(names)
        except (ValueError, LookupError):
            yield row.user_id, None
            continue
        signatures = [decode(encode_with_ink(ink), type=StoredSignature) for ink in inks]
        for signature in signatures:
            if written_at_ms := dates.get(signature.signature_id):
                signature.captured_at = from_epoch_ms(written_at_ms)
        yield row.user_id, signatures
