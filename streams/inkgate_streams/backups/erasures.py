"""The list of erasures: a text file with one on each line, which operators keep apart."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
from msgspec import Meta, Struct

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Id
from inkgate_streams.backups.encryption import Identity, is_encrypted, open_plain
from inkgate_streams.backups.id_rows import IdRows
from inkgate_streams.stages import keys

LIST_FORMAT = 1


class Erasure(Struct, frozen=True, omit_defaults=True):
    """One line of the list. The result of an `erase` command has these fields too.

    `user_hash` is the digest of the id, which is all that a data folder keeps of an erased user.
    Without `at`, the erasure covers all that a backup has of the user.
    """

    user_id: Id | None = None
    user_hash: Annotated[str, Meta(pattern="^[0-9a-f]{32}$")] | None = None
    at: Annotated[datetime, Meta(tz=True)] | None = None
    command: str = "erase"
    schema_version: Annotated[int, Meta(le=LIST_FORMAT)] = 1

    def __post_init__(self) -> None:
        if self.user_id is None and self.user_hash is None:
            raise ValueError("It needs `user_id` or `user_hash`")

    @property
    def user_key(self) -> bytes:
        """The prefix of the user's rows."""
        if self.user_id is None:
            return keys.USER + bytes.fromhex(self.user_hash or "")
        return keys.user_key(self.user_id)


def read_erasures(path: Path, identities: Sequence[Identity] = ()) -> Iterator[Erasure]:
    """Yield a list's erasures. A line is a JSON object, a user's id, or a row of a spreadsheet."""
    rows = IdRows()
    with (
        open_plain(path, identities) as file,
        io.TextIOWrapper(file, "utf-8", "replace") as lines,
    ):
        for number, line in enumerate(lines, 1):
            try:
                erasure = _erasure_on(line.lstrip("\ufeff").rstrip("\n"), rows)
            except ValueError as error:
                raise InkgateError(f"Line {number} of {path} is no erasure: {error}") from None
            if erasure and erasure.command == "erase":
                yield erasure


def _erasure_on(line: str, rows: IdRows) -> Erasure | None:
    if not line.lstrip().startswith(("{", "[")):
        if "\0" in line or "\ufffd" in line:
            raise ValueError("It is not UTF-8 text")
        if not (line := rows.id_in(line)):
            return None
        if not line.startswith('{"'):  # A spreadsheet puts a line of JSON in quotes.
            return msgspec.convert({"user_id": line}, Erasure)
    return msgspec.json.decode(line, type=Erasure)


class ErasureList:
    """A list that is open for adding to. `added` counts the new lines."""

    def __init__(self, file: BinaryIO, listed: set[Erasure]) -> None:
        self._file = file
        self._listed = listed
        self.added = 0

    def __len__(self) -> int:
        return len(self._listed)

    def add(self, erasure: Erasure) -> None:
        """Put an erasure on the disk, unless it is listed."""
        if erasure not in self._listed:
            self._file.write(msgspec.json.encode(erasure) + b"\n")
            self._file.flush()
            os.fsync(self._file.fileno())
            self._listed.add(erasure)
            self.added += 1


@contextmanager
def open_erasure_list(path: Path) -> Iterator[ErasureList]:
    """Open a list, or begin one that only its owner can read."""
    path.touch(mode=0o600)
    if is_encrypted(path):
        raise InkgateError(f"{path} is encrypted, so nothing can be added to it")
    listed = set(read_erasures(path))
    with path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        if file.read() not in (b"", b"\n"):
            file.write(b"\n")
        yield ErasureList(file, listed)
