"""Filling a partition's changelog from outside, while no worker runs."""

import heapq
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

from inkgate_schemas.errors import InkgateError
from inkgate_streams.kafka.admin import Cluster
from inkgate_streams.kafka.changelog import LocalCopy
from inkgate_streams.kafka.transaction import Committer, open_committer
from inkgate_streams.old_formats.format_2 import convert
from inkgate_streams.settings import Connection
from inkgate_streams.stages import keys
from inkgate_streams.stages.records import Outgoing
from inkgate_streams.stages.state import Row, Store

# While a command loads a partition, the row `LOADING` names it. Afterwards it is `_LOADED`, until
# a worker commits for the first time.
_LOADED = b"done"
# Release 0.2 reads a table's format only from the changelog's first row, which cannot be replaced.
# So a converted table has this in `LOADING` for good, and that release stops with the words
# "The state is half loaded: run `inkgate 0.3` or later, and never `inkgate 0.2` again".
_CONVERTED = b"0.3` or later, and never `inkgate 0.2"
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
        is_loading = store.get(keys.LOADING) not in (None, _CONVERTED)
        return is_loading or not any(is_about_users(key) for key, _ in gate_rows(store))

    @property
    def is_loaded(self) -> bool:
        """Whether a load has been verified, and no worker has stored anything since."""
        return self._copy.store.get(keys.LOADING) == _LOADED

    async def load(self, table: Store, command: str) -> int:
        """Load this partition alone, and count its rows."""
        await self.begin(command)
        await self.fill(table)
        await self.finish()
        return sum(1 for _ in gate_rows(table))

    async def begin(self, command: str, *, everywhere: bool = False) -> None:
        """Have workers refuse the partition, or all, and name the `command` to repeat."""
        await self._committer.commit({keys.LOADING: command.encode()}, everywhere=everywhere)

    async def finish(self, *, everywhere: bool = False) -> None:
        """Let workers have the partition, or all."""
        await self._committer.commit({keys.LOADING: _LOADED}, everywhere=everywhere)

    async def publish(self, outputs: list[Outgoing]) -> None:
        """Send some of the partition's outputs."""
        await self._committer.commit({keys.OWNER: b""}, outputs)

    async def fill(self, table: Store) -> None:
        """Make the changelog equal to a table, and read it back to be sure.

        Only differences are written, so it can be run again after an interruption.
        """
        changes: dict[bytes, bytes | None] = {keys.OWNER: b""}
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


async def open_table(copy: LocalCopy, committer: Committer) -> AsyncIterator[None]:
    """Make a partition fit for its new owner, and yield after each step of a conversion."""
    refuse_half_loaded(store := copy.store)
    loading = _CONVERTED if copy.first_format < keys.TABLE_FORMAT else None
    first = [] if store.get(keys.LOADING) == loading else [{keys.LOADING: loading}]
    for changes in chain(first, convert(store)):
        if changes:
            commit = await committer.commit(changes)
            copy.apply(changes, commit.end_offset, is_current=True)
        await copy.until_uncongested()
        yield


def refuse_half_loaded(store: Store) -> None:
    """Refuse a partition whose loading has begun and not ended."""
    if (command := store.get(keys.LOADING)) and command not in (_LOADED, _CONVERTED):
        raise InkgateError(f"The state is half loaded: run `inkgate {command.decode()}` again")


def gate_rows(store: Store) -> Iterator[Row]:
    """Yield the rows of the gate, without those about one store or changelog."""
    return (row for row in store.scan(b"") if keys.scope_of(row[0]) is not keys.Scope.RUNNER)


def rows_to_back_up(store: Store) -> Iterator[Row]:
    """Yield the rows that a restore needs."""
    left_out = (keys.Scope.RUNNER, keys.Scope.DERIVED)
    return (row for row in store.scan(b"") if keys.scope_of(row[0]) not in left_out)


def is_about_users(key: bytes) -> bool:
    """Say whether a row is more than a gate leaves that has run without any input."""
    return keys.scope_of(key) not in (keys.Scope.RUNNER, keys.Scope.DERIVED, keys.Scope.PROGRESS)


def _differences(wanted: Store, present: Store) -> Iterator[tuple[bytes, bytes | None]]:
    tagged = heapq.merge(
        ((key, "wanted", row) for key, row in gate_rows(wanted)),
        ((key, "present", row) for key, row in gate_rows(present)),
    )
    for key, found in groupby(tagged, itemgetter(0)):
        rows = {side: row for _, side, row in found}
        if rows.get("wanted") != rows.get("present"):
            yield key, rows.get("wanted")
