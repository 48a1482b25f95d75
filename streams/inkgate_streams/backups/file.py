"""The backup file: a line with its format, frames of MessagePack, and a SHA-256 of all that.

Each frame follows its length in four bytes. The first is the `Header`, and each other has some
rows of one partition. A user's rows are adjacent, and come after the index of open signatures.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.errors import InkgateError
from inkgate_streams.backups.scratch import scratch_folder, sync_folder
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
                self.users += key[keys.USER_KEY_BYTES :] == keys.HISTORY
            else:
                self.waiting += key.startswith(keys.CARRIED)
            if size >= _FRAME_BYTES:
                self._write_frame((partition, frame))
                frame, size = [], 0
        if frame:
            self._write_frame((partition, frame))

    def finish(self) -> None:
        """Write the checksum, and wait until the disk has everything."""
        self._file.write(self._checksum.digest())
        self._file.flush()
        os.fsync(self._file.fileno())

    def _write_frame(self, content: object) -> None:
        packed = pack(content)
        self._write(len(packed).to_bytes(4) + packed)

    def _write(self, data: bytes) -> None:
        self._checksum.update(data)
        self._file.write(data)


@contextmanager
def write_backup(path: Path, partitions: int) -> Iterator[BackupWriter]:
    """Write a new file that only its owner can read. It gets its name only once it is whole."""
    if path.exists():
        raise InkgateError(f"{path} exists already: a backup is a new file, and replaces nothing")
    with scratch_folder(path.parent) as scratch:
        (partial := scratch / "backup").touch(mode=0o600)
        with partial.open("wb") as file:
            yield (writer := BackupWriter(file, partitions, scratch))
            writer.finish()
        partial.rename(path)
        sync_folder(path.parent)


class Backup:
    """A backup that has been read through once, and found whole."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file = file
        if not (first_line := _FIRST_LINE.match(file.readline(32))):
            raise InkgateError(f"{path} is not an inkgate backup, or its start is damaged")
        if (found := int(first_line[1])) > BACKUP_FORMAT:
            raise InkgateError(f"{path} is in format {found}, from a later release of inkgate")
        self._end = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
        if self._checksum() != file.read():
            raise InkgateError(f"{path} is damaged or cut short: its checksum does not match")
        file.seek(first_line.end())
        self.header = _HEADER.decode(self._read_frame())
        if (found := self.header.table_format) > keys.TABLE_FORMAT:
            raise InkgateError(f"{path} has state in format {found}, from a later release")

    def rows(self) -> Iterator[tuple[int, bytes, bytes]]:
        """Yield each row's partition, key and value, once."""
        while self._file.tell() < self._end:
            partition, rows = _FRAME.decode(self._read_frame())
            for key, row in rows:
                yield partition, key, row

    def _checksum(self) -> bytes:
        checksum = hashlib.sha256()
        self._file.seek(0)
        for start in range(0, self._end, _FRAME_BYTES):
            checksum.update(self._file.read(min(_FRAME_BYTES, self._end - start)))
        return checksum.digest()

    def _read_frame(self) -> bytes:
        return self._file.read(int.from_bytes(self._file.read(4)))


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    """Open a backup, or refuse it if it is damaged or from a later release."""
    with path.open("rb") as file:
        yield Backup(file, path)
