"""Folders to work in. They hold ink, so they are private, and none outlasts the next run."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inkgate_schemas.errors import InkgateError

_PREFIX = ".inkgate-work-"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Make a folder that is deleted afterwards, and delete any that a killed command left."""
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InkgateError(f"Cannot work in {parent}: it is not a folder that can be written to")
    for leftover in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(leftover):
            shutil.rmtree(leftover)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as name, _locked(Path(name)):
        yield Path(name)


def sync_folder(folder: Path) -> None:
    """Wait until the disk has the names of a folder's files."""
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
