"""Filling a partition's changelog from outside, while no worker runs."""

import heapq
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from inkgate_schemas.errors import InkgateError
from inkgate_streams.kafka.admin import Cluster
from inkgate_streams.kafka.changelog import ORIGIN_KEY, OWNER_KEY, LocalCopy
from inkgate_streams.kafka.transaction import open_committer
from inkgate_streams.settings import Connection
from inkgate_streams.stages.state import Row, Store

LOADING_KEY = b"loading"
_TRANSACTION_BYTES = 2**22


async def load_partition(
    table: Store, number: int, scratch: Path, connection: Connection, cluster: Cluster, command: str
) -> int:
    """Make a changelog equal to a table, read it back to be sure, and count its rows.

    Only differences are written, so it can be run again after an interruption. Until it has
    ended, a row names the `command` that was loading, and workers refuse the partition.
    """
    copy = LocalCopy(scratch, number, connection, cluster)
    try:
        async with open_committer(connection, number, cluster.partitions) as committer:
            await copy.take_over(committer)
            await committer.commit({LOADING_KEY: command.encode()})
            changes: dict[bytes, bytes | None] = {}
            size = 0
            for key, row in _differences(table, copy.store):
                changes[key], size = row, size + len(key) + len(row or b"")
                if size > _TRANSACTION_BYTES:
                    await committer.commit(changes)
                    changes, size = {}, 0
            if changes:
                await committer.commit(changes)
            await copy.take_over(committer)
            if any(_differences(table, copy.store)):
                raise InkgateError(f"Partition {number} of the state reads back differently")
            await committer.commit({LOADING_KEY: None})
        return sum(1 for _ in _rows(table))
    finally:
        copy.delete()


def refuse_half_loaded(store: Store) -> None:
    """Refuse to work on a partition whose loading was interrupted."""
    if command := store.get(LOADING_KEY):
        raise InkgateError(f"The state is half loaded: run `inkgate {command.decode()}` again")


def _rows(store: Store) -> Iterator[Row]:
    """Yield the rows of the gate, without those that describe a copy or a changelog."""
    own = (ORIGIN_KEY, OWNER_KEY, LOADING_KEY)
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
