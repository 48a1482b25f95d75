"""Filling a partition's changelog from outside, while no worker runs."""

import heapq
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from inkgate_schemas.errors import InkgateError
from inkgate_streams.kafka.admin import Cluster
from inkgate_streams.kafka.changelog import ORIGIN_KEY, OWNER_KEY, LocalCopy
from inkgate_streams.kafka.checkpoint import CHECKPOINT_KEY
from inkgate_streams.kafka.transaction import Committer, open_committer
from inkgate_streams.settings import Connection
from inkgate_streams.stages.keys import CLOCK, is_cached
from inkgate_streams.stages.records import Outgoing
from inkgate_streams.stages.state import Row, Store

# While a command loads a partition this row names it. Afterwards it is `_LOADED`, until a worker
# commits for the first time.
LOADING_KEY, _LOADED = b"loading", b"done"
_OWN = (ORIGIN_KEY, OWNER_KEY, LOADING_KEY, b"fn")
TRANSACTION_BYTES = 2**22


class Loader:
    """A writer that takes a partition from outside, as its owner would, in order to fill it."""

    def __init__(self, committer: Committer, copy: LocalCopy) -> None:
        self._committer = committer
        self._copy = copy

    @property
    def store(self) -> Store:
        """The copy of what the changelog has."""
        return self._copy.store

    @property
    def is_unused(self) -> bool:
        """Whether no worker has stored anything in the partition."""
        store = self._copy.store
        return store.get(LOADING_KEY) is not None or not any(gate_rows(store))

    @property
    def is_loaded(self) -> bool:
        """Whether a load has been verified, and no worker has stored anything since."""
        return self._copy.store.get(LOADING_KEY) == _LOADED

    async def load(self, table: Store, command: str) -> int:
        """Load this partition alone, and count its rows."""
        await self.begin(command)
        await self.fill(table)
        await self.finish()
        return sum(1 for _ in gate_rows(table))

    async def begin(self, command: str, *, everywhere: bool = False) -> None:
        """Have workers refuse the partition, or all, and name the `command` to repeat."""
        await self._committer.commit({LOADING_KEY: command.encode()}, everywhere=everywhere)

    async def finish(self, *, everywhere: bool = False) -> None:
        """Let workers have the partition, or all."""
        await self._committer.commit({LOADING_KEY: _LOADED}, everywhere=everywhere)

    async def publish(self, outputs: list[Outgoing]) -> None:
        """Send some of the partition's outputs."""
        await self._committer.commit({OWNER_KEY: b""}, outputs)

    async def fill(self, table: Store) -> None:
        """Make the changelog equal to a table, and read it back to be sure.

        Only differences are written, so it can be run again after an interruption.
        """
        changes: dict[bytes, bytes | None] = {OWNER_KEY: b""}
        size = 0
        for key, row in _differences(table, self._copy.store):
            if size > TRANSACTION_BYTES:
                await self._committer.commit(changes)
                changes, size = {}, 0
            changes[key], size = row, size + len(key) + len(row or b"")
        await self._committer.commit(changes)
        await self._copy.take_over(self._committer)
        if any(_differences(table, self._copy.store)):
            raise InkgateError("The state reads back differently from how it was written")


@asynccontextmanager
async def open_loader(
    connection: Connection, cluster: Cluster, number: int, scratch: Path
) -> AsyncIterator[Loader]:
    """Take a partition, and read its changelog into a folder that is deleted afterwards."""
    copy = LocalCopy(scratch, number, connection, cluster)
    try:
        async with open_committer(connection, number, cluster.partitions) as committer:
            await copy.take_over(committer)
            yield Loader(committer, copy)
    finally:
        copy.delete()


def accept_loaded(store: Store) -> None:
    """Mark a loaded partition as used, or refuse it if its loading was interrupted."""
    refuse_half_loaded(store)
    if store.get(LOADING_KEY):
        store.apply({LOADING_KEY: None})


def refuse_half_loaded(store: Store) -> None:
    """Refuse a partition whose loading has begun and not ended."""
    if (command := store.get(LOADING_KEY)) and command != _LOADED:
        raise InkgateError(f"The state is half loaded: run `inkgate {command.decode()}` again")


def gate_rows(store: Store) -> Iterator[Row]:
    """Yield the rows of the gate, without cached ones or those about a copy or a changelog."""
    return (row for row in store.scan(b"", b"\1") if row[0] not in _OWN and not is_cached(row[0]))


def is_about_users(key: bytes) -> bool:
    """Say whether a row is more than a gate leaves that has run without any input."""
    return key not in (*_OWN, CHECKPOINT_KEY, CLOCK) and not key.startswith(b"\0")


def _differences(wanted: Store, present: Store) -> Iterator[tuple[bytes, bytes | None]]:
    tagged = heapq.merge(
        ((key, "wanted", row) for key, row in gate_rows(wanted)),
        ((key, "present", row) for key, row in gate_rows(present)),
    )
    for key, found in groupby(tagged, itemgetter(0)):
        rows = {side: row for _, side, row in found}
        if rows.get("wanted") != rows.get("present"):
            yield key, rows.get("wanted")
