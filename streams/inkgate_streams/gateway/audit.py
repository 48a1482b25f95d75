"""The audit log: one line of JSON for each action of a verifier or the help desk."""

import asyncio
import fcntl
import logging
import math
import os
import stat
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from inkgate_schemas.codec import encode
from inkgate_schemas.errors import InkgateError
from inkgate_streams.gateway.problems import ProblemError

log = logging.getLogger(__name__)

UNKNOWN = "unknown"
# Room in a command's line for its longest outcome, and its status.
_ROOM = b" " * 12
# Anyone can be refused without limit, and must not be able to fill the disk that way.
MAX_TURNED_AWAY_PER_MINUTE = 600


class Entry(Struct, kw_only=True):
    """One line. What is not known, such as the actor behind a forged token, is null."""

    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    actor: str | None = None
    role: str | None = None
    action: str | None = None
    user_id: str | None = None
    outcome: str = UNKNOWN
    status: int | None = None
    route: str
    signature_id: str | None = None
    command_id: str | None = None
    request_id: str


class Draft(NamedTuple):
    """A line that was written before its action, and where. A pipe has no offset."""

    line: bytes
    offset: int | None


class AuditLog:
    """A file that is opened for each write, so that it can be rotated and shared at any time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_failing = False
        # A thread of its own, so that a stalled disk or pipe holds up nothing that tills need.
        self._writer = ThreadPoolExecutor(1, "audit")
        self._minute, self._turned_away = -math.inf, 0
        try:
            self._append(b"")
        except OSError as error:
            raise InkgateError(f"--audit-log {path}: {error.strerror}") from None

    @property
    def is_failing(self) -> bool:
        """Whether the last write failed."""
        return self._is_failing

    async def record(self, entry: Entry, user_ids: Iterable[str | None]) -> None:
        """Write a line for each of these users, or raise a `ProblemError`."""
        entry.at = datetime.now(UTC)  # A long poll reads well after it began.
        lines = [encode(replace(entry, user_id=user)) + b"\n" for user in dict.fromkeys(user_ids)]
        if lines:
            await self._write(b"".join(lines))

    async def record_refusal(self, entry: Entry) -> None:
        """Write the line of a request that stays refused whether or not this succeeds."""
        if entry.status in (401, 429):
            if (minute := time.monotonic() // 60) != self._minute:
                self._minute, self._turned_away = minute, 0
            self._turned_away += 1
            if self._turned_away == MAX_TURNED_AWAY_PER_MINUTE + 1:
                log.warning("For up to a minute, the audit log leaves out further 401s and 429s")
            if self._turned_away > MAX_TURNED_AWAY_PER_MINUTE:
                return
        with suppress(ProblemError):
            await self.record(entry, [entry.user_id])

    async def begin(self, entry: Entry) -> Draft:
        """Put a command's line on the disk before it is carried out, or raise a `ProblemError`."""
        line = encode(entry) + _ROOM + b"\n"
        return Draft(line, await self._write(line))

    async def complete(self, draft: Draft, entry: Entry) -> None:
        """Fill in a command's outcome. If its line has left the file, a second one is added."""
        loop = asyncio.get_running_loop()
        if not await loop.run_in_executor(self._writer, self._overwrite, draft, encode(entry)):
            with suppress(ProblemError):
                await self.record(entry, [entry.user_id])

    async def _write(self, lines: bytes) -> int | None:
        loop = asyncio.get_running_loop()
        try:
            offset = await loop.run_in_executor(self._writer, self._append, lines)
        except OSError as error:
            if not self._is_failing:
                log.error("Cannot write the audit log %s: %s", self._path, error.strerror)
            self._is_failing = True
            raise ProblemError(503, "The audit log cannot be written: nothing was done") from None
        self._is_failing = False
        return offset

    def _append(self, lines: bytes) -> int | None:
        """Add whole lines or none, and give their offset."""
        # Without O_NONBLOCK, a named pipe that has no reader would never open.
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
        file = os.open(self._path, flags, 0o600)
        try:
            os.set_blocking(file, True)
            fcntl.flock(file, fcntl.LOCK_EX)
            before = os.fstat(file)
            is_file = stat.S_ISREG(before.st_mode)
            try:
                while lines:
                    lines = lines[os.write(file, lines) :]
                if is_file:
                    os.fsync(file)
            except OSError:
                with suppress(OSError):
                    os.ftruncate(file, before.st_size)
                raise
            return before.st_size if is_file else None
        finally:
            os.close(file)

    def _overwrite(self, draft: Draft, text: bytes) -> bool:
        if draft.offset is None or len(text) >= len(draft.line):
            return False
        try:
            with self._path.open("r+b", buffering=0) as file:
                if os.pread(file.fileno(), len(draft.line), draft.offset) != draft.line:
                    return False
                os.pwrite(file.fileno(), text.ljust(len(draft.line) - 1), draft.offset)
                os.fsync(file.fileno())
        except OSError:
            return False
        return True
