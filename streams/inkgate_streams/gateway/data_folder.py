"""The folder in which a gateway with the embedded gate keeps all of its state."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from inkgate_schemas.errors import InkgateError
from inkgate_streams.stages.keys import LOCAL, TABLE_FORMAT
from inkgate_streams.store import DiskStore

FORMAT_KEY = LOCAL + b"format"
GATE = "gate"
# A file that is there while `inkgate restore` fills the folder.
RESTORING = "restoring"


@contextmanager
def open_data_folder(folder: Path) -> Iterator[DiskStore]:
    """Open the store in a data folder to serve from it, and convert it if it is an older one."""
    # Serving on Kafka must not load the gate's kernels.
    from inkgate_streams.old_formats.format_2 import convert

    with open_gate_store(folder) as store:
        refuse_half_restored(folder)
        # From this write on, an earlier release refuses the folder.
        store.apply({FORMAT_KEY: b"%d" % TABLE_FORMAT})
        for changes in convert(store):
            store.apply(changes)
        yield store


@contextmanager
def open_gate_store(folder: Path) -> Iterator[DiskStore]:
    """Open the store in a data folder, which only one process can do at a time."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(DiskStore(folder / GATE, durable=True)) as store:
        if store.get(FORMAT_KEY) is None:
            store.apply({FORMAT_KEY: b"%d" % TABLE_FORMAT})
        check_format(store, folder)
        yield store


def check_format(store: DiskStore, folder: Path) -> None:
    """Refuse a store from a later release."""
    if (stored := int(store.get(FORMAT_KEY) or TABLE_FORMAT)) > TABLE_FORMAT:
        raise InkgateError(f"{folder} was written by a later release, in format {stored}")


def refuse_half_restored(folder: Path) -> None:
    """Refuse a folder whose restore has begun and not ended."""
    if (folder / RESTORING).exists():
        raise InkgateError(f"{folder} is half loaded: run `inkgate restore` again")
