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
from inkgate_streams.kafka.transaction import Committer, open_committer
from inkgate_streams.settings import Connection
from inkgate_streams.stages.state import Row, Store

# While a command loads a partition this row names it. Afterwards it is `_LOADED`, until a worker
# commits for the first time.
_LOADING_KEY, _LOADED = b"loading", b"done"
_TRANSACTION_BYTES = 2**22


class Loader:
    """Holds one partition as its owner would, with a copy of what its changelog has."""

    def __init__(self, committer: Committer, copy: LocalCopy) -> None:
        self._committer = committer
        self._copy = copy

    @property
    def is_unused(self) -> bool:
        """Whether no worker has stored anything in the partition."""
        store = self._copy.store
        return store.get(_LOADING_KEY) is not None or not any(_rows(store))

    @property
    def is_loaded(self) -> bool:
        """Whether a load has been verified, and no worker has stored anything since."""
        return self._copy.store.get(_LOADING_KEY) == _LOADED

    async def load(self, table: Store, command: str) -> int:
        """Make the changelog equal to a table, read it back to be sure, and count its rows.

        Only differences are written, so it can be run again after an interruption. Until it has
        ended, workers refuse the partition and name the `command` to repeat.
        """
        changes: dict[bytes, bytes | None] = {_LOADING_KEY: command.encode()}
        size = 0
        for key, row in _differences(table, self._copy.store):
            if size > _TRANSACTION_BYTES:
                await self._committer.commit(changes)
                changes, size = {}, 0
            changes[key], size = row, size + len(key) + len(row or b"")
        await self._committer.commit(changes)
        await self._copy.take_over(self._committer)
        if any(_differences(table, self._copy.store)):
            raise InkgateError("The state reads back differently from how it was written")
        await self._committer.commit({_LOADING_KEY: _LOADED})
        return sum(1 for _ in _rows(table))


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
    if (command := store.get(_LOADING_KEY)) == _LOADED:
        store.apply({_LOADING_KEY: None})
    elif command:
        raise InkgateError(f"The state is half loaded: run `inkgate {command.decode()}` again")


def _rows(store: Store) -> Iterator[Row]:
    """Yield the rows of the gate, without those that describe a copy or a changelog."""
    own = (ORIGIN_KEY, OWNER_KEY, _LOADING_KEY)
    return (row for row in store.scan(b"", b"\1") if row[0] not in own)


def _differences(wanted: Store, present: Store) -> Iterator[tuple[bytes, bytes | None]]:
    tagged = heapq.merge(
        ((key, "wanted", row) for key, row in _rows(wanted)),
        ((key, "present", row) for key, row in _rows(present)),
    )
    for key, found in groupby(tagged, itemgetter(0)):
        rows = {side: row for _, side, row in found}
        if rows.get("wanted") != rows.get("present"):
            yield key, rows.get("wanted")
