"""One partition of the state table, as the stages see it."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any, Protocol

import msgspec
from sortedcontainers import SortedSet

# New values by key. None deletes a row.
Changes = Mapping[bytes, bytes | None]
Row = tuple[bytes, bytes]

PURGE = b"\0purge"

pack = msgspec.msgpack.Encoder().encode


class Store(Protocol):
    """A table of rows, in the order of their keys."""

    def get(self, key: bytes, /) -> bytes | None: ...

    def get_all(self, keys: list[bytes], /) -> list[bytes | None]: ...

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[Row]:
        """Yield the rows under a prefix whose key is `start` or later."""

    def apply(self, changes: Changes, /) -> None:
        """Make all of the changes, or none."""


class MemoryStore:
    """A store that lasts as long as the process."""

    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}
        self.get: Callable[[bytes], bytes | None] = self.rows.get
        self._order = SortedSet()
        self._unsorted: set[bytes] = set()  # Scans are rare, so keys are sorted only for them.

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """Read several rows."""
        return [*map(self.get, keys)]

    def scan(self, prefix: bytes, start: bytes = b"") -> Iterator[Row]:
        """Yield the rows under a prefix whose key is `start` or later."""
        while self._unsorted:
            key = self._unsorted.pop()
            (self._order.add if key in self.rows else self._order.discard)(key)
        keys = takewhile(lambda key: key.startswith(prefix), self._order.irange(max(prefix, start)))
        return ((key, self.rows[key]) for key in keys)

    def apply(self, changes: Changes) -> None:
        """Write rows, and delete those whose value is None."""
        for key, value in changes.items():
            if value is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = value
        self._unsorted.update(changes)


class Overlay:
    """A view of a store with pending changes applied. It is a store itself."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.changes: dict[bytes, bytes | None] = {}

    def get(self, key: bytes) -> bytes | None:
        """Read a row."""
        return self.changes[key] if key in self.changes else self._store.get(key)

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """Read several rows, and ask the store only for those that have not changed."""
        changes = self.changes
        if changes.keys().isdisjoint(keys):
            return self._store.get_all(keys)
        others = [key for key in keys if key not in changes]
        stored = iter(self._store.get_all(others) if others else ())
        return [changes[key] if key in changes else next(stored) for key in keys]

    def scan(self, prefix: bytes, start: bytes = b"") -> Iterator[Row]:
        """Yield the rows under a prefix whose key is `start` or later, as they are now."""
        changed = {k: v for k, v in self.changes.items() if k.startswith(prefix) and k >= start}
        written = sorted((key, row) for key, row in changed.items() if row is not None)
        stored = (row for row in self._store.scan(prefix, start) if row[0] not in changed)
        return heapq.merge(written, stored)

    def apply(self, changes: Changes) -> None:
        """Add to the pending changes."""
        self.changes.update(changes)


class State(Overlay):
    """A view of a store that reads and writes rows as objects, and collects the changes.

    `memo` holds what the assembler derives from its rows and keeps between batches. A runner that
    drops changes drops the whole `State`, and the memo with it.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.memo: Any = None
        self.earliest_timers: dict[bytes, int] = {}  # No timer of a kind counts from before this.

    def require_all(self, keys: list[bytes]) -> list[bytes]:
        """Read rows that another row refers to."""
        rows: list[Any] = self.get_all(keys)
        if not all(rows):
            raise LookupError("A row that the table refers to is missing")
        return rows

    def put(self, key: bytes, row: object) -> None:
        """Write an object as MessagePack."""
        self.changes[key] = pack(row)

    def put_bytes(self, key: bytes, row: bytes) -> None:
        """Write a row as it is."""
        self.changes[key] = row

    def delete(self, key: bytes) -> None:
        """Delete a row."""
        self.changes[key] = None

    def delete_all(self, prefix: bytes) -> None:
        """Delete the rows under a prefix, without decoding any."""
        self.changes.update({key: None for key, _ in self.scan(prefix)})

    def purge(self, prefix: bytes) -> None:
        """Ask that old values under a prefix leave the disk soon, not when it suits the store.

        The request is a tombstone, so that it reaches every copy that follows the changelog.
        """
        self.delete(PURGE + prefix)
