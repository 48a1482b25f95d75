"""A worker's data folder, which has a numbered subfolder for its copy of each partition."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inkgate_schemas.errors import InkgateError

SCRATCH = "scratch"
_LEFTOVERS = (SCRATCH, "assembler", "features", "quality", "enrolment")


@contextmanager
def data_folder(data_dir: str, prefix: str) -> Iterator[Path]:
    """Make the folder, and keep it from other accounts and from any second process."""
    folder = Path(data_dir, prefix).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InkgateError(
                f"Another worker uses {folder}: give each its own --data-dir"
            ) from None
        yield folder


def delete_leftovers(folder: Path) -> None:
    """Delete the tables of release 0.1, and the files of an interrupted upgrade. Both hold ink."""
    for name in _LEFTOVERS:
        if (folder / name).is_dir():
            shutil.rmtree(folder / name)
