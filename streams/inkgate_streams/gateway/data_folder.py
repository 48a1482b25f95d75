"""The folder in which a gateway with the embedded gate keeps all of its state."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from inkgate_schemas.errors import InkgateError
from inkgate_streams.stages.keys import TABLE_FORMAT
from inkgate_streams.store import DiskStore

FORMAT_KEY = b"\0format"


@contextmanager
def open_data_folder(folder: Path) -> Iterator[DiskStore]:
    """Open the store in a data folder, which only one process can do at a time."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(DiskStore(folder / "gate", durable=True)) as store:
        if (stored := store.get(FORMAT_KEY)) is None:
            store.apply({FORMAT_KEY: b"%d" % TABLE_FORMAT})
        elif int(stored) > TABLE_FORMAT:
            raise InkgateError(f"{folder} was written by a later release, in format {int(stored)}")
        yield store
