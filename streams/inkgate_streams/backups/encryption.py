"""Files in the age format, which are encrypted to public keys, and read and written as streams.

pyrage copies from one stream to another in a single call, so it runs in a thread behind a pipe.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias

import pyrage

from inkgate_schemas.errors import InkgateError

Recipient: TypeAlias = pyrage.x25519.Recipient
Identity: TypeAlias = pyrage.x25519.Identity

_STARTS = (b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE-----")


def parse_recipients(keys: Iterable[str]) -> list[Recipient]:
    """Read public keys. An error does not quote one, as it may be a secret key given by mistake."""
    try:
        return [Recipient.from_str(key.strip()) for key in keys]
    except pyrage.RecipientError:
        raise InkgateError(
            "--recipient must be a public key that starts with age1, as `age-keygen -y` prints it"
        ) from None


def read_identities(path: Path | None) -> list[Identity]:
    """Read the secret keys in a file that `age-keygen` wrote."""
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path else []
    identities = []
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line and not line.startswith("#"):
                identities.append(Identity.from_str(line))
        except pyrage.IdentityError:
            raise InkgateError(
                f"Line {number} of {path} is no secret key: those start with AGE-SECRET-KEY-1"
            ) from None
    if path and not identities:
        raise InkgateError(f"{path} has no secret key")
    return identities


def is_encrypted(path: Path) -> bool:
    """Say whether a file is in the age format."""
    with path.open("rb") as file:
        return file.read(64).startswith(_STARTS)


@contextmanager
def encrypting(file: BinaryIO, recipients: Sequence[Recipient]) -> Iterator[BinaryIO]:
    """Give a stream whose bytes reach `file` encrypted, or `file` itself if there are no keys."""
    if not recipients:
        yield file
        return
    source, plain = _pipe()
    failures: list[Exception] = []

    class Sink:
        """pyrage ignores a failure of its last write, which would leave a file cut short."""

        def write(self, data: bytes) -> int:
            try:
                return file.write(data)
            except OSError as error:
                failures.append(error)
                raise

    encrypt = partial(pyrage.encrypt_io, source, Sink(), [*recipients])
    try:
        with _copying(encrypt, source, failures), plain:
            yield plain
    except BrokenPipeError:
        if not failures:
            raise
    if failures:
        raise failures[0]


@contextmanager
def open_plain(path: Path, identities: Sequence[Identity]) -> Iterator[BinaryIO]:
    """Open a file, and decrypt it on the way if it is encrypted. Nothing is written to the disk."""
    with path.open("rb") as file:
        if not file.peek(64).startswith(_STARTS):
            yield file
            return
        if not identities:
            raise InkgateError(f"{path} is encrypted: give --identity, a file with its secret key")
        plain, sink = _pipe()
        failures: list[Exception] = []
        decrypt = partial(pyrage.decrypt_io, file, sink, [*identities])
        try:
            with _copying(decrypt, sink, failures), plain:
                yield plain
        except InkgateError:
            # A stream that ends early looks damaged to its reader, but the cause is known here.
            _raise_cause(path, failures)
            raise
        _raise_cause(path, failures)


def _raise_cause(path: Path, failures: list[Exception]) -> None:
    if not failures or isinstance(failures[0], BrokenPipeError):  # The reader had read enough.
        return
    if "No matching keys" in str(failures[0]):
        raise InkgateError(f"{path} is encrypted to no key in --identity, or its start is damaged")
    raise InkgateError(f"{path} is damaged or cut short: {failures[0]}")


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


@contextmanager
def _copying(copy: Callable[[], None], end: BinaryIO, failures: list[Exception]) -> Iterator[None]:
    """Run `copy` beside the block, and close its `end` of the pipe so that neither side hangs."""

    def run() -> None:
        try:
            with end:
                copy()
        except Exception as error:
            failures.append(error)

    (thread := threading.Thread(target=run, name="age", daemon=True)).start()
    try:
        yield
    finally:
        thread.join()
