"""The keys of the state table, in format 2.

Every row that holds something about a user begins with `user_key`. After that prefix comes:

    nothing            the user's id and timers               (assembler)
    DRAFT, id, number  the events of an open signature        (assembler)
    RECEIPT, id        proof that a signature had its verdict (assembler)
    HISTORY            the pool and the held signatures       (quality)
    SKETCHES           the older sketches of that history     (quality)
    PROFILE, id        a kept signature's measures, cached    (quality)
    ENROLMENT          the candidates and the triplet         (enrolment)
    INK, id            the ink of a signature that quality or enrolment keeps
    VERDICTS           the last few verdicts                  (enrolment)

Two indexes point at users: OPEN with a user key and a signature id, and TIMER with a time and a
user key. Ids appear in keys only as digests, because the tombstone of a row keeps its key.
"""

from hashlib import blake2b

TABLE_FORMAT = 2

USER = b"u"
USER_KEY_BYTES = 17
DRAFT, ENROLMENT, HISTORY, INK, PROFILE, RECEIPT = b"d", b"e", b"h", b"i", b"p", b"r"
SKETCHES, VERDICTS = HISTORY + b"s", b"v"

OPEN = b"open"
TIMER = b"t"
CLOCK = b"clock"
# With an hour and a digest, the receipt of a guest's signature.
GUEST = b"guest"
# The highest version that was erased among the users whose keys end in the same 16 bits.
# Without those, the version from which all of a restored partition's new users count on.
VERSION_FLOOR = b"floor"
# Messages in order: those between two agents of release 0.1, and input that waited at a backup.
CARRIED = b"carried"

_HASH = blake2b(digest_size=16)


def is_cached(key: bytes) -> bool:
    """Say whether a row can be worked out again from other rows, and so stays on the local disk."""
    return key[USER_KEY_BYTES : USER_KEY_BYTES + 1] == PROFILE and key[:1] == USER


def digest(identifier: str) -> bytes:
    """Give the 16 bytes that stand for an id in a key."""
    hashed = _HASH.copy()
    hashed.update(identifier.encode())
    return hashed.digest()


def user_key(user_id: str) -> bytes:
    """Give the key of a user's own row, which is the prefix of all their other rows."""
    return USER + digest(user_id)
