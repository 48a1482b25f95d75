"""The backup file: a line with its format, frames of MessagePack, and a SHA-256 of all that.

Each frame follows its length in four bytes. The first is the `Header`, and each other has some
rows of one partition. A user's rows are adjacent, and come after the index of open signatures.
An encrypted backup is that same file in the age format.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.errors import InkgateError
from inkgate_streams.backups.encryption import (
    Identity,
    Recipient,
    encrypting,
    is_encrypted,
    open_plain,
)
from inkgate_streams.backups.scratch import scratch_folder, sync_folder
from inkgate_streams.old_formats.format_2 import is_customer
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import Row, pack

BACKUP_FORMAT = 1

_FIRST_LINE = re.compile(rb"inkgate backup (\d{1,9})\n")
_FRAME_BYTES = 2**20
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class Header(Struct, frozen=True):
    """The format of a backup's rows, how many partitions they are from, and when it was begun."""

    table_format: int
    partitions: int
    taken_at_ms: int


_HEADER, _FRAME = Decoder(Header), Decoder(tuple[int, list[Row]])


@dataclass(frozen=True)
class Destination:
    """Where a backup goes, who can read it if it is encrypted, and where to work meanwhile."""

    path: Path
    recipients: Sequence[Recipient] = ()
    work_dir: Path | None = None


class BackupWriter:
    """A backup that is being written. `scratch` is a folder to work in until it is finished."""

    def __init__(self, file: BinaryIO, partitions: int, scratch: Path) -> None:
        self.scratch = scratch
        self.users = self.waiting = 0
        self._file = file
        self._checksum = hashlib.sha256()
        self._write(b"inkgate backup %d\n" % BACKUP_FORMAT)
        self._write_frame(Header(keys.TABLE_FORMAT, partitions, time.time_ns() // 10**6))

    def add(self, partition: int, rows: Iterable[Row]) -> None:
        """Write some of a partition's rows."""
        frame: list[Row] = []
        size = 0
        for key, row in rows:
            frame.append((key, row))
            size += len(key) + len(row)
            if key.startswith(keys.USER):
                self.users += is_customer(key, row)
            else:
                self.waiting += key.startswith(keys.CARRIED)
            if size >= _FRAME_BYTES:
                self._write_frame((partition, frame))
                frame, size = [], 0
        if frame:
            self._write_frame((partition, frame))

    def finish(self) -> None:
        """Write the checksum."""
        self._file.write(self._checksum.digest())

    def _write_frame(self, content: object) -> None:
        packed = pack(content)
        self._write(len(packed).to_bytes(4) + packed)

    def _write(self, data: bytes) -> None:
        self._checksum.update(data)
        self._file.write(data)


@contextmanager
def write_backup(to: Path | Destination, partitions: int) -> Iterator[BackupWriter]:
    """Write a new file that only its owner can read. It gets its name only once it is whole."""
    to = Destination(to) if isinstance(to, Path) else to
    path = to.path
    if path.exists():
        raise InkgateError(f"{path} exists already: a backup is a new file, and replaces nothing")
    with (
        scratch_folder(path.parent) as beside,
        scratch_folder(to.work_dir or path.parent) as scratch,
    ):
        (partial := beside / "backup").touch(mode=0o600)
        with partial.open("wb") as file:
            with encrypting(file, to.recipients) as stream:
                yield (writer := BackupWriter(stream, partitions, scratch))
                writer.finish()
            file.flush()
            os.fsync(file.fileno())
        partial.rename(path)
        sync_folder(path.parent)


class Backup:
    """A backup that has been read through once, and found whole."""

    def __init__(self, path: Path, identities: Sequence[Identity]) -> None:
        self._path, self._identities = path, identities
        with open_plain(path, identities) as file:
            self._frames_bytes = self._check(file)
        self.header = _HEADER.decode(next(self._frames()))
        if (found := self.header.table_format) > keys.TABLE_FORMAT:
            raise InkgateError(f"{path} has state in format {found}, from a later release")

    def rows(self) -> Iterator[tuple[int, bytes, bytes]]:
        """Yield each row's partition, key and value."""
        for frame in islice(self._frames(), 1, None):
            partition, rows = _FRAME.decode(frame)
            for key, row in rows:
                yield partition, key, row

    def _check(self, file: BinaryIO) -> int:
        """Verify the first line and the checksum, and count the bytes between them."""
        if not (first_line := _FIRST_LINE.match(file.readline(32))):
            raise InkgateError(f"{self._path} is not an inkgate backup, or its start is damaged")
        if (found := int(first_line[1])) > BACKUP_FORMAT:
            raise InkgateError(f"{self._path} is in format {found}, from a later release")
        checksum, size, last = hashlib.sha256(first_line[0]), 0, file.read(_CHECKSUM_BYTES)
        while more := file.read(_FRAME_BYTES):
            read = last + more
            checksum.update(read[:-_CHECKSUM_BYTES])
            size, last = size + len(more), read[-_CHECKSUM_BYTES:]
        if checksum.digest() != last or not size:
            raise InkgateError(f"{self._path} is damaged or cut short: its checksum does not match")
        return size

    def _frames(self) -> Iterator[bytes]:
        with open_plain(self._path, self._identities) as file:
            file.readline()
            left = self._frames_bytes
            while left > 0:
                size = int.from_bytes(file.read(4))
                if not size or len(frame := file.read(size)) < size:
                    raise InkgateError(f"{self._path} has been cut short since it was checked")
                left -= 4 + size
                yield frame


@contextmanager
def open_backup(path: Path, identities: Sequence[Identity] = ()) -> Iterator[Backup]:
    """Open a backup, or refuse it if it is damaged or from a later release."""
    yield Backup(path, identities)


def is_backup(path: Path) -> bool:
    """Say whether a path is a file that starts as a backup does, encrypted or not."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_FIRST_LINE.match(file.readline(32))) or is_encrypted(path)
