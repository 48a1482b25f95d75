"""Backing up and restoring the data folder of a gateway with the embedded gate."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS
from inkgate_streams.backups.erasures import Erasure
from inkgate_streams.backups.file import Backup, BackupWriter, Destination, write_backup
from inkgate_streams.backups.scratch import scratch_folder, sync_folder
from inkgate_streams.backups.tables import Counts, Tables
from inkgate_streams.gateway.data_folder import (
    FORMAT_KEY,
    GATE,
    RESTORING,
    check_format,
    open_gate_store,
    refuse_half_restored,
)
from inkgate_streams.kafka.loading import gate_rows, is_about_users, rows_to_back_up
from inkgate_streams.old_formats.format_2 import OWN, converted
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.clock import InputTime
from inkgate_streams.stages.customer import user_keys
from inkgate_streams.stages.record import read_row
from inkgate_streams.store import DiskStore, Snapshot


def back_up_folder(folder: Path, path: Path | Destination) -> BackupWriter:
    """Write a backup of a data folder, which a gateway may be using."""
    with _snapshot(folder) as store, write_backup(path, partitions=1) as writer:
        writer.add(0, rows_to_back_up(store))
    return writer


def erasures_in_folder(folder: Path) -> Iterator[Erasure]:
    """Yield the erasures that a data folder remembers."""
    with _snapshot(folder) as store:
        gate = InputTime(store)
        latest_ms = gate.now_ms + MAX_CLOCK_SKEW_MS
        for key in user_keys(store):
            row = store.get(key + keys.RECORD)
            if old := store.get(key + OWN):  # No gateway of this release has opened it yet.
                row = converted(key, {key + OWN: old})[key + keys.RECORD]
            if times_ms := read_row(row)[0].erasure_times:
                # A time that is yet to come would erase the user again at every restore.
                at_ms = max(
                    [t for t in times_ms if t <= latest_ms] or [gate.set_back_ms or times_ms[0]]
                )
                yield Erasure(user_hash=key[len(keys.USER) :].hex(), at=from_epoch_ms(at_ms))


def restore_folder(folder: Path, backup: Backup, erasures: Iterable[Erasure]) -> Counts:
    """Fill a data folder that has no state. A gateway refuses it from the start to the end."""
    with open_gate_store(folder) as present, scratch_folder(folder) as scratch:
        has_state = any(is_about_users(key) for key, _ in gate_rows(present))
        if has_state and not (folder / RESTORING).exists():
            raise InkgateError(f"{folder} has state already: restore into a new folder")
        with (
            closing(DiskStore(scratch / GATE, durable=True)) as table,
            closing(DiskStore(scratch / "notes", durable=False)) as notes,
        ):
            tables = Tables([table], notes)
            tables.note_erasures(erasures)
            (folder / RESTORING).touch()
            sync_folder(folder)
            tables.fill(backup)
            table.apply({FORMAT_KEY: b"%d" % keys.TABLE_FORMAT})
        present.close()
        shutil.rmtree(folder / GATE)
        (scratch / GATE).rename(folder / GATE)
    sync_folder(folder)
    (folder / RESTORING).unlink()
    sync_folder(folder)
    return tables.counts


@contextmanager
def _snapshot(folder: Path) -> Iterator[DiskStore]:
    refuse_half_restored(folder)
    if not (folder / GATE).is_dir():
        raise InkgateError(f"{folder} is no gateway's data folder. For workers, give --broker")
    with closing(Snapshot(folder / GATE)) as store:
        check_format(store, folder)
        yield store
