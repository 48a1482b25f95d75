"""Changes whose outputs the broker has, and which the changelog does not have yet.

Gathering them for a moment takes a round trip out of every hop, and writes a row that changes
often only once. A crash loses them, and the next owner sends their outputs again.
"""

import heapq
import time
from collections.abc import Iterator

from inkgate_streams.partition import Step
from inkgate_streams.stages.state import Store, overlaid

_SAVE_WITHIN_S = 0.2
_SAVE_AT_BYTES = 2**20


class Unsaved:
    """A store as it will be. `steps` lists each step with the time when its outputs were stored."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.clear()

    def clear(self) -> None:
        """Forget the changes, now that the store has them."""
        self.rows: dict[bytes, bytes | None] = {}
        self.steps: list[tuple[Step, int]] = []
        self._size = 0
        self._due_at = float("inf")

    def add(self, step: Step, sent_at_ms: int) -> None:
        """Take in a step whose outputs are sent."""
        self.rows.update(step.changes)
        self.steps.append((step, sent_at_ms))
        self._size += step.change_bytes
        self._due_at = min(self._due_at, time.monotonic() + _SAVE_WITHIN_S)
        step.outputs.records.clear()

    @property
    def is_due(self) -> bool:
        """Whether the changes are old or large enough to save."""
        return self._size >= _SAVE_AT_BYTES or time.monotonic() >= self._due_at

    def get(self, key: bytes) -> bytes | None:
        """Read a row."""
        return self.rows[key] if key in self.rows else self._store.get(key)

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """Read several rows."""
        return overlaid(self.rows, keys, self._store)

    def rows_from(self, start: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield the rows whose key is `start` or later."""
        stored = (row for row in self._store.rows_from(start) if row[0] not in self.rows)
        written = [(k, row) for k, row in self.rows.items() if k >= start and row is not None]
        return iter(heapq.merge(stored, sorted(written)))
