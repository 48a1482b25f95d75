"""The file of revoked tokens, which has one JSON object on each line."""

import hashlib
import logging
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jwt
import msgspec

from inkgate_schemas.errors import InkgateError

log = logging.getLogger(__name__)

_CHECK_EVERY_S = 0.05


class Revocation(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A line of the file: one token, or all issued under a name up to a time in Unix seconds."""

    token_id: str | None = None
    name: str | None = None
    issued_until: float = math.inf


def token_id(token: str, claims: dict[str, Any]) -> str:
    """Give a token's id, which is its `jti`, or else the hash of its signed part."""
    return str(claims.get("jti") or hashlib.sha256(token.rpartition(".")[0].encode()).hexdigest())


def revoke_token(path: Path, token: str) -> None:
    """Add one token to the file."""
    try:
        claims = jwt.decode(token, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError):
        raise InkgateError("That is not a token: give all of it, as it was printed") from None
    _append(path, Revocation(token_id=token_id(token, claims)))


def revoke_name(path: Path, name: str) -> None:
    """Add all the tokens that have been issued under a name so far."""
    _append(path, Revocation(name=name, issued_until=time.time()))


def _append(path: Path, revocation: Revocation) -> None:
    with path.open("ab") as file:
        file.write(msgspec.json.encode(revocation) + b"\n")
        file.flush()
        os.fsync(file.fileno())


class Revocations:
    """A gateway's view of the file, which follows it as it changes.

    A file that was never there is empty. One that has gone is unreadable.
    """

    def __init__(self, path: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._path = path
        self._clock = clock
        self._version: object = None
        self._checked_at = -math.inf
        self._problem: str | None = None
        self._token_ids: set[str | None] = set()
        self._names: dict[str, float] = {}
        if problem := self._refresh():
            raise InkgateError(problem)

    def problem(self) -> str | None:
        """Bring the view up to date, or say why it cannot be. No token is then to be trusted."""
        if (now := self._clock()) - self._checked_at > _CHECK_EVERY_S:
            self._checked_at, problem = now, self._refresh()
            if problem and not self._problem:
                log.error("%s", problem)
            self._problem = problem
        return self._problem

    def covers(self, token_id: str, name: str, issued_at: float) -> bool:
        """Say whether a token is revoked."""
        return token_id in self._token_ids or issued_at <= self._names.get(name, -math.inf)

    def _refresh(self) -> str | None:
        try:
            self._read()
        except FileNotFoundError:
            if self._version is not None:
                return f"The revocations in {self._path} are gone: put the file back"
        except (OSError, ValueError) as error:
            return f"Cannot read the revocations in {self._path}: {error}"
        return None

    def _read(self) -> None:
        status = self._path.stat()
        if (version := (status.st_ino, status.st_ctime_ns, status.st_size)) != self._version:
            listed = msgspec.json.Decoder(Revocation).decode_lines(self._path.read_bytes())
            listed.sort(key=lambda one: one.issued_until)
            self._token_ids = {one.token_id for one in listed}
            self._names = {one.name: one.issued_until for one in listed if one.name}
            self._version = version
