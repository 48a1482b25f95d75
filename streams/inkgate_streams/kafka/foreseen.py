"""Rows that threads read for a large batch, while the worker gets on with other agents."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from inkgate_streams.kafka.store import LocalStore
from inkgate_streams.stages.state import Foresight, overlaid

# Not the loop's own threads, which purges can fill for minutes.
_READERS = ThreadPoolExecutor(6, "reader")
# Bounds the memory of a round. Any further rows are read when the stage asks for them.
_MOST_KEYS = 2048


class Foreseen:
    """A local store, with some of its rows at hand. Call `forget` before the store is written."""

    def __init__(self, store: LocalStore) -> None:
        self._store = store
        self._rows: dict[bytes, bytes | None] = {}

    async def read(self, foresight: Foresight) -> None:
        """Read each round of rows."""
        loop = asyncio.get_running_loop()
        for keys in foresight:
            rows = await loop.run_in_executor(_READERS, self._store.read_ahead, keys[:_MOST_KEYS])
            if not rows:
                return  # Or the store has been closed.
            self._rows |= rows

    def forget(self) -> None:
        """Drop the rows."""
        self._rows.clear()

    def get(self, key: bytes) -> bytes | None:
        """Read a row."""
        return self._rows[key] if key in self._rows else self._store.get(key)

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """Read several rows."""
        return overlaid(self._rows, keys, self._store)

    def rows_from(self, start: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield the rows whose key is `start` or later."""
        return self._store.rows_from(start)
