"""A stage's view of one partition of its table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import blake2b
from itertools import islice, takewhile
from typing import Any, Protocol, TypeVar

import msgspec
from sortedcontainers import SortedList

T = TypeVar("T")

Changes = Mapping[bytes, bytes | None]
# The keys that a batch is likely to read, in rounds: rows of one round name those of the next.
Foresight = Iterator[list[bytes]]

PURGE = b"\0purge"

_HASH = blake2b(digest_size=16)

pack = msgspec.msgpack.Encoder().encode


def digest(identifier: str) -> bytes:
    """Stand for an id in a row's key, since the tombstone of a row keeps its key."""
    hashed = _HASH.copy()
    hashed.update(identifier.encode())
    return hashed.digest()


def user_key(user_id: str) -> bytes:
    """The key of a user's row, and the prefix of the rows of their signatures."""
    return b"u" + digest(user_id)


class Store(Protocol):
    """Committed rows, in the order of their keys."""

    def get(self, key: bytes, /) -> bytes | None: ...

    def get_all(self, keys: list[bytes], /) -> list[bytes | None]: ...

    def rows_from(self, start: bytes, /) -> Iterable[tuple[bytes, bytes]]: ...


def overlaid(at_hand: Changes, keys: list[bytes], store: Store) -> list[bytes | None]:
    """Read rows from those at hand, and ask the store only for the others."""
    if at_hand.keys().isdisjoint(keys):
        return store.get_all(keys)
    others = [key for key in keys if key not in at_hand]
    stored = iter(store.get_all(others) if others else ())
    return [at_hand[key] if key in at_hand else next(stored) for key in keys]


class MemoryStore:
    """The store of the embedded gate."""

    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}
        self.get: Callable[[bytes], bytes | None] = self.rows.get
        self._order: SortedList | None = None  # Kept only for a stage that scans its table.

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """Read several rows."""
        return [*map(self.get, keys)]

    def rows_from(self, start: bytes) -> Iterable[tuple[bytes, bytes]]:
        """Yield the rows whose key is `start` or later."""
        if self._order is None:
            self._order = SortedList(self.rows)
        return ((key, self.rows[key]) for key in self._order.irange(start))

    def apply(self, changes: Changes) -> None:
        """Write rows, and delete those whose value is None."""
        rows, order = self.rows, self._order
        for key, value in changes.items():
            if value is not None:
                if order is not None and key not in rows:
                    order.add(key)
                rows[key] = value
            elif rows.pop(key, None) is not None and order is not None:
                order.remove(key)


class State:
    """Reads rows, and collects changes to them for the runner to commit.

    `memo` is for whatever a stage derives from its rows and wants to keep between batches. A
    runner that drops changes drops the whole `State`, and the memo with it.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.changes: dict[bytes, bytes | None] = {}
        self.memo: Any = None

    def get(self, key: bytes, decoder: msgspec.msgpack.Decoder[T]) -> T | None:
        """Read a row, as changed so far."""
        value = self.changes[key] if key in self.changes else self._store.get(key)
        return None if value is None else decoder.decode(value)

    def require(self, key: bytes, decoder: msgspec.msgpack.Decoder[T]) -> T:
        """Read a row that another row refers to."""
        return self.require_all([key], decoder)[0]

    def require_all(self, keys: list[bytes], decoder: msgspec.msgpack.Decoder[T]) -> list[T]:
        """Read several such rows, which a store on disk does faster than one by one."""
        rows: list[Any] = overlaid(self.changes, keys, self._store)
        if not all(rows):
            raise LookupError("A row that the table refers to is missing")
        return [*map(decoder.decode, rows)]

    def put(self, key: bytes, row: object) -> None:
        """Write a row."""
        self.changes[key] = pack(row)

    def delete(self, key: bytes) -> None:
        """Delete a row."""
        self.changes[key] = None

    def scan(
        self, prefix: bytes, after: bytes = b"", limit: int | None = None
    ) -> list[tuple[bytes, bytes]]:
        """List rows under a prefix as they were before this batch, from beyond `after`."""
        rows = self._store.rows_from(max(prefix, after) + b"\0")
        return list(islice(takewhile(lambda row: row[0].startswith(prefix), rows), limit))

    def purge(self, prefix: bytes) -> None:
        """Ask that old values under a prefix leave the disk soon, not when it suits the store.

        The request is a tombstone, so that it reaches every copy that follows the changelog.
        """
        self.delete(PURGE + prefix)
