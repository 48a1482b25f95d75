"""Every kind of row in a partition's table, in format 3, with its scope.

Ids appear in keys only as digests, because the tombstone of a row keeps its key.
"""

from enum import Enum, auto
from hashlib import blake2b

TABLE_FORMAT = 3

USER = b"u"
USER_KEY_BYTES = 17


class Scope(Enum):
    """Whose a row is, which decides what a backup and a restore do with it."""

    CUSTOMER = auto()  # It moves with its customer.
    SHARED = auto()  # Its owner is not known, so it goes to each partition that could be theirs.
    WAITING = auto()  # It is input that has not been handled yet.
    PROGRESS = auto()  # It says how far a partition has come, and a restore works it out anew.
    DERIVED = auto()  # It follows from other rows, so backups leave it out.
    RUNNER = auto()  # It is about one changelog or store, and means nothing in another.


# These follow `user_key`.
RECORD = b"c"  # All that is kept of a customer, except ink.
INK = b"i"  # With a signature's digest: its ink, score and profile.
DRAFT = b"d"  # With a signature's digest and a number: events of an open signature.
RECEIPT = b"r"  # With a signature's digest: proof that it had its verdict.
COMMAND = b"k"  # With the digest of a `command_id`: that command's result.
OUTPUT = b"f"  # With a letter and an entry's number: an output that the embedded gate keeps.

# These stand by themselves.
OPEN = b"open"  # With a user key and a signature's digest: the header of an open signature.
GUEST = b"guest"  # With a digest of both ids: the receipt of a guest's signature.
BUCKET = b"bucket"  # With 16 bits of a user key, or none: what erased customers have left.
CARRIED = b"carried"  # With its place in order: input that was waiting at a backup.
LEFT_OVER = b"left-over"  # With its place in order: what was between two agents of release 0.1.
TIMER = b"wait"  # With a kind, a time and the key of what it is for.
CLOCK = b"clock"  # The time that the partition's input has reached.
SET_BACK = b"set-back"  # The time to which that was last set back.
CHECKPOINT = b"checkpoint"  # The offsets that the partition's input has reached.
SURE = b"sure"  # The time that has surely been reached.
FORMAT = b"version"  # The table's format, once all of its rows are in it.
ORIGIN = b"origin"  # Which changelog this is.
OWNER = b"owner"  # The marker by which a new owner finds the changelog's end.
LOADING = b"loading"  # The command that is filling the changelog.
FEED = b"ff"  # The head of the embedded gate's feed or, with a number, one of its entries.
VERDICTS = b"fv"  # Likewise for the verdicts that it keeps.
NEXT_NUMBER = b"fn"  # The number of a worker's next record on `judged` or `enrol-ready`.
LOCAL = b"\0"  # Rows of one store, which no changelog has.

_OF_A_USER = dict.fromkeys((RECORD, INK, DRAFT, RECEIPT, COMMAND), Scope.CUSTOMER) | {
    OUTPUT: Scope.RUNNER
}
_BY_THEMSELVES = {
    OPEN: Scope.CUSTOMER,
    GUEST: Scope.SHARED,
    BUCKET: Scope.SHARED,
    CARRIED: Scope.WAITING,
    LEFT_OVER: Scope.WAITING,
    CLOCK: Scope.PROGRESS,
    SET_BACK: Scope.DERIVED,
    CHECKPOINT: Scope.PROGRESS,
    TIMER: Scope.DERIVED,
    FORMAT: Scope.DERIVED,
    **dict.fromkeys(
        (SURE, ORIGIN, OWNER, LOADING, FEED, VERDICTS, NEXT_NUMBER, LOCAL), Scope.RUNNER
    ),
}

_HASH = blake2b(digest_size=16)


def scope_of(key: bytes) -> Scope | None:
    """Give a row's scope, or None if it is no row of this format."""
    if key.startswith(USER):
        return _OF_A_USER.get(kind_of(key))
    return next((scope for start, scope in _BY_THEMSELVES.items() if key.startswith(start)), None)


def kind_of(key: bytes) -> bytes:
    """Give the kind of a row under a user's key. For any other row it is empty."""
    return key[USER_KEY_BYTES : USER_KEY_BYTES + 1] if key.startswith(USER) else b""


def digest(identifier: str) -> bytes:
    """Give the 16 bytes that stand for an id in a key."""
    hashed = _HASH.copy()
    hashed.update(identifier.encode())
    return hashed.digest()


def user_key(user_id: str) -> bytes:
    """Give the prefix of a user's rows."""
    return USER + digest(user_id)
